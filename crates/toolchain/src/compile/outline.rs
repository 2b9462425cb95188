//! Finds the functions in preprocessed source, and reads what debug information leaves out, such as their pragmas.
//!
//! The preprocessor has already obeyed `#if` and expanded macros, so matching braces is enough. The `clang` crate was
//! considered, but not built: with it, C++ kernels would need libclang besides the user's compiler.

use std::collections::{HashMap, HashSet};

use super::tokens::{Token, Tokens};

/// A function defined outside any class.
#[derive(Debug, Default)]
pub(super) struct Function<'a> {
    pub name: &'a str,
    /// The namespaces that it is in, outermost first. An unnamed namespace is an empty string.
    pub namespaces: Vec<&'a str>,
    /// The tokens of each parameter's declaration. In C++, a comma between a template's arguments splits one
    /// declaration into several.
    pub parameters: Vec<Vec<Token<'a>>>,
    /// OpenCL C's `reqd_work_group_size`.
    pub work_group: Option<[usize; 3]>,
    body: Vec<Token<'a>>,
}

/// One `#pragma HLS INTERFACE`.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Interface {
    /// In lower case, such as `m_axi`.
    pub mode: String,
    pub port: String,
    pub bundle: Option<String>,
}

impl<'a> Function<'a> {
    /// Its name with its namespaces.
    pub fn path(&self) -> String {
        [&self.namespaces[..], &[self.name]].concat().join("::")
    }

    pub fn interfaces(&self) -> Vec<Interface> {
        self.pragmas().filter_map(interface).collect()
    }

    /// Whether this function, or any function that it may call, has a dataflow pragma.
    pub fn reaches_dataflow<'f>(&'f self, all: impl IntoIterator<Item = &'f Self> + Clone) -> bool {
        let mut words = self.with_callees(all).into_iter().flat_map(Self::pragmas).flat_map(str::split_whitespace);
        words.any(|word| word.eq_ignore_ascii_case("dataflow"))
    }

    /// Whether this OpenCL C kernel would do only a part of its work if it were launched with no NDRange.
    pub fn needs_range<'f>(&'f self, all: impl IntoIterator<Item = &'f Self> + Clone) -> bool {
        const STEPS_BY_THE_RANGE: [Token<'_>; 3] = [Token::Mark('+'), Token::Mark('='), Token::Word("get_global_size")];
        let reached = self.with_callees(all);
        let calls = |name| reached.iter().any(|function| function.body.contains(&Token::Word(name)));
        let uses_global_id = ["get_global_id", "get_global_linear_id", "get_group_id"].into_iter().any(calls);
        let uses_local_id = ["get_local_id", "get_local_linear_id"].into_iter().any(calls);
        let loops_over_range =
            reached.iter().any(|function| function.body.windows(3).any(|tokens| tokens == STEPS_BY_THE_RANGE));
        // With `reqd_work_group_size`, a launch with no range still runs one whole group, so local ids are covered.
        !loops_over_range && (uses_global_id || (uses_local_id && self.work_group.is_none()))
    }

    /// This function and all that it may call, directly or not. Any mention of a function's name counts as a call.
    fn with_callees<'f>(&'f self, all: impl IntoIterator<Item = &'f Self> + Clone) -> Vec<&'f Self> {
        let (mut seen, mut waiting, mut reached) = (HashSet::new(), vec![self], Vec::new());
        while let Some(function) = waiting.pop() {
            let named: HashSet<&str> =
                function.body.iter().filter_map(Token::word).filter(|&word| seen.insert(word)).collect();
            waiting.extend(all.clone().into_iter().filter(|other| named.contains(other.name)));
            reached.push(function);
        }
        reached
    }

    /// Whether the parameter is declared as `name[...]`.
    pub fn declares_array(&self, name: &str) -> bool {
        let mut places = self.parameters.iter().flat_map(|tokens| (0..tokens.len()).map(|start| &tokens[start..]));
        places.any(|rest| match rest {
            // `[[` starts an attribute, not an array.
            [_, Token::Mark('['), Token::Mark('['), ..] => false,
            [Token::Word(word), Token::Mark('['), ..] | [Token::Word(word), Token::Mark(')'), Token::Mark('['), ..] => {
                *word == name
            }
            _ => false,
        })
    }

    /// Whether the body uses the pointer only as `*name` or `name->`, which means that it points to a single value.
    pub fn only_dereferences(&self, name: &str) -> bool {
        let at = |index: usize| self.body.get(index).copied().unwrap_or(Token::Other);
        (0..self.body.len()).filter(|&index| at(index) == Token::Word(name)).all(|index| {
            match (at(index.wrapping_sub(1)), at(index + 1), at(index + 2)) {
                (_, Token::Mark('-'), Token::Mark('>')) => true,
                (_, Token::Mark('['), _) | (_, Token::Mark('+'), Token::Mark('+')) => false,
                (before, ..) => before == Token::Mark('*'),
            }
        })
    }

    fn pragmas(&self) -> impl Iterator<Item = &'a str> {
        self.body.iter().filter_map(|token| if let Token::Pragma(pragma) = token { Some(*pragma) } else { None })
    }
}

