//! Gives the benchmark a plain host for the same kernel.
#![allow(unsafe_code)]

use xclhost_base::Result;

use super::Slot;
use super::parameter::{Element, Parameter};
use super::scalar::Scalar;
use crate::opencl::plain::Plain;

impl Slot {
    /// A plain host on this slot's compute unit, with a buffer for each `(argument, bytes)`.
    pub(crate) fn plain(&self, buffers: &[(&str, usize)], scalars: &[(&str, Scalar)]) -> Result<Plain> {
        let unit = &self.lane.unit;
        let find = |name| Parameter::find(&unit.parameters, name).map(|position| &unit.parameters[position]);
        let mut kernel = unit.kernel_object()?;
        for &(name, value) in scalars {
            let parameter = find(name)?;
            // SAFETY: only a scalar parameter encodes a value.
            unsafe { kernel.set_scalar(parameter.index, &parameter.encode(value)?) }?;
        }
        let buffer = |&(name, size)| {
            find(name).and_then(|found| found.check_element(Element::UNTYPED).map(|()| unit.request(found, size)))
        };
        Plain::new(&unit.device.context()?, kernel, &buffers.iter().map(buffer).collect::<Result<Vec<_>>>()?)
    }
}
