//! Makes inputs and checks results.

use std::fmt;

use fastrand::Rng;

/// The first wrong element of an array.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Mismatch {
    /// The array, as the kernel names it.
    pub array: &'static str,
    /// The first wrong index.
    pub index: usize,
    /// The value there.
    pub actual: String,
    /// The CPU's value.
    pub expected: String,
    /// How many elements are wrong in all.
    pub count: usize,
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { array, index, actual, expected, count } = self;
        write!(f, "{array}[{index}] is {actual}, expected {expected} ({count} wrong)")
    }
}

/// Compares exactly. Every workload's arithmetic is one correctly rounded step, or has no rounding.
pub fn compare<T: Copy + PartialEq + fmt::Debug>(
    array: &'static str,
    actual: &[T],
    expected: impl Fn(usize) -> T,
) -> Option<Mismatch> {
    let mut wrong = actual.iter().enumerate().filter(|&(index, &value)| value != expected(index));
    let (index, value) = wrong.next()?;
    Some(Mismatch {
        array,
        index,
        actual: format!("{value:?}"),
        expected: format!("{:?}", expected(index)),
        count: 1 + wrong.count(),
    })
}

/// Fills with numbers from 1 to 1,001, so that no sum or product is denormal, which some devices
/// flush to zero. The seed makes a failure repeatable.
pub fn fill_random(values: &mut [f32], seed: u64) {
    let mut rng = Rng::with_seed(seed);
    values.fill_with(|| 1.0 + 1000.0 * rng.f32());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_wrong_element_is_reported_and_poison_never_passes() {
        assert_eq!(compare("out", &[1.0, 1.0], |_| 1.0), None);
        let mismatch = compare("out", &[1.0, f32::NAN, 1.0, 2.0], |_| 1.0).unwrap();
        assert_eq!(mismatch.to_string(), "out[1] is NaN, expected 1.0 (2 wrong)");
    }
}
