//! What the user has chosen for an `Elementwise`.

use std::time::Duration;

use crate::runtime::kernel::Kernel;

/// The largest chunk, by default. It is large enough to hide the cost of a launch, and small enough that the first
/// upload and the last download, which overlap with nothing, are short.
const DEFAULT_CHUNK: usize = 4 << 20;
/// The default number of chunks under way for each compute unit: two each being filled, uploaded, downloaded and emptied.
const DEFAULT_DEPTH: usize = 8;

#[derive(Debug)]
pub(super) struct Settings {
    pub kernel: Kernel,
    /// The position of the parameter that counts the elements.
    pub count: usize,
    /// The most bytes of one array that a launch may take.
    pub chunk: Option<usize>,
    pub depth: Option<usize>,
    pub timeout: Option<Duration>,
}

impl Settings {
    pub fn chunk(&self) -> usize {
        self.chunk.unwrap_or(DEFAULT_CHUNK)
    }

    /// How many chunks of a large call may be under way at once.
    pub fn depth(&self) -> usize {
        self.depth.unwrap_or(DEFAULT_DEPTH * self.kernel.units().len())
    }
}
