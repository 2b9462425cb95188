//! The devices of this machine, and programming the cards among them.

pub(crate) mod banks;
pub(crate) mod bdf;
mod change;
mod discover;
pub(crate) mod fit;
mod holder;
mod image;
mod lock;
mod rollback;
mod status;
mod step;
pub mod store;
pub(crate) mod sysfs;
mod usage;

use std::fmt;
use std::sync::{Arc, Mutex, Weak};

use xclhost_base::fault::FaultLog;
use xclhost_base::installed::xrt::Xrt;
use xclhost_base::{About, Result, bail, lock};
use xclhost_xclbin::Xclbin;

use self::bdf::Bdf;
pub(crate) use self::change::CurrentImage;
pub use self::change::{Change, Changed};
pub use self::discover::{CARDS_VARIABLE, force_reloads, has_real_cards, ignore_emulation, no_cards, no_devices};
pub use self::holder::Holder;
pub(crate) use self::image::{Image, ImageUser, Obstacle, Registration};
use self::lock::CardLock;
pub use self::rollback::Rollback;
pub use self::status::{CardStatus, DriverCard, Link, driver_cards, unlisted_cards};
pub use self::step::Step;
use self::sysfs::Node;
pub(crate) use self::usage::{Usage, User};
use crate::Target;
use crate::opencl::{Context, DeviceInfo, DeviceKind};

/// A card, an emulated card, a GPU or an OpenCL device on the CPU. Clones are the same device.
#[derive(Clone)]
pub struct Device(Arc<Inner>);

struct Inner {
    found: DeviceInfo,
    index: usize,
    emulation: Option<Target>,
    /// Set for a card that the driver has.
    node: Option<Node>,
    /// Set for a card of our own emulator.
    faults: Option<Arc<FaultLog>>,
    /// Made on first use and kept: XRT ties a loaded program to its first context.
    context: Mutex<Option<Arc<Context>>>,
    held: Mutex<Held>,
}

/// What this process has of a card, for as long as anything uses it.
#[derive(Default)]
struct Held {
    image: Weak<Image>,
    seat: Weak<CurrentImage>,
    lock: Weak<CardLock>,
    /// Keeps the lock for good, where XRT keeps the card for good.
    lasting_lock: Option<Arc<CardLock>>,
}

impl Device {
    /// Every device: cards in the order of their PCI addresses, then GPUs, then CPU devices.
    ///
    /// `XCLHOST_CARDS`, a list of indices or PCI addresses, leaves out the other cards.
    ///
    /// The list is fixed for the life of the process. Debian's XRT needs two environment variables
    /// that its packages do not set. The first call sets them if the program has only one thread,
    /// and otherwise returns an error that gives them.
    pub fn all() -> Result<Vec<Self>> {
        static ALL: Mutex<Option<Vec<Device>>> = Mutex::new(None);
        let mut all = lock(&ALL);
        match &*all {
            Some(devices) => Ok(devices.clone()),
            None => Ok(all.insert(discover::discover()?).clone()),
        }
    }

    /// The devices of one kind.
    pub(crate) fn of_kind(kind: DeviceKind) -> Result<Vec<Self>> {
        Ok(Self::all()?.into_iter().filter(|device| device.kind() == kind).collect())
    }

    fn new(
        found: DeviceInfo,
        index: usize,
        emulation: Option<Target>,
        node: Option<Node>,
        faults: Option<Arc<FaultLog>>,
    ) -> Self {
        Self(Arc::new(Inner {
            found,
            index,
            emulation,
            node,
            faults,
            context: Mutex::default(),
            held: Mutex::default(),
        }))
    }

    /// What kind of device it is.
    pub fn kind(&self) -> DeviceKind {
        self.0.found.kind
    }

    /// Its position among the devices of its kind, from 0.
    pub fn index(&self) -> usize {
        self.0.index
    }

    /// Its name. A card's is its shell's, so identical cards share it.
    pub fn name(&self) -> &str {
        &self.0.found.name
    }

    /// The most bytes that one buffer may have. On a card the bank decides, and this is `None`.
    pub fn largest_buffer(&self) -> Option<u64> {
        self.info().largest_buffer
    }

