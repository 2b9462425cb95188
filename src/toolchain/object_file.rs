//! The `.xo` that our `v++ --compile` leaves for `v++ --link`: a zip with a kernel's shared object
//! and its description.

use std::io::{Cursor, Read, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::library::Library;
use crate::blueprint::Description;
use crate::error::{Doing, Result, bail, error};
use crate::support::{files, text};
use crate::xclbin::loadable::FORMAT;

const INDEX: &str = "xclhost.json";
const CODE: &str = "kernels.so";
const MAX_BYTES: u64 = 1 << 30;

#[derive(Serialize, Deserialize)]
struct Index<Kernels> {
    /// The code goes into an image as it is, so this is the images' format.
    format: u32,
    kernels: Kernels,
}

pub(super) fn to_bytes(library: &Library) -> Result<Vec<u8>> {
    let index =
        serde_json::to_vec(&Index { format: FORMAT, kernels: &library.kernels }).doing("describe the kernel")?;
    zipped([(INDEX, &index[..]), (CODE, &library.code)])
}

/// The same entries always give the same bytes.
pub(super) fn zipped<'a>(entries: impl IntoIterator<Item = (&'a str, &'a [u8])>) -> Result<Vec<u8>> {
    let write = || -> zip::result::ZipResult<Vec<u8>> {
        let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
        for (name, bytes) in entries {
            archive.start_file(name, SimpleFileOptions::DEFAULT.compression_method(CompressionMethod::Stored))?;
            archive.write_all(bytes)?;
        }
        Ok(archive.finish()?.into_inner())
    };
    write().doing("pack the kernels")
}

pub(super) fn read(path: &Path) -> Result<Library> {
    unpack(files::open_input(path)?).map_err(|e| e.about(path.display()))
}

fn unpack(file: std::fs::File) -> Result<Library> {
    let damaged = |cause: &dyn std::fmt::Display| {
        error!(Input, "this is not a whole compiled kernel ({cause}); make it again with `v++ --compile`")
    };
    let mut archive = ZipArchive::new(file).map_err(|cause| damaged(&cause))?;
    if archive.index_for_name(INDEX).is_none() {
        bail!(
            Input,
            "Vitis or Vivado made this .xo, and xclhost links only its own; delete it and compile the kernel's C++ again under `xclhost emulate`"
        );
    }
    let mut entry = |name: &str| {
        let mut bytes = Vec::new();
        let found = archive.by_name(name).map_err(|cause| damaged(&cause))?;
        found.take(MAX_BYTES).read_to_end(&mut bytes).map_err(|cause| damaged(&cause)).map(|_| bytes)
    };
    let index: Index<serde_json::Value> = serde_json::from_slice(&entry(INDEX)?).map_err(|cause| damaged(&cause))?;
    if index.format != FORMAT {
        bail!(
            Input,
            "another release of xclhost compiled this (format {}, and this one has {FORMAT}); compile it again",
            index.format
        );
    }
    let kernels: Vec<Description> = serde_json::from_value(index.kernels).map_err(|cause| damaged(&cause))?;
    if kernels.is_empty() || !kernels.iter().all(|kernel| text::is_identifier(&kernel.name)) {
        return Err(damaged(&"it names no kernel"));
    }
    Ok(Library { code: entry(CODE)?, kernels })
}