/// The functions that `preprocessed` defines, apart from those in system headers.
pub(super) fn functions(preprocessed: &str) -> Vec<Function<'_>> {
    const NOT_NAMES: [&str; 5] = ["__attribute__", "__attribute", "decltype", "alignas", "noexcept"];
    let mut found = Vec::new();
    let mut tokens = Tokens::new(preprocessed);
    // For each open `namespace` or `extern "C"` block, the names of the namespaces that it entered.
    let mut scopes: Vec<Vec<&str>> = Vec::new();
    // What has been seen since the last declaration ended.
    let (mut head, mut function) = (Vec::new(), Function::default());
    while let Some(token) = tokens.next() {
        match (&head[..], token) {
            ([before @ .., Token::Word(word)], Token::Mark('('))
                if function.name.is_empty()
                    && before.last() != Some(&Token::Mark(':'))
                    && !NOT_NAMES.contains(word) =>
            {
                function.name = word;
                function.parameters = split_at_commas(&tokens.enclosed('(', ')'));
            }
            (_, Token::Mark('(')) => {
                function.work_group = work_group(&tokens.enclosed('(', ')')).or(function.work_group)
            }
            ([.., Token::Word("extern"), Token::Other], Token::Mark('{')) => scopes.push(Vec::new()),
            ([Token::Word("namespace"), names @ ..], Token::Mark('{')) if !tokens.in_system_header => {
                scopes.push(if names.is_empty() { vec![""] } else { names.iter().filter_map(Token::word).collect() });
            }
            (_, Token::Mark('{')) => {
                let system = tokens.in_system_header;
                function.body = tokens.enclosed('{', '}');
                if !system && !function.name.is_empty() {
                    found.push(Function { namespaces: scopes.concat(), ..std::mem::take(&mut function) });
                }
            }
            (_, Token::Mark('}')) => {
                scopes.pop();
            }
            (_, Token::Pragma(_)) => continue,
            _ => {}
        }
        head.push(token);
        if matches!(token, Token::Mark(';' | '{' | '}')) {
            head.clear();
            function = Function::default();
        }
    }
    found
}

/// Splits a parameter list at the commas outside brackets. `<` does not count as a bracket, because only a compiler can
/// tell whether it opens a template's arguments.
fn split_at_commas<'a>(tokens: &[Token<'a>]) -> Vec<Vec<Token<'a>>> {
    let mut depth = 0;
    let separates = |token: &Token<'_>| {
        depth += i64::from(matches!(token, Token::Mark('(' | '[' | '{')));
        depth -= i64::from(matches!(token, Token::Mark(')' | ']' | '}')));
        depth == 0 && *token == Token::Mark(',')
    };
    tokens.split(separates).filter(|part| !matches!(part, [] | [Token::Word("void")])).map(<[_]>::to_vec).collect()
}

