//! The `emconfig.json` that tells XRT which cards there are.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use xclhost_base::platform::{MAX_EMULATED, Platform};
use xclhost_base::{Cause, ErrorKind, Result, bail, files};

pub(super) const VARIABLE: &str = "EMCONFIG_PATH";
pub(super) const FILE: &str = "emconfig.json";

/// The largest file that is read. Real ones have up to 20 KiB.
const MAX_BYTES: u64 = 4 << 20;

#[derive(Debug, thiserror::Error)]
enum EmconfigError {
    #[error("{VARIABLE} is set, but there is no {}; point it at the directory with your {FILE}, or unset it and xclhost makes one", path.display())]
    Missing { path: PathBuf },
    #[error("{}: {source}; write it again with `emconfigutil`, or unset {VARIABLE} and xclhost makes one", path.display())]
    Invalid { path: PathBuf, source: Problem },
}

/// What is wrong with a configuration.
#[derive(Debug, thiserror::Error)]
enum Problem {
    #[error("this is not valid JSON: {0}")]
    Json(#[source] serde_json::Error),
    #[error("XRT needs Version.FileVersion to be \"2.0\"")]
    Version,
    #[error("a device needs a Name of 1 to 255 bytes")]
    DeviceName,
    #[error("that makes {cards} cards, and there can be 1 to {MAX_EMULATED}")]
    CardCount { cards: u64 },
    #[error("{key} is {found}, not a whole number")]
    NotANumber { key: &'static str, found: Value },
}

impl Cause for EmconfigError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Input
    }
}

impl Cause for Problem {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Input
    }
}

/// An `emconfig.json` for these cards.
pub fn generate(cards: &[Platform]) -> Result<Value> {
    check_count(cards.len() as u64).map_err(Cause::into_error)?;
    let devices: Vec<&Value> = cards.iter().map(|card| &card.device).collect();
    Ok(json!({
        "Version": { "FileVersion": "2.0" },
        "Platform": { "Boards": [{ "Devices": devices, "NumBoards": "1" }], "UnifiedPlatform": "true", "ExpandedPR": "false" },
    }))
}

/// Reads the user's own file. XRT aborts on one that is malformed, and invents a card for one
/// that is missing, so it is given a checked copy.
pub(super) fn read(given: &Path) -> Result<Value> {
    let path = if given.is_file() { given.to_owned() } else { given.join(FILE) };
    if !path.exists() {
        bail!(EmconfigError::Missing { path });
    }
    parse(&files::read_text(&path, MAX_BYTES)?).map_err(|source| EmconfigError::Invalid { path, source }.into_error())
}

/// Checks the `emconfig.json` that `EMCONFIG_PATH` names, if that is set.
pub fn check_named() -> Result<()> {
    if let Some(path) = files::path_from_env(VARIABLE) {
        read(&path)?;
    }
    Ok(())
}

fn parse(text: &str) -> Result<Value, Problem> {
    let config = serde_json::from_str(text).map_err(Problem::Json)?;
    check(&config)?;
    Ok(config)
}

fn check(config: &Value) -> Result<(), Problem> {
    if config["Version"]["FileVersion"] != "2.0" {
        return Err(Problem::Version);
    }
    let mut cards: u64 = 0;
    for board in items(&config["Platform"]["Boards"]) {
        for device in items(&board["Devices"]) {
            if device["Name"].as_str().is_none_or(|name| !(1..256).contains(&name.len())) {
                return Err(Problem::DeviceName);
            }
            cards = cards.saturating_add(count(board, "NumBoards")?.saturating_mul(count(device, "NumDevices")?));
        }
    }
    check_count(cards)
}

fn check_count(cards: u64) -> Result<(), Problem> {
    if !(1..=MAX_EMULATED as u64).contains(&cards) {
        return Err(Problem::CardCount { cards });
    }
    Ok(())
}

/// The items of a list. Anything else counts as empty, since Vitis writes an empty list as `""`.
fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// A count, which is 1 if the key is absent. Vitis writes numbers as strings.
fn count(parent: &Value, key: &'static str) -> Result<u64, Problem> {
    let number = match &parent[key] {
        Value::Null if parent.get(key).is_none() => Some(1),
        Value::String(text) => text.trim().parse().ok(),
        other => other.as_u64(),
    };
    number.ok_or_else(|| Problem::NotANumber { key, found: parent[key].clone() })
}

#[cfg(test)]
mod tests {
    use xclhost_testing::mutation;

    use super::*;

    #[test]
    fn counts_are_checked() {
        let mut config = generate(&[Platform::named("u50").unwrap()]).unwrap();
        assert!(check(&config).is_ok());
        for (boards, words) in
            [(json!("two"), "NumBoards is \"two\""), (json!("0"), "0 cards"), (json!(1000), "1000 cards")]
        {
            config["Platform"]["Boards"][0]["NumBoards"] = boards;
            assert!(check(&config).unwrap_err().to_string().contains(words));
        }
    }

    #[test]
    fn damaged_files_are_read_or_refused() {
        let pieces = ["[", "{", "\"", ",", "\\u001b", "\"NumDevices\": 1e99,", "null"];
        mutation::survive(include_bytes!("../../../../emconfig/u250/emconfig.json"), &pieces, |bytes| {
            parse(&files::decode(bytes)?).map_err(Cause::into_error)
        });
    }
}
