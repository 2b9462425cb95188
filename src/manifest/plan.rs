//! Works out what each card shall hold, with every check made before any card changes.

use std::collections::HashMap;
use std::sync::Arc;

use xclhost_base::{About, Error, Result, error, text};
use xclhost_xclbin::Xclbin;
use xclhost_xclbin::loadable::Loadable;

use super::Manifest;
use super::assign::{Want, assign};
use super::entry::Entry;
use super::select::Selector;
use crate::device::{Change, Device, Step, fit};
use crate::opencl::DeviceKind;
use crate::runtime::{Devices, Source};
use crate::{Target, device};

/// What may be done to a card.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Program it unless it holds its image.
    Apply,
    /// Program it even then.
    Force,
    /// Never program it.
    Attach,
    /// Do not even look at it.
    FallbacksOnly,
}

/// A manifest whose files have been read and checked.
pub struct Plan<'a> {
    manifest: &'a Manifest,
    mode: Mode,
    cards: Vec<Device>,
    /// One for each entry, or none if there are no cards.
    images: Vec<Arc<Loadable>>,
    sources: Vec<Source>,
}

impl<'a> Plan<'a> {
    /// Reads the files, and touches no card.
    pub fn new(manifest: &'a Manifest, mode: Mode) -> Result<Self> {
        let sources = manifest.fallbacks.values().map(|fallback| fallback.read()).collect::<Result<Vec<_>>>()?;
        let cards = if mode == Mode::FallbacksOnly { Vec::new() } else { Device::of_kind(DeviceKind::Card)? };
        let mut plan = Self { manifest, mode, cards, images: Vec::new(), sources };
        // A machine with no cards needs no images, so they need not even have been built.
        if mode == Mode::FallbacksOnly || (plan.cards.is_empty() && !plan.sources.is_empty()) {
            return Ok(plan);
        }
        let emulation = Target::emulation()?;
        let target = emulation.unwrap_or(Target::Hw);
        let mut read = HashMap::new();
        // With no card, that is the thing to say, and not that nobody has built its image.
        for entry in manifest.entries.iter().filter(|entry| !plan.cards.is_empty() || entry.path(target).exists()) {
            let image = read.remove(&entry.path(target)).map_or_else(|| entry.read(target).map(Arc::new), Ok)?;
            entry.check(&image, emulation)?;
            read.insert(entry.path(target), image.clone());
            plan.images.push(image);
        }
        if plan.cards.is_empty() { Err(device::no_cards().about(manifest.path.display())) } else { Ok(plan) }
    }

    /// What would happen to each card that the manifest covers, as the cards are now.
    pub fn steps(&self) -> Result<Vec<Step>> {
        let entries = &self.manifest.entries[..self.images.len()];
        let want = |(entry, image): (&Entry, &Arc<Loadable>)| {
            let mut want = want(&entry.selector, &image.xclbin, &self.cards);
            if self.mode == Mode::Attach {
                // An emulated card is this process's own and starts empty, so there is nothing to disturb.
                let is_own_and_empty =
                    |card: &Device| card.node().is_none() && card.emulation().is_some() && card.holds().is_none();
                want.cards.retain(|card| want.holding.contains(card) || is_own_and_empty(&self.cards[*card]));
            }
            want
        };
        let wants: Vec<Want> = entries.iter().zip(&self.images).map(want).collect();
        let owners = assign(&wants, self.cards.len());
        // A node's manifest may name cards that a batch system has given to other tasks.
        let has_a_part = std::env::var_os(device::CARDS_VARIABLE).is_some() && owners.iter().any(Option::is_some);
        for (number, entry) in entries.iter().enumerate().filter(|(number, _)| !owners.contains(&Some(*number))) {
            if has_a_part && !self.cards.iter().any(|card| entry.selector.matches(card)) {
                continue;
            }
            let rival = |&card: &usize| {
                Some(format!("{} goes to the entry at {}", self.cards[card], entries[owners[card]?].place))
            };
            let rivals = wants[number].cards.iter().filter_map(rival).collect();
            if let Some(cause) = self.why_unplaced(entry, &self.images[number].xclbin, rivals) {
                return Err(cause.about(&entry.place));
            }
        }

        let step = |(card, owner): (usize, usize)| {
            let (selector, card, holding) =
                (&entries[owner].selector, &self.cards[card], wants[owner].holding.contains(&card));
            let why = match (holding, *selector == Selector::default()) {
                (true, _) if self.mode == Mode::Force => "--force".to_owned(),
                (true, _) => "it holds the image".to_owned(),
                (false, true) => "the image fits".to_owned(),
                (false, false) => format!("select {selector}"),
            };
            Step::new(card, self.images[owner].clone(), self.mode == Mode::Force, format!("cards[{owner}]: {why}"))
        };
        let steps: Vec<Step> =
            owners.iter().enumerate().filter_map(|(card, owner)| Some((card, (*owner)?))).map(step).collect();
        match steps.iter().find(|step| self.mode == Mode::Attach && !step.keeps && step.card.node().is_some()) {
            Some(step) => Err(error!(Busy, "{} is being reprogrammed; try again", step.card.label())),
            None => Ok(steps),
        }
    }

