//! The caller's arrays of an elementwise call, in a form that other threads and the device can be lent.

use std::marker::PhantomData;

use crate::runtime::inline_vec::InlineVec;

/// The bytes of one array, and what the kernel does with them.
pub enum Slice<'a> {
    Read(&'a [u8]),
    ReadAndWritten(&'a mut [u8]),
    Written(&'a mut [u8]),
}

/// How one array is laid out and used.
#[derive(Clone, Copy)]
pub(in crate::runtime) struct Layout {
    /// The position of its parameter.
    pub position: usize,
    pub element_size: usize,
    /// Its bytes for each item that the call counts.
    pub stride: usize,
    /// Whether it is copied to the device.
    pub is_read: bool,
    /// Whether it is copied back.
    pub is_written: bool,
}

/// The same run of items in each of several arrays. An array that is written is borrowed exclusively.
///
/// It holds pointers, because moving a `&mut` would assert that no other thread is writing through it.
pub(in crate::runtime) struct Arrays<'a> {
    /// Each with the address of its first item.
    arrays: InlineVec<(Layout, *mut u8)>,
    items: usize,
    borrow: PhantomData<&'a mut [u8]>,
}

impl<'a> Arrays<'a> {
    pub fn new(items: usize) -> Self {
        Self { arrays: InlineVec::new(), items, borrow: PhantomData }
    }

    /// Adds the array for the parameter at `position`. Its bytes are divided equally among the items.
    pub fn push(&mut self, position: usize, element_size: usize, slice: Slice<'a>) {
        let (size, start, is_read, is_written) = match slice {
            Slice::Read(bytes) => (bytes.len(), bytes.as_ptr().cast_mut(), true, false),
            Slice::ReadAndWritten(bytes) => (bytes.len(), bytes.as_mut_ptr(), true, true),
            Slice::Written(bytes) => (bytes.len(), bytes.as_mut_ptr(), false, true),
        };
        let stride = size / self.items.max(1);
        self.arrays.push((Layout { position, element_size, stride, is_read, is_written }, start));
    }

    pub fn items(&self) -> usize {
        self.items
    }

    pub fn layouts(&self) -> impl Iterator<Item = Layout> {
        self.arrays.iter().map(|(layout, _)| *layout)
    }

    /// Each array, with its bytes.
    pub fn contents(&self) -> impl Iterator<Item = (Layout, &[u8])> {
        self.pointers().map(|(layout, start)| {
            // SAFETY: these bytes are borrowed. Whatever writes them takes `self` exclusively or by value.
            (layout, unsafe { std::slice::from_raw_parts(start, self.items * layout.stride) })
        })
    }

    /// Has every array copied to the device, so that whatever the kernel does not write stays as it was.
    pub fn upload_all(&mut self) {
        for (layout, _) in &mut self.arrays {
            layout.is_read = true;
        }
    }

    /// Takes up to `most` items from the front, or gives `None` if there are none left.
    pub fn take_front(&mut self, most: usize) -> Option<Self> {
        if self.items == 0 {
            return None;
        }
        let front = Self { arrays: self.arrays.clone(), items: most.min(self.items), borrow: PhantomData };
        self.items -= front.items;
        for (layout, start) in &mut self.arrays {
            *start = start.wrapping_add(front.items * layout.stride);
        }
        Some(front)
    }

    pub(super) fn pointers(&self) -> impl Iterator<Item = (Layout, *mut u8)> {
        self.arrays.iter().copied()
    }
}
