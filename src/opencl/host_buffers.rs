//! Host memory that a GPU's kernels read and write themselves, over the link.
//!
//! NVIDIA's extension `cl_nv_create_buffer` makes such buffers. `zero_copy.rs` tests them before they are used.

use std::ffi::c_void;
use std::ptr;

use opencl3::device::Device;
use opencl3::memory::{CL_MEM_READ_WRITE, release_mem_object};

use super::handle::Handle;
use super::info::DeviceInfo;

const EXTENSION: &str = "cl_nv_create_buffer";
const CL_MEM_LOCATION_HOST_NV: u64 = 1;

/// `clCreateBufferNV`.
type CreateBuffer = unsafe extern "C" fn(*mut c_void, u64, u64, usize, *mut c_void, *mut i32) -> *mut c_void;

/// The extension, on a device that has it.
#[derive(Clone, Copy)]
pub(crate) struct HostBuffers(CreateBuffer);

impl HostBuffers {
    pub(super) fn find(device: &DeviceInfo) -> Option<Self> {
        let device = Device::new(device.id.0);
        device.extensions().ok()?.split_whitespace().find(|name| *name == EXTENSION)?;
        let (driver, platform) = (cl3::load_library().as_ref().ok()?, device.platform().ok()?);
        let address = driver.clGetExtensionFunctionAddressForPlatform(platform, c"clCreateBufferNV".as_ptr())?;
        // SAFETY: the extension gives the function this type, and a null address becomes `None`.
        unsafe { std::mem::transmute::<*mut c_void, Option<CreateBuffer>>(address) }.map(Self)
    }

    /// Makes a buffer that stays in pinned host memory.
    pub(super) fn create(self, context: &Handle, size: usize) -> Result<Handle, i32> {
        let mut status = 0;
        // SAFETY: the context is live, and there is no host pointer.
        let raw = unsafe {
            (self.0)(context.raw, CL_MEM_READ_WRITE, CL_MEM_LOCATION_HOST_NV, size, ptr::null_mut(), &raw mut status)
        };
        if status == 0 { Ok(Handle { raw, release: release_mem_object }) } else { Err(status) }
    }
}
