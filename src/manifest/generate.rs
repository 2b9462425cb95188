//! Writes a manifest for given images and the cards present.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use xclhost_base::{Result, bail, files};
use xclhost_xclbin::Xclbin;
use xclhost_xclbin::loadable::Loadable;

use super::assign::assign;
use super::entry::TARGET;
use super::select::Selector;
use super::{Manifest, VERSION, plan};
use crate::device::{Device, fit};

/// The text of a manifest that is to be saved as `destination`.
///
/// Each of `cards` that an image fits gets an entry. With no cards, each image gets one.
pub fn generate(paths: &[PathBuf], cards: &[Device], destination: &Path) -> Result<String> {
    let images = paths.iter().map(|path| Loadable::new(&Xclbin::open(path)?)).collect::<Result<Vec<_>>>()?;
    if let Some(other) = images.iter().find(|image| image.xclbin.target() != images[0].xclbin.target()) {
        let (first, other) = (&images[0].xclbin, &other.xclbin);
        bail!(
            Input,
            "{} is for {} and {} for {}, which cannot be loaded together; give images of one target",
            first.name(),
            first.target(),
            other.name(),
            other.target()
        );
    }
    let wants: Vec<_> = images.iter().map(|image| plan::want(&Selector::default(), &image.xclbin, cards)).collect();
    let owners = assign(&wants, cards.len());
    if let Some(left) = (0..images.len()).find(|image| !cards.is_empty() && !owners.contains(&Some(*image))) {
        if wants[left].cards.is_empty() {
            fit::check(&images[left].xclbin, &cards[0])?;
        }
        bail!(Device, "no card is left for {}, as a card holds one image; give fewer", images[left].xclbin.name());
    }
    let entries: Vec<(Option<&Device>, usize)> = match cards {
        [] => (0..images.len()).map(|image| (None, image)).collect(),
        _ => cards.iter().zip(owners).filter_map(|(card, owner)| Some((Some(card), owner?))).collect(),
    };

    // A string in JSON is one in YAML too.
    let quoted = |text: &str| serde_json::Value::from(text).to_string();
    let mut text = format!(
        "# `xclhost program` applies this, and `xclhost pin` refreshes its hashes.\nversion: {VERSION}\ncards:\n"
    );
    for (card, image) in entries {
        let select = card.map(|card| match card.bdf().filter(|_| card.node().is_some()) {
            Some(bdf) => format!("select: {{ bdf: {} }} # {}\n    ", quoted(bdf), card.shell()),
            None => format!("select: {{ index: {} }} # {}\n    ", card.index(), card.shell()),
        });
        let kernels: Vec<String> = images[image].xclbin.kernels().iter().map(|kernel| quoted(&kernel.name)).collect();
        let _ = writeln!(
            text,
            "  - {}xclbin: {}\n    sha256: \"{}\"\n    kernels: [{}]",
            select.unwrap_or_default(),
            quoted(&seen_from(files::parent(destination), &paths[image])?),
            images[image].sha256(),
            kernels.join(", ")
        );
    }
    Manifest::parse(destination, &text).map(|_| text)
}

/// A path that is relative if the file is under `directory`, so that the two can move together.
fn seen_from(directory: &Path, file: &Path) -> Result<String> {
    // The file itself may be a link that is meant to be followed later.
    let real = |directory: &Path| std::fs::canonicalize(directory).unwrap_or_else(|_| directory.to_owned());
    let whole = real(files::parent(file)).join(file.file_name().unwrap_or_default());
    match whole.strip_prefix(real(directory)).unwrap_or(&whole).to_str() {
        Some(text) if text.contains(TARGET) || text.trim() != text => {}
        Some(text) => return Ok(if text.starts_with('~') { format!("./{text}") } else { text.to_owned() }),
        None => {}
    }
    bail!(
        Input,
        "{}: a manifest cannot name this path, which must be UTF-8, without {TARGET} or spaces at its ends",
        file.display()
    )
}
