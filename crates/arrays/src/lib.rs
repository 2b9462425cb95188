//! Reads and writes arrays in files: NumPy's `.npy` and `.npz`, raw binary and text, each perhaps compressed with
//! gzip. It depends only on `xclhost-base`, and knows nothing of kernels or cards.
//!
//! A [`Spec`] names a file, [`ArrayFile`] reads it, and [`write_all`] writes results. [`Mismatches`] compares two
//! arrays.

mod compare;
mod contents;
mod detect;
mod dtype;
mod gzip;
mod input;
mod layout;
mod npy;
mod npz;
pub mod number;
mod output;
mod spec;
mod text;

pub use self::compare::{Mismatch, Mismatches, Tolerance};
pub use self::contents::is_pipe;
pub use self::dtype::{Dtype, Plain, tuple};
pub use self::input::ArrayFile;
pub use self::layout::Layout;
pub use self::number::Number;
pub use self::output::{Output, write_all};
pub use self::spec::{Format, Spec};
