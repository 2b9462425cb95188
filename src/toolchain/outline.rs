//! Finds the global functions in preprocessed C++, and the interface pragmas inside each.
//!
//! The preprocessor has already obeyed `#if` and expanded macros, so matching braces is enough.

use std::collections::HashMap;

/// A function defined at global scope.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Function {
    pub name: String,
    pub interfaces: Vec<Interface>,
}

/// One `#pragma HLS INTERFACE`.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Interface {
    /// In lower case, such as `m_axi`.
    pub mode: String,
    pub port: String,
    pub bundle: Option<String>,
}

/// The functions that `preprocessed` defines, apart from those in system headers.
pub(super) fn functions(preprocessed: &str) -> Vec<Function> {
    const NOT_NAMES: [&str; 4] = ["__attribute__", "decltype", "alignas", "noexcept"];
    let mut found = Vec::new();
    let mut tokens = Tokens { rest: preprocessed, in_system_header: false };
    let mut name = None;
    let mut recent = [Token::Other; 2];
    while let Some(token) = tokens.next() {
        match (recent, token) {
            ([before, Token::Word(word)], Token::Mark('('))
                if before != Token::Mark(':') && !NOT_NAMES.contains(&word) =>
            {
                name = name.or(Some(word));
                tokens.enclosed('(', ')');
            }
            (_, Token::Mark('(')) => drop(tokens.enclosed('(', ')')),
            // What is inside `extern "C" {` is still global.
            ([Token::Word("extern"), Token::Other], Token::Mark('{')) => {}
            (_, Token::Mark('{')) => {
                let (system, pragmas) = (tokens.in_system_header, tokens.enclosed('{', '}'));
                if let Some(name) = name.take().filter(|_| !system) {
                    found.push(Function {
                        name: name.to_owned(),
                        interfaces: pragmas.into_iter().filter_map(interface).collect(),
                    });
                }
            }
            (_, Token::Mark(';')) => name = None,
            (_, Token::Pragma(_)) => continue,
            _ => {}
        }
        recent = [recent[1], token];
    }
    found
}

/// Takes any letter case, `mode=` or not, and spaces round `=`.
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Token<'a> {
    Word(&'a str),
    Mark(char),
    Pragma(&'a str),
    /// A literal.
    Other,
}

struct Tokens<'a> {
    rest: &'a str,
    in_system_header: bool,
}

impl<'a> Tokens<'a> {
    /// Skips to the `close` that matches an `open` just read, and gives the pragmas on the way.
    fn enclosed(&mut self, open: char, close: char) -> Vec<&'a str> {
        let (mut depth, mut pragmas) = (1, Vec::new());
        while depth > 0 {
            match self.next() {
                Some(Token::Mark(mark)) if mark == open => depth += 1,
                Some(Token::Mark(mark)) if mark == close => depth -= 1,
                Some(Token::Pragma(pragma)) => pragmas.push(pragma),
                Some(_) => {}
                None => break,
            }
        }
        pragmas
    }

    fn take_while(&mut self, mut wanted: impl FnMut(char) -> bool) -> &'a str {
        let taken;
        (taken, self.rest) = self.rest.split_at(self.rest.find(|c| !wanted(c)).unwrap_or(self.rest.len()));
        taken
    }

    fn skip_past(&mut self, end: &str) {
        self.rest = self.rest.split_once(end).map_or("", |(_, rest)| rest);
    }
}

impl<'a> Iterator for Tokens<'a> {
    type Item = Token<'a>;

    fn next(&mut self) -> Option<Token<'a>> {
        let is_word = |c: char| c.is_alphanumeric() || c == '_' || c == '$';
        loop {
            self.rest = self.rest.trim_start();
            let first = self.rest.chars().next()?;
            if first.is_ascii_digit() {
                self.take_while(|c| is_word(c) || c == '\'' || c == '.');
                return Some(Token::Other);
            }
            if is_word(first) {
                let word = self.take_while(is_word);
                if !(matches!(word, "R" | "LR" | "uR" | "UR" | "u8R") && self.rest.starts_with('"')) {
                    return Some(Token::Word(word));
                }
                let delimiter = &self.take_while(|c| c != '(')[1..];
                self.skip_past(&format!("){delimiter}\""));
                return Some(Token::Other);
            }
            self.rest = &self.rest[first.len_utf8()..];
            match first {
                '"' | '\'' => {
                    let mut escaped = false;
                    self.take_while(|c| {
                        let inside = escaped || c != first;
                        escaped = !escaped && c == '\\';
                        inside
                    });
                    self.rest = self.rest.get(1..).unwrap_or_default();
                    return Some(Token::Other);
                }
                '#' => {
                    let line = self.take_while(|c| c != '\n').trim();
                    if let Some(pragma) = line.strip_prefix("pragma") {
                        return Some(Token::Pragma(pragma));
                    }
                    // A line marker is `# 12 "file" flags`, where flag 3 means a system header.
                    if let Some((_, flags)) = line.rsplit_once('"') {
                        self.in_system_header = flags.contains('3');
                    }
                }
                mark => return Some(Token::Mark(mark)),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_global_definitions_count() {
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
        assert_eq!(found.iter().map(|function| function.name.as_str()).collect::<Vec<_>>(), ["first", "second"]);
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
            found[1].interfaces,
            [interface("m_axi", "a", Some("gmem1")), interface("ap_ctrl_chain", "return", None)]
        );
    }
}
