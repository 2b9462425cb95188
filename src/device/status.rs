//! A real card's state, for people and monitors.

use std::fmt;

use nix::unistd::{AccessFlags, access};
use serde::Serialize;

use super::holder::Holder;
use super::sysfs::{self, Node};
use super::{Device, fit, lock};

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
    /// The PCIe link as it runs.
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
    pub(super) fn read(node: &Node) -> Self {
        let link = |suffix: &str| {
            let (generation, lanes) = (format!("link_speed{suffix}"), format!("link_width{suffix}"));
            Some(Link { generation: node.number(&generation)?, lanes: node.number(&lanes)? })
                .filter(|link| link.lanes > 0)
        };
        // A sensor that the shell lacks reads as 0.
        let sensor = |own: &str, scale: f64, linux: &str, linux_scale: f64| {
            let from_xmc = node.part("xmc").and_then(|xmc| xmc.number::<u64>(own)).map(|value| value as f64 / scale);
            let others = node.monitors().filter_map(|monitor| Some(monitor.number::<u64>(linux)? as f64 / linux_scale));
            from_xmc.into_iter().chain(others).find(|&value| value > 0.0)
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

/// A card that the driver has, whether or not XRT offers it.
#[derive(Debug)]
pub struct DriverCard {
    /// Its PCI address.
    pub bdf: String,
    /// Its state.
    pub status: CardStatus,
    /// What keeps it from running kernels, and the remedy.
    pub problem: Option<String>,
}

/// The cards that the driver has. This does not start XRT.
pub fn driver_cards() -> Vec<DriverCard> {
    let card = |bdf: String| {
        let node = Node::of(&bdf);
        let status = CardStatus::read(&node);
        DriverCard { problem: problem(&node, &bdf, status.shell.as_deref()), bdf, status }
    };
    sysfs::cards().into_iter().map(card).collect()
}

/// The driver's cards that are not among `devices`.
pub fn unlisted_cards(devices: &[Device]) -> Vec<DriverCard> {
    let is_listed = |bdf: &str| devices.iter().any(|device| device.node().is_some() && device.bdf() == Some(bdf));
    driver_cards().into_iter().filter(|card| !is_listed(&card.bdf)).collect()
}

fn problem(node: &Node, bdf: &str, shell: Option<&str>) -> Option<String> {
    if let Some(advice) = shell.and_then(|shell| fit::base_shell_only(shell, bdf)) {
        return Some(advice);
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