    /// The name of its OpenCL platform.
    pub fn driver(&self) -> &str {
        &self.0.found.driver
    }

    /// Its PCI address, such as `0000:3b:00.1`. An emulated card's is made up.
    pub fn bdf(&self) -> Option<&str> {
        self.0.found.bdf.as_deref()
    }

    /// The mode of an emulated card.
    pub fn emulation(&self) -> Option<Target> {
        self.0.emulation
    }

    pub(crate) fn info(&self) -> &DeviceInfo {
        &self.0.found
    }

    pub(crate) fn faults(&self) -> Option<&FaultLog> {
        self.0.faults.as_deref()
    }

    pub(crate) fn context(&self) -> Result<Arc<Context>> {
        let mut context = lock(&self.0.context);
        match &*context {
            Some(context) => Ok(context.clone()),
            None => Ok(context.insert(Arc::new(Context::new(self.info()).map_err(|e| e.about(self))?)).clone()),
        }
    }
}

/// What is true of cards alone.
impl Device {
    /// A real card's state, read now.
    pub fn status(&self) -> Option<CardStatus> {
        self.node().map(CardStatus::read)
    }

    pub(crate) fn node(&self) -> Option<&Node> {
        self.0.node.as_ref()
    }

    pub(crate) fn address(&self) -> Option<Bdf> {
        self.bdf().and_then(Bdf::parse)
    }

    /// The shell's name, in the driver's words if there is a driver.
    pub(crate) fn shell(&self) -> String {
        self.node().and_then(Node::shell).unwrap_or_else(|| self.name().to_owned())
    }

    /// Its short name, with its address if that means anything.
    pub(crate) fn label(&self) -> String {
        self.bdf().filter(|_| self.node().is_some()).map_or_else(|| self.to_string(), |bdf| format!("{self} ({bdf})"))
    }

    /// The uuid of the image that the card holds, if that is known.
    pub(crate) fn holds(&self) -> Option<String> {
        self.node().and_then(Node::image).unwrap_or_else(|| Some(self.image()?.xclbin().uuid().to_owned()))
    }

    /// Whether the image could ever go on this device.
    pub(crate) fn check_fit(&self, xclbin: &Xclbin) -> Result<()> {
        if self.kind() != DeviceKind::Card {
            bail!(
                Input,
                "{self} is not a card, so it cannot take an xclbin; give it OpenCL C with `Devices::add_fallback`"
            );
        }
        fit::check_target(xclbin, self.emulation())?;
        fit::check(xclbin, self)
    }

    /// The image that this process has loaded, while anything uses it.
    fn image(&self) -> Option<Arc<Image>> {
        let image = lock(&self.0.held).image.upgrade();
        image.filter(|image| image.is_loaded())
    }

    fn set_image(&self, image: &Arc<Image>) {
        let mut held = lock(&self.0.held);
        held.image = Arc::downgrade(image);
        // The driver does not list such a process, and would only refuse another's load.
        if Xrt::find().is_some_and(|xrt| xrt.holds_cards_until_exit()) {
            held.lasting_lock = held.lock.upgrade();
        }
    }

    fn seat(&self) -> Arc<CurrentImage> {
        let mut held = lock(&self.0.held);
        let seat = held.seat.upgrade().unwrap_or_default();
        held.seat = Arc::downgrade(&seat);
        seat
    }

    /// This process's shared lock on the card. Nobody else can use an emulated one.
    fn lock(&self) -> Result<Option<Arc<CardLock>>> {
        let Some(node) = self.node() else { return Ok(None) };
        let mut held = lock(&self.0.held);
        let card_lock = held.lock.upgrade().map_or_else(|| CardLock::shared(node).map(Arc::new), Ok)?;
        held.lock = Arc::downgrade(&card_lock);
        Ok(Some(card_lock))
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Device {}

/// A short name, such as `card 0` or `emulated card 1`.
impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{} {}", if self.emulation().is_some() { "emulated " } else { "" }, self.kind(), self.index())
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self} ({})", self.name())
    }
}
