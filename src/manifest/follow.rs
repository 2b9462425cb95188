//! Applies a manifest again whenever it, or a file that it names, changes.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::Duration;

use xclhost_base::{OrCannot, Result, Target};

use super::contents::Contents;
use super::planner::{ManifestPlanner, PlanMode};
use crate::runtime::Devices;

/// How often the files are polled. Notifications such as inotify's do not cross network file systems.
///
/// A changed file must stay the same for this long before it is read, so that it is not read while it is being saved.
const INTERVAL: Duration = Duration::from_millis(200);

/// [`Devices`] that follow a manifest, until this is dropped. See [`Manifest::follow`](crate::Manifest::follow).
#[derive(Debug)]
pub struct Follower {
    devices: Arc<Devices>,
    /// Dropping the sender stops the thread.
    thread: Option<(Sender<()>, JoinHandle<()>)>,
}

/// What shows that a file has changed.
#[derive(PartialEq)]
struct Stamp {
    inode: u64,
    size: u64,
    /// In seconds and nanoseconds.
    changed: (i64, i64),
}

struct Watch {
    path: PathBuf,
    wait: Option<Duration>,
    /// The manifest and its files, as they were when it was last applied. A missing file has no stamp.
    files: Vec<(PathBuf, Option<Stamp>)>,
    devices: Arc<Devices>,
}

impl Follower {
    pub(super) fn new(
        path: &Path,
        wait: Option<Duration>,
        mut report: impl FnMut(Result<()>) + Send + 'static,
    ) -> Result<Self> {
        let path = std::path::absolute(path).or_cannot("find the manifest")?;
        let devices = Arc::new(Devices::new());
        let mut watch = Watch { path, wait, files: Vec::new(), devices: devices.clone() };
        watch.apply()?;
        let (stop, stopped) = channel();
        let follow = move || {
            let mut last = Vec::new();
            while stopped.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
                let now: Vec<_> = watch.files.iter().map(|(path, _)| stamped(path.clone())).collect();
                if now != watch.files && now == last {
                    report(watch.apply());
                }
                last = now;
            }
        };
        let thread =
            std::thread::Builder::new().name("xclhost-follow".into()).spawn(follow).or_cannot("start a thread")?;
        Ok(Self { devices, thread: Some((stop, thread)) })
    }
}

impl Watch {
    /// Each file is stamped before it is read, so that a change made meanwhile is noticed at the next poll.
    fn apply(&mut self) -> Result<()> {
        let is_first = self.files.is_empty();
        self.files = vec![stamped(self.path.clone())];
        let manifest = Contents::read(&self.path)?;
        let target = Target::emulation()?.unwrap_or(Target::Hw);
        let sources = manifest.fallbacks.values().map(|fallback| fallback.source.clone());
        self.files.extend(manifest.entries.iter().map(|entry| entry.path(target)).chain(sources).map(stamped));
        let planner = ManifestPlanner::new(manifest, PlanMode::Apply)?;
        if !is_first {
            planner.check_fallbacks(&self.devices)?;
        }
        self.devices.replace(|| Ok(planner.into_plan(self.wait).apply()?.devices))
    }
}

fn stamped(path: PathBuf) -> (PathBuf, Option<Stamp>) {
    let stamp = std::fs::metadata(&path).ok().map(|found| Stamp {
        inode: found.ino(),
        size: found.len(),
        changed: (found.ctime(), found.ctime_nsec()),
    });
    (path, stamp)
}

impl std::ops::Deref for Follower {
    type Target = Devices;

    fn deref(&self) -> &Devices {
        &self.devices
    }
}

impl Drop for Follower {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.thread.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}
