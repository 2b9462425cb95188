//! Finds kernels by name, on cards first and then in source.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};

use xclhost_base::{Result, bail, lock};
use xclhost_xclbin::Xclbin;
use xclhost_xclbin::loadable::Loadable;

use super::error::KernelError;
use super::kernel::Kernel;
use super::source::Source;
use super::unit::{Superseded, Unit};
use super::warning::announce;
use crate::device::{Change, Changed, CurrentImage, Device, Image, Step};
use crate::opencl::DeviceKind;

/// Programmed cards, and the source to fall back on when none of them has a kernel.
///
/// [`Manifest::apply`](crate::Manifest::apply) makes one, or it can be put together by hand. Its
/// cards are locked against other processes' reprogramming until it, and all that came from it, is
/// dropped; from XRT 2.23 on, until the process ends. If this process reprograms one, lookups wait for
/// that and then find the new kernels.
///
/// ```
/// # let devices = include!(concat!(env!("CARGO_MANIFEST_DIR"), "/host_tests/fixtures/examples/devices.rs"));
/// use xclhost::{Devices, NdRange, Source};
///
/// let text = "kernel void squares(global uint *out, uint n) { uint i = get_global_id(0); out[i] = i * i; }";
/// let mut devices = Devices::new();
/// devices.add_fallback("squares", Source::new("squares.cl", text).range(NdRange::from_argument("n", 1)));
///
/// let mut slot = devices.kernel("squares")?.slot()?;
/// let mut out = slot.output::<u32>("out", 4)?;
/// slot.run((&mut out, 4))?;
/// assert_eq!(*out.read()?, [0, 1, 4, 9]);
/// # Ok::<(), xclhost::Error>(())
/// ```
#[derive(Default)]
pub struct Devices(Mutex<Contents>);

#[derive(Default)]
struct Contents {
    /// What each card holds now, by the card's index.
    cards: BTreeMap<usize, Arc<CurrentImage>>,
    fallbacks: BTreeMap<String, Source>,
    /// For each elementwise kernel, the argument that counts its elements.
    counts: BTreeMap<String, String>,
    only: Option<DeviceKind>,
    /// Source builds, so that each is compiled and announced once.
    built: BTreeMap<String, Kernel>,
    superseded: Superseded,
}

impl Devices {
    /// No cards and no fallbacks.
    pub fn new() -> Self {
        Self::default()
    }

    /// Programs a card, and makes its kernels available. If this process has another image on the
    /// card, that is swapped out as [`Manifest::apply`](crate::Manifest::apply) would do it.
    pub fn load(&mut self, card: &Device, xclbin: &Xclbin) -> Result<()> {
        let image = Arc::new(Loadable::new(xclbin)?);
        card.check_fit(xclbin)?;
        let step = || Step::new(card, image.clone(), false, String::new());
        self.add_cards(&Change::new(xclbin.name()).make(|| Ok(vec![step()]))?);
        Ok(())
    }

    pub(crate) fn add_cards(&mut self, changed: &Changed) {
        lock(&self.0)
            .cards
            .extend(changed.steps.iter().map(|step| step.card().index()).zip(changed.current_images.iter().cloned()));
    }

    /// Takes the contents of what `make` gives, and holds up lookups meanwhile. If the cards or the sources differ,
    /// or a source has been built, the kernels that were looked up before become stale.
    pub(crate) fn replace(&self, make: impl FnOnce() -> Result<Self>) -> Result<()> {
        let old = &mut *lock(&self.0);
        let new = std::mem::take(&mut *lock(&make()?.0));
        if !old.cards.keys().eq(new.cards.keys())
            || (&old.fallbacks, &old.counts) != (&new.fallbacks, &new.counts)
            || !old.built.is_empty()
        {
            old.superseded.store(true, Ordering::Relaxed);
            *old = Contents { only: old.only, ..new };
        }
        Ok(())
    }

    /// Checks that `source` builds, before it becomes the fallback of `kernel`. That is skipped if a card will
    /// serve the kernel (`will_be_on_card`), or if the source is unchanged and nothing serves the kernel now.
    pub(crate) fn check_new_fallback(&self, kernel: &str, source: &Source, will_be_on_card: bool) -> Result<()> {
        let contents = lock(&self.0);
        let is_in_service = contents.built.contains_key(kernel)
            || contents.images().iter().any(|image| image.xclbin().kernel(kernel).is_some());
        let is_unchanged = contents.fallbacks.get(kernel) == Some(source);
        if (will_be_on_card && contents.allows(DeviceKind::Card)) || (is_unchanged && !is_in_service) {
            return Ok(());
        }
        let only = contents.only;
        // Lookups go on while the compiler runs.
        drop(contents);
        for device in fallback_devices(only)? {
            Unit::from_source(&device, kernel, source, &Superseded::default())?;
        }
        Ok(())
    }

    /// Gives OpenCL C to build for the GPUs, or else the CPU, if no card has `kernel`.
    pub fn add_fallback(&mut self, kernel: &str, source: Source) {
        let mut contents = lock(&self.0);
        contents.built.remove(kernel);
        contents.fallbacks.insert(kernel.to_owned(), source);
    }

    /// Promises that `kernel` computes element `i` of its outputs from element `i` of its inputs
    /// alone, whatever `i` is, and that its argument `count` says how many elements there are.
    pub fn declare_elementwise(&mut self, kernel: &str, count: &str) {
        lock(&self.0).counts.insert(kernel.to_owned(), count.to_owned());
    }

