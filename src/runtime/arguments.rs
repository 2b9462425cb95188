//! What can be passed to a kernel.

use std::fmt;

use bytemuck::Pod;

use super::lane::Few;
use super::number::{Class, Number};
use super::parameter::Encoded;
use super::storage::Storage;
use super::{Buffer, InFlight};

/// One argument of a launch.
///
/// | value | meaning |
/// |---|---|
/// | a number or `bool` | A scalar. Its size must be the parameter's, and its value must fit. A `usize` suits any integer parameter that can hold it. |
/// | [`ByValue`] | Any other plain value. |
/// | `&Buffer` | The kernel only reads it. It is uploaded first if the host has changed it. |
/// | `&mut Buffer` | The kernel may write it too, so it is downloaded afterwards. |
/// | `Buffer` | As `&` for an input and `&mut` for an output. The launch gives it back. |
/// | `&InFlight`, `&mut InFlight` | As for `Buffer`, but nothing is downloaded. |
pub trait Argument: sealed::Argument {}

/// A tuple of up to 32 [`Argument`]s, in the kernel's order. Streams are left out.
pub trait Arguments: sealed::Arguments {}

/// An [`Argument`] that the host cannot touch while it is in use: a scalar or an [`InFlight`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be passed to `Slot::enqueue`",
    note = "the host could touch a `Buffer` while the kernel runs; turn it into an `InFlight` with `Buffer::lend`"
)]
pub trait QueuedArgument: Argument {}

/// A tuple of [`QueuedArgument`]s.
pub trait QueuedArguments: Arguments {}

pub(super) mod sealed {
    use super::{Few, Value};

    pub trait Argument {
        fn value(&self) -> Value<'_>;
    }

    pub trait Arguments {
        fn values(&self) -> Few<Value<'_>>;
    }
}

/// A struct, a vector or a wide integer, to pass by value. Only its size can be checked.
#[derive(Clone, Copy, Debug)]
pub struct ByValue<T>(pub T);

impl<T: Pod> sealed::Argument for ByValue<T> {
    fn value(&self) -> Value<'_> {
        Value::Bytes(bytemuck::bytes_of(&self.0), std::any::type_name::<T>())
    }
}

impl<T: Pod> Argument for ByValue<T> {}
impl<T: Pod> QueuedArgument for ByValue<T> {}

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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scalar {
    pub(super) number: Number,
    /// An integer's value, or a float's bits.
    bits: i128,
    /// Whether it is a `usize`, whose size says nothing of what the caller meant.
    pub(super) is_length: bool,
}

impl Scalar {
    pub(super) fn integer(self) -> Option<i128> {
        (self.number.class != Class::Float).then_some(self.bits)
    }

    /// Another count of the same type.
    pub(super) fn with(self, count: usize) -> Self {
        Self { bits: count as i128, ..self }
    }

    /// The same count as the parameter's own type, if that is known.
    pub(super) fn narrowed(self, number: Option<Number>) -> Self {
        Self { number: number.unwrap_or(self.number), ..self }
    }

    /// The largest count of its type.
    pub(super) fn largest(self) -> usize {
        usize::MAX
            >> (usize::BITS as usize)
                .saturating_sub(8 * self.number.size - usize::from(self.number.class == Class::Signed))
    }

    /// The value in `size` little-endian bytes.
    pub(super) fn bytes(self, size: usize) -> Encoded {
        let mut bytes = Encoded::from(self.bits.to_le_bytes());
        bytes.resize(size, 0);
        bytes
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.number {
            _ if self.is_length => write!(f, "{} (usize)", self.bits),
            Number { class: Class::Float, size: 4 } => write!(f, "{:?} (f32)", f32::from_bits(self.bits as u32)),
            Number { class: Class::Float, .. } => write!(f, "{:?} (f64)", f64::from_bits(self.bits as u64)),
            number => write!(f, "{} ({number})", self.bits),
        }
    }
}

macro_rules! scalars {
    ($($($type:ty),+ => $class:ident, $is_length:literal, |$value:ident| $bits:expr;)+) => {$($(
        impl From<$type> for Scalar {
            fn from($value: $type) -> Self {
                Self { number: Number { class: Class::$class, size: size_of::<$type>() }, bits: $bits, is_length: $is_length }
            }
        }

        impl sealed::Argument for $type {
            fn value(&self) -> Value<'_> {
                Value::Scalar((*self).into())
            }
        }

        impl Argument for $type {}
        impl QueuedArgument for $type {}
    )+)+};
}

scalars! {
    i8, i16, i32, i64 => Signed, false, |value| value.into();
    bool, u8, u16, u32, u64 => Unsigned, false, |value| value.into();
    usize => Unsigned, true, |value| value as i128;
    f32, f64 => Float, false, |value| value.to_bits().into();
}

macro_rules! buffers {
    ($($type:ty => |$this:ident| $storage:expr, $access:expr;)+) => {$(
        impl<T: Pod> sealed::Argument for $type {
            fn value(&self) -> Value<'_> {
                let $this = self;
                Value::Buffer($storage, $access, Part::Whole)
            }
        }

        impl<T: Pod> Argument for $type {}
    )+};
}

buffers! {
    &Buffer<T> => |this| &this.storage, Access::Read;
    &mut Buffer<T> => |this| &this.storage, Access::WriteAndDownload;
    Buffer<T> => |this| &this.storage, if this.is_output { Access::WriteAndDownload } else { Access::Read };
    &InFlight<T> => |this| &this.0.storage, Access::Read;
    &mut InFlight<T> => |this| &this.0.storage, Access::Write;
}

impl<T: Pod> QueuedArgument for &InFlight<T> {}
impl<T: Pod> QueuedArgument for &mut InFlight<T> {}

macro_rules! tuples {
    () => {
        tuples!(@one);
    };
    ($first:ident $($rest:ident)*) => {
        tuples!(@one $first $($rest)*);
        tuples!($($rest)*);
    };
    (@one $($name:ident)*) => {
        impl<$($name: Argument),*> sealed::Arguments for ($($name,)*) {
            fn values(&self) -> Few<Value<'_>> {
                #[allow(non_snake_case)]
                let ($($name,)*) = self;
                smallvec::smallvec![$($name.value()),*]
            }
        }

        #[doc(hidden)]
        impl<$($name: Argument),*> Arguments for ($($name,)*) {}
        #[doc(hidden)]
        impl<$($name: QueuedArgument),*> QueuedArguments for ($($name,)*) {}
    };
}

tuples!(A B C D E F G H I J K L M N O P Q R S T U V W X Y Z AA AB AC AD AE AF);
