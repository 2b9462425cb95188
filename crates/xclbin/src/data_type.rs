//! How a kernel's compiler laid out a scalar argument, or one element of a buffer.

use serde::{Deserialize, Serialize};

/// A type, with its aliases resolved.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DataType {
    /// As C would write it, for messages.
    pub name: String,
    /// In bytes, with any padding at its end.
    pub size: usize,
    pub form: Form,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Form {
    Integer {
        is_signed: bool,
    },
    Bool,
    Float,
    /// An `ap_int` or `ap_fixed` of up to 64 bits, which a host gives as an integer.
    Arbitrary {
        is_signed: bool,
    },
    /// A wider integer, into which a host may pack values of any type.
    Bus,
    /// `first_bit` counts from the low end of its first byte.
    BitField {
        first_bit: usize,
    },
    /// An array, a vector or a complex number.
    Array {
        element: Box<DataType>,
        count: usize,
    },
    Struct(Vec<Field>),
    Union(Vec<Field>),
    /// Only its size is known.
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Field {
    /// Empty for a base class, and for an anonymous struct or union.
    pub name: String,
    pub offset: usize,
    pub data_type: DataType,
}

impl DataType {
    /// The type inside any structs that have only one field.
    pub fn unwrapped(&self) -> &Self {
        match &self.form {
            Form::Struct(fields) if fields.len() == 1 && fields[0].data_type.size == self.size => {
                fields[0].data_type.unwrapped()
            }
            _ => self,
        }
    }

    /// If it consists of floats of one size and nothing else, that size.
    pub fn float_size(&self) -> Option<usize> {
        match &self.form {
            Form::Float => Some(self.size),
            Form::Array { element, .. } => element.float_size(),
            Form::Struct(fields) | Form::Union(fields) => {
                let first = fields.first()?.data_type.float_size()?;
                fields[1..].iter().all(|field| field.data_type.float_size() == Some(first)).then_some(first)
            }
            _ => None,
        }
    }
}
