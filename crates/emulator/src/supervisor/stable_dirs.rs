//! Directories that keep their path from one emulation to the next. They must, because CMake and compilers'
//! dependency files remember where `v++` and XRT's headers were.

use std::path::{Path, PathBuf};
use std::{fs, io};

use nix::sys::statvfs::{FsFlags, statvfs};
use xclhost_base::cache::Key;
use xclhost_base::directories;

use crate::run_dir::is_shell_safe;

/// A directory that `make` fills, with contents that depend only on `key`. It is made once in the user's cache. If
/// the cache cannot be used, it is made in the run directory.
pub(super) fn directory(
    name: &str,
    key: Key,
    run: &Path,
    make: impl Fn(&Path) -> io::Result<()>,
) -> io::Result<PathBuf> {
    let name = format!("{name}-{}", &key.with(env!("CARGO_PKG_VERSION")).name()[..16]);
    let in_cache = || {
        let cache = directories::cache().ok()?;
        if !cache.to_str().is_some_and(is_shell_safe) || statvfs(&cache).ok()?.flags().contains(FsFlags::ST_NOEXEC) {
            return None;
        }
        let path = cache.join("trees").join(&name);
        directories::make_once(&path, &make).ok()?;
        Some(path)
    };
    if let Some(path) = in_cache() {
        return Ok(path);
    }
    let path = run.join(&name);
    make(&path)?;
    Ok(path)
}

/// Makes a symbolic link in `ours` to each entry of `theirs`, unless `ours` already has an entry of that name.
pub(super) fn link_missing_entries(theirs: &Path, ours: &Path) -> io::Result<()> {
    fs::create_dir_all(ours)?;
    for entry in xclhost_base::files::entries(theirs) {
        match std::os::unix::fs::symlink(&entry, ours.join(entry.file_name().unwrap_or_default())) {
            Err(cause) if cause.kind() != io::ErrorKind::AlreadyExists => return Err(cause),
            _ => {}
        }
    }
    Ok(())
}
