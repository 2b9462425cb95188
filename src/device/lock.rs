//! A lock for each card: shared to use it, and exclusive to reprogram it.
//!
//! It is an `flock` on the card's directory in sysfs. Every user can open that, nobody can remove
//! it, nothing needs setting up, and the kernel drops the lock when its holder ends.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use nix::sys::stat::{major, minor};
use xclhost_base::{Error, OrCannot, Result, error, text};

use super::holder::Holder;
use super::sysfs::Node;

/// Others hold the gate only for two system calls.
const GATE_LIMIT: Duration = Duration::from_secs(2);

/// Shared for as long as it lives, except under an [`Exclusive`].
pub(super) struct CardLock {
    file: File,
    node: Node,
}

impl CardLock {
    pub fn shared(node: &Node) -> Result<Self> {
        let lock = Self { file: File::open(node.path()).or_cannot("open the card's lock")?, node: node.clone() };
        lock.behind_gate(|| lock.file.try_lock_shared().is_ok())?;
        Ok(lock)
    }

    pub fn exclusive(self: &Arc<Self>) -> Result<Exclusive> {
        // An upgrade that fails loses the shared lock, which the gate keeps others from taking.
        let guard = Exclusive(self.clone());
        self.behind_gate(|| self.file.try_lock().inspect_err(|_| drop(self.file.try_lock_shared())).is_ok())?;
        Ok(guard)
    }

    fn behind_gate(&self, attempt: impl FnOnce() -> bool) -> Result<()> {
        let (gate, started) = (File::open(self.node.path().join("vendor")).ok(), Instant::now());
        while gate.as_ref().is_some_and(|gate| gate.try_lock().is_err()) && started.elapsed() < GATE_LIMIT {
            std::thread::sleep(Duration::from_millis(1));
        }
        if attempt() { Ok(()) } else { Err(busy(holders(&self.node))) }
    }
}

pub(super) struct Exclusive(Arc<CardLock>);

impl Drop for Exclusive {
    fn drop(&mut self) {
        let _ = self.0.file.try_lock_shared();
    }
}

/// The error for a card that these other processes hold.
pub(super) fn busy(pids: Vec<u32>) -> Error {
    let others = Holder::all(pids.into_iter().filter(|&pid| pid != std::process::id()));
    let who = if others.is_empty() {
        "a process that this one cannot see".to_owned()
    } else {
        text::list(others.iter().map(Holder::to_string))
    };
    error!(Busy, "it is in use by {who}; end that, or queue for the card with `--wait SECONDS` or `Manifest::wait`")
}

/// The processes that hold a card's lock.
pub(super) fn holders(node: &Node) -> Vec<u32> {
    let Ok(found) = std::fs::metadata(node.path()) else { return Vec::new() };
    let inode = format!("{:02x}:{:02x}:{}", major(found.dev()), minor(found.dev()), found.ino());
    let locks = std::fs::read_to_string("/proc/locks").unwrap_or_default();
    let holder = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [_, "FLOCK", _, _, pid, file, ..] if file == inode => pid.parse().ok().filter(|&pid| pid != 0),
        _ => None,
    };
    locks.lines().filter_map(holder).collect()
}
