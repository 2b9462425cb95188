//! Finds the software that others installed: XRT, the OpenCL vendors and Vitis.

pub mod vendors;
pub mod vitis;
pub mod xrt;

use std::ffi::OsString;

/// Changes to the environment: a variable, and its new value or `None` to remove it.
pub type Variables = Vec<(&'static str, Option<OsString>)>;
