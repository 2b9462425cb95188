//! The arguments of an elementwise call.
#![allow(unsafe_code)]

use std::ops::Range;

use bytemuck::Pod;
use xclhost_base::{Result, bail};

use crate::runtime::parameter::Element;
use crate::runtime::scalar::{Encoded, Scalar};
use crate::runtime::unit::Unit;
use crate::runtime::value::Window;
use crate::runtime::{ByValue, Few};

/// One argument of [`Elementwise::run`](super::Elementwise::run).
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

mod sealed {
    pub trait Operand {
        fn raw(&mut self) -> super::Raw;
    }

    pub trait Operands {
        fn raw(&mut self) -> super::Few<super::Raw>;
    }
}

/// An operand without its lifetime.
#[derive(Clone)]
pub enum Raw {
    Scalar(Scalar),
    Bytes(Encoded, &'static str),
    Array(Array),
}

#[derive(Clone)]
pub struct Array {
    start: *mut u8,
    len: usize,
    element_size: usize,
    element: Element,
    /// The bytes for each of the count's items.
    pub(super) stride: usize,
    pub(super) is_read: bool,
    pub(super) is_written: bool,
}

// SAFETY: an array is a slice of plain data, and using its windows is unsafe.
unsafe impl Send for Array {}
// SAFETY: as above.
unsafe impl Sync for Array {}

impl Array {
    fn of<T: Pod>(start: *mut T, len: usize) -> Self {
        let (element, element_size) = (Element::of::<T>(), size_of::<T>());
        Self { start: start.cast(), len, element_size, element, stride: 0, is_read: false, is_written: false }
    }

    /// The elements for each of the count's items.
    pub(super) fn per_item(&self) -> usize {
        self.stride / self.element_size
    }

    /// Where some of the items are.
    pub(super) fn window(&self, items: &Range<usize>) -> Window {
        assert!(items.end * self.stride <= self.len * self.element_size);
        let start = self.start.wrapping_add(items.start * self.stride);
        Window { start, size: items.len() * self.stride, is_input: self.is_read }
    }
}

/// Operands that suit the kernel. The arrays are borrowed for as long as the call to `run` lasts.
#[derive(Clone)]
pub(super) struct Call {
    pub operands: Few<Raw>,
    /// The count, as it was passed.
    pub count: Scalar,
    pub items: usize,
}

impl Call {
    pub fn new(unit: &Unit, position: usize, given: &mut impl Operands) -> Result<Self> {
        let mut operands = sealed::Operands::raw(given);
        unit.check_count(operands.len())?;
        let name = &unit.parameters[position].name;
        let Raw::Scalar(count) = operands[position] else {
            bail!(Input, "`{name}` counts the elements, so it must be a number")
        };
        let Some(items) = count.integer().and_then(|items| usize::try_from(items).ok()) else {
            bail!(Input, "`{name}` counts the elements, and cannot be {count}");
        };
        for (index, (parameter, operand)) in unit.parameters.iter().zip(&mut operands).enumerate() {
            match operand {
                // No launch gets more items than a chunk has.
                Raw::Scalar(_) if index == position => drop(parameter.encode(count.with(0))?),
                Raw::Scalar(scalar) => drop(parameter.encode(*scalar)?),
                Raw::Bytes(bytes, type_name) => drop(parameter.encode_bytes(bytes, type_name)?),
                Raw::Array(array) => {
                    parameter.check_element(array.element)?;
                    if (array.len == 0) != (items == 0) || !array.len.is_multiple_of(items) || array.element_size == 0 {
                        bail!(
                            Input,
                            "`{}` has {} elements, but `{name}` is {items}; it needs that many, or a multiple",
                            parameter.name,
                            array.len
                        );
                    }
                    array.stride = array.len / items.max(1) * array.element_size;
                }
            }
        }
        let count = count.narrowed(unit.parameters[position].number);
        Ok(Self { operands, count, items })
    }

