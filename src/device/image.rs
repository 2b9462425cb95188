//! An xclbin that this process has loaded on a card, and everything that pins it there.
//!
//! XRT takes another image only when every kernel, event and buffer of this one is released. Users
//! hold those, so each registers as a [`ImageUser`], and a swap takes them back.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use xclhost_base::{Error, Result, bail, error, lock};
use xclhost_xclbin::Xclbin;
use xclhost_xclbin::loadable::Loadable;

use super::banks::Banks;
use super::lock::CardLock;
use super::{Device, Usage};
use crate::opencl::{KernelObject, Program};

const PAUSE: Duration = Duration::from_micros(200);

/// Something that holds OpenCL objects of an image.
pub(crate) trait ImageUser: Send + Sync {
    /// Says, without waiting, what keeps it from leaving. Once it has said nothing twice running, it
    /// must stay ready for as long as the image is closed.
    fn obstacle(self: Arc<Self>) -> Option<Obstacle>;
    /// Lets go of its OpenCL objects for good.
    fn evict(&self);
}

pub(crate) enum Obstacle {
    /// It will pass, or the program can remove it.
    Temporary(String),
    Permanent(String),
}

pub(crate) struct Image {
    /// Kept so that a swap that fails can go back.
    pub loadable: Arc<Loadable>,
    pub card: Device,
    pub banks: Arc<Banks>,
    program: Mutex<Option<Program>>,
    is_open: AtomicBool,
    tenants: Mutex<Tenants>,
    /// By compute unit.
    usage: Mutex<HashMap<String, Arc<Usage>>>,
    _lock: Option<Arc<CardLock>>,
}

#[derive(Default)]
struct Tenants {
    admitted: u64,
    present: HashMap<u64, Weak<dyn ImageUser>>,
}

/// A tenant's entry, which must be dropped after its OpenCL objects.
pub(crate) struct Registration(Arc<Image>, u64);

impl Image {
    /// An image that is not loaded yet.
    pub(super) fn new(card: &Device, loadable: &Arc<Loadable>, card_lock: Option<Arc<CardLock>>) -> Arc<Self> {
        Arc::new(Self {
            loadable: loadable.clone(),
            card: card.clone(),
            banks: Arc::new(Banks::new(&loadable.xclbin)),
            program: Mutex::default(),
            is_open: AtomicBool::new(false),
            tenants: Mutex::default(),
            usage: Mutex::default(),
            _lock: card_lock,
        })
    }

    pub fn xclbin(&self) -> &Xclbin {
        &self.loadable.xclbin
    }

    pub fn usage(&self, unit: &str) -> Arc<Usage> {
        lock(&self.usage).entry(unit.to_owned()).or_default().clone()
    }

    /// Whether new work may start. Tenants ask this under the lock that `obstacle` takes.
    pub fn is_open(&self) -> bool {
        self.is_open.load(Ordering::SeqCst)
    }

    pub fn stale(&self) -> Error {
        error!(
            Stale,
            "the card has been reprogrammed since this was made from {}; look the kernel up again, and make new slots and buffers",
            self.xclbin().name()
        )
    }

    pub fn kernel_object(&self, name: &str) -> Result<KernelObject> {
        lock(&self.program).as_ref().ok_or_else(|| self.stale())?.kernel(name)
    }

    pub fn register(self: &Arc<Self>, tenant: Weak<dyn ImageUser>) -> Registration {
        let mut tenants = lock(&self.tenants);
        tenants.admitted += 1;
        let number = tenants.admitted;
        tenants.present.insert(number, tenant);
        Registration(self.clone(), number)
    }

    /// Programs the card, and reads back what it holds. The driver skips the download if that is
    /// this image already. Loads in parallel crash XRT, so callers take turns.
    pub(super) fn load(&self) -> Result<()> {
        let program = Program::load(&*self.card.context()?, &self.loadable)?;
        let actual = match self.card.node().and_then(|node| node.image()) {
            Some(by_driver) => by_driver,
            None => Xclbin::from_bytes("", program.binary()?).ok().map(|found| found.uuid().to_owned()),
        };
        let expected = self.xclbin().uuid();
        if actual.as_deref() != Some(expected) {
            let actual = actual.as_deref().unwrap_or("nothing");
            bail!(
                Device,
                "XRT reported success, but the card holds {actual} and not {expected}; see `dmesg`, and reset the card"
            );
        }
        *lock(&self.program) = Some(program);
        self.open();
        Ok(())
    }

    pub(super) fn is_loaded(&self) -> bool {
        lock(&self.program).is_some()
    }

    pub(super) fn open(&self) {
        self.is_open.store(true, Ordering::SeqCst);
    }

    /// Refuses new work, and new guards, from now on.
    pub(super) fn close(&self) {
        self.is_open.store(false, Ordering::SeqCst);
    }

    /// Waits until every tenant of a closed image is ready to leave.
    pub(super) fn drain(&self, patience: Duration) -> Result<()> {
        let (started, mut was_clear) = (Instant::now(), false);
        loop {
            let (admitted, tenants) = self.tenants();
            let obstacle = |tenant: Weak<dyn ImageUser>| match tenant.upgrade() {
                Some(tenant) => tenant.obstacle(),
                None => Some(Obstacle::Temporary("a slot or buffer that is being made or dropped".to_owned())),
            };
            let mut passing = Vec::new();
            for obstacle in tenants.into_iter().filter_map(obstacle) {
                match obstacle {
                    Obstacle::Temporary(what) => passing.push(what),
                    Obstacle::Permanent(what) => {
                        bail!(Busy, "this program still holds {}: {what}", self.xclbin().name())
                    }
                }
            }
            // A launch that began before the image was closed may reach a buffer that was already
            // asked. So the first clear round shows only that no launch is under way.
            let is_clear = passing.is_empty() && lock(&self.tenants).admitted == admitted;
            if std::mem::replace(&mut was_clear, is_clear) && is_clear {
                return Ok(());
            }
            if started.elapsed() > patience && !passing.is_empty() {
                passing.sort();
                passing.dedup();
                bail!(
                    Busy,
                    "after {patience:?} this program still holds {} through {}; let go of that, or allow longer with `Manifest::wait`",
                    self.xclbin().name(),
                    passing.join(", and ")
                );
            }
            std::thread::sleep(PAUSE);
        }
    }

    /// Releases everything of a drained image, so that XRT can take another.
    pub(super) fn unload(&self) {
        self.close();
        for tenant in self.tenants().1 {
            // One that is being dropped has no work left to wait for.
            while tenant.upgrade().map(|tenant| tenant.evict()).is_none() && self.has(&tenant) {
                std::thread::sleep(PAUSE);
            }
        }
        lock(&self.program).take();
    }

    fn tenants(&self) -> (u64, Vec<Weak<dyn ImageUser>>) {
        let tenants = lock(&self.tenants);
        (tenants.admitted, tenants.present.values().cloned().collect())
    }

    fn has(&self, tenant: &Weak<dyn ImageUser>) -> bool {
        lock(&self.tenants).present.values().any(|present| present.ptr_eq(tenant))
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        lock(&self.0.tenants).present.remove(&self.1);
    }
}
