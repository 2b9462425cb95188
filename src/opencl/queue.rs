//! An in-order command queue.

use std::ffi::c_void;
use std::ptr::{self, NonNull};

use opencl3::command_queue as cl;
use opencl3::memory::CL_MIGRATE_MEM_OBJECT_HOST;
use opencl3::types::{CL_BLOCKING, CL_NON_BLOCKING};

use super::discover::Found;
use super::status::Status;
use super::{DeviceKind, Event, Handle, KernelObject, Memory};
use crate::error::Result;

/// The sizes of an NDRange, in one to three dimensions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Grid {
    pub dimensions: u32,
    pub global: [usize; 3],
    pub local: Option<[usize; 3]>,
}

pub(crate) struct Queue {
    handle: Handle,
    /// XRT submits at once, and its flush blocks until the queue is empty.
    needs_flush: bool,
}

impl Queue {
    pub(super) fn new(context: &Handle, device: &Found) -> Result<Self> {
        // SAFETY: the device is the context's.
        let raw = unsafe { cl::create_command_queue(context.raw, device.id.0, cl::CL_QUEUE_PROFILING_ENABLE) }
            .to("make a queue")?;
        Ok(Self {
            handle: Handle { raw, release: cl::release_command_queue },
            needs_flush: device.kind != DeviceKind::Card,
        })
    }

    /// Copies the host's copy to the device, after the events in `after`.
    ///
    /// # Safety
    /// Until the event has ended, `memory` must live and its host copy must not be written.
    pub unsafe fn upload(&self, memory: &Memory, after: &[&Event]) -> Result<Event> {
        let (queue, buffer, host) = (self.handle.raw, memory.on_device.raw, memory.host.as_ptr().cast());
        // SAFETY: the host copy has `size` bytes, and the caller keeps it.
        let enqueued = waiting(after, |count, list| unsafe {
            match memory.staging {
                None => cl::enqueue_migrate_mem_object(queue, 1, &buffer, 0, count, list),
                Some(_) => cl::enqueue_write_buffer(queue, buffer, CL_NON_BLOCKING, 0, memory.size, host, count, list),
            }
        });
        enqueued.to("copy a buffer to the device")
    }

    /// Copies the device's copy to the host.
    ///
    /// # Safety
    /// Until the event has ended, `memory` must live and its host copy must not be touched. The
    /// buffer must have been uploaded once, or XRT aborts.
    pub unsafe fn download(&self, memory: &Memory, after: &[&Event]) -> Result<Event> {
        let (queue, buffer, host) = (self.handle.raw, memory.on_device.raw, memory.host.as_ptr().cast());
        // SAFETY: the host copy has `size` bytes, and the caller keeps it.
        let enqueued = waiting(after, |count, list| unsafe {
            match memory.staging {
                None => cl::enqueue_migrate_mem_object(queue, 1, &buffer, CL_MIGRATE_MEM_OBJECT_HOST, count, list),
                Some(_) => cl::enqueue_read_buffer(queue, buffer, CL_NON_BLOCKING, 0, memory.size, host, count, list),
            }
        });
        enqueued.to("copy a buffer from the device")
    }

    /// Starts the kernel over `grid`, or once as a task.
    ///
    /// # Safety
    /// Every argument must be set, and its buffers must live until the event has ended.
    pub unsafe fn launch(&self, kernel: &KernelObject, grid: Option<&Grid>, after: &[&Event]) -> Result<Event> {
        let (queue, kernel) = (self.handle.raw, kernel.handle.raw);
        // SAFETY: the driver reads at most three sizes from each array, before it returns.
        let enqueued = waiting(after, |count, list| unsafe {
            match grid {
                None => cl::enqueue_task(queue, kernel, count, list),
                Some(Grid { dimensions, global, local }) => {
                    let local = local.as_ref().map_or(ptr::null(), |local| local.as_ptr());
                    cl::enqueue_nd_range_kernel(
                        queue,
                        kernel,
                        *dimensions,
                        ptr::null(),
                        global.as_ptr(),
                        local,
                        count,
                        list,
                    )
                }
            }
        });
        enqueued.to("launch the kernel")
    }

    /// Makes sure that what has been enqueued will run without anyone waiting for it.
    pub fn submit(&self) -> Result<()> {
        if self.needs_flush { cl::flush(self.handle.raw).to("submit the work") } else { Ok(()) }
    }

    pub(super) fn map(&self, buffer: &Handle, flags: u64, size: usize) -> Result<*mut u8> {
        const ACTION: &str = "map the buffer";
        let mut host = ptr::null_mut();
        // SAFETY: the range is the whole buffer, and the call blocks.
        let mapped = waiting(&[], |count, list| unsafe {
            cl::enqueue_map_buffer(self.handle.raw, buffer.raw, CL_BLOCKING, flags, 0, size, &mut host, count, list)
        });
        // On XRT a blocking call that failed still returns success.
        mapped.to(ACTION)?.wait(None).into_result(ACTION)?;
        Ok(host.cast())
    }

    pub(super) fn unmap(&self, buffer: &Handle, host: NonNull<u8>) {
        // SAFETY: `host` came from mapping this buffer, which outlives the wait below.
        let unmapped = waiting(&[], |count, list| unsafe {
            cl::enqueue_unmap_mem_object(self.handle.raw, buffer.raw, host.as_ptr().cast(), count, list)
        });
        if let Ok(event) = unmapped {
            event.wait(None);
        }
    }
}

/// Calls `enqueue` with a wait list, which must be null when it is empty.
fn waiting(
    after: &[&Event],
    enqueue: impl FnOnce(u32, *const *mut c_void) -> Result<*mut c_void, i32>,
) -> Result<Event, i32> {
    let list: Vec<*mut c_void> = after.iter().map(|event| event.raw()).collect();
    enqueue(list.len() as u32, if list.is_empty() { ptr::null() } else { list.as_ptr() }).map(Event::adopt)
}
