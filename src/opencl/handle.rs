//! An owned reference to an OpenCL object.

use std::ffi::c_void;

/// One reference to an OpenCL object, which is released when this is dropped.
pub(super) struct Handle {
    pub raw: *mut c_void,
    /// The OpenCL function that releases this kind of object.
    pub release: unsafe fn(*mut c_void) -> Result<(), i32>,
}

// SAFETY: every OpenCL call is thread-safe except setting a kernel's arguments, and
// `KernelObject` asks for `&mut self` to do that.
unsafe impl Send for Handle {}
// SAFETY: as above.
unsafe impl Sync for Handle {}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: we own one reference, and `release` is the function for this kind of object.
        if let Err(code) = unsafe { (self.release)(self.raw) } {
            // XRT refuses to release a failed event. There is nothing to be done about it.
            log::debug!("releasing an OpenCL object gave {code}");
        }
    }
}
