//! A plain OpenCL host, for `xclhost bench` to measure against: raw calls, with no checks, no
//! bookkeeping, no timestamps, and one wait at the end. Only its buffers are made our way.

use std::ffi::c_void;
use std::ptr::null;
use std::sync::Arc;

use opencl3::command_queue as cl;
use opencl3::event::release_event;
use opencl3::memory::CL_MIGRATE_MEM_OBJECT_HOST;
use opencl3::types::CL_NON_BLOCKING;
use xclhost_base::Result;

use super::status::Status;
use super::{Context, DeviceKind, KernelObject, Memory, Queue, Request};

/// Buffers go by their position.
pub(crate) enum Command<'a> {
    /// From the buffers' pinned host copies.
    Upload(&'a [usize]),
    /// To a buffer's pinned host copy.
    Download(usize),
    /// From ordinary memory.
    Write(usize, &'a [u8]),
    /// To ordinary memory.
    Read(usize, &'a mut [u8]),
    Copy {
        from: usize,
        to: usize,
    },
    Bind {
        argument: usize,
        buffer: usize,
    },
    /// With this many work-items in groups of this size. On a card it is a task.
    Launch(usize, usize),
    /// What follows goes to a second queue, and so runs at the same time.
    Alongside,
}

pub(crate) struct Plain {
    queues: [Queue; 2],
    kernel: KernelObject,
    buffers: Vec<Memory>,
    is_card: bool,
}

impl Plain {
    /// Makes a buffer for each request, and sets and uploads it. The kernel's other
    /// arguments must be set already.
    pub fn new(context: &Arc<Context>, mut kernel: KernelObject, buffers: &[Request]) -> Result<Self> {
        let mut make = |&request: &Request| {
            let memory = Memory::new(context, &mut kernel, request, None)?;
            kernel.set_buffer(request.index, &memory).map(|()| memory)
        };
        let buffers: Vec<Memory> = buffers.iter().map(&mut make).collect::<Result<_>>()?;
        let (queues, is_card) =
            ([context.queue(false)?, context.queue(false)?], context.device.kind == DeviceKind::Card);
        let all: Vec<usize> = (0..buffers.len()).collect();
        let mut plain = Self { queues, kernel, buffers, is_card };
        plain.run(&mut [Command::Upload(&all)]).map(|()| plain)
    }

    /// The pinned host copies.
    pub fn host<const N: usize, T: bytemuck::Pod>(&mut self) -> [&mut [T]; N] {
        let mut buffers = self.buffers.iter_mut();
        std::array::from_fn(|_| {
            // SAFETY: `run` leaves no transfer running.
            buffers.next().map_or(&mut [][..], |memory| bytemuck::cast_slice_mut(unsafe { memory.host_mut() }))
        })
    }

    /// Enqueues the commands, and waits for them all.
    pub fn run(&mut self, commands: &mut [Command<'_>]) -> Result<()> {
        let mut used = 0;
        let enqueued = commands.iter_mut().try_for_each(|command| {
            if matches!(command, Command::Alongside) {
                self.queues[0].flush()?;
                used = 1;
            }
            // SAFETY: the queues are finished below, while everything is still borrowed.
            unsafe { self.enqueue(self.queues[used].raw(), command) }
        });
        let finished = self.queues[..=used].iter().rev().map(|queue| cl::finish(queue.raw())).fold(Ok(()), Result::and);
        enqueued.and(finished).to("run the plain host")
    }

    /// # Safety
    /// The buffers and the command's slices must be left alone until the queue has finished.
    unsafe fn enqueue(&mut self, queue: *mut c_void, command: &mut Command<'_>) -> Result<(), i32> {
        let (buffers, kernel) = (&self.buffers, self.kernel.handle.raw);
        let (raw, size) = (|buffer: usize| buffers[buffer].on_device.raw, |buffer: usize| buffers[buffer].size);
        // SAFETY: no transfer is longer than either of its sides, and the caller keeps those.
        unsafe {
            let write = |to, from: *const u8, most: usize| {
                cl::enqueue_write_buffer(queue, raw(to), CL_NON_BLOCKING, 0, size(to).min(most), from.cast(), 0, null())
            };
            let read = |from, to: *mut u8, most: usize| {
                cl::enqueue_read_buffer(
                    queue,
                    raw(from),
                    CL_NON_BLOCKING,
                    0,
                    size(from).min(most),
                    to.cast(),
                    0,
                    null(),
                )
            };
            let event = match command {
                Command::Upload(list) if self.is_card => {
                    let list: smallvec::SmallVec<[_; 4]> = list.iter().map(|&buffer| raw(buffer)).collect();
                    cl::enqueue_migrate_mem_object(queue, list.len() as u32, list.as_ptr(), 0, 0, null())
                }
                Command::Upload(list) => {
                    return list.iter().try_for_each(|&buffer| {
                        release_event(write(buffer, buffers[buffer].host.as_ptr(), usize::MAX)?)
                    });
                }
                Command::Download(buffer) if self.is_card => {
                    cl::enqueue_migrate_mem_object(queue, 1, &raw(*buffer), CL_MIGRATE_MEM_OBJECT_HOST, 0, null())
                }
                Command::Download(buffer) => read(*buffer, buffers[*buffer].host.as_ptr(), usize::MAX),
                Command::Write(buffer, bytes) => write(*buffer, bytes.as_ptr(), bytes.len()),
                Command::Read(buffer, bytes) => read(*buffer, bytes.as_mut_ptr(), bytes.len()),
                Command::Copy { from, to } => {
                    cl::enqueue_copy_buffer(queue, raw(*from), raw(*to), 0, 0, size(*from), 0, null())
                }
                Command::Bind { argument, buffer } => {
                    return self.kernel.set_handle(*argument, &buffers[*buffer].on_device);
                }
                Command::Launch(..) if self.is_card => cl::enqueue_task(queue, kernel, 0, null()),
                Command::Launch(items, group) => cl::enqueue_nd_range_kernel(
                    queue,
                    kernel,
                    1,
                    null(),
                    &items.next_multiple_of(*group),
                    group,
                    0,
                    null(),
                ),
                Command::Alongside => return Ok(()),
            };
            release_event(event?)
        }
    }
}
