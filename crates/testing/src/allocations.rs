//! Measures how much memory a unit test's thread allocates.
//!
//! A test program that uses this crate gets the counting allocator here as its global allocator.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

/// The memory that one thread has allocated since a measurement began.
#[derive(Clone, Copy, Default)]
pub struct Used {
    now: isize,
    /// The most bytes held at once.
    pub peak: usize,
}

thread_local!(static USED: Cell<Used> = const { Cell::new(Used { now: 0, peak: 0 }) });

/// Calls `work`, and gives its result and the memory that it allocated on this thread.
pub fn measure<T>(work: impl FnOnce() -> T) -> (T, Used) {
    USED.take();
    (work(), USED.take())
}

fn record(change: isize) {
    let Used { now, peak } = USED.get();
    USED.set(Used { now: now + change, peak: peak.max((now + change).max(0).cast_unsigned()) });
}

struct Counting;

#[global_allocator]
static COUNTING: Counting = Counting;

// SAFETY: the system's allocator does the work, and the counting allocates nothing.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        record(layout.size().cast_signed());
        // SAFETY: the caller meets the conditions of `GlobalAlloc`, which are those of `System` too.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        record(-layout.size().cast_signed());
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }
}
