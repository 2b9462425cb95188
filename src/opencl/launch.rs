//! Starts kernels.

use std::ptr;

use opencl3::command_queue as cl;
use opencl3::error_codes::{CL_INVALID_OPERATION, CL_SUCCESS};
use opencl3::types::CL_NON_BLOCKING;
use xclhost_base::{Result, bail};

use super::error::{OpenClError, OrFailedTo, UPLOAD};
use super::event::Event;
use super::kernel::KernelObject;
use super::queue::Queue;
use super::transfer::Transfer;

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

impl Queue {
    /// Starts the kernel over `grid`, or once as a task.
    ///
    /// # Safety
    /// Every argument must be set, and its buffers must live until the event has ended.
    pub unsafe fn launch(&self, kernel: &KernelObject, grid: Option<&Grid>, after: &[Event]) -> Result<Event> {
        let (queue, kernel) = (self.raw(), kernel.handle.raw);
        // SAFETY: the driver reads at most three sizes from each array, before it returns.
        let enqueued = self.enqueue_guarding_first(after, |count, list| unsafe {
            match grid {
                None => cl::enqueue_task(queue, kernel, count, list),
                Some(grid) => {
                    let (offset, global, local) = (ptr::null(), grid.global.as_ptr(), grid.local_ptr());
                    cl::enqueue_nd_range_kernel(queue, kernel, grid.dimensions, offset, global, local, count, list)
                }
            }
        });
        enqueued.or_failed_to("launch the kernel")
    }

    /// Uploads without asking for events, which NVIDIA's driver takes time to make. This calls the driver through
    /// `cl3`, because the functions of `opencl3` always ask for an event.
    ///
    /// # Safety
    /// As for `upload`, until a later command has ended or `finish` has returned.
    pub unsafe fn upload_unobserved(&self, parts: &[Transfer<'_>]) -> Result<()> {
        let Ok(driver) = cl3::load_library() else { bail!(OpenClError::NotInstalled) };
        let (queue, none, no_event) = (self.raw(), ptr::null(), ptr::null_mut());
        for &Transfer { memory, offset, host, size } in parts {
            let (buffer, host) = (memory.on_device.raw, host.cast());
            checked(driver.clEnqueueWriteBuffer(queue, buffer, CL_NON_BLOCKING, offset, size, host, 0, none, no_event))
                .or_failed_to(UPLOAD)?;
        }
        Ok(())
    }

    /// Launches after an event, if there is one, and asks for none.
    ///
    /// # Safety
    /// As for `launch`, until a later command has ended or `finish` has returned.
    pub unsafe fn launch_unobserved(&self, kernel: &KernelObject, grid: &Grid, after: Option<&Event>) -> Result<()> {
        let Ok(driver) = cl3::load_library() else { bail!(OpenClError::NotInstalled) };
        let (queue, kernel, after, none) = (self.raw(), kernel.handle.raw, after.map(Event::raw), ptr::null_mut());
        let (count, list) = after.as_ref().map_or((0, ptr::null()), |event| (1, ptr::from_ref(event)));
        let (offset, global, local) = (ptr::null(), grid.global.as_ptr(), grid.local_ptr());
        checked(driver.clEnqueueNDRangeKernel(queue, kernel, grid.dimensions, offset, global, local, count, list, none))
            .or_failed_to("launch the kernel")
    }
}

/// The status of a call through `cl3`, where `None` means that the library has no such function.
fn checked(status: Option<i32>) -> Result<(), i32> {
    match status.unwrap_or(CL_INVALID_OPERATION) {
        CL_SUCCESS => Ok(()),
        refusal => Err(refusal),
    }
}
