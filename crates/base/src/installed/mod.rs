//! Finds other people's software on this machine: XRT, the OpenCL drivers and Vitis.
//!
//! It reads the environment and the file system, and writes only into directories that a caller gives it. It loads
//! and runs nothing.

pub mod vendors;
pub mod vitis;
pub mod xrt;

use std::ffi::OsString;

/// Changes to the environment: a variable, and its new value or `None` to remove it.
pub type Variables = Vec<(&'static str, Option<OsString>)>;
