//! The first step of a launch: checking its arguments against the kernel's parameters, and working out its
//! work-items. Nothing here takes a lock or calls the driver.

use xclhost_base::{About, Cause, Result, bail};

use super::error::{BufferError, RangeError};
use super::memory::{Access, BufferArgument, Value};
use super::overruns;
use super::parameter::Parameter;
use super::range::NdRange;
use super::unit::Unit;
use crate::opencl::Grid;

/// Checks a launch, and gives its work-items, or `None` if it is a task. `range` takes the place of the unit's own.
pub(super) fn launch(unit: &Unit, values: &[Value<'_>], range: Option<&NdRange>) -> Result<Option<Grid>> {
    arguments_and_grid(unit, values, range.or(unit.range.as_ref())).map_err(|e| e.about(unit))
}

fn arguments_and_grid(unit: &Unit, values: &[Value<'_>], range: Option<&NdRange>) -> Result<Option<Grid>> {
    unit.check_open()?;
    unit.check_argument_count(values.len())?;
    for (parameter, value) in unit.parameters.iter().zip(values) {
        match value {
            Value::Scalar(scalar) => parameter.check_scalar(*scalar)?,
            Value::Bytes(bytes, type_name) => parameter.check_bytes(bytes, type_name)?,
            Value::Buffer(argument) => buffer(unit, parameter, argument)?,
        }
    }
    let grid = grid(unit, values, range)?;
    overruns::check_subscripts(unit, values, grid.as_ref(), range)?;
    Ok(grid)
}

/// Checks that a buffer can be passed for `parameter`. If XRT were left to refuse it, the kernel object would be ruined.
fn buffer(unit: &Unit, parameter: &Parameter, argument: &BufferArgument<'_>) -> Result<()> {
    let (name, buffer) = (&parameter.name, argument.info());
    parameter.check_element(buffer.element)?;
    buffer.check_device(unit).map_err(|e| e.about(format_args!("`{name}`")))?;
    if let (Some(reservation), Some(image)) = (&buffer.reservation, &unit.image)
        && !parameter.reach.contains(&reservation.place)
    {
        let (reached, actual) = (image.banks.names(&parameter.reach), image.banks.names([&reservation.place]));
        bail!(BufferError::OtherBank { name: name.clone(), reached, actual });
    }
    if argument.access() == Access::Read
        && buffer.is_output
        && buffer.unit.kernel == unit.kernel
        && buffer.parameter().index == parameter.index
    {
        bail!(BufferError::OutputAsInput { name: name.clone() });
    }
    Ok(())
}

fn grid(unit: &Unit, values: &[Value<'_>], range: Option<&NdRange>) -> Result<Option<Grid>> {
    let count = |name: &str| {
        let position = Parameter::find(&unit.parameters, name).map_err(|e| e.about("`global`"))?;
        overruns::count_at(unit, values, position)
            .ok_or_else(|| RangeError::NotACount { name: name.to_owned() }.into_error())
    };
    match range {
        Some(range) if unit.takes_range => Ok(Some(range.resolve(unit.required_work_group, count)?)),
        _ => {
            unit.warn_if_range_is_needed();
            Ok(unit.required_work_group.map(|group| Grid { dimensions: 3, global: group, local: Some(group) }))
        }
    }
}
