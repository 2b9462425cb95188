//! Why a text file cannot be read as a table of numbers. Lines are numbered from 1.

use std::fmt;

use xclhost_base::text::{count, quote};
use xclhost_base::{Cause, Error, ErrorKind};

use crate::Number;

const FILL: &str = "fill it in, with nan if a float is missing";
pub(super) const USE_POINTS: &str = "save the file with decimal points";
const UNGROUP: &str = "save the file without thousands separators";

#[derive(Debug, thiserror::Error)]
pub(super) enum TableError {
    #[error("it has no numbers; is it the right file?")]
    NoNumbers,
    #[error("cannot read the table: {source}")]
    Csv { source: csv::Error },
    /// A line above the first whole row of numbers, which seems to be a damaged row.
    #[error("line {line}: {} is not a number{}", quote(word), remedy(word))]
    DamagedRow { line: usize, word: String },
    /// A value that is not a number, or does not fit the element type.
    #[error("line {line}: {source}{}", remedy(word))]
    BadValue { line: usize, word: String, source: Error },
    #[error("line {line} has `{cell}` in place of a number; mend it in the spreadsheet")]
    FailedFormula { line: usize, cell: &'static str },
    #[error("line {line} has {}, which is how Windows prints an infinity or a NaN; write inf or nan", quote(word))]
    WindowsNonFinite { line: usize, word: String },
    #[error("line {line} has an empty cell; {FILL}")]
    EmptyCell { line: usize },
    #[error("line {line} has a quote that is not closed; close it or remove it")]
    UnclosedQuote { line: usize },
    #[error(
        "line {line} has a comma or a space in quotes; save plain numbers, with decimal points and no thousands separators"
    )]
    SeparatorInQuotes { line: usize },
    #[error("line {line} has a quote within a value; remove it")]
    QuoteInValue { line: usize },
    #[error("line {line} seems to have decimal commas or grouped thousands; save plain numbers, with decimal points")]
    CommaInNumber { line: usize },
    #[error("line {line} has {}, with spaces between its thousands; {UNGROUP}", quote(number))]
    SpaceInNumber { line: usize, number: String },
    #[error(
        "line {header_line} names {names} columns, but the row on line {row_line} has {values}; look for {}, \
         or start the line with # if it is a title",
        if names > values { "an empty cell" } else { "decimal commas, grouped thousands or row labels" }
    )]
    ColumnCount { header_line: usize, names: usize, row_line: usize, values: usize },
    #[error(transparent)]
    Irregular(Irregularity),
}

/// A sign that the cells of a table do not hold one value each. It is an error if a header names the columns, and
/// otherwise a warning.
#[derive(Clone, Debug, thiserror::Error)]
pub(super) enum Irregularity {
    #[error("line {line} has {}, which counts as several values; if it is one number, {UNGROUP}", quote(number))]
    GroupedThousands { line: usize, number: String },
    #[error(
        "line {line} ({}) may have decimal commas, but was read as {}; if it has, {USE_POINTS}",
        quote(row),
        count(*values, "value")
    )]
    DecimalCommas { line: usize, row: String, values: usize },
    #[error("line {line} has an empty cell, which gives no value; {FILL}")]
    EmptyCell { line: usize },
    #[error(
        "the rows differ in length: line {first_line} has {}, and line {other_line} has {other_values}; {remedy}",
        count(*first_values, "value")
    )]
    RaggedRows { first_line: usize, first_values: usize, other_line: usize, other_values: usize, remedy: RaggedRemedy },
}

/// What to do about two rows that differ in length. `row` is the text of the longer one.
#[derive(Clone, Debug)]
pub(super) enum RaggedRemedy {
    UseDecimalPoints { row: String },
    Ungroup { row: String },
    FindMissingValue,
}

impl fmt::Display for RaggedRemedy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UseDecimalPoints { row } => write!(f, "if {} has a decimal comma, {USE_POINTS}", quote(row)),
            Self::Ungroup { row } => write!(f, "if {} is one number, {UNGROUP}", quote(row)),
            Self::FindMissingValue => f.write_str("look for a missing value, or give every row the same length"),
        }
    }
}

/// The end of a message about a word that was refused. It is empty if the word is a number that does not fit its type.
fn remedy(word: &str) -> &'static str {
    if Number::parse(word).is_some() {
        ""
    } else if word.len() > 1 && word.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        "; write hex with 0x"
    } else {
        "; correct it, remove its column, or start the line with # if it is not data"
    }
}

impl Cause for TableError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Input
    }
}
