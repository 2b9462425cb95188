//! A device, opened.

use std::collections::BTreeMap;
use std::ptr;
use std::sync::Mutex;

use opencl3::memory::{CL_MEM_READ_WRITE, create_buffer, release_mem_object};
use xclhost_base::{Result, lock};

use super::discover::{DeviceInfo, open};
use super::status::Status;
use super::{Handle, Queue};

/// A context for one device. XRT moves nothing between the cards of a shared one.
pub(crate) struct Context {
    /// For mapping, which must not wait behind a slot's launches.
    pub(super) service: Queue,
    pub(super) handle: Handle,
    pub(super) device: DeviceInfo,
    /// The start and size of the host memory that the device can reach directly.
    pub(super) pinned: Mutex<BTreeMap<usize, usize>>,
}

impl Context {
    pub fn new(device: &DeviceInfo) -> Result<Self> {
        let handle = open(device.id).to("open the device")?;
        Ok(Self {
            service: Queue::new(&handle, device, false)?,
            handle,
            device: device.clone(),
            pinned: Mutex::default(),
        })
    }

    /// Whether the device can reach all of this host memory directly.
    pub fn has_pinned(&self, start: *const u8, size: usize) -> bool {
        let pinned = lock(&self.pinned);
        pinned.range(..=start.addr()).next_back().is_some_and(|(base, length)| start.addr() + size <= base + length)
    }

    /// The events of a timed queue carry timestamps, which cost a little.
    pub fn queue(&self, is_timed: bool) -> Result<Queue> {
        Queue::new(&self.handle, &self.device, is_timed)
    }

    pub(super) fn buffer(&self, flags: u64, size: usize) -> Result<Handle, i32> {
        // SAFETY: there is no host pointer.
        let raw = unsafe { create_buffer(self.handle.raw, CL_MEM_READ_WRITE | flags, size, ptr::null_mut()) }?;
        Ok(Handle { raw, release: release_mem_object })
    }
}
