//! One line of a table: the characters in it, and how its values are laid out.

use xclhost_base::{Cause, Error, Result, bail};

use super::error::TableError;
use super::separators::is_separator_or_space;

/// One line of a table, and what has been found out about it.
#[derive(Clone, Copy, Default)]
pub(super) struct Row<'a> {
    pub line: usize,
    pub text: &'a str,
    pub cells: usize,

    // These are found in one pass over the text. They let a large, plain file skip most checks.
    pub is_ascii: bool,
    pub has_quotes: bool,
    /// A tab counts as a space unless it is the delimiter.
    pub has_spaces: bool,
    pub has_tabs: bool,
    pub has_commas: bool,
    pub has_semicolons_or_bars: bool,
    /// Whether it has a separator besides the table's delimiter, as `1, 2; 3, 4` does.
    pub mixes_separators: bool,

    // Filled in as the values are read. A gap is one or more empty cells.
    pub values: usize,
    pub has_leading_gap: bool,
    pub has_inner_gap: bool,
    pub has_trailing_gap: bool,
    /// Whether spaces separate two values within one cell.
    pub has_spaces_in_cell: bool,
}

impl<'a> Row<'a> {
    pub fn new(line: usize, text: &'a str, cells: usize, delimiter: u8) -> Self {
        let mut row = Self { line, text, cells, is_ascii: true, ..Self::default() };
        for &byte in text.as_bytes() {
            match byte {
                b'-'..=b'9' => {}
                b'"' => row.has_quotes = true,
                b'\t' => {
                    row.has_tabs = true;
                    row.has_spaces |= byte != delimiter;
                }
                b',' | b';' | b'|' => {
                    row.has_commas |= byte == b',';
                    row.has_semicolons_or_bars |= byte != b',';
                    row.mixes_separators |= byte != delimiter;
                }
                ..=b' ' => row.has_spaces = true,
                0x80.. => row.is_ascii = false,
                _ => {}
            }
        }
        row
    }

    pub fn is_tab_separated(&self) -> bool {
        self.has_tabs && !self.has_commas && !self.has_semicolons_or_bars
    }

    pub fn empty_cell(&self) -> Error {
        TableError::EmptyCell { line: self.line }.into_error()
    }

    pub fn has_gap(&self) -> bool {
        self.has_leading_gap || self.has_inner_gap || self.has_trailing_gap
    }

    /// The text from the first value to the last.
    pub fn trimmed(&self) -> &'a str {
        self.text.trim_matches(is_separator_or_space)
    }

    /// Whether the whole row could be one number such as `-3,25`.
    pub fn may_be_one_decimal(&self) -> bool {
        let parts = self.trimmed().trim_start_matches(['-', '+']).split_once(',');
        parts.is_some_and(|(whole, fraction)| is_digits(whole) && is_digits(fraction))
    }

    /// Checks that each pair of quotes holds exactly one value.
    pub fn check_quotes(&self, delimiter: char) -> Result<()> {
        if !self.has_quotes {
            return Ok(());
        }
        let line = self.line;
        if self.text.contains('\n') || self.text.matches('"').count() % 2 == 1 {
            bail!(TableError::UnclosedQuote { line });
        }
        for (position, part) in self.text.split('"').enumerate().skip(1) {
            let is_quoted = position % 2 == 1;
            if is_quoted && part.trim().is_empty() && self.cells == 1 {
                return Err(self.empty_cell());
            }
            if is_quoted && part.trim().contains(is_separator_or_space) {
                bail!(TableError::SeparatorInQuotes { line });
            }
            if !is_quoted && part.starts_with(|c| c != delimiter && !is_separator_or_space(c)) {
                bail!(TableError::QuoteInValue { line });
            }
        }
        Ok(())
    }
}

pub(super) fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}
