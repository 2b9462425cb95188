//! An argument of a launch, whatever its Rust type was.

use super::scalar::Scalar;
use super::storage::Storage;

#[derive(Clone, Copy)]
pub enum Value<'a> {
    Scalar(Scalar),
    /// A value, and the name of its type.
    Bytes(&'a [u8], &'a str),
    Buffer(&'a Storage, Access, Part),
}

impl<'a> Value<'a> {
    pub(super) fn buffer(&self) -> Option<(&'a Storage, Access, Part)> {
        if let Self::Buffer(storage, access, part) = *self { Some((storage, access, part)) } else { None }
    }
}

/// What is copied to and from a buffer's device memory.
#[derive(Clone, Copy)]
pub enum Part {
    Whole,
    /// This many bytes, from the start.
    Front(usize),
    /// Other host memory in place of the buffer's own.
    Outside(Window),
}

/// Host memory that a transfer may use. Whoever makes one keeps the memory until that has ended.
#[derive(Clone, Copy)]
pub struct Window {
    pub(super) start: *mut u8,
    pub(super) size: usize,
    /// Whether the kernel needs what is there now.
    pub(super) is_input: bool,
}

/// What a launch does with a buffer, in ascending order of need.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    Read,
    Write,
    WriteAndDownload,
}
