//! Directories that keep their path from one emulation to the next. CMake and dependency files
//! remember where `v++` and XRT's headers were.

use std::path::{Path, PathBuf};
use std::{fs, io};

use nix::sys::statvfs::{FsFlags, statvfs};
use xclhost_base::cache::Key;
use xclhost_base::directories;

use super::run_dir::is_plain;

/// The directory that `make` fills, whose contents follow from `key` alone. It is in the user's
/// cache, or if that will not do, in the run's own directory.
pub(super) fn directory(
    name: &str,
    key: Key,
    run: &Path,
    make: impl Fn(&Path) -> io::Result<()>,
) -> io::Result<PathBuf> {
    let name = format!("{name}-{}", &key.with(env!("CARGO_PKG_VERSION")).name()[..16]);
    let in_cache = || {
        let cache = directories::cache().ok().filter(|cache| cache.to_str().is_some_and(is_plain))?;
        statvfs(&cache).ok().filter(|found| !found.flags().contains(FsFlags::ST_NOEXEC))?;
        let path = cache.join("trees").join(&name);
        directories::make_once(&path, &make).ok().map(|()| path)
    };
    in_cache().map_or_else(|| make(&run.join(&name)).map(|()| run.join(&name)), Ok)
}

/// Links each entry of `theirs` into `ours`, unless that has one of the name.
pub(super) fn link_the_rest(theirs: &Path, ours: &Path) -> io::Result<()> {
    fs::create_dir_all(ours)?;
    for entry in xclhost_base::files::entries(theirs) {
        match std::os::unix::fs::symlink(&entry, ours.join(entry.file_name().unwrap_or_default())) {
            Err(cause) if cause.kind() != io::ErrorKind::AlreadyExists => return Err(cause),
            _ => {}
        }
    }
    Ok(())
}
