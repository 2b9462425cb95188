//! What does not change while a card holds an image: its units, their links, and their places in
//! the fabric.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use xclhost_base::{OrCannot, Result, bail, error};
use xclhost_xclbin::blueprint::{
    Blueprint, Control, Description, End, MAX_LINK_DEPTH, REGISTER_WINDOW, Role, WORK_ITEM_BYTES, WiredBank,
};
use xclhost_xclbin::loadable::{MAX_REGISTER_BYTES, check_format};
use xclhost_xclbin::xml::Metadata;

use super::code::Code;
use crate::fabric::{Fabric, Layout, Ring, Side, Status};
use crate::worker::{Passing, Setup};

/// XRT does not say how much `__local` memory the host asked for, and allows 16 KiB.
const LOCAL_BYTES: usize = 1 << 20;
const MAX_WIDTH: u64 = 1 << 20;

pub(super) struct Plan {
    pub units: Vec<UnitPlan>,
    pub links: Vec<LinkPlan>,
    pub fabric: Fabric,
    /// Whether `xclhost` built the image.
    pub ours: bool,
}

pub(super) struct UnitPlan {
    pub name: String,
    pub base_address: Option<u64>,
    pub kernel: Description,
    pub setup: Setup,
    /// The link of each stream argument.
    pub ports: BTreeMap<usize, usize>,
    /// Units that streams join, even through others, have the same number.
    pub group: usize,
    /// Why it cannot run, to follow "the kernel".
    pub refusal: Option<&'static str>,
    /// For RTL, the frequency of each clock.
    pub hertz: Vec<u64>,
    /// The card's banks, if addresses are true ones.
    pub banks: Arc<[WiredBank]>,
}

pub(super) struct LinkPlan {
    pub ring: Ring,
    /// Each is a unit and an argument. A port that is connected to nothing is both ends.
    pub from: (usize, usize),
    pub to: (usize, usize),
    /// Whether it may outgrow its depth, because an end runs its dataflow stages in sequence.
    pub elastic: bool,
}

impl UnitPlan {
    pub fn is_free_running(&self) -> bool {
        self.kernel.control == Control::FreeRunning
    }

    pub fn is_rtl(&self) -> bool {
        self.kernel.rtl.is_some()
    }

    /// Where an argument's value is in the fabric, if it is in a register.
    pub fn cell(&self, arg: usize) -> Option<usize> {
        match (&self.setup.arguments[arg], self.kernel.parameters[arg].role) {
            (Passing::Value(place) | Passing::Reference(place), Role::Value | Role::Reference) => Some(*place),
            _ => None,
        }
    }
}

impl std::fmt::Display for UnitPlan {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "kernel {} (compute unit {})", self.kernel.name, self.name)
    }
}

impl LinkPlan {
    pub fn is_connected(&self) -> bool {
        self.from != self.to
    }

    /// The end that `side` waits for.
    pub fn other_end(&self, side: Side) -> (usize, usize) {
        if side == Side::Reader { self.from } else { self.to }
    }
}

impl Plan {
    /// XRT has written out the image's XML and its bitstream.
    pub fn new(xml: &Path, bitstream: &Path) -> Result<Self> {
        let metadata = Metadata::parse(&std::fs::read(xml).or_cannot("read the xclbin's XML")?)?;
        check_format(metadata.format)?;
        let blueprint = metadata.blueprint.as_deref().map(serde_json::from_str).transpose();
        let blueprint: Blueprint = blueprint.map_err(|cause| damaged(&cause.to_string()))?.unwrap_or_default();
        let (code, mut layout, mut units) = (Code::unpack(bitstream)?, Layout::new(), Vec::new());
        let banks: Arc<[WiredBank]> = blueprint.banks.clone().into();
        for kernel in &metadata.kernels {
            let described = blueprint.kernels.iter().find(|found| found.name == kernel.name);
            let refusal = if described.is_some() { None } else { refusal(kernel) };
            let described = described.cloned().unwrap_or_else(|| Description::of(kernel));
            check(&described)?;
            for unit in &kernel.compute_units {
                let setup = Setup {
                    library: code.library(described.library.as_deref())?.to_owned(),
                    kernel: kernel.name.clone(),
                    fabric: String::new(),
                    status: Status::new(&mut layout),
                    work_items: described.work_items.map(|_| layout.reserve(WORK_ITEM_BYTES as usize)),
                    arguments: Vec::new(),
                    is_free_running: described.control == Control::FreeRunning,
                };
                let (name, base_address, group) = (unit.name.clone(), unit.base_address, units.len());
                units.push(UnitPlan {
                    name,
                    base_address,
                    kernel: described.clone(),
                    setup,
                    ports: BTreeMap::new(),
                    group,
                    refusal,
                    hertz: blueprint
                        .clocks
                        .iter()
                        .filter(|clock| clock.unit == unit.name)
                        .map(|clock| clock.hertz)
                        .collect(),
                    banks: banks.clone(),
                });
            }
        }
        let mut links = connect(&mut units, &blueprint, &mut layout)?;
        for (number, unit) in units.iter_mut().enumerate() {
            pass_arguments(number, unit, &mut links, &mut layout);
        }
        let fabric = Fabric::create(&layout).or_cannot("make the card's streams")?;
        links.iter().for_each(|link| link.ring.reset(&fabric));
        units.iter_mut().for_each(|unit| unit.setup.fabric = fabric.path());
        Ok(Self { units, links, fabric, ours: metadata.format.is_some() })
    }

