//! The devices of this machine, and programming the cards among them.

pub(crate) mod fit;
mod image;
mod sysfs;
mod users;

use std::fmt;
use std::sync::{Arc, Mutex, Weak};

pub(crate) use self::image::Image;
pub(crate) use self::users::{User, Users};
use crate::Target;
use crate::error::{Doing, Error, Result, error};
use crate::fault::{self, FaultLog};
use crate::installed::xrt::{self, Xrt};
use crate::opencl::{self, Context, DeviceKind, Found};
use crate::support::lock;
use crate::target::MODE_VARIABLE;

/// A card, an emulated card, a GPU or an OpenCL device on the CPU. Clones are the same device.
#[derive(Clone)]
pub struct Device(Arc<Inner>);

struct Inner {
    found: Found,
    index: usize,
    emulation: Option<Target>,
    /// Set for a card of our own emulator.
    faults: Option<Arc<FaultLog>>,
    /// Made on first use and kept: XRT ties a loaded program to its first context.
    context: Mutex<Option<Arc<Context>>>,
    /// The image that this process has loaded, while anything uses it.
    image: Mutex<Weak<Image>>,
}

impl Device {
    /// Every device: cards in the order of their PCI addresses, then GPUs, then CPU devices.
    ///
    /// The list is fixed for the life of the process. Debian's XRT needs two environment variables
    /// that its packages do not set. The first call sets them if the program has only one thread,
    /// and otherwise returns an error that gives them.
    pub fn all() -> Result<Vec<Self>> {
        static ALL: Mutex<Option<Vec<Device>>> = Mutex::new(None);
        let mut all = lock(&ALL);
        match &*all {
            Some(devices) => Ok(devices.clone()),
            None => Ok(all.insert(Self::discover()?).clone()),
        }
    }

    /// The devices of one kind.
    pub(crate) fn of_kind(kind: DeviceKind) -> Result<Vec<Self>> {
        Ok(Self::all()?.into_iter().filter(|device| device.kind() == kind).collect())
    }

    fn discover() -> Result<Vec<Self>> {
        let emulation = Target::emulation()?;
        opencl::prepare(has_real_cards())?;
        let run = fault::run_directory().filter(|_| emulation.is_some());
        let faults = run
            .map(|run| FaultLog::open(&run))
            .transpose()
            .doing("reach the emulator that this program was started under")?
            .map(Arc::new);
        let mut found = opencl::discover()?;
        found.sort_by_key(|device| (device.kind, device.bdf.clone()));
        let numbered = found.chunk_by(|a, b| a.kind == b.kind).flat_map(|kind| kind.iter().enumerate());
        let device = |(index, found): (usize, &Found)| {
            let is_card = found.kind == DeviceKind::Card;
            Self(Arc::new(Inner {
                found: found.clone(),
                index,
                emulation: emulation.filter(|_| is_card),
                faults: faults.clone().filter(|_| is_card),
                context: Mutex::default(),
                image: Mutex::default(),
            }))
        };
        Ok(numbered.map(device).collect())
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

    /// The name of its OpenCL platform.
    pub fn driver(&self) -> &str {
        &self.0.found.driver
    }

    /// A card's PCI address, such as `0000:3b:00.1`. An emulated card's is made up.
    pub fn bdf(&self) -> Option<&str> {
        self.0.found.bdf.as_deref()
    }

    /// The mode of an emulated card.
    pub fn emulation(&self) -> Option<Target> {
        self.0.emulation
    }

    pub(crate) fn found(&self) -> &Found {
        &self.0.found
    }

    pub(crate) fn faults(&self) -> Option<&FaultLog> {
        self.0.faults.as_deref()
    }

    pub(crate) fn context(&self) -> Result<Arc<Context>> {
        let mut context = lock(&self.0.context);
        match &*context {
            Some(context) => Ok(context.clone()),
            None => Ok(context.insert(Arc::new(Context::new(self.found()).map_err(|e| e.about(self))?)).clone()),
        }
    }
}

/// Whether the machine has a card bound to XRT's driver. This does not start XRT.
pub fn has_real_cards() -> bool {
    sysfs::has_cards()
}

/// Why there is no card to use, and what to do about it.
pub fn no_cards() -> Error {
    const EMULATE: &str = "for emulated cards, set XCL_EMULATION_MODE=sw_emu or run under `xclhost emulate --`";
    if Xrt::find().is_none() {
        error!(Environment, "cards, real or emulated, need XRT, which is not installed; {}", xrt::HOW_TO_INSTALL)
    } else if has_real_cards() {
        error!(
            Device,
            "the driver has a card, but XRT offers none; check that you may open /dev/dri/renderD*, and that `xbutil examine` shows it ready"
        )
    } else {
        error!(Device, "this machine has no card that XRT's xocl driver knows; {EMULATE}")
    }
}

/// Why there is no device of any kind.
pub fn no_devices() -> Error {
    error!(Environment, "there are no OpenCL devices; {}", opencl::HOW_TO_INSTALL)
}

/// Makes the driver download an image even to a card that holds it. Call it before anything else.
pub fn force_reloads() -> Result<()> {
    opencl::change_environment(&vec![("Runtime.force_program_xclbin", Some("true".into()))])
}

/// For a run that wants no card, and so needs no emulator. Call it before anything else.
pub fn ignore_emulation() -> Result<()> {
    let is_unserved = Target::emulation()?.is_some() && fault::run_directory().is_none();
    opencl::change_environment(&is_unserved.then_some((MODE_VARIABLE, None)).into_iter().collect())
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
