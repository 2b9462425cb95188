//! One place where a kernel can run: a compute unit on a card, or a source build on a device.

use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Once};

use xclhost_base::{About, Error, Result, bail, error, text};
use xclhost_xclbin as xclbin;
use xclhost_xclbin::ArgKind;

use super::indexing::Indexing;
use super::parameter::Parameter;
use super::value::Value;
use super::warning::warn_once;
use super::{NdRange, Source, source_build};
use crate::device::{Device, Image, Usage, banks};
use crate::opencl::{Grid, KernelObject, Program, Request};

/// Set when a followed manifest no longer gives the kernels that were looked up under it.
pub(super) type Superseded = Arc<AtomicBool>;

pub(super) struct Unit {
    pub device: Device,
    pub kernel: String,
    /// The compute unit's name, on a card.
    pub name: Option<String>,
    pub parameters: Vec<Parameter>,
    /// Whether the kernel is OpenCL C, and so runs over a range.
    pub takes_range: bool,
    range: Option<NdRange>,
    pub required_work_group: Option<[usize; 3]>,
    /// What its OpenCL C, or its fallback's, shows of how it uses its id.
    pub indexing: Arc<Indexing>,
    /// Whether the kernel uses its work-item's id. An image from Vitis does not say.
    needs_range: Option<bool>,
    warned_of_range: Once,
    /// On a card, for each parameter, how often its buffer could have been checked for lost writes.
    pub input_uses: Vec<AtomicU64>,
    pub usage: Arc<Usage>,
    superseded: Superseded,
    /// A source build.
    program: Option<Program>,
    /// Or else the card's image, which this keeps loaded.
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
            bail!(
                Input,
                "the kernel `{}` is free-running: it starts with the card, and a host cannot launch it",
                kernel.name
            );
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
            required_work_group: kernel.work_group.filter(|_| takes_range),
            indexing: indexing.clone(),
            needs_range: if takes_range { kernel.needs_range } else { Some(false) },
            warned_of_range: Once::new(),
            input_uses: kernel.args.iter().map(|_| AtomicU64::new(0)).collect(),
            usage: image.usage(&unit.name),
            superseded: superseded.clone(),
            program: None,
            image: Some(image.clone()),
        }
        .checked()
    }

    pub fn from_source(device: &Device, kernel: &str, source: &Source, superseded: &Superseded) -> Result<Self> {
        let (program, signature) = source_build::build(device, source, kernel)?;
        let declared = signature.arguments.into_iter().enumerate();
        let parameters = declared.map(|(index, found)| Parameter::of_source(index, found));
        let indexing = Indexing::of(&source.text, kernel);
        // A required work-group size is a range of one group.
        let needs_range = indexing.uses_global_id || (indexing.uses_local_id && signature.work_group.is_none());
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
        .checked()
    }

    /// A driver would read a number or a buffer passed for one of these as something else.
    fn checked(self) -> Result<Self> {
        let is_object = |name: &str| {
            name == "sampler_t" || name == "queue_t" || (name.starts_with("image") && name.ends_with("_t"))
        };
        if let Some(found) =
            self.parameters.iter().find(|found| found.kind == ArgKind::Local || is_object(&found.type_name))
        {
            bail!(
                Input,
                "{self}: `{}` is local memory, an image or a sampler, and only buffers and numbers can be passed; declare it inside the kernel",
                found.name
            );
        }
        Ok(self)
    }

    pub fn is_on_card(&self) -> bool {
        self.image.is_some()
    }

    /// Whether new work may start.
    pub fn check_open(&self) -> Result<()> {
        let is_open =
            !self.superseded.load(Ordering::Relaxed) && self.image.as_ref().is_none_or(|image| image.is_open());
        if is_open { Ok(()) } else { Err(self.stale()) }
    }

    pub fn stale(&self) -> Error {
        match self.image.as_ref().filter(|_| !self.superseded.load(Ordering::Relaxed)) {
            Some(image) => image.stale(),
            None => error!(Stale, "the manifest has changed; look the kernel up again, and make new slots and buffers"),
        }
    }

    /// An object for this unit alone. One for several would lose those on other banks.
    pub fn kernel_object(&self) -> Result<KernelObject> {
        match (&self.image, &self.program) {
            (Some(image), _) => image.kernel_object(&self.short_name()),
            (None, program) => program.as_ref().ok_or_else(|| self.stale())?.kernel(&self.kernel),
        }
    }

    /// What to ask for, to have a buffer of `size` bytes for the parameter.
    pub fn request(&self, parameter: &Parameter, size: usize) -> Request {
        let is_in_host_bank = self.image.as_ref().is_some_and(|image| image.banks.is_host(&parameter.reach));
        Request { index: parameter.index, size, is_in_host_bank, is_emulated: self.device.emulation().is_some() }
    }

    /// The parameters, as C would declare them.
    pub fn signature(&self) -> String {
        let parameters: Vec<String> =
            self.parameters.iter().map(|parameter| format!("{} {}", parameter.type_name, parameter.name)).collect();
        format!("{}({})", self.kernel, parameters.join(", "))
    }

    pub fn check_count(&self, given: usize) -> Result<()> {
        if given != self.parameters.len() {
            let missing = self.parameters.get(given).map(|next| format!(", so `{}` is missing", next.name));
            let wanted = text::count(self.parameters.len(), "argument");
            bail!(Input, "{} takes {wanted}, but was given {given}{}", self.signature(), missing.unwrap_or_default());
        }
        Ok(())
    }

    /// The work-items of a launch, where `None` is a task. `range` takes the place of the unit's own.
    /// It is an error if they would certainly run past the end of a buffer.
    pub fn grid(&self, values: &[Value<'_>], range: Option<&NdRange>) -> Result<Option<Grid>> {
        let count = |name: &str| {
            let position = Parameter::find(&self.parameters, name).map_err(|e| e.about("`global`"))?;
            self.count_at(values, position).ok_or_else(|| {
                error!(Input, "`global` comes from `{name}`, which must be an integer that is not negative")
            })
        };
        let range = range.or(self.range.as_ref());
        let grid = match range {
            Some(range) if self.takes_range => Some(range.resolve(self.required_work_group, count)?),
            _ => {
                self.warn_if_range_is_needed();
                self.required_work_group.map(|group| Grid { dimensions: 3, global: group, local: Some(group) })
            }
        };
        self.check_subscripts(values, grid.as_ref(), range)?;
        Ok(grid)
    }

    fn warn_if_range_is_needed(&self) {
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
                 give it `global` in the manifest, --global in `xclhost run`, or an `NdRange`",
                self.kernel
            ));
        });
    }

    /// `kernel:{unit}`, as XRT takes it.
    pub fn short_name(&self) -> String {
        self.name.as_ref().map_or_else(|| self.kernel.clone(), |unit| format!("{}:{{{unit}}}", self.kernel))
    }

    /// What holds up a swap while it has work.
    pub fn running(&self) -> String {
        format!("work that is still running in {}", self.short_name())
    }
}

impl fmt::Display for Unit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} on {}", self.short_name(), self.device)
    }
}
