//! The only code that calls OpenCL. Each driver's quirks end here.
//!
//! It uses the plain functions that `opencl3` re-exports and not its wrapper types, whose
//! destructors panic on XRT, and it makes OpenCL 1.2 calls only: XRT's later entry points are null.
#![allow(unsafe_code)]

mod context;
mod discover;
mod event;
mod host_memory;
mod kernel;
mod memory;
mod numa;
mod program;
mod queue;
mod setup;
mod snapshot;
mod status;
mod xrt_log;

use std::ffi::c_void;

pub(crate) use self::context::Context;
pub use self::discover::DeviceKind;
pub(crate) use self::discover::{DeviceInfo, HOW_TO_INSTALL, discover};
pub(crate) use self::event::{Event, Progress};
pub(crate) use self::kernel::{Declared, KernelObject};
pub(crate) use self::memory::{Memory, Request};
pub(crate) use self::program::Program;
pub(crate) use self::queue::{Grid, Queue, Transfer};
pub(crate) use self::setup::{change_environment, has_xrt_entry, prepare};
pub(crate) use self::snapshot::Snapshots;
pub use self::status::needs_new_process;
pub(crate) use self::status::{DOWNLOAD, UPLOAD};

/// One reference to an OpenCL object.
struct Handle {
    raw: *mut c_void,
    release: unsafe fn(*mut c_void) -> Result<(), i32>,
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
