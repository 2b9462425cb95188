//! What a driver says about one of its devices.

use std::ffi::c_void;
use std::fmt;

/// The kinds of device, in the order in which a kernel is looked for on them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum DeviceKind {
    /// An FPGA card behind XRT, real or emulated.
    Card,
    /// A GPU, which builds OpenCL C.
    Gpu,
    /// An OpenCL device on the CPU, such as PoCL's.
    Cpu,
}

impl fmt::Display for DeviceKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Card => "card",
            Self::Gpu => "gpu",
            Self::Cpu => "cpu",
        })
    }
}

/// A device, and what its driver says of it.
#[derive(Clone, Debug)]
pub(crate) struct DeviceInfo {
    pub(super) id: DeviceId,
    pub kind: DeviceKind,
    pub name: String,
    /// The OpenCL platform's name.
    pub driver: String,
    /// The versions of the platform and of the driver.
    pub version: String,
    /// The PCI address.
    pub bdf: Option<String>,
    /// The size of the largest buffer. It is `None` for a card, because XRT gives the same answer for every card.
    pub largest_buffer: Option<u64>,
    /// The NUMA node to put host buffers on.
    pub numa_node: Option<u32>,
    /// Whether this is a card whose shell has no DMA engine.
    pub(super) no_dma: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct DeviceId(pub *mut c_void);

// SAFETY: the id of a root device is valid on every thread for the life of the process.
unsafe impl Send for DeviceId {}
// SAFETY: as above.
unsafe impl Sync for DeviceId {}

/// A string from a driver, without its terminator and padding, and safe to print.
pub(super) fn driver_string(bytes: &[u8]) -> String {
    xclhost_base::text::printable(String::from_utf8_lossy(bytes).trim_matches(['\0', ' ']))
}
