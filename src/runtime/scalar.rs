//! A number that is passed to a kernel, with the type that it was given in.

use std::fmt;

use smallvec::SmallVec;

use super::number::{Number, NumberClass};

/// The bytes of a scalar argument.
pub type Encoded = SmallVec<[u8; 16]>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scalar {
    pub(super) number: Number,
    /// An integer's value, or a float's bits.
    bits: i128,
    /// Whether it is a `usize`, which suits an integer parameter of any size that can hold it.
    pub(super) is_length: bool,
}

impl Scalar {
    pub(super) fn integer(self) -> Option<i128> {
        (self.number.class != NumberClass::Float).then_some(self.bits)
    }

    /// `count`, in the same type as this.
    pub(super) fn with_value(self, count: usize) -> Self {
        Self { bits: count as i128, ..self }
    }

    /// The same count in the type `number`, if that is given.
    pub(super) fn with_type(self, number: Option<Number>) -> Self {
        Self { number: number.unwrap_or(self.number), ..self }
    }

    /// The largest count of its type.
    pub(super) fn largest(self) -> usize {
        let bits = 8 * self.number.size - usize::from(self.number.class == NumberClass::Signed);
        usize::MAX >> (usize::BITS as usize).saturating_sub(bits)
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
            Number { class: NumberClass::Float, size: 4 } => write!(f, "{:?} (f32)", f32::from_bits(self.bits as u32)),
            Number { class: NumberClass::Float, .. } => write!(f, "{:?} (f64)", f64::from_bits(self.bits as u64)),
            number => write!(f, "{} ({number})", self.bits),
        }
    }
}

macro_rules! conversions {
    ($($($type:ty),+ => $class:ident, $is_length:literal, |$value:ident| $bits:expr;)+) => {$($(
        impl From<$type> for Scalar {
            fn from($value: $type) -> Self {
                let number = Number { class: NumberClass::$class, size: size_of::<$type>() };
                Self { number, bits: $bits, is_length: $is_length }
            }
        }
    )+)+};
}

conversions! {
    i8, i16, i32, i64 => Signed, false, |value| value.into();
    bool, u8, u16, u32, u64 => Unsigned, false, |value| value.into();
    usize => Unsigned, true, |value| value as i128;
    f32, f64 => Float, false, |value| value.to_bits().into();
}
