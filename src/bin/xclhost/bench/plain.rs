//! A plain OpenCL host, for `xclhost bench` to measure against: raw calls, with no checks, no
//! bookkeeping, no timestamps, and one wait at the end.
//!
//! The library makes its queue, kernel object and buffers, so that both sides have the same kind of memory.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::ptr::null;

use opencl3::command_queue as cl;
use opencl3::event::release_event;
use opencl3::kernel::set_kernel_arg;
use opencl3::memory::CL_MIGRATE_MEM_OBJECT_HOST;
use opencl3::types::CL_NON_BLOCKING;
use xclhost::xclbin::ArgKind;
use xclhost::{Buffer, BufferHandles, DeviceKind, Result, Signature, Slot, SlotHandles};
use xclhost_base::{Cause, bail};

use super::error::BenchError;

/// One OpenCL call. Buffers are named by their position.
pub enum Command<'a> {
    /// From the buffers' pinned host copies.
    Upload(&'a [usize]),
    /// To a buffer's pinned host copy.
    Download(usize),
    /// From ordinary memory.
    Write(usize, &'a [u8]),
    /// To ordinary memory.
    Read(usize, &'a mut [u8]),
    /// From one buffer to another, on the device.
    Copy { from: usize, to: usize },
    /// Makes a buffer the kernel's argument with this index.
    Bind { argument: usize, buffer: usize },
    /// With this many work-items in groups of this size. On a card it is a task.
    Launch(usize, usize),
    /// What follows goes to the second queue, and so runs at the same time.
    Alongside,
}

/// The value of a scalar argument.
#[derive(Clone, Copy)]
pub enum Scalar {
    Count(usize),
    Float(f32),
}

pub struct PlainHost {
    queues: Vec<*mut c_void>,
    kernel: *mut c_void,
    buffers: Vec<BufferHandles>,
    is_card: bool,
    /// These own the objects above, and are not otherwise used.
    _buffers: Vec<Buffer<u8>>,
    slots: Vec<Slot>,
}

// SAFETY: OpenCL objects may be used from any thread, and setting an argument needs `&mut self`.
unsafe impl Send for PlainHost {}

impl PlainHost {
    /// A host on the slot's compute unit, with an uploaded buffer for each `(argument, bytes)`.
    pub fn new(
        mut slot: Slot,
        signature: &Signature,
        buffers: &[(&str, usize)],
        scalars: &[(&str, Scalar)],
    ) -> Result<Self> {
        slot.set_timed(false)?;
        let mut owned = buffers.iter().map(|&(name, size)| slot.input_bytes(name, size)).collect::<Result<Vec<_>>>()?;
        let SlotHandles { queue, kernel, .. } = slot.opencl_handles()?;
        let mut host = Self {
            queues: vec![queue],
            kernel,
            buffers: owned.iter_mut().map(Buffer::opencl_handles).collect::<Result<_>>()?,
            is_card: slot.device().kind() == DeviceKind::Card,
            _buffers: owned,
            slots: vec![slot],
        };
        for &(name, value) in scalars {
            host.set_scalar(signature, name, value)?;
        }
        let all: Vec<usize> = (0..buffers.len()).collect();
        let mut commands = Vec::new();
        for (buffer, (name, _)) in buffers.iter().enumerate() {
            let argument = signature.parameters()[signature.position(name)?].index();
            commands.push(Command::Bind { argument, buffer });
        }
        commands.push(Command::Upload(&all));
        host.run(&mut commands)?;
        Ok(host)
    }

    /// Takes the queue of another slot on the same device, for [`Command::Alongside`].
    pub fn add_queue(&mut self, mut slot: Slot) -> Result<()> {
        slot.set_timed(false)?;
        self.queues.push(slot.opencl_handles()?.queue);
        self.slots.push(slot);
        Ok(())
    }

    fn set_scalar(&mut self, signature: &Signature, name: &str, value: Scalar) -> Result<()> {
        let parameter = &signature.parameters()[signature.position(name)?];
        let (Some(number), ArgKind::Scalar) = (parameter.number(), parameter.kind()) else {
            bail!(BenchError::NotANumber { name: name.to_owned(), type_name: parameter.type_name().to_owned() });
        };
        let mut bytes = match value {
            Scalar::Count(count) => count.to_le_bytes().to_vec(),
            Scalar::Float(float) => float.to_le_bytes().to_vec(),
        };
        bytes.resize(parameter.size().unwrap_or(number.size), 0);
        // SAFETY: the argument is a scalar, and the driver copies the bytes before it returns.
        unsafe { set_kernel_arg(self.kernel, parameter.index() as u32, bytes.len(), bytes.as_ptr().cast()) }
            .map_err(refused)
    }

    /// The pinned host copies of the first `N` buffers.
    pub fn host<const N: usize, T: bytemuck::Pod>(&mut self) -> [&mut [T]; N] {
        std::array::from_fn(|buffer| {
            let BufferHandles { host, size, .. } = self.buffers[buffer];
            // SAFETY: each buffer has its own memory, which `self` keeps, and `run` leaves no transfer running.
            bytemuck::cast_slice_mut(unsafe { std::slice::from_raw_parts_mut(host, size) })
        })
    }

    /// Enqueues the commands, and waits for them all.
    pub fn run(&mut self, commands: &mut [Command<'_>]) -> Result<()> {
        let mut last_queue = 0;
        let enqueued = commands.iter_mut().try_for_each(|command| {
            if matches!(command, Command::Alongside) {
                // XRT starts work without a flush, and its flush would wait for the work.
                if !self.is_card {
                    cl::flush(self.queues[0])?;
                }
                last_queue = 1;
            }
            // SAFETY: the queues are finished below, while everything is still borrowed.
            unsafe { self.enqueue(self.queues[last_queue], command) }
        });
        let finished =
            self.queues[..=last_queue].iter().rev().map(|&queue| cl::finish(queue)).fold(Ok(()), Result::and);
        enqueued.and(finished).map_err(refused)
    }

    /// # Safety
    /// The buffers and the command's slices must be left alone until the queue has finished.
    unsafe fn enqueue(&mut self, queue: *mut c_void, command: &mut Command<'_>) -> Result<(), i32> {
        let (buffers, kernel) = (&self.buffers, self.kernel);
        let (raw, size) = (|buffer: usize| buffers[buffer].memory, |buffer: usize| buffers[buffer].size);
        // SAFETY: no transfer is longer than either of its sides, and the caller keeps those.
        unsafe {
            let write = |to, from: *const u8, most: usize| {
                cl::enqueue_write_buffer(queue, raw(to), CL_NON_BLOCKING, 0, size(to).min(most), from.cast(), 0, null())
            };
            let read = |from, to: *mut u8, most: usize| {
                let size = size(from).min(most);
                cl::enqueue_read_buffer(queue, raw(from), CL_NON_BLOCKING, 0, size, to.cast(), 0, null())
            };
            let event = match command {
                Command::Upload(list) if self.is_card => {
                    let list: smallvec::SmallVec<[_; 4]> = list.iter().map(|&buffer| raw(buffer)).collect();
                    cl::enqueue_migrate_mem_object(queue, list.len() as u32, list.as_ptr(), 0, 0, null())
                }
                Command::Upload(list) => {
                    return list
                        .iter()
                        .try_for_each(|&buffer| release_event(write(buffer, buffers[buffer].host, usize::MAX)?));
                }
                Command::Download(buffer) if self.is_card => {
                    cl::enqueue_migrate_mem_object(queue, 1, &raw(*buffer), CL_MIGRATE_MEM_OBJECT_HOST, 0, null())
                }
                Command::Download(buffer) => read(*buffer, buffers[*buffer].host, usize::MAX),
                Command::Write(buffer, bytes) => write(*buffer, bytes.as_ptr(), bytes.len()),
                Command::Read(buffer, bytes) => read(*buffer, bytes.as_mut_ptr(), bytes.len()),
                Command::Copy { from, to } => {
                    cl::enqueue_copy_buffer(queue, raw(*from), raw(*to), 0, 0, size(*from), 0, null())
                }
                Command::Bind { argument, buffer } => {
                    let memory = raw(*buffer);
                    return set_kernel_arg(kernel, *argument as u32, size_of_val(&memory), (&raw const memory).cast());
                }
                Command::Launch(..) if self.is_card => cl::enqueue_task(queue, kernel, 0, null()),
                Command::Launch(items, group) => {
                    let items = items.next_multiple_of(*group);
                    cl::enqueue_nd_range_kernel(queue, kernel, 1, null(), &items, group, 0, null())
                }
                Command::Alongside => return Ok(()),
            };
            release_event(event?)
        }
    }
}

fn refused(code: i32) -> xclhost::Error {
    BenchError::PlainHost { code }.into_error()
}
