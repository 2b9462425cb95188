//! The bytes of an input, whether they are on disk, come through a pipe, or are compressed.

use std::fs::{self, File};
use std::io::{self, Cursor, Read, Seek, SeekFrom};
use std::ops::Range;
use std::os::unix::fs::{FileExt, FileTypeExt};
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use flate2::read::MultiGzDecoder;
use xclhost_base::{About, Cause, Error, ErrorKind, Result, bail, files, text};

/// The limit on what is held in memory whole: text, a pipe's data, and anything compressed, once it is decompressed.
pub(super) const MAX_IN_MEMORY: u64 = 1 << 30;
/// How much of a file is looked at to tell its format.
const SAMPLE_BYTES: u64 = 4096;
/// How long a pipe may take before the user is told what the command is waiting for.
const QUIET_WAIT: Duration = Duration::from_secs(3);

/// A range of bytes in a file or in memory.
pub(super) struct Contents {
    storage: Storage,
    range: Range<u64>,
}

enum Storage {
    File(File),
    Memory(Vec<u8>),
}

pub(super) trait ReadSeek: Read + Seek {}

impl<T: Read + Seek> ReadSeek for T {}

/// Why the bytes of an input cannot be read.
#[derive(Debug, thiserror::Error)]
pub(super) enum ContentsError {
    #[error("cannot read it: {source}")]
    Unreadable { source: io::Error },
    #[error("cannot decompress it: {source}; copy it again, or name it .bin if it is raw")]
    Gunzip { source: io::Error },
    #[error(
        "it holds more than {}, the limit for text, pipes and compressed data; save it as an uncompressed .npy or raw file",
        text::bytes(*limit)
    )]
    TooLarge { limit: u64 },
    #[error("it does not fit in memory; save it as an uncompressed .npy file, and try --batch")]
    OutOfMemory,
    #[error("nothing came through the pipe; did the program that writes to it fail?")]
    EmptyPipe,
}

impl Cause for ContentsError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Input
    }
}

/// Whether the path is a FIFO, or a pipe by a name such as `/dev/stdin` or `/dev/fd/63`.
pub fn is_pipe(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|found| found.file_type().is_fifo() || is_socket_on_stdin(path))
}

/// Some programs, such as sshd, give their children a socket for standard input. It cannot be opened by name.
fn is_socket_on_stdin(path: &Path) -> bool {
    path == Path::new("/dev/stdin") && fs::metadata(path).is_ok_and(|found| found.file_type().is_socket())
}

impl Contents {
    /// A file stays on disk. A pipe is read to its end.
    pub fn open(path: &Path) -> Result<Self> {
        if is_pipe(path) {
            return read_pipe(path).map(Self::from).map_err(|e| e.about(path.display()));
        }
        let file = files::open_input(path)?;
        let size = file.metadata().map_err(|cause| files::unreadable(path, cause))?.len();
        Ok(Self { storage: Storage::File(file), range: 0..size })
    }

    pub fn size(&self) -> u64 {
        self.range.end - self.range.start
    }

    /// Keeps only this range, as far as it lies within the contents.
    pub fn part(self, range: Range<u64>) -> Self {
        let [start, end] = [range.start, range.end].map(|offset| self.range.start + offset.min(self.size()));
        Self { range: start..end, ..self }
    }

    /// The first bytes, which are enough to tell the format.
    pub fn sample(&self) -> Result<Vec<u8>> {
        let mut bytes = vec![0; self.size().min(SAMPLE_BYTES) as usize];
        self.read_at(0, &mut bytes).map_err(unreadable)?;
        Ok(bytes)
    }

    /// Fills `into` from this offset. The caller keeps within [`Contents::size`].
    pub fn read_at(&self, offset: u64, into: &mut [u8]) -> io::Result<()> {
        let offset = self.range.start + offset;
        match &self.storage {
            Storage::File(file) => file.read_exact_at(into, offset)?,
            Storage::Memory(bytes) => into.copy_from_slice(&bytes[offset as usize..][..into.len()]),
        }
        Ok(())
    }