    /// Why an entry got no card, unless its fallbacks make up for that.
    fn why_unplaced(&self, entry: &Entry, xclbin: &Xclbin, rivals: Vec<String>) -> Option<Error> {
        let more = if self.cards[0].emulation().is_some() { ", or emulate more with --cards" } else { "" };
        if entry.selector.is_exact() && rivals.len() == 1 {
            let rival = &rivals[0];
            return Some(error!(
                Input,
                "two entries claim one card, which holds one image: {rival}; remove an entry or change its `select`"
            ));
        }
        if !rivals.is_empty() {
            return Some(error!(
                Device,
                "no card is left for {}: {}; remove an entry{more}",
                xclbin.name(),
                text::list(rivals)
            ));
        }
        let selected = || self.cards.iter().filter(|card| entry.selector.matches(card));
        if selected().any(|card| fit::check(xclbin, card).is_ok()) {
            let held = selected()
                .map(|card| format!("{} holds {}", card.label(), card.holds().as_deref().unwrap_or("nothing")));
            return Some(error!(
                Device,
                "no card holds {} ({}), and attaching never programs one: {}; run `xclhost program` on the manifest first",
                xclbin.name(),
                xclbin.uuid(),
                text::list(held)
            ));
        }
        if self.manifest.can_fall_back(entry, xclbin) {
            return None;
        }
        let mut causes: Vec<String> =
            selected().filter_map(|card| Some(fit::check(xclbin, card).err()?.to_string())).collect();
        if causes.is_empty() {
            let present = self
                .cards
                .iter()
                .map(|card| format!("{card} ({}, {})", card.bdf().unwrap_or("no address"), card.shell()));
            causes.push(format!(
                "no card matches `select: {}`; this machine has {}; change `select`{more}",
                entry.selector,
                text::list(present)
            ));
        }
        let unlisted = if self.cards[0].node().is_some() { device::unlisted_cards(&self.cards) } else { Vec::new() };
        causes.extend(
            unlisted
                .into_iter()
                .filter_map(|card| Some(format!("the card at {} cannot be used: {}", card.bdf, card.problem?))),
        );
        Some(error!(Device, "{}", causes.join("\n")))
    }

    /// Programs the cards, one at a time, and says what was done.
    pub fn apply(&self, progress: Option<&dyn Fn(&str)>) -> Result<(Devices, Vec<Step>)> {
        let source = std::path::absolute(&self.manifest.path).unwrap_or_default().display().to_string();
        let plain = Change::new(&source);
        let changed = Change { wait: self.manifest.wait, progress: progress.unwrap_or(plain.progress), ..plain }
            .make(|| self.steps())?;
        for Step { card, .. } in
            changed.steps.iter().filter(|step| !step.keeps && fit::is_for_another_model(step.xclbin(), &step.card))
        {
            log::warn!(
                "the driver took the image on {card}, but going by their names it was built for another card than {}",
                card.shell()
            );
        }
        let mut devices = Devices::new();
        devices.add_cards(&changed);
        for ((kernel, fallback), source) in self.manifest.fallbacks.iter().zip(&self.sources) {
            devices.add_fallback(kernel, source.clone());
            fallback.elementwise.iter().for_each(|count| devices.declare_elementwise(kernel, count));
        }
        Ok((devices, changed.steps))
    }

    /// Builds the fallbacks that would take over from what `serving` has now, to see that they compile.
    pub(super) fn check_fallbacks(&self, serving: &Devices) -> Result<()> {
        if self.sources.is_empty() {
            return Ok(());
        }
        let steps = self.steps()?;
        for (kernel, source) in self.manifest.fallbacks.keys().zip(&self.sources) {
            let will_be_on_card = steps.iter().any(|step| step.xclbin().kernel(kernel).is_some());
            serving.check_new_fallback(kernel, source, will_be_on_card)?;
        }
        Ok(())
    }

    /// The hashes of every image and source that has this kernel, whichever cards get them.
    pub fn hashes(&self, kernel: &str) -> Vec<String> {
        let images = self.images.iter().filter(|image| image.xclbin.kernel(kernel).is_some());
        let sources = self.manifest.fallbacks.keys().zip(&self.sources).filter(|(name, _)| *name == kernel);
        images.map(|image| image.sha256().to_owned()).chain(sources.map(|(_, source)| source.hash())).collect()
    }

    /// An error if the manifest is left to its fallbacks, and so would use no card.
    pub fn require_cards(&self) -> Result<()> {
        let cause = match self.cards.first() {
            _ if !self.steps()?.is_empty() => return Ok(()),
            _ if self.manifest.entries.is_empty() => error!(Input, "the manifest has no `cards`"),
            None => device::no_cards(),
            Some(card) => fit::check(&self.images[0].xclbin, card).err().unwrap_or_else(|| {
                error!(Device, "no entry under `cards` selects this machine's cards, such as {card:?}")
            }),
        };
        Err(cause.about(self.manifest.path.display()))
    }
}

/// The cards that an image could go on.
pub(super) fn want(selector: &Selector, xclbin: &Xclbin, all: &[Device]) -> Want {
    let suits = |&card: &usize| selector.matches(&all[card]) && fit::check(xclbin, &all[card]).is_ok();
    let mut cards: Vec<usize> = (0..all.len()).filter(suits).collect();
    // Names cannot rule a card out, but where some cards have the right name, those are meant.
    if !cards.iter().all(|&card| fit::is_for_another_model(xclbin, &all[card])) {
        cards.retain(|&card| !fit::is_for_another_model(xclbin, &all[card]));
    }
    let holding = cards.iter().copied().filter(|&card| all[card].holds().as_deref() == Some(xclbin.uuid())).collect();
    Want { cards, holding, takes_spares: !selector.is_exact() }
}
