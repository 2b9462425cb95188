//! Reads users' files with clear errors, writes files atomically, and has small helpers for paths.

use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use crate::{About, Cause, Error, ErrorKind, OrCannot, Result, bail, text};

/// The start of the name of a temporary file or directory that is still being written.
pub const DRAFT_PREFIX: &str = ".xclhost-";

/// Why a path that the user gave cannot be used.
#[derive(Debug, thiserror::Error)]
enum FileError {
    #[error("{path}: this is a directory; give the path of a file")]
    Directory { path: PathBuf },
    #[error("{path}: this is a pipe or a device; give the path of a file")]
    PipeOrDevice { path: PathBuf },
    #[error("cannot read {path}: {source}")]
    Unreadable { path: PathBuf, source: io::Error },
    #[error("{path}: the file is over the limit of {}; is it the right one?", text::bytes(*limit))]
    TooLarge { path: PathBuf, limit: u64 },
    #[error("this is not a text file; if it should be, save it as UTF-8")]
    NotText,
    #[error("cannot write {path}: it is not an ordinary file; give the path of a file")]
    OutputIsNotAFile { path: PathBuf },
    #[error("{path}: HOME is not set, so `~` has no meaning; give the whole path")]
    NoHome { path: PathBuf },
}

impl Cause for FileError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Input
    }
}

/// Opens a user's input. Pipes and devices are refused, since reading one may never end.
pub fn open_input(path: &Path) -> Result<File> {
    let kind = fs::metadata(path).map_err(|cause| unreadable(path, cause))?.file_type();
    if kind.is_dir() {
        bail!(FileError::Directory { path: path.to_owned() });
    }
    if !kind.is_file() {
        bail!(FileError::PipeOrDevice { path: path.to_owned() });
    }
    File::open(path).map_err(|cause| unreadable(path, cause))
}

/// The error for a user's file that could not be read.
pub fn unreadable(path: &Path, source: io::Error) -> Error {
    FileError::Unreadable { path: path.to_owned(), source }.into_error()
}

/// Reads a text file of at most `limit` bytes, however an editor saved it: as UTF-8, or as UTF-16 with a byte-order
/// mark, and with any line ends. The result has `\n` line ends and no byte-order mark.
pub fn read_text(path: &Path, limit: u64) -> Result<String> {
    let mut bytes = Vec::new();
    open_input(path)?.take(limit + 1).read_to_end(&mut bytes).map_err(|cause| unreadable(path, cause))?;
    if bytes.len() as u64 > limit {
        bail!(FileError::TooLarge { path: path.to_owned(), limit });
    }
    decode(&bytes).map_err(|e| e.about(path.display()))
}

/// As [`read_text`], for bytes that are already in memory.
pub fn decode(bytes: &[u8]) -> Result<String> {
    // A stray Latin-1 byte is nearly always in a comment, so it is replaced and not refused.
    let (text, _, _) = encoding_rs::UTF_8.decode(bytes);
    if text.contains('\0') {
        bail!(FileError::NotText);
    }
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"))
}

/// Writes `path` whole or not at all, and makes its directory if need be. An existing file keeps its permissions, and
/// a symbolic link is followed.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    Draft::new(path)?.append(bytes)?.publish()
}

/// As [`write_atomically`], for one of xclhost's own files: a symbolic link at `path` is replaced, not followed.
pub fn replace_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    Draft::replacing(path, path.to_owned())?.append(bytes)?.publish()
}

/// A temporary file that [`Draft::publish`] renames to its final path. If it is dropped before that, it is deleted.
pub struct Draft<'a> {
    /// The final path as the user gave it, for messages.
    path: &'a Path,
    /// The path that is replaced.
    real: PathBuf,
    file: tempfile::NamedTempFile,
}

impl<'a> Draft<'a> {
    /// Starts an empty draft in the directory of the file that `path` leads to.
    pub fn new(path: &'a Path) -> Result<Self> {
        // Publishing renames the draft, which would replace a symbolic link itself. So the link is followed first.
        Self::replacing(path, fs::canonicalize(path).unwrap_or_else(|_| path.to_owned()))
    }

