//! Splits OpenCL C into tokens, and finds its functions and macros. Nothing is preprocessed.

use std::collections::HashMap;

const OPERATORS: [&str; 21] = [
    "<<=", ">>=", "++", "--", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<", ">>", "<=", ">=", "==", "!=", "&&",
    "||", "->",
];

/// The tokens of some text, without comments. Each string is one token, and so is each directive.
pub(super) fn split(mut text: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    loop {
        text = text.trim_start();
        let Some(first) = text.chars().next() else { return tokens };
        let length = match first {
            '/' if text.starts_with("/*") => text[2..].find("*/").map_or(text.len(), |end| end + 4),
            '/' if text.starts_with("//") => up_to(text, b'\n'),
            '#' => up_to(text, b'\n'),
            '"' | '\'' => up_to(text, first as u8),
            _ if is_word(text) => text.find(|c| !is_word_character(c)).unwrap_or(text.len()),
            _ => OPERATORS.iter().find(|operator| text.starts_with(**operator)).map_or(first.len_utf8(), |op| op.len()),
        };
        let (token, rest) = text.split_at(length);
        if !token.starts_with("//") && !token.starts_with("/*") {
            tokens.push(token);
        }
        text = rest;
    }
}

/// The length of `text` up to and including the next `end` that no backslash escapes.
fn up_to(text: &str, end: u8) -> usize {
    let mut at = 1;
    while let Some(&byte) = text.as_bytes().get(at) {
        if byte == end {
            return at + 1;
        }
        at += if byte == b'\\' { 2 } else { 1 };
    }
    text.len()
}

fn is_word_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// Whether the token is a name, a keyword or a number.
pub(super) fn is_word(token: &str) -> bool {
    token.starts_with(is_word_character)
}

/// For tokens that start with a bracket: what is inside it, and what follows its partner.
pub(super) fn bracketed<'a>(tokens: &'a [&'a str]) -> Option<(&'a [&'a str], &'a [&'a str])> {
    let mut depth = 0;
    for (position, token) in tokens.iter().enumerate() {
        match *token {
            "(" | "[" | "{" => depth += 1,
            ")" | "]" | "}" if depth == 1 => return Some((&tokens[1..position], &tokens[position + 1..])),
            ")" | "]" | "}" if depth > 1 => depth -= 1,
            _ if depth == 0 => return None,
            _ => {}
        }
    }
    None
}

pub(super) struct Function<'a> {
    pub parameters: &'a [&'a str],
    pub body: &'a [&'a str],
}

/// What a file defines. A name has several definitions if `#if` chooses among them.
#[derive(Default)]
pub(super) struct Definitions<'a> {
    pub functions: HashMap<&'a str, Vec<Function<'a>>>,
    pub macros: HashMap<&'a str, Vec<&'a str>>,
}

impl<'a> Definitions<'a> {
    pub fn new(tokens: &'a [&'a str]) -> Self {
        let mut found = Self::default();
        for directive in tokens.iter().filter_map(|token| token.strip_prefix('#')) {
            if let ["define", name, replacement @ ..] = &split(directive)[..] {
                found.macros.entry(name).or_default().extend(replacement);
            }
        }
        let mut rest = tokens;
        while let [name, after_name @ ..] = rest {
            rest = after_name;
            if rest.first() != Some(&"(") {
                continue;
            }
            let Some((parameters, after_parameters)) = bracketed(rest) else { break };
            rest = after_parameters;
            if rest.first() == Some(&"{") {
                let Some((body, after_body)) = bracketed(rest) else { break };
                found.functions.entry(name).or_default().push(Function { parameters, body });
                rest = after_body;
            }
        }
        found
    }
}
