//! Typed buffers.

use std::marker::PhantomData;
use std::sync::Arc;

use bytemuck::Pod;
use xclhost_base::{About, Result, bail};

use super::lane::Lane;
use super::parameter::Element;
use super::storage::Storage;
use super::{InFlight, ReadGuard, Slot, WriteGuard};
use crate::device::Device;

/// An array with one copy on a device and one in pinned host memory, which launches keep in step.
///
/// It starts zeroed. A [`Slot`] makes it, and any slot on the same device that reaches its bank
/// can use it. While a guard is held, the buffer cannot be given to a kernel to write:
///
/// ```compile_fail,E0502
/// # fn f(mut slot: xclhost::Slot, mut out: xclhost::Buffer<u32>) -> xclhost::Result<()> {
/// let seen = out.read()?;
/// slot.run((&mut out, 16))?;
/// println!("{}", seen[0]);
/// # Ok(()) }
/// ```
pub struct Buffer<T> {
    pub(super) storage: Arc<Storage>,
    /// Whether a launch that owns the buffer downloads it.
    pub(super) is_output: bool,
    len: usize,
    element: PhantomData<T>,
}

impl Buffer<u8> {
    /// A buffer whose elements the caller has checked against the parameter's.
    pub(super) fn untyped(lane: &Arc<Lane>, argument: &str, len: usize, is_output: bool) -> Result<Self> {
        Self::of(lane, argument, Element::UNTYPED, len, is_output)
    }
}

impl<T: Pod> Buffer<T> {
    pub(super) fn new(lane: &Arc<Lane>, argument: &str, len: usize, is_output: bool) -> Result<Self> {
        Self::of(lane, argument, Element::of::<T>(), len, is_output)
    }

    fn of(lane: &Arc<Lane>, argument: &str, element: Element, len: usize, is_output: bool) -> Result<Self> {
        if size_of::<T>() == 0 {
            bail!(Input, "`{argument}`: a buffer's elements cannot have a size of 0");
        }
        let storage = Storage::new(lane, argument, element, size_of::<T>(), len, is_output);
        Ok(Self { storage: storage.map_err(|e| e.about(&lane.unit))?, is_output, len, element: PhantomData })
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The device that the buffer is on.
    pub fn device(&self) -> &Device {
        &self.storage.unit().device
    }

    /// The contents. It is an error if the last launch that wrote them failed, or if a launch that
    /// used them timed out.
    ///
    /// Once the card's image has been swapped it is an error too, except that results which had not
    /// been read yet are kept.
    pub fn read(&self) -> Result<ReadGuard<'_, T>> {
        ReadGuard::new(&self.storage)
    }

    /// The contents, to change. The next launch uploads them.
    pub fn write(&mut self) -> Result<WriteGuard<'_, T>> {
        WriteGuard::new(&mut self.storage)
    }

    /// Moves the contents to where `slot` can use them for `argument`: another bank, another card,
    /// or another kind of device. They go through the host, as XRT moves nothing between cards.
    ///
    /// After an error the buffer is gone. [`Self::copy_to`] keeps it.
    pub fn move_to(self, slot: &Slot, argument: &str) -> Result<Self> {
        self.copy_to(slot, argument)
    }

    /// As [`Self::move_to`], but this buffer stays, whether or not that succeeds.
    pub fn copy_to(&self, slot: &Slot, argument: &str) -> Result<Self> {
        let mut copy = Self::new(&slot.lane, argument, self.len, false)?;
        copy.is_output = self.is_output;
        copy.write()?.copy_from_slice(&self.read()?);
        Ok(copy)
    }

    /// Gives up the host's access, so that [`Slot::enqueue`] can use the buffer.
    pub fn lend(self) -> InFlight<T> {
        InFlight(self)
    }
}

impl<T: Pod> std::fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "[{}; {}] on {}", std::any::type_name::<T>(), self.len, self.device())
    }
}
