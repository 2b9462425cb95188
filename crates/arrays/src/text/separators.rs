//! The characters that separate the values in a line.

/// Two of these in a row always have an empty cell between them. Tabs are not listed, because several tabs in a row may
/// only line up the columns.
pub(super) const SEPARATORS: [char; 3] = [';', '|', ','];

pub(super) fn is_separator_or_space(c: char) -> bool {
    matches!(c, ';' | '|' | ',') || c.is_whitespace()
}
