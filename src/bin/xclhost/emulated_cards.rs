//! Chooses the emulated cards that a manifest needs.

use xclhost::{ErrorKind, Manifest, Result, Target};
use xclhost_base::platform::{self, MAX_EMULATED, Platform};
use xclhost_base::{About, Cause};

/// The emulation mode of the first image that the manifest names without `{target}`, and that is for emulation.
pub fn implied_mode(manifest: &Manifest) -> Option<Target> {
    let fixed = manifest.entries().iter().filter(|entry| !entry.depends_on_target());
    fixed
        .filter_map(|entry| entry.open(Target::Hw).ok())
        .map(|xclbin| xclbin.target())
        .find(|&target| target != Target::Hw)
}

/// The platform of each card to emulate. Each entry gets a card of its image's platform, at the index that it selects
/// if any. More cards, like the first entry's, fill the gaps and make up `at_least`.
pub fn for_manifest(manifest: &Manifest, mode: Target, at_least: usize) -> Result<Vec<Platform>> {
    let mut wanted = Vec::new();
    let mut count = manifest.entries().len().max(at_least);
    for entry in manifest.entries() {
        let (xclbin, index) = (entry.open(mode)?, entry.emulated_index());
        if let Some(index) = index {
            if index >= MAX_EMULATED {
                return Err(IndexTooLarge { index }.into_error().about(entry.location()));
            }
            count = count.max(index + 1);
        }
        wanted.push((index, Platform::for_image(xclbin.platform())?));
    }
    let filler = match wanted.first() {
        Some((_, platform)) => platform.clone(),
        None => Platform::named(platform::DEFAULT)?,
    };
    let mut cards = vec![None; count];
    // Entries that select an index choose first.
    wanted.sort_by_key(|(index, _)| index.is_none());
    for (index, platform) in wanted {
        if let Some(position) = index.or_else(|| cards.iter().position(Option::is_none)) {
            cards[position] = Some(platform);
        }
    }
    Ok(cards.into_iter().map(|card| card.unwrap_or_else(|| filler.clone())).collect())
}

#[derive(Debug, thiserror::Error)]
#[error("there is no emulated card {index}, since there can be only {MAX_EMULATED}")]
struct IndexTooLarge {
    index: usize,
}

impl Cause for IndexTooLarge {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Input
    }
}
