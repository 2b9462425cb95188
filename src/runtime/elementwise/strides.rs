//! Tells an array with several elements for each item from one that is merely too long.
//!
//! An array of twice the count may hold pairs, or the kernel may use only its first half. One launch
//! of the whole call is right in both cases, but cutting and joining calls is right only in the first.
//! So they are done only once trial launches have shown that the kernel reaches an array's last item.
#![allow(unsafe_code)]

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use xclhost_base::{Result, lock};

use super::operands::{Array, Call};

/// A trial wants as many items as an item has elements, but makes do with this many.
const ENOUGH_ITEMS: usize = 16;
/// After this many trials that showed nothing, small calls make no more.
const MAX_FAILED_TRIALS: usize = 32;
/// Fills the outputs of a trial, so that a write shows.
const FILLER: u8 = 0xa5;

#[derive(Default)]
pub(super) struct Strides {
    /// The position of a parameter, and the bytes for each item that the kernel has been seen to use.
    confirmed: Mutex<BTreeSet<(usize, usize)>>,
    failed_trials: AtomicUsize,
}

impl Strides {
    /// The positions of the arrays that may be longer than the kernel uses. `launch` runs a call of
    /// up to `capacity` items alone.
    pub fn doubtful(&self, call: &Call, capacity: usize, launch: impl Fn(&Call) -> Result<()>) -> Result<Vec<usize>> {
        let mut doubtful = Vec::new();
        for (position, array) in call.arrays().filter(|(_, array)| array.per_item() > 1) {
            if lock(&self.confirmed).contains(&(position, array.stride)) {
                continue;
            }
            let items = array.per_item().min(call.items).min(capacity);
            let is_worthwhile = call.items > capacity || self.failed_trials.load(Ordering::Relaxed) < MAX_FAILED_TRIALS;
            if is_worthwhile && items >= array.per_item().min(ENOUGH_ITEMS) {
                if reaches_last_item(call, position, array, items, &launch)? {
                    lock(&self.confirmed).insert((position, array.stride));
                    continue;
                }
                self.failed_trials.fetch_add(1, Ordering::Relaxed);
            }
            doubtful.push(position);
        }
        Ok(doubtful)
    }
}

/// Runs copies of the call's first `items`, and says whether the kernel used the last of them in `array`.
fn reaches_last_item(
    call: &Call,
    position: usize,
    array: &Array,
    items: usize,
    launch: impl Fn(&Call) -> Result<()>,
) -> Result<bool> {
    let mut before = vec![Vec::new(); call.operands.len()];
    for (position, array) in call.arrays() {
        let size = items * array.stride;
        before[position] = if array.is_read { contents(call, array)[..size].to_vec() } else { vec![FILLER; size] };
    }
    let run = |mut copies: Vec<Vec<u8>>| launch(&call.on_copies(items, &mut copies)).map(|()| copies);
    let last = (items - 1) * array.stride..;
    if array.is_written {
        return Ok(run(before.clone())?[position][last.clone()] != before[position][last]);
    }
    // An input is used if the results change when another of its items takes the last one's place.
    let mut others = contents(call, array).chunks_exact(array.stride);
    let Some(other) = others.find(|other| **other != before[position][last.clone()]) else { return Ok(false) };
    let mut altered = before.clone();
    altered[position][last].copy_from_slice(other);
    let (first, second) = (run(before)?, run(altered)?);
    Ok(call.arrays().any(|(position, array)| array.is_written && first[position] != second[position]))
}

/// Whether the array at `position` is an input whose items are all equal, of which no trial can tell anything.
pub(super) fn is_uniform_input(call: &Call, position: usize) -> bool {
    call.arrays().filter(|(at, array)| *at == position && !array.is_written).any(|(_, array)| {
        let bytes = contents(call, array);
        bytes[array.stride..] == bytes[..bytes.len() - array.stride]
    })
}

/// `array` must be one of the call's.
fn contents<'a>(call: &'a Call, array: &Array) -> &'a [u8] {
    let window = array.window(&(0..call.items));
    // SAFETY: the call borrows its arrays, which are plain data, and none of its launches has started.
    unsafe { std::slice::from_raw_parts(window.start, window.size) }
}
