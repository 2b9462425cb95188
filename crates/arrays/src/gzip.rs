//! The gzip format. Inputs are decompressed by `Contents::gunzip`, which limits their size.

use std::io::{self, Write};

use flate2::Compression;
use flate2::write::GzEncoder;

/// The bytes that a gzip file starts with.
pub(crate) const MAGIC: &[u8] = b"\x1f\x8b\x08";

pub(crate) fn compress(bytes: &[u8]) -> io::Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes)?;
    encoder.finish()
}
