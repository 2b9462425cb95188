//! The lines above a table's numbers: Excel's `sep=`, titles, and the names of the columns.

use csv::{ReaderBuilder, StringRecord, Trim};
use xclhost_base::text::quote;
use xclhost_base::{Cause, Error, Result};

use super::error::TableError;
use super::separators::{SEPARATORS, is_separator_or_space};
use crate::Number;

/// The numbers must start within this many lines, not counting blank lines and comments.
const MAX_LINES: usize = 1000;
/// What programs write for a missing value.
const MISSING_VALUES: [&str; 7] = ["NA", "N/A", "n/a", "null", "NULL", "None", "?"];

/// What comes before the first row of numbers, and what it says about the table.
pub(super) struct Heading<'a> {
    /// The text from the first row on.
    pub body: &'a str,
    /// The first row's line number.
    pub first_line: usize,
    /// The character between cells. Within a cell, spaces separate values too.
    pub delimiter: char,
    /// Whether a `sep=` line gave the delimiter.
    pub is_declared: bool,
    /// The other lines that are neither blank nor comments.
    lines: Vec<Line<'a>>,
}

#[derive(Clone, Copy)]
struct Line<'a> {
    number: usize,
    /// The line without its comment.
    text: &'a str,
    /// The line with its comment, which may really be a column's name that contains `#` or `%`.
    original: &'a str,
}

/// A line of words that may name the columns.
pub(super) struct SpacedNames {
    pub line: usize,
    pub count: usize,
    /// Whether each is in quotes, as R writes them. Then they are certainly names.
    pub is_quoted: bool,
    /// Whether the line ends as `Energy (keV)` does.
    pub ends_with_unit: bool,
}

impl<'a> Heading<'a> {
    /// Finds the first row of numbers, and keeps the lines above it. `text` is `original` without its comments.
    pub fn find(text: &'a str, original: &'a str) -> Result<Self> {
        let mut heading = Self { body: text, first_line: 1, delimiter: ',', is_declared: false, lines: Vec::new() };
        for (text, original) in text.split_inclusive('\n').zip(original.lines()) {
            let line = Line { number: heading.first_line, text: text.trim_end_matches('\n'), original };
            if let Some(delimiter) = declared_delimiter(line.text) {
                (heading.delimiter, heading.is_declared) = (delimiter, true);
            } else if heading.words(line.text).next().is_some() {
                let is_numbers = heading.words(line.text).all(|word| Number::parse(word).is_some());
                if is_numbers && !(heading.lines.is_empty() && is_numbered_pandas_header(line.text)) {
                    if !heading.is_declared {
                        heading.delimiter = delimiter_of(line.text);
                    }
                    return Ok(heading);
                }
                if heading.lines.len() == MAX_LINES {
                    break;
                }
                heading.lines.push(line);
            }
            heading.body = &heading.body[text.len()..];
            heading.first_line += 1;
        }
        let is_meant_as_data = |line: &&Line<'_>| heading.words(line.text).any(resembles_a_value);
        let error = heading.lines.iter().find(is_meant_as_data).and_then(|line| heading.damaged_row_error(line));
        Err(error.unwrap_or_else(|| TableError::NoNumbers.into_error()))
    }

