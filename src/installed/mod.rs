//! Finds the software that others installed: XRT, the OpenCL vendors and Vitis.

pub(crate) mod hls;
pub(crate) mod vendors;
pub(crate) mod vitis;
pub(crate) mod xrt;

use std::ffi::OsString;

/// Changes to the environment: a variable, and its new value or `None` to remove it.
pub(crate) type Variables = Vec<(&'static str, Option<OsString>)>;
