//! One entry under `cards`: which cards, which image, and what must be true of it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use xclhost_base::{About, Error, Result, Target};
use xclhost_xclbin::Xclbin;
use xclhost_xclbin::loadable::Loadable;

use super::error::{ManifestError, TARGET};
use super::select::Selector;
use super::yaml::{self, Location, Node, Value};
use crate::device::fit;

pub(super) const KEYS: [&str; 4] = ["select", "xclbin", "sha256", "kernels"];

/// One entry under `cards` in a [`Manifest`](crate::Manifest).
///
/// ```no_run
/// use xclhost::{Manifest, Target};
///
/// for entry in Manifest::open("devices.yaml")?.entries() {
///     println!("{} needs {}", entry.location(), entry.path(Target::Hw).display());
/// }
/// # Ok::<(), xclhost::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct ManifestEntry {
    pub(super) location: Location,
    pub(super) selector: Selector,
    /// Where the path in `xclbin` starts from.
    directory: PathBuf,
    xclbin: String,
    /// Where the key `xclbin` is.
    pub(super) xclbin_location: Location,
    /// By target. `None` stands for every target.
    pub(super) pins: BTreeMap<Option<Target>, Pin>,
    /// The kernels that the image must have.
    pub(super) kernels: Vec<(String, Location)>,
}

/// A hash that the image must have.
#[derive(Clone, Debug)]
pub(super) struct Pin {
    /// As it was typed.
    pub sha256: String,
    pub key_location: Location,
    pub value_location: Location,
}

impl ManifestEntry {
    pub(super) fn new(node: &Node, manifest: &Path) -> Result<Self> {
        let fields = node.fields(&KEYS, "xclbin: kernels.xclbin")?;
        let xclbin = fields.required("xclbin")?;
        let (directory, path) = xclbin.path(manifest)?;
        let kernel = |item: yaml::Entry| Ok((item.text()?.to_owned(), item.node.location));
        Ok(Self {
            location: node.location.clone(),
            selector: fields.optional("select", Selector::new)?.unwrap_or_default(),
            directory,
            xclbin: path.to_owned(),
            xclbin_location: xclbin.location.clone(),
            pins: fields.optional("sha256", pins)?.unwrap_or_default(),
            kernels: fields
                .entry("kernels")
                .into_iter()
                .flat_map(yaml::Entry::items)
                .map(kernel)
                .collect::<Result<_>>()?,
        })
    }

    /// Where the entry is, as `file:line:column`.
    pub fn location(&self) -> String {
        self.location.to_string()
    }

    /// The path of its image, with `target` in place of any `{target}`.
    pub fn path(&self, target: Target) -> PathBuf {
        self.directory.join(self.xclbin.replace(TARGET, target.name()))
    }

    /// Whether its path has `{target}` in it.
    pub fn depends_on_target(&self) -> bool {
        self.xclbin.contains(TARGET)
    }

    /// Reads the image at [`Self::path`]. An error says where the manifest names it.
    pub fn open(&self, target: Target) -> Result<Xclbin> {
        Xclbin::open(self.path(target)).map_err(|e| e.about(&self.xclbin_location))
    }

    /// The index of the emulated card that it selects, if it selects one in particular.
    pub fn emulated_index(&self) -> Option<usize> {
        self.selector.emulated_index()
    }

    pub(super) fn read(&self, target: Target) -> Result<Loadable> {
        Loadable::new(&self.open(target)?).map_err(|e| e.about(&self.xclbin_location))
    }

    /// Checks the target, hash and kernels of the copy that will be loaded, and not of the file, which may change.
    pub(super) fn check(&self, loadable: &Loadable, emulation: Option<Target>) -> Result<()> {
        let xclbin = &loadable.xclbin;
        let (image, target) = (xclbin.name().to_owned(), xclbin.target());
        fit::check_target(xclbin, emulation).map_err(|e| e.about(&self.xclbin_location))?;
        if let Some(pin) = self.pins.get(&None).or(self.pins.get(&Some(target))) {
            let (pinned, actual) = (pin.sha256.to_ascii_lowercase(), loadable.sha256().to_owned());
            if pinned != actual {
                return Err(pin.value_location.error(ManifestError::HashDiffers { image, pinned, actual }));
            }
        } else if let Some(other) = self.pins.values().next() {
            return Err(other.key_location.error(ManifestError::TargetNotPinned { image, target }));
        }
        if let Some((kernel, location)) = self.kernels.iter().find(|(kernel, _)| xclbin.kernel(kernel).is_none()) {
            let known = xclbin.kernels().iter().map(|kernel| kernel.name.clone()).collect();
            return Err(location.error(ManifestError::MissingKernel { image, kernel: kernel.clone(), known }));
        }
        Ok(())
    }
}

/// Reads `sha256`, which is one hash or a map from targets to hashes.
fn pins(given: &yaml::Entry) -> Result<BTreeMap<Option<Target>, Pin>> {
    let pin = |entry: &yaml::Entry| {
        let is_hash = |text: &str| text.len() == 64 && text.bytes().all(|digit| digit.is_ascii_hexdigit());
        let wanted = "64 hex digits; remove it, and `xclhost pin` writes the right one";
        let sha256 = entry.parsed(wanted, |text| is_hash(text).then(|| text.to_owned()))?;
        Ok(Pin { sha256, key_location: entry.location.clone(), value_location: entry.node.location.clone() })
    };
    let Value::Map(by_target) = &given.node.value else { return Ok(BTreeMap::from([(None, pin(given)?)])) };
    let mut pins = BTreeMap::new();
    for entry in by_target {
        let target: Target = entry.key.parse().map_err(|e: Error| e.about(&entry.location))?;
        if pins.insert(Some(target), pin(entry)?).is_some() {
            return Err(entry.location.error(ManifestError::RepeatedKey { key: target.to_string() }));
        }
    }
    if pins.is_empty() {
        return Err(given.location.error(ManifestError::NoValue { key: given.key.clone() }));
    }
    Ok(pins)
}
