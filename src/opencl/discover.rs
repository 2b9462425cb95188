//! Lists the devices of every platform.

use opencl3::device::{self as cl, Device};
use opencl3::error_codes::{CL_DEVICE_NOT_FOUND, CL_PLATFORM_NOT_FOUND_KHR, DLOPEN_RUNTIME_LOAD_FAILED};
use opencl3::platform::{Platform, get_platforms};
use xclhost_base::{Result, bail};

use super::context::create_context;
use super::error::{OpenClError, refusal};
use super::info::{DeviceId, DeviceInfo, DeviceKind, driver_string};
use super::xrt_log;

/// XRT's own device queries, from `cl_ext_xilinx.h`.
const DEVICE_PCIE_BDF: u32 = 0x1120;
const DEVICE_NODMA: u32 = 0x1122;
/// From `cl_khr_pci_bus_info`: domain, bus, device and function.
const DEVICE_PCI_BUS_INFO: u32 = 0x410f;

/// Every device that this process can use. Call [`prepare`](super::prepare) first.
pub(crate) fn discover() -> Result<Vec<DeviceInfo>> {
    let platforms = match get_platforms().map_err(|cause| cause.0) {
        Ok(platforms) => platforms,
        Err(CL_PLATFORM_NOT_FOUND_KHR | CL_DEVICE_NOT_FOUND) => Vec::new(),
        Err(DLOPEN_RUNTIME_LOAD_FAILED) => bail!(OpenClError::NotInstalled),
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
                    log::warn!(
                        "leaving out a device that this process may not open: {cause}{}",
                        xrt_log::take_errors()
                    );
                }
            }
        }
    }
    // Discard what XRT has logged, such as that there is no card, so that it is not added to some later error.
    xrt_log::take_errors();
    Ok(found)
}

/// Gives `None` for a device that xclhost cannot use.
fn describe(platform: &Platform, device: Device) -> opencl3::Result<Option<DeviceInfo>> {
    let driver = platform.name()?;
    let kind = match device.dev_type()? {
        _ if driver == "Xilinx" => DeviceKind::Card,
        kind if kind & cl::CL_DEVICE_TYPE_GPU != 0 => DeviceKind::Gpu,
        kind if kind & cl::CL_DEVICE_TYPE_CPU != 0 => DeviceKind::Cpu,
        _ => return Ok(None),
    };
    if kind != DeviceKind::Card
        && let Some(reason) = why_unusable(&device)?
    {
        log::warn!("leaving out {}, which {reason}", driver_string(device.name()?.as_bytes()));
        return Ok(None);
    }
    let ask_xrt = |query| if kind == DeviceKind::Card { device.get_data(query).ok() } else { None };
    let bdf = match kind {
        DeviceKind::Card => ask_xrt(DEVICE_PCIE_BDF).map(|bytes| driver_string(&bytes)).filter(|bdf| bdf.contains(':')),
        _ => device.get_data(DEVICE_PCI_BUS_INFO).ok().and_then(|bytes| {
            let [domain, bus, slot, function] = bytemuck::try_pod_read_unaligned::<[u32; 4]>(&bytes).ok()?;
            Some(format!("{domain:04x}:{bus:02x}:{slot:02x}.{function}"))
        }),
    };
    if kind == DeviceKind::Card && bdf.is_none() {
        // In a container XRT lists every card, and gives no address for those that it cannot open. But its
        // no-op driver has no address either, so only trying to open the card tells the two apart.
        create_context(DeviceId(device.id()))?;
    }
    Ok(Some(DeviceInfo {
        id: DeviceId(device.id()),
        kind,
        name: driver_string(device.name()?.as_bytes()),
        driver: driver_string(driver.as_bytes()),
        version: format!("{} {}", platform.version()?, device.driver_version()?),
        bdf,
        numa_node: None,
        largest_buffer: if kind == DeviceKind::Card { None } else { Some(device.max_mem_alloc_size()?) },
        no_dma: ask_xrt(DEVICE_NODMA).is_some_and(|flag| flag.iter().any(|&byte| byte != 0)),
    }))
}

/// Why a GPU or a CPU device cannot build and run our OpenCL C, if it cannot. Do not ask this of a card: XRT's
/// answers to these queries are meaningless.
fn why_unusable(device: &Device) -> opencl3::Result<Option<&'static str>> {
    let version = device.version()?;
    let is_too_old = ["OpenCL 1.0", "OpenCL 1.1"].iter().any(|old| version.starts_with(old));
    let checks = [
        (is_too_old, "is older than OpenCL 1.2"),
        (!device.available()?, "is not available"),
        (!device.compiler_available()?, "has no compiler"),
        (!device.endian_little()?, "is big-endian"),
    ];
    Ok(checks.into_iter().find(|&(applies, _)| applies).map(|(_, reason)| reason))
}
