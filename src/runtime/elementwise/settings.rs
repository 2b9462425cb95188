//! What the user has chosen for an `Elementwise`.

use std::time::Duration;

use crate::runtime::kernel::Kernel;

/// The default number of chunks under way for each compute unit: two each being filled, uploaded, downloaded and emptied.
const DEFAULT_DEPTH: usize = 8;

#[derive(Debug)]
pub(super) struct Settings {
    pub kernel: Kernel,
    /// The position of the parameter that counts the elements.
    pub count: usize,
    /// The most bytes of one array that a launch may take.
    pub chunk: usize,
    pub depth: Option<usize>,
    pub timeout: Option<Duration>,
}

impl Settings {
    /// How many chunks of a large call may be under way at once.
    pub fn depth(&self) -> usize {
        self.depth.unwrap_or(DEFAULT_DEPTH * self.kernel.units().len())
    }
}
