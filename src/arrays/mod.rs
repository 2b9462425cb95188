//! Arrays in files: NumPy's `.npy` and `.npz`, raw binary and text, each perhaps compressed with gzip.
//!
//! A [`Spec`] names a file, [`ArrayFile`] reads it, and [`write_all`] writes results. [`Mismatches`] compares two arrays.

mod compare;
mod contents;
mod detect;
mod dtype;
mod input;
mod layout;
mod npy;
mod npz;
pub(crate) mod number;
mod output;
mod spec;
mod text;

pub use self::compare::{Mismatch, Mismatches, Tolerance};
pub(crate) use self::contents::is_pipe;
pub(crate) use self::dtype::{Dtype, Plain, tuple};
pub(crate) use self::input::ArrayFile;
pub(crate) use self::layout::Layout;
pub(crate) use self::number::Number;
pub(crate) use self::output::{Output, write_all};
pub(crate) use self::spec::{Format, Spec};
