//! A buffer: memory on the device, and a host copy that stays mapped for as long as it lives.
//!
//! On XRT these are one object, and migration copies between its halves. OpenCL leaves that idiom
//! undefined, and on NVIDIA it gives wrong results with no error. So elsewhere the host copy is a
//! second, pinned buffer that no kernel ever sees, and the copies are explicit.

use std::ptr::NonNull;
use std::sync::Arc;
use std::time::Duration;

use memmap2::MmapMut;
use opencl3::command_queue::{enqueue_read_buffer, enqueue_write_buffer};
use opencl3::memory::{CL_MAP_READ, CL_MAP_WRITE, CL_MEM_ALLOC_HOST_PTR};
use opencl3::types::CL_NON_BLOCKING;
use xclhost_base::{Result, error, lock};

use super::numa::Preference;
use super::queue::waiting;
use super::status::Status;
use super::{Context, DeviceInfo, DeviceKind, Handle, KernelObject, Progress, host_memory};

/// A shell without a DMA engine moves whole blocks of this size.
const NO_DMA_BLOCK: usize = 64;

const ACTION: &str = "make the buffer";

/// The least size that the device can move, and that covers `size` bytes.
pub(super) fn whole_blocks(device: &DeviceInfo, size: usize) -> usize {
    if device.no_dma { size.next_multiple_of(NO_DMA_BLOCK) } else { size }
}

pub(crate) struct Memory {
    pub(super) on_device: Handle,
    /// The pinned buffer that holds the host copy, off XRT.
    pub(super) staging: Option<Handle>,
    pub(super) host: NonNull<u8>,
    pub(super) size: usize,
    /// The limit on unmapping.
    timeout: Option<Duration>,
    pub(super) context: Arc<Context>,
}

// SAFETY: the pointer is to memory that this value owns, and its accessors are unsafe.
unsafe impl Send for Memory {}
// SAFETY: as above.
unsafe impl Sync for Memory {}

/// What a buffer is wanted for.
#[derive(Clone, Copy)]
pub(crate) struct Request {
    /// The kernel's argument, whose bank it goes in.
    pub index: usize,
    pub size: usize,
    /// Whether that bank is `HOST[0]`, which is host memory that the driver has set aside.
    pub is_in_host_bank: bool,
    /// Whether the device is an emulated card, whose memory is the host's.
    pub is_emulated: bool,
}

impl Memory {
    /// Makes a zeroed buffer of at least the size that was asked for.
    pub fn new(
        context: &Arc<Context>,
        kernel: &mut KernelObject,
        Request { index, size, is_in_host_bank, is_emulated }: Request,
        timeout: Option<Duration>,
    ) -> Result<Self> {
        let device = &context.device;
        let _near = device.numa_node.and_then(Preference::for_node);
        let size = whole_blocks(device, size.max(1));
        let copies_in_host_memory = if is_emulated || device.kind == DeviceKind::Cpu { 2 } else { 1 };
        // The host bank's memory was set aside in advance.
        if is_emulated || !is_in_host_bank {
            host_memory::check_room(size.saturating_mul(copies_in_host_memory))?;
        }
        let create = |flags| context.buffer(flags, size).to(ACTION);
        let (on_device, staging, host) = if device.kind == DeviceKind::Card {
            // `CL_MEM_ALLOC_HOST_PTR` is heap memory that XRT pins. In these two cases the driver
            // refuses that, and supplies the pages itself.
            let buffer = create(if device.no_dma || is_in_host_bank { 0 } else { CL_MEM_ALLOC_HOST_PTR })?;
            // Setting the argument binds the bank, and must come before the map. XRT's extension
            // that does both in one call frees the buffer under the kernel if the bank is full.
            kernel.set_handle(index, &buffer).to(ACTION)?;
            // XRT's map is just the host copy. Asking to write would add an upload at the unmap.
            let host = context.service.map(&buffer, CL_MAP_READ, size, timeout)?;
            (buffer, None, host)
        } else {
            let (buffer, staging) = (create(0)?, create(CL_MEM_ALLOC_HOST_PTR)?);
            let host = context.service.map(&staging, CL_MAP_READ | CL_MAP_WRITE, size, timeout)?;
            (buffer, Some(staging), host)
        };
        let host =
            NonNull::new(host).ok_or_else(|| error!(Device, "cannot {ACTION}: the driver mapped it at address 0"))?;
        // SAFETY: the map is `size` bytes long, and nothing else refers to it yet.
        unsafe { host.write_bytes(0, size) };
        if staging.is_some() {
            lock(&context.pinned).insert(host.addr().get(), size);
        }
        let memory = Self { on_device, staging, host, size, timeout, context: context.clone() };
        if device.kind == DeviceKind::Card { Ok(memory) } else { memory.claim_device_memory() }
    }

