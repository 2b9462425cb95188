//! Numbers as people write them, and as elements hold them.

use std::fmt;

use super::dtype::Plain;
use crate::error::{Result, bail};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Number {
    Whole(i128),
    Single(f32),
    Double(f64),
}

impl Number {
    /// Takes decimal, `0x`, `0b`, floats, `nan`, `inf`, `true` and `false`.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.to_ascii_lowercase().replace('_', "");
        let (sign, digits) = text.strip_prefix('-').map_or((1, text.trim_start_matches('+')), |digits| (-1, digits));
        let whole = match digits.split_at_checked(2) {
            _ if digits == "true" || digits == "false" => Some((digits == "true").into()),
            Some(("0x", digits)) => u128::from_str_radix(digits, 16).ok(),
            Some(("0b", digits)) => u128::from_str_radix(digits, 2).ok(),
            _ => digits.parse().ok(),
        };
        // An integer has no minus zero.
        let whole = whole.and_then(|whole| i128::try_from(whole).ok()).filter(|&whole| whole != 0 || sign > 0);
        let float = || text.parse().ok().filter(|value: &f64| value.is_finite() || digits.starts_with(['i', 'n']));
        whole.map(|whole| Self::Whole(sign * whole)).or_else(|| float().map(Self::Double))
    }

    pub fn as_float(self) -> f64 {
        match self {
            Self::Whole(value) => value as f64,
            Self::Single(value) => value.into(),
            Self::Double(value) => value,
        }
    }

    /// `3.0` and `1e6` are whole, up to where a float stops being exact.
    pub fn as_whole(self) -> Option<i128> {
        match self {
            Self::Whole(value) => Some(value),
            other => Some(other.as_float())
                .filter(|value| value.fract() == 0.0 && value.abs() <= 2f64.powi(53))
                .map(|value| value as i128),
        }
    }

    /// The value in an element's bytes, or `None` for a type that has no number of ours.
    pub fn decode(plain: &Plain, bytes: &[u8]) -> Option<Self> {
        let bits = bytes.iter().rev().fold(0, |bits: u128, &byte| bits << 8 | u128::from(byte));
        let spare = 128usize.saturating_sub(8 * plain.size);
        Some(match (plain.kind, plain.size) {
            ('u' | 'b', _) => Self::Whole(bits.cast_signed()),
            ('i' | 'm' | 'M', _) => Self::Whole((bits << spare).cast_signed() >> spare),
            ('f', 2) => Self::Single(half::f16::from_bits(bits as u16).into()),
            ('f', 4) => Self::Single(f32::from_bits(bits as u32)),
            ('f', 8) => Self::Double(f64::from_bits(bits as u64)),
            _ => return None,
        })
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Whole(value) => write!(f, "{value}"),
            _ if self.as_float().is_nan() => f.write_str("nan"),
            Self::Single(value) => write!(f, "{value:?}"),
            Self::Double(value) => write!(f, "{value:?}"),
        }
    }
}

/// Adds the value that `text` gives to `bytes`, as an element of this type.
pub(crate) fn encode(text: &str, plain: &Plain, bytes: &mut Vec<u8>) -> Result<()> {
    let Some(number) = Number::parse(text) else { bail!(Input, "`{text}` is not a number") };
    let value = number.as_float();
    let bits = match (plain.kind, plain.size) {
        ('b', _) => whole(text, number, false, 1)?,
        ('i' | 'u', size) => whole(text, number, plain.kind == 'i', 8 * size as u32)?,
        ('f', 2) => half::f16::from_f64(value).to_bits().into(),
        // Reading it as a double first would round it twice.
        ('f', 4) => text.parse().unwrap_or(value as f32).to_bits().into(),
        ('f', 8) => value.to_bits().into(),
        _ => bail!(Input, "values of this type cannot be given as text; use a .npy file"),
    };
    let own = &bits.to_le_bytes()[..plain.size];
    if value.is_finite() && Number::decode(plain, own).is_some_and(|kept| kept.as_float().is_infinite()) {
        bail!(Input, "{text} is too large for a float of {} bits", 8 * plain.size);
    }
    bytes.extend(own);
    Ok(())
}

/// The number as an integer of that many bits, which may be up to 127.
pub(crate) fn whole(text: &str, number: Number, is_signed: bool, bits: u32) -> Result<i128> {
    let highest = i128::MAX >> (127 + u32::from(is_signed)).saturating_sub(bits).min(127);
    let lowest = if is_signed { !highest } else { 0 };
    match number.as_whole() {
        Some(value) if (lowest..=highest).contains(&value) => Ok(value),
        _ => bail!(Input, "{text} is not a whole number from {lowest} to {highest}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn through(text: &str, name: &str) -> String {
        let (plain, mut bytes) = (Plain::named(name).unwrap(), Vec::new());
        encode(text, &plain, &mut bytes)
            .map_or_else(|error| error.to_string(), |()| Number::decode(&plain, &bytes).unwrap().to_string())
    }

    #[test]
    fn every_form_arrives_or_is_refused() {
        for (text, name, expected) in [
            ("-0X80", "i8", "-128"),
            ("+1_000", "uint16_t", "1000"),
            ("4.096000000000000000e+03", "u32", "4096"),
            ("18446744073709551615", "u64", "18446744073709551615"),
            ("TRUE", "bool", "1"),
            ("0x10", "float", "16.0"),
            ("-0", "f64", "-0.0"),
            ("-Inf", "f16", "-inf"),
            ("NaN", "f32", "nan"),
            ("1.0000000596046448", "f32", "1.0000001"),
            ("128", "i8", "128 is not a whole number from -128 to 127"),
            ("-1", "u8", "-1 is not a whole number from 0 to 255"),
            ("1.5", "bool", "1.5 is not a whole number from 0 to 1"),
            ("1e39", "f32", "1e39 is too large for a float of 32 bits"),
            ("1e999", "f64", "`1e999` is not a number"),
            ("--1", "i32", "`--1` is not a number"),
        ] {
            assert_eq!(through(text, name), expected);
        }
    }
}
