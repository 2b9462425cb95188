//! The header of NumPy's `.npy` format, versions 1 to 3.
//!
//! The `npyz` crate (0.9) does not serve here, judging by its source: it was read, and not built. It refuses the
//! Latin-1 field names and the field titles that NumPy writes, and it allocates as many bytes as a damaged header
//! claims.

use std::io::Read;

use serde_json::Value;
use xclhost_base::{Cause, ErrorKind, Result, bail};

use super::dtype::{self, Dtype};

pub(super) const MAGIC: &[u8] = b"\x93NUMPY";
/// NumPy itself stops at 10,000 bytes, unless told otherwise.
const MAX_HEADER: usize = 1 << 20;

pub(super) struct Header {
    pub dtype: Dtype,
    pub shape: Vec<usize>,
    /// Whether the data are in Fortran order, in which the first index changes fastest.
    pub is_fortran: bool,
    /// Where the data start.
    pub length: u64,
}

/// Why a header cannot be read.
#[derive(Debug, thiserror::Error)]
enum HeaderError {
    #[error("the file is cut short within its header; save it again")]
    CutShort,
    #[error("it has version {version} of NumPy's format, and this xclhost reads 1 to 3")]
    UnknownVersion { version: u8 },
    #[error("its header has {size} bytes, and the limit is {MAX_HEADER}")]
    TooLarge { size: usize },
    #[error("its header is damaged; save it again with `numpy.save`")]
    Damaged,
}

impl Cause for HeaderError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Input
    }
}

pub(super) fn read(mut file: impl Read) -> Result<Header> {
    let mut take = |count: usize| {
        let mut bytes = vec![0; count];
        file.read_exact(&mut bytes).map(|()| bytes).map_err(|_| HeaderError::CutShort.into_error())
    };
    let version = take(MAGIC.len() + 2)?[MAGIC.len()];
    let width = match version {
        1 => 2,
        2 | 3 => 4,
        _ => bail!(HeaderError::UnknownVersion { version }),
    };
    let size = take(width)?.iter().rev().fold(0, |size, &byte| size << 8 | usize::from(byte));
    if size > MAX_HEADER {
        bail!(HeaderError::TooLarge { size });
    }
    let bytes = take(size)?;
    let text = if version == 3 {
        String::from_utf8_lossy(&bytes).into_owned()
    } else {
        bytes.iter().map(|&latin| char::from(latin)).collect()
    };
    let header = to_json(&text).and_then(|json| serde_json::from_str::<Value>(&json).ok()).unwrap_or_default();
    let (Some(shape), Some(is_fortran)) = (dtype::shape(&header["shape"]), header["fortran_order"].as_bool()) else {
        bail!(HeaderError::Damaged);
    };
    Ok(Header {
        dtype: Dtype::from_descr(&header["descr"])?,
        shape,
        is_fortran,
        length: (MAGIC.len() + 2 + width + size) as u64,
    })
}

/// Converts the header, which is a Python literal, to JSON.
fn to_json(python: &str) -> Option<String> {
    let (mut json, mut rest) = (String::new(), python.chars());
    while let Some(c) = rest.next() {
        match c {
            '\'' | '"' => json.push_str(&Value::from(string(&mut rest, c)?).to_string()),
            '(' => json.push('['),
            ')' | ']' | '}' => {
                json.truncate(json.trim_end_matches(',').len());
                json.push(if c == '}' { c } else { ']' });
            }
            // Python 2 wrote long integers with this suffix.
            'L' => {}
            _ if c.is_whitespace() => {}
            _ => json.push(c.to_ascii_lowercase()),
        }
    }
    Some(json)
}

/// Reads a Python string literal whose opening quote has been taken.
fn string(rest: &mut std::str::Chars<'_>, quote: char) -> Option<String> {
    let mut text = String::new();
    loop {
        let c = rest.next()?;
        let escaped = if c == '\\' { Some(rest.next()?) } else { None };
        let mut code = |digits| char::from_u32(u32::from_str_radix(&rest.take(digits).collect::<String>(), 16).ok()?);
        text.push(match escaped {
            None if c == quote => return Some(text),
            None => c,
            Some('x') => code(2)?,
            Some('u') => code(4)?,
            Some('U') => code(8)?,
            Some('n') => '\n',
            Some('r') => '\r',
            Some('t') => '\t',
            Some(other) => other,
        });
    }
}

/// The header for data in C order, as `numpy.save` would write it.
pub(super) fn header(dtype: &Dtype, shape: &[usize]) -> Vec<u8> {
    let text = format!("{{'descr': {}, 'fortran_order': False, 'shape': {}, }}", dtype.descr(), dtype::tuple(shape));
    let (version, width) = if text.len() < 65_000 { (1, 2) } else { (2, 4) };
    let before = MAGIC.len() + 2 + width;
    let size = (before + text.len() + 1).next_multiple_of(64) - before;
    let padding = " ".repeat(size - text.len() - 1);
    [MAGIC, &[version, 0], &size.to_le_bytes()[..width], text.as_bytes(), padding.as_bytes(), b"\n"].concat()
}

#[cfg(test)]
mod tests {
    use xclhost_testing::mutation;

    use super::*;

    const RECORD: &str = "{'descr': [(('title', \"it's\"), '>i2', (2L, 3)), ('', '|V4'), ('\\xe9', [('z', '<c8')])], 'fortran_order': True, 'shape': (5,), }";

    fn file(text: &[u8]) -> Vec<u8> {
        [MAGIC, &[1, 0], &(text.len() as u16).to_le_bytes(), text].concat()
    }

    #[test]
    fn a_record_reads_and_writes_back() {
        let first = read(&file(RECORD.as_bytes())[..]).unwrap();
        let leaves = first.dtype.leaves();
        assert_eq!((first.dtype.size(), first.is_fortran, first.dtype.swapped_words().len()), (24, true, 6));
        assert_eq!(
            [5, 7].map(|leaf| (leaves[leaf].path.as_str(), leaves[leaf].offset)),
            [(".it's[1, 2]", 10), (".é.z.imag", 20)]
        );
        let again = read(&header(&first.dtype, &first.shape)[..]).unwrap();
        assert_eq!((again.dtype, again.shape, again.length % 64), (first.dtype, first.shape, 0));
    }

    #[test]
    fn mutations_are_survived() {
        let words = |bytes: &[u8]| read(bytes).map(|header| header.dtype.swapped_words());
        let pieces = ["(", "[", "'", "\\", "U"];
        mutation::survive(RECORD.as_bytes(), &pieces, |text| words(&file(text)));
        mutation::survive(&[file(RECORD.as_bytes()), vec![0; 40]].concat(), &pieces, words);
    }
}
