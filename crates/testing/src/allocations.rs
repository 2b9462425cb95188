//! Lets a unit test see what its thread allocates.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

#[derive(Clone, Copy, Default)]
pub struct Used {
    now: isize,
    /// The most bytes held at once.
    pub peak: usize,
}

thread_local!(static USED: Cell<Used> = const { Cell::new(Used { now: 0, peak: 0 }) });

pub fn measure<T>(work: impl FnOnce() -> T) -> (T, Used) {
    USED.take();
    (work(), USED.take())
}

fn note(change: isize) {
    let Used { now, peak } = USED.get();
    USED.set(Used { now: now + change, peak: peak.max((now + change).max(0).cast_unsigned()) });
}

struct Counting;

#[global_allocator]
static COUNTING: Counting = Counting;

// SAFETY: the system's allocator does the work, and the counting allocates nothing.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        note(layout.size().cast_signed());
        // SAFETY: the caller's promises are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        note(-layout.size().cast_signed());
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }
}
