//! The ways to run a large call, among which a [`Tuner`](crate::runtime::tuner::Tuner) chooses.
//!
//! Which is fastest depends on the rate of the link, the cost of a launch, the caches, and how many cores it takes to
//! copy at that rate. No driver tells those.

use super::settings::Settings;
use crate::runtime::memory::Stores;
use crate::runtime::pipeline::SLOTS_PER_UNIT;
use crate::runtime::tuner::Setting;

/// The two kinds of stores, the copying threads, the chunk size and the depth, in the order in which they are tuned.
pub(super) const PARAMETERS: usize = 5;

/// Into the pinned buffers, which are used again and again.
const FILL_STORES: [Stores; 2] = [Stores::Cached, Stores::PastTheCaches];
/// Into the caller's arrays.
const EMPTY_STORES: [Stores; 2] = [Stores::PastTheCaches, Stores::Cached];
/// Of the copying threads, in quarters. More than the link needs only take the memory away from it.
const THREADS: [usize; 4] = [4, 3, 2, 1];
/// Of the largest chunk, in quarters.
const CHUNKS: [usize; 4] = [4, 3, 2, 1];
/// Of the greatest depth, in quarters.
const DEPTHS: [usize; 3] = [4, 3, 2];

/// How one call is run.
#[derive(Debug)]
pub(super) struct Cutting {
    pub fill_stores: Stores,
    pub empty_stores: Stores,
    pub threads: usize,
    /// The most bytes of each array in a launch.
    pub chunk: usize,
    pub depth: usize,
}

impl Cutting {
    /// How many options each parameter has. What the user has set has only one. `threads` is how many there are to
    /// copy with, or `None` if the arrays need no copying.
    pub fn options(settings: &Settings, threads: Option<usize>) -> [usize; PARAMETERS] {
        let count = |is_free: bool, options: usize| if is_free { options } else { 1 };
        [
            count(threads.is_some(), FILL_STORES.len()),
            count(threads.is_some(), EMPTY_STORES.len()),
            count(threads > Some(1), THREADS.len()),
            count(settings.chunk.is_none(), CHUNKS.len()),
            count(settings.depth.is_none() && threads.is_some(), DEPTHS.len()),
        ]
    }

    /// The way that `setting` stands for, with buffers of `largest_chunk` bytes.
    pub fn new(
        settings: &Settings,
        threads: Option<usize>,
        largest_chunk: usize,
        setting: Setting<PARAMETERS>,
    ) -> Self {
        let [fill, empty, threads_option, chunk, depth] = setting;
        let quarters = |whole: usize, count: usize| if count == 4 { whole } else { (whole * count).div_ceil(4) };
        let greatest_depth = match (settings.depth, threads) {
            // With nothing to fill or empty, fewer slots are enough, and each is then free again sooner.
            (None, None) => SLOTS_PER_UNIT * settings.kernel.units().len(),
            _ => settings.depth(),
        };
        Self {
            fill_stores: FILL_STORES[fill],
            empty_stores: EMPTY_STORES[empty],
            threads: quarters(threads.unwrap_or(0), THREADS[threads_option]),
            chunk: quarters(largest_chunk, CHUNKS[chunk]),
            depth: quarters(greatest_depth, DEPTHS[depth]),
        }
    }
}
