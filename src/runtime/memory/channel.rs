//! Recognises a channel among iterators, for `Pipeline::run`. It has nothing to do with buffers, and is here only
//! because it needs `unsafe`.
//!
//! `castaway` was read, but not built: it casts by value only between `'static` types, and a pipeline's jobs may borrow.

use std::mem::ManuallyDrop;
use std::sync::mpsc::Receiver;

/// `items` as a `Receiver` if that is its type, or else unchanged.
pub(in crate::runtime) fn into_receiver<I: IntoIterator>(items: I) -> Result<Receiver<I::Item>, I> {
    if typeid::of::<I>() != typeid::of::<Receiver<I::Item>>() {
        return Err(items);
    }
    // SAFETY: the ids show that `I` is a `Receiver`, though they ignore lifetimes. A `Receiver<T>` yields `T`, so `T` is
    // `I::Item`, lifetimes included. The original is never dropped.
    Ok(unsafe { std::mem::transmute_copy::<I, Receiver<I::Item>>(&ManuallyDrop::new(items)) })
}
