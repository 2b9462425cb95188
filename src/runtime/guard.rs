//! The guards through which the host reaches a buffer.
#![allow(unsafe_code)]

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use bytemuck::Pod;
use xclhost_base::{Result, bail};

use super::pass::Pass;
use super::storage::Storage;

/// A buffer's contents, as a slice. A swap of the card's image waits until it is dropped.
pub struct ReadGuard<'a, T>(Pass<'a>, PhantomData<&'a [T]>);

/// A buffer's contents, as a mutable slice. A swap of the card's image waits until it is dropped.
pub struct WriteGuard<'a, T>(ReadGuard<'a, T>, PhantomData<&'a mut [T]>);

impl<'a, T: Pod> ReadGuard<'a, T> {
    pub(super) fn new(storage: &'a Storage) -> Result<Self> {
        Self::typed(storage.read()?)
    }

    fn typed(pass: Pass<'a>) -> Result<Self> {
        if !pass.bytes.cast::<T>().is_aligned() {
            let (bytes, name) = (align_of::<T>(), std::any::type_name::<T>());
            bail!(Input, "this driver's buffers are not aligned to the {bytes} bytes that {name} needs");
        }
        Ok(Self(pass, PhantomData))
    }
}

impl<'a, T: Pod> WriteGuard<'a, T> {
    /// `storage` must be the only handle, apart from its image's.
    pub(super) fn new(storage: &'a mut Arc<Storage>) -> Result<Self> {
        // SAFETY: the borrow is exclusive.
        Ok(Self(ReadGuard::typed(unsafe { storage.write() }?)?, PhantomData))
    }
}

impl<T> Deref for ReadGuard<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the bytes are aligned, any bytes are a `T`, and the pass keeps them.
        unsafe { std::slice::from_raw_parts(self.0.bytes.cast().as_ptr(), self.0.bytes.len() / size_of::<T>()) }
    }
}

impl<T> Deref for WriteGuard<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T> DerefMut for WriteGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        let bytes = self.0.0.bytes;
        // SAFETY: as for reading, and this pass came from an exclusive borrow.
        unsafe { std::slice::from_raw_parts_mut(bytes.cast().as_ptr(), bytes.len() / size_of::<T>()) }
    }
}

impl<T: fmt::Debug> fmt::Debug for ReadGuard<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

impl<T: fmt::Debug> fmt::Debug for WriteGuard<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}
