//! What can be passed to a kernel.

use bytemuck::Pod;

use super::buffer::Buffer;
use super::in_flight::InFlight;
use super::inline_vec::InlineVec;
use super::memory::{Access, Value};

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
    use super::{InlineVec, Value};

    pub trait Argument {
        fn value(&mut self) -> Value<'_>;
    }

    pub trait Arguments {
        fn values(&mut self) -> InlineVec<Value<'_>>;
    }
}

/// A struct, a vector or a wide integer, to pass by value. Only its size can be checked.
#[derive(Clone, Copy, Debug)]
pub struct ByValue<T>(pub T);

impl<T: Pod> sealed::Argument for ByValue<T> {
    fn value(&mut self) -> Value<'_> {
        Value::Bytes(bytemuck::bytes_of(&self.0), std::any::type_name::<T>())
    }
}

impl<T: Pod> Argument for ByValue<T> {}
impl<T: Pod> QueuedArgument for ByValue<T> {}

macro_rules! numbers {
    ($($type:ty),+) => {$(
        impl sealed::Argument for $type {
            fn value(&mut self) -> Value<'_> {
                Value::Scalar((*self).into())
            }
        }

        impl Argument for $type {}
        impl QueuedArgument for $type {}
    )+};
}

numbers!(bool, i8, i16, i32, i64, u8, u16, u32, u64, usize, f32, f64);

macro_rules! buffers {
    ($($type:ty => |$this:ident| $value:expr;)+) => {$(
        impl<T: Pod> sealed::Argument for $type {
            fn value(&mut self) -> Value<'_> {
                let $this = self;
                $value
            }
        }
    )+};
}

buffers! {
    &Buffer<T> => |this| Value::shared(&this.raw);
    &mut Buffer<T> => |this| Value::exclusive(&mut this.raw, Access::WriteAndDownload);
    Buffer<T> => |this| this.owned_value();
    &InFlight<T> => |this| Value::shared(&this.0.raw);
    &mut InFlight<T> => |this| Value::exclusive(&mut this.0.raw, Access::Write);
}

impl<T: Pod> Argument for &Buffer<T> {}
impl<T: Pod> Argument for &mut Buffer<T> {}
impl<T: Pod> Argument for Buffer<T> {}
impl<T: Pod> Argument for &InFlight<T> {}
impl<T: Pod> Argument for &mut InFlight<T> {}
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
            fn values(&mut self) -> InlineVec<Value<'_>> {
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
