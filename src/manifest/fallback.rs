//! One entry under `fallback`: the OpenCL C for a kernel, and its range.

use std::path::{Path, PathBuf};

use xclhost_base::{About, Result, text};

use super::error::ManifestError;
use super::yaml::{self, Location};
use crate::runtime::{Extent, NdRange, Source};

pub(super) const KEYS: [&str; 4] = ["source", "global", "local", "elementwise"];

#[derive(Clone, Debug)]
pub(super) struct Fallback {
    pub source: PathBuf,
    /// Where the manifest names the source.
    location: Location,
    pub range: Option<NdRange>,
    /// For an elementwise kernel, the argument that counts its elements.
    pub elementwise: Option<String>,
}

impl Fallback {
    pub fn new(given: &yaml::Entry, manifest: &Path) -> Result<Self> {
        let fields = given.node.fields(&KEYS, "{ source: kernel.cl, global: size }")?;
        let source = fields.required("source")?;
        let (directory, path) = source.path(manifest)?;
        let range = match (fields.entry("global"), fields.entry("local")) {
            (None, None) => None,
            (None, Some(local)) => return Err(local.location.error(ManifestError::LocalWithoutGlobal)),
            (Some(global), local) => Some(range(global, local)?),
        };
        let elementwise = fields.optional("elementwise", |entry| {
            match (entry.parsed("`true` or `false`", boolean)?, range.as_ref().map(|range| &range.global[..])) {
                (false, _) => Ok(None),
                (true, Some([Extent::Argument { name, .. }])) => Ok(Some(name.clone())),
                (true, _) => Err(entry.location.error(ManifestError::ElementwiseWithoutCount)),
            }
        })?;
        Ok(Self {
            source: directory.join(path),
            location: source.node.location.clone(),
            range,
            elementwise: elementwise.flatten(),
        })
    }

    pub fn read(&self) -> Result<Source> {
        let source = Source::open(&self.source).map_err(|e| e.about(&self.location))?;
        Ok(match &self.range {
            Some(range) => source.range(range.clone()),
            None => source,
        })
    }
}

fn range(global: &yaml::Entry, local: Option<&yaml::Entry>) -> Result<NdRange> {
    const EXTENT: &str = "a number, an argument's name, or a name divided by a number, such as `size / 16`";
    let mut range = NdRange::of(global.items().iter().map(|side| side.parsed(EXTENT, extent)).collect::<Result<_>>()?);
    range.check().map_err(|e| e.about(&global.location))?;
    if let Some(local) = local {
        let sides = local.items().into_iter().map(|side| side.parsed("a whole number", |text| text.parse().ok()));
        range = range.local(sides.collect::<Result<Vec<usize>>>()?);
        range.check().map_err(|e| e.about(&local.location))?;
    }
    Ok(range)
}

/// Parses `4096`, `size` or `size / 16`.
fn extent(written: &str) -> Option<Extent> {
    let (name, per_item) = written.split_once('/').unwrap_or((written, "1"));
    match name.trim() {
        name if text::is_identifier(name) => {
            Some(Extent::Argument { name: name.to_owned(), per_item: per_item.trim().parse().ok()? })
        }
        _ => written.parse().ok().map(Extent::Fixed),
    }
}

fn boolean(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" => Some(true),
        "false" | "no" | "off" => Some(false),
        _ => None,
    }
}
