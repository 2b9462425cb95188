//! Counts what Rust code allocates. XRT's C++ goes to the system's allocator directly.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

static BYTES: AtomicUsize = AtomicUsize::new(0);
thread_local!(static CALLS: Cell<usize> = const { Cell::new(0) });

/// The bytes that the whole process holds.
pub fn allocated() -> usize {
    BYTES.load(Relaxed)
}

/// How often this thread has allocated.
pub fn allocations() -> usize {
    CALLS.get()
}

struct Heap;

#[global_allocator]
static HEAP: Heap = Heap;

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        BYTES.fetch_add(layout.size(), Relaxed);
        CALLS.set(CALLS.get() + 1);
        // SAFETY: the caller's promises are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        BYTES.fetch_sub(layout.size(), Relaxed);
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }
}
