//! One place where a kernel can run: a compute unit on a card, or a source build on a device.

use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Once};

use xclhost_base::{About, Cause, Error, Result, bail};
use xclhost_xclbin as xclbin;
use xclhost_xclbin::ArgKind;

use super::error::{KernelError, SignatureError};
use super::indexing::Indexing;
use super::parameter::Parameter;
use super::range::NdRange;
use super::source::Source;
use super::source_build;
use super::warning::warn_once;
use crate::device::{Device, Image, Usage, banks};
use crate::opencl::{KernelObject, Program, Registers, Request};

/// Set when a manifest that is being followed has changed so that kernels must be looked up again.
pub(super) type Superseded = Arc<AtomicBool>;

pub(super) struct Unit {
    pub device: Device,
    pub kernel: String,
    /// The compute unit's name, on a card.
    pub name: Option<String>,
    pub parameters: Vec<Parameter>,
    /// Whether the kernel is OpenCL C, and so runs over a range.
    pub takes_range: bool,
    /// The range of its fallback, which applies unless a slot is given another.
    pub range: Option<NdRange>,
    pub required_work_group: Option<[usize; 3]>,
    /// What its OpenCL C, or its fallback's, shows of how it uses its id.
    pub indexing: Arc<Indexing>,
    /// Whether the kernel uses its work-item's id. `None` for an image from Vitis, which does not say.
    needs_range: Option<bool>,
    warned_of_range: Once,
    /// On a card, for each parameter, how often its buffer could have been checked for lost writes.
    pub input_uses: Vec<AtomicU64>,
    pub usage: Arc<Usage>,
    superseded: Superseded,
    /// The program, if the kernel was built from source.
    program: Option<Program>,
    /// The card's image, if the kernel is on a card. This keeps it loaded.
    pub image: Option<Arc<Image>>,
}

impl Unit {
    pub fn on_card(
        image: &Arc<Image>,
        kernel: &xclbin::Kernel,
        unit: &xclbin::ComputeUnit,
        range: Option<NdRange>,
        indexing: &Arc<Indexing>,
        superseded: &Superseded,
    ) -> Result<Self> {
        if unit.control == "ap_ctrl_none" {
            bail!(KernelError::FreeRunning { kernel: kernel.name.clone() });
        }
        let parameter = |arg: &xclbin::Arg| Parameter {
            reach: banks::reach(image.xclbin(), unit.banks(arg.index)),
            ..Parameter::of_image(arg)
        };
        let takes_range = kernel.language == "clc";
        Self {
            device: image.card.clone(),
            kernel: kernel.name.clone(),
            name: Some(unit.name.clone()),
            parameters: kernel.args.iter().filter(|arg| arg.kind != ArgKind::Stream).map(parameter).collect(),
            takes_range,
            range,
            required_work_group: if takes_range { kernel.work_group } else { None },
            indexing: indexing.clone(),
            needs_range: if takes_range { kernel.needs_range } else { Some(false) },
            warned_of_range: Once::new(),
            input_uses: kernel.args.iter().map(|_| AtomicU64::new(0)).collect(),
            usage: image.usage(&unit.name),
            superseded: superseded.clone(),
            program: None,
            image: Some(image.clone()),
        }
        .with_supported_parameters()
    }

    pub fn from_source(device: &Device, kernel: &str, source: &Source, superseded: &Superseded) -> Result<Self> {
        let (program, signature) = source_build::build(device, source, kernel)?;
        let declared = signature.arguments.into_iter().enumerate();
        let parameters = declared.map(|(index, found)| Parameter::of_source(index, found));
        let indexing = source.indexing(kernel);
        let needs_range = indexing.ids.needs_range(signature.work_group);
        Self {
            device: device.clone(),
            kernel: kernel.to_owned(),
            name: None,
            parameters: parameters.collect(),
            takes_range: true,
            range: source.range.clone(),
            required_work_group: signature.work_group,
            indexing: Arc::new(indexing),
            needs_range: Some(needs_range),
            warned_of_range: Once::new(),
            input_uses: Vec::new(),
            usage: Arc::default(),
            superseded: superseded.clone(),
            program: Some(program),
            image: None,
        }
        .with_supported_parameters()
    }

