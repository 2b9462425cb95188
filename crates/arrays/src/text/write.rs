//! Writes an array as text.

use std::fmt::Write;

use xclhost_base::{Cause, ErrorKind, Result, bail};

use crate::{Dtype, Number};

/// An element type that holds something other than integers and floats of up to 64 bits.
#[derive(Debug, thiserror::Error)]
#[error("{dtype} cannot be written as text; name a .npy file")]
struct NoTextForm {
    dtype: Dtype,
}

impl Cause for NoTextForm {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Input
    }
}

/// Writes a line for each run along the last axis. An array of one axis, or of records, gets a line for each element.
/// Floats have enough digits to read back exactly.
pub(crate) fn format(bytes: &[u8], dtype: &Dtype, shape: &[usize], separator: char) -> Result<String> {
    let leaves = dtype.leaves();
    let width = if let ([_, .., last], [_]) = (shape, &leaves[..]) { *last } else { 1 };
    let mut text = String::new();
    for line in bytes.chunks((width * dtype.size()).max(1)) {
        for (element, leaf) in
            line.chunks(dtype.size()).flat_map(|element| leaves.iter().map(move |leaf| (element, leaf)))
        {
            let Some(value) = Number::decode(&leaf.plain, &element[leaf.offset..][..leaf.plain.size]) else {
                bail!(NoTextForm { dtype: dtype.clone() });
            };
            let _ = write!(text, "{value}{separator}");
        }
        text.pop();
        text.push('\n');
    }
    Ok(text)
}
