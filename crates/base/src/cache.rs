//! Keeps what compilers made, by the hash of all that went into it.
//!
//! The cache is only ever a saving: one that is missing, full or damaged changes no result.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use sha2::{Digest, Sha256};

use crate::{Result, directories, files};

/// Its number is the version of the entries: a SHA-256, and then the bytes that it is of.
const DIRECTORY: &str = "compiled-1";
/// Over this, the entries that were used longest ago go.
const MAX_BYTES: u64 = 512 << 20;

#[derive(Clone, Default)]
pub struct Key(Sha256);

impl Key {
    pub fn with(self, part: impl AsRef<[u8]>) -> Self {
        let part = part.as_ref();
        Self(self.0.chain_update((part.len() as u64).to_le_bytes()).chain_update(part))
    }

    /// For something installed, which is too large to hash at each run: its path, size and time.
    pub fn with_file(self, path: &Path) -> Self {
        let found = fs::metadata(path).map(|found| (found.len(), found.modified().ok())).ok();
        self.with(path.as_os_str().as_encoded_bytes()).with(format!("{found:?}"))
    }

    pub fn name(&self) -> String {
        hex::encode(self.0.clone().finalize())
    }

    /// What was made for this key before, or else what `make` makes now.
    pub fn get_or_make(&self, make: impl FnOnce() -> Result<Vec<u8>>) -> Result<Vec<u8>> {
        get_or_make(directories::cache().ok().map(|cache| cache.join(DIRECTORY).join(self.name())), make)
    }
}

fn get_or_make(entry: Option<PathBuf>, make: impl FnOnce() -> Result<Vec<u8>>) -> Result<Vec<u8>> {
    let Some(entry) = entry else { return make() };
    if let Some(found) = read(&entry) {
        return Ok(found);
    }
    // Builds that run side by side often need the same slow thing, which one then makes for all.
    let _turn = Turn::take(&entry);
    if let Some(found) = read(&entry) {
        return Ok(found);
    }
    let made = make()?;
    match write(&entry, &made) {
        Ok(()) => prune(files::parent(&entry), MAX_BYTES),
        Err(cause) => log::debug!("cannot write {}: {cause}", entry.display()),
    }
    Ok(made)
}

/// The right to make an entry, until it is dropped.
struct Turn {
    path: PathBuf,
    _lock: File,
}

impl Turn {
    fn take(entry: &Path) -> io::Result<Self> {
        let path = entry.with_extension("lock");
        fs::create_dir_all(files::parent(entry))?;
        let file = File::create(&path)?;
        file.lock().map(|()| Self { path, _lock: file })
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

fn read(entry: &Path) -> Option<Vec<u8>> {
    let stored = fs::read(entry).ok()?;
    let (_, bytes) = stored.split_at_checked(32).filter(|(digest, bytes)| Sha256::digest(bytes)[..] == **digest)?;
    let _ = File::open(entry).and_then(|file| file.set_modified(SystemTime::now()));
    Some(bytes.to_vec())
}

fn write(entry: &Path, bytes: &[u8]) -> io::Result<()> {
    fs::create_dir_all(files::parent(entry))?;
    let mut draft = tempfile::NamedTempFile::new_in(files::parent(entry))?;
    draft.write_all(&Sha256::digest(bytes))?;
    draft.write_all(bytes)?;
    draft.persist(entry)?;
    Ok(())
}

fn prune(directory: &Path, limit: u64) {
    let described = |path: PathBuf| {
        let found = fs::metadata(&path).ok()?;
        Some((found.modified().ok()?, found.len(), path))
    };
    let mut entries: Vec<_> = files::entries(directory).into_iter().filter_map(described).collect();
    entries.sort();
    let mut total = 0;
    for (_, size, path) in entries.iter().rev() {
        total += size;
        if total > limit {
            let _ = fs::remove_file(path);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_damaged_or_unwritable_entry_is_made_again() {
        let directory = tempfile::tempdir().unwrap();
        let entry = directory.path().join("entry");
        let get = |entry: &Path, made: &str| get_or_make(Some(entry.to_owned()), || Ok(made.into())).unwrap();
        assert_eq!([get(&entry, "first"), get(&entry, "second")], [b"first"; 2]);
        File::options().write(true).open(&entry).unwrap().set_len(35).unwrap();
        assert_eq!(get(&entry, "third"), b"third");
        assert_eq!(get(&entry.join("below a file"), "fourth"), b"fourth");
    }

    #[test]
    fn the_entry_unused_for_longest_goes_first() {
        let directory = tempfile::tempdir().unwrap();
        let [used, unused] = ["a", "b"].map(|name| directory.path().join(name));
        for entry in [&used, &unused] {
            write(entry, &[0; 100]).unwrap();
            File::open(entry).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        }
        read(&used).unwrap();
        prune(directory.path(), 200);
        assert_eq!(files::entries(directory.path()), [used]);
    }

    #[test]
    fn parts_do_not_run_together() {
        assert_ne!(Key::default().with("ab").with("c").name(), Key::default().with("a").with("bc").name());
    }
}
