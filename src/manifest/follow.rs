//! Applies a manifest again whenever it, or a file that it names, changes.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::Duration;

use xclhost_base::{OrCannot, Result};

use super::{Manifest, Mode, Plan};
use crate::Target;
use crate::runtime::Devices;

/// The files are polled, since notifications do not cross network file systems. A change counts
/// once it has stood for this long, so that a file is not read while it is being saved.
const INTERVAL: Duration = Duration::from_millis(200);

/// [`Devices`] that follow a manifest, until this is dropped. See [`Manifest::follow`].
#[derive(Debug)]
pub struct Follower {
    devices: Arc<Devices>,
    thread: Option<(Sender<()>, JoinHandle<()>)>,
}

type Stamp = Option<(u64, u64, i64, i64)>;

struct Watch {
    path: PathBuf,
    wait: Option<Duration>,
    /// The manifest and its files, as they were when it was last applied.
    files: Vec<(PathBuf, Stamp)>,
    devices: Arc<Devices>,
}

impl Follower {
    pub(super) fn new(manifest: &Manifest, mut report: impl FnMut(Result<()>) + Send + 'static) -> Result<Self> {
        let path = std::path::absolute(&manifest.path).or_cannot("find the manifest")?;
        let devices = Arc::new(Devices::new());
        let mut watch = Watch { path, wait: manifest.wait, files: Vec::new(), devices: devices.clone() };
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
    /// Each file is stamped before it is read, so that no change can slip between.
    fn apply(&mut self) -> Result<()> {
        let is_first = self.files.is_empty();
        self.files = vec![stamped(self.path.clone())];
        let manifest = Manifest { wait: self.wait, ..Manifest::open(&self.path)? };
        let target = Target::emulation()?.unwrap_or(Target::Hw);
        let sources = manifest.fallbacks.values().map(|fallback| fallback.source.clone());
        self.files.extend(manifest.entries.iter().map(|entry| entry.path(target)).chain(sources).map(stamped));
        let plan = Plan::new(&manifest, Mode::Apply)?;
        if !is_first {
            plan.check_fallbacks(&self.devices)?;
        }
        self.devices.replace(|| Ok(plan.apply(None)?.0))
    }
}

fn stamped(path: PathBuf) -> (PathBuf, Stamp) {
    let stamp =
        std::fs::metadata(&path).ok().map(|found| (found.ino(), found.len(), found.ctime(), found.ctime_nsec()));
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
