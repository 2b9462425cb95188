//! The OpenCL objects behind a slot or a buffer, for programs that also call OpenCL themselves.

use std::ffi::c_void;

use bytemuck::Pod;
use xclhost_base::Result;

use super::buffer::Buffer;
use super::slot::Slot;

/// The OpenCL objects of a [`Slot`]. They stay the slot's, so do not release them.
///
/// They are valid until the slot or one of its buffers is dropped, [`Slot::set_timed`] is called, or the card's
/// image is swapped. The slot remembers which arguments it has set, so once you set one, launch the kernel only yourself.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct SlotHandles {
    /// Its in-order `cl_command_queue`, which leads to the context and the device.
    pub queue: *mut c_void,
    /// Its `cl_kernel`.
    pub kernel: *mut c_void,
}

/// The memory of a [`Buffer`]. It is valid until the buffer is dropped, or the card's image is swapped.
///
/// The buffer knows nothing of work that you enqueue: that must end before the buffer is used or dropped.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct BufferHandles {
    /// The `cl_mem` on the device. It stays the buffer's, so do not release it.
    pub memory: *mut c_void,
    /// The pinned host copy. On a card it is the map of `memory`, and migration copies between the two.
    pub host: *mut u8,
    /// The bytes in each, which may be more than the buffer's elements take.
    pub size: usize,
}

impl Slot {
    /// The OpenCL objects behind the slot. Using them needs `unsafe`.
    pub fn opencl_handles(&mut self) -> Result<SlotHandles> {
        let (queue, kernel) = self.queue.handles()?;
        Ok(SlotHandles { queue, kernel })
    }
}

impl<T: Pod> Buffer<T> {
    /// The OpenCL memory behind the buffer. Using it needs `unsafe`. From now on, launches always use the device's copy.
    pub fn opencl_handles(&mut self) -> Result<BufferHandles> {
        let (memory, host, size) = self.raw.handles()?;
        Ok(BufferHandles { memory, host, size })
    }
}
