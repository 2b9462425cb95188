//! What the kernel's driver says of a card. Any file in sysfs may be missing or unreadable.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use xclhost_base::{files, text};

/// Tests set this to a generated directory that takes the place of `/sys`. It also holds their `dev/dri`.
const ROOT_VARIABLE: &str = "XCLHOST_SYSFS";
const XILINX: &str = "0x10ee";

pub(super) fn generated_tree() -> Option<PathBuf> {
    files::path_from_env(ROOT_VARIABLE)
}

fn pci() -> PathBuf {
    generated_tree().unwrap_or_else(|| "/sys".into()).join("bus/pci")
}

fn addresses_in(directory: &str) -> Vec<String> {
    let entries = files::entries(&pci().join(directory));
    entries.iter().map(|entry| files::name(entry).to_owned()).filter(|name| name.contains(':')).collect()
}

/// The addresses of the cards that XRT's driver has.
pub(super) fn cards() -> Vec<String> {
    addresses_in("drivers/xocl")
}

/// The addresses of Xilinx devices that have no driver.
pub(super) fn without_driver() -> Vec<String> {
    let lacks_driver = |bdf: &String| {
        let node = Node::of(bdf);
        node.text("vendor").as_deref() == Some(XILINX) && !node.0.join("driver").exists()
    };
    addresses_in("devices").into_iter().filter(lacks_driver).collect()
}

/// A PCI device's directory, or that of one of its sub-devices.
#[derive(Clone, Debug)]
pub(crate) struct Node(PathBuf);

impl Node {
    pub fn of(bdf: &str) -> Self {
        Self(pci().join("devices").join(bdf))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn text(&self, name: &str) -> Option<String> {
        Some(files::read_text(&self.0.join(name), 1 << 16).ok()?.trim().to_owned())
    }

    pub fn number<T: std::str::FromStr>(&self, name: &str) -> Option<T> {
        self.text(name)?.parse().ok()
    }

    /// A sub-device, such as `rom`. As in XRT, it is known by its `name` file, or failing that by its directory's name.
    pub fn subdevice(&self, name: &str) -> Option<Self> {
        let is_it = |part: &Self| match part.text("name") {
            Some(own) => own == name,
            None => files::name(&part.0).split_once('.').is_some_and(|(start, _)| start == name),
        };
        files::entries(&self.0).into_iter().map(Self).find(is_it)
    }

    /// The shell's name.
    pub fn shell(&self) -> Option<String> {
        self.subdevice("rom")?.text("VBNV").filter(|name| !name.is_empty()).map(|name| text::printable(&name))
    }

    /// The directories in which the sensors are published through Linux's `hwmon`.
    pub fn monitors(&self) -> impl Iterator<Item = Self> {
        files::entries(&self.0.join("hwmon")).into_iter().map(Self)
    }

    /// The uuid of the image on the card, `Some(None)` if it has none, or `None` if that is not known.
    pub fn image(&self) -> Option<Option<String>> {
        // From XRT 2.15 there is a line for each occupied slot.
        let text = self.text("xclbinuuid")?;
        let mut uuids = text.split_whitespace().filter_map(|word| uuid::Uuid::parse_str(word).ok());
        Some(uuids.find(|uuid| !uuid.is_nil()).map(|uuid| uuid.to_string()))
    }

    /// The processes that have a compute unit open. The driver lists one once for each of its contexts.
    pub fn clients(&self) -> BTreeSet<u32> {
        let text = self.text("kdsstat").unwrap_or_default();
        let list = text.split_once("client pid:").unwrap_or_default().1;
        list.split_whitespace().filter_map(|pid| pid.parse().ok()).collect()
    }

    /// The device file through which XRT reaches the card.
    pub fn device_file(&self) -> Option<PathBuf> {
        let render =
            files::entries(&self.0.join("drm")).into_iter().find(|path| files::name(path).starts_with("renderD"));
        Some(generated_tree().unwrap_or_else(|| "/".into()).join("dev/dri").join(files::name(&render?)))
    }
}
