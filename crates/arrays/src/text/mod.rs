//! Arrays as text: a value on each line, or a table with separators or spaces between its values.
//!
//! Reading takes three steps. `comments` removes the comments, `heading` finds where the numbers start, and `table`
//! reads them, a `row` at a time. Meanwhile `ambiguity` looks for signs that the author meant other numbers than were read.

mod ambiguity;
mod comments;
mod heading;
mod row;
mod table;
#[cfg(test)]
mod tests;

use std::fmt::Write;

use xclhost_base::{Result, bail};

pub(super) use self::table::parse;
use super::dtype::Dtype;
use super::number::Number;

/// Two of these in a row have an empty cell between them. That is not certain of tabs, which also line up columns.
const SEPARATORS: [char; 3] = [';', '|', ','];

fn is_separator_or_space(c: char) -> bool {
    matches!(c, ';' | '|' | ',') || c.is_whitespace()
}

/// What to tell the user about a word that is not a number.
fn remedy(word: &str) -> &'static str {
    if Number::parse(word).is_some() {
        ""
    } else if word.len() > 1 && word.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        "; write hex with 0x"
    } else {
        "; correct it, remove its column, or start the line with # if it is not data"
    }
}

/// A line for each row, or for each element of a list or of records. Floats read back exactly.
pub(super) fn format(bytes: &[u8], dtype: &Dtype, shape: &[usize], separator: char) -> Result<String> {
    let leaves = dtype.leaves();
    let width = if let ([_, .., last], [_]) = (shape, &leaves[..]) { *last } else { 1 };
    let mut text = String::new();
    for line in bytes.chunks((width * dtype.size()).max(1)) {
        for (element, leaf) in
            line.chunks(dtype.size()).flat_map(|element| leaves.iter().map(move |leaf| (element, leaf)))
        {
            let Some(value) = Number::decode(&leaf.plain, &element[leaf.offset..][..leaf.plain.size]) else {
                bail!(Input, "{dtype} cannot be written as text; name a .npy file");
            };
            let _ = write!(text, "{value}{separator}");
        }
        text.pop();
        text.push('\n');
    }
    Ok(text)
}
