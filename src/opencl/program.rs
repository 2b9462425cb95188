//! Programs: a card's image, or a build of OpenCL C.

use std::ffi::{CStr, CString};
use std::ptr;
use std::time::{Duration, Instant};

use opencl3::error_codes::{CL_BUILD_PROGRAM_FAILURE, CL_OUT_OF_HOST_MEMORY, CL_OUT_OF_RESOURCES};
use opencl3::{kernel, program};
use xclhost_base::{Result, bail, error};
use xclhost_xclbin::loadable::Loadable;

use super::discover::text;
use super::status::{Status, refusal};
use super::{Context, Handle, KernelObject, xrt_log};

/// XRT's own threads may hold the last image for a moment after we have released it.
const LATE_RELEASE: Duration = Duration::from_secs(2);
const RETRY: Duration = Duration::from_millis(20);

pub(crate) struct Program {
    handle: Handle,
}

impl Program {
    /// What every source is built with.
    pub const OPTIONS: &str = "-cl-kernel-arg-info -w";

    /// Programs the card. Loads in parallel crash XRT, so callers take turns.
    pub fn load(context: &Context, image: &Loadable) -> Result<Self> {
        let started = Instant::now();
        let loaded = loop {
            // SAFETY: the bytes have passed our checks.
            match unsafe { Self::with_binary(context, image.bytes()) } {
                Err(CL_OUT_OF_RESOURCES) if started.elapsed() < LATE_RELEASE => {
                    xrt_log::news();
                    std::thread::sleep(RETRY);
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
        loaded.build(context, c"").to("prepare the image")?;
        Ok(loaded)
    }

    /// Builds OpenCL C. The error of a failed build holds the compiler's log.
    pub fn compile(context: &Context, source: &str, options: &str) -> Result<Self> {
        let raw = program::create_program_with_source(context.handle.raw, &[source]).to("take the source")?;
        let built = Self::adopt(raw);
        match built.build(context, &c_string(&format!("{} {options}", Self::OPTIONS))?) {
            Ok(()) => Ok(built),
            Err(CL_BUILD_PROGRAM_FAILURE) => {
                let log = program::get_program_build_data(raw, context.device.id.0, program::CL_PROGRAM_BUILD_LOG);
                let log = String::from_utf8_lossy(log.as_deref().unwrap_or_default());
                bail!(Input, "the OpenCL C does not compile:\n{}", log.trim_matches(['\0', '\n']))
            }
            Err(code) => Err(refusal("build the source", code)),
        }
    }

    /// Makes a source build again, from what [`Self::binary`] gave on the same driver.
    pub fn restore(context: &Context, binary: &[u8]) -> Result<Self> {
        // SAFETY: the driver wrote these bytes.
        let restored = unsafe { Self::with_binary(context, binary) };
        restored.and_then(|restored| restored.build(context, c"").map(|()| restored)).to("take the build")
    }

    /// # Safety
    /// The driver may follow the binary's offsets unchecked.
    unsafe fn with_binary(context: &Context, binary: &[u8]) -> Result<Self, i32> {
        // SAFETY: the device is the context's, and the caller vouches for the bytes.
        unsafe { program::create_program_with_binary(context.handle.raw, &[context.device.id.0], &[binary]) }
            .map(Self::adopt)
    }

    fn adopt(raw: *mut std::ffi::c_void) -> Self {
        Self { handle: Handle { raw, release: program::release_program } }
    }

    fn build(&self, context: &Context, options: &CStr) -> Result<(), i32> {
        program::build_program(self.handle.raw, &[context.device.id.0], options, None, ptr::null_mut())
    }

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
        let names = program::get_program_data(self.handle.raw, program::CL_PROGRAM_KERNEL_NAMES);
        let names = text(&names.to("list the kernels")?);
        Ok(names.split(';').filter(|name| !name.is_empty()).map(str::to_owned).collect())
    }
}

fn c_string(text: &str) -> Result<CString> {
    CString::new(text).map_err(|_| error!(Input, "`{text}` has a NUL character in it"))
}
