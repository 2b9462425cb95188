//! Finds the subscripts, such as `out[i]`, that every work-item of a kernel certainly reaches.
//!
//! A launch can be refused because of them, so whatever is in doubt is left out:
//! loops, conditions other than `i < n`, names that are assigned to, and all that follows a macro or a possible `return`.

use std::collections::{HashMap, HashSet};

use super::tokens::{Definitions, Function, bracketed, is_word};
use crate::runtime::number::Number;

type Tokens<'a> = &'a [&'a str];

/// Statements that nest deeper than this are not looked at.
const MAX_DEPTH: usize = 32;
/// Stands for `get_global_id(0)`. No name in C is spelt so.
const ID: &str = "<id>";
/// The words of the types that can hold any id.
const ID_TYPES: [&str; 7] = ["const", "unsigned", "int", "uint", "long", "ulong", "size_t"];
const ASSIGNMENTS: [&str; 13] = ["=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>=", "++", "--"];

/// The kernel certainly uses `buffer[step * id + offset]` for every `get_global_id(0)` below `bound`.
#[derive(Debug)]
pub(in crate::runtime) struct Subscript {
    pub buffer: String,
    /// Known for OpenCL C's own types.
    pub element_size: Option<usize>,
    pub step: usize,
    pub offset: usize,
    /// The parameter that the kernel checks its id against, if it checks it.
    pub bound: Option<String>,
}

pub(super) fn find(kernel: &Function<'_>, definitions: &Definitions<'_>) -> Vec<Subscript> {
    let body = with_ids(kernel.body);
    let changes = changes(&body);
    let mut parameters = HashMap::new();
    for declaration in kernel.parameters.split(|token| *token == ",") {
        if let [type_words @ .., name] = declaration
            && !changes.contains_key(name)
        {
            // A macro may have given a type's name another meaning.
            let mut own_types = type_words.iter().filter(|word| !definitions.macros.contains_key(*word));
            parameters.insert(*name, own_types.find_map(|word| size_of_type(word)));
        }
    }
    let mut search = Search { definitions, parameters, changes, ids: HashSet::from([ID]), found: Vec::new() };
    search.block(&body, None, 0);
    search.found
}

/// The tokens, with each `get_global_id(0)` and any cast of it replaced by [`ID`].
fn with_ids<'a>(mut tokens: Tokens<'a>) -> Vec<&'a str> {
    let mut result = Vec::new();
    loop {
        let (token, rest) = match tokens {
            ["(", cast, ")", "get_global_id", "(", "0", ")", rest @ ..] if ID_TYPES.contains(cast) => (ID, rest),
            ["get_global_id", "(", "0", ")", rest @ ..] => (ID, rest),
            [token, rest @ ..] => (*token, rest),
            [] => return result,
        };
        result.push(token);
        tokens = rest;
    }
}

/// For each name, in how many places it may be declared or changed.
fn changes<'a>(body: &[&'a str]) -> HashMap<&'a str, usize> {
    let mut changes = HashMap::new();
    for (position, &name) in body.iter().enumerate() {
        let before = position.checked_sub(1).map_or("", |position| body[position]);
        let after = body.get(position + 1).copied().unwrap_or_default();
        let is_declared = is_word(before) && !matches!(before, "else" | "return");
        let is_prefixed = matches!(before, "++" | "--" | "&") && after != "[";
        if is_declared || is_prefixed || ASSIGNMENTS.contains(&after) {
            *changes.entry(name).or_default() += 1;
        }
    }
    changes
}

/// The size of one of OpenCL C's own types, such as `uint` or `float4`.
fn size_of_type(word: &str) -> Option<usize> {
    const SCALARS: [&str; 10] = ["char", "uchar", "short", "ushort", "int", "uint", "long", "ulong", "float", "double"];
    let scalar = word.trim_end_matches(|c: char| c.is_ascii_digit());
    if !SCALARS.contains(&scalar) {
        return None;
    }
    let lanes = match &word[scalar.len()..] {
        "" => 1,
        "2" => 2,
        "3" | "4" => 4,
        "8" => 8,
        "16" => 16,
        _ => return None,
    };
    Some(Number::from_c(scalar)?.size * lanes)
}

