//! Copies between a caller's arrays and the host copies of a slot's buffers.
//!
//! These types own the buffers for as long as the host has access to them. So they can go to other threads, and no
//! launch can use the buffers until they have been given back (rule 1).

use std::sync::Arc;

use xclhost_base::Result;

use super::arrays::{Arrays, Layout};
use super::guard::HostAccess;
use super::memcpy::Memcpy;
use super::storage::RawBuffer;
use crate::runtime::inline_vec::InlineVec;

/// A buffer for each of a kernel's array parameters, in order.
pub(in crate::runtime) type Buffers = Vec<RawBuffer>;

/// Buffers whose inputs the host may fill.
pub(in crate::runtime) struct Inputs(Staging);

/// Buffers whose results the host may read.
pub(in crate::runtime) struct Outputs(Staging);

/// Inputs that several threads fill, each a part of its own.
pub(in crate::runtime) struct SharedInputs {
    inputs: Arc<Inputs>,
    /// How many items have been reserved.
    items: usize,
}

/// The right to fill some of the items of [`SharedInputs`].
pub(in crate::runtime) struct InputPart {
    inputs: Arc<Inputs>,
    first_item: usize,
    items: usize,
}

struct Staging {
    /// For each buffer, the layout of its array, and its bytes if they are to be copied. These borrow from
    /// `buffers`, and come first so that they are dropped first.
    accesses: InlineVec<(Layout, Option<HostAccess<'static>>)>,
    buffers: Buffers,
}

impl Staging {
    fn new(
        buffers: Buffers,
        arrays: &Arrays<'_>,
        access: impl Fn(&mut RawBuffer, Layout) -> Result<Option<HostAccess<'_>>>,
    ) -> Result<Self> {
        let mut staging = Self { accesses: InlineVec::new(), buffers };
        for (buffer, layout) in staging.buffers.iter_mut().zip(arrays.layouts()) {
            let access = access(buffer, layout)?;
            // SAFETY: an access points into its buffer's allocations, which do not move. The buffer is neither used
            // nor dropped until the access has been dropped.
            let access = unsafe { std::mem::transmute::<Option<HostAccess<'_>>, Option<HostAccess<'static>>>(access) };
            staging.accesses.push((layout, access));
        }
        Ok(staging)
    }

    fn suits(&self, arrays: &Arrays<'_>) -> bool {
        let shape = |layout: Layout| (layout.stride, layout.is_read, layout.is_written);
        self.accesses.iter().map(|(layout, _)| shape(*layout)).eq(arrays.layouts().map(shape))
    }

    /// The copies from `arrays` to the accessible buffers, in which they start at `first_item`.
    fn copies(&self, arrays: &Arrays<'_>, first_item: usize) -> impl Iterator<Item = Memcpy> {
        assert!(self.suits(arrays));
        self.accesses.iter().zip(arrays.pointers()).filter_map(move |((layout, access), (_, start))| {
            let bytes = access.as_ref()?.bytes;
            let end = first_item.saturating_add(arrays.items()).saturating_mul(layout.stride);
            assert!(end <= bytes.len());
            let to = bytes.cast::<u8>().as_ptr().wrapping_add(first_item * layout.stride);
            Some(Memcpy { from: start, to, size: arrays.items() * layout.stride })
        })
    }

    fn into_buffers(self) -> Buffers {
        drop(self.accesses);
        self.buffers
    }
}

impl Inputs {
    /// Gets write access to the buffers of those `arrays` that the kernel reads. After an error the buffers are gone.
    pub fn new(buffers: Buffers, arrays: &Arrays<'_>) -> Result<Self> {
        let staging =
            Staging::new(
                buffers,
                arrays,
                |buffer, layout| {
                    if layout.is_read { buffer.write_access().map(Some) } else { Ok(None) }
                },
            );
        staging.map(Self)
    }

    /// Copies the arrays to the start of the buffers.
    pub fn fill(&mut self, arrays: &Arrays<'_>) {
        for copy in self.copies(arrays, 0) {
            // SAFETY: the arrays are borrowed, and the buffers are borrowed exclusively.
            unsafe { copy.run() };
        }
    }

    pub fn into_buffers(self) -> Buffers {
        self.0.into_buffers()
    }

    pub(super) fn copies(&self, arrays: &Arrays<'_>, first_item: usize) -> impl Iterator<Item = Memcpy> {
        self.0.copies(arrays, first_item)
    }
}

impl Outputs {
    /// Gets read access to the buffers of those `arrays` that the kernel writes. After an error the buffers are gone.
    pub fn new(buffers: Buffers, arrays: &Arrays<'_>) -> Result<Self> {
        let staging =
            Staging::new(
                buffers,
                arrays,
                |buffer, layout| {
                    if layout.is_written { buffer.read_access().map(Some) } else { Ok(None) }
                },
            );
        staging.map(Self)
    }

    /// Copies the results, from `first_item` on, to the arrays.
    pub fn copy_to(&self, arrays: &mut Arrays<'_>, first_item: usize) {
        for copy in self.copies(arrays, first_item) {
            // SAFETY: the buffers are only read. The arrays that are written are borrowed exclusively.
            unsafe { copy.run() };
        }
    }

    pub fn into_buffers(self) -> Buffers {
        self.0.into_buffers()
    }

    pub(super) fn copies(&self, arrays: &Arrays<'_>, first_item: usize) -> impl Iterator<Item = Memcpy> {
        self.0.copies(arrays, first_item).map(|copy| Memcpy { from: copy.to, to: copy.from.cast_mut(), ..copy })
    }
}

impl SharedInputs {
    pub fn new(inputs: Inputs) -> Self {
        Self { inputs: Arc::new(inputs), items: 0 }
    }

    /// How many items have been reserved.
    pub fn items(&self) -> usize {
        self.items
    }

    /// Whether `arrays` are laid out and used as those that the inputs were made for.
    pub fn suits(&self, arrays: &Arrays<'_>) -> bool {
        self.inputs.0.suits(arrays)
    }

    /// Reserves the next `items`.
    pub fn reserve(&mut self, items: usize) -> InputPart {
        let first_item = self.items;
        self.items = first_item.saturating_add(items);
        InputPart { inputs: self.inputs.clone(), first_item, items }
    }

    /// Waits until every part has been filled or dropped.
    pub fn finish(self) -> Inputs {
        let mut shared = self.inputs;
        // Succeeding also orders the other threads' copies before whatever follows.
        loop {
            match Arc::try_unwrap(shared) {
                Ok(inputs) => return inputs,
                Err(still_shared) => shared = still_shared,
            }
            std::thread::yield_now();
        }
    }
}

impl InputPart {
    pub fn first_item(&self) -> usize {
        self.first_item
    }

    /// Copies the arrays, which must have as many items as were reserved, to this part of the buffers.
    pub fn fill(self, arrays: &Arrays<'_>) {
        assert_eq!(arrays.items(), self.items);
        for copy in self.inputs.copies(arrays, self.first_item) {
            // SAFETY: the arrays are borrowed. No two parts overlap, and nothing else can reach the buffers while a
            // part exists.
            unsafe { copy.run() };
        }
    }
}
