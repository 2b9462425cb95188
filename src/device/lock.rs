//! A lock for each card: shared to use it, and exclusive to reprogram it.
//!
//! It is an `flock` on the card's directory in sysfs. Every user can open that, nobody can remove
//! it, nothing needs setting up, and the kernel drops the lock when its holder ends.
//!
//! `flock` does not upgrade atomically: an upgrade that fails loses the shared lock. So every attempt is made under a
//! second lock, the gate, which keeps other processes from taking the card before the shared lock is taken again.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use nix::sys::stat::{major, minor};
use xclhost_base::{OrCannot, Result, bail};

use super::error::CardInUse;
use super::sysfs::Node;

/// How long to wait for the gate before going on without it. Others hold it only for two system calls.
const GATE_LIMIT: Duration = Duration::from_secs(2);

/// The lock of one card. It is shared for as long as it lives, except while there is an [`Exclusive`].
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
        let guard = Exclusive(self.clone());
        self.behind_gate(|| {
            let is_upgraded = self.file.try_lock().is_ok();
            if !is_upgraded {
                let _ = self.file.try_lock_shared();
            }
            is_upgraded
        })?;
        Ok(guard)
    }

    /// Runs `attempt` while holding the gate. If that returns false, the error names the processes that hold the card.
    fn behind_gate(&self, attempt: impl FnOnce() -> bool) -> Result<()> {
        let (gate, started) = (File::open(self.node.path().join("vendor")).ok(), Instant::now());
        while gate.as_ref().is_some_and(|gate| gate.try_lock().is_err()) && started.elapsed() < GATE_LIMIT {
            std::thread::sleep(Duration::from_millis(1));
        }
        if !attempt() {
            bail!(CardInUse::by(holders(&self.node)));
        }
        Ok(())
    }
}

/// Keeps a lock exclusive. Dropping this makes it shared again.
pub(super) struct Exclusive(Arc<CardLock>);

impl Drop for Exclusive {
    fn drop(&mut self) {
        let _ = self.0.file.try_lock_shared();
    }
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
