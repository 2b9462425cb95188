//! Splits preprocessed C++ or OpenCL C into tokens.

use xclhost_hls::headers::OUR_HEADERS;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Token<'a> {
    /// An identifier or a keyword.
    Word(&'a str),
    /// One character of punctuation.
    Mark(char),
    /// The text after `#pragma`.
    Pragma(&'a str),
    Number(&'a str),
    /// A string literal or a character literal.
    Other,
}

pub(super) struct Tokens<'a> {
    rest: &'a str,
    /// Whether the last token came from a system header. xclhost's own headers count as system headers.
    pub in_system_header: bool,
}

impl<'a> Token<'a> {
    pub fn word(&self) -> Option<&'a str> {
        if let Self::Word(word) = self { Some(word) } else { None }
    }
}

impl<'a> Tokens<'a> {
    pub fn new(preprocessed: &'a str) -> Self {
        Self { rest: preprocessed, in_system_header: false }
    }

    /// Call this just after reading `open`. It reads through the matching `close`, and returns the tokens between them.
    pub fn enclosed(&mut self, open: char, close: char) -> Vec<Token<'a>> {
        let mut depth = 1;
        let inside = |token: &Token<'_>| {
            depth += i64::from(*token == Token::Mark(open)) - i64::from(*token == Token::Mark(close));
            depth > 0
        };
        self.by_ref().take_while(inside).collect()
    }

    fn take_chars(&mut self, mut wanted: impl FnMut(char) -> bool) -> &'a str {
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
                return Some(Token::Number(self.take_chars(|c| is_word(c) || c == '\'' || c == '.')));
            }
            if is_word(first) {
                let word = self.take_chars(is_word);
                if !(matches!(word, "R" | "LR" | "uR" | "UR" | "u8R") && self.rest.starts_with('"')) {
                    return Some(Token::Word(word));
                }
                // This is a raw string, such as `R"x(...)x"`.
                let delimiter = &self.take_chars(|c| c != '(')[1..];
                self.skip_past(&format!("){delimiter}\""));
                return Some(Token::Other);
            }
            self.rest = &self.rest[first.len_utf8()..];
            match first {
                '"' | '\'' => {
                    let mut escaped = false;
                    self.take_chars(|c| {
                        let inside = escaped || c != first;
                        escaped = !escaped && c == '\\';
                        inside
                    });
                    self.rest = self.rest.get(1..).unwrap_or_default();
                    return Some(Token::Other);
                }
                '#' => {
                    let line = self.take_chars(|c| c != '\n').trim();
                    if let Some(pragma) = line.strip_prefix("pragma") {
                        return Some(Token::Pragma(pragma));
                    }
                    // A line marker is `# 12 "file" flags`, where flag 3 means a system header.
                    if let Some((file, flags)) = line.rsplit_once('"') {
                        self.in_system_header = flags.contains('3') || file.contains(OUR_HEADERS);
                    }
                }
                mark => return Some(Token::Mark(mark)),
            }
        }
    }
}
