//! One entry under `cards`: which cards, which image, and what must be true of it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::select::Selector;
use super::yaml;
use crate::Target;
use crate::error::{Result, bail};
use crate::support::text;
use crate::xclbin::Xclbin;
use crate::xclbin::loadable::Loadable;

const TARGET: &str = "{target}";

#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub selector: Selector,
    directory: PathBuf,
    xclbin: String,
    /// `None` stands for every target.
    pins: BTreeMap<Option<Target>, String>,
    pub kernels: Vec<String>,
}

impl Entry {
    pub fn new(written: yaml::Card, directory: &Path) -> Result<Self> {
        if written.xclbin.trim().is_empty() {
            bail!(Input, "`xclbin` is empty; give the image's path");
        }
        let pins = match written.sha256 {
            None => BTreeMap::new(),
            Some(yaml::Pin::Always(pin)) => BTreeMap::from([(None, checked_pin(&pin)?)]),
            Some(yaml::Pin::ByTarget(pins)) if pins.is_empty() => {
                bail!(Input, "`sha256` is empty; give a hash, or remove the key")
            }
            Some(yaml::Pin::ByTarget(pins)) => pins
                .iter()
                .map(|(target, pin)| Ok((Some(target.parse()?), checked_pin(pin)?)))
                .collect::<Result<_>>()?,
        };
        let selector = Selector::new(written.select.unwrap_or_default())?;
        Ok(Self {
            selector,
            directory: directory.to_owned(),
            xclbin: written.xclbin,
            pins,
            kernels: written.kernels.unwrap_or_default(),
        })
    }

    /// Whether the entry names one file, whatever the target.
    pub fn is_literal(&self) -> bool {
        !self.xclbin.contains(TARGET)
    }

    pub fn path(&self, target: Target) -> PathBuf {
        self.directory.join(self.xclbin.replace(TARGET, target.name()))
    }

    /// Reads the image, and checks the very bytes that will be loaded.
    pub fn image(&self, target: Target) -> Result<Loadable> {
        let image = Loadable::new(&Xclbin::open(self.path(target))?)?;
        let (name, xclbin) = (image.xclbin.name(), &image.xclbin);
        if !self.pins.is_empty() {
            let actual = image.sha256();
            match self.pins.get(&None).or(self.pins.get(&Some(target))) {
                Some(pin) if pin == actual => {}
                Some(pin) => bail!(
                    Input,
                    "{name} is not the pinned image\n  pinned: {pin}\n  actual: {actual}\nRestore the file, or change `sha256` if the new one is meant."
                ),
                None => bail!(
                    Input,
                    "`sha256` pins other targets but not {target}; if {name} is the right image, add `{target}: {actual}`"
                ),
            }
        }
        if let Some(missing) = self.kernels.iter().find(|kernel| xclbin.kernel(kernel).is_none()) {
            bail!(
                Input,
                "{name} has no kernel `{missing}`; {}",
                text::alternatives(missing, xclbin.kernels().iter().map(|kernel| kernel.name.as_str()))
            );
        }
        Ok(image)
    }
}

fn checked_pin(pin: &str) -> Result<String> {
    let digits = pin.trim().to_ascii_lowercase();
    if digits.len() != 64 || hex::decode(&digits).is_err() {
        bail!(Input, "`sha256: {pin}` is not 64 hex digits; `xclhost inspect` prints an image's hash");
    }
    Ok(digits)
}
