//! The `emconfig.json` that tells XRT which cards there are.

use std::path::Path;

use serde_json::{Value, json};
use xclhost_base::platform::{MAX_EMULATED, Platform};
use xclhost_base::{Result, bail, error, files};

pub(super) const VARIABLE: &str = "EMCONFIG_PATH";
pub(super) const FILE: &str = "emconfig.json";

/// Real files have up to 20 KiB.
const MAX_BYTES: u64 = 4 << 20;

/// An `emconfig.json` for these cards.
pub fn generate(cards: &[Platform]) -> Result<Value> {
    check_count(cards.len() as u64)?;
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
        bail!(
            Input,
            "{VARIABLE} is set, but there is no {}; point it at the directory with your {FILE}, or unset it and xclhost makes one",
            path.display()
        );
    }
    parse(&files::read_text(&path, MAX_BYTES)?).map_err(|cause| {
        error!(
            Input,
            "{}: {cause}; write it again with `emconfigutil`, or unset {VARIABLE} and xclhost makes one",
            path.display()
        )
    })
}

/// Checks the user's own file, if they name one.
pub fn check_named() -> Result<()> {
    files::path_from_env(VARIABLE).map_or(Ok(()), |path| read(&path).map(drop))
}

fn parse(text: &str) -> Result<Value> {
    let config = serde_json::from_str(text).map_err(|cause| error!(Input, "this is not valid JSON: {cause}"))?;
    check(&config).map(|()| config)
}

fn check(config: &Value) -> Result<()> {
    if config["Version"]["FileVersion"] != "2.0" {
        bail!(Input, "XRT needs Version.FileVersion to be \"2.0\"");
    }
    let mut cards: u64 = 0;
    for board in items(&config["Platform"]["Boards"]) {
        for device in items(&board["Devices"]) {
            if device["Name"].as_str().is_none_or(|name| !(1..256).contains(&name.len())) {
                bail!(Input, "a device needs a Name of 1 to 255 bytes");
            }
            cards = cards.saturating_add(count(board, "NumBoards")?.saturating_mul(count(device, "NumDevices")?));
        }
    }
    check_count(cards)
}

fn check_count(cards: u64) -> Result<()> {
    if !(1..=MAX_EMULATED as u64).contains(&cards) {
        bail!(Input, "that makes {cards} cards, and there can be 1 to {MAX_EMULATED}");
    }
    Ok(())
}

/// Vitis writes an empty list as `""`.
fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// Vitis writes numbers as strings.
fn count(parent: &Value, key: &str) -> Result<u64> {
    let number = match &parent[key] {
        Value::Null if parent.get(key).is_none() => Some(1),
        Value::String(text) => text.trim().parse().ok(),
        other => other.as_u64(),
    };
    number.ok_or_else(|| error!(Input, "{key} is {}, not a whole number", parent[key]))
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
        mutation::survive(include_bytes!("../../../emconfig/u250/emconfig.json"), &pieces, |bytes| {
            parse(&files::decode(bytes)?)
        });
    }
}
