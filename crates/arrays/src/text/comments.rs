//! Removes comments, which start with `#`, `//` or `%`.

use std::borrow::Cow;

use xclhost_base::{Result, bail};

use super::error::TableError;
use super::separators::{SEPARATORS, is_separator_or_space};
use crate::Number;

/// What a spreadsheet writes for a formula that failed, which must not pass for a comment.
const FAILED_CELLS: [&str; 9] =
    ["#CALC!", "#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#SPILL!", "#VALUE!"];
/// The same in other languages. These count only as a whole cell.
const TRANSLATED_FAILED_CELLS: [&str; 14] = [
    "#NV",
    "#WERT!",
    "#BEZUG!",
    "#ZAHL!",
    "#VALEUR!",
    "#NOMBRE!",
    "#NOM?",
    "#N/D",
    "#¡VALOR!",
    "#¡DIV/0!",
    "#¡REF!",
    "#VALORE!",
    "#N/B",
    "#WAARDE!",
];
/// What follows `1.` where Microsoft's `printf` writes an infinity or a NaN, at any precision.
const MICROSOFT_NON_FINITE: [&str; 5] = ["#I", "#J", "#Q", "#R", "#S"];

/// The text without its comments. Every line keeps its number.
pub(super) fn remove(text: &str) -> Result<Cow<'_, str>> {
    if !['#', '/', '%'].iter().any(|&mark| text.contains(mark)) {
        return Ok(text.into());
    }
    let mut kept = String::with_capacity(text.len());
    for (number, line) in (1..).zip(text.lines()) {
        let start = line.match_indices(['#', '/', '%']).map(|(at, _)| at).find(|&at| starts_comment(line, at));
        let (data, comment) = line.split_at(start.unwrap_or(line.len()));
        if let Some(cell) = FAILED_CELLS.iter().find(|&cell| comment.starts_with(cell)) {
            bail!(TableError::FailedFormula { line: number, cell });
        }
        let first_cell = comment.split(SEPARATORS).next().unwrap_or_default().split('\t').next().unwrap_or_default();
        if let Some(cell) = TRANSLATED_FAILED_CELLS.iter().find(|&&cell| cell == first_cell) {
            bail!(TableError::FailedFormula { line: number, cell });
        }
        // A spreadsheet shows this for a value that its column is too narrow for. Alone on a line, it is a comment.
        let is_beside_a_cell = comment[first_cell.len()..].starts_with(SEPARATORS) || data.ends_with(SEPARATORS);
        if first_cell.len() > 2 && first_cell.bytes().all(|byte| byte == b'#') && is_beside_a_cell {
            bail!(TableError::FailedFormula { line: number, cell: "####" });
        }
        if data.ends_with("1.") && MICROSOFT_NON_FINITE.iter().any(|mark| comment.starts_with(mark)) {
            let word = format!("1.{}", comment.split(is_separator_or_space).next().unwrap_or_default());
            bail!(TableError::WindowsNonFinite { line: number, word });
        }
        kept.push_str(data);
        kept.push('\n');
    }
    Ok(kept.into())
}

/// Whether the `#`, `/` or `%` at this offset starts a comment.
fn starts_comment(line: &str, at: usize) -> bool {
    let (before, rest) = line.split_at(at);
    let Some(after) = rest.strip_prefix('%') else { return rest.starts_with('#') || rest.starts_with("//") };
    if before.trim_end().is_empty() {
        return true;
    }
    // After a value it may be a percent sign, as in `50%` or `50 %, 60 %`. There it starts a comment only if a space or
    // a separator comes before it, and a word that is not a number after it.
    let after = after.trim_start();
    let first_word = after.split(is_separator_or_space).next().unwrap_or_default();
    before.ends_with(is_separator_or_space) && !first_word.is_empty() && Number::parse(first_word).is_none()
}
