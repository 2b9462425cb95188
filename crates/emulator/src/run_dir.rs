//! The files of one emulation, which go when it ends or, after a kill, when the next one starts.

use std::ffi::OsString;
use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use nix::sys::statvfs::{FsFlags, statvfs};
use nix::unistd::geteuid;
use tempfile::TempDir;
use xclhost_base::{OrCannot, Result, bail, directories, files};

/// Where XRT puts what it unpacks from an xclbin.
pub(super) const WORK_VARIABLE: &str = "SDACCEL_EM_RUN_DIR";
const PREFIX: &str = "xclhost-run-";
/// In `hw_emu` XRT has a second socket for each card, whose name starts with this.
pub(super) const SECOND_SOCKET: &str = "D2X_unix_sock_";
const CLAIM: &str = "claim";
/// The mode, sticky and private, by which we know a socket directory that we made.
const OUR_MODE: u32 = 0o1700;

/// A file that is locked while its maker lives. One that is there unlocked was abandoned.
pub(super) struct Claim {
    path: PathBuf,
    locked: File,
}

impl Claim {
    pub fn new(path: PathBuf) -> io::Result<Self> {
        // It is locked before it gets its name, so nobody sees it unlocked.
        let file = tempfile::Builder::new().prefix(".new-").tempfile_in(files::parent(&path))?;
        file.as_file().lock()?;
        Ok(Self { locked: file.persist(&path)?, path })
    }

    /// Notes how many bytes a card's buffers have, in case its process is killed for them.
    pub fn record_memory(&self, bytes: u64) {
        let _ = self.locked.write_all_at(&bytes.to_ne_bytes(), 0);
    }

    pub fn recorded_memory(path: &Path) -> u64 {
        fs::read(path).ok().and_then(|bytes| bytes.try_into().ok()).map_or(0, u64::from_ne_bytes)
    }

