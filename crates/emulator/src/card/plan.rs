//! The fixed facts about a loaded image: its compute units, the stream links between them, and where their shared
//! data is in the fabric.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use xclhost_base::{Cause, OrCannot, Result, bail};
use xclhost_xclbin::blueprint::{
    Blueprint, Control, Description, End, MAX_LINK_DEPTH, REGISTER_WINDOW, Role, WORK_ITEM_BYTES, WiredBank,
};
use xclhost_xclbin::loadable::{MAX_REGISTER_BYTES, check_format};
use xclhost_xclbin::xml::Metadata;

use super::error::{CardError, Damage};
use super::libraries::{KernelLibraries, check_processor};
use super::vitis_streams::VitisStreamEnd;
use crate::fabric::{Converter, Fabric, Layout, Ring, Side, Status};
use crate::kernel_library::KernelLibrary;
use crate::worker::{Passing, Setup};

/// The room for each `__local` argument. XRT does not say how much the host asked for, but allows at most 16 KiB.
const LOCAL_BYTES: usize = 1 << 20;
/// The most bytes of data in one item of a stream.
const MAX_WIDTH: u64 = 1 << 20;
/// The most that a link grows to, to end a deadlock. If an end has dataflow stages, they may be running in order, and
/// the link must then hold all of a launch's data.
const LINK_BYTES: usize = 4 << 20;
const DATAFLOW_LINK_BYTES: usize = 1 << 30;

/// These complete the sentence "the kernel ...". How Vitis's emulator calls OpenCL C is not public.
const OPENCL_FROM_VITIS: &str =
    "was built by Vitis from OpenCL C, and only Vitis's emulator can call that; build its source with xclhost";
const UNKNOWN_STREAM: &str = "was built by Vitis, and XRT has not said where one of its streams leads, as happens with \
    images from Vitis 2020.2 and earlier; build its source with xclhost";

pub(super) struct Plan {
    pub units: Vec<UnitPlan>,
    pub links: Vec<LinkPlan>,
    pub fabric: Fabric,
    /// Whether `xclhost` built the image.
    pub built_by_xclhost: bool,
    /// In `sw_emu`, the banks with the ports that the link config connects to them.
    pub configured_banks: Vec<WiredBank>,
}

/// One compute unit.
pub(super) struct UnitPlan {
    /// Its position in [`Plan::units`].
    pub number: usize,
    pub name: String,
    pub base_address: Option<u64>,
    pub kernel: Description,
    /// The shared object with its code.
    pub library: KernelLibrary,
    /// Where in the fabric it shows what its threads wait for.
    pub status: Status,
    /// For OpenCL C, where in the fabric its work-item ids are.
    pub work_items: Option<usize>,
    pub arguments: Vec<Passing>,
    /// For each stream argument, the position of its link in [`Plan::links`].
    pub links: BTreeMap<usize, usize>,
    /// Units that streams join, even through others, have the same number.
    pub group: usize,
    /// Why it cannot run, if it cannot. This completes the sentence "the kernel ...".
    pub refusal: Option<&'static str>,
    /// For RTL, the frequency of each clock.
    pub hertz: Vec<u64>,
    /// The card's banks. This is empty if a buffer's address does not tell its bank.
    pub banks: Arc<[WiredBank]>,
    /// Whether missing syncs can be found. They cannot in an image with RTL, which may write to any buffer unseen.
    /// Nor can they if a kernel uses files: a system call that is given a watched page fails.
    pub checks_syncs: bool,
}

/// A stream argument of a compute unit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct StreamEnd {
    pub unit: usize,
    pub arg: usize,
}

/// A stream from one unit to another. A port that is connected to nothing has a link with itself at both ends.
pub(super) struct LinkPlan {
    pub ring: Ring,
    pub from: StreamEnd,
    pub to: StreamEnd,
    /// Whether an end runs its dataflow stages in order, so that a deadlock on it says nothing about a card.
    pub is_excused: bool,
}

impl UnitPlan {
    pub fn is_free_running(&self) -> bool {
        self.kernel.control == Control::FreeRunning
    }

    /// The positions of its buffer arguments.
    pub fn buffer_arguments(&self) -> Vec<usize> {
        (0..self.arguments.len()).filter(|&arg| matches!(self.arguments[arg], Passing::Buffer)).collect()
    }

    /// If Vitis built it, the number of each of its streams.
    pub fn vitis_streams(&self) -> impl Iterator<Item = u16> {
        let number =
            |passing: &Passing| if let Passing::VitisStream { number, .. } = passing { Some(*number) } else { None };
        self.arguments.iter().filter_map(number)
    }

