//! xclhost's own directories, such as its cache. The files in them are run, or loaded onto cards, so a directory is
//! used only if no other user could change it.

use std::fs::{self, DirBuilder, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Once;

use nix::unistd::{Gid, getegid, geteuid, getgroups};
use tempfile::TempDir;

use crate::files;

const PRIVATE: u32 = 0o700;

/// Who besides this user, and root, may write in a directory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Writers {
    /// No one else.
    Nobody,
    /// The directory's group, if this user is a member of it, or if this user or root owns the directory.
    OwnGroup,
}

/// xclhost's directory in the user's cache. It is made if need be.
pub fn cache() -> io::Result<PathBuf> {
    static WARNED: Once = Once::new();
    let path = xdg_directory("XDG_CACHE_HOME", ".cache").ok_or_else(|| io::Error::other("HOME is not set"))?;
    make_private(&path)?;
    check(&path, Writers::Nobody)
        .inspect_err(|cause| WARNED.call_once(|| log::warn!("not using the cache: {cause}")))?;
    Ok(path)
}

/// The directory for data that must survive when the cache is cleared. It may not exist yet.
pub fn state() -> Option<PathBuf> {
    xdg_directory("XDG_STATE_HOME", ".local/state")
}

/// `xclhost` in the directory that an XDG variable names, or else in that variable's default under `HOME`.
fn xdg_directory(variable: &str, below_home: &str) -> Option<PathBuf> {
    let usual = || Some(std::path::absolute(files::path_from_env("HOME")?).ok()?.join(below_home));
    Some(files::path_from_env(variable).filter(|path| path.is_absolute()).or_else(usual)?.join("xclhost"))
}

/// Makes a directory, and any missing parents, that only this user can open. An existing one is left as it is.
pub fn make_private(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(PRIVATE).create(path)
}

/// Gives an error if anyone besides `others` may write in the directory, or if `path` is another user's symbolic
/// link.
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

/// Makes a private directory in `parent`, which is deleted when the result is dropped.
pub fn temporary(parent: &Path, prefix: &str) -> io::Result<TempDir> {
    tempfile::Builder::new().prefix(prefix).permissions(Permissions::from_mode(PRIVATE)).tempdir_in(parent)
}

/// Makes the directory `path` unless it exists, and calls `fill` to write its contents. It is filled under a
/// temporary name and then renamed, so two processes may do this at once.
pub fn make_once(path: &Path, fill: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<()> {
    if path.is_dir() {
        return Ok(());
    }
    make_private(files::parent(path))?;
    let draft = temporary(files::parent(path), files::DRAFT_PREFIX)?;
    let whole = draft.path().join("whole");
    fs::create_dir(&whole)?;
    fill(&whole)?;
    // If another process made the directory meanwhile, that one serves.
    fs::rename(&whole, path).or_else(|cause| if path.is_dir() { Ok(()) } else { Err(cause) })
}
