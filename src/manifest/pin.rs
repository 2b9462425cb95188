//! Brings a manifest's hashes up to date, and changes nothing else in its text.

use std::path::{Path, PathBuf};

use xclhost_base::{About, Cause, Result, Target, files};

use super::contents::Contents;
use super::entry::ManifestEntry;
use super::error::ManifestError;
use super::yaml::{self, Location};

const TARGETS: [Target; 3] = [Target::Hw, Target::HwEmu, Target::SwEmu];

/// One hash that [`Manifest::pin`](crate::Manifest::pin) has set, or found to be right.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pinned {
    /// The image.
    pub xclbin: PathBuf,
    /// The hash that the manifest had, if any.
    pub before: Option<String>,
    /// The image's hash, which the manifest has now.
    pub sha256: String,
}

/// A hash that the manifest is to have, and where.
struct Goal {
    /// The position of the entry.
    entry: usize,
    /// The key under `sha256`, or `None` if that is a single hash.
    key: Option<Target>,
    pinned: Pinned,
}

impl Goal {
    fn is_met_by(&self, manifest: &Contents) -> bool {
        let pin = manifest.entries.get(self.entry).and_then(|entry| entry.pins.get(&self.key));
        pin.is_some_and(|pin| pin.sha256.eq_ignore_ascii_case(&self.pinned.sha256))
    }
}

/// Sets the hash of each image that the manifest names, and adds those that are missing.
pub(super) fn pin(path: &Path) -> Result<Vec<Pinned>> {
    let original_text = files::read_text(path, yaml::MAX_BYTES)?;
    let original = Contents::parse(path, &original_text)?;
    let mut goals = Vec::new();
    for (position, entry) in original.entries.iter().enumerate() {
        for (key, target) in pins_to_set(entry)? {
            let before = entry.pins.get(&key).map(|pin| pin.sha256.to_ascii_lowercase());
            let sha256 = entry.read(target)?.sha256().to_owned();
            goals.push(Goal { entry: position, key, pinned: Pinned { xclbin: entry.path(target), before, sha256 } });
        }
    }

    let (mut text, mut manifest) = (original_text.clone(), original.clone());
    for (position, goal) in goals.iter().enumerate() {
        if goal.is_met_by(&manifest) {
            continue;
        }
        // YAML has many styles, so each possible edit is tried, until the result is read back as it should be.
        let is_right = |edited: &Contents| {
            goals[..=position].iter().all(|goal| goal.is_met_by(edited))
                && edited.entries.len() == original.entries.len()
        };
        let mut candidates = edits(&text, &manifest.entries[goal.entry], goal.key, &goal.pinned.sha256).into_iter();
        let Some(right) = candidates.find_map(|text| Some((Contents::parse(path, &text).ok().filter(is_right)?, text)))
        else {
            let sha256 = goal.pinned.sha256.clone();
            return Err(original.entries[goal.entry].location.error(ManifestError::SharedPin { sha256 }));
        };
        (manifest, text) = right;
    }
    if text != original_text {
        files::write_atomically(path, in_style_of_file(path, &text)?.as_bytes())?;
    }
    Ok(goals.into_iter().map(|goal| goal.pinned).collect())
}

/// For each pin that the entry should have: its key, as in [`Goal`], and the target whose image is to be hashed.
fn pins_to_set(entry: &ManifestEntry) -> Result<Vec<(Option<Target>, Target)>> {
    let is_single = entry.pins.contains_key(&None);
    if !entry.depends_on_target() {
        let target = entry.open(Target::Hw)?.target();
        let key = if is_single || entry.pins.is_empty() { None } else { Some(target) };
        return Ok(vec![(key, target)]);
    }
    let current = Target::from_env()?.unwrap_or(Target::Hw);
    let built: Vec<Target> = TARGETS.into_iter().filter(|&target| entry.path(target).exists()).collect();
    Ok(match built[..] {
        // No image has been built, and trying to read this one will say so.
        [] => vec![(None, current)],
        [only] if is_single => vec![(None, only)],
        _ if is_single => vec![(None, current)],
        _ => built.into_iter().map(|target| (Some(target), target)).collect(),
    })
}

/// Versions of the text that may have the pin set. A new pin goes beside a neighbouring key: on the next line, before
/// it in braces, or on the line before.
fn edits(text: &str, entry: &ManifestEntry, key: Option<Target>, sha256: &str) -> Vec<String> {
    let inserted = |at: usize, new: String| format!("{}{new}{}", &text[..at], &text[at..]);
    let (neighbour, pair) = match (entry.pins.get(&key), entry.pins.values().next(), key) {
        (Some(old), ..) => {
            let replaced = |(at, _)| format!("{}{}", &text[..at], text[at..].replacen(&old.sha256, sha256, 1));
            return offset(text, &old.value_location).map(replaced).into_iter().collect();
        }
        (None, Some(other), Some(target)) => (&other.key_location, format!("{target}: \"{sha256}\"")),
        (None, _, Some(target)) => (&entry.xclbin_location, format!("sha256: {{ {target}: \"{sha256}\" }}")),
        (None, _, None) => (&entry.xclbin_location, format!("sha256: \"{sha256}\"")),
    };
    let Some((at, column)) = offset(text, neighbour) else { return Vec::new() };
    let (indent, line_end) = (" ".repeat(column - 1), text[at..].find('\n').map_or(text.len(), |length| at + length));
    vec![
        inserted(line_end, format!("\n{indent}{pair}")),
        inserted(at, format!("{pair}, ")),
        inserted(at, format!("{pair}\n{indent}")),
    ]
}

/// The byte at which a node starts, and its column.
fn offset(text: &str, location: &Location) -> Option<(usize, usize)> {
    let (line, column) = location.position()?;
    let start: usize = text.split_inclusive('\n').take(line - 1).map(str::len).sum();
    Some((start + text[start..].char_indices().nth(column - 1)?.0, column))
}

/// Gives the text the byte-order mark and line ends that the file has.
fn in_style_of_file(path: &Path, text: &str) -> Result<String> {
    let old = std::fs::read_to_string(path)
        .map_err(|source| ManifestError::NotUtf8 { source }.into_error().about(path.display()))?;
    let mark = if old.starts_with('\u{feff}') { "\u{feff}" } else { "" };
    Ok(format!("{mark}{}", if old.contains("\r\n") { text.replace('\n', "\r\n") } else { text.to_owned() }))
}
