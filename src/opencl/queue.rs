//! An in-order command queue.

use std::ffi::c_void;
use std::ptr::{self, NonNull};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use opencl3::command_queue as cl;
use opencl3::error_codes::{CL_INVALID_OPERATION, CL_SUCCESS};
use opencl3::memory::{CL_MIGRATE_MEM_OBJECT_HOST, retain_mem_object};
use opencl3::types::CL_NON_BLOCKING;
use smallvec::SmallVec;
use xclhost_base::{Result, bail, lock};

use super::discover::DeviceInfo;
use super::memory::whole_blocks;
use super::status::{DOWNLOAD, Status, UPLOAD};
use super::{DeviceKind, Event, Handle, KernelObject, Memory, Progress};

/// The sizes of an NDRange, in one to three dimensions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Grid {
    pub dimensions: u32,
    pub global: [usize; 3],
    pub local: Option<[usize; 3]>,
}

impl Grid {
    /// Null leaves the size of a work-group to the driver.
    fn local_ptr(&self) -> *const usize {
        self.local.as_ref().map_or(ptr::null(), |local| local.as_ptr())
    }
}

/// The first `size` bytes of a buffer on the device, and where they are on the host.
pub(crate) struct Transfer<'a> {
    memory: &'a Memory,
    host: *mut u8,
    size: usize,
}

impl<'a> Transfer<'a> {
    pub fn whole(memory: &'a Memory) -> Self {
        Self::front(memory, memory.size)
    }

    /// At least the first `size` bytes.
    pub fn front(memory: &'a Memory, size: usize) -> Self {
        Self::with_host(memory, memory.host.as_ptr(), whole_blocks(&memory.context.device, size))
    }

    /// With other host memory in place of the buffer's own.
    pub fn with_host(memory: &'a Memory, host: *mut u8, size: usize) -> Self {
        Self { memory, host, size: size.min(memory.size) }
    }

    fn migrates(&self) -> bool {
        self.memory.staging.is_none() && self.host == self.memory.host.as_ptr() && self.size == self.memory.size
    }
}

pub(crate) struct Queue {
    handle: Handle,
    is_card: bool,
    is_timed: bool,
}

impl Queue {
    pub(super) fn new(context: &Handle, device: &DeviceInfo, is_timed: bool) -> Result<Self> {
        let properties = if is_timed { cl::CL_QUEUE_PROFILING_ENABLE } else { 0 };
        // SAFETY: the device is the context's.
        let raw = unsafe { cl::create_command_queue(context.raw, device.id.0, properties) }.to("make a queue")?;
        Ok(Self {
            handle: Handle { raw, release: cl::release_command_queue },
            is_card: device.kind == DeviceKind::Card,
            is_timed,
        })
    }

    pub fn raw(&self) -> *mut c_void {
        self.handle.raw
    }

    /// Copies buffers to the device after the events in `after`, and hands each event to `started`.
    ///
    /// # Safety
    /// Until the events have ended, the buffers must live and the host's side must not be written.
    pub unsafe fn upload(&self, parts: &[Transfer<'_>], after: &[Event], started: impl FnMut(Event)) -> Result<()> {
        let write = |part: &Transfer<'_>, count, list| {
            let (buffer, host) = (part.memory.on_device.raw, part.host.cast());
            // SAFETY: both sides have `size` bytes, and the caller keeps them.
            unsafe {
                cl::enqueue_write_buffer(self.handle.raw, buffer, CL_NON_BLOCKING, 0, part.size, host, count, list)
            }
        };
        self.transfer(parts, 0, write, after, started).to(UPLOAD)
    }

