//! The manifest as it is written. This is the only module that touches `serde_yaml`.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_yaml::Value;

use crate::error::{Error, Result, bail, error};

/// The version of the format that this release writes about and reads.
const VERSION: u64 = 1;
/// Real manifests have a few KiB.
pub(super) const MAX_BYTES: u64 = 1 << 20;
/// The YAML parser takes quadratic time over brackets that are open at once.
const MAX_BRACKETS: usize = 128;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a manifest, with `version`, `cards` and `fallback`")]
pub(super) struct File {
    #[serde(rename = "version")]
    _version: serde::de::IgnoredAny,
    pub cards: Option<Vec<Card>>,
    pub fallback: Option<BTreeMap<String, Fallback>>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an entry such as `xclbin: kernels.xclbin`")]
pub(super) struct Card {
    pub select: Option<Select>,
    pub xclbin: String,
    /// A key with no value must not pass for no pin.
    #[serde(default, deserialize_with = "present")]
    pub sha256: Option<Pin>,
    pub kernels: Option<Vec<String>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a choice such as `{ index: 0 }`, by `platform`, `bdf` or `index`")]
pub(super) struct Select {
    #[serde(default, deserialize_with = "present")]
    pub platform: Option<String>,
    #[serde(default, deserialize_with = "present")]
    pub bdf: Option<String>,
    #[serde(default, deserialize_with = "present")]
    pub index: Option<usize>,
}

#[derive(Debug, Deserialize)]
#[serde(
    untagged,
    expecting = "`sha256` should be 64 hex digits, in quotes if they look like a number, or a map from targets to those"
)]
pub(super) enum Pin {
    Always(String),
    ByTarget(BTreeMap<String, String>),
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a fallback such as `{ source: kernel.cl, global: size }`")]
pub(super) struct Fallback {
    pub source: String,
    pub global: Option<Sides<Side>>,
    pub local: Option<Sides<usize>>,
    /// A promise that each element is computed alone. Nothing relies on it.
    #[serde(default, rename = "elementwise")]
    _elementwise: bool,
}

#[derive(Debug, Deserialize)]
#[serde(
    untagged,
    expecting = "`global` takes a number or an argument's name, `local` a number, and either a list of up to three"
)]
pub(super) enum Sides<T> {
    One(T),
    Several(Vec<T>),
}

impl<T> Sides<T> {
    pub fn into_vec(self) -> Vec<T> {
        match self {
            Self::One(side) => vec![side],
            Self::Several(sides) => sides,
        }
    }
}

#[derive(Debug, Deserialize)]
#[serde(untagged)]
pub(super) enum Side {
    Number(usize),
    Text(String),
}

fn present<'de, D: serde::Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

pub(super) fn parse(text: &str) -> Result<File> {
    check_brackets(text)?;
    // The version is read first, since a newer file has keys that we do not know. This pass also
    // refuses a repeated key, which the second would let through in a map of kernels.
    let untyped: Value = serde_yaml::from_str(text).map_err(|cause| explain(&cause, text))?;
    match untyped.get("version") {
        _ if untyped.is_null() => {
            bail!(Input, "the manifest is empty; it needs `version: {VERSION}` and a list of `cards`")
        }
        Some(version) if version.as_u64() == Some(VERSION) || version.as_str() == Some(&VERSION.to_string()) => {}
        Some(version) if version.as_u64() > Some(VERSION) => {
            bail!(
                Input,
                "the manifest has version {}, and this xclhost reads up to {VERSION}; upgrade xclhost",
                version.as_u64().unwrap_or_default()
            )
        }
        _ => bail!(Input, "a manifest starts with the line `version: {VERSION}`, in lower case"),
    }
    serde_yaml::from_str(text).map_err(|cause| explain(&cause, text))
}

fn check_brackets(text: &str) -> Result<()> {
    let mut open: usize = 0;
    for byte in text.lines().filter(|line| !line.trim_start().starts_with('#')).flat_map(str::bytes) {
        match byte {
            b'[' | b'{' if open == MAX_BRACKETS => {
                bail!(Input, "brackets nest over {MAX_BRACKETS} deep; is this the right file?")
            }
            b'[' | b'{' => open += 1,
            b']' | b'}' => open = open.saturating_sub(1),
            _ => {}
        }
    }
    Ok(())
}

/// Adds a remedy for the two mistakes whose YAML errors say least.
fn explain(cause: &serde_yaml::Error, text: &str) -> Error {
    let line = cause.location().and_then(|place| text.lines().nth(place.line().saturating_sub(1))).unwrap_or_default();
    let hint = if line.contains(": {target}") {
        "; put a path that starts with {target} in quotes"
    } else if line.trim_start_matches(' ').starts_with('\t') {
        "; indent with spaces, not tabs"
    } else {
        ""
    };
    error!(Input, "{cause}{hint}")
}
