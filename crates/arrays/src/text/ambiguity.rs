//! Looks for signs that a table's author meant other numbers than were read.
//!
//! A sign is a warning if the numbers as read could be what was meant, and otherwise an error.

use csv::StringRecord;
use xclhost_base::text::{count, quote};
use xclhost_base::{Result, bail};

use super::heading::{Heading, counts_from_zero};
use super::is_separator_or_space;
use super::row::{FILL, Row, is_digits};

const USE_POINTS: &str = "save the file with decimal points";
const UNGROUP: &str = "save the file without thousands separators";

/// What the rows so far have shown. Of each sign, it keeps the first.
pub(super) struct Survey<'a> {
    heading: &'a Heading<'a>,
    is_tsv: bool,
    pub has_index_column: bool,
    rows: usize,
    first: Row<'a>,
    /// A row with another number of values than the first.
    ragged: Option<Row<'a>>,
    /// Whether rows have different numbers of cells, as they do when tabs only line up the columns.
    has_uneven_cells: bool,
    /// The line of an empty cell between tabs.
    tab_gap: Option<usize>,
    /// The line of a row that has separators and no values, and of one that turned out to have more rows below it.
    last_empty_row: Option<usize>,
    inner_empty_row: Option<usize>,
    /// The warning for a value that seems to be written in several parts.
    split_number: Option<String>,
    /// The warning for a value that starts with a zero, as the second part of `1 000` or `1,05` does.
    leading_zero: Option<String>,
    /// Whether a row starts with such a value, which shows that the file pads its values with zeros.
    is_zero_padded: bool,
    is_all_like_decimals: bool,
    next_index: Option<u64>,
    /// The line at which the index column stops counting the rows.
    irregular_index: Option<usize>,
}

impl<'a> Survey<'a> {
    pub fn new(heading: &'a Heading<'a>, is_tsv: bool) -> Self {
        Self {
            heading,
            is_tsv,
            has_index_column: heading.has_index_column(),
            rows: 0,
            first: Row::default(),
            ragged: None,
            has_uneven_cells: false,
            tab_gap: None,
            last_empty_row: None,
            inner_empty_row: None,
            split_number: None,
            leading_zero: None,
            is_zero_padded: false,
            is_all_like_decimals: true,
            next_index: None,
            irregular_index: None,
        }
    }

    /// The table's size without its index column, unless its rows differ in length.
    pub fn rows_and_columns(&self) -> Option<(usize, usize)> {
        self.ragged.is_none().then(|| (self.rows, self.first.values.saturating_sub(self.has_index_column.into())))
    }

    /// Takes note of a row's label. pandas counts from 0, and R from 1.
    pub fn add_index(&mut self, word: &str, line: usize) {
        match (word.parse::<u64>(), self.next_index) {
            (Ok(index @ (0 | 1)), None) => self.next_index = Some(index + 1),
            (Ok(index), Some(next)) if index == next => self.next_index = Some(index + 1),
            _ => self.irregular_index = self.irregular_index.or(Some(line)),
        }
    }

    /// Takes note of a value, and of the one before it in its row.
    pub fn add_value(&mut self, word: &str, previous: Option<&str>, row: &Row<'_>) {
        if !matches!(word.as_bytes(), [b'0', b'0'..=b'9', ..]) {
            return;
        }
        let Some(previous) = previous else {
            self.is_zero_padded = true;
            return;
        };
        // The row is searched for each such value, which would take too long in a very long row.
        if self.leading_zero.is_some() || self.is_zero_padded || row.text.len() > 4096 {
            return;
        }
        let line = row.line;
        let is_thousands = |joined: &String| is_grouped(joined) && row.text.contains(joined);
        if row.may_be_one_decimal() {
            let text = quote(row.trimmed());
            self.leading_zero = Some(format!(
                "line {line} has {text}, which was read as two values; if it has a decimal comma or a thousands separator, \
                save the file with decimal points and no such separators"
            ));
        } else if let Some(joined) =
            [' ', ','].map(|joint| format!("{previous}{joint}{word}")).into_iter().find(is_thousands)
        {
            self.leading_zero = Some(grouped_thousands(line, &joined));
        }
    }

    pub fn add_row(&mut self, row: &Row<'a>, record: &StringRecord) -> Result<()> {
        if row.values == 0 {
            if row.cells > 1 && (self.is_tsv || self.heading.delimiter != '\t') {
                self.last_empty_row.get_or_insert(row.line);
            }
            return Ok(());
        }
        if row.values > 1 {
            self.check_split_numbers(row, record)?;
        }
        if self.rows == 0 {
            self.first = *row;
        }
        if row.values != self.first.values {
            self.ragged.get_or_insert(*row);
        }
        if row.has_inner_gap || (row.has_leading_gap && self.is_tsv) {
            self.tab_gap.get_or_insert(row.line);
        }
        self.rows += 1;
        self.inner_empty_row = self.last_empty_row;
        self.has_uneven_cells |= row.cells != self.first.cells;
        self.is_all_like_decimals = self.is_all_like_decimals && row.may_be_one_decimal();
        Ok(())
    }