/// Splits off the first statement.
fn statement<'a>(tokens: Tokens<'a>, depth: usize) -> Option<(Tokens<'a>, Tokens<'a>)> {
    let rest = match tokens {
        _ if depth > MAX_DEPTH => return None,
        ["{", ..] => bracketed(tokens)?.1,
        ["for" | "while" | "switch", rest @ ..] => statement(bracketed(rest)?.1, depth + 1)?.1,
        ["if", rest @ ..] => match statement(bracketed(rest)?.1, depth + 1)?.1 {
            ["else", rest @ ..] => statement(rest, depth + 1)?.1,
            rest => rest,
        },
        _ => {
            let end = tokens.iter().position(|token| matches!(*token, ";" | "do" | "else"))?;
            tokens[end..].strip_prefix(&[";"])?
        }
    };
    Some(tokens.split_at(tokens.len() - rest.len()))
}

/// What a condition says of the id, and the parameter that it is compared with.
enum Comparison<'a> {
    Below(&'a str),
    NotBelow(&'a str),
}

/// The tokens without a leading cast to a type that can hold any id.
fn without_cast<'a>(tokens: Tokens<'a>) -> Tokens<'a> {
    match bracketed(tokens) {
        Some((cast, rest)) if tokens[0] == "(" && cast.iter().all(|word| ID_TYPES.contains(word)) => rest,
        _ => tokens,
    }
}

struct Search<'a> {
    definitions: &'a Definitions<'a>,
    /// The parameters that keep their values, each with the size of its type or of its elements.
    parameters: HashMap<&'a str, Option<usize>>,
    changes: HashMap<&'a str, usize>,
    /// The names that hold `get_global_id(0)`.
    ids: HashSet<&'a str>,
    found: Vec<Subscript>,
}

impl<'a> Search<'a> {
    /// Goes through statements that are run by every work-item whose id is below the parameter `bound`.
    fn block(&mut self, mut tokens: Tokens<'a>, mut bound: Option<&'a str>, depth: usize) {
        while let Some((current, rest)) = statement(tokens, depth) {
            tokens = rest;
            match current {
                _ if self.has_hidden_statement(current) => return,
                ["{", inner @ .., "}"] => self.block(inner, bound, depth + 1),
                ["if", rest @ ..] => {
                    let Some((condition, branches)) = bracketed(rest) else { return };
                    let Some((then, otherwise)) = statement(branches, depth) else { return };
                    self.expression(condition, bound);
                    let only_returns = matches!(then, ["return", ";"] | ["{", "return", ";", "}"]);
                    let (first, others) = condition
                        .split_at(condition.iter().position(|token| *token == "&&").unwrap_or(condition.len()));
                    match (self.comparison(first), others) {
                        _ if bound.is_some() => {}
                        (Some(Comparison::Below(count)), []) => self.block(then, Some(count), depth + 1),
                        // What follows `i < n &&` is evaluated whenever that holds.
                        (Some(Comparison::Below(count)), ["&&", second @ ..]) => self.expression(second, Some(count)),
                        (Some(Comparison::NotBelow(count)), []) if only_returns && otherwise.is_empty() => {
                            bound = Some(count);
                            continue;
                        }
                        _ => {}
                    }
                }
                ["for" | "while" | "switch", ..] => {}
                [type_words @ .., name, "=", ID, ";"]
                    if type_words.iter().all(|word| ID_TYPES.contains(word))
                        && self.changes.get(name) == Some(&1)
                        && !type_words.is_empty() =>
                {
                    self.ids.insert(name);
                }
                _ => self.expression(current, bound),
            }
            if current.iter().any(|token| matches!(*token, "return" | "goto")) {
                return;
            }
        }
    }

