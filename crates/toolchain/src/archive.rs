//! Zip archives: writing one for a `.xo` or an xclbin, and the error for a `.xo` that cannot be read.

use std::io::{Cursor, Write};
use std::path::PathBuf;

use xclhost_base::{Cause, Error, ErrorKind, OrCannot, Result};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

/// Makes an uncompressed zip from names and contents. The same entries always give the same bytes.
pub(crate) fn zipped<'a>(entries: impl IntoIterator<Item = (&'a str, &'a [u8])>) -> Result<Vec<u8>> {
    let write = || -> zip::result::ZipResult<Vec<u8>> {
        let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
        for (name, bytes) in entries {
            archive.start_file(name, SimpleFileOptions::DEFAULT.compression_method(CompressionMethod::Stored))?;
            archive.write_all(bytes)?;
        }
        Ok(archive.finish()?.into_inner())
    };
    write().or_cannot("pack the kernels")
}

/// What is wrong with a damaged `.xo`.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Damage {
    #[error(transparent)]
    Zip(#[from] zip::result::ZipError),
    #[error(transparent)]
    Read(#[from] std::io::Error),
    #[error(transparent)]
    Index(#[from] serde_json::Error),
    #[error("it names no kernel")]
    NoKernel,
    #[error("it has no kernel.xml")]
    NoKernelXml,
    #[error("it lacks {path}")]
    MissingFile { path: PathBuf },
}

#[derive(Debug, thiserror::Error)]
#[error("this is not a whole compiled kernel ({source}); make it again with `v++ --compile` or `package_xo`")]
struct DamagedObjectFile {
    source: Damage,
}

impl Cause for DamagedObjectFile {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Input
    }
}

/// The error for a `.xo` that has this damage.
pub(crate) fn damaged(damage: impl Into<Damage>) -> Error {
    DamagedObjectFile { source: damage.into() }.into_error()
}
