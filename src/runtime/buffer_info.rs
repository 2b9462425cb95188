//! What is known of a buffer apart from its contents: its size, its elements, and where it is.

use std::sync::Arc;

use xclhost_base::{Result, bail};

use super::error::BufferError;
use super::parameter::{Element, Parameter};
use super::unit::Unit;
use crate::device::banks::Reservation;

pub(super) struct BufferInfo {
    /// The unit of the slot that made the buffer.
    pub unit: Arc<Unit>,
    /// The position of the parameter that it was made for.
    pub position: usize,
    /// Whether it was made for that parameter's results.
    pub is_output: bool,
    pub element: Element,
    /// In bytes.
    pub size: usize,
    /// On a card, its room in a bank.
    pub reservation: Option<Reservation>,
}

impl BufferInfo {
    /// Checks that the parameter `name` can have a buffer of `len` such elements, and reserves room for it.
    pub fn new(unit: &Arc<Unit>, name: &str, element: Element, len: usize, is_output: bool) -> Result<Self> {
        let position = Parameter::find(&unit.parameters, name)?;
        let parameter = &unit.parameters[position];
        parameter.check_element(element)?;
        let Some(size) = len.checked_mul(element.size).filter(|&size| isize::try_from(size).is_ok()) else {
            bail!(BufferError::SizeOverflows { name: name.to_owned() });
        };
        if let Some(limit) = unit.device.info().largest_buffer
            && size as u64 > limit
        {
            bail!(BufferError::TooLarge { name: name.to_owned(), size: size as u64, limit });
        }
        unit.check_open()?;
        let reservation = match &unit.image {
            Some(image) => Some(image.banks.reserve(name, &parameter.reach, size as u64)?),
            None => None,
        };
        Ok(Self { unit: unit.clone(), position, is_output, element, size, reservation })
    }

    /// The parameter that the buffer was made for.
    pub fn parameter(&self) -> &Parameter {
        &self.unit.parameters[self.position]
    }

    /// An error unless the buffer is on the device of `unit`, and was made under the same image.
    pub fn check_device(&self, unit: &Unit) -> Result<()> {
        if self.unit.device != unit.device {
            bail!(BufferError::OtherDevice { device: self.unit.device.to_string() });
        }
        if self.unit.image.as_ref().map(Arc::as_ptr) != unit.image.as_ref().map(Arc::as_ptr) {
            return Err(self.unit.stale());
        }
        Ok(())
    }
}
