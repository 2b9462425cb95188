//! Finds the devices, once, and says why there are none.

use std::sync::Arc;

use xclhost_base::fault::FaultLog;
use xclhost_base::installed::xrt;
use xclhost_base::installed::xrt::Xrt;
use xclhost_base::target::MODE_VARIABLE;
use xclhost_base::{Error, OrCannot, Result, bail, error, fault};

use super::bdf::Bdf;
use super::sysfs::{self, Node};
use super::{Device, status};
use crate::opencl::DeviceKind;
use crate::{Target, opencl};

/// The cards that this process may use, as a batch system gives them out.
pub const CARDS_VARIABLE: &str = "XCLHOST_CARDS";

pub(super) fn discover() -> Result<Vec<Device>> {
    let emulation = Target::emulation()?;
    let allowed = allowed_cards()?;
    opencl::prepare(has_real_cards())?;
    let run = fault::run_directory().filter(|_| emulation.is_some());
    let faults = run.map(|run| FaultLog::open(&run)).transpose();
    let faults = faults.or_cannot("reach the emulator that this program was started under")?.map(Arc::new);
    // An emulated card's address belongs to some unrelated device of the machine.
    let joinable = if emulation.is_none() || sysfs::generated_tree().is_some() { sysfs::cards() } else { Vec::new() };

    let mut found = opencl::discover()?;
    found.sort_by_key(|device| (device.kind, device.bdf.clone()));
    let mut devices = Vec::new();
    for (index, found) in found.chunk_by(|a, b| a.kind == b.kind).flat_map(|kind| kind.iter().enumerate()) {
        let (mut found, is_card) = (found.clone(), found.kind == DeviceKind::Card);
        let node = found.bdf.as_ref().filter(|&bdf| !is_card || joinable.contains(bdf)).map(|bdf| Node::of(bdf));
        found.numa_node = node.as_ref().and_then(|node| node.number("numa_node"));
        devices.push(match is_card {
            true => Device::new(found, index, emulation, node, faults.clone()),
            false => Device::new(found, index, None, None, None),
        });
    }
    if let Some(allowed) = allowed {
        devices.retain(|device| device.kind() != DeviceKind::Card || allowed.iter().any(|given| given.is(device)));
    }
    Ok(devices)
}

enum Given {
    Index(usize),
    Address(Bdf),
}

impl Given {
    fn is(&self, card: &Device) -> bool {
        match self {
            Self::Index(index) => card.index() == *index,
            Self::Address(bdf) => card.address().is_some_and(|own| own.is_same_card(*bdf)),
        }
    }
}

fn allowed_cards() -> Result<Option<Vec<Given>>> {
    let Some(list) = std::env::var_os(CARDS_VARIABLE) else { return Ok(None) };
    let read = |word: &str| match word.parse().ok().map(Given::Index).or_else(|| Bdf::parse(word).map(Given::Address)) {
        Some(given) => Ok(given),
        None => {
            bail!(Input, "{CARDS_VARIABLE} has `{word}`; list indices or PCI addresses, such as `0,1` or `3b:00.1`")
        }
    };
    list.to_string_lossy().split([',', ' ']).filter(|word| !word.is_empty()).map(read).collect::<Result<_>>().map(Some)
}

/// Whether the machine has a card bound to XRT's driver. This does not start XRT.
pub fn has_real_cards() -> bool {
    !sysfs::cards().is_empty()
}

/// Why there is no card to use, and what to do about it.
pub fn no_cards() -> Error {
    const EMULATE: &str = "for emulated cards, set XCL_EMULATION_MODE=sw_emu or run under `xclhost emulate --`";
    let problem = status::driver_cards().into_iter().find_map(|card| Some((card.bdf, card.problem?)));
    if Xrt::find().is_none() {
        error!(Environment, "cards, real or emulated, need XRT, which is not installed; {}", xrt::HOW_TO_INSTALL)
    } else if let Some(list) = std::env::var_os(CARDS_VARIABLE) {
        error!(
            Device,
            "{CARDS_VARIABLE} is `{}`, which names no card that XRT offers; change or unset it",
            list.display()
        )
    } else if let Some((bdf, problem)) = problem {
        error!(Device, "the card at {bdf} cannot be used: {problem}")
    } else if has_real_cards() {
        error!(Device, "the driver has a card, but XRT offers none; run `xclhost doctor`")
    } else if let Some(bdf) = sysfs::without_driver().first() {
        error!(Device, "the Xilinx device at {bdf} has no driver; run `sudo modprobe xocl`, and then `xclhost doctor`")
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
