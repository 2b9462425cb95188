//! What was typed after `xclhost run`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use xclhost::{DeviceKind, Slot};
use xclhost_arrays::Tolerance;

use super::range::Range;

/// `NAME=TEXT` pairs, as they were typed.
type Pairs = Vec<(String, String)>;

/// The file that provides the kernel.
#[derive(Clone, Debug)]
pub enum Source {
    /// An image, for one card, or in a batch for all that it fits.
    Xclbin(PathBuf),
    /// A manifest, with its cards and fallbacks.
    Manifest(PathBuf),
}

impl Source {
    pub fn path(&self) -> &Path {
        let (Self::Xclbin(path) | Self::Manifest(path)) = self;
        path
    }
}

/// What to run.
#[derive(Clone, Debug)]
pub struct Request {
    /// The kernel's name, perhaps with compute units.
    pub kernel: String,
    /// The file that provides the kernel.
    pub source: Source,
    /// The only kind of device to use.
    pub device: Option<DeviceKind>,
    /// The work-items of an OpenCL C kernel, in place of the manifest's.
    pub range: Option<Range>,
    /// Scalars and input files.
    pub values: Pairs,
    /// Inputs that every event of a batch gets whole.
    pub constants: Pairs,
    /// The files to write.
    pub outputs: Pairs,
    /// The golden files.
    pub expected: Pairs,
    /// How near the results must be to those.
    pub tolerance: Tolerance,
    /// Whether an output may replace its argument's input.
    pub in_place: bool,
    /// The limit on each launch.
    pub timeout: Option<Duration>,
    /// How long to queue for a card.
    pub wait: Option<Duration>,
    /// Where to write a timeline.
    pub trace: Option<PathBuf>,
    /// Whether the first axis is events.
    pub batch: bool,
    /// This process's share of a batch, and how many there are, if `--share` gave them.
    pub share: Option<(usize, usize)>,
    /// Whether to forget a batch's progress.
    pub restart: bool,
}

impl Request {
    /// Gives a slot the timeout and the range that were asked for.
    pub fn configure(&self, slot: &mut Slot) {
        slot.set_timeout(self.timeout);
        if let Some(range) = &self.range {
            slot.set_range(range.to_nd_range());
        }
    }

    /// Whether the kernel may be looked for on cards.
    pub fn wants_cards(&self) -> bool {
        self.device.is_none_or(|kind| kind == DeviceKind::Card)
    }
}
