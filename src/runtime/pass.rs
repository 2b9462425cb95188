//! The host's access to a buffer's bytes, which a swap waits for.
#![allow(unsafe_code)]

use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::storage::Storage;

/// Access for as long as the buffer is borrowed.
pub(super) struct Pass<'a> {
    pub bytes: NonNull<[u8]>,
    /// The buffer's count of passes, if this is one of them.
    passes: Option<&'a AtomicUsize>,
}

// SAFETY: a pass is a pointer to plain bytes and a share in an atomic count.
unsafe impl Send for Pass<'_> {}
// SAFETY: as above.
unsafe impl Sync for Pass<'_> {}

/// A pass that owns its buffer. Its holder must see to what the borrow would have ensured.
pub(super) struct Hold {
    pub bytes: NonNull<[u8]>,
    storage: Arc<Storage>,
    is_counted: bool,
}

// SAFETY: it is a pointer to plain bytes, and a share in their owner.
unsafe impl Send for Hold {}
// SAFETY: as above.
unsafe impl Sync for Hold {}

impl<'a> Pass<'a> {
    /// To the buffer's mapped memory. Its state must be locked.
    pub fn counted(bytes: NonNull<[u8]>, storage: &'a Storage) -> Self {
        storage.passes.fetch_add(1, Ordering::Relaxed);
        Self { bytes, passes: Some(&storage.passes) }
    }

    /// To results that were rescued from a swap, which need hold up no other.
    pub fn uncounted(bytes: NonNull<[u8]>) -> Self {
        Self { bytes, passes: None }
    }

    /// `storage` must be the buffer that it came from.
    pub fn keep(mut self, storage: &Arc<Storage>) -> Hold {
        Hold { bytes: self.bytes, storage: storage.clone(), is_counted: self.passes.take().is_some() }
    }
}

impl Drop for Pass<'_> {
    fn drop(&mut self) {
        if let Some(passes) = self.passes {
            passes.fetch_sub(1, Ordering::Release);
        }
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        drop(Pass { bytes: self.bytes, passes: self.is_counted.then_some(&self.storage.passes) });
    }
}
