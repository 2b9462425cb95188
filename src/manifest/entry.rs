//! One entry under `cards`: which cards, which image, and what must be true of it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use xclhost_base::{About, Result, text};
use xclhost_xclbin::Xclbin;
use xclhost_xclbin::loadable::Loadable;

use super::select::Selector;
use super::yaml::{self, Node, Place, Value};
use crate::Target;
use crate::device::fit;

pub(super) const KEYS: [&str; 4] = ["select", "xclbin", "sha256", "kernels"];
pub(super) const TARGET: &str = "{target}";

#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub place: Place,
    pub selector: Selector,
    directory: PathBuf,
    xclbin: String,
    /// The key `xclbin`.
    pub xclbin_place: Place,
    /// `None` stands for every target.
    pub pins: BTreeMap<Option<Target>, Pin>,
    pub kernels: Vec<(String, Place)>,
}

#[derive(Clone, Debug)]
pub(super) struct Pin {
    /// As it was typed.
    pub sha256: String,
    pub key: Place,
    pub place: Place,
}

impl Entry {
    pub fn new(node: &Node, manifest: &Path) -> Result<Self> {
        let fields = node.fields(&KEYS, "xclbin: kernels.xclbin")?;
        let xclbin = fields.required("xclbin")?;
        let (directory, path) = xclbin.path(manifest)?;
        let kernel = |item: yaml::Entry| Ok((item.text()?.to_owned(), item.node.place));
        Ok(Self {
            place: node.place.clone(),
            selector: fields.optional("select", Selector::new)?.unwrap_or_default(),
            directory,
            xclbin: path.to_owned(),
            xclbin_place: xclbin.place.clone(),
            pins: fields.optional("sha256", pins)?.unwrap_or_default(),
            kernels: fields
                .entry("kernels")
                .into_iter()
                .flat_map(yaml::Entry::items)
                .map(kernel)
                .collect::<Result<_>>()?,
        })
    }

    /// Whether the entry names one file, whatever the target.
    pub fn is_literal(&self) -> bool {
        !self.xclbin.contains(TARGET)
    }

    pub fn path(&self, target: Target) -> PathBuf {
        self.directory.join(self.xclbin.replace(TARGET, target.name()))
    }

    pub fn open(&self, target: Target) -> Result<Xclbin> {
        Xclbin::open(self.path(target)).map_err(|e| e.about(&self.xclbin_place))
    }

    pub fn read(&self, target: Target) -> Result<Loadable> {
        Loadable::new(&self.open(target)?).map_err(|e| e.about(&self.xclbin_place))
    }

    /// Checks the very bytes that will be loaded.
    pub fn check(&self, image: &Loadable, emulation: Option<Target>) -> Result<()> {
        let (name, xclbin, target) = (image.xclbin.name(), &image.xclbin, image.xclbin.target());
        fit::check_target(xclbin, emulation).map_err(|e| e.about(&self.xclbin_place))?;
        match (self.pins.get(&None).or(self.pins.get(&Some(target))), self.pins.values().next()) {
            (Some(pin), _) if !pin.sha256.eq_ignore_ascii_case(image.sha256()) => {
                return Err(pin.place.error(format_args!(
                    "{name} is not the pinned image\n  pinned: {}\n  actual: {}\nRestore the file, or run `xclhost pin` if the new one is meant.",
                    pin.sha256.to_ascii_lowercase(),
                    image.sha256()
                )));
            }
            (None, Some(other)) => {
                return Err(other.key.error(format_args!(
                    "`sha256` pins other targets but not {target}; if {name} is the right image, run `xclhost pin`"
                )));
            }
            _ => {}
        }
        if let Some((missing, place)) = self.kernels.iter().find(|(kernel, _)| xclbin.kernel(kernel).is_none()) {
            let known = text::alternatives(missing, xclbin.kernels().iter().map(|kernel| kernel.name.as_str()));
            return Err(place.error(format_args!("{name} has no kernel `{missing}`; {known}")));
        }
        Ok(())
    }
}

fn pins(given: &yaml::Entry) -> Result<BTreeMap<Option<Target>, Pin>> {
    let pin = |entry: &yaml::Entry| {
        let is_hash = |text: &str| text.len() == 64 && text.bytes().all(|digit| digit.is_ascii_hexdigit());
        let wanted = "64 hex digits; remove it, and `xclhost pin` writes the right one";
        let sha256 = entry.parsed(wanted, |text| is_hash(text).then(|| text.to_owned()))?;
        Ok(Pin { sha256, key: entry.place.clone(), place: entry.node.place.clone() })
    };
    let Value::Map(by_target) = &given.node.value else { return Ok(BTreeMap::from([(None, pin(given)?)])) };
    let mut pins = BTreeMap::new();
    for entry in by_target {
        let target: Target = entry.key.parse().map_err(|e: crate::Error| e.about(&entry.place))?;
        if pins.insert(Some(target), pin(entry)?).is_some() {
            return Err(entry.place.error(format_args!("`{target}` is given twice here; keep one")));
        }
    }
    if pins.is_empty() { Err(given.place.error("`sha256` has no value; give one, or remove it")) } else { Ok(pins) }
}
