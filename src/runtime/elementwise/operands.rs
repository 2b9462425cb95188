//! What can be passed to an elementwise call.

use bytemuck::Pod;

use crate::runtime::arguments::ByValue;
use crate::runtime::inline_vec::InlineVec;
use crate::runtime::memory::Slice;
use crate::runtime::parameter::Element;
use crate::runtime::scalar::Scalar;

/// One argument of [`Elementwise::run`](crate::Elementwise::run).
///
/// | value | meaning |
/// |---|---|
/// | a number, `bool` or [`ByValue`] | A scalar, as for [`Argument`](crate::Argument). |
/// | `&[T]` | An array that the kernel reads. |
/// | `&mut [T]` | One that it reads and writes. |
/// | [`Out`] | One that it only writes, which saves an upload. |
pub trait Operand: sealed::Operand {}

/// A tuple of up to 32 [`Operand`]s, in the kernel's order.
pub trait Operands: sealed::Operands {}

/// An array of which the kernel writes every element and reads none.
#[derive(Debug)]
pub struct Out<'a, T>(pub &'a mut [T]);

pub(super) mod sealed {
    use super::{InlineVec, Untyped};

    pub trait Operand {
        fn untyped(&mut self) -> Untyped<'_>;
    }

    pub trait Operands {
        fn untyped(&mut self) -> InlineVec<Untyped<'_>>;
    }
}

/// An operand, whatever its Rust type was.
pub enum Untyped<'a> {
    Scalar(Scalar),
    /// The bytes of a value, and the name of its type.
    Bytes(&'a [u8], &'static str),
    Array {
        element: Element,
        len: usize,
        slice: Slice<'a>,
    },
}

impl<'a> Untyped<'a> {
    fn array<T: Pod>(len: usize, slice: Slice<'a>) -> Self {
        Self::Array { element: Element::of::<T>(), len, slice }
    }
}

macro_rules! numbers {
    ($($type:ty),+) => {$(
        impl sealed::Operand for $type {
            fn untyped(&mut self) -> Untyped<'_> {
                Untyped::Scalar((*self).into())
            }
        }

        impl Operand for $type {}
    )+};
}

numbers!(bool, i8, i16, i32, i64, u8, u16, u32, u64, usize, f32, f64);

impl<T: Pod> Operand for ByValue<T> {}
impl<T: Pod> sealed::Operand for ByValue<T> {
    fn untyped(&mut self) -> Untyped<'_> {
        Untyped::Bytes(bytemuck::bytes_of(&self.0), std::any::type_name::<T>())
    }
}

impl<T: Pod> Operand for &[T] {}
impl<T: Pod> sealed::Operand for &[T] {
    fn untyped(&mut self) -> Untyped<'_> {
        Untyped::array::<T>(self.len(), Slice::Read(bytemuck::cast_slice(self)))
    }
}

impl<T: Pod> Operand for &mut [T] {}
impl<T: Pod> sealed::Operand for &mut [T] {
    fn untyped(&mut self) -> Untyped<'_> {
        Untyped::array::<T>(self.len(), Slice::ReadAndWritten(bytemuck::cast_slice_mut(self)))
    }
}

impl<T: Pod> Operand for Out<'_, T> {}
impl<T: Pod> sealed::Operand for Out<'_, T> {
    fn untyped(&mut self) -> Untyped<'_> {
        Untyped::array::<T>(self.0.len(), Slice::Written(bytemuck::cast_slice_mut(self.0)))
    }
}

macro_rules! tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<$first: Operand, $($rest: Operand),*> sealed::Operands for ($first, $($rest,)*) {
            fn untyped(&mut self) -> InlineVec<Untyped<'_>> {
                #[allow(non_snake_case)]
                let ($first, $($rest,)*) = self;
                smallvec::smallvec![$first.untyped(), $($rest.untyped()),*]
            }
        }

        #[doc(hidden)]
        impl<$first: Operand, $($rest: Operand),*> Operands for ($first, $($rest,)*) {}

        tuples!($($rest)*);
    };
}

tuples!(A B C D E F G H I J K L M N O P Q R S T U V W X Y Z AA AB AC AD AE AF);
