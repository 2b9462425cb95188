//! Finds kernels by name, on cards first and then in source.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use super::unit::Unit;
use super::{Kernel, Source};
use crate::device::{Device, Image};
use crate::error::{Result, bail};
use crate::opencl::{DeviceKind, HOW_TO_INSTALL};
use crate::support::{lock, text};
use crate::xclbin::Xclbin;
use crate::xclbin::loadable::Loadable;

/// Programmed cards, and the source to fall back on when none of them has a kernel.
///
/// [`Manifest::apply`](crate::Manifest::apply) makes one, or it can be put together by hand.
#[derive(Default)]
pub struct Devices {
    images: Vec<Arc<Image>>,
    fallbacks: BTreeMap<String, Source>,
    only: Option<DeviceKind>,
    /// Source builds, so that each is compiled and announced once.
    built: Mutex<BTreeMap<String, Kernel>>,
}

impl Devices {
    /// No cards and no fallbacks.
    pub fn new() -> Self {
        Self::default()
    }

    /// Programs a card, and makes its kernels available. To change the card's image, first drop
    /// the kernels, slots and buffers that came from the old one.
    pub fn load(&mut self, card: &Device, xclbin: &Xclbin) -> Result<()> {
        self.load_checked(card, &Loadable::new(xclbin)?)
    }

    pub(crate) fn load_checked(&mut self, card: &Device, loadable: &Loadable) -> Result<()> {
        card.check_fit(&loadable.xclbin)?;
        // XRT takes a new image only once the old one is let go. If something else still uses the
        // old one, the load is refused, and then we keep it too.
        let stays = |old: &Arc<Image>| old.xclbin.uuid() == loadable.xclbin.uuid() || Arc::strong_count(old) > 1;
        self.images.retain(|old| old.card != *card || stays(old));
        let image = card.load(loadable)?;
        self.images.retain(|old| old.card != *card);
        self.images.push(image);
        self.images.sort_by_key(|image| image.card.index());
        Ok(())
    }

    /// Gives OpenCL C to build for the GPUs, or else the CPU, if no card has `kernel`.
    pub fn add_fallback(&mut self, kernel: &str, source: Source) {
        lock(&self.built).remove(kernel);
        self.fallbacks.insert(kernel.to_owned(), source);
    }

    /// Looks for kernels on one kind of device only. [`DeviceKind::Card`] forbids any fallback.
    pub fn use_only(&mut self, kind: DeviceKind) {
        lock(&self.built).clear();
        self.only = Some(kind);
    }

    /// Finds a kernel on every card that has it. `name:{unit1,unit2}` chooses compute units.
    ///
    /// If no card has it, its fallback is built for every GPU, or failing that every CPU device.
    /// That is announced as a warning in the log, or on standard error if nothing logs warnings.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let (name, chosen) = split(name)?;
        let images: Vec<_> = self
            .images
            .iter()
            .filter(|image| self.allows(DeviceKind::Card) && image.xclbin.kernel(name).is_some())
            .collect();
        if images.is_empty() {
            return self.build(name);
        }
        let range = self.fallbacks.get(name).and_then(|source| source.range.clone());
        let (mut units, mut known) = (Vec::new(), Vec::new());
        for (image, kernel) in images.into_iter().filter_map(|image| Some((image, image.xclbin.kernel(name)?))) {
            for unit in &kernel.compute_units {
                known.push(unit.name.as_str());
                if chosen.is_empty() || chosen.contains(&unit.name.as_str()) {
                    units.push(Unit::on_card(image, kernel, unit, range.clone())?);
                }
            }
        }
        known.sort_unstable();
        known.dedup();
        if let Some(missing) = chosen.iter().find(|unit| !known.contains(unit)) {
            bail!(
                NoKernel,
                "the kernel `{name}` has no compute unit `{missing}`; {}",
                text::alternatives(missing, known)
            );
        }
        Kernel::new(name, units)
    }

    fn allows(&self, kind: DeviceKind) -> bool {
        self.only.is_none_or(|only| only == kind)
    }

    fn build(&self, name: &str) -> Result<Kernel> {
        let Some(source) = self.fallbacks.get(name) else {
            let on_cards =
                self.images.iter().filter(|_| self.allows(DeviceKind::Card)).flat_map(|image| image.xclbin.kernels());
            let known: std::collections::BTreeSet<&str> =
                on_cards.map(|kernel| &kernel.name).chain(self.fallbacks.keys()).map(String::as_str).collect();
            let lacking = match self.only {
                Some(DeviceKind::Card) => format!("no card has the kernel `{name}`"),
                Some(kind) => format!("the kernel `{name}` has no fallback source to build for a {kind}"),
                None => format!("no card has the kernel `{name}`, and it has no fallback"),
            };
            bail!(
                NoKernel,
                "{lacking}{}",
                if known.is_empty() { String::new() } else { format!("; {}", text::alternatives(name, known)) }
            );
        };
        if self.only == Some(DeviceKind::Card) {
            bail!(NoKernel, "no card has the kernel `{name}`, and falling back to {} is forbidden", source.name);
        }
        let mut built = lock(&self.built);
        if let Some(kernel) = built.get(name) {
            return Ok(kernel.clone());
        }
        let mut devices = Device::all()?;
        devices.retain(|device| device.kind() != DeviceKind::Card && self.allows(device.kind()));
        let Some(best) = devices.first().cloned() else {
            let wanted = self.only.map_or_else(|| "gpu or cpu".to_owned(), |kind| kind.to_string());
            bail!(Environment, "there is no OpenCL {wanted} device to build `{name}` for; {HOW_TO_INSTALL}");
        };
        let units = devices
            .iter()
            .filter(|device| device.kind() == best.kind())
            .map(|device| Unit::from_source(device, name, source));
        let kernel = Kernel::new(name, units.collect::<Result<_>>()?)?;
        if self.only.is_none() {
            announce(&format!("no card has the kernel `{name}`; falling back to {} on {best:?}", source.name));
        }
        Ok(built.entry(name.to_owned()).or_insert(kernel).clone())
    }
}

impl std::fmt::Debug for Devices {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let cards: Vec<_> = self.images.iter().map(|image| (&image.card, image.xclbin.name())).collect();
        f.debug_struct("Devices").field("cards", &cards).field("fallbacks", &self.fallbacks.keys()).finish()
    }
}

/// Someone who believes that they are measuring a card must hear that they are not.
fn announce(message: &str) {
    let message = text::printable(message);
    if log::log_enabled!(log::Level::Warn) {
        log::warn!("{message}");
    } else {
        let _ = std::io::Write::write_all(&mut std::io::stderr(), format!("xclhost: {message}\n").as_bytes());
    }
}

/// Splits `kernel:{unit1,unit2}`.
fn split(name: &str) -> Result<(&str, Vec<&str>)> {
    let Some((kernel, units)) = name.split_once(':') else { return Ok((name, Vec::new())) };
    let units = units.trim().strip_prefix('{').and_then(|units| units.strip_suffix('}'));
    match units.map(|units| units.split(',').map(str::trim).collect::<Vec<_>>()) {
        Some(units) if !units.contains(&"") => Ok((kernel.trim(), units)),
        _ => bail!(Input, "`{name}` should be `kernel` or `kernel:{{unit1,unit2}}`"),
    }
}
