//! The *run directory*, which holds the files of one emulation, and the directory of XRT's sockets. They are
//! removed when the emulation ends, or if it is killed, when the next one starts.

use std::ffi::OsString;
use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use nix::sys::statvfs::{FsFlags, statvfs};
use nix::unistd::geteuid;
use tempfile::TempDir;
use xclhost_base::{Cause, ErrorKind, OrCannot, Result, bail, directories, files};

/// Where XRT puts what it unpacks from an xclbin.
pub(crate) const WORK_VARIABLE: &str = "SDACCEL_EM_RUN_DIR";
/// From XRT 2.14, setting this makes XRT map each shared buffer from a file of its own.
pub(crate) const SEPARATE_FILES_VARIABLE: &str = "VITIS_SW_EMU_DISABLE_SINGLE_MMAP";
const PREFIX: &str = "xclhost-run-";
/// In `hw_emu` XRT has a second socket for each card, whose name starts with this.
pub(crate) const SECOND_SOCKET: &str = "D2X_unix_sock_";
/// The name of the supervisor's lock file in the run directory.
const LOCK_FILE: &str = "claim";
/// The mode, sticky and private, by which we know a socket directory that we made.
const OUR_MODE: u32 = 0o1700;

/// None of the places for temporary files could be used. Each is listed with its reason.
#[derive(Debug, thiserror::Error)]
#[error(
    "cannot make a directory for the emulator ({}); set TMPDIR to a writable one with a plain name",
    list_refusals(refusals)
)]
struct NoRunDirectory {
    refusals: Vec<(PathBuf, io::Error)>,
}

impl Cause for NoRunDirectory {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Environment
    }
}

fn list_refusals(refusals: &[(PathBuf, io::Error)]) -> String {
    refusals.iter().map(|(parent, cause)| format!("{}: {cause}", parent.display())).collect::<Vec<_>>().join("; ")
}

/// A file that a process keeps locked while it lives, and removes when it ends normally. So a file that exists and
/// is not locked shows that its process died.
pub(crate) struct LockFile {
    path: PathBuf,
    locked: File,
}

impl LockFile {
    pub fn new(path: PathBuf) -> io::Result<Self> {
        // It is locked before it gets its name, so nobody sees it unlocked.
        let file = tempfile::Builder::new().prefix(".new-").tempfile_in(files::parent(&path))?;
        file.as_file().lock()?;
        Ok(Self { locked: file.persist(&path)?, path })
    }

    /// Records how many bytes a card's buffers take, for the error message if its process is killed for lack of
    /// memory.
    pub fn record_memory(&self, bytes: u64) {
        let _ = self.locked.write_all_at(&bytes.to_ne_bytes(), 0);
    }

    pub fn recorded_memory(path: &Path) -> u64 {
        fs::read(path).ok().and_then(|bytes| bytes.try_into().ok()).map_or(0, u64::from_ne_bytes)
    }

    pub fn is_abandoned(path: &Path) -> bool {
        // A process that ends normally removes the file before it releases the lock, so check that the file is
        // still there.
        !files::name(path).starts_with(".new-")
            && File::open(path).is_ok_and(|file| file.try_lock_shared().is_ok() && path.exists())
    }
}

impl Drop for LockFile {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

/// A private directory for one emulation, and the place where XRT puts its sockets.
pub(crate) struct RunDir {
    /// What `USER` must be: XRT's sockets are in `/tmp/$USER`.
    pub user: String,
    socket_lock: Option<LockFile>,
    directory: TempDir,
    _lock_file: LockFile,
}

impl RunDir {
    pub fn create() -> Result<Self> {
        let parents = [std::env::temp_dir(), "/tmp".into(), "/var/tmp".into(), "/dev/shm".into()];
        let mut refusals = Vec::new();
        for parent in parents.iter().filter(|parent| is_shell_safe(&parent.to_string_lossy()) && parent.is_absolute()) {
            match create_in(parent) {
                Ok((directory, lock_file)) => {
                    let (user, socket_lock) = socket_directory(files::name(directory.path()))
                        .or_cannot("make a directory under /tmp for XRT's sockets")?;
                    fs::create_dir(cards_directory(directory.path())).or_cannot("make the run directory")?;
                    return Ok(Self { user, socket_lock, directory, _lock_file: lock_file });
                }
                Err(cause) => refusals.push((parent.clone(), cause)),
            }
        }
        bail!(NoRunDirectory { refusals })
    }