    pub fn arrays(&self) -> impl Iterator<Item = (usize, &Array)> {
        let operands = self.operands.iter().enumerate();
        operands.filter_map(
            |(position, operand)| if let Raw::Array(array) = operand { Some((position, array)) } else { None },
        )
    }

    /// The same call with every array uploaded, so that whatever the kernel does not write stays as it was.
    pub fn uploading_all(&self) -> Self {
        let mut call = self.clone();
        for operand in &mut call.operands {
            if let Raw::Array(array) = operand {
                array.is_read = true;
            }
        }
        call
    }

    /// A call of `items`, with `copies` in place of the arrays at the same positions. They must outlive it.
    pub fn on_copies(&self, items: usize, copies: &mut [Vec<u8>]) -> Self {
        let mut call = Self { items, ..self.uploading_all() };
        for (operand, copy) in call.operands.iter_mut().zip(copies) {
            if let Raw::Array(array) = operand {
                (array.start, array.len) = (copy.as_mut_ptr(), copy.len() / array.element_size);
            }
        }
        call
    }

    /// How many items one launch can take, in buffers of this size.
    pub fn capacity(&self, chunk: usize) -> usize {
        self.arrays().map(|(_, array)| chunk / array.stride.max(1)).fold(self.count.largest(), usize::min)
    }

    /// Whether one launch can serve both. `count` is the count's position.
    pub fn is_like(&self, other: &Self, count: usize) -> bool {
        let is_same = |pair: (&Raw, &Raw)| match pair {
            (Raw::Scalar(a), Raw::Scalar(b)) => a == b,
            (Raw::Bytes(a, _), Raw::Bytes(b, _)) => a == b,
            (Raw::Array(a), Raw::Array(b)) => {
                (a.stride, a.is_read, a.is_written) == (b.stride, b.is_read, b.is_written)
            }
            _ => false,
        };
        self.operands.iter().zip(&other.operands).enumerate().all(|(position, pair)| position == count || is_same(pair))
    }
}

macro_rules! numbers {
    ($($type:ty),+) => {$(
        impl sealed::Operand for $type {
            fn raw(&mut self) -> Raw {
                Raw::Scalar((*self).into())
            }
        }

        impl Operand for $type {}
    )+};
}

numbers!(bool, i8, i16, i32, i64, u8, u16, u32, u64, usize, f32, f64);

impl<T: Pod> Operand for ByValue<T> {}
impl<T: Pod> sealed::Operand for ByValue<T> {
    fn raw(&mut self) -> Raw {
        Raw::Bytes(bytemuck::bytes_of(&self.0).into(), std::any::type_name::<T>())
    }
}

impl<T: Pod> Operand for &[T] {}
impl<T: Pod> sealed::Operand for &[T] {
    fn raw(&mut self) -> Raw {
        Raw::Array(Array { is_read: true, ..Array::of(self.as_ptr().cast_mut(), self.len()) })
    }
}

impl<T: Pod> Operand for &mut [T] {}
impl<T: Pod> sealed::Operand for &mut [T] {
    fn raw(&mut self) -> Raw {
        Raw::Array(Array { is_read: true, is_written: true, ..Array::of(self.as_mut_ptr(), self.len()) })
    }
}

impl<T: Pod> Operand for Out<'_, T> {}
impl<T: Pod> sealed::Operand for Out<'_, T> {
    fn raw(&mut self) -> Raw {
        Raw::Array(Array { is_written: true, ..Array::of(self.0.as_mut_ptr(), self.0.len()) })
    }
}

macro_rules! tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<$first: Operand, $($rest: Operand),*> sealed::Operands for ($first, $($rest,)*) {
            fn raw(&mut self) -> Few<Raw> {
                #[allow(non_snake_case)]
                let ($first, $($rest,)*) = self;
                smallvec::smallvec![$first.raw(), $($rest.raw()),*]
            }
        }

        #[doc(hidden)]
        impl<$first: Operand, $($rest: Operand),*> Operands for ($first, $($rest,)*) {}

        tuples!($($rest)*);
    };
}

tuples!(A B C D E F G H I J K L M N O P Q R S T U V W X Y Z AA AB AC AD AE AF);
