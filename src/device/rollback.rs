//! Undoes a change that the history records.

use std::sync::Arc;

use xclhost_base::{About, Result, bail, error};
use xclhost_xclbin::loadable::Loadable;

use super::store::{Ending, Record, Store};
use super::{Change, Changed, Device, Step};
use crate::opencl::DeviceKind;

/// The images that some cards held before a change.
pub struct Rollback {
    /// The change.
    pub record: Record,
    images: Vec<(Device, Arc<Loadable>)>,
}

impl Rollback {
    /// For the change with this number, or else the last that left a card changed. Nothing is loaded.
    pub fn new(number: Option<u64>) -> Result<Self> {
        let store = Store::find()?;
        let is_it =
            |record: &Record| number.map_or(record.status != Ending::RolledBack, |number| record.number == number);
        let Some(record) = store.records()?.into_iter().rfind(is_it) else {
            let which = number.map_or_else(|| "to undo".to_owned(), |number| number.to_string());
            bail!(Input, "the store {} has no change {which}; `xclhost history` lists them", store.path().display());
        };
        let cards = Device::of_kind(DeviceKind::Card)?;
        let mut images = Vec::new();
        for changed in &record.cards {
            let Some(uuid) = &changed.before else {
                log::warn!(
                    "{} held nothing before, and stays as it is; only `xbutil reset` empties a card",
                    changed.card
                );
                continue;
            };
            let card = cards.iter().find(|card| card.node().is_some() && card.bdf() == Some(&changed.card));
            let card =
                card.ok_or_else(|| error!(Device, "XRT offers no card at {}; see `xclhost doctor`", changed.card))?;
            let image = store.image(uuid).map_err(|e| e.about(card.label()))?;
            card.check_fit(&image.xclbin)?;
            images.push((card.clone(), Arc::new(image)));
        }
        if images.is_empty() {
            bail!(Input, "before change {} its cards held nothing, so there is nothing to go back to", record.number);
        }
        Ok(Self { record, images })
    }

    /// What it would do to the cards as they are now.
    pub fn steps(&self) -> Vec<Step> {
        let reason = format!("it held this before change {}", self.record.number);
        self.images.iter().map(|(card, image)| Step::new(card, image.clone(), false, reason.clone())).collect()
    }

    /// Does it, as a change of its own.
    pub fn apply(&self, change: Change<'_>) -> Result<Changed> {
        change.make(|| Ok(self.steps()))
    }
}