    pub fn path(&self) -> &Path {
        self.directory.path()
    }

    /// The lock files of the device processes that are running or have died.
    pub fn card_lock_files(&self) -> Vec<PathBuf> {
        files::entries(&cards_directory(self.path()))
    }

    /// The sockets that this run's hosts have made. Other runs keep theirs in the same directory. But a socket's
    /// name has its host's process id, and each of our hosts has a subdirectory of the run directory.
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
        if self.socket_lock.take().is_some() {
            // This fails, as it should, while another emulation has its lock file there.
            let _ = fs::remove_dir(sockets_of(&self.user));
        }
    }
}

/// XRT makes a subdirectory for the mode, whose name differs between its releases.
fn is_hw_emu_host(host: &Path) -> bool {
    ["hw_em", "hw_emu"].iter().any(|name| host.join(name).is_dir())
}

/// Where device processes put their lock files.
pub(crate) fn cards_directory(run_directory: &Path) -> PathBuf {
    run_directory.join("cards")
}

/// The directory in which XRT makes its sockets, given the value of `USER`.
pub(crate) fn sockets_of(user: impl Into<OsString>) -> PathBuf {
    Path::new("/tmp").join(user.into())
}

/// Whether a path needs no quoting. XRT passes our paths to a shell unquoted.
pub(crate) fn is_shell_safe(path: &str) -> bool {
    path.chars().all(|c| c.is_ascii_alphanumeric() || "/_-.@".contains(c))
}

/// Makes a run directory in `parent`, after removing those that killed runs left there.
fn create_in(parent: &Path) -> io::Result<(TempDir, LockFile)> {
    if statvfs(parent)?.flags().contains(FsFlags::ST_NOEXEC) {
        return Err(io::Error::other("it is mounted noexec, and kernels are loaded from it"));
    }
    for stale in ours_in(parent).filter(|directory| LockFile::is_abandoned(&directory.join(LOCK_FILE))) {
        let _ = fs::remove_dir_all(stale);
    }
    let directory = directories::temporary(parent, PREFIX)?;
    let lock_file = LockFile::new(directory.path().join(LOCK_FILE))?;
    Ok((directory, lock_file))
}

/// What this user's emulations put in `directory`.
fn ours_in(directory: &Path) -> impl Iterator<Item = PathBuf> {
    let named = files::entries(directory).into_iter().filter(|path| files::name(path).starts_with(PREFIX));
    named.filter(|path| {
        fs::symlink_metadata(path).is_ok_and(|found| found.uid() == geteuid().as_raw() && !found.is_symlink())
    })
}

/// Chooses the value of `USER`, and makes `/tmp/$USER` for XRT's sockets. The user's own value is kept, since their
/// scripts may need it, unless that directory is unusable or belongs to someone else.
///
/// If xclhost made the directory, each emulation that uses it has a lock file there, and the last one removes it.
fn socket_directory(run_name: &str) -> io::Result<(String, Option<LockFile>)> {
    let usable = |user: &String| {
        is_shell_safe(user) && !user.contains('/') && !user.starts_with('.') && (1..=64).contains(&user.len())
    };
    // A run that was killed, and had a directory of its own, has left that behind with its lock file in it.
    for directory in ours_in(Path::new("/tmp")) {
        let run = files::name(&directory).strip_suffix("-sockets");
        if run.is_some_and(|run| LockFile::is_abandoned(&directory.join(run))) {
            let _ = fs::remove_dir_all(directory);
        }
    }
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
            for stale in ours_in(&path).filter(|lock_file| LockFile::is_abandoned(lock_file)) {
                let _ = fs::remove_file(stale);
            }
            match LockFile::new(path.join(run_name)) {
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => {}
                lock_file => return Ok((user, Some(lock_file?))),
            }
        }
    }
    Err(io::ErrorKind::AlreadyExists.into())
}
