//! The devices of this machine, and loading images on the cards among them.
//!
//! It may use `opencl`, and it reads what XRT's driver publishes in sysfs. It knows nothing of manifests or of how
//! kernels are run: the runtime's slots and buffers reach it only as [`ImageUser`]s.
//!
//! - `handle`, `discover`, `status` and `sysfs` say what devices there are.
//! - `fit` and `banks` say whether an image suits a card, and whether a buffer fits in it.
//! - `change` carries out a [`Step`] for each card, under the `lock`s, and notes that in the `store`.
//! - `image`, `card_state` and `usage` keep track of what this process has loaded and is using.

pub(crate) mod banks;
pub(crate) mod bdf;
mod card_state;
mod change;
mod discover;
mod error;
pub(crate) mod fit;
mod handle;
mod holder;
mod image;
mod lock;
mod status;
mod step;
pub(crate) mod store;
mod sysfs;
mod usage;

pub(crate) use self::card_state::CurrentImage;
pub(crate) use self::change::{Change, Changed};
pub(crate) use self::discover::no_cards;
pub use self::handle::Device;
pub use self::holder::Holder;
pub(crate) use self::image::{Image, ImageUser, Obstacle, Registration};
pub use self::status::{CardStatus, DriverCard, Link};
pub use self::step::Step;
pub(crate) use self::usage::{Usage, User};
