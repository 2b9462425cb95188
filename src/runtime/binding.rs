//! A kernel object, and what its arguments are now, so that none is set twice to the same thing.
#![allow(unsafe_code)]

use xclhost_base::Result;

use super::scalar::Encoded;
use super::unit::Unit;
use crate::opencl::KernelObject;

pub(super) struct Binding {
    /// Made again when it is next needed, if it has been dropped.
    kernel: Option<KernelObject>,
    /// By position among the parameters.
    arguments: Vec<Option<Current>>,
}

/// What an argument is set to.
#[derive(Clone, PartialEq, Eq)]
enum Current {
    Scalar(Encoded),
    /// A buffer's id. Drivers reuse their handles, so those cannot be compared.
    Buffer(u64),
}

impl Binding {
    pub fn new(unit: &Unit) -> Result<Self> {
        Ok(Self { kernel: Some(unit.kernel_object()?), arguments: vec![None; unit.parameters.len()] })
    }

    pub fn kernel(&mut self, unit: &Unit) -> Result<&mut KernelObject> {
        let kernel = self.kernel.take().map_or_else(|| unit.kernel_object(), Ok)?;
        Ok(self.kernel.insert(kernel))
    }

    /// `value` must come from the parameter at `position`.
    pub fn set_scalar(&mut self, unit: &Unit, position: usize, value: &Encoded) -> Result<()> {
        if !matches!(&self.arguments[position], Some(Current::Scalar(current)) if current == value) {
            self.arguments[position] = None;
            // SAFETY: only a scalar parameter encodes a value.
            unsafe { self.kernel(unit)?.set_scalar(unit.parameters[position].index, value) }?;
            self.arguments[position] = Some(Current::Scalar(value.clone()));
        }
        Ok(())
    }

    pub fn set_buffer(
        &mut self,
        unit: &Unit,
        position: usize,
        id: u64,
        set: impl FnOnce(&mut KernelObject) -> Result<()>,
    ) -> Result<()> {
        if self.arguments[position] == Some(Current::Buffer(id)) {
            Ok(())
        } else {
            self.replace(unit, position, Some(id), set)
        }
    }

    /// Lets `set` change a buffer argument to the one with this id, if any.
    pub fn replace<T>(
        &mut self,
        unit: &Unit,
        position: usize,
        id: Option<u64>,
        set: impl FnOnce(&mut KernelObject) -> Result<T>,
    ) -> Result<T> {
        // A buffer that XRT refuses ruins the kernel object for all later ones.
        let made = set(self.kernel(unit)?).inspect_err(|_| self.clear())?;
        self.arguments[position] = id.map(Current::Buffer);
        Ok(made)
    }

    pub fn forget(&mut self, buffer: u64) {
        if self.arguments.contains(&Some(Current::Buffer(buffer))) {
            self.clear();
        }
    }

    fn clear(&mut self) {
        self.kernel = None;
        self.arguments.fill(None);
    }
}