    /// Looks for kernels on one kind of device only. [`DeviceKind::Card`] forbids any fallback.
    pub fn use_only(&self, kind: DeviceKind) {
        let mut contents = lock(&self.0);
        contents.built.clear();
        contents.only = Some(kind);
    }

    /// Finds a kernel on every card that has it. `name:{unit1,unit2}` chooses compute units.
    ///
    /// If no card has it, its fallback is built for every GPU, or failing that every CPU device.
    /// That is announced as a warning in the log, or on standard error if nothing logs warnings.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let mut contents = lock(&self.0);
        let mut kernel = contents.kernel(name)?;
        kernel.count = contents.counts.get(kernel.name()).cloned();
        Ok(kernel)
    }
}

impl Contents {
    fn images(&self) -> Vec<Arc<Image>> {
        if !self.allows(DeviceKind::Card) {
            return Vec::new();
        }
        self.cards.values().filter_map(|card| card.image()).collect()
    }

    fn kernel(&mut self, name: &str) -> Result<Kernel> {
        let (name, chosen) = split(name)?;
        let images = self.images();
        if images.iter().all(|image| image.xclbin().kernel(name).is_none()) {
            return self.build(name, &images);
        }
        let fallback = self.fallbacks.get(name);
        let range = fallback.and_then(|source| source.range.clone());
        let indexing = Arc::new(fallback.map(|source| source.indexing(name)).unwrap_or_default());
        let (mut units, mut known) = (Vec::new(), Vec::new());
        for (image, kernel) in images.iter().filter_map(|image| Some((image, image.xclbin().kernel(name)?))) {
            for unit in &kernel.compute_units {
                known.push(unit.name.as_str());
                if chosen.is_empty() || chosen.contains(&unit.name.as_str()) {
                    units.push(Unit::on_card(image, kernel, unit, range.clone(), &indexing, &self.superseded)?);
                }
            }
        }
        known.sort_unstable();
        known.dedup();
        if let Some(missing) = chosen.iter().find(|unit| !known.contains(unit)) {
            bail!(KernelError::UnknownUnit {
                kernel: name.to_owned(),
                unit: (*missing).to_owned(),
                known: known.into_iter().map(str::to_owned).collect()
            });
        }
        Kernel::new(name, units)
    }

    fn allows(&self, kind: DeviceKind) -> bool {
        self.only.is_none_or(|only| only == kind)
    }

    fn build(&mut self, name: &str, images: &[Arc<Image>]) -> Result<Kernel> {
        let Some(source) = self.fallbacks.get(name) else {
            let on_cards = images.iter().flat_map(|image| image.xclbin().kernels());
            let known: BTreeSet<&String> = on_cards.map(|kernel| &kernel.name).chain(self.fallbacks.keys()).collect();
            let known = known.into_iter().cloned().collect();
            bail!(KernelError::NotFound { kernel: name.to_owned(), only: self.only, known });
        };
        if self.only == Some(DeviceKind::Card) {
            bail!(KernelError::FallbackForbidden { kernel: name.to_owned(), fallback: source.name.clone() });
        }
        if let Some(kernel) = self.built.get(name) {
            return Ok(kernel.clone());
        }
        let devices = fallback_devices(self.only)?;
        let Some(best) = devices.first().cloned() else {
            bail!(KernelError::NoFallbackDevice { kernel: name.to_owned(), only: self.only });
        };
        let units = devices.iter().map(|device| Unit::from_source(device, name, source, &self.superseded));
        let kernel = Kernel::new(name, units.collect::<Result<_>>()?)?;
        // Someone who believes that they are measuring a card must hear that they are not.
        if self.only.is_none() {
            announce(&format!("no card has the kernel `{name}`; falling back to {} on {best:?}", source.name));
        }
        Ok(self.built.entry(name.to_owned()).or_insert(kernel).clone())
    }
}

impl std::fmt::Debug for Devices {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let contents = lock(&self.0);
        let images = contents.images();
        let cards: Vec<_> = images.iter().map(|image| (&image.card, image.xclbin().name())).collect();
        f.debug_struct("Devices").field("cards", &cards).field("fallbacks", &contents.fallbacks.keys()).finish()
    }
}

/// The devices that a fallback is built for: every GPU, or failing that every CPU device.
fn fallback_devices(only: Option<DeviceKind>) -> Result<Vec<Device>> {
    let mut devices = Device::all()?;
    devices.retain(|device| device.kind() != DeviceKind::Card && only.is_none_or(|only| only == device.kind()));
    let best = devices.first().map(Device::kind);
    devices.retain(|device| Some(device.kind()) == best);
    Ok(devices)
}

/// Splits `kernel:{unit1,unit2}`.
fn split(name: &str) -> Result<(&str, Vec<&str>)> {
    let Some((kernel, units)) = name.split_once(':') else { return Ok((name, Vec::new())) };
    let units = units.trim().strip_prefix('{').and_then(|units| units.strip_suffix('}'));
    match units.map(|units| units.split(',').map(str::trim).collect::<Vec<_>>()) {
        Some(units) if !units.contains(&"") => Ok((kernel.trim(), units)),
        _ => bail!(KernelError::BadName { given: name.to_owned() }),
    }
}