    /// The `cl_mem` on the device, the host copy, and the size of both.
    pub fn handles(&self) -> (*mut std::ffi::c_void, *mut u8, usize) {
        (self.on_device.raw, self.host.as_ptr(), self.size)
    }

    /// Other drivers than XRT allocate at a buffer's first use. Using it now makes a lack of room an
    /// error of this buffer, and not of some later launch.
    fn claim_device_memory(self) -> Result<Self> {
        // A CPU device's pages count as taken only once they have been written.
        let size = if self.context.device.kind == DeviceKind::Cpu { self.size } else { 1 };
        let (queue, buffer, host) = (&self.context.service, self.on_device.raw, self.host.as_ptr().cast());
        // SAFETY: both sides have `size` bytes, and are kept below for as long as the command may run.
        let write = waiting(&[], |count, list| unsafe {
            enqueue_write_buffer(queue.raw(), buffer, CL_NON_BLOCKING, 0, size, host, count, list)
        });
        let progress = queue.conclude(write.to(ACTION)?, &self.on_device, self.timeout);
        match progress.into_result(ACTION) {
            Ok(()) => Ok(self),
            Err(cause) if progress.has_ended() => Err(cause),
            Err(cause) => {
                std::mem::forget(self);
                Err(cause)
            }
        }
    }

    /// Whether the first `size` bytes on the device differ from the host's, or `None` if that could
    /// not be found out. Both stay as they were.
    ///
    /// # Safety
    /// The buffer must have been uploaded, no work may be using it, and nothing may refer to the host's copy.
    pub unsafe fn differs_on_device(&mut self, size: usize) -> Option<bool> {
        let moved = whole_blocks(&self.context.device, size.max(1)).min(self.size);
        let (mut saved, mut read) = (MmapMut::map_anon(moved).ok()?, MmapMut::map_anon(moved).ok()?);
        // SAFETY: no transfer is running.
        saved.copy_from_slice(&unsafe { self.host() }[..moved]);
        let (queue, buffer, to) = (&self.context.service, self.on_device.raw, read.as_mut_ptr().cast());
        // SAFETY: both sides have `moved` bytes, and are kept below for as long as the command may run.
        let reading = waiting(&[], |count, list| unsafe {
            enqueue_read_buffer(queue.raw(), buffer, CL_NON_BLOCKING, 0, moved, to, count, list)
        });
        // No limit, since the host's copy must not be handed out while this runs.
        let progress = queue.conclude(reading.ok()?, &self.on_device, None);
        if !progress.has_ended() {
            std::mem::forget(read);
            return None;
        }
        // SAFETY: the read has ended. XRT passes it through the host's copy, which so needs putting back.
        unsafe { self.host_mut()[..moved].copy_from_slice(&saved) };
        (progress == Progress::Complete).then(|| saved[..size] != read[..size])
    }

    /// # Safety
    /// No download may be running or be started while the slice lives.
    pub unsafe fn host(&self) -> &[u8] {
        // SAFETY: the map is initialised and lives as long as `self`; the caller rules out writers.
        unsafe { std::slice::from_raw_parts(self.host.as_ptr(), self.size) }
    }

    /// # Safety
    /// No transfer may be running.
    pub unsafe fn host_mut(&mut self) -> &mut [u8] {
        // SAFETY: as for `host`, and the borrow keeps out other readers and new transfers.
        unsafe { std::slice::from_raw_parts_mut(self.host.as_ptr(), self.size) }
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        lock(&self.context.pinned).remove(&self.host.addr().get());
        self.context.service.unmap(self.staging.as_ref().unwrap_or(&self.on_device), self.host, self.timeout);
    }
}
