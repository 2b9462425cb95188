//! The top level of a manifest: its version, its entries and its fallbacks.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use xclhost_base::{About, Cause, Result, files};

use super::entry::ManifestEntry;
use super::error::ManifestError;
use super::fallback::Fallback;
use super::yaml::{self, Value};

/// The version of the format that this release reads and writes.
pub(super) const VERSION: u64 = 1;
pub(super) const KEYS: [&str; 3] = ["version", "cards", "fallback"];
/// Far more than any machine has cards.
const MAX_ENTRIES: usize = 256;

/// What a manifest's file says.
#[derive(Clone, Debug)]
pub(super) struct Contents {
    pub path: PathBuf,
    pub entries: Vec<ManifestEntry>,
    /// By the kernel's name.
    pub fallbacks: BTreeMap<String, Fallback>,
}

impl Contents {
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(path, &files::read_text(path, yaml::MAX_BYTES)?)
    }

    /// `path` is for messages, and for resolving the paths in the text.
    pub fn parse(path: &Path, text: &str) -> Result<Self> {
        let root = yaml::parse(path, text)?;
        check_version(path, &root)?;
        let fields = root.fields(&KEYS, "version: 1")?;
        let cards = fields.entry("cards").map(yaml::Entry::items).unwrap_or_default();
        if let Some(extra) = cards.get(MAX_ENTRIES) {
            return Err(extra.location.error(ManifestError::TooManyEntries { count: cards.len(), limit: MAX_ENTRIES }));
        }
        let kernels = match fields.entry("fallback").map(|given| &given.node) {
            None | Some(yaml::Node { value: Value::Nothing, .. }) => &[][..],
            Some(yaml::Node { value: Value::Map(kernels), .. }) => kernels,
            Some(other) => return Err(other.location.error(ManifestError::FallbackIsNotAMap)),
        };
        if cards.is_empty() && kernels.is_empty() {
            return Err(ManifestError::NothingToApply.into_error().about(path.display()));
        }
        Ok(Self {
            path: path.to_owned(),
            entries: cards.iter().map(|card| ManifestEntry::new(&card.node, path)).collect::<Result<_>>()?,
            fallbacks: kernels
                .iter()
                .map(|given| Ok((given.key.clone(), Fallback::new(given, path)?)))
                .collect::<Result<_>>()?,
        })
    }
}

/// The version is checked before anything else, since a newer file may have keys that this release does not know.
fn check_version(path: &Path, root: &yaml::Node) -> Result<()> {
    let version = match &root.value {
        Value::Nothing => return Err(ManifestError::Empty.into_error().about(path.display())),
        Value::Map(entries) => entries.iter().find(|entry| entry.key == "version"),
        _ => None,
    };
    let Some(version) = version else {
        // If the key is only misspelt, this says so.
        root.fields(&KEYS, "version: 1")?;
        return Err(root.location.error(ManifestError::NoVersion { current: VERSION }));
    };
    let number = |text: &str| text.trim_end_matches(".0").parse().ok().filter(|&number: &u64| number > 0);
    match version.parsed(&format!("a version; write `version: {VERSION}`"), number)? {
        ..=VERSION => Ok(()),
        found => Err(version.node.location.error(ManifestError::NewerVersion { found, supported: VERSION })),
    }
}
