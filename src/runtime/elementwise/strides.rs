//! Distinguishes an array with several elements for each item from one that is merely too long.
//!
//! An array of twice the count may hold pairs, or the kernel may use only its first half. One launch
//! of the whole call is right in both cases, but cutting and joining calls is right only in the first.
//! So they are done only once trial launches have shown that the kernel reaches an array's end.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use xclhost_base::{Error, Result, lock};

use super::call::{Call, Scalars};

/// A trial takes as many items as an item has elements. If the call or a chunk has fewer, this many are enough.
const ENOUGH_ITEMS: usize = 16;
/// After this many trials, small calls make no more, and each has a launch to itself.
const MAX_TRIALS: usize = 256;
/// Only this many of the latest findings are kept.
const MAX_CONFIRMED: usize = 64;
/// Fills the outputs of a trial, so that a write shows.
const FILLER: u8 = 0xa5;

#[derive(Default)]
pub(super) struct Strides {
    confirmed: Mutex<VecDeque<Confirmed>>,
    trials: AtomicUsize,
}

/// The kernel has been seen to use `stride` bytes for each item of the array at `position`.
struct Confirmed {
    position: usize,
    stride: usize,
    /// It holds only for these, since a scalar such as a number of channels may decide how much is used.
    scalars: Scalars,
}

impl Strides {
    /// The positions of the arrays that may be longer than the kernel uses. `launch` runs a call of
    /// up to `capacity` items alone.
    pub fn unconfirmed(
        &self,
        call: &Call<'_>,
        capacity: usize,
        launch: impl Fn(&mut Call<'_>) -> Result<()>,
    ) -> Result<Vec<usize>> {
        let mut unconfirmed = Vec::new();
        for (index, layout) in call.arrays.layouts().enumerate() {
            let (per_item, position, stride) = (layout.stride / layout.element_size, layout.position, layout.stride);
            let is_this = |known: &Confirmed| {
                (known.position, known.stride) == (position, stride) && known.scalars.are_like(&call.scalars)
            };
            if per_item <= 1 || lock(&self.confirmed).iter().any(is_this) {
                continue;
            }
            let items = per_item.min(call.items()).min(capacity);
            let is_worthwhile = call.items() > capacity || self.trials.load(Ordering::Relaxed) < MAX_TRIALS;
            if is_worthwhile && items >= per_item.min(ENOUGH_ITEMS) {
                self.trials.fetch_add(1, Ordering::Relaxed);
                if reaches_end(call, index, items, &launch)? {
                    let mut confirmed = lock(&self.confirmed);
                    confirmed.truncate(MAX_CONFIRMED - 1);
                    confirmed.push_front(Confirmed { position, stride, scalars: call.scalars.clone() });
                    continue;
                }
            }
            unconfirmed.push(layout.position);
        }
        Ok(unconfirmed)
    }
}

/// Runs copies of the call's first `items`, and says whether the kernel used the end of one array. `index` is that
/// array's place among the call's arrays.
///
/// A kernel that takes even one element too few for each item leaves the last `items` elements alone. So the end is
/// that many elements, or the last item if that is shorter.
fn reaches_end(
    call: &Call<'_>,
    index: usize,
    items: usize,
    launch: impl Fn(&mut Call<'_>) -> Result<()>,
) -> Result<bool> {
    let arrays: Vec<_> = call.arrays.contents().collect();
    let mut before = Vec::new();
    for (layout, bytes) in &arrays {
        let size = items * layout.stride;
        before.push(if layout.is_read { bytes[..size].to_vec() } else { vec![FILLER; size] });
    }
    let run = |mut copies: Vec<Vec<u8>>| {
        launch(&mut call.on_copies(items, &mut copies))?;
        Ok::<_, Error>(copies)
    };
    let (layout, bytes) = arrays[index];
    let end_size = layout.stride.min(items * layout.element_size);
    let end = items * layout.stride - end_size..;
    if layout.is_written {
        return Ok(run(before.clone())?[index][end.clone()] != before[index][end]);
    }
    // An input is used if the results change when the end of another of its items takes the place of that.
    let mut others = bytes.chunks_exact(layout.stride).map(|item| &item[layout.stride - end_size..]);
    let Some(other) = others.find(|other| **other != before[index][end.clone()]) else { return Ok(false) };
    let mut altered = before.clone();
    altered[index][end].copy_from_slice(other);
    let (first, second) = (run(before)?, run(altered)?);
    Ok(arrays.iter().enumerate().any(|(index, (layout, _))| layout.is_written && first[index] != second[index]))
}

/// Whether the array at `position` is an input whose items are all equal. No trial can tell anything about one.
pub(super) fn is_uniform_input(call: &Call<'_>, position: usize) -> bool {
    call.arrays.contents().any(|(layout, bytes)| {
        layout.position == position
            && !layout.is_written
            && bytes[layout.stride..] == bytes[..bytes.len() - layout.stride]
    })
}
