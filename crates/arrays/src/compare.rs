//! Compares results with a golden file.

use serde::{Deserialize, Serialize};

use super::dtype::{self, Leaf};
use super::{Layout, Number};

/// How many mismatches are listed.
const SHOWN: usize = 5;

/// Two numbers agree if they differ by at most `absolute + relative * |expected|`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tolerance {
    /// The difference that is allowed whatever the values.
    pub absolute: f64,
    /// The further difference that is allowed, as a share of the expected value.
    pub relative: f64,
}

/// What comparing an array, or some of it, has found.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mismatches {
    /// How many values were compared.
    pub values: u64,
    /// How many differ.
    pub count: u64,
    /// The first few of those.
    pub first: Vec<Mismatch>,
}

/// One value that differs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mismatch {
    /// Its place, such as `[3, 17].energy`.
    pub index: String,
    /// The result.
    pub actual: String,
    /// The golden value.
    pub expected: String,
}

impl Mismatches {
    /// Compares a part of an array that has this layout. `actual` and `expected` both begin at element number
    /// `start`.
    pub fn find(actual: &[u8], expected: &[u8], layout: &Layout, start: usize, tolerance: Tolerance) -> Self {
        let (leaves, size) = (layout.dtype.leaves(), layout.dtype.size().max(1));
        let mut found = Self { values: (actual.len() / size * leaves.len()) as u64, ..Self::default() };
        if actual == expected {
            return found;
        }
        for (item, pair) in (start..).zip(actual.chunks(size).zip(expected.chunks(size))).filter(|(_, (a, b))| a != b) {
            for Leaf { path, offset, plain } in &leaves {
                let bytes = [pair.0, pair.1].map(|element| &element[*offset..][..plain.size]);
                let numbers = bytes.map(|bytes| Number::decode(plain, bytes));
                let agree = match numbers {
                    [Some(actual), Some(expected)] => tolerance.allows(actual, expected),
                    _ => bytes[0] == bytes[1],
                };
                if agree {
                    continue;
                }
                found.count += 1;
                if found.first.len() < SHOWN {
                    let [actual, expected] = [0, 1].map(|side| {
                        numbers[side].map_or_else(|| hex::encode(bytes[side]), |number| number.to_string())
                    });
                    found.first.push(Mismatch {
                        index: format!("{}{path}", dtype::index(item, &layout.shape)),
                        actual,
                        expected,
                    });
                }
            }
        }
        found
    }

    /// Adds the mismatches of a later part of the same array.
    pub fn add(&mut self, later: Self) {
        (self.values, self.count) = (self.values + later.values, self.count + later.count);
        self.first.extend(later.first);
        self.first.truncate(SHOWN);
    }
}

impl Tolerance {
    /// A NaN agrees with any NaN and nothing else, and an infinity only with itself.
    fn allows(self, actual: Number, expected: Number) -> bool {
        let (a, b) = (actual.as_float(), expected.as_float());
        let allowed = self.absolute + self.relative * b.abs();
        if let (Number::Whole(a), Number::Whole(b)) = (actual, expected) {
            a.abs_diff(b) <= allowed as u128
        } else if a.is_finite() && b.is_finite() {
            (a - b).abs() <= allowed
        } else {
            a == b || (a.is_nan() && b.is_nan())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn special_and_large_values_are_judged_rightly() {
        let (exact, loose) = (Tolerance::default(), Tolerance { absolute: 0.5, relative: 0.1 });
        let floats = |tolerance: Tolerance, a, b| tolerance.allows(Number::Double(a), Number::Double(b));
        assert!(floats(exact, f64::NAN, -f64::NAN) && floats(exact, 0.0, -0.0) && floats(loose, 11.5, 10.0));
        assert!(!floats(loose, f64::NAN, 1.0) && !floats(loose, 1.0, f64::INFINITY) && !floats(loose, 11.6, 10.0));
        assert!(!exact.allows(Number::Whole(1 << 60), Number::Whole((1 << 60) + 1)));
        let wide = Tolerance { absolute: 2f64.powi(60), relative: 0.0 };
        assert!(wide.allows(Number::Whole(1 << 60), Number::Whole(0)));
        assert!(!wide.allows(Number::Whole((1 << 60) + 1), Number::Whole(0)));
    }
}
