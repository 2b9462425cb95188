//! The emulated cards that a manifest needs.

use xclhost_base::platform::Platform;
use xclhost_base::{Result, bail, platform};

use super::Manifest;
use crate::Target;

/// The mode that the manifest's images call for, if it names an emulation image outright.
pub fn implied_emulation(manifest: &Manifest) -> Option<Target> {
    let literal = manifest.entries.iter().filter(|entry| entry.is_literal());
    literal
        .filter_map(|entry| entry.open(Target::Hw).ok())
        .map(|xclbin| xclbin.target())
        .find(|&target| target != Target::Hw)
}

/// A card for each entry, of its image's platform and at its index, and `at_least` in all.
pub fn emulated_cards(manifest: &Manifest, mode: Target, at_least: usize) -> Result<Vec<Platform>> {
    let mut wanted = Vec::new();
    for entry in &manifest.entries {
        let (place, xclbin) = (&entry.place, entry.open(mode)?);
        let index = entry.selector.emulated_index();
        if let Some(index) = index.filter(|&index| index >= platform::MAX_EMULATED) {
            bail!(
                Input,
                "{place}: there is no emulated card {index}, since there can be only {}",
                platform::MAX_EMULATED
            );
        }
        wanted.push((index, Platform::for_image(xclbin.platform())?));
    }
    let filler =
        wanted.first().map_or_else(|| Platform::named(platform::DEFAULT), |(_, platform)| Ok(platform.clone()))?;
    let count =
        wanted.iter().filter_map(|(index, _)| Some(index.as_ref()? + 1)).fold(wanted.len().max(at_least), usize::max);
    let mut cards = vec![None; count];
    wanted.sort_by_key(|(index, _)| index.is_none());
    for (index, platform) in wanted {
        if let Some(position) = index.or_else(|| cards.iter().position(Option::is_none)) {
            cards[position] = Some(platform);
        }
    }
    Ok(cards.into_iter().map(|card| card.unwrap_or_else(|| filler.clone())).collect())
}
