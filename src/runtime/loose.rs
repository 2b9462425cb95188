//! Arguments whose types are known only at run time, for `xclhost run`.

use xclhost_base::Result;

use super::parameter::Parameter;
use super::value::{Access, Part, Value};
use super::{Buffer, Few, Kernel, Slot, Timings};

/// The caller has checked its type. Its size, device and bank are still checked.
pub(crate) enum Loose {
    Scalar(Vec<u8>),
    Buffer(Buffer<u8>),
}

impl Kernel {
    pub(crate) fn parameters(&self) -> &[Parameter] {
        &self.units()[0].parameters
    }

    pub(crate) fn signature(&self) -> String {
        self.units()[0].signature()
    }

    pub(crate) fn takes_range(&self) -> bool {
        self.units()[0].takes_range
    }

    pub(crate) fn required_work_group(&self) -> Option<[usize; 3]> {
        self.units()[0].required_work_group
    }

    /// For an elementwise kernel, the position of the parameter that counts its elements.
    pub(crate) fn count_position(&self) -> Result<Option<usize>> {
        self.count.as_ref().map(|name| Parameter::find(self.parameters(), name)).transpose()
    }
}

impl Slot {
    pub(crate) fn untyped(&self, argument: &str, bytes: usize, is_output: bool) -> Result<Buffer<u8>> {
        Buffer::untyped(&self.lane, argument, bytes, is_output)
    }

    pub(crate) fn run_loose(&mut self, arguments: &mut [Loose]) -> Result<Timings> {
        let values = arguments.iter().map(|argument| match argument {
            Loose::Scalar(bytes) => Value::Bytes(bytes, "value"),
            Loose::Buffer(buffer) if buffer.is_output => {
                Value::Buffer(&buffer.storage, Access::WriteAndDownload, Part::Whole)
            }
            Loose::Buffer(buffer) => Value::Buffer(&buffer.storage, Access::Read, Part::Whole),
        });
        self.run_values(&values.collect::<Few<_>>())
    }
}
