//! How many work-items an OpenCL C kernel runs as.

use xclhost_base::{Result, bail};

use super::error::RangeError;
use crate::opencl::Grid;

/// The work-items of an OpenCL C kernel, in one to three dimensions.
///
/// An HLS kernel loops over its data itself and ignores this, so one program serves both.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NdRange {
    pub(crate) global: Vec<Extent>,
    local: Option<Vec<usize>>,
}

/// The number of work-items in one dimension.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Extent {
    Fixed(usize),
    /// The value of an argument, divided by the elements that one work-item handles.
    Argument {
        name: String,
        per_item: usize,
    },
}

impl NdRange {
    /// A fixed number of work-items in each dimension.
    pub fn new(global: impl IntoIterator<Item = usize>) -> Self {
        Self::of(global.into_iter().map(Extent::Fixed).collect())
    }

    /// One work-item for every `per_item` elements, which the integer argument `name` counts.
    pub fn from_argument(name: &str, per_item: usize) -> Self {
        Self::of(vec![Extent::Argument { name: name.to_owned(), per_item }])
    }

    pub(crate) fn of(global: Vec<Extent>) -> Self {
        Self { global, local: None }
    }

    /// Sets the size of a work-group. The range is rounded up to whole groups, so the kernel must
    /// check its index.
    #[must_use]
    pub fn local(self, local: impl IntoIterator<Item = usize>) -> Self {
        Self { local: Some(local.into_iter().collect()), ..self }
    }

    pub(crate) fn check(&self) -> Result<()> {
        let dimensions = self.global.len();
        if !(1..=3).contains(&dimensions) {
            bail!(RangeError::Dimensions { dimensions });
        }
        if self.global.iter().any(|extent| matches!(extent, Extent::Argument { per_item: 0, .. })) {
            bail!(RangeError::DividesByZero);
        }
        if self.local.as_ref().is_some_and(|local| local.len() != dimensions || local.contains(&0)) {
            bail!(RangeError::BadLocal { dimensions });
        }
        Ok(())
    }

    /// `required` is the kernel's own work-group size, and `argument` gives an argument's value.
    pub(super) fn resolve(
        &self,
        required: Option<[usize; 3]>,
        argument: impl Fn(&str) -> Result<usize>,
    ) -> Result<Grid> {
        self.check()?;
        let padded = |sides: &Vec<usize>| std::array::from_fn(|dimension| sides.get(dimension).copied().unwrap_or(1));
        let local = self.local.as_ref().map(padded).or(required);
        if let Some(required) = required
            && Some(required) != local
        {
            bail!(RangeError::OtherWorkGroup { required });
        }
        // A GPU refuses a range with fewer dimensions than its groups, but XRT would run a part of each group.
        if let Some(required) = required
            && required[self.global.len()..].iter().any(|&side| side > 1)
        {
            bail!(RangeError::TooFewDimensions { required });
        }
        let mut global = [1; 3];
        for (dimension, extent) in self.global.iter().enumerate() {
            let items = match extent {
                Extent::Fixed(items) => *items,
                Extent::Argument { name, per_item } => argument(name)?.div_ceil(*per_item),
            };
            let Some(rounded) = items.checked_next_multiple_of(local.map_or(1, |local| local[dimension])) else {
                bail!(RangeError::TooManyItems { items });
            };
            global[dimension] = rounded;
        }
        Ok(Grid { dimensions: self.global.len() as u32, global, local })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_covers_every_element_in_whole_groups() {
        let range = NdRange::from_argument("n", 16).local([128]);
        for (elements, items) in [(0, 0), (1, 128), (2048, 128), (2049, 256)] {
            assert_eq!(range.resolve(None, |_| Ok(elements)).unwrap().global, [items, 1, 1]);
        }
    }

    #[test]
    fn a_required_group_is_used_and_never_overridden() {
        let resolve = |range: NdRange| range.resolve(Some([8, 4, 1]), |_| Ok(0));
        assert_eq!(
            resolve(NdRange::new([9, 4])).unwrap(),
            Grid { dimensions: 2, global: [16, 4, 1], local: Some([8, 4, 1]) }
        );
        assert!(
            resolve(NdRange::new([9, 4]).local([3, 4]))
                .unwrap_err()
                .to_string()
                .contains("requires work-groups of [8, 4, 1]")
        );
        assert!(resolve(NdRange::new([32])).unwrap_err().to_string().contains("as many dimensions"));
    }
}
