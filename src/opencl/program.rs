//! Contexts, programs and kernel objects.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::ptr;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use opencl3::context::context;
use opencl3::error_codes::{CL_BUILD_PROGRAM_FAILURE, CL_OUT_OF_HOST_MEMORY, CL_OUT_OF_RESOURCES};
use opencl3::{kernel, program};

use super::discover::{DeviceId, Found, text};
use super::status::{Status, refusal};
use super::{Handle, Memory, Queue, xrt_log};
use crate::error::{Result, bail, error};
use crate::support::lock;
use crate::xclbin::ArgKind;
use crate::xclbin::loadable::Loadable;

/// XRT's own threads may hold the last image for a moment after we have released it.
const LATE_RELEASE: Duration = Duration::from_secs(2);

/// A context for one device. XRT moves nothing between the cards of a shared one.
pub(crate) struct Context {
    /// For mapping, which must not wait behind a slot's launches.
    pub(super) service: Queue,
    pub(super) handle: Handle,
    pub(super) device: Found,
    /// The start and size of the host memory that the device can reach directly.
    pub(super) pinned: Mutex<BTreeMap<usize, usize>>,
}

pub(super) fn open(device: DeviceId) -> Result<Handle, i32> {
    let raw = context::create_context(&[device.0], ptr::null(), None, ptr::null_mut())?;
    Ok(Handle { raw, release: context::release_context })
}

impl Context {
    pub fn new(device: &Found) -> Result<Self> {
        let handle = open(device.id).to("open the device")?;
        Ok(Self {
            service: Queue::new(&handle, device, false)?,
            handle,
            device: device.clone(),
            pinned: Mutex::default(),
        })
    }

    pub fn has_pinned(&self, start: *const u8, size: usize) -> bool {
        let pinned = lock(&self.pinned);
        pinned.range(..=start.addr()).next_back().is_some_and(|(base, length)| start.addr() + size <= base + length)
    }

    /// The events of a `timed` queue carry timestamps, which cost a little.
    pub fn queue(&self, timed: bool) -> Result<Queue> {
        Queue::new(&self.handle, &self.device, timed)
    }

    /// Programs the card. Loads in parallel crash XRT, so callers take turns.
    pub fn load(&self, image: &Loadable) -> Result<Program> {
        let started = Instant::now();
        let raw = loop {
            // SAFETY: the device is the context's, and the bytes have passed our checks.
            match unsafe { program::create_program_with_binary(self.handle.raw, &[self.device.id.0], &[image.bytes()]) }
            {
                Err(CL_OUT_OF_RESOURCES) if started.elapsed() < LATE_RELEASE => {
                    xrt_log::news();
                    std::thread::sleep(Duration::from_millis(20));
                }
                // XRT gives this code for every refusal by the driver.
                Err(CL_OUT_OF_HOST_MEMORY) => bail!(
                    Device,
                    "the driver refused the image; `dmesg` has its reason, and `xclhost devices` shows the card's state{}",
                    xrt_log::news()
                ),
                result => break result.to("load the image")?,
            }
        };
        let loaded = Program { handle: Handle { raw, release: program::release_program } };
        program::build_program(raw, &[self.device.id.0], c"", None, ptr::null_mut()).to("prepare the image")?;
        Ok(loaded)
    }

    /// Makes a source build again, from what [`Program::binary`] gave on the same driver.
    pub fn rebuild(&self, binary: &[u8]) -> Result<Program> {
        // SAFETY: the device is the context's, and the driver wrote these bytes.
        let raw = unsafe { program::create_program_with_binary(self.handle.raw, &[self.device.id.0], &[binary]) };
        let built = Program { handle: Handle { raw: raw.to("take the build")?, release: program::release_program } };
        program::build_program(built.handle.raw, &[self.device.id.0], c"", None, ptr::null_mut())
            .to("take the build")?;
        Ok(built)
    }

    /// Builds OpenCL C. The error of a failed build holds the compiler's log.
    pub fn build(&self, source: &str, options: &str) -> Result<Program> {
        let raw = program::create_program_with_source(self.handle.raw, &[source]).to("take the source")?;
        let built = Program { handle: Handle { raw, release: program::release_program } };
        let options = c_string(&format!("{} {options}", Program::OPTIONS))?;
        let outcome = program::build_program(raw, &[self.device.id.0], &options, None, ptr::null_mut());
        let log =
            program::get_program_build_data(raw, self.device.id.0, program::CL_PROGRAM_BUILD_LOG).unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        match outcome {
            Ok(()) => Ok(built),
            Err(CL_BUILD_PROGRAM_FAILURE) => {
                bail!(Input, "the OpenCL C does not compile:\n{}", log.trim_matches(['\0', '\n']))
            }
            Err(code) => Err(refusal("build the source", code)),
        }
    }
}

pub(crate) struct Program {
    handle: Handle,
}

impl Program {
    /// What every source is built with.
    pub const OPTIONS: &str = "-cl-kernel-arg-info -w";

    /// `name` may choose a compute unit on a card, as in `kernel:{unit}`.
    pub fn kernel(&self, name: &str) -> Result<KernelObject> {
        let raw =
            kernel::create_kernel(self.handle.raw, &c_string(name)?).to(format_args!("open the kernel {name}"))?;
        Ok(KernelObject { handle: Handle { raw, release: kernel::release_kernel } })
    }

    /// What the driver would need to make this program again. On a card, that is the xclbin.
    pub fn binary(&self) -> Result<Vec<u8>> {
        let binaries = program::get_program_info(self.handle.raw, program::CL_PROGRAM_BINARIES);
        Ok(Vec::<Vec<u8>>::from(binaries.to("read the program back")?).pop().unwrap_or_default())
    }

    /// The kernels of a source build.
    pub fn kernel_names(&self) -> Result<Vec<String>> {
        let names =
            text(&program::get_program_data(self.handle.raw, program::CL_PROGRAM_KERNEL_NAMES).to("list the kernels")?);
        Ok(names.split(';').filter(|name| !name.is_empty()).map(str::to_owned).collect())
    }
}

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

fn c_string(text: &str) -> Result<CString> {
    CString::new(text).map_err(|_| error!(Input, "`{text}` has a NUL character in it"))
}
