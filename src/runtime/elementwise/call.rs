//! An elementwise call whose operands have been checked against the kernel.

use xclhost_base::{Result, bail};

use super::error::ElementwiseError;
use super::operands::{Operands, Untyped, sealed};
use crate::runtime::inline_vec::InlineVec;
use crate::runtime::memory::{Arrays, Slice, Value};
use crate::runtime::scalar::{Encoded, Scalar};
use crate::runtime::unit::Unit;

pub(super) struct Call<'a> {
    pub scalars: Scalars,
    pub arrays: Arrays<'a>,
}

/// The operands that are not arrays.
#[derive(Clone)]
pub(super) struct Scalars {
    /// In the order of the parameters.
    operands: InlineVec<ScalarOperand>,
    /// The count that was passed, in its parameter's type.
    pub count: Scalar,
}

#[derive(Clone, PartialEq)]
enum ScalarOperand {
    /// Each launch gets its own number of items here.
    Count,
    Number(Scalar),
    Bytes(Encoded),
}

impl<'a> Call<'a> {
    /// `count_position` is the position of the parameter that counts the elements.
    pub fn new(unit: &Unit, count_position: usize, given: &'a mut impl Operands) -> Result<Self> {
        let given = sealed::Operands::untyped(given);
        unit.check_argument_count(given.len())?;
        let count_parameter = &unit.parameters[count_position];
        let count_name = || count_parameter.name.clone();
        let Untyped::Scalar(count) = given[count_position] else {
            bail!(ElementwiseError::CountNotANumber { count: count_name() });
        };
        let Some(items) = count.integer().and_then(|items| usize::try_from(items).ok()) else {
            bail!(ElementwiseError::BadCount { count: count_name(), given: count });
        };
        let (mut operands, mut arrays) = (InlineVec::new(), Arrays::new(items));
        for (position, (parameter, operand)) in unit.parameters.iter().zip(given).enumerate() {
            match operand {
                Untyped::Scalar(_) if position == count_position => {
                    // Only its type is checked. No launch gets more items than the parameter can hold.
                    parameter.check_scalar(count.with_value(0))?;
                    operands.push(ScalarOperand::Count);
                }
                Untyped::Scalar(scalar) => {
                    parameter.check_scalar(scalar)?;
                    operands.push(ScalarOperand::Number(scalar));
                }
                Untyped::Bytes(bytes, type_name) => {
                    parameter.check_bytes(bytes, type_name)?;
                    operands.push(ScalarOperand::Bytes(bytes.into()));
                }
                Untyped::Array { element, len, slice } => {
                    parameter.check_element(element)?;
                    if (len == 0) != (items == 0) || !len.is_multiple_of(items) || element.size == 0 {
                        let array = parameter.name.clone();
                        bail!(ElementwiseError::WrongLength { array, len, count: count_name(), items });
                    }
                    arrays.push(position, element.size, slice);
                }
            }
        }
        Ok(Self { scalars: Scalars { operands, count: count.with_type(count_parameter.number) }, arrays })
    }

    pub fn items(&self) -> usize {
        self.arrays.items()
    }

    /// A call of `items` with the same scalars, and with one of `copies` in place of each array. All are uploaded.
    pub fn on_copies<'b>(&self, items: usize, copies: &'b mut [Vec<u8>]) -> Call<'b> {
        let mut arrays = Arrays::new(items);
        for (layout, copy) in self.arrays.layouts().zip(copies) {
            let slice = if layout.is_written { Slice::ReadAndWritten(copy) } else { Slice::Read(copy) };
            arrays.push(layout.position, layout.element_size, slice);
        }
        Call { scalars: self.scalars.clone(), arrays }
    }

    /// How many items one launch can take, in buffers of `chunk` bytes.
    pub fn capacity(&self, chunk: usize) -> usize {
        self.arrays.layouts().map(|layout| chunk / layout.stride.max(1)).fold(self.scalars.count.largest(), usize::min)
    }
}

impl Scalars {
    /// Whether all but the counts are equal, so that one launch can serve both.
    pub fn are_like(&self, other: &Self) -> bool {
        self.operands == other.operands
    }

    /// The scalar arguments of a launch of `items`, in order.
    pub fn values(&self, items: usize) -> impl ExactSizeIterator<Item = Value<'_>> {
        self.operands.iter().map(move |operand| match operand {
            ScalarOperand::Count => Value::Scalar(self.count.with_value(items)),
            ScalarOperand::Number(scalar) => Value::Scalar(*scalar),
            ScalarOperand::Bytes(bytes) => Value::Bytes(bytes, "value"),
        })
    }
}
