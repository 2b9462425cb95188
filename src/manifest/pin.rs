//! Brings a manifest's hashes up to date, and changes nothing else in its text.

use std::path::{Path, PathBuf};

use xclhost_base::{Result, bail, files};

use super::entry::Entry;
use super::yaml::{self, Place};
use super::{Manifest, Target};

const TARGETS: [Target; 3] = [Target::Hw, Target::HwEmu, Target::SwEmu];

/// One hash in a manifest.
#[derive(Debug, serde::Serialize)]
pub struct Pinned {
    /// The image.
    pub xclbin: PathBuf,
    /// The hash that was there, if any.
    pub before: Option<String>,
    /// The image's hash.
    pub sha256: String,
}

/// Sets the hash of each image that the manifest names, and adds those that are missing.
pub fn pin(path: &Path) -> Result<Vec<Pinned>> {
    let original = files::read_text(path, yaml::MAX_BYTES)?;
    let first = Manifest::parse(path, &original)?;
    let mut goals = Vec::new();
    for (number, entry) in first.entries.iter().enumerate() {
        for (key, target) in targets(entry)? {
            let before = entry.pins.get(&key).map(|pin| pin.sha256.to_ascii_lowercase());
            let sha256 = entry.read(target)?.sha256().to_owned();
            goals.push((number, key, Pinned { xclbin: entry.path(target), before, sha256 }));
        }
    }

    let holds = |manifest: &Manifest, (number, key, pinned): &(usize, Option<Target>, Pinned)| {
        let pin = manifest.entries.get(*number).and_then(|entry| entry.pins.get(key));
        pin.is_some_and(|pin| pin.sha256.eq_ignore_ascii_case(&pinned.sha256))
    };
    let (mut text, mut manifest) = (original.clone(), first.clone());
    for (done, goal @ (number, key, pinned)) in goals.iter().enumerate() {
        if holds(&manifest, goal) {
            continue;
        }
        // YAML has many styles, so an edit counts only if the result reads as it should.
        let mut edited = edits(&text, &manifest.entries[*number], *key, &pinned.sha256).into_iter();
        let is_right = |read: &Manifest| {
            goals[..=done].iter().all(|goal| holds(read, goal)) && read.entries.len() == first.entries.len()
        };
        let Some(right) = edited.find_map(|text| Some((Manifest::parse(path, &text).ok().filter(is_right)?, text)))
        else {
            return Err(first.entries[*number].place.error(format_args!(
                "this entry's `sha256` cannot be set alone, as an anchor shares it; give the entry its own: {}",
                pinned.sha256
            )));
        };
        (manifest, text) = right;
    }
    if text != original {
        files::write_atomically(path, saved_as_before(path, &text)?.as_bytes())?;
    }
    Ok(goals.into_iter().map(|(.., pinned)| pinned).collect())
}

/// Each pin to set: its key, and the target whose file it is of.
fn targets(entry: &Entry) -> Result<Vec<(Option<Target>, Target)>> {
    let is_single = entry.pins.contains_key(&None);
    if entry.is_literal() {
        let target = entry.open(Target::Hw)?.target();
        return Ok(vec![((!is_single && !entry.pins.is_empty()).then_some(target), target)]);
    }
    let current = Target::from_env()?.unwrap_or(Target::Hw);
    let built: Vec<Target> = TARGETS.into_iter().filter(|&target| entry.path(target).exists()).collect();
    Ok(match built[..] {
        // Reading it will say that it is not there.
        [] => vec![(None, current)],
        [only] if is_single => vec![(None, only)],
        _ if is_single => vec![(None, current)],
        _ => built.into_iter().map(|target| (Some(target), target)).collect(),
    })
}

/// The ways in which the text might be changed to set a pin.
fn edits(text: &str, entry: &Entry, key: Option<Target>, sha256: &str) -> Vec<String> {
    let inserted = |at: usize, new: String| format!("{}{new}{}", &text[..at], &text[at..]);
    let (neighbour, pair) = match (entry.pins.get(&key), entry.pins.values().next(), key) {
        (Some(old), ..) => {
            let replaced = |(at, _)| format!("{}{}", &text[..at], text[at..].replacen(&old.sha256, sha256, 1));
            return offset(text, &old.place).map(replaced).into_iter().collect();
        }
        (None, Some(other), Some(target)) => (&other.key, format!("{target}: \"{sha256}\"")),
        (None, _, Some(target)) => (&entry.xclbin_place, format!("sha256: {{ {target}: \"{sha256}\" }}")),
        (None, _, None) => (&entry.xclbin_place, format!("sha256: \"{sha256}\"")),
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
fn offset(text: &str, place: &Place) -> Option<(usize, usize)> {
    let (line, column) = place.position()?;
    let start: usize = text.split_inclusive('\n').take(line - 1).map(str::len).sum();
    Some((start + text[start..].char_indices().nth(column - 1)?.0, column))
}

/// Gives the text the file's byte-order mark and line ends.
fn saved_as_before(path: &Path, text: &str) -> Result<String> {
    let Ok(old) = std::fs::read_to_string(path) else {
        bail!(Input, "{}: rewriting this could lose characters; save it as UTF-8 first", path.display());
    };
    let mark = if old.starts_with('\u{feff}') { "\u{feff}" } else { "" };
    Ok(format!("{mark}{}", if old.contains("\r\n") { text.replace('\n', "\r\n") } else { text.to_owned() }))
}