    /// Copies buffers to the host.
    ///
    /// # Safety
    /// Until the events have ended, the buffers must live and the host's side must not be touched.
    /// Each buffer must have been uploaded whole once, or XRT aborts.
    pub unsafe fn download(&self, parts: &[Transfer<'_>], after: &[Event], started: impl FnMut(Event)) -> Result<()> {
        let read = |part: &Transfer<'_>, count, list| {
            let (buffer, host) = (part.memory.on_device.raw, part.host.cast());
            // SAFETY: both sides have `size` bytes, and the caller keeps them.
            unsafe {
                cl::enqueue_read_buffer(self.handle.raw, buffer, CL_NON_BLOCKING, 0, part.size, host, count, list)
            }
        };
        self.transfer(parts, CL_MIGRATE_MEM_OBJECT_HOST, read, after, started).to(DOWNLOAD)
    }

    /// On a card whole buffers migrate, all in one command. Anything else takes a `copy`.
    fn transfer(
        &self,
        parts: &[Transfer<'_>],
        direction: u64,
        copy: impl Fn(&Transfer<'_>, u32, *const *mut c_void) -> Result<*mut c_void, i32>,
        after: &[Event],
        mut started: impl FnMut(Event),
    ) -> Result<(), i32> {
        let whole: Handles =
            parts.iter().filter(|part| part.migrates()).map(|part| part.memory.on_device.raw).collect();
        if !whole.is_empty() {
            // SAFETY: the driver copies the list, and our caller's caller keeps the buffers.
            started(waiting(after, |count, list| unsafe {
                cl::enqueue_migrate_mem_object(
                    self.handle.raw,
                    whole.len() as u32,
                    whole.as_ptr(),
                    direction,
                    count,
                    list,
                )
            })?);
        }
        for part in parts.iter().filter(|part| !part.migrates()) {
            started(waiting(after, |count, list| copy(part, count, list))?);
        }
        Ok(())
    }

    /// Starts the kernel over `grid`, or once as a task.
    ///
    /// # Safety
    /// Every argument must be set, and its buffers must live until the event has ended.
    pub unsafe fn launch(&self, kernel: &KernelObject, grid: Option<&Grid>, after: &[Event]) -> Result<Event> {
        let (queue, kernel) = (self.handle.raw, kernel.handle.raw);
        // SAFETY: the driver reads at most three sizes from each array, before it returns.
        let enqueued = self.alone_if_first(after, |count, list| unsafe {
            match grid {
                None => cl::enqueue_task(queue, kernel, count, list),
                Some(grid) => {
                    let (offset, global, local) = (ptr::null(), grid.global.as_ptr(), grid.local_ptr());
                    cl::enqueue_nd_range_kernel(queue, kernel, grid.dimensions, offset, global, local, count, list)
                }
            }
        });
        enqueued.to("launch the kernel")
    }

    /// Whether the last event of some commands says all that is wanted of them.
    pub fn needs_only_last_event(&self) -> bool {
        !self.is_card && !self.is_timed
    }

    /// Uploads and launches with no events, which NVIDIA takes time to make. `opencl3` always asks for them.
    ///
    /// # Safety
    /// As for `upload` and `launch`, until a later command has ended or `finish` has returned.
    pub unsafe fn start_unobserved(&self, parts: &[Transfer<'_>], kernel: &KernelObject, grid: &Grid) -> Result<()> {
        let Ok(driver) = cl3::load_library() else { bail!(Environment, "OpenCL is not installed") };
        let (queue, kernel) = (self.handle.raw, kernel.handle.raw);
        let (none, no_event) = (ptr::null(), ptr::null_mut());
        // `None` means that the library has no such function.
        let checked = |code: Option<i32>| match code.unwrap_or(CL_INVALID_OPERATION) {
            CL_SUCCESS => Ok(()),
            refusal => Err(refusal),
        };
        for &Transfer { memory, host, size } in parts {
            let (buffer, host) = (memory.on_device.raw, host.cast());
            checked(driver.clEnqueueWriteBuffer(queue, buffer, CL_NON_BLOCKING, 0, size, host, 0, none, no_event))
                .to(UPLOAD)?;
        }
        let (offset, global, local) = (ptr::null(), grid.global.as_ptr(), grid.local_ptr());
        checked(driver.clEnqueueNDRangeKernel(queue, kernel, grid.dimensions, offset, global, local, 0, none, no_event))
            .to("launch the kernel")
    }

    /// Waits for everything, with no limit. After an error, some commands may still be running.
    pub fn finish(&self) -> Result<()> {
        cl::finish(self.handle.raw).to("wait for the work")
    }

    /// Makes sure that what has been enqueued will run without anyone waiting for it.
    pub fn submit(&self) -> Result<()> {
        self.flush().to("submit the work")
    }

    pub(super) fn flush(&self) -> Result<(), i32> {
        // XRT submits at once, and its flush blocks until the queue is empty.
        if self.is_card { Ok(()) } else { cl::flush(self.handle.raw) }
    }

    pub(super) fn map(&self, buffer: &Handle, flags: u64, size: usize, timeout: Option<Duration>) -> Result<*mut u8> {
        const ACTION: &str = "map the buffer";
        let mut host = ptr::null_mut();
        // SAFETY: the range is the whole buffer, and the pointer is used only after the wait.
        let mapped = self.alone_if_first(&[], |count, list| unsafe {
            cl::enqueue_map_buffer(self.handle.raw, buffer.raw, CL_NON_BLOCKING, flags, 0, size, &mut host, count, list)
        });
        self.conclude(mapped.to(ACTION)?, buffer, timeout).into_result(ACTION)?;
        Ok(host.cast())
    }

    pub(super) fn unmap(&self, buffer: &Handle, host: NonNull<u8>, timeout: Option<Duration>) {
        // SAFETY: `host` came from mapping this buffer, which `conclude` keeps for as long as need be.
        let unmapped = waiting(&[], |count, list| unsafe {
            cl::enqueue_unmap_mem_object(self.handle.raw, buffer.raw, host.as_ptr().cast(), count, list)
        });
        let progress = unmapped.map_or_else(Progress::Failed, |event| self.conclude(event, buffer, timeout));
        if progress != Progress::Complete {
            log::debug!("unmapping a buffer gave {progress:?}");
        }
    }

    /// XRT starts threads for a card's first command, and aborts if two cards do that at once
    /// before any has. A first command is a map or a launch, since a transfer follows a map.
    fn alone_if_first(
        &self,
        after: &[Event],
        enqueue: impl FnOnce(u32, *const *mut c_void) -> Result<*mut c_void, i32>,
    ) -> Result<Event, i32> {
        static HAS_THREADS: AtomicBool = AtomicBool::new(false);
        static TURN: Mutex<()> = Mutex::new(());
        if !self.is_card || HAS_THREADS.load(Ordering::Acquire) {
            return waiting(after, enqueue);
        }
        let _turn = lock(&TURN);
        waiting(after, enqueue).inspect(|_| HAS_THREADS.store(true, Ordering::Release))
    }

    /// XRT's commands do not keep their buffer, so one that is still running keeps it for ever.
    pub(super) fn conclude(&self, event: Event, buffer: &Handle, timeout: Option<Duration>) -> Progress {
        let _ = self.submit();
        let progress = event.wait(timeout.and_then(|timeout| Instant::now().checked_add(timeout)));
        if !progress.has_ended() {
            // SAFETY: the buffer is live.
            let _ = unsafe { retain_mem_object(buffer.raw) };
        }
        progress
    }
}

/// Few enough to need no allocation.
type Handles = SmallVec<[*mut c_void; 8]>;

/// Calls `enqueue` with a wait list, which must be null when it is empty.
pub(super) fn waiting(
    after: &[Event],
    enqueue: impl FnOnce(u32, *const *mut c_void) -> Result<*mut c_void, i32>,
) -> Result<Event, i32> {
    let list: Handles = after.iter().map(Event::raw).collect();
    enqueue(list.len() as u32, if list.is_empty() { ptr::null() } else { list.as_ptr() }).map(Event::adopt)
}
