//! Looks for signs that a table's author meant other numbers than were read.
//!
//! A sign is a warning if the numbers as read could be what was meant, and otherwise an error.

use csv::StringRecord;
use xclhost_base::text::quote;
use xclhost_base::{Result, bail};

use super::error::{Irregularity, RaggedRemedy, TableError, USE_POINTS};
use super::heading::{Heading, counts_from_zero};
use super::row::{Row, is_digits};
use super::separators::is_separator_or_space;

/// Collects the signs of a misreading while the rows are read. It keeps the first occurrence of each.
pub(super) struct AmbiguityCheck<'a> {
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
    /// The line of the first row that has separators but no values.
    first_empty_row: Option<usize>,
    /// The same line, once a row with values has come after it.
    inner_empty_row: Option<usize>,
    /// A value that seems to be written in several parts.
    split_number: Option<Irregularity>,
    /// The warning for a value that starts with a zero, as the second part of `1 000` or `1,05` does.
    leading_zero: Option<String>,
    /// Whether a row starts with such a value, which shows that the file pads its values with zeros.
    is_zero_padded: bool,
    /// Whether every row so far could be one number with a decimal comma.
    is_all_like_decimals: bool,
    /// The label that the next row should have in the index column.
    next_index: Option<u64>,
    /// The line at which the index column stops counting the rows.
    irregular_index: Option<usize>,
}

impl<'a> AmbiguityCheck<'a> {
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
            first_empty_row: None,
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
        // The code below searches the row once for each such value, so a very long row is left out.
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
            self.leading_zero = Some(Irregularity::GroupedThousands { line, number: joined }.to_string());
        }
    }

    pub fn add_row(&mut self, row: &Row<'a>, record: &StringRecord) -> Result<()> {
        if row.values == 0 {
            if row.cells > 1 && (self.is_tsv || self.heading.delimiter != '\t') {
                self.first_empty_row.get_or_insert(row.line);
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
        self.inner_empty_row = self.first_empty_row;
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
            bail!(TableError::CommaInNumber { line });
        }
        if !row.has_spaces_in_cell {
            return Ok(());
        }
        // A no-break space or a thin space is never meant to separate values, so this is an error and not a warning.
        if !row.is_ascii
            && let Some(number) = row.text.split([' ', '\t', ',', ';', '|']).find(|word| is_grouped(word))
        {
            bail!(TableError::SpaceInNumber { line, number: number.to_owned() });
        }
        if self.split_number.is_some() {
            return Ok(());
        }
        let has_several_cells = row.cells > 1 && record.iter().filter(|cell| !cell.trim().is_empty()).count() > 1;
        if has_several_cells && let Some(number) = record.iter().map(str::trim).find(|cell| is_grouped(cell)) {
            self.split_number = Some(Irregularity::GroupedThousands { line, number: number.to_owned() });
        } else if has_comma_before_digit() {
            self.split_number =
                Some(Irregularity::DecimalCommas { line, row: row.trimmed().to_owned(), values: row.values });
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
            bail!(TableError::Irregular(problem.clone()));
        }
        if let Some(names) = self.heading.spaced_names()
            && names.is_quoted
            && names.count != self.first.values
        {
            let (header_line, row_line, values) = (names.line, self.first.line, self.first.values);
            bail!(TableError::ColumnCount { header_line, names: names.count, row_line, values });
        }
        let mut warnings = Vec::new();
        if !has_names? {
            warnings.extend(uneven.map(|problem| problem.to_string()).or_else(|| self.weaker_sign()));
        }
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

    fn empty_cell_or_ragged_row(&self) -> Option<Irregularity> {
        let empty_cell = |line| Irregularity::EmptyCell { line };
        let Some(other) = self.ragged else {
            return if self.is_tsv || !self.has_uneven_cells { self.tab_gap.map(empty_cell) } else { None };
        };
        let (short, long) = if other.values < self.first.values { (other, self.first) } else { (self.first, other) };
        if short.has_gap() && short.cells >= long.cells {
            return Some(empty_cell(short.line));
        }
        let row = long.trimmed().to_owned();
        let remedy = if long.may_be_one_decimal() {
            RaggedRemedy::UseDecimalPoints { row }
        } else if is_grouped(&row) {
            RaggedRemedy::Ungroup { row }
        } else {
            RaggedRemedy::FindMissingValue
        };
        Some(Irregularity::RaggedRows {
            first_line: self.first.line,
            first_values: self.first.values,
            other_line: other.line,
            other_values: other.values,
            remedy,
        })
    }

    /// Signs that the words above the numbers name the columns, and that some column was read as two.
    fn more_columns_than_names(&self) -> Option<String> {
        let (names, line, first) = (self.heading.spaced_names()?, self.first.line, self.first.trimmed());
        // A name may have a unit after it.
        if self.is_all_like_decimals && (names.count <= 2 || names.ends_with_unit) {
            return Some(format!(
                "line {} names one column, but {} on line {line} was read as two values; if it has a decimal comma, {USE_POINTS}",
                names.line,
                quote(first)
            ));
        }
        if self.first.cells > 1 || self.first.values <= names.count {
            return None;
        }
        let words: Vec<&str> = first.split_whitespace().collect();
        if let Some(number) = words.windows(2).map(|pair| pair.join(" ")).find(|joined| is_grouped(joined)) {
            return Some(Irregularity::GroupedThousands { line, number }.to_string());
        }
        let labels = self.heading.body.lines().filter_map(|row| row.split_whitespace().next());
        let start = usize::from(words.first() == Some(&"1"));
        let counts_rows = (start..).zip(labels).all(|(number, label)| label == number.to_string());
        (counts_rows && self.rows > 1 && self.first.values == names.count + 1).then(|| {
            format!(
                "line {} has one name fewer than there are columns, and the first column counts the rows but was read \
                as data; if it holds row labels, save the file without them",
                names.line
            )
        })
    }

    /// Signs that matter only in a table that is otherwise regular, and whose columns have no names.
    fn weaker_sign(&self) -> Option<String> {
        if self.leading_zero.is_some() && !self.is_zero_padded {
            return self.leading_zero.clone();
        }
        let (line, first) = (self.first.line, self.first.trimmed());
        if let Some(warning) = self.more_columns_than_names() {
            return Some(warning);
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
