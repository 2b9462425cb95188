//! Refuses a launch whose count would certainly take the kernel past the end of a buffer.

use xclhost_base::{Result, bail};

use super::indexing::Subscript;
use super::parameter::Parameter;
use super::unit::Unit;
use super::value::Value;
use super::{Extent, NdRange};
use crate::opencl::Grid;

impl Unit {
    /// The value of the argument at `position`, if it is an integer that is not negative.
    pub(super) fn count_at(&self, values: &[Value<'_>], position: usize) -> Option<usize> {
        match *values.get(position)? {
            Value::Scalar(scalar) => scalar.integer()?.try_into().ok(),
            Value::Bytes(bytes, _) => self.parameters[position].number?.count(bytes),
            Value::Buffer(..) => None,
        }
    }

    /// As `Parameter::find`, but allocates nothing if there is no such parameter.
    fn position_of(&self, name: &str) -> Option<usize> {
        let is_it = |found: &Parameter| found.name == name || found.name.strip_suffix("_r") == Some(name);
        self.parameters.iter().position(is_it)
    }

    fn count_named(&self, values: &[Value<'_>], name: &str) -> Option<usize> {
        self.count_at(values, self.position_of(name)?)
    }

    /// Every buffer of an elementwise kernel needs an element for each that the argument `name` counts.
    pub(super) fn check_elementwise(&self, values: &[Value<'_>], name: &str) -> Result<()> {
        let Some(count) = self.count_named(values, name) else { return Ok(()) };
        for (parameter, value) in self.parameters.iter().zip(values) {
            let Value::Buffer(storage, ..) = value else { continue };
            let elements = storage.size() / parameter.number.map_or(storage.element_size(), |number| number.size);
            if elements < count {
                bail!(
                    Input,
                    "`{name}` is {count}, but `{}` has only {elements} elements, and an elementwise kernel uses that many of \
                     each buffer; lower `{name}`, or make the buffer larger",
                    parameter.name
                );
            }
        }
        Ok(())
    }

    /// Checks the buffers that the kernel's OpenCL C indexes by its id. An HLS kernel has no `grid`,
    /// and is taken to use the same elements as its fallback does over `range`.
    pub(super) fn check_subscripts(
        &self,
        values: &[Value<'_>],
        grid: Option<&Grid>,
        range: Option<&NdRange>,
    ) -> Result<()> {
        let items = match (grid, range.and_then(|range| range.global.first())) {
            (Some(grid), _) if grid.global.contains(&0) => None,
            (Some(grid), _) => Some(grid.global[0]),
            (None, Some(Extent::Argument { name, per_item })) => {
                self.count_named(values, name).and_then(|count| count.checked_div(*per_item))
            }
            (None, _) => None,
        };
        let Some(items) = items else { return Ok(()) };
        self.indexing.subscripts.iter().try_for_each(|subscript| self.check_subscript(values, items, subscript))
    }

    fn check_subscript(&self, values: &[Value<'_>], items: usize, subscript: &Subscript) -> Result<()> {
        let Subscript { buffer, element_size, step, offset, bound } = subscript;
        let Some(position) = self.position_of(buffer) else { return Ok(()) };
        let Value::Buffer(storage, ..) = values[position] else { return Ok(()) };
        let limit = bound.as_ref().map(|name| (name, self.count_named(values, name).unwrap_or(0)));
        let Some(last_id) = limit.map_or(items, |(_, limit)| limit.min(items)).checked_sub(1) else { return Ok(()) };
        let index = last_id.saturating_mul(*step).saturating_add(*offset);
        let element_size = element_size.or(self.parameters[position].number.map(|number| number.size));
        let (length, unit) = element_size.map_or((storage.size(), "bytes"), |size| (storage.size() / size, "elements"));
        if index < length {
            return Ok(());
        }
        let overrun = format!("so the kernel would use `{buffer}[{index}]`, but `{buffer}` has only {length} {unit}");
        match limit {
            Some((name, limit)) => {
                bail!(Input, "`{name}` is {limit}, {overrun}; lower `{name}`, or make the buffer larger")
            }
            None => bail!(
                Input,
                "the range has {items} work-items, {overrun}; make the buffer larger, or have the kernel check its id against a count"
            ),
        }
    }
}
