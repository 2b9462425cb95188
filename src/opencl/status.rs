//! Turns OpenCL's status codes into words.

use std::fmt::Display;

use opencl3::error_codes::{self as codes, error_text};
use xclhost_base::{Error, Result, error};

/// Actions for [`Status::to`].
pub(crate) const UPLOAD: &str = "copy a buffer to the device";
pub(crate) const DOWNLOAD: &str = "copy a buffer from the device";

/// The status of a command that XRT has failed, after which it refuses all others.
const XRT_FAILED: i32 = -1;
const FAILED_TRANSFER: &str =
    "the transfer failed; on a card, XRT now refuses all work until this program is started again";

/// Whether this is the failure after which XRT refuses work on every card, and not one of its echoes.
pub fn needs_new_process(error: &Error) -> bool {
    error.to_string().contains(FAILED_TRANSFER)
}

pub(super) trait Status<T> {
    /// `action` completes the sentence "cannot ...".
    fn to(self, action: impl Display) -> Result<T>;
}

impl<T> Status<T> for Result<T, i32> {
    fn to(self, action: impl Display) -> Result<T> {
        self.map_err(|code| refusal(action, code))
    }
}

pub(super) fn refusal(action: impl Display, code: i32) -> Error {
    let meaning = match code {
        codes::CL_MEM_OBJECT_ALLOCATION_FAILURE => "the device has no room; free some buffers or make them smaller",
        codes::CL_OUT_OF_RESOURCES => "the device is out of memory, or an earlier command failed",
        codes::CL_OUT_OF_HOST_MEMORY => "the host is out of memory, or the driver refused for another reason",
        XRT_FAILED => FAILED_TRANSFER,
        codes::CL_INVALID_WORK_GROUP_SIZE | codes::CL_INVALID_WORK_ITEM_SIZE => {
            "the work-group size does not suit this kernel and device; lower `local`"
        }
        codes::CL_INVALID_ARG_SIZE => "the kernel takes a value of another size",
        codes::CL_DEVICE_NOT_AVAILABLE => "the device is in use elsewhere",
        _ => "the driver refused",
    };
    let name = if code == XRT_FAILED { "status" } else { error_text(code) };
    error!(Device, "cannot {action}: {meaning} ({name} {code}){}", super::xrt_log::news())
}
