//! A kernel object that remembers its current arguments, so that none is set twice to the same value.

use xclhost_base::Result;
use xclhost_xclbin::ArgKind;

use crate::opencl::KernelObject;
use crate::runtime::scalar::Encoded;
use crate::runtime::unit::Unit;

pub(super) struct KernelArguments {
    /// `None` after [`Self::clear`]. A new one is made when it is next needed.
    kernel: Option<KernelObject>,
    /// By position among the parameters.
    current: Vec<Option<Current>>,
}

/// What an argument is set to.
#[derive(Clone, PartialEq, Eq)]
enum Current {
    Scalar(Encoded),
    /// A buffer's id. Drivers reuse their handles, so those cannot be compared.
    Buffer(u64),
}

/// `unit` must be the same in every call.
impl KernelArguments {
    pub fn new(unit: &Unit) -> Result<Self> {
        Ok(Self { kernel: Some(unit.kernel_object()?), current: vec![None; unit.parameters.len()] })
    }

    pub fn kernel(&mut self, unit: &Unit) -> Result<&mut KernelObject> {
        let kernel = match self.kernel.take() {
            Some(kernel) => kernel,
            None => unit.kernel_object()?,
        };
        Ok(self.kernel.insert(kernel))
    }

    pub fn set_scalar(&mut self, unit: &Unit, position: usize, bytes: &[u8]) -> Result<()> {
        if matches!(&self.current[position], Some(Current::Scalar(current)) if current[..] == *bytes) {
            return Ok(());
        }
        let parameter = &unit.parameters[position];
        assert!(parameter.kind == ArgKind::Scalar, "`{}` is not a scalar", parameter.name);
        self.current[position] = None;
        // SAFETY: the parameter is a scalar.
        unsafe { self.kernel(unit)?.set_scalar(parameter.index, bytes) }?;
        self.current[position] = Some(Current::Scalar(Encoded::from_slice(bytes)));
        Ok(())
    }

    /// Calls `set` unless the argument is the buffer `id` already.
    pub fn set_buffer(
        &mut self,
        unit: &Unit,
        position: usize,
        id: u64,
        set: impl FnOnce(&mut KernelObject) -> Result<()>,
    ) -> Result<()> {
        if self.current[position] == Some(Current::Buffer(id)) {
            Ok(())
        } else {
            self.replace_buffer(unit, position, Some(id), set)
        }
    }

    /// Lets `set` change a buffer argument. `id` is the buffer that it sets, or `None` if it sets none.
    pub fn replace_buffer<T>(
        &mut self,
        unit: &Unit,
        position: usize,
        id: Option<u64>,
        set: impl FnOnce(&mut KernelObject) -> Result<T>,
    ) -> Result<T> {
        // Once XRT has refused a buffer, the kernel object refuses all later ones too.
        let made = set(self.kernel(unit)?).inspect_err(|_| self.clear())?;
        self.current[position] = id.map(Current::Buffer);
        Ok(made)
    }

    /// Drops the kernel object if the buffer `id` is one of its arguments.
    pub fn release_buffer(&mut self, id: u64) {
        if self.current.contains(&Some(Current::Buffer(id))) {
            self.clear();
        }
    }

    fn clear(&mut self) {
        self.kernel = None;
        self.current.fill(None);
    }
}
