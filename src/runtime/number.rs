//! The number types that Rust, C++ and OpenCL C have in common.

use std::any::TypeId;

use xclhost_xclbin::data_type::{DataType, Form};

/// How a [`Number`]'s bits are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NumberClass {
    /// A two's complement integer.
    Signed,
    /// An unsigned integer, or a `bool`.
    Unsigned,
    /// An IEEE 754 float.
    Float,
}

/// A number type that C and Rust both have. It prints as Rust's name for the type, such as `u32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Number {
    /// How its bits are read.
    pub class: NumberClass,
    /// Its size in bytes.
    pub size: usize,
}

impl Number {
    /// Reads a C type, or the type that a pointer or a reference leads to. Compilers write these in many ways,
    /// and one that is not a plain number gives `None`.
    pub fn from_c(type_name: &str) -> Option<Self> {
        const NOISE: [&str; 8] =
            ["const", "volatile", "restrict", "__restrict", "__global", "global", "__constant", "constant"];
        let words: Vec<&str> = type_name
            .split([' ', '*', '&'])
            .map(|word| word.trim_start_matches("std::"))
            .filter(|word| !word.is_empty() && !NOISE.contains(word))
            .collect();
        let unsigned = words.contains(&"unsigned");
        let base: Vec<&str> =
            words.iter().copied().filter(|word| !matches!(*word, "signed" | "unsigned" | "int")).collect();
        let integer = if unsigned { NumberClass::Unsigned } else { NumberClass::Signed };
        let (class, size) = match base[..] {
            [] if !words.is_empty() => (integer, 4),
            ["char" | "int8_t"] => (integer, 1),
            ["short" | "int16_t"] => (integer, 2),
            ["int32_t"] => (integer, 4),
            ["long" | "int64_t"] | ["long", "long"] => (integer, 8),
            ["uchar" | "uint8_t" | "bool"] => (NumberClass::Unsigned, 1),
            ["ushort" | "uint16_t"] => (NumberClass::Unsigned, 2),
            ["uint" | "uint32_t"] => (NumberClass::Unsigned, 4),
            ["ulong" | "uint64_t" | "size_t"] => (NumberClass::Unsigned, 8),
            ["float"] => (NumberClass::Float, 4),
            ["double"] => (NumberClass::Float, 8),
            _ => return None,
        };
        Some(Self { class, size })
    }

    /// As [`Self::from_c`], but an OpenCL vector such as `float4` counts as its component.
    pub(crate) fn element_from_c(type_name: &str) -> Option<Self> {
        let pointee = type_name.trim_end_matches([' ', '*']);
        Self::from_c(pointee)
            .or_else(|| Self::from_c(["2", "4", "8", "16"].iter().find_map(|lanes| pointee.strip_suffix(lanes))?))
    }

    /// The number that a compiler found a type to be, if Rust has it.
    pub(super) fn from_data_type(data_type: &DataType) -> Option<Self> {
        let class = match (&data_type.form, data_type.size) {
            (Form::Integer { is_signed: true }, 1 | 2 | 4 | 8) => NumberClass::Signed,
            (Form::Integer { is_signed: false } | Form::Bool, 1 | 2 | 4 | 8) => NumberClass::Unsigned,
            (Form::Float, 4 | 8) => NumberClass::Float,
            _ => return None,
        };
        Some(Self { class, size: data_type.size })
    }

    /// The number that a Rust type is, if it is a primitive one.
    pub(crate) fn of<T: 'static>() -> Option<Self> {
        let among = |types: &[TypeId]| types.contains(&TypeId::of::<T>());
        let class = if among(&[
            TypeId::of::<i8>(),
            TypeId::of::<i16>(),
            TypeId::of::<i32>(),
            TypeId::of::<i64>(),
            TypeId::of::<isize>(),
        ]) {
            NumberClass::Signed
        } else if among(&[
            TypeId::of::<u8>(),
            TypeId::of::<u16>(),
            TypeId::of::<u32>(),
            TypeId::of::<u64>(),
            TypeId::of::<usize>(),
        ]) {
            NumberClass::Unsigned
        } else if among(&[TypeId::of::<f32>(), TypeId::of::<f64>()]) {
            NumberClass::Float
        } else {
            return None;
        };
        Some(Self { class, size: size_of::<T>() })
    }

    /// Whether the two have the same layout. Signed and unsigned integers do.
    pub(crate) fn is_like(self, other: Self) -> bool {
        self.size == other.size && (self.class == NumberClass::Float) == (other.class == NumberClass::Float)
    }

    /// The count that these little-endian bytes are, if they are one.
    pub(crate) fn count(self, bytes: &[u8]) -> Option<usize> {
        let value = bytes.iter().take(8).rev().fold(0, |value, &byte| value << 8 | i128::from(byte));
        self.holds(value).then(|| value.try_into().ok())?
    }

    pub(crate) fn holds(self, value: i128) -> bool {
        let bits = self.size as u32 * 8;
        match self.class {
            NumberClass::Signed => (-(1 << (bits - 1))..1 << (bits - 1)).contains(&value),
            NumberClass::Unsigned => (0..1 << bits).contains(&value),
            NumberClass::Float => false,
        }
    }
}

/// Rust's name for the type.
impl std::fmt::Display for Number {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let letter = match self.class {
            NumberClass::Signed => 'i',
            NumberClass::Unsigned => 'u',
            NumberClass::Float => 'f',
        };
        write!(f, "{letter}{}", self.size * 8)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn c_types_are_read_in_every_spelling() {
        for (c, rust) in [
            ("unsigned", "u32"),
            ("const unsigned int *", "u32"),
            ("float const *", "f32"),
            ("long long unsigned int", "u64"),
            ("short int", "i16"),
            ("const float&", "f32"),
            ("std::uint16_t", "u16"),
            ("signed char", "i8"),
            ("__global uint4*", "u32"),
            ("float16*", "f32"),
        ] {
            assert_eq!(Number::element_from_c(c).unwrap().to_string(), rust, "{c}");
        }
        for unknown in ["void*", "", "ap_uint<32>*", "long double", "RGBPixel const *", "uint512*"] {
            assert_eq!(Number::element_from_c(unknown), None, "{unknown}");
        }
        assert_eq!(Number::from_c("float4"), None);
    }

    #[test]
    fn ranges_end_where_the_types_do() {
        let (signed, unsigned) = (Number::of::<i8>().unwrap(), Number::of::<u64>().unwrap());
        assert!(signed.holds(-128) && signed.holds(127) && !signed.holds(128) && !signed.holds(-129));
        assert!(unsigned.holds(u64::MAX.into()) && !unsigned.holds(-1));
    }
}
