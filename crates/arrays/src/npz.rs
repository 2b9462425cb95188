//! NumPy's `.npz` format: a zip archive with a `.npy` file for each array.

use std::error::Error as StdError;
use std::io::{self, Cursor, Write};
use std::path::PathBuf;

use xclhost_base::{Cause, Error, ErrorKind, Result, bail, text};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::contents::{self, Contents, ContentsError, MAX_IN_MEMORY};
use super::{Format, Layout, Spec};

/// How many of an archive's arrays a message lists.
const LISTED: usize = 20;
const SAVE_AGAIN: &str = "copy it again, or save it with `numpy.savez`";

/// One array of an archive.
pub struct Member {
    /// The array's name, without `.npy`.
    pub name: String,
    /// Whether the archive holds nothing else.
    pub is_alone: bool,
}

/// Why an array cannot be taken from an archive.
#[derive(Debug, thiserror::Error)]
enum ArchiveError {
    #[error("cannot read the archive: {source}; {SAVE_AGAIN}")]
    Unreadable { source: Box<dyn StdError + Send + Sync> },
    #[error("cannot read the archive: an array's size is wrong; {SAVE_AGAIN}")]
    WrongSize,
    #[error("this zip archive holds no NumPy arrays; save them with `numpy.savez`, or as .csv")]
    NoArrays,
    /// `present` is never empty. `wanted` is empty if no name was given.
    #[error("it has {}; choose one, as in {path}:{}", describe_arrays(present, wanted), present[0])]
    NoSuchArray { path: PathBuf, wanted: String, present: Vec<String> },
}

impl Cause for ArchiveError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Input
    }
}

/// Lists the arrays that an archive has, and says that `wanted` is not among them.
fn describe_arrays(names: &[String], wanted: &str) -> String {
    let listed = text::list(names.iter().take(LISTED).map(|name| text::quote(name)));
    let more = if names.len() > LISTED { format!(" and {} more", names.len() - LISTED) } else { String::new() };
    let lacking = if wanted.is_empty() { String::new() } else { format!(", but no `{wanted}`") };
    format!("{listed}{more}{lacking}")
}

/// Finds the array that `spec` asks for, and gives the contents of its `.npy` file.
pub(super) fn open_member(contents: Contents, spec: &Spec) -> Result<(Member, Contents)> {
    let mut archive = ZipArchive::new(contents.reader()?).map_err(damaged)?;
    let names: Vec<String> =
        archive.file_names().filter_map(|name| Some(name.ok()?.strip_suffix(".npy")?.to_owned())).collect();
    let member = Member { name: choose(&names, spec)?.to_owned(), is_alone: archive.len() == 1 };
    let mut entry = archive.by_name(&format!("{}.npy", member.name)).map_err(damaged)?;
    let size = entry.size();
    if size <= MAX_IN_MEMORY {
        // Reading an entry to its end also verifies its checksum.
        return Ok((member, contents::read_whole(&mut entry, MAX_IN_MEMORY, damaged)?.into()));
    }
    let is_stored = entry.compression() == CompressionMethod::Stored;
    if is_stored && (size != entry.compressed_size() || size > contents.size()) {
        bail!(ArchiveError::WrongSize);
    }
    // A larger array is read from the disk as it is needed, which works only if it is not compressed.
    let (true, Some(start)) = (is_stored, entry.data_start()) else {
        bail!(ContentsError::TooLarge { limit: MAX_IN_MEMORY });
    };
    drop(entry);
    drop(archive);
    Ok((member, contents.part(start..start.saturating_add(size))))
}

/// Picks the array that `spec` names. If it names none, picks the one with the argument's name, or else the only one.
fn choose<'a>(names: &'a [String], spec: &Spec) -> Result<&'a str> {
    let wanted = spec.member_name();
    match (names.iter().find(|&name| name == wanted), names) {
        (Some(name), _) => Ok(name),
        (None, []) => bail!(ArchiveError::NoArrays),
        (None, [only]) if spec.member.is_none() => Ok(only),
        (None, _) => bail!(ArchiveError::NoSuchArray {
            path: spec.path.clone(),
            wanted: wanted.to_owned(),
            present: names.to_vec(),
        }),
    }
}

fn damaged(source: impl StdError + Send + Sync + 'static) -> Error {
    ArchiveError::Unreadable { source: Box::new(source) }.into_error()
}

/// An array to put in an archive.
pub(super) struct Entry<'a> {
    pub name: &'a str,
    pub layout: &'a Layout,
    pub bytes: &'a [u8],
}

/// An uncompressed archive of these arrays, as `numpy.savez` writes it.
pub(super) fn pack<'a>(arrays: impl IntoIterator<Item = Entry<'a>>) -> io::Result<Vec<u8>> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    let options = SimpleFileOptions::DEFAULT.compression_method(CompressionMethod::Stored).large_file(true);
    for array in arrays {
        archive.start_file(format!("{}.npy", array.name), options)?;
        archive.write_all(&array.layout.header(Format::Npy))?;
        archive.write_all(array.bytes)?;
    }
    Ok(archive.finish()?.into_inner())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Dtype, Plain};

    #[test]
    fn a_damaged_archive_is_refused_or_gives_the_same_array() {
        let spec = Spec::for_argument("d.npz", "x").unwrap();
        let layout = Layout::new(Dtype::Plain(Plain::new('u', 1)), vec![3]).unwrap();
        let archive = pack([Entry { name: "x", layout: &layout, bytes: &[1, 2, 3] }]).unwrap();
        let saved = [layout.header(Format::Npy), vec![1, 2, 3]].concat();
        xclhost_testing::mutation::survive(&archive, &["PK\x01\x02", "PK\x05\x06"], |bytes| {
            let (_, contents) = open_member(bytes.to_vec().into(), &spec)?;
            contents.sample().map(|found| assert_eq!(found, saved))
        });
    }
}
