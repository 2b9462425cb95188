//! Tells an input's format from its first bytes and its name.

use encoding_rs::{Encoding, UTF_8};
use xclhost_base::{Cause, ErrorKind, Result, bail};

use super::{Dtype, Format, Spec, gzip, npy};

const ZIP_MAGIC: &[u8] = b"PK\x03\x04";
const EMPTY_ZIP_MAGIC: &[u8] = b"PK\x05\x06";

/// A file that was named as an `.npz` archive, and is not one.
#[derive(Debug, thiserror::Error)]
enum FormatError {
    #[error("this is not a NumPy archive; if it is raw binary, name it .bin, and if text, .txt")]
    NotAnArchive,
    #[error("this is not a NumPy archive, so it has no array `{member}`; leave the name out")]
    MemberOfNonArchive { member: String },
}

impl Cause for FormatError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Input
    }
}

/// Whether to decompress the file. One that is named as raw is never decompressed, because raw data may start with
/// any bytes.
pub(super) fn is_gzip(spec: &Spec, sample: &[u8]) -> bool {
    sample.starts_with(gzip::MAGIC) && (spec.is_gzip() || spec.format() != Some(Format::Raw))
}

/// Tells the format from the contents if they are conclusive, and otherwise from the name's ending. `sample` is the
/// start of the contents after any decompression.
pub(super) fn format(spec: &Spec, sample: &[u8], was_compressed: bool, dtype: Option<&Dtype>) -> Result<Format> {
    // If the name ends in `.gz` but the file was not compressed, the rest of the name is not trusted either.
    let named = if spec.is_gzip() && !was_compressed { None } else { spec.format() };
    let format = match named {
        _ if sample.starts_with(npy::MAGIC) => Format::Npy,
        Some(Format::Raw) => Format::Raw,
        _ if sample.starts_with(ZIP_MAGIC) => Format::Npz,
        Some(Format::Npz) if !sample.starts_with(EMPTY_ZIP_MAGIC) => {
            bail!(FormatError::NotAnArchive)
        }
        // Test benches use this ending for both text and binary.
        Some(_) if spec.ending() == "dat" && is_binary(sample) => Format::Raw,
        Some(format) => format,
        None if sample.is_ascii() && has_text_with_numbers(sample) => Format::Text(' '),
        // Text that is not ASCII may be meant as raw data for a kernel that takes bytes. So it is read as numbers only
        // if the elements are wider than a byte, or if it has a byte-order mark.
        None if has_text_with_numbers(sample) && dtype.is_some_and(|dtype| dtype.size() > 1) => Format::Text(' '),
        None if has_text_with_numbers(sample) && Encoding::for_bom(sample).is_some() => Format::Text(' '),
        None => Format::Raw,
    };
    if let Some(member) = &spec.member
        && format != Format::Npz
    {
        bail!(FormatError::MemberOfNonArchive { member: member.clone() });
    }
    Ok(format)
}

fn is_binary(sample: &[u8]) -> bool {
    match Encoding::for_bom(sample) {
        // Raw data that start with -2 or -257 look as if they had the byte-order mark of UTF-16.
        Some((encoding, _)) => encoding != UTF_8 && !has_text_with_numbers(sample),
        None => sample.iter().any(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace()),
    }
}

/// Whether the sample has no control characters, and has a line of ASCII with a digit in it.
fn has_text_with_numbers(sample: &[u8]) -> bool {
    let (text, encoding, _) = UTF_8.decode(sample);
    // UTF-32 looks like UTF-16 with NULs. It counts as text, so that it is refused and not taken as raw.
    let is_allowed = |c: char| !c.is_ascii_control() || c.is_ascii_whitespace() || (c == '\0' && encoding != UTF_8);
    let has_numbers = |line: &str| line.is_ascii() && line.contains(|c: char| c.is_ascii_digit());
    text.chars().all(is_allowed) && text.split(['\n', '\r']).any(has_numbers)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Plain;

    #[test]
    fn text_is_told_from_raw_numbers_that_start_like_a_byte_order_mark() {
        let is_text = |name: &str, bytes: &[u8]| {
            let found = format(&Spec::parse(name).unwrap(), bytes, false, Some(&Dtype::Plain(Plain::new('i', 2))));
            matches!(found.unwrap(), Format::Text(_))
        };
        let text = "\u{feff}µs\r\n1\r\n2\r\n";
        for name in ["x.dat", "x"] {
            for order in [u16::to_le_bytes, u16::to_be_bytes] {
                assert!(is_text(name, &text.encode_utf16().flat_map(order).collect::<Vec<_>>()), "{name}");
            }
            assert!(is_text(name, text.as_bytes()) && is_text(name, b"\xb5s\n1\n2\n"), "{name}");
            for raw in [[-2i16, -1, 0, 1], [-257, 300, 49, 7], [-2, 1000, 2000, 3000]] {
                assert!(!is_text(name, raw.map(i16::to_le_bytes).as_flattened()), "{name} {raw:?}");
            }
        }
    }
}