    pub fn is_abandoned(path: &Path) -> bool {
        // A maker that ends well removes the file before it lets go of the lock.
        !files::name(path).starts_with(".new-")
            && File::open(path).is_ok_and(|file| file.try_lock_shared().is_ok() && path.exists())
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

/// A private directory for one emulation, and the place where XRT puts its sockets.
pub(super) struct RunDir {
    /// What `USER` must be: XRT's sockets are in `/tmp/$USER`.
    pub user: String,
    socket_claim: Option<Claim>,
    directory: TempDir,
    _claim: Claim,
}

impl RunDir {
    pub fn create() -> Result<Self> {
        let parents = [std::env::temp_dir(), "/tmp".into(), "/var/tmp".into(), "/dev/shm".into()];
        let mut refusals = Vec::new();
        for parent in parents.iter().filter(|parent| is_plain(&parent.to_string_lossy()) && parent.is_absolute()) {
            match create_in(parent) {
                Ok((directory, claim)) => {
                    let (user, socket_claim) = socket_directory(files::name(directory.path()))
                        .or_cannot("make a directory under /tmp for XRT's sockets")?;
                    fs::create_dir(cards_directory(directory.path())).or_cannot("make the run directory")?;
                    return Ok(Self { user, socket_claim, directory, _claim: claim });
                }
                Err(cause) => refusals.push(format!("{}: {cause}", parent.display())),
            }
        }
        bail!(
            Environment,
            "cannot make a directory for the emulator ({}); set TMPDIR to a writable one with a plain name",
            refusals.join("; ")
        )
    }

    pub fn path(&self) -> &Path {
        self.directory.path()
    }

    /// The claims of the device processes that have started and not ended well.
    pub fn card_claims(&self) -> Vec<PathBuf> {
        files::entries(&cards_directory(self.path()))
    }

    /// The files of the sockets that this run's hosts have made. Other runs share their
    /// directory, but XRT names each after its host, which has a directory here.
    pub fn sockets(&self) -> Vec<PathBuf> {
        let is_ours = |name: &str| self.host_directory(name).is_some_and(|host| host.is_dir());
        files::entries(&sockets_of(&self.user)).into_iter().filter(|path| is_ours(files::name(path))).collect()
    }

    /// Whether the host that made this socket runs in `hw_emu`. Each process chooses its own mode.
    pub fn is_hw_emu_socket(&self, socket: &Path) -> bool {
        self.host_directory(files::name(socket)).is_some_and(|host| is_hw_emu_host(&host))
    }

    /// Whether any of this run's hosts has opened a card in `hw_emu`.
    pub fn has_hw_emu_host(&self) -> bool {
        files::entries(&self.path().join(".run")).iter().any(|host| is_hw_emu_host(host))
    }

    /// Where XRT keeps the files of the host that made a socket.
    fn host_directory(&self, socket: &str) -> Option<PathBuf> {
        let (_, host) = socket.trim_start_matches(SECOND_SOCKET).strip_prefix("device")?.rsplit_once('_')?;
        Some(self.path().join(".run").join(host))
    }
}

impl Drop for RunDir {
    fn drop(&mut self) {
        // A card that was killed early has not removed its socket.
        for socket in self.sockets() {
            let _ = fs::remove_file(socket);
        }
        if self.socket_claim.take().is_some() {
            // This fails while another emulation has its claim there.
            let _ = fs::remove_dir(sockets_of(&self.user));
        }
    }
}

/// The directory's name differs between releases of XRT.
fn is_hw_emu_host(host: &Path) -> bool {
    ["hw_em", "hw_emu"].iter().any(|name| host.join(name).is_dir())
}

/// Where device processes put their claims.
pub(super) fn cards_directory(run_directory: &Path) -> PathBuf {
    run_directory.join("cards")
}

pub(super) fn sockets_of(user: impl Into<OsString>) -> PathBuf {
    Path::new("/tmp").join(user.into())
}

/// XRT passes these paths to a shell unquoted.
pub(super) fn is_plain(path: &str) -> bool {
    path.chars().all(|c| c.is_ascii_alphanumeric() || "/_-.@".contains(c))
}

fn create_in(parent: &Path) -> io::Result<(TempDir, Claim)> {
    if statvfs(parent)?.flags().contains(FsFlags::ST_NOEXEC) {
        return Err(io::Error::other("it is mounted noexec, and kernels are loaded from it"));
    }
    for stale in ours_in(parent).filter(|directory| Claim::is_abandoned(&directory.join(CLAIM))) {
        let _ = fs::remove_dir_all(stale);
    }
    let directory = directories::temporary(parent, PREFIX)?;
    let claim = Claim::new(directory.path().join(CLAIM))?;
    Ok((directory, claim))
}

/// What this user's emulations put in `directory`.
fn ours_in(directory: &Path) -> impl Iterator<Item = PathBuf> {
    let named = files::entries(directory).into_iter().filter(|path| files::name(path).starts_with(PREFIX));
    named.filter(|path| {
        fs::symlink_metadata(path).is_ok_and(|found| found.uid() == geteuid().as_raw() && !found.is_symlink())
    })
}

/// Keeps the user's `USER`, which their scripts may need, unless `/tmp/$USER` is unusable or
/// another's. If we made that directory, every emulation claims it and the last one removes it.
fn socket_directory(run_name: &str) -> io::Result<(String, Option<Claim>)> {
    let usable = |user: &String| {
        is_plain(user) && !user.contains('/') && !user.starts_with('.') && (1..=64).contains(&user.len())
    };
    let preferred = std::env::var("USER").ok().filter(usable);
    for user in preferred.into_iter().chain([format!("{run_name}-sockets")]) {
        let path = sockets_of(&user);
        // Another emulation may remove the directory between these steps.
        for _ in 0..100 {
            match DirBuilder::new().mode(OUR_MODE).create(&path) {
                Err(cause) if cause.kind() != io::ErrorKind::AlreadyExists => return Err(cause),
                _ => {}
            }
            let Ok(found) = fs::symlink_metadata(&path) else { continue };
            if !found.is_dir() || found.uid() != geteuid().as_raw() || found.mode() & 0o702 != 0o700 {
                break;
            }
            if found.mode() & 0o1777 != OUR_MODE {
                return Ok((user, None));
            }
            for stale in ours_in(&path).filter(|claim| Claim::is_abandoned(claim)) {
                let _ = fs::remove_file(stale);
            }
            match Claim::new(path.join(run_name)) {
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => {}
                claim => return Ok((user, Some(claim?))),
            }
        }
    }
    Err(io::ErrorKind::AlreadyExists.into())
}