/// Reads `reqd_work_group_size(x, y, z)`. If a size is not a plain number, this gives `None`, and the work-group size
/// that the host chooses is then not checked.
fn work_group(attributes: &[Token<'_>]) -> Option<[usize; 3]> {
    let start = attributes.iter().position(|token| *token == Token::Word("reqd_work_group_size"))?;
    let size = |token: Token<'_>| {
        let Token::Number(digits) = token else { return None };
        let digits = digits.trim_end_matches(['u', 'U', 'l', 'L']);
        digits.strip_prefix("0x").map_or(digits.parse(), |hex| usize::from_str_radix(hex, 16)).ok()
    };
    let bare = attributes[start + 1..].iter().filter(|token| !matches!(token, Token::Mark('(' | ')')));
    match bare.copied().collect::<Vec<_>>()[..] {
        [x, Token::Mark(','), y, Token::Mark(','), z]
        | [x, Token::Mark(','), y, Token::Mark(','), z, Token::Mark(','), ..] => Some([size(x)?, size(y)?, size(z)?]),
        _ => None,
    }
}

/// Parses a `#pragma HLS INTERFACE`. Letter case does not matter, `mode=` is optional, and `=` may have spaces round
/// it.
fn interface(pragma: &str) -> Option<Interface> {
    let tight = pragma.split('=').map(str::trim).collect::<Vec<_>>().join("=");
    let mut words = tight.split_whitespace();
    if !(words.next()?.eq_ignore_ascii_case("hls") && words.next()?.eq_ignore_ascii_case("interface")) {
        return None;
    }
    let mut options = HashMap::new();
    for word in words {
        let (key, value) = word.split_once('=').unwrap_or(("mode", word));
        options.entry(key.to_ascii_lowercase()).or_insert(value.trim_matches('"').to_owned());
    }
    Some(Interface {
        mode: options.remove("mode")?.to_ascii_lowercase(),
        port: options.remove("port")?,
        bundle: options.remove("bundle"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_definitions_outside_classes_count() {
        let found = functions(
            r#"
# 1 "/usr/include/stdlib.h" 1 3 4
inline int atoi(const char*) { return 0; }
# 2 "k.cpp" 2
void declared(int* a);
namespace inner { void hidden() {} }
struct S { void method() {} };
void S::outside() {}
static const char* text = "void fake() { \" ", *raw = R"x(} )" {)x"; char brace = '{'; int big = 1'000;
extern "C" {
__attribute__((noinline)) void first(int (*rows)[4], S s = S{}) { if (rows) { declared(0); } }
}
extern "C" auto second() -> void {}
"#,
        );
        assert_eq!(
            found.iter().map(|function| function.path()).collect::<Vec<_>>(),
            ["inner::hidden", "first", "second"]
        );
    }

    #[test]
    fn pragmas_belong_to_their_function_however_they_are_written() {
        let found = functions(
            "void helper(int* a) {\n#pragma HLS INTERFACE m_axi port=a bundle=no\n}\nvoid top(int* a) {\n\
             #pragma hls interface Mode = M_AXI  port = a bundle= gmem1 depth=DEPTH\n#pragma HLS PIPELINE II=1\n\
             #pragma HLS INTERFACE ap_ctrl_chain port=return\n}",
        );
        let interface = |mode: &str, port: &str, bundle: Option<&str>| Interface {
            mode: mode.into(),
            port: port.into(),
            bundle: bundle.map(Into::into),
        };
        assert_eq!(
            found[1].interfaces(),
            [interface("m_axi", "a", Some("gmem1")), interface("ap_ctrl_chain", "return", None)]
        );
    }

    #[test]
    fn parameters_attributes_and_callees_are_seen() {
        let found = functions(
            "void stages() {\n#pragma HLS dataflow\n}\nvoid middle() { stages(); }\nvoid plain(int *n, int *m) { *n += 2 * m[0]; }\n\
             kernel __attribute__((reqd_work_group_size((16), 2u, 0x1))) void k(T<1 << 1, n[0]> *a [[maybe_unused]], int rows[2][3]) { middle(); }",
        );
        let (plain, kernel) = (&found[2], &found[3]);
        assert_eq!(kernel.work_group, Some([16, 2, 1]));
        assert!(kernel.declares_array("rows") && !kernel.declares_array("a"));
        assert!(kernel.reaches_dataflow(&found) && !plain.reaches_dataflow(&found));
        assert!(plain.only_dereferences("n") && !plain.only_dereferences("m"));
    }
}