    fn replacing(path: &'a Path, real: PathBuf) -> Result<Self> {
        let old = fs::symlink_metadata(&real).ok().filter(|found| !found.is_symlink());
        // Renaming over a device such as /dev/null would replace the device.
        if old.as_ref().is_some_and(|found| !found.is_file()) {
            bail!(FileError::OutputIsNotAFile { path: path.to_owned() });
        }
        let create = || -> io::Result<_> {
            fs::create_dir_all(parent(&real))?;
            let file = tempfile::Builder::new()
                .prefix(DRAFT_PREFIX)
                .permissions(Permissions::from_mode(0o666))
                .tempfile_in(parent(&real))?;
            if let Some(old) = old {
                file.as_file().set_permissions(old.permissions())?;
            }
            Ok(file)
        };
        Ok(Self { file: create().or_cannot(format_args!("write {}", path.display()))?, path, real })
    }

    /// Adds bytes to the draft, and flushes them to the disk.
    pub fn append(mut self, bytes: &[u8]) -> Result<Self> {
        let written = self.file.write_all(bytes).and_then(|()| self.file.as_file().sync_all());
        written.or_cannot(format_args!("write {}", self.path.display()))?;
        Ok(self)
    }

    /// Gives the draft its final name, which replaces any file of that name in one step.
    pub fn publish(self) -> Result<()> {
        self.file.persist(&self.real).map(drop).or_cannot(format_args!("write {}", self.path.display()))
    }
}

/// Whether both paths lead to one existing file.
pub fn is_same_file(a: &Path, b: &Path) -> bool {
    let identity = |path| fs::metadata(path).ok().map(|found| (found.dev(), found.ino()));
    identity(a).is_some() && identity(a) == identity(b)
}

/// Whether writing to both paths would write one file, which need not exist yet.
pub fn is_same_place(a: &Path, b: &Path) -> bool {
    let resolve = |path: &Path| match (fs::canonicalize(parent(path)), path.file_name()) {
        (Ok(directory), Some(name)) => Some(directory.join(name)),
        _ => std::path::absolute(path).ok(),
    };
    is_same_file(a, b) || resolve(a) == resolve(b)
}

/// The directory that holds `path`, which is `.` for a bare name.
pub fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The paths in a directory in name order, or none if it cannot be read.
pub fn entries(directory: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> =
        fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// The last part of a path. It is empty if there is none, or if it is not UTF-8.
pub fn name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

/// The path in an environment variable, unless it is unset or empty.
pub fn path_from_env(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// Replaces a leading `~/` with the home directory. A shell does not do so in `--option=~/file` or in quotes.
pub fn expand_home(text: &str) -> Result<PathBuf> {
    let Some(rest) = text.strip_prefix("~/") else { return Ok(text.into()) };
    match path_from_env("HOME") {
        Some(home) => Ok(home.join(rest.trim_start_matches('/'))),
        None => bail!(FileError::NoHome { path: text.into() }),
    }
}

/// Makes a program's path absolute, so that it still works from another working directory. A bare name stays as it
/// is, for `PATH` to find.
pub fn anchored(program: PathBuf) -> PathBuf {
    if program.components().count() > 1 { std::path::absolute(&program).unwrap_or(program) } else { program }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_of_saving_gives_the_same_text() {
        let utf16: Vec<u8> = "\u{feff}a\r\né\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
        for saved in ["a\né\n".as_bytes(), "\u{feff}a\r\né\r\n".as_bytes(), "a\ré\r".as_bytes(), &utf16] {
            assert_eq!(decode(saved).unwrap(), "a\né\n");
        }
        assert!(decode(b"xclbin2\0").unwrap_err().to_string().contains("not a text file"));
    }

    #[test]
    fn writing_follows_a_link_and_leaves_nothing_else() {
        let dir = tempfile::tempdir().unwrap();
        let (file, link) = (dir.path().join("file"), dir.path().join("link"));
        write_atomically(&file, b"old").unwrap();
        std::os::unix::fs::symlink(&file, &link).unwrap();
        write_atomically(&link, b"new").unwrap();
        assert_eq!(fs::read(&file).unwrap(), b"new");
        assert_eq!(entries(dir.path()), [file, link]);
        assert!(write_atomically(dir.path(), b"").unwrap_err().to_string().contains("not an ordinary file"));
    }
}
