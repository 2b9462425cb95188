//! The store: a directory with copies of the images that were applied and the history of changes, so that a change
//! can be undone. It touches only that directory, and reads sysfs to see which images are in use.
//!
//! ```text
//! history.json            the changes, and the version of the whole store's format
//! images/<sha256>.xclbin  its modification time is when it was last used
//! lock                    locked by the process that is writing
//! ```
//!
//! If the store cannot be written, that is a warning, and cards are programmed all the same.

mod directory;
mod error;
mod history;
mod images;

pub(super) use self::directory::CardUpdate;
pub(crate) use self::directory::Store;
pub use self::history::{CardRecord, History, Outcome, Record};