    /// Where in the fabric a value or reference argument is kept. Other arguments give `None`.
    pub fn value_offset(&self, arg: usize) -> Option<usize> {
        match (&self.arguments[arg], self.kernel.parameters[arg].role) {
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
    pub fn other_end(&self, side: Side) -> StreamEnd {
        if side == Side::Reader { self.from } else { self.to }
    }
}

impl Plan {
    /// Reads an xclbin's XML, finds the kernels' code in its bitstream, and makes the fabric.
    pub fn new(xml: &[u8], bitstream: &Path, vitis_streams: &[VitisStreamEnd]) -> Result<Self> {
        let metadata = Metadata::parse(xml)?;
        check_format(metadata.format)?;
        let blueprint: Blueprint = match &metadata.blueprint {
            Some(json) => serde_json::from_str(json).map_err(|cause| damaged(Damage::Json(cause)))?,
            None => Blueprint::default(),
        };
        let (libraries, mut layout, mut units) = (KernelLibraries::unpack(bitstream)?, Layout::new(), Vec::new());
        let banks: Arc<[WiredBank]> = blueprint.banks.clone().into();
        let checks_syncs = blueprint.kernels.iter().all(|kernel| kernel.rtl.is_none()) && !libraries.may_open_files();
        for kernel in &metadata.kernels {
            let described = blueprint.kernels.iter().find(|found| found.name == kernel.name);
            let refusal = (described.is_none() && kernel.language == "clc").then_some(OPENCL_FROM_VITIS);
            let described = described.cloned().unwrap_or_else(|| Description::of(kernel));
            check(&described)?;
            let path = libraries.library(described.library.as_deref())?;
            let library = match units.iter().find(|unit: &&UnitPlan| unit.library.path == path) {
                Some(unit) => unit.library.clone(),
                None => {
                    check_processor(path)?;
                    KernelLibrary::new(path, &kernel.name).or_cannot("read the xclbin's kernels")?
                }
            };
            for unit in &kernel.compute_units {
                units.push(UnitPlan {
                    number: units.len(),
                    name: unit.name.clone(),
                    base_address: unit.base_address,
                    kernel: described.clone(),
                    library: library.clone(),
                    status: Status::new(&mut layout),
                    work_items: described.work_items.map(|_| layout.reserve(WORK_ITEM_BYTES as usize)),
                    arguments: Vec::new(),
                    links: BTreeMap::new(),
                    group: units.len(),
                    refusal,
                    hertz: blueprint
                        .clocks
                        .iter()
                        .filter(|clock| clock.unit == unit.name)
                        .map(|clock| clock.hertz)
                        .collect(),
                    banks: banks.clone(),
                    checks_syncs,
                });
            }
        }
        let mut links = connect(&mut units, &blueprint, &mut layout)?;
        for unit in &mut units {
            place_arguments(unit, &mut links, &mut layout);
        }
        if metadata.blueprint.is_none() {
            connect_vitis_streams(&mut units, vitis_streams);
        }
        let fabric = Fabric::create(&layout).or_cannot("make the card's streams")?;
        for link in &links {
            link.ring.reset(&fabric);
        }
        Ok(Self {
            units,
            links,
            fabric,
            built_by_xclhost: metadata.format.is_some(),
            configured_banks: blueprint.configured_banks,
        })
    }

    /// What a worker needs to run a unit, with no debugger and no figures.
    pub fn worker_setup(&self, unit: usize) -> Setup {
        let unit = &self.units[unit];
        Setup {
            library: unit.library.clone(),
            kernel: unit.kernel.name.clone(),
            fabric: self.fabric.path(),
            status: unit.status,
            work_items: unit.work_items,
            arguments: unit.arguments.clone(),
            is_free_running: unit.is_free_running(),
            measures_streams: false,
            figures: None,
            has_debugger: false,
        }
    }

    /// The numbers of the units that streams join to this one, and its own.
    pub fn group_of(&self, unit: usize) -> impl Iterator<Item = usize> + Clone {
        (0..self.units.len()).filter(move |&other| self.units[other].group == self.units[unit].group)
    }

    /// The same units as [`Self::group_of`], with this one first.
    pub fn group_starting_with(&self, unit: usize) -> impl Iterator<Item = usize> {
        std::iter::once(unit).chain(self.group_of(unit).filter(move |&other| other != unit))
    }

    /// The name of a stream's end, as `unit.argument`.
    pub fn port_name(&self, StreamEnd { unit, arg }: StreamEnd) -> String {
        format!("{}.{}", self.units[unit].name, self.units[unit].kernel.parameters[arg].name)
    }
}

/// Refuses a description whose sizes and offsets could not be those of a real kernel.
fn check(kernel: &Description) -> Result<()> {
    let fits = |offset: u64, size: u64| offset.checked_add(size).is_some_and(|end| end <= REGISTER_WINDOW);
    for parameter in &kernel.parameters {
        let too_wide = matches!(parameter.role, Role::Stream { width } if width > MAX_WIDTH);
        if too_wide || !fits(parameter.offset, parameter.size) || parameter.host_size > MAX_REGISTER_BYTES {
            bail!(CardError::ParameterDoesNotFit { parameter: parameter.name.clone(), kernel: kernel.name.clone() });
        }
    }
    if kernel.work_items.is_some_and(|offset| !fits(offset, WORK_ITEM_BYTES)) {
        return Err(damaged(Damage::WorkItemRegisters));
    }
    Ok(())
}

/// Makes the links, and puts the units that each one joins into the same group.
fn connect(units: &mut [UnitPlan], blueprint: &Blueprint, layout: &mut Layout) -> Result<Vec<LinkPlan>> {
    let mut links = Vec::new();
    for link in &blueprint.links {
        let find = |end: &End| {
            let unit = units.iter().position(|unit| unit.name == end.unit)?;
            let Role::Stream { width } = units[unit].kernel.parameters.get(end.arg)?.role else { return None };
            (1..=MAX_LINK_DEPTH).contains(&link.depth).then_some((StreamEnd { unit, arg: end.arg }, width as usize))
        };
        let ((from, sent), (to, received)) =
            find(&link.from).zip(find(&link.to)).ok_or_else(|| damaged(Damage::Link))?;
        let kernels = [&units[from.unit].kernel, &units[to.unit].kernel];
        let is_excused = kernels.iter().any(|kernel| kernel.dataflow && !kernel.has_stages);
        let spare_bytes = if kernels.iter().any(|kernel| kernel.dataflow) {
            DATAFLOW_LINK_BYTES
        } else if kernels.iter().all(|kernel| kernel.rtl.is_none()) {
            LINK_BYTES
        } else {
            0
        };
        for StreamEnd { unit, arg } in [from, to] {
            units[unit].links.insert(arg, links.len());
        }
        merge_groups(units, from.unit, to.unit);
        let ring = if sent == received {
            Ring::new(layout, sent, link.depth, spare_bytes)
        } else {
            let converter = Converter::new(layout, sent, received).ok_or_else(|| damaged(Damage::Link))?;
            Ring::converting(layout, converter, link.depth, spare_bytes)
        };
        links.push(LinkPlan { ring, from, to, is_excused });
    }
    Ok(links)
}

fn merge_groups(units: &mut [UnitPlan], one: usize, other: usize) {
    let (kept, merged) = (units[one].group, units[other].group);
    for unit in units.iter_mut().filter(|unit| unit.group == merged) {
        unit.group = kept;
    }
}

/// In an image that Vitis built, gives each stream argument its stream, and groups the units that share one.
fn connect_vitis_streams(units: &mut [UnitPlan], ends: &[VitisStreamEnd]) {
    let mut first_users = BTreeMap::new();
    for number in 0..units.len() {
        for arg in std::mem::take(&mut units[number].links).into_keys() {
            let unit = &mut units[number];
            let Some(end) = ends.iter().find(|end| Some(end.unit_address) == unit.base_address && end.arg == arg)
            else {
                unit.refusal = Some(UNKNOWN_STREAM);
                continue;
            };
            unit.arguments[arg] = end.passing(&unit.kernel.name);
            // Only one thread of a process can watch for reads of unsynced bytes.
            unit.checks_syncs = false;
            merge_groups(units, *first_users.entry(end.stream).or_insert(number), number);
        }
    }
}

/// Gives each argument its place in the fabric. A stream that is connected to nothing gets a link of depth 0.
fn place_arguments(unit: &mut UnitPlan, links: &mut Vec<LinkPlan>, layout: &mut Layout) {
    for (arg, parameter) in unit.kernel.parameters.iter().enumerate() {
        let bytes = parameter.size.max(parameter.host_size) as usize;
        unit.arguments.push(match parameter.role {
            Role::Value => Passing::Value(layout.reserve(bytes)),
            Role::Reference => Passing::Reference(layout.reserve(bytes)),
            Role::Local => Passing::Reference(layout.reserve(LOCAL_BYTES)),
            Role::Buffer { .. } => Passing::Buffer,
            Role::Stream { width } => {
                let end = StreamEnd { unit: unit.number, arg };
                let link = *unit.links.entry(arg).or_insert_with(|| {
                    links.push(LinkPlan {
                        ring: Ring::new(layout, width as usize, 0, 0),
                        from: end,
                        to: end,
                        is_excused: false,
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

fn damaged(damage: Damage) -> xclhost_base::Error {
    CardError::DamagedDescription(damage).into_error()
}