    fn first_row(&self) -> &'a str {
        self.body.lines().next().unwrap_or_default()
    }

    fn words(&self, line: &'a str) -> impl Iterator<Item = &'a str> + use<'a> {
        let delimiter = self.delimiter;
        let words = line.split(move |c| c == delimiter || is_separator_or_space(c));
        words.map(|word| word.trim_matches('"')).filter(|word| !word.is_empty())
    }

    fn cells(&self, line: &str) -> StringRecord {
        let mut builder = ReaderBuilder::new();
        let reader = builder.has_headers(false).trim(Trim::All).delimiter(self.delimiter as u8);
        reader.from_reader(line.as_bytes()).records().flatten().next().unwrap_or_default()
    }

    /// The error for a line of data that has something other than numbers.
    fn damaged_row_error(&self, line: &Line<'a>) -> Option<Error> {
        let word = self.words(line.text).find(|word| Number::parse(word).is_none())?;
        Some(TableError::DamagedRow { line: line.number, word: word.to_owned() }.into_error())
    }

    /// Refuses a skipped line that is probably a damaged row, and gives a warning for one that may be.
    pub fn check_for_damaged_rows(&self) -> Result<Option<String>> {
        let row: Vec<&str> = self.words(self.first_row()).collect();
        let mut warning = None;
        for line in self.lines.iter().rev() {
            let words: Vec<&str> = self.words(line.text).collect();
            let numbers = words.iter().filter(|word| Number::parse(word).is_some()).count();
            let values = words.iter().filter(|word| resembles_a_value(word)).count();
            let may_be_hex = matches!((&words[..], &row[..]), ([word], [value])
                if word.len() > 1 && word.len() == value.len() && word.bytes().all(|byte| byte.is_ascii_hexdigit()));
            // A dash alone on its line is a missing value. Several dashes are a row of units for columns that have none.
            // Stars are what Fortran prints for a number that is too wide for its field.
            let may_be_missing = words == ["-"] || (words.len() == row.len() && words.iter().all(is_stars));
            if numbers == words.len() || (values == 0 && !may_be_hex && !may_be_missing) {
                // This line names the columns, so all that is above it is a title.
                break;
            }
            let starts_with_value = resembles_a_value(words[0]);
            if values == words.len() || 2 * numbers + usize::from(starts_with_value) > words.len() {
                return self.damaged_row_error(line).map_or(Ok(None), Err);
            }
            let has_as_many_cells = row.len() > 1 && self.cells(line.text).len() == row.len();
            if starts_with_value || has_as_many_cells || words.len() == row.len() || 2 * values == words.len() {
                warning = Some(format!(
                    "line {} ({}) was skipped as a heading, but may be a damaged row; correct it, or start it with #",
                    line.number,
                    quote(line.original.trim())
                ));
            }
        }
        Ok(warning)
    }

    /// The lines that have several cells like the first row's, from the nearest upwards. They name the columns, or
    /// give their units.
    fn header_rows(&self) -> impl Iterator<Item = (&Line<'a>, StringRecord)> {
        let has_cells = self.first_row().contains(self.delimiter);
        let rows = self.lines.iter().rev().map(|line| (line, self.cells(line.original)));
        rows.take_while(move |(_, cells)| has_cells && cells.len() > 1)
    }

    /// Whether a header names this many columns. It is an error if the line right above the numbers names another count.
    pub fn names_columns(&self, count: usize) -> Result<bool> {
        let names = |cells: &StringRecord| cells.iter().filter(|cell| !cell.is_empty()).count();
        let unnamed = usize::from(self.has_index_column());
        if self.header_rows().any(|(_, cells)| cells.len() == count || names(&cells) + unnamed == count) {
            return Ok(true);
        }
        let count = count.saturating_sub(unnamed);
        match self.header_rows().next() {
            Some((line, cells)) if unnamed == 1 || (line.number + 1 == self.first_line && names(&cells) > 1) => {
                Err(TableError::ColumnCount {
                    header_line: line.number,
                    names: names(&cells),
                    row_line: self.first_line,
                    values: count,
                }
                .into_error())
            }
            _ => Ok(false),
        }
    }

    /// The line right above the numbers, unless it has separators. It is a title, or names with spaces between them.
    pub fn spaced_names(&self) -> Option<SpacedNames> {
        let line = self.lines.last()?;
        if line.text.contains(SEPARATORS) || line.number + 1 != self.first_line {
            return None;
        }
        let text = line.text.trim();
        let is_quoted = text.starts_with('"') && text.contains("\" \"");
        let count = if is_quoted { text.matches('"').count() / 2 } else { self.words(text).count() };
        Some(SpacedNames { line: line.number, count, is_quoted, ends_with_unit: text.ends_with([')', ']']) })
    }

    /// Whether the first column has no name. That is how pandas and R write the labels of the rows.
    pub fn has_index_column(&self) -> bool {
        let row = self.cells(self.first_row());
        let mut headers = self.header_rows().filter(|(_, cells)| cells.len() == row.len()).peekable();
        headers.peek().is_some()
            && headers.all(|(_, cells)| matches!(&cells[0], "" | "Unnamed: 0"))
            && !row[0].is_empty()
    }

    /// Says which lines were skipped, apart from blank ones and those that start with `#` or `//`.
    pub fn describe_skipped(&self, original: &str) -> Option<String> {
        let lines = (1..self.first_line).zip(original.lines().map(str::trim));
        let mut skipped =
            lines.filter(|(_, line)| !(line.is_empty() || line.starts_with('#') || line.starts_with("//")));
        let (first, first_text) = skipped.next()?;
        Some(match skipped.last() {
            None => format!("skipped line {first} ({})", quote(first_text)),
            Some((last, last_text)) => {
                format!("skipped lines {first} to {last} ({} to {})", quote(first_text), quote(last_text))
            }
        })
    }
}

/// The character in a line such as `sep=;`, which tells Excel what separates the cells.
fn declared_delimiter(line: &str) -> Option<char> {
    let (key, value) = line.trim_start_matches('"').split_once('=')?;
    let delimiter = value.chars().next()?;
    let is_usable = delimiter == '\t' || (delimiter.is_ascii_punctuation() && !"\".+-".contains(delimiter));
    (key.eq_ignore_ascii_case("sep") && is_usable).then_some(delimiter)
}

fn delimiter_of(row: &str) -> char {
    let find = |text: &str| SEPARATORS.into_iter().chain(['\t']).find(|&delimiter| text.contains(delimiter));
    // A separator between values counts for more than one that ends the line, as in `1, 2;`.
    find(row.trim_matches(is_separator_or_space)).or_else(|| find(row)).unwrap_or(',')
}

/// Whether the line is `,0,1,2`, which pandas writes above columns that have no names.
fn is_numbered_pandas_header(line: &str) -> bool {
    line.strip_prefix(SEPARATORS).is_some_and(|names| counts_from_zero(names.split(SEPARATORS)))
}

pub(super) fn counts_from_zero<'a>(words: impl Iterator<Item = &'a str>) -> bool {
    words.enumerate().all(|(position, word)| word == position.to_string())
}

/// Whether a word is a number, a damaged one such as `1O` or `(2.5)`, or the mark of a missing one.
fn resembles_a_value(word: &str) -> bool {
    let first = word.chars().find(|c| c.is_alphanumeric());
    first.is_some_and(char::is_numeric) || MISSING_VALUES.contains(&word) || Number::parse(word).is_some()
}

fn is_stars(word: &&str) -> bool {
    word.len() > 1 && word.bytes().all(|byte| byte == b'*')
}
