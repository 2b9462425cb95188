//! The `.xo` that our `v++ --compile` leaves for `v++ --link`: a zip with a kernel's shared object
//! and its description. One from Vitis or Vivado holds RTL instead.

use std::io::{Cursor, Read, Seek, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};
use xclhost_base::{About, OrCannot, Result, files, text};
use xclhost_xclbin::blueprint::Description;
use xclhost_xclbin::loadable::{FORMAT, check_format};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::library::Library;
use super::rtl::{self, damaged};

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
        serde_json::to_vec(&Index { format: FORMAT, kernels: &library.kernels }).or_cannot("describe the kernel")?;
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
    write().or_cannot("pack the kernels")
}

/// The kernels of a `.xo`, whoever made it.
pub(super) fn read(path: &Path, more: &rtl::Loose<'_>) -> Result<Vec<Library>> {
    let archive = ZipArchive::new(files::open_input(path)?).map_err(|cause| damaged(&cause));
    let read = archive.and_then(|archive| match archive.index_for_name(INDEX) {
        Some(_) => unpack(archive).map(|library| vec![library]),
        None => rtl::compile_package(archive, more),
    });
    read.map_err(|e| e.about(path.display()))
}

fn unpack(mut archive: ZipArchive<impl Read + Seek>) -> Result<Library> {
    let mut entry = |name: &str| {
        let mut bytes = Vec::new();
        let found = archive.by_name(name).map_err(|cause| damaged(&cause))?;
        found.take(MAX_BYTES).read_to_end(&mut bytes).map_err(|cause| damaged(&cause)).map(|_| bytes)
    };
    let index: Index<serde_json::Value> = serde_json::from_slice(&entry(INDEX)?).map_err(|cause| damaged(&cause))?;
    check_format(Some(index.format))?;
    let kernels: Vec<Description> = serde_json::from_value(index.kernels).map_err(|cause| damaged(&cause))?;
    if kernels.is_empty() || !kernels.iter().all(|kernel| text::is_identifier(&kernel.name)) {
        return Err(damaged(&"it names no kernel"));
    }
    Ok(Library { code: entry(CODE)?, kernels })
}

#[cfg(test)]
mod tests {
    use xclhost_testing::mutation;

    use super::*;

    #[test]
    fn damaged_files_are_read_or_refused() {
        let read = |bytes: &[u8]| unpack(ZipArchive::new(Cursor::new(bytes)).map_err(|cause| damaged(&cause))?);
        let mut library = read(include_bytes!("../../../host_tests/fixtures/stored/object-3.xo")).unwrap();
        library.code.truncate(16);
        mutation::survive(&to_bytes(&library).unwrap(), &["PK\x01\x02", "PK\x05\x06"], read);
        let index = serde_json::to_vec(&Index { format: FORMAT, kernels: &library.kernels }).unwrap();
        mutation::survive(&index, &["[", "{", "\"", ","], |index| read(&zipped([(INDEX, index), (CODE, &[])])?));
    }
}
