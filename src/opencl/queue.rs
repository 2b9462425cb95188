//! An in-order command queue. Its transfers are in `transfer.rs`, and its launches in `launch.rs`.

use std::ffi::c_void;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use opencl3::command_queue as cl;
use opencl3::memory::retain_mem_object;
use opencl3::types::CL_NON_BLOCKING;
use smallvec::SmallVec;
use xclhost_base::{Result, lock};

use super::error::OrFailedTo;
use super::event::{Event, Progress};
use super::handle::Handle;
use super::info::{DeviceInfo, DeviceKind};

/// How long a thread waits for its turn to enqueue before it goes ahead all the same.
const LONGEST_TURN: Duration = Duration::from_millis(2);

/// A queue whose commands run one after another.
pub(crate) struct Queue {
    handle: Handle,
    is_card: bool,
    is_timed: bool,
    /// On a GPU, a lock that all its queues share.
    turn: Option<Arc<Mutex<()>>>,
}

impl Queue {
    pub(super) fn new(context: &Handle, device: &DeviceInfo, is_timed: bool, turn: &Arc<Mutex<()>>) -> Result<Self> {
        let properties = if is_timed { cl::CL_QUEUE_PROFILING_ENABLE } else { 0 };
        // SAFETY: the device is the context's.
        let raw =
            unsafe { cl::create_command_queue(context.raw, device.id.0, properties) }.or_failed_to("make a queue")?;
        Ok(Self {
            handle: Handle { raw, release: cl::release_command_queue },
            is_card: device.kind == DeviceKind::Card,
            is_timed,
            turn: (device.kind == DeviceKind::Gpu).then(|| turn.clone()),
        })
    }

    pub fn raw(&self) -> *mut c_void {
        self.handle.raw
    }

    /// Whether a series of commands needs an event only for its last. On a card each command's status must be
    /// checked, and a timed queue needs each command's timestamps.
    pub fn needs_only_last_event(&self) -> bool {
        !self.is_card && !self.is_timed
    }

    /// Waits until no other thread is enqueueing on this GPU. NVIDIA's driver puts threads that meet in it to sleep,
    /// which takes them far longer than the calls. This is only for speed, so after a while it gives up.
    pub fn take_turn(&self) -> Option<MutexGuard<'_, ()>> {
        let (turn, mut since) = (self.turn.as_ref()?, None);
        loop {
            if let Ok(guard) = turn.try_lock() {
                return Some(guard);
            }
            if turn.is_poisoned() || since.get_or_insert_with(Instant::now).elapsed() > LONGEST_TURN {
                return None;
            }
            std::thread::yield_now();
        }
    }

    /// Waits for everything, with no limit. After an error, some commands may still be running.
    pub fn finish(&self) -> Result<()> {
        cl::finish(self.handle.raw).or_failed_to("wait for the work")
    }

    /// Makes sure that what has been enqueued will run without anyone waiting for it.
    pub fn submit(&self) -> Result<()> {
        self.flush().or_failed_to("submit the work")
    }

    pub(super) fn flush(&self) -> Result<(), i32> {
        // XRT submits at once, and its flush blocks until the queue is empty.
        if self.is_card { Ok(()) } else { cl::flush(self.handle.raw) }
    }

    /// Maps the whole buffer, and waits for that.
    pub(super) fn map(&self, buffer: &Handle, flags: u64, size: usize, timeout: Option<Duration>) -> Result<*mut u8> {
        const ACTION: &str = "map the buffer";
        let mut host = ptr::null_mut();
        // SAFETY: the range is the whole buffer, and the pointer is used only after the wait.
        let mapped = self.enqueue_guarding_first(&[], |count, list| unsafe {
            cl::enqueue_map_buffer(self.handle.raw, buffer.raw, CL_NON_BLOCKING, flags, 0, size, &mut host, count, list)
        });
        self.wait_keeping_buffer(mapped.or_failed_to(ACTION)?, buffer, timeout).into_result(ACTION)?;
        Ok(host.cast())
    }

    /// Unmaps the buffer, and waits for that. A failure is only logged.
    pub(super) fn unmap(&self, buffer: &Handle, host: NonNull<u8>, timeout: Option<Duration>) {
        // SAFETY: `host` came from mapping this buffer, which is kept below for as long as the command may run.
        let unmapped = enqueue_after(&[], |count, list| unsafe {
            cl::enqueue_unmap_mem_object(self.handle.raw, buffer.raw, host.as_ptr().cast(), count, list)
        });
        let progress = match unmapped {
            Ok(event) => self.wait_keeping_buffer(event, buffer, timeout),
            Err(code) => Progress::Failed(code),
        };
        if progress != Progress::Complete {
            log::debug!("unmapping a buffer gave {progress:?}");
        }
    }

    /// As [`enqueue_after`], but under a lock until some card has taken a command.
    ///
    /// XRT starts its threads for a card's first command, and aborts if two cards do that at the same time before
    /// any other has. Only a map or a launch can be the first command, since every transfer follows a map.
    pub(super) fn enqueue_guarding_first(
        &self,
        after: &[Event],
        enqueue: impl FnOnce(u32, *const *mut c_void) -> Result<*mut c_void, i32>,
    ) -> Result<Event, i32> {
        static HAS_THREADS: AtomicBool = AtomicBool::new(false);
        static FIRST_COMMAND: Mutex<()> = Mutex::new(());
        if !self.is_card || HAS_THREADS.load(Ordering::Acquire) {
            return enqueue_after(after, enqueue);
        }
        let _guard = lock(&FIRST_COMMAND);
        enqueue_after(after, enqueue).inspect(|_| HAS_THREADS.store(true, Ordering::Release))
    }

    /// Waits for a command that uses `buffer`. If the command may still be running afterwards, the buffer is
    /// leaked, because XRT's commands hold no reference to their buffers.
    pub(super) fn wait_keeping_buffer(&self, event: Event, buffer: &Handle, timeout: Option<Duration>) -> Progress {
        let _ = self.submit();
        let progress = event.wait(timeout.and_then(|timeout| Instant::now().checked_add(timeout)));
        if !progress.has_ended() {
            // SAFETY: the buffer is live.
            let _ = unsafe { retain_mem_object(buffer.raw) };
        }
        progress
    }
}

/// A list of OpenCL objects. The usual short list needs no allocation.
pub(super) type RawHandles = SmallVec<[*mut c_void; 8]>;

/// Calls `enqueue` with the length and address of a wait list, and returns the event that it gives. OpenCL
/// requires the address of an empty list to be null.
pub(super) fn enqueue_after(
    after: &[Event],
    enqueue: impl FnOnce(u32, *const *mut c_void) -> Result<*mut c_void, i32>,
) -> Result<Event, i32> {
    let list: RawHandles = after.iter().map(Event::raw).collect();
    enqueue(list.len() as u32, if list.is_empty() { ptr::null() } else { list.as_ptr() }).map(Event::from_raw)
}
