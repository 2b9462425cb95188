//! Refuses a launch whose count would certainly take the kernel past the end of a buffer.

use xclhost_base::{About, Cause, Result, bail};

use super::error::OverrunError;
use super::indexing::Subscript;
use super::memory::Value;
use super::parameter::Parameter;
use super::range::{Extent, NdRange};
use super::unit::Unit;
use crate::opencl::Grid;

/// The value of the argument at `position`, if it is an integer that is not negative.
pub(super) fn count_at(unit: &Unit, values: &[Value<'_>], position: usize) -> Option<usize> {
    match *values.get(position)? {
        Value::Scalar(scalar) => scalar.integer()?.try_into().ok(),
        Value::Bytes(bytes, _) => unit.parameters[position].number?.count(bytes),
        Value::Buffer(_) => None,
    }
}

/// Like `Parameter::find`, but allocates no error if there is no such parameter.
fn position_of(unit: &Unit, name: &str) -> Option<usize> {
    let has_name = |parameter: &Parameter| parameter.name == name || parameter.name.strip_suffix("_r") == Some(name);
    unit.parameters.iter().position(has_name)
}

fn count_named(unit: &Unit, values: &[Value<'_>], name: &str) -> Option<usize> {
    count_at(unit, values, position_of(unit, name)?)
}

/// Checks that each buffer of an elementwise kernel has as many elements as the argument `name` counts.
pub(super) fn check_elementwise(unit: &Unit, values: &[Value<'_>], name: &str) -> Result<()> {
    // A wrong number of arguments is refused later, with a better message.
    if values.len() != unit.parameters.len() {
        return Ok(());
    }
    let Some(count) = count_named(unit, values, name) else { return Ok(()) };
    for (parameter, value) in unit.parameters.iter().zip(values) {
        let Value::Buffer(argument) = value else { continue };
        let buffer = argument.info();
        let elements = buffer.size / parameter.number.map_or(buffer.element.size, |number| number.size);
        if elements < count {
            let (name, buffer) = (name.to_owned(), parameter.name.clone());
            return Err(OverrunError::Elementwise { name, count, buffer, elements }.into_error().about(unit));
        }
    }
    Ok(())
}

/// Checks the buffers that the kernel's OpenCL C indexes by its id. An HLS kernel has no `grid`,
/// and is taken to use the same elements as its fallback does over `range`.
pub(super) fn check_subscripts(
    unit: &Unit,
    values: &[Value<'_>],
    grid: Option<&Grid>,
    range: Option<&NdRange>,
) -> Result<()> {
    let items = match (grid, range.and_then(|range| range.global.first())) {
        (Some(grid), _) if grid.global.contains(&0) => None,
        (Some(grid), _) => Some(grid.global[0]),
        (None, Some(Extent::Argument { name, per_item })) => {
            count_named(unit, values, name).and_then(|count| count.checked_div(*per_item))
        }
        (None, _) => None,
    };
    let Some(items) = items else { return Ok(()) };
    unit.indexing.subscripts.iter().try_for_each(|subscript| check_subscript(unit, values, items, subscript))
}

fn check_subscript(unit: &Unit, values: &[Value<'_>], items: usize, subscript: &Subscript) -> Result<()> {
    let Subscript { buffer, element_size, step, offset, bound } = subscript;
    let Some(position) = position_of(unit, buffer) else { return Ok(()) };
    let Value::Buffer(argument) = values[position] else { return Ok(()) };
    let bound = bound.as_ref().map(|name| (name, count_named(unit, values, name).unwrap_or(0)));
    let Some(last_id) = bound.map_or(items, |(_, count)| count.min(items)).checked_sub(1) else { return Ok(()) };
    let index = last_id.saturating_mul(*step).saturating_add(*offset);
    let size = argument.info().size;
    let (length, units) = match element_size.or(unit.parameters[position].number.map(|number| number.size)) {
        Some(element_size) => (size / element_size, "elements"),
        None => (size, "bytes"),
    };
    if index < length {
        return Ok(());
    }
    let buffer = buffer.clone();
    match bound {
        Some((name, count)) => bail!(OverrunError::Count { name: name.clone(), count, buffer, index, length, units }),
        None => bail!(OverrunError::Range { items, buffer, index, length, units }),
    }
}
