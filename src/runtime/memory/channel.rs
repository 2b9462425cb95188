//! Recognises a channel among iterators, for `Pipeline::run`. It has nothing to do with buffers, and is here only
//! because it needs `unsafe`.
//!
//! `castaway` was read, but not built: it casts by value only between `'static` types, and a pipeline's jobs may borrow.

use std::mem::ManuallyDrop;
use std::sync::mpsc::{IntoIter, Receiver};

/// The `Receiver` behind `items` if they are a channel's iterator, or else `items` unchanged.
pub(in crate::runtime) fn into_receiver<I: Iterator>(items: I) -> Result<Receiver<I::Item>, I> {
    if typeid::of::<I>() != typeid::of::<IntoIter<I::Item>>() || size_of::<I>() != size_of::<Receiver<I::Item>>() {
        return Err(items);
    }
    // SAFETY: the ids show that `I` is an `IntoIter`, though they ignore lifetimes. An `IntoIter<T>` yields `T`, so `T`
    // is `I::Item`, lifetimes included. It owns a `Receiver<T>` and is no larger, so it is nothing else. `std` offers
    // no way to take that back out. The original is never dropped.
    Ok(unsafe { std::mem::transmute_copy::<I, Receiver<I::Item>>(&ManuallyDrop::new(items)) })
}