    /// A reader of the whole storage, placed at the start of the range.
    pub fn reader(&self) -> Result<Box<dyn ReadSeek + '_>> {
        let mut reader: Box<dyn ReadSeek> = match &self.storage {
            Storage::File(file) => Box::new(file),
            Storage::Memory(bytes) => Box::new(Cursor::new(bytes)),
        };
        reader.seek(SeekFrom::Start(self.range.start)).map_err(unreadable)?;
        Ok(reader)
    }

    /// All the bytes, within the limit.
    pub fn into_bytes(self) -> Result<Vec<u8>> {
        match self.storage {
            _ if self.size() > MAX_IN_MEMORY => bail!(ContentsError::TooLarge { limit: MAX_IN_MEMORY }),
            Storage::Memory(bytes) if bytes.len() as u64 == self.size() => Ok(bytes),
            _ => read_whole(self.reader()?.take(self.size()), MAX_IN_MEMORY, unreadable),
        }
    }

    pub fn gunzip(self) -> Result<Self> {
        self.gunzip_within(MAX_IN_MEMORY)
    }

    fn gunzip_within(self, limit: u64) -> Result<Self> {
        let damaged = |source| ContentsError::Gunzip { source }.into_error();
        read_whole(MultiGzDecoder::new(self.reader()?), limit, damaged).map(Self::from)
    }
}

impl From<Vec<u8>> for Contents {
    fn from(bytes: Vec<u8>) -> Self {
        Self { range: 0..bytes.len() as u64, storage: Storage::Memory(bytes) }
    }
}

/// Reads to the end, and fails if there are more than `limit` bytes. `into_error` makes the error for a failed read.
pub(super) fn read_whole(reader: impl Read, limit: u64, into_error: impl Fn(io::Error) -> Error) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    match reader.take(limit + 1).read_to_end(&mut bytes) {
        Ok(size) if size as u64 > limit => bail!(ContentsError::TooLarge { limit }),
        Ok(_) => Ok(bytes),
        Err(cause) if cause.kind() == io::ErrorKind::OutOfMemory => {
            bail!(ContentsError::OutOfMemory)
        }
        Err(cause) => Err(into_error(cause)),
    }
}

fn read_pipe(path: &Path) -> Result<Vec<u8>> {
    let (reading, finished) = mpsc::channel::<()>();
    let waiting = format!("waiting for the end of the pipe {}", path.display());
    // The thread only prints, so the pipe can be read even if it does not start.
    let _ = std::thread::Builder::new().spawn(move || {
        if finished.recv_timeout(QUIET_WAIT) == Err(RecvTimeoutError::Timeout) {
            text::note(&waiting);
        }
    });
    let pipe: Box<dyn Read> =
        if is_socket_on_stdin(path) { Box::new(io::stdin()) } else { Box::new(File::open(path).map_err(unreadable)?) };
    let bytes = read_whole(pipe, MAX_IN_MEMORY, unreadable)?;
    drop(reading);
    if bytes.is_empty() {
        bail!(ContentsError::EmptyPipe);
    }
    Ok(bytes)
}

fn unreadable(source: io::Error) -> Error {
    ContentsError::Unreadable { source }.into_error()
}

#[cfg(test)]
mod tests {
    use xclhost_testing::allocations;

    use super::*;
    use crate::gzip;

    #[test]
    fn decompressing_stops_at_the_limit_and_notices_damage() {
        let packed = gzip::compress(&vec![0; 1 << 20]).unwrap();
        let unpack = |bytes: Vec<u8>| Contents::from(bytes).gunzip_within(2 << 20).map(|contents| contents.size());
        assert_eq!(unpack(packed.repeat(2)).unwrap(), 2 << 20);
        let (refusal, used) = allocations::measure(|| unpack(packed.repeat(500)).unwrap_err());
        assert!(refusal.to_string().contains("more than 2 MiB") && used.peak < 16 << 20, "{refusal}");
        assert!(unpack(packed[..packed.len() - 1].to_vec()).unwrap_err().to_string().contains("cannot decompress"));
    }
}
