//! xclhost's own directories. What is in them gets run, or loaded onto cards, so none is used that
//! another user could change.

use std::fs::{self, DirBuilder, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Once;

use nix::unistd::{Gid, getegid, geteuid, getgroups};
use tempfile::TempDir;

use super::files;

const PRIVATE: u32 = 0o700;

/// Who besides this user, and root, may write in a directory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Writers {
    Nobody,
    /// A group that this user belongs to, or that root gave it to.
    OwnGroup,
}

/// The user's cache, which is made if need be.
pub fn cache() -> io::Result<PathBuf> {
    static WARNED: Once = Once::new();
    let path = of_the_user("XDG_CACHE_HOME", ".cache").ok_or_else(|| io::Error::other("HOME is not set"))?;
    make_private(&path)?;
    check(&path, Writers::Nobody)
        .inspect_err(|cause| WARNED.call_once(|| log::warn!("not using the cache: {cause}")))?;
    Ok(path)
}

/// The place for what must outlast the cache. It need not exist.
pub fn state() -> Option<PathBuf> {
    of_the_user("XDG_STATE_HOME", ".local/state")
}

fn of_the_user(variable: &str, below_home: &str) -> Option<PathBuf> {
    let usual = || Some(std::path::absolute(files::path_from_env("HOME")?).ok()?.join(below_home));
    Some(files::path_from_env(variable).filter(|path| path.is_absolute()).or_else(usual)?.join("xclhost"))
}

/// Makes a directory and its parents for this user alone, unless it is there.
pub fn make_private(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(PRIVATE).create(path)
}

/// Refuses a directory that anyone else may write in, or a link that anyone else may redirect.
pub fn check(path: &Path, others: Writers) -> io::Result<()> {
    let (link, found) = (fs::symlink_metadata(path)?, fs::metadata(path)?);
    let is_ours = |uid| uid == 0 || uid == geteuid().as_raw();
    let group = Gid::from_raw(found.gid());
    let is_in_group = group == getegid() || getgroups().is_ok_and(|groups| groups.contains(&group));
    let is_shared = others == Writers::OwnGroup && found.mode() & 0o020 != 0 && (is_in_group || is_ours(found.uid()));
    let refuse = |why: &str| Err(io::Error::new(io::ErrorKind::PermissionDenied, format!("{} {why}", path.display())));
    if (link.is_symlink() && !is_ours(link.uid())) || !(is_ours(found.uid()) || is_shared) {
        refuse("belongs to another user; remove it, or use another directory")
    } else if found.mode() & 0o002 != 0 || (found.mode() & 0o020 != 0 && !is_shared) {
        refuse("may be changed by other users; check what is in it, and run `chmod go-w` on it")
    } else {
        Ok(())
    }
}

/// A private directory in `parent` that goes when it is dropped.
pub fn temporary(parent: &Path, prefix: &str) -> io::Result<TempDir> {
    tempfile::Builder::new().prefix(prefix).permissions(Permissions::from_mode(PRIVATE)).tempdir_in(parent)
}

/// Has `fill` make the directory `path`, unless it is there. It appears whole, so two programs may
/// start at once.
pub fn make_once(path: &Path, fill: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<()> {
    if path.is_dir() {
        return Ok(());
    }
    make_private(files::parent(path))?;
    let draft = temporary(files::parent(path), files::DRAFT_PREFIX)?;
    let whole = draft.path().join("whole");
    fs::create_dir(&whole).and_then(|()| fill(&whole))?;
    fs::rename(&whole, path).or_else(|cause| if path.is_dir() { Ok(()) } else { Err(cause) })
}
