//! Writes a manifest for given images and the cards present.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use xclhost_base::{Result, bail, files};
use xclhost_xclbin::Xclbin;
use xclhost_xclbin::loadable::Loadable;

use super::assign::assign;
use super::contents::{Contents, VERSION};
use super::error::{AssignError, ManifestError, TARGET};
use super::select::Selector;
use crate::device::{Device, fit};
use crate::opencl::DeviceKind;

/// See [`Manifest::generate`](crate::Manifest::generate).
pub(super) fn generate(paths: &[PathBuf], devices: &[Device], destination: &Path) -> Result<String> {
    let cards: Vec<Device> = devices.iter().filter(|device| device.kind() == DeviceKind::Card).cloned().collect();
    let images = paths.iter().map(|path| Loadable::new(&Xclbin::open(path)?)).collect::<Result<Vec<_>>>()?;
    if let Some(other) = images.iter().find(|image| image.xclbin.target() != images[0].xclbin.target()) {
        let (first, other) = (&images[0].xclbin, &other.xclbin);
        bail!(ManifestError::MixedTargets {
            first: first.name().to_owned(),
            first_target: first.target(),
            other: other.name().to_owned(),
            other_target: other.target(),
        });
    }
    let wants: Vec<_> = images.iter().map(|image| Selector::default().want(&image.xclbin, &cards)).collect();
    let owners = assign(&wants, cards.len());
    if !cards.is_empty()
        && let Some(left_over) = (0..images.len()).find(|image| !owners.contains(&Some(*image)))
    {
        let xclbin = &images[left_over].xclbin;
        if wants[left_over].cards.is_empty() {
            fit::check_shell(xclbin, &cards[0])?;
        }
        bail!(AssignError::TooManyImages { image: xclbin.name().to_owned() });
    }
    let entries: Vec<(Option<&Device>, usize)> = match cards[..] {
        [] => (0..images.len()).map(|image| (None, image)).collect(),
        _ => cards.iter().zip(owners).filter_map(|(card, owner)| Some((Some(card), owner?))).collect(),
    };

    // A string in JSON is one in YAML too.
    let quoted = |text: &str| serde_json::Value::from(text).to_string();
    let mut text = format!(
        "# `xclhost program` applies this, and `xclhost pin` refreshes its hashes.\nversion: {VERSION}\ncards:\n"
    );
    for (card, image) in entries {
        let select = card.map(|card| match card.bdf() {
            Some(bdf) if card.node().is_some() => {
                format!("select: {{ bdf: {} }} # {}\n    ", quoted(bdf), card.shell())
            }
            _ => format!("select: {{ index: {} }} # {}\n    ", card.index(), card.shell()),
        });
        let kernels: Vec<String> = images[image].xclbin.kernels().iter().map(|kernel| quoted(&kernel.name)).collect();
        let _ = writeln!(
            text,
            "  - {}xclbin: {}\n    sha256: \"{}\"\n    kernels: [{}]",
            select.unwrap_or_default(),
            quoted(&path_from(files::parent(destination), &paths[image])?),
            images[image].sha256(),
            kernels.join(", ")
        );
    }
    Contents::parse(destination, &text)?;
    Ok(text)
}

/// A path that is relative if the file is under `directory`, so that the two can move together.
fn path_from(directory: &Path, file: &Path) -> Result<String> {
    // Only directories are resolved: the file itself may be a link that will later point to a newer image.
    let real = |directory: &Path| std::fs::canonicalize(directory).unwrap_or_else(|_| directory.to_owned());
    let whole = real(files::parent(file)).join(file.file_name().unwrap_or_default());
    match whole.strip_prefix(real(directory)).unwrap_or(&whole).to_str() {
        Some(text) if !text.contains(TARGET) && text.trim() == text => {
            Ok(if text.starts_with('~') { format!("./{text}") } else { text.to_owned() })
        }
        _ => bail!(ManifestError::UnusablePath { path: file.to_owned() }),
    }
}