    /// Looks for decimal commas and for spaces between thousands.
    fn check_split_numbers(&mut self, row: &Row<'_>, record: &StringRecord) -> Result<()> {
        let line = row.line;
        let has_comma_before_digit =
            || row.has_commas && row.text.as_bytes().windows(2).any(|pair| matches!(pair, [b',', b'0'..=b'9']));
        let is_other_declared = self.heading.is_declared && self.heading.delimiter != ',';
        let has_other_separator =
            || (row.has_tabs || row.has_semicolons_or_bars) && row.trimmed().contains([';', '|', '\t']);
        if row.has_commas && (is_other_declared || has_other_separator()) && has_comma_before_digit() {
            bail!(
                Input,
                "line {line} seems to have decimal commas or grouped thousands; save plain numbers, with decimal points"
            );
        }
        if !row.has_spaces_in_cell {
            return Ok(());
        }
        // Nobody separates values with a no-break space or a thin one.
        if !row.is_ascii
            && let Some(number) = row.text.split([' ', '\t', ',', ';', '|']).find(|word| is_grouped(word))
        {
            bail!(Input, "line {line} has {}, with spaces between its thousands; {UNGROUP}", quote(number));
        }
        if self.split_number.is_some() {
            return Ok(());
        }
        let has_several_cells = row.cells > 1 && record.iter().filter(|cell| !cell.trim().is_empty()).count() > 1;
        if has_several_cells && let Some(number) = record.iter().map(str::trim).find(|cell| is_grouped(cell)) {
            self.split_number = Some(grouped_thousands(line, number));
        } else if has_comma_before_digit() {
            self.split_number = Some(format!(
                "line {line} ({}) may have decimal commas, but was read as {}; if it has, {USE_POINTS}",
                quote(row.trimmed()),
                count(row.values, "value")
            ));
        }
        Ok(())
    }

    /// What the user should know, now that every row has been seen.
    pub fn warnings(&self) -> Result<Vec<String>> {
        let uneven = self.split_number.clone().or_else(|| self.empty_cell_or_ragged_row());
        // With named columns there is no doubt that each cell should hold one value.
        let has_names = self.heading.names_columns(self.first.values);
        if let Some(problem) = &uneven
            && !matches!(has_names, Ok(false))
        {
            bail!(Input, "{problem}");
        }
        let mut warnings = Vec::from_iter(if has_names? { None } else { uneven.or_else(|| self.weaker_sign()) });
        if let Some(line) = self.inner_empty_row {
            warnings
                .push(format!("line {line} has only empty cells, and was skipped; fill them in, or remove the line"));
        }
        if let Some(line) = self.irregular_index {
            warnings.push(format!(
                "the first column was skipped as the labels of the rows, but at line {line} it does not count them; \
                if it is data, give it a name"
            ));
        }
        Ok(warnings)
    }

    fn empty_cell_or_ragged_row(&self) -> Option<String> {
        let empty_cell = |line| format!("line {line} has an empty cell, which gives no value; {FILL}");
        let Some(other) = self.ragged else {
            return if self.is_tsv || !self.has_uneven_cells { self.tab_gap.map(empty_cell) } else { None };
        };
        let (short, long) = if other.values < self.first.values { (other, self.first) } else { (self.first, other) };
        if short.has_gap() && short.cells >= long.cells {
            return Some(empty_cell(short.line));
        }
        let remedy = if long.may_be_one_decimal() {
            format!("if {} has a decimal comma, {USE_POINTS}", quote(long.trimmed()))
        } else if is_grouped(long.trimmed()) {
            format!("if {} is one number, {UNGROUP}", quote(long.trimmed()))
        } else {
            "look for a missing value, or give every row the same length".to_owned()
        };
        Some(format!(
            "the rows differ in length: line {} has {}, and line {} has {}; {remedy}",
            self.first.line,
            count(self.first.values, "value"),
            other.line,
            other.values
        ))
    }

    /// Signs that matter only in a table that is otherwise regular, and whose columns have no names.
    fn weaker_sign(&self) -> Option<String> {
        if self.leading_zero.is_some() && !self.is_zero_padded {
            return self.leading_zero.clone();
        }
        let (line, first) = (self.first.line, self.first.trimmed());
        if self.is_all_like_decimals
            && let Some(name_line) = self.heading.single_name()
        {
            return Some(format!(
                "line {name_line} names one column, but {} on line {line} was read as two values; if it has a decimal comma, {USE_POINTS}",
                quote(first)
            ));
        }
        let later_rows = self.heading.body.lines().skip(1);
        let mut later_values =
            later_rows.flat_map(|row| row.split(is_separator_or_space)).filter(|word| !word.is_empty());
        let may_be_names = self.rows > 1 && self.first.values > 1 && counts_from_zero(first.split([',', ';', '\t']));
        if may_be_names && later_values.all(|word| word.contains('.')) {
            return Some(format!(
                "line {line} ({}) was read as data, but may be the column numbers that pandas writes; if so, save with header=False",
                quote(first)
            ));
        }
        None
    }
}

fn grouped_thousands(line: usize, number: &str) -> String {
    format!("line {line} has {}, which counts as several values; if it is one number, {UNGROUP}", quote(number))
}

/// Whether the text could be one number with its thousands set apart, such as `-12 345.5` or `1,000`.
fn is_grouped(text: &str) -> bool {
    let unsigned = text.trim_start_matches(['-', '+']);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, "0"));
    let Some((front, rest)) = whole.split_once(|c: char| c == ',' || c.is_whitespace()) else { return false };
    let mut groups = rest.split(|c: char| c == ',' || c.is_whitespace());
    front.len() <= 3
        && is_digits(front)
        && !front.starts_with('0')
        && is_digits(fraction)
        && groups.all(|group| group.len() == 3 && is_digits(group))
}
