//! The YAML manifest: read it, plan it, apply it, write it.

mod assign;
mod emulation;
mod entry;
mod fallback;
mod fields;
mod follow;
mod generate;
mod pin;
mod plan;
mod select;
#[cfg(test)]
mod tests;
mod yaml;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use xclhost_base::{Result, bail, files};
use xclhost_xclbin::Xclbin;

pub use self::emulation::{emulated_cards, implied_emulation};
use self::entry::Entry;
use self::fallback::Fallback;
pub use self::follow::Follower;
pub use self::generate::generate;
pub use self::pin::{Pinned, pin};
pub use self::plan::{Mode, Plan};
use self::yaml::Value;
use crate::Target;
use crate::runtime::Devices;

/// The JSON Schema of the format, for editors.
pub const SCHEMA: &str = include_str!("schema.json");

/// The version of the format that this release reads and writes.
const VERSION: u64 = 1;
const KEYS: [&str; 3] = ["version", "cards", "fallback"];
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
    wait: Option<Duration>,
}

impl Manifest {
    /// Reads a manifest. The files that it names are read when it is applied.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Self::parse(path, &files::read_text(path, yaml::MAX_BYTES)?)
    }

    /// Sets how long to wait for a card that is in use. Without this, another process's card is an
    /// error at once, and this program's own work and guards get 10 seconds.
    #[must_use]
    pub fn wait(self, limit: Duration) -> Self {
        Self { wait: Some(limit), ..self }
    }

    /// Checks everything, and then programs the cards that do not hold their image. If one fails,
    /// the others go back to what they held.
    ///
    /// `{target}` in a path is the value of `XCL_EMULATION_MODE`, or `hw` if that is unset.
    ///
    /// This can be done while other threads use the cards. Their work in flight ends, its results
    /// stay readable, and their slots and buffers then give [`Stale`](crate::ErrorKind::Stale):
    ///
    /// ```no_run
    /// # use xclhost::{Devices, ErrorKind, Result, Slot};
    /// # fn serve(_: Slot) -> Result<()> { Ok(()) }
    /// fn worker(devices: &Devices) -> Result<()> {
    ///     loop {
    ///         match devices.kernel("krnl_VectorMult").and_then(|kernel| serve(kernel.slot()?)) {
    ///             Err(error) if error.kind() == ErrorKind::Stale => continue,
    ///             other => return other,
    ///         }
    ///     }
    /// }
    /// ```
    pub fn apply(&self) -> Result<Devices> {
        Ok(Plan::new(self, Mode::Apply)?.apply(None)?.0)
    }

    /// Uses the cards that hold their images already, and never reprograms one. An entry that no
    /// card holds is an error.
    pub fn attach(&self) -> Result<Devices> {
        Ok(Plan::new(self, Mode::Attach)?.apply(None)?.0)
    }

    /// Applies the manifest now, and again from a thread of its own whenever it or one of its files
    /// changes. `report` hears how each later attempt went. A bad edit, such as a fallback that no
    /// longer compiles, leaves the old state serving.
    pub fn follow(&self, report: impl FnMut(Result<()>) + Send + 'static) -> Result<Follower> {
        Follower::new(self, report)
    }

    fn parse(path: &Path, text: &str) -> Result<Self> {
        let root = yaml::parse(path, text)?;
        check_version(path, &root)?;
        let fields = root.fields(&KEYS, "version: 1")?;
        let cards = fields.entry("cards").map(yaml::Entry::items).unwrap_or_default();
        if let Some(extra) = cards.get(MAX_ENTRIES) {
            return Err(extra
                .place
                .error(format_args!("`cards` has {} entries, and the limit is {MAX_ENTRIES}", cards.len())));
        }
        let kernels = match fields.entry("fallback").map(|given| &given.node) {
            None | Some(yaml::Node { value: Value::Nothing, .. }) => &[][..],
            Some(yaml::Node { value: Value::Map(kernels), .. }) => kernels,
            Some(other) => {
                return Err(other
                    .place
                    .error("`fallback` should be a map, such as `my_kernel: { source: kernel.cl }`"));
            }
        };
        if cards.is_empty() && kernels.is_empty() {
            bail!(
                Input,
                "{}: the manifest has no `cards` and no `fallback`, so there is nothing to apply",
                path.display()
            );
        }
        Ok(Self {
            path: path.to_owned(),
            entries: cards.iter().map(|card| Entry::new(&card.node, path)).collect::<Result<_>>()?,
            fallbacks: kernels
                .iter()
                .map(|given| Ok((given.key.clone(), Fallback::new(given, path)?)))
                .collect::<Result<_>>()?,
            wait: None,
        })
    }

    /// Whether the fallbacks cover an entry that no card suits. One that names its card never is.
    fn can_fall_back(&self, entry: &Entry, xclbin: &Xclbin) -> bool {
        let has = |kernel: &String| self.fallbacks.contains_key(kernel);
        let is_covered = match &entry.kernels[..] {
            [] => xclbin.kernels().iter().all(|kernel| has(&kernel.name)),
            listed => listed.iter().all(|(kernel, _)| has(kernel)),
        };
        is_covered && !entry.selector.is_exact()
    }
}

/// The version is read first, since a newer file has keys that we do not know.
fn check_version(path: &Path, root: &yaml::Node) -> Result<()> {
    let version = match &root.value {
        Value::Nothing => bail!(Input, "{}: the manifest is empty; `xclhost init` writes one", path.display()),
        Value::Map(entries) => entries.iter().find(|entry| entry.key == "version"),
        _ => None,
    };
    let Some(version) = version else {
        root.fields(&KEYS, "version: 1")?;
        return Err(root.place.error(format_args!("a manifest needs the line `version: {VERSION}`")));
    };
    let number = |text: &str| text.trim_end_matches(".0").parse().ok().filter(|&number: &u64| number > 0);
    match version.parsed(&format!("a version; write `version: {VERSION}`"), number)? {
        ..=VERSION => Ok(()),
        newer => Err(version.node.place.error(format_args!(
            "the manifest has version {newer}, and this xclhost reads up to {VERSION}; upgrade xclhost"
        ))),
    }
}
