//! One card's part in a change.

use std::sync::Arc;

use xclhost_base::{About, Result};
use xclhost_xclbin::Xclbin;
use xclhost_xclbin::loadable::Loadable;

use super::store::Store;
use super::{Device, lock as card_lock};

/// What will happen to one card.
pub struct Step {
    /// The card.
    pub card: Device,
    /// The uuid of the image that it holds now.
    pub holds: Option<String>,
    /// Whether it holds the image already, and is left alone.
    pub keeps: bool,
    /// Why it gets this image.
    pub reason: String,
    pub(crate) image: Arc<Loadable>,
}

impl Step {
    pub(crate) fn new(card: &Device, image: Arc<Loadable>, force: bool, reason: String) -> Self {
        let (holds, uuid) = (card.holds(), image.xclbin.uuid());
        let is_open_with_another = card.image().is_some_and(|open| open.xclbin().uuid() != uuid);
        let keeps = holds.as_deref() == Some(uuid) && !force && !is_open_with_another;
        Self { card: card.clone(), holds, keeps, reason, image }
    }

    /// The image that the card will hold.
    pub fn xclbin(&self) -> &Xclbin {
        &self.image.xclbin
    }

    /// Whether the card could be given back what it holds now, if the change fails.
    pub fn is_reversible(&self) -> bool {
        let is_known = |uuid: &String| Store::of(&self.card).is_some_and(|store| store.has(uuid));
        self.keeps || self.card.image().is_some() || self.holds.as_ref().map_or(self.card.node().is_none(), is_known)
    }

    /// An error if another process keeps the card from changing.
    pub fn check_free(&self) -> Result<()> {
        let Some(node) = self.card.node().filter(|_| !self.keeps) else { return Ok(()) };
        let (mut clients, this) = (node.clients(), std::process::id());
        // In a container the driver knows this process by another number.
        if self.card.image().is_some() && clients.len() == 1 {
            clients.clear();
        }
        let others: Vec<u32> = clients.into_iter().chain(card_lock::holders(node)).filter(|&pid| pid != this).collect();
        if others.is_empty() { Ok(()) } else { Err(card_lock::busy(others).about(self.card.label())) }
    }
}
