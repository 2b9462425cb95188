//! One place where a kernel can run: a compute unit on a card, or a source build on a device.

use std::fmt;
use std::sync::Arc;

use super::parameter::Parameter;
use super::{NdRange, Source};
use crate::device::{Device, Image, Users};
use crate::error::{Result, bail};
use crate::opencl::{KernelObject, Program};
use crate::support::text;
use crate::xclbin::{self, ArgKind};

pub(super) struct Unit {
    pub device: Device,
    pub kernel: String,
    /// The compute unit's name, on a card.
    pub name: Option<String>,
    pub parameters: Vec<Parameter>,
    /// Whether the kernel is OpenCL C, and so runs over a range.
    pub takes_range: bool,
    pub range: Option<NdRange>,
    pub required_work_group: Option<[usize; 3]>,
    pub users: Users,
    program: Arc<Program>,
    /// Keeps the card's image loaded.
    pub image: Option<Arc<Image>>,
}

impl Unit {
    pub fn on_card(
        image: &Arc<Image>,
        kernel: &xclbin::Kernel,
        unit: &xclbin::ComputeUnit,
        range: Option<NdRange>,
    ) -> Result<Self> {
        if unit.control == "ap_ctrl_none" {
            bail!(
                Input,
                "the kernel `{}` is free-running: it starts with the card, and a host cannot launch it",
                kernel.name
            );
        }
        let parameter = |arg: &xclbin::Arg| Parameter {
            name: arg.name.clone(),
            index: arg.index,
            type_name: arg.type_name.clone(),
            kind: arg.kind,
            size: Some(arg.host_size as usize),
            banks: unit.banks(arg.index).iter().map(|&bank| (bank, image.xclbin.banks()[bank].clone())).collect(),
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
            users: image.users(&unit.name),
            program: image.program.clone(),
            image: Some(image.clone()),
        }
        .checked()
    }

    pub fn from_source(device: &Device, kernel: &str, source: &Source) -> Result<Self> {
        let context = device.context()?;
        let about = format!("{} on {device}", source.name);
        let program =
            source.with_options(|options| context.build(&source.text(), options)).map_err(|e| e.about(&about))?;
        let names = program.kernel_names()?;
        if !names.iter().any(|name| name == kernel) {
            bail!(
                Input,
                "{} has no kernel `{kernel}`; {}",
                source.name,
                text::alternatives(kernel, names.iter().map(String::as_str))
            );
        }
        let object = program.kernel(kernel)?;
        let parameters = object.declared()?.into_iter().enumerate().map(|(index, declared)| Parameter {
            name: declared.name,
            index,
            type_name: declared.type_name,
            kind: declared.kind,
            size: None,
            banks: Vec::new(),
        });
        Self {
            device: device.clone(),
            kernel: kernel.to_owned(),
            name: None,
            parameters: parameters.collect(),
            takes_range: true,
            range: source.range.clone(),
            required_work_group: object.required_work_group(device.found())?,
            users: Users::default(),
            program: Arc::new(program),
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

    /// An object for this unit alone. One for several would lose those on other banks.
    pub fn kernel_object(&self) -> Result<KernelObject> {
        match &self.name {
            Some(unit) => self.program.kernel(&format!("{}:{{{unit}}}", self.kernel)),
            None => self.program.kernel(&self.kernel),
        }
    }

    /// The parameters, as C would declare them.
    pub fn signature(&self) -> String {
        let parameters: Vec<String> =
            self.parameters.iter().map(|parameter| format!("{} {}", parameter.type_name, parameter.name)).collect();
        format!("{}({})", self.kernel, parameters.join(", "))
    }
}

impl fmt::Display for Unit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.name {
            Some(unit) => write!(f, "{}:{{{unit}}} on {}", self.kernel, self.device),
            None => write!(f, "{} on {}", self.kernel, self.device),
        }
    }
}
