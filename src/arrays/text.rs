//! Arrays as text: a value on each line, or several, between commas or spaces.

use std::fmt::Write;

use super::dtype::{Dtype, Plain};
use super::number::{self, Number};
use crate::error::{Result, bail};

/// What a spreadsheet writes for a formula that failed, which must not pass for a comment.
const FAILED_CELLS: [&str; 7] = ["#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"];

/// Gives the elements' bytes and the shape, which has two sides if every line has the same several values.
pub(super) fn parse(text: &str, plain: &Plain) -> Result<(Vec<u8>, Vec<usize>)> {
    let (mut bytes, mut lines, mut width) = (Vec::new(), 0, None);
    for (number, line) in (1..).zip(text.lines()) {
        let (line, comment) = line.split_at(line.find('#').unwrap_or(line.len()));
        if let Some(cell) = FAILED_CELLS.iter().find(|&cell| comment.starts_with(cell)) {
            bail!(Input, "line {number} has `{cell}` in place of a number; mend it in the spreadsheet");
        }
        let line = line.split("//").next().unwrap_or_default().replace('\u{2212}', "-");
        if line.split('"').skip(1).step_by(2).any(|quoted| quoted.trim().contains([',', ' '])) {
            bail!(
                Input,
                "line {number} has a comma or a space in quotes; save plain numbers, and start a heading with #"
            );
        }
        let line = line.trim_end_matches(|c: char| c == ',' || c == ';' || c.is_whitespace());
        let before = bytes.len();
        if line.contains(',')
            && line.contains([';', '\t'])
            && line.split(',').skip(1).any(|after| after.starts_with(|c: char| c.is_ascii_digit()))
        {
            bail!(Input, "line {number} seems to have decimal commas; save the file with decimal points");
        }
        for cell in line.split([',', ';']).filter(|_| !line.is_empty()) {
            if cell.trim().is_empty() {
                bail!(Input, "line {number} has an empty value");
            }
            for word in cell.split_whitespace() {
                if let Err(cause) = number::encode(word.trim_matches('"'), plain, &mut bytes) {
                    bail!(Input, "line {number}: {cause}{}", hint(word, lines == 0));
                }
            }
        }
        if bytes.len() > before {
            let count = (bytes.len() - before) / plain.size;
            width = Some(if width.is_none_or(|width| width == count) { count } else { 1 });
            lines += 1;
        }
    }
    if bytes.is_empty() {
        bail!(Input, "it has no numbers; is it the right file?");
    }
    let count = bytes.len() / plain.size.max(1);
    Ok((bytes, width.filter(|&width| width > 1 && lines > 1).map_or_else(|| vec![count], |width| vec![lines, width])))
}

fn hint(word: &str, is_first_line: bool) -> &'static str {
    match Number::parse(word) {
        None if word.len() > 1 && word.bytes().all(|byte| byte.is_ascii_hexdigit()) => "; write hex with 0x",
        None if is_first_line => "; start a heading with #",
        _ => "",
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn layouts_give_their_values_and_mistakes_their_line() {
        let read = |text| parse(text, &Plain::new('u', 1)).map_err(|error| error.to_string());
        for (text, shape) in [
            ("1\n2\n\n3\n4", &[4][..]),
            ("# a, b\n1, 2,\n3,4 // end", &[2, 2]),
            (" 1\t2 3\n4\n", &[4]),
            ("\"1\";\"2\";3;4", &[4]),
        ] {
            assert_eq!(read(text), Ok((vec![1, 2, 3, 4], shape.to_vec())));
        }
        for (text, words) in [
            ("a,b\n1,2", "line 1: `a` is not a number; start a heading"),
            ("1\n2,,3", "line 2 has an empty"),
            ("1,5;2,5", "decimal commas"),
            ("1f", "write hex with 0x"),
            ("1,\"3,000\"", "a comma or a space in quotes"),
            ("1\n#N/A\n3", "line 2 has `#N/A`"),
            ("\u{2212}1", "-1"),
            ("# nothing\n", "no numbers"),
        ] {
            assert!(read(text).unwrap_err().contains(words));
        }
    }

    #[test]
    fn mutations_are_survived() {
        for plain in [Plain::new('i', 8), Plain::new('f', 2)] {
            let read = |bytes: &[u8]| parse(&String::from_utf8_lossy(bytes), &plain);
            crate::support::mutation::survive(b"# a, b\n-1, 0x2f\n3e2 4 // end\n", &[",", ";", "e", ".", "nan"], read);
        }
    }
}
