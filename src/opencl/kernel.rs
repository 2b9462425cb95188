//! Kernel objects, and what a source build says of its kernels.

use opencl3::kernel;

use super::discover::{Found, text};
use super::status::Status;
use super::{Handle, Memory};
use crate::error::Result;
use crate::xclbin::ArgKind;

/// A kernel and its current arguments.
pub(crate) struct KernelObject {
    pub(super) handle: Handle,
}

/// An argument of a source build.
#[derive(serde::Serialize, serde::Deserialize)]
pub(crate) struct Declared {
    pub name: String,
    pub type_name: String,
    address_space: u32,
}

impl Declared {
    pub fn kind(&self) -> ArgKind {
        match self.address_space {
            kernel::CL_KERNEL_ARG_ADDRESS_PRIVATE => ArgKind::Scalar,
            kernel::CL_KERNEL_ARG_ADDRESS_LOCAL => ArgKind::Local,
            _ => ArgKind::Buffer,
        }
    }
}

impl KernelObject {
    /// # Safety
    /// The argument must be a scalar: a driver reads any other kind of value as a pointer.
    pub unsafe fn set_scalar(&mut self, index: usize, bytes: &[u8]) -> Result<()> {
        // SAFETY: the driver copies the bytes before it returns.
        unsafe { kernel::set_kernel_arg(self.handle.raw, index as u32, bytes.len(), bytes.as_ptr().cast()) }
            .to("set the argument")
    }

    /// On a card the buffer's bank must be one that the argument reaches, or XRT ruins this object.
    pub fn set_buffer(&mut self, index: usize, memory: &Memory) -> Result<()> {
        self.set_handle(index, &memory.on_device).to("set the argument")
    }

    pub(super) fn set_handle(&mut self, index: usize, buffer: &Handle) -> Result<(), i32> {
        // SAFETY: the value is a live buffer's handle, which the driver copies.
        unsafe {
            kernel::set_kernel_arg(
                self.handle.raw,
                index as u32,
                size_of_val(&buffer.raw),
                (&raw const buffer.raw).cast(),
            )
        }
    }

    /// The signature of a source build. XRT's comes from the xclbin.
    pub fn declared(&self) -> Result<Vec<Declared>> {
        const ACTION: &str = "read the kernel's signature";
        let raw = self.handle.raw;
        let describe = |index| {
            let ask = |query| kernel::get_kernel_arg_data(raw, index, query).map(|bytes| text(&bytes));
            Ok(Declared {
                name: ask(kernel::CL_KERNEL_ARG_NAME)?,
                type_name: ask(kernel::CL_KERNEL_ARG_TYPE_NAME)?,
                address_space: kernel::get_kernel_arg_info(raw, index, kernel::CL_KERNEL_ARG_ADDRESS_QUALIFIER)?.into(),
            })
        };
        let count: u32 = kernel::get_kernel_info(raw, kernel::CL_KERNEL_NUM_ARGS).to(ACTION)?.into();
        (0..count).map(describe).collect::<Result<_, i32>>().to(ACTION)
    }

    /// The size that a source build's `reqd_work_group_size` demands.
    pub fn required_work_group(&self, device: &Found) -> Result<Option<[usize; 3]>> {
        let sides =
            kernel::get_kernel_work_group_info(self.handle.raw, device.id.0, kernel::CL_KERNEL_COMPILE_WORK_GROUP_SIZE);
        let sides: Vec<usize> = sides.to("read the kernel's work-group size")?.into();
        Ok(<[usize; 3]>::try_from(sides).ok().filter(|sides| !sides.contains(&0)))
    }
}
