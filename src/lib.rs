//! Runs FPGA kernels on AMD/Xilinx Alveo cards.

mod error;
mod support;
mod target;
pub mod xclbin;

pub use self::error::{Error, ErrorKind, Result};
pub use self::target::Target;
pub use self::xclbin::Xclbin;
mod installed;
mod platform;
mod toolchain;
mod emulator;
mod fault;
mod device;
mod opencl;
mod runtime;

pub use self::device::Device;
pub use self::opencl::DeviceKind;
pub use self::runtime::*;
mod manifest;

pub use self::manifest::Manifest;
