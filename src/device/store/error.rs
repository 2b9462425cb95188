//! The ways in which the store can fail, and the environment variables that its messages name.

use std::num::ParseIntError;
use std::path::PathBuf;

use xclhost_base::{Cause, ErrorKind};

/// Names the store's directory.
pub(super) const STORE_VARIABLE: &str = "XCLHOST_STORE";
/// Limits the size of the stored images.
pub(super) const LIMIT_VARIABLE: &str = "XCLHOST_STORE_MIB";

#[derive(Debug, thiserror::Error)]
pub(super) enum StoreError {
    #[error("there is nowhere to keep applied images; set HOME or {STORE_VARIABLE}")]
    Nowhere,
    #[error("{LIMIT_VARIABLE} is `{given}`; give a number of MiB")]
    BadLimit { given: String, source: ParseIntError },
    #[error("{path} is damaged ({source}); move it away to start a new history")]
    DamagedHistory { path: PathBuf, source: serde_json::Error },
    #[error("{path} has version {found}, and this xclhost reads up to {supported}; upgrade xclhost")]
    NewerHistory { path: PathBuf, found: u64, supported: u64 },
    #[error("the store {store} has no copy of the image {uuid}; apply the manifest that names it")]
    NoImage { store: PathBuf, uuid: String },
    #[error("{path} has changed since it was stored; remove it, and apply the manifest that names it")]
    ImageChanged { path: PathBuf },
}

impl Cause for StoreError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::Nowhere => ErrorKind::Environment,
            _ => ErrorKind::Input,
        }
    }
}
