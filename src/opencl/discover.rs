//! Lists the devices of every platform.

use std::ffi::c_void;
use std::{fmt, ptr};

use opencl3::context::context;
use opencl3::device::{self as cl, Device};
use opencl3::error_codes::{CL_DEVICE_NOT_FOUND, CL_PLATFORM_NOT_FOUND_KHR, DLOPEN_RUNTIME_LOAD_FAILED};
use opencl3::platform::{Platform, get_platforms};
use xclhost_base::{Result, bail};

use super::status::refusal;
use super::{Handle, xrt_log};

/// What gives a machine an OpenCL device.
pub(crate) const HOW_TO_INSTALL: &str = "install XRT for cards and emulated cards, your GPU's driver, or PoCL for the CPU; \
     on Debian: `sudo apt-get install ocl-icd-libopencl1 libxrt1 pocl-opencl-icd`";

/// XRT's own device queries, from `cl_ext_xilinx.h`.
const DEVICE_PCIE_BDF: u32 = 0x1120;
const DEVICE_NODMA: u32 = 0x1122;
/// From `cl_khr_pci_bus_info`: domain, bus, device and function.
const DEVICE_PCI_BUS_INFO: u32 = 0x410f;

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
    pub bdf: Option<String>,
    /// The largest buffer. XRT's answer is a constant, so cards have none here.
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

/// Call [`prepare`](super::prepare) first.
pub(crate) fn discover() -> Result<Vec<DeviceInfo>> {
    let platforms = match get_platforms().map_err(|cause| cause.0) {
        Ok(platforms) => platforms,
        Err(CL_PLATFORM_NOT_FOUND_KHR | CL_DEVICE_NOT_FOUND) => Vec::new(),
        Err(DLOPEN_RUNTIME_LOAD_FAILED) => {
            bail!(Environment, "OpenCL is not installed (there is no libOpenCL.so.1); {HOW_TO_INSTALL}")
        }
        Err(code) => return Err(refusal("list the OpenCL platforms", code)),
    };
    let mut found = Vec::new();
    for platform in &platforms {
        // One broken driver or one forbidden card must not hide the rest.
        let ids = platform
            .get_devices(cl::CL_DEVICE_TYPE_ALL)
            .inspect_err(|cause| log::warn!("an OpenCL platform cannot list its devices: {cause}"));
        for id in ids.unwrap_or_default() {
            match describe(platform, Device::new(id)) {
                Ok(device) => found.extend(device),
                Err(cause) => {
                    log::warn!("leaving out a device that this process may not open: {cause}{}", xrt_log::news());
                }
            }
        }
    }
    // Such as that there is no card, which is no news to a later error.
    xrt_log::news();
    Ok(found)
}

fn describe(platform: &Platform, device: Device) -> opencl3::Result<Option<DeviceInfo>> {
    let driver = platform.name()?;
    let kind = match device.dev_type()? {
        _ if driver == "Xilinx" => DeviceKind::Card,
        kind if kind & cl::CL_DEVICE_TYPE_GPU != 0 => DeviceKind::Gpu,
        kind if kind & cl::CL_DEVICE_TYPE_CPU != 0 => DeviceKind::Cpu,
        _ => return Ok(None),
    };
    if kind != DeviceKind::Card
        && let Some(lack) = lack(&device)?
    {
        log::warn!("leaving out {}, which {lack}", text(device.name()?.as_bytes()));
        return Ok(None);
    }
    let ask_xrt = |query| (kind == DeviceKind::Card).then(|| device.get_data(query).ok()).flatten();
    let bdf = match kind {
        DeviceKind::Card => ask_xrt(DEVICE_PCIE_BDF).map(|bytes| text(&bytes)).filter(|bdf| bdf.contains(':')),
        _ => device.get_data(DEVICE_PCI_BUS_INFO).ok().and_then(|bytes| {
            let [domain, bus, slot, function] = bytemuck::try_pod_read_unaligned::<[u32; 4]>(&bytes).ok()?;
            Some(format!("{domain:04x}:{bus:02x}:{slot:02x}.{function}"))
        }),
    };
    if kind == DeviceKind::Card && bdf.is_none() {
        // In a container XRT lists every card, but can open only some. Its no-op driver has no address either.
        open(DeviceId(device.id()))?;
    }
    Ok(Some(DeviceInfo {
        id: DeviceId(device.id()),
        kind,
        name: text(device.name()?.as_bytes()),
        driver: text(driver.as_bytes()),
        version: format!("{} {}", platform.version()?, device.driver_version()?),
        bdf,
        numa_node: None,
        largest_buffer: if kind == DeviceKind::Card { None } else { Some(device.max_mem_alloc_size()?) },
        no_dma: ask_xrt(DEVICE_NODMA).is_some_and(|flag| flag.iter().any(|&byte| byte != 0)),
    }))
}

/// What keeps a GPU or a CPU device from building and running OpenCL C for us. XRT's answers to
/// these questions say nothing of a card.
fn lack(device: &Device) -> opencl3::Result<Option<&'static str>> {
    let version = device.version()?;
    let is_too_old = ["OpenCL 1.0", "OpenCL 1.1"].iter().any(|old| version.starts_with(old));
    let lacks = [
        (is_too_old, "is older than OpenCL 1.2"),
        (!device.available()?, "is not available"),
        (!device.compiler_available()?, "has no compiler"),
        (!device.endian_little()?, "is big-endian"),
    ];
    Ok(lacks.into_iter().find_map(|(holds, lack)| holds.then_some(lack)))
}

/// A driver's string, without its terminator and padding.
pub(super) fn text(bytes: &[u8]) -> String {
    xclhost_base::text::printable(String::from_utf8_lossy(bytes).trim_matches(['\0', ' ']))
}

pub(super) fn open(device: DeviceId) -> Result<Handle, i32> {
    let raw = context::create_context(&[device.0], ptr::null(), None, ptr::null_mut())?;
    Ok(Handle { raw, release: context::release_context })
}