    /// Refuses a kernel that takes local memory or an OpenCL object. A driver would misread whatever we passed for it.
    fn with_supported_parameters(self) -> Result<Self> {
        let is_object = |name: &str| {
            name == "sampler_t" || name == "queue_t" || (name.starts_with("image") && name.ends_with("_t"))
        };
        if let Some(found) =
            self.parameters.iter().find(|found| found.kind == ArgKind::Local || is_object(&found.type_name))
        {
            return Err(KernelError::UnsupportedParameter { name: found.name.clone() }.into_error().about(&self));
        }
        Ok(self)
    }

    pub fn is_on_card(&self) -> bool {
        self.image.is_some()
    }

    pub fn is_emulated(&self) -> bool {
        self.device.emulation().is_some()
    }

    /// An error if no new work may start, because the image is being swapped or the manifest has changed.
    pub fn check_open(&self) -> Result<()> {
        let is_open =
            !self.superseded.load(Ordering::Relaxed) && self.image.as_ref().is_none_or(|image| image.is_open());
        if is_open { Ok(()) } else { Err(self.stale()) }
    }

    /// The error for using the unit after it has been closed.
    pub fn stale(&self) -> Error {
        match &self.image {
            Some(image) if !self.superseded.load(Ordering::Relaxed) => image.stale(),
            _ => KernelError::ManifestChanged.into_error(),
        }
    }

    /// A kernel object for this compute unit alone. Given a buffer, one for several units would stop using those
    /// that do not reach the buffer's bank.
    pub fn kernel_object(&self) -> Result<KernelObject> {
        match (&self.image, &self.program) {
            (Some(image), _) => image.kernel_object(&self.short_name()),
            (None, program) => program.as_ref().ok_or_else(|| self.stale())?.kernel(&self.kernel),
        }
    }

    /// Opens the compute unit's registers. The unit must be on a card.
    pub fn registers(&self) -> Result<Registers> {
        let uuid = self.image.as_ref().and_then(|image| uuid::Uuid::parse_str(image.xclbin().uuid()).ok());
        Registers::open(self.device.info(), uuid.ok_or_else(|| self.stale())?.as_bytes(), &self.short_name())
    }

    /// What to ask the driver for, to get a buffer of `size` bytes for the parameter.
    pub fn request(&self, parameter: &Parameter, size: usize) -> Request {
        let is_in_host_bank = self.image.as_ref().is_some_and(|image| image.banks.is_host(&parameter.reach));
        Request { index: parameter.index, size, is_in_host_bank, is_emulated: self.is_emulated(), zero_copy: None }
    }

    /// The parameters, as C would declare them.
    pub fn signature(&self) -> String {
        let parameters: Vec<String> =
            self.parameters.iter().map(|parameter| format!("{} {}", parameter.type_name, parameter.name)).collect();
        format!("{}({})", self.kernel, parameters.join(", "))
    }

    pub fn check_argument_count(&self, given: usize) -> Result<()> {
        let wanted = self.parameters.len();
        if given != wanted {
            let first_missing = self.parameters.get(given).map(|parameter| parameter.name.clone());
            bail!(SignatureError::WrongCount { signature: self.signature(), wanted, given, first_missing });
        }
        Ok(())
    }

    /// Call this for a launch that has no range. It warns once if the kernel seems to need one.
    pub fn warn_if_range_is_needed(&self) {
        let uses = match self.needs_range {
            Some(true) => "uses",
            // Work-groups of one are how a kernel for Vitis declares that it is a task.
            None if self.required_work_group != Some([1, 1, 1]) => "may use",
            _ => return,
        };
        self.warned_of_range.call_once(|| {
            let runs = if self.required_work_group.is_some() { "work-group" } else { "work-item" };
            warn_once(format!(
                "the kernel `{}` {uses} its work-item's id but was given no range, so only one {runs} runs; \
                 give it `global` in the manifest, --global in `xclhost run`, `global_size` in Python, \
                 or a range on its slot",
                self.kernel
            ));
        });
    }

    /// `kernel:{unit}`, as XRT takes it.
    pub fn short_name(&self) -> String {
        self.name.as_ref().map_or_else(|| self.kernel.clone(), |unit| format!("{}:{{{unit}}}", self.kernel))
    }

    /// Names its running work, for the message of a swap that has to wait.
    pub fn describe_running_work(&self) -> String {
        format!("work that is still running in {}", self.short_name())
    }
}

impl fmt::Display for Unit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} on {}", self.short_name(), self.device)
    }
}
