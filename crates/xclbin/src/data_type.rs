//! How a kernel's compiler laid out a scalar argument, or one element of a buffer.
//!
//! These types are public API of `xclhost`. Images and `.xo` files also store them as JSON, so the names of
//! their fields and variants are part of those formats.

use serde::{Deserialize, Serialize};

/// The memory layout of a C or C++ type, with its aliases resolved.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DataType {
    /// The type as C would write it, such as `float[4]`. It is meant for messages.
    pub name: String,
    /// Its size in bytes, with any padding at its end.
    pub size: usize,
    /// What those bytes hold.
    pub form: Form,
}

/// What the bytes of a [`DataType`] hold. Treat a variant that you do not know as [`Form::Unknown`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Form {
    /// A built-in integer of up to 64 bits, or an enum.
    Integer {
        /// Whether it can be negative.
        is_signed: bool,
    },
    /// A `bool`.
    Bool,
    /// A floating-point number. The size tells `half`, `float` and `double` apart.
    Float,
    /// An `ap_int`, `ap_uint`, `ap_fixed` or `ap_ufixed` of up to 64 bits, which a host gives as an integer.
    Arbitrary {
        /// Whether it can be negative.
        is_signed: bool,
    },
    /// An integer of more than 64 bits, such as `ap_uint<512>`, into which a host may pack values of any type.
    Bus,
    /// A bit field of a struct. Its size is the number of bytes that it touches.
    BitField {
        /// Where it starts, counted from the least significant bit of its first byte.
        first_bit: usize,
    },
    /// An array, a vector or a complex number. An array of several dimensions is an array of arrays.
    Array {
        /// The type of each element.
        element: Box<DataType>,
        /// The number of elements.
        count: usize,
    },
    /// A struct or a class, with its fields in the order of their declaration.
    Struct(Vec<Field>),
    /// A union, with its members.
    Union(Vec<Field>),
    /// A type of which only the size is known.
    Unknown,
}

/// A field of a struct, or a member of a union.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Field {
    /// The field's name. It is empty for a base class, and for an anonymous struct or union.
    pub name: String,
    /// Where the field starts, in bytes from the start of the struct that holds it.
    pub offset: usize,
    /// The field's type.
    pub data_type: DataType,
}

impl DataType {
    /// A type of `size` bytes.
    pub fn new(name: impl Into<String>, size: usize, form: Form) -> Self {
        Self { name: name.into(), size, form }
    }

    /// Looks through structs that only wrap one value: for `struct Metres { float value; }` it gives `float`.
    /// Any other type is returned as it is.
    pub fn unwrapped(&self) -> &Self {
        match &self.form {
            Form::Struct(fields) if fields.len() == 1 && fields[0].data_type.size == self.size => {
                fields[0].data_type.unwrapped()
            }
            _ => self,
        }
    }

    /// If the type holds only floating-point numbers, all of one size, gives that size in bytes.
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

impl Field {
    /// A field that starts `offset` bytes into its struct.
    pub fn new(name: impl Into<String>, offset: usize, data_type: DataType) -> Self {
        Self { name: name.into(), offset, data_type }
    }
}
