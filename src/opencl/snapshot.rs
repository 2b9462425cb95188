//! Reads a buffer back while later launches overwrite it.
//!
//! A download holds up the next launch that writes its buffer. But a GPU copies within its own
//! memory some fifty times faster than over the link, so it takes a snapshot and downloads that.

use opencl3::command_queue as cl;
use opencl3::types::CL_NON_BLOCKING;
use xclhost_base::Result;

use super::error::{DOWNLOAD, OrFailedTo};
use super::event::Event;
use super::handle::Handle;
use super::memory::Memory;
use super::queue::{Queue, enqueue_after};

/// For a smaller buffer, the extra command costs more than it saves.
const SMALLEST: u64 = 1 << 20;
/// Snapshots triple the device memory that a buffer takes, so it must be this many times smaller than the device's
/// largest buffer.
const HEADROOM: u64 = 16;

/// Two copies of a buffer on its device: one is downloaded while the other is taken.
pub(crate) struct Snapshots {
    /// Each copy, with the event of the download that last used it.
    copies: [(Handle, Option<Event>); 2],
}

impl Snapshots {
    /// Gives `None` if snapshots would not save time. That includes every card, which may have no fast copy.
    pub fn new(memory: &Memory) -> Option<Self> {
        let context = &memory.context;
        if !(SMALLEST..context.device.largest_buffer? / HEADROOM).contains(&(memory.size as u64)) {
            return None;
        }
        let create = || Some((context.buffer(0, memory.size).ok()?, None));
        Some(Self { copies: [create()?, create()?] })
    }

    /// Takes a snapshot in `main`, downloads it in `side`, and hands both events to `started`.
    ///
    /// # Safety
    /// As for [`Queue::download`], and `self` must have been made for `memory`.
    pub unsafe fn download(
        &mut self,
        memory: &Memory,
        [main, side]: [&Queue; 2],
        after: &[Event],
        mut started: impl FnMut(Event),
    ) -> Result<()> {
        self.copies.swap(0, 1);
        let (copy, last_download) = &mut self.copies[0];
        let after: Vec<Event> = after.iter().chain(&*last_download).cloned().collect();
        // SAFETY: both buffers have the same size.
        let taken = enqueue_after(&after, |count, list| unsafe {
            cl::enqueue_copy_buffer(main.raw(), memory.on_device.raw, copy.raw, 0, 0, memory.size, count, list)
        });
        let taken = [taken.or_failed_to(DOWNLOAD)?];
        started(taken[0].clone());
        main.submit()?;
        // SAFETY: the host copy has that size too, and the caller keeps it.
        let read = enqueue_after(&taken, |count, list| unsafe {
            cl::enqueue_read_buffer(
                side.raw(),
                copy.raw,
                CL_NON_BLOCKING,
                0,
                memory.size,
                memory.host.as_ptr().cast(),
                count,
                list,
            )
        });
        started(last_download.insert(read.or_failed_to(DOWNLOAD)?).clone());
        side.submit()
    }
}
