//! A real card's state, for people and for monitoring programs.

use std::fmt;

use nix::unistd::{AccessFlags, access};
use serde::Serialize;
use xclhost_base::{Cause, ErrorKind};

use super::handle::Device;
use super::holder::Holder;
use super::sysfs::{self, Node};
use super::{fit, lock};

/// What the driver says of a real card. Shells differ in what they report, so each fact is optional.
///
/// It serialises as `status` does in `xclhost devices --json`.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct CardStatus {
    /// The shell's name.
    pub shell: Option<String>,
    /// The uuid of the image that the card holds.
    pub uuid: Option<String>,
    /// The processes that use the card.
    pub holders: Vec<Holder>,
    /// The PCIe link as it is running now.
    pub link: Option<Link>,
    /// The best link that the card can do.
    pub link_max: Option<Link>,
    /// The NUMA node that the card is attached to.
    pub numa_node: Option<u32>,
    /// The FPGA's temperature.
    pub celsius: Option<f64>,
    /// The card's power.
    pub watts: Option<f64>,
}

/// A PCIe link.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Link {
    /// The PCIe generation.
    pub generation: u32,
    /// The number of lanes.
    pub lanes: u32,
}

impl CardStatus {
    fn read(node: &Node) -> Self {
        let link = |suffix: &str| {
            let (generation, lanes) = (format!("link_speed{suffix}"), format!("link_width{suffix}"));
            Some(Link { generation: node.number(&generation)?, lanes: node.number(&lanes)? })
                .filter(|link| link.lanes > 0)
        };
        // A sensor is in the sub-device `xmc` or in Linux's `hwmon`, with a different name and unit in each. One that
        // the shell lacks reads as 0.
        let sensor = |xmc_name: &str, xmc_scale: f64, hwmon_name: &str, hwmon_scale: f64| {
            let from_xmc = node.subdevice("xmc").and_then(|xmc| Some(xmc.number::<u64>(xmc_name)? as f64 / xmc_scale));
            let from_hwmon =
                node.monitors().filter_map(|monitor| Some(monitor.number::<u64>(hwmon_name)? as f64 / hwmon_scale));
            from_xmc.into_iter().chain(from_hwmon).find(|&value| value > 0.0)
        };
        Self {
            shell: node.shell(),
            uuid: node.image().flatten(),
            holders: Holder::all(node.clients().into_iter().chain(lock::holders(node))),
            link: link(""),
            link_max: link("_max"),
            numa_node: node.number("numa_node"),
            celsius: sensor("xmc_fpga_temp", 1.0, "temp4_input", 1e3),
            watts: sensor("xmc_power", 1e6, "power1_input", 1e6),
        }
    }
}

/// `Gen3 x16`.
impl fmt::Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Gen{} x{}", self.generation, self.lanes)
    }
}

impl Device {
    /// A real card's state, read now.
    pub fn status(&self) -> Option<CardStatus> {
        self.node().map(CardStatus::read)
    }
}

/// A real card as the kernel's driver sees it. This includes cards that XRT cannot use, and that
/// [`Device::all`] therefore leaves out.
///
/// ```
/// for card in xclhost::DriverCard::all() {
///     println!("{}: {}", card.bdf, card.problem.as_deref().unwrap_or("ready"));
/// }
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DriverCard {
    /// Its PCI address.
    pub bdf: String,
    /// Its state.
    pub status: CardStatus,
    /// What keeps it from running kernels, and the remedy, in words for people.
    pub problem: Option<String>,
}

impl DriverCard {
    /// The cards that the driver has now. This only reads sysfs: it does not start XRT, and ignores emulation and
    /// `XCLHOST_CARDS`.
    pub fn all() -> Vec<Self> {
        let card = |bdf: String| {
            let node = Node::of(&bdf);
            let status = CardStatus::read(&node);
            Self { problem: problem(&node, &bdf, status.shell.as_deref()), bdf, status }
        };
        sysfs::cards().into_iter().map(card).collect()
    }

    /// The PCI addresses of the Xilinx devices that no driver has taken, and that [`Self::all`] therefore lacks.
    pub fn without_driver() -> Vec<String> {
        sysfs::without_driver()
    }

    /// Its problem as an error, if it has one.
    pub(crate) fn unusable(&self) -> Option<UnusableCard> {
        Some(UnusableCard { bdf: self.bdf.clone(), problem: self.problem.clone()? })
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the card at {bdf} cannot be used: {problem}")]
pub(crate) struct UnusableCard {
    bdf: String,
    problem: String,
}

impl Cause for UnusableCard {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Device
    }
}

fn problem(node: &Node, bdf: &str, shell: Option<&str>) -> Option<String> {
    if let Some(remedy) = shell.and_then(|shell| fit::missing_second_stage(shell, bdf)) {
        return Some(remedy.to_string());
    }
    if node.text("ready").is_some_and(|ready| ready != "0x1") || node.number::<u32>("dev_offline") == Some(1) {
        return Some(format!(
            "the driver says that it is not ready; try `xbutil reset --device {bdf}` (`xrt-smi` from XRT 2.18 on), and see `sudo xbmgmt examine` for its shell"
        ));
    }
    let file = node.device_file()?;
    match access(&file, AccessFlags::R_OK | AccessFlags::W_OK) {
        Ok(()) => None,
        Err(nix::Error::ENOENT) => Some(format!("there is no {0}; in a container, add `--device {0}`", file.display())),
        Err(_) => Some(format!(
            "this user may not open {0}; run `sudo usermod -aG $(stat -c %G {0}) $USER`, and log in again",
            file.display()
        )),
    }
}
