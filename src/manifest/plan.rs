//! Works out what each card shall hold, with every check made before any card changes.

use std::sync::Arc;

use super::Manifest;
use super::entry::Entry;
use super::select::{self, Want};
use crate::Target;
use crate::device::{self, Device, fit};
use crate::error::{Error, Result, bail, error};
use crate::opencl::DeviceKind;
use crate::runtime::{Devices, Source};
use crate::support::text;
use crate::xclbin::Xclbin;
use crate::xclbin::loadable::Loadable;

/// What applying a manifest will do.
pub struct Plan {
    /// One for each card that the manifest covers, in the cards' order.
    pub steps: Vec<Step>,
    fallbacks: Vec<(String, Source)>,
}

/// What will happen to one card.
pub struct Step {
    /// The card.
    pub card: Device,
    /// Whether it holds the image already.
    pub keeps: bool,
    image: Arc<Loadable>,
}

impl Step {
    /// The image that the card will hold.
    pub fn xclbin(&self) -> &Xclbin {
        &self.image.xclbin
    }
}

impl Plan {
    /// Checks the manifest against the files and the cards, and touches no card.
    pub fn new(manifest: &Manifest) -> Result<Self> {
        let cards = Device::of_kind(DeviceKind::Card)?;
        let mut plan = Self::without_cards(manifest)?;
        // A machine with no cards needs no images, so they need not even have been built.
        if !cards.is_empty() || plan.fallbacks.is_empty() {
            plan.steps = steps(manifest, &cards).map_err(|e| e.about(manifest.path.display()))?;
        }
        Ok(plan)
    }

    /// The manifest's fallbacks alone.
    pub fn without_cards(manifest: &Manifest) -> Result<Self> {
        Ok(Self { steps: Vec::new(), fallbacks: manifest.sources().map_err(|e| e.about(manifest.path.display()))? })
    }

    /// Programs the cards, one at a time.
    pub fn apply(&self) -> Result<Devices> {
        let mut devices = Devices::new();
        for (done, step) in self.steps.iter().enumerate() {
            devices.load_checked(&step.card, &step.image).map_err(|e| {
                let changed: Vec<String> =
                    self.steps[..done].iter().filter(|step| !step.keeps).map(|step| step.card.to_string()).collect();
                if changed.is_empty() { e } else { e.about(format_args!("after programming {}", text::list(changed))) }
            })?;
        }
        for (kernel, source) in &self.fallbacks {
            devices.add_fallback(kernel, source.clone());
        }
        Ok(devices)
    }
}

/// Why a manifest that was left to its fallbacks programs no card.
pub fn nothing_to_program(manifest: &Manifest) -> Error {
    let cause = if manifest.entries.is_empty() {
        error!(Input, "the manifest has no `cards`")
    } else {
        match Device::of_kind(DeviceKind::Card).map(|cards| cards.first().cloned()) {
            Ok(Some(card)) => error!(Device, "no entry under `cards` suits this machine's cards, such as {card:?}"),
            Ok(None) => device::no_cards(),
            Err(cause) => cause,
        }
    };
    cause.about(manifest.path.display())
}

fn steps(manifest: &Manifest, cards: &[Device]) -> Result<Vec<Step>> {
    let emulation = Target::emulation()?;
    let target = emulation.unwrap_or(Target::Hw);
    let mut images = Vec::new();
    for (number, entry) in manifest.entries.iter().enumerate() {
        // With no card, that is the thing to say, and not that nobody has built its image.
        if !cards.is_empty() || entry.path(target).exists() {
            let image =
                entry.image(target).and_then(|image| fit::check_target(&image.xclbin, emulation).map(|()| image));
            images.push(Arc::new(image.map_err(|e| e.about(format_args!("cards[{number}]")))?));
        }
    }
    if cards.is_empty() {
        return Err(device::no_cards());
    }

    let want = |(entry, image): (&Entry, &Arc<Loadable>)| Want {
        cards: (0..cards.len())
            .filter(|&card| entry.selector.matches(&cards[card]) && fit::check(&image.xclbin, &cards[card]).is_ok())
            .collect(),
        takes_spares: !entry.selector.is_exact(),
    };
    let wants: Vec<Want> = manifest.entries.iter().zip(&images).map(want).collect();
    let owners = select::assign(&wants, cards.len());
    for (number, entry) in manifest.entries.iter().enumerate().filter(|(number, _)| !owners.contains(&Some(*number))) {
        let xclbin = &images[number].xclbin;
        if !(wants[number].cards.is_empty() && manifest.can_fall_back(entry, xclbin)) {
            let rivals = wants[number]
                .cards
                .iter()
                .filter_map(|&card| Some(format!("{} goes to cards[{}]", cards[card], owners[card]?)));
            explain_unplaced(entry, xclbin, cards, rivals.collect())
                .map_err(|e| e.about(format_args!("cards[{number}]")))?;
        }
    }

    let step = |(card, owner): (&Device, usize)| {
        let image = images[owner].clone();
        card.check_load(&image.xclbin)?;
        Ok(Step { card: card.clone(), keeps: card.holds().as_deref() == Some(image.xclbin.uuid()), image })
    };
    cards.iter().zip(owners).filter_map(|(card, owner)| Some((card, owner?))).map(step).collect()
}

/// Always an error, which says why an entry got no card.
fn explain_unplaced(entry: &Entry, xclbin: &Xclbin, cards: &[Device], rivals: Vec<String>) -> Result<()> {
    let more = if cards[0].emulation().is_some() { ", or emulate more with --cards" } else { "" };
    if !rivals.is_empty() {
        if entry.selector.is_exact() && rivals.len() == 1 {
            bail!(
                Input,
                "two entries claim one card, which holds one image: {}; remove an entry or change its `select`",
                rivals[0]
            );
        }
        bail!(Device, "no card is left for {}: {}; remove an entry{more}", xclbin.name(), text::list(rivals));
    }
    for card in cards.iter().filter(|card| entry.selector.matches(card)) {
        fit::check(xclbin, card)?;
    }
    let present = cards.iter().map(|card| format!("{card} ({}, {})", card.bdf().unwrap_or("no address"), card.name()));
    bail!(
        Device,
        "no card matches `select: {}`; this machine has {}; change `select`{more}",
        entry.selector,
        text::list(present)
    )
}
