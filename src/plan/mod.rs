//! Plans: what the cards are to hold, worked out and checked before any card changes.
//!
//! A [`Plan`] asks its [`Planner`] for the steps, has `device` carry them out, and returns the `runtime`'s `Devices`.
//! The planners for one image and for a rollback are here, and the one for a manifest is in `manifest`.

mod apply;
mod one_image;
mod rollback;

pub(crate) use self::apply::Planner;
pub use self::apply::{Applied, Plan};
