//! What xclhost knows of HLS C++: for now, the headers that kernels include.
//!
//! The toolchain and the emulator use it. It knows nothing of them, or of the host library.

pub mod headers;
