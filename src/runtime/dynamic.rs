//! Launches whose arguments have types that are known only at run time.

use xclhost_base::{Result, bail};

use super::buffer::Buffer;
use super::error::SignatureError;
use super::inline_vec::InlineVec;
use super::memory::Value;
use super::parameter::Parameter;
use super::slot::Slot;
use super::timings::Timings;

/// An argument as plain bytes, for a program that takes its types from a [`Signature`](crate::Signature).
///
/// A launch checks its kind, size, device and bank. Whether the bytes are of the right type is for the caller to
/// check, and so is the count of an elementwise kernel.
///
/// ```
/// # let devices = include!(concat!(env!("CARGO_MANIFEST_DIR"), "/host_tests/fixtures/examples/devices.rs"));
/// use xclhost::DynArgument::{Buffer, Scalar};
///
/// let mut slot = devices.kernel("VectorMul")?.slot()?;
/// let (mut src, dst) = (slot.input_bytes("src", 4)?, slot.output_bytes("dst", 4)?);
/// src.write()?.copy_from_slice(&4f32.to_ne_bytes());
/// let mut arguments = [
///     ("dst", Buffer(dst)),
///     ("src", Buffer(src)),
///     ("n", Scalar(1u32.to_ne_bytes().into())),
///     ("value", Scalar(10f32.to_ne_bytes().into())),
/// ];
/// slot.run_named(&mut arguments)?;
/// let (_, Buffer(dst)) = &arguments[0] else { unreachable!() };
/// assert_eq!(*dst.read()?, 40f32.to_ne_bytes());
///
/// let error = slot.run_named(&mut arguments[1..]).unwrap_err();
/// assert!(error.to_string().contains("`dst` is missing"));
/// arguments[0].0 = "src";
/// assert!(slot.run_named(&mut arguments).unwrap_err().to_string().contains("`src` is given twice"));
/// # Ok::<(), xclhost::Error>(())
/// ```
#[derive(Debug)]
#[non_exhaustive]
pub enum DynArgument {
    /// A number or a struct, in this machine's byte order.
    Scalar(Vec<u8>),
    /// A buffer from [`Slot::input_bytes`], or one from [`Slot::output_bytes`], which a launch also downloads.
    Buffer(Buffer<u8>),
}

impl DynArgument {
    fn value(&mut self) -> Value<'_> {
        match self {
            Self::Scalar(bytes) => Value::Bytes(bytes, "value"),
            Self::Buffer(buffer) => buffer.owned_value(),
        }
    }
}

impl Slot {
    /// As [`Self::input`], for `size` bytes that suit a parameter of any type.
    pub fn input_bytes(&self, argument: &str, size: usize) -> Result<Buffer<u8>> {
        Buffer::untyped(&self.queue, argument, size, false)
    }

    /// As [`Self::output`], for `size` bytes that suit a parameter of any type.
    pub fn output_bytes(&self, argument: &str, size: usize) -> Result<Buffer<u8>> {
        Buffer::untyped(&self.queue, argument, size, true)
    }

    /// As [`Self::run`], with an argument for each parameter, in their order.
    pub fn run_dyn(&mut self, arguments: &mut [DynArgument]) -> Result<Timings> {
        self.run_values(&arguments.iter_mut().map(DynArgument::value).collect::<InlineVec<_>>())
    }

    /// As [`Self::run`], with each argument beside its parameter's name, in any order.
    pub fn run_named(&mut self, arguments: &mut [(impl AsRef<str>, DynArgument)]) -> Result<Timings> {
        let unit = &self.queue.unit;
        let mut by_position = vec![None; unit.parameters.len()];
        for (name, argument) in arguments {
            let name = (*name).as_ref();
            if by_position[Parameter::find(&unit.parameters, name)?].replace(argument.value()).is_some() {
                bail!(SignatureError::Repeated { name: name.to_owned() });
            }
        }
        if let Some(missing) = by_position.iter().position(Option::is_none) {
            let name = unit.parameters[missing].name.clone();
            bail!(SignatureError::Missing { name, signature: unit.signature() });
        }
        self.run_values(&by_position.into_iter().flatten().collect::<InlineVec<_>>())
    }
}