    /// Reads a comparison of the id with a parameter, in any of the usual spellings.
    fn comparison(&self, condition: Tokens<'a>) -> Option<Comparison<'a>> {
        let at = condition.iter().position(|token| matches!(*token, "<" | ">" | "<=" | ">="))?;
        let (left, right) = (without_cast(&condition[..at]), without_cast(&condition[at + 1..]));
        let (count, is_below) = match (left, condition[at], right) {
            ([id], "<", [count]) | ([id], "<=", [count, "-", "1"]) if self.ids.contains(id) => (count, true),
            ([count], ">", [id]) if self.ids.contains(id) => (count, true),
            ([id], ">=", [count]) | ([id], ">", [count, "-", "1"]) if self.ids.contains(id) => (count, false),
            ([count], "<=", [id]) if self.ids.contains(id) => (count, false),
            _ => return None,
        };
        let comparison = if is_below { Comparison::Below(count) } else { Comparison::NotBelow(count) };
        self.parameters.contains_key(count).then_some(comparison)
    }

    /// A macro from a header that could not be read is known only by being written in capitals.
    fn may_be_macro(&self, token: &str) -> bool {
        let is_in_capitals = token.starts_with(|c: char| c.is_ascii_uppercase()) && token == token.to_ascii_uppercase();
        self.definitions.macros.contains_key(token)
            || (is_in_capitals && !self.parameters.contains_key(token) && !self.changes.contains_key(token))
    }

    /// Whether `#if`, or a macro that stands where a statement starts, may hide a condition or a `return`.
    fn has_hidden_statement(&self, tokens: Tokens<'a>) -> bool {
        let starts_statement =
            |position: usize| position == 0 || matches!(tokens[position - 1], ";" | "{" | "}" | ")" | "else");
        tokens.iter().enumerate().any(|(position, token)| {
            let is_declaration = tokens.get(position + 2) == Some(&"=");
            let is_directive = token.starts_with('#') && !token.starts_with("#pragma");
            // A pragma is harmless in itself, but it hides the kind of statement that follows it.
            is_directive
                || (position == 0 && (token.starts_with('#') || *token == "__attribute__"))
                || (starts_statement(position) && self.may_be_macro(token) && !is_declaration)
        })
    }

    /// Notes the subscripts up to the first token after which some may not be evaluated.
    fn expression(&mut self, tokens: Tokens<'a>, bound: Option<&'a str>) {
        for (position, &token) in tokens.iter().enumerate() {
            let rest = &tokens[position + 1..];
            let is_macro_call = rest.first() == Some(&"(") && self.may_be_macro(token);
            if is_macro_call || matches!(token, "?" | "&&" | "||" | "sizeof" | "&" | "if" | "for" | "while") {
                return;
            }
            let is_member = position > 0 && matches!(tokens[position - 1], "." | "->");
            if let Some(&element_size) = self.parameters.get(token)
                && rest.first() == Some(&"[")
                && !is_member
                && let Some((step, offset)) = bracketed(rest).and_then(|(index, _)| self.linear(index))
            {
                let (buffer, bound) = (token.to_owned(), bound.map(str::to_owned));
                self.found.push(Subscript { buffer, element_size, step, offset, bound });
            }
        }
    }

    /// Reads an index such as `2 * i + 1` as a step for each id, and an offset.
    fn linear(&self, index: Tokens<'a>) -> Option<(usize, usize)> {
        let number = |token: &str| token.parse::<u16>().ok().map(usize::from);
        let (mut step, mut offset) = (0, 0);
        for term in index.split(|token| *token == "+") {
            match term {
                // A leading zero makes a number octal.
                _ if term.iter().any(|token| token.len() > 1 && token.starts_with('0')) => return None,
                [id] if self.ids.contains(id) => step += 1,
                [id, "*", factor] | [factor, "*", id] if self.ids.contains(id) => step += number(factor)?,
                [constant] => offset += number(constant)?,
                _ => return None,
            }
        }
        (step > 0).then_some((step, offset))
    }
}
