//! The YAML manifest: read it, plan it, apply it.

mod emulation;
mod entry;
mod plan;
mod select;
#[cfg(test)]
mod tests;
mod yaml;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub use self::emulation::{emulated_cards, implied_emulation};
use self::entry::Entry;
pub use self::plan::{Plan, Step, nothing_to_program};
use crate::error::{Result, bail, error};
use crate::runtime::{Devices, Extent, NdRange, Source};
use crate::support::{files, text};
use crate::xclbin::Xclbin;

/// Far more than any machine has cards.
const MAX_ENTRIES: usize = 256;

/// What each card shall hold, and what to run where no card has a kernel.
///
/// ```yaml
/// version: 1
/// cards:
///   - select: { platform: "xilinx_u250_*" }
///     xclbin: "{target}/vector_mult.xclbin"
///     kernels: [krnl_VectorMult]
/// fallback:
///   krnl_VectorMult: { source: vector_mult.cl, global: size, local: 256 }
/// ```
#[derive(Clone, Debug)]
pub struct Manifest {
    path: PathBuf,
    entries: Vec<Entry>,
    fallbacks: BTreeMap<String, Fallback>,
}

#[derive(Clone, Debug)]
struct Fallback {
    source: PathBuf,
    range: Option<NdRange>,
}

impl Manifest {
    /// Reads a manifest. The files that it names are read when it is applied.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Self::parse(path, &files::read_text(path, yaml::MAX_BYTES)?).map_err(|e| e.about(path.display()))
    }

    /// Checks the images and their pins, and then programs the cards.
    ///
    /// `{target}` in a path is the value of `XCL_EMULATION_MODE`, or `hw` if that is unset.
    pub fn apply(&self) -> Result<Devices> {
        Plan::new(self)?.apply()
    }

    fn parse(path: &Path, text: &str) -> Result<Self> {
        let file = yaml::parse(text)?;
        let directory = path.parent().unwrap_or(Path::new(""));
        let (cards, fallback) = (file.cards.unwrap_or_default(), file.fallback.unwrap_or_default());
        if cards.is_empty() && fallback.is_empty() {
            bail!(Input, "the manifest has no `cards` and no `fallback`, so there is nothing to apply");
        }
        if cards.len() > MAX_ENTRIES {
            bail!(Input, "`cards` has {} entries, and the limit is {MAX_ENTRIES}", cards.len());
        }
        let entry = |(number, card)| Entry::new(card, directory).map_err(|e| e.about(format_args!("cards[{number}]")));
        let fallbacks = fallback.into_iter().map(|(kernel, written)| {
            let read = Fallback::new(written, directory).map_err(|e| e.about(format_args!("fallback.{kernel}")))?;
            Ok((kernel, read))
        });
        Ok(Self {
            path: path.to_owned(),
            entries: cards.into_iter().enumerate().map(entry).collect::<Result<_>>()?,
            fallbacks: fallbacks.collect::<Result<_>>()?,
        })
    }

    fn sources(&self) -> Result<Vec<(String, Source)>> {
        let read = |(kernel, fallback): (&String, &Fallback)| {
            let source = Source::open(&fallback.source).map_err(|e| e.about(format_args!("fallback.{kernel}")))?;
            Ok((kernel.clone(), fallback.range.clone().into_iter().fold(source, Source::range)))
        };
        self.fallbacks.iter().map(read).collect()
    }

    /// Whether the fallbacks cover an entry that no card suits. One that names its card never is.
    fn can_fall_back(&self, entry: &Entry, xclbin: &Xclbin) -> bool {
        let in_image: Vec<String> = xclbin.kernels().iter().map(|kernel| kernel.name.clone()).collect();
        let needed = if entry.kernels.is_empty() { &in_image } else { &entry.kernels };
        !entry.selector.is_exact() && needed.iter().all(|kernel| self.fallbacks.contains_key(kernel))
    }
}

impl Fallback {
    fn new(written: yaml::Fallback, directory: &Path) -> Result<Self> {
        let range = match (written.global, written.local) {
            (None, None) => None,
            (None, Some(_)) => bail!(Input, "`local` needs a `global`"),
            (Some(global), local) => {
                let range = NdRange::of(global.into_vec().into_iter().map(extent).collect::<Result<_>>()?);
                let range = local.into_iter().fold(range, |range, local| range.local(local.into_vec()));
                range.check()?;
                Some(range)
            }
        };
        Ok(Self { source: directory.join(written.source), range })
    }
}

/// `4096`, `size` or `size / 16`.
fn extent(side: yaml::Side) -> Result<Extent> {
    let written = match side {
        yaml::Side::Number(items) => return Ok(Extent::Fixed(items)),
        yaml::Side::Text(written) => written,
    };
    let (name, per_item) = written.split_once('/').unwrap_or((&written, "1"));
    let argument = per_item
        .trim()
        .parse()
        .ok()
        .filter(|_| text::is_identifier(name.trim()))
        .map(|per_item| Extent::Argument { name: name.trim().to_owned(), per_item });
    argument
        .or(written.trim().parse().ok().map(Extent::Fixed))
        .ok_or_else(|| error!(Input, "`global: {written}` should be a number, an argument's name, or a name divided by a number, such as `size / 16`"))
}