    /// The numbers of the units that streams join to this one, and its own.
    pub fn group_of(&self, unit: usize) -> impl Iterator<Item = usize> + Clone {
        (0..self.units.len()).filter(move |&other| self.units[other].group == self.units[unit].group)
    }

    /// `unit.argument`.
    pub fn port_name(&self, (unit, arg): (usize, usize)) -> String {
        format!("{}.{}", self.units[unit].name, self.units[unit].kernel.parameters[arg].name)
    }
}

/// How Vitis's emulator calls these kernels is not public.
fn refusal(kernel: &xclhost_xclbin::Kernel) -> Option<&'static str> {
    let has_streams = kernel.args.iter().any(|arg| arg.kind == xclhost_xclbin::ArgKind::Stream);
    (has_streams || kernel.language == "clc").then_some(
        "was built by Vitis from OpenCL C or with stream arguments, and only Vitis's emulator can call that; build its source with xclhost",
    )
}

fn check(kernel: &Description) -> Result<()> {
    let fits = |offset: u64, size: u64| offset.checked_add(size).is_some_and(|end| end <= REGISTER_WINDOW);
    for parameter in &kernel.parameters {
        let too_wide = matches!(parameter.role, Role::Stream { width } if width > MAX_WIDTH);
        if too_wide || !fits(parameter.offset, parameter.size) || parameter.host_size > MAX_REGISTER_BYTES {
            bail!(
                Input,
                "`{}` of kernel {} is too large, or lies outside the kernel's registers",
                parameter.name,
                kernel.name
            );
        }
    }
    if kernel.work_items.is_some_and(|offset| !fits(offset, WORK_ITEM_BYTES)) {
        return Err(damaged("a kernel's ids lie outside its registers"));
    }
    Ok(())
}

fn connect(units: &mut [UnitPlan], blueprint: &Blueprint, layout: &mut Layout) -> Result<Vec<LinkPlan>> {
    let mut links = Vec::new();
    for link in &blueprint.links {
        let find = |end: &End| {
            let unit = units.iter().position(|unit| unit.name == end.unit)?;
            let Role::Stream { width } = units[unit].kernel.parameters.get(end.arg)?.role else { return None };
            (1..=MAX_LINK_DEPTH).contains(&link.depth).then_some(((unit, end.arg), width as usize))
        };
        let ((from, width), (to, _)) =
            find(&link.from).zip(find(&link.to)).ok_or_else(|| damaged("a link has a wrong end or depth"))?;
        let elastic = units[from.0].kernel.dataflow || units[to.0].kernel.dataflow;
        for (unit, arg) in [from, to] {
            units[unit].ports.insert(arg, links.len());
        }
        let (kept, merged) = (units[from.0].group, units[to.0].group);
        units.iter_mut().filter(|unit| unit.group == merged).for_each(|unit| unit.group = kept);
        links.push(LinkPlan { ring: Ring::new(layout, width, link.depth, elastic), from, to, elastic });
    }
    Ok(links)
}

fn pass_arguments(number: usize, unit: &mut UnitPlan, links: &mut Vec<LinkPlan>, layout: &mut Layout) {
    for (arg, parameter) in unit.kernel.parameters.iter().enumerate() {
        let bytes = parameter.size.max(parameter.host_size) as usize;
        unit.setup.arguments.push(match parameter.role {
            Role::Value => Passing::Value(layout.reserve(bytes)),
            Role::Reference => Passing::Reference(layout.reserve(bytes)),
            Role::Local => Passing::Reference(layout.reserve(LOCAL_BYTES)),
            Role::Buffer { .. } => Passing::Buffer,
            Role::Stream { width } => {
                let end = (number, arg);
                let link = *unit.ports.entry(arg).or_insert_with(|| {
                    links.push(LinkPlan {
                        ring: Ring::new(layout, width as usize, 0, false),
                        from: end,
                        to: end,
                        elastic: false,
                    });
                    links.len() - 1
                });
                let link = &links[link];
                let side = link.is_connected().then_some(if link.from == end { Side::Writer } else { Side::Reader });
                Passing::Stream { name: parameter.name.clone(), ring: link.ring, side }
            }
        });
    }
}

fn damaged(detail: &str) -> xclhost_base::Error {
    error!(Input, "the xclbin's description of its kernels is damaged ({detail}); build it again")
}
