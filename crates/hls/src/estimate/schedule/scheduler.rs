//! What the scheduling of every function and loop shares, and arithmetic on cycles.

use std::collections::{BTreeSet, HashMap};

use super::costs::Costs;
use super::liveness::Liveness;
use super::placement::Placement;
use super::tasks::{Builder, Scope};
use crate::estimate::graph::{Op, Value};
use crate::estimate::hardware::{AccessKind, Hardware, Item, MemoryId, MemoryKind, visit_all};
use crate::estimate::results::{Cycles, Part, PartKind, StreamUse, Unknown};
use crate::front::{FunctionId, Location, Program};
use crate::syntax::word_of;

pub struct Scheduler<'a, 'p> {
    pub program: &'p Program,
    pub hardware: &'a Hardware<'p>,
    pub costs: &'a Costs<'a, 'p>,
    pub liveness: &'a Liveness,
}

/// The schedule of a function's or a loop's body.
pub struct Body {
    pub latency: Cycles,
    pub own_cycles: Result<u64, Unknown>,
    pub children: Vec<Part>,
    pub streams: Vec<StreamUse>,
    pub memory_waits: Vec<u32>,
}

impl Default for Body {
    fn default() -> Self {
        Self {
            latency: Ok((0, 0)),
            own_cycles: Ok(0),
            children: Vec::new(),
            streams: Vec::new(),
            memory_waits: Vec::new(),
        }
    }
}

impl Body {
    pub fn into_part(self, function: FunctionId, location: Location, kind: PartKind) -> Part {
        let Self { latency, own_cycles, children, streams, memory_waits } = self;
        // Sums and products saturate.
        let latency = latency.and_then(|cycles| match cycles.1 < u64::MAX / 2 {
            true => Ok(cycles),
            false => Err(Unknown { location, cause: "there are too many cycles to count".to_owned() }),
        });
        Part {
            function,
            location,
            kind,
            latency,
            own_cycles,
            children,
            streams,
            memory_waits,
            is_dataflow: false,
            offset: 0,
            is_parallel: false,
            is_conditional: false,
            extra_cycles: 0,
            extra_waits: Vec::new(),
            channels: Vec::new(),
        }
    }

    pub fn add_cycles(&mut self, least: u64, greatest: u64) {
        self.latency = sum(&self.latency, &Ok((least, greatest)));
        if let Ok(own) = &mut self.own_cycles {
            *own += greatest;
        }
    }

    pub fn set_unknown(&mut self, unknown: Unknown) {
        if self.own_cycles.is_ok() {
            (self.latency, self.own_cycles) = (Err(unknown.clone()), Err(unknown));
        }
    }

    pub fn offset(&self) -> u64 {
        self.own_cycles.clone().unwrap_or(0)
    }
}

pub fn combine(one: &Cycles, other: &Cycles, join: impl Fn(u64, u64) -> u64) -> Cycles {
    let (one, other) = (one.clone()?, other.clone()?);
    Ok((join(one.0, other.0), join(one.1, other.1)))
}

pub fn sum(one: &Cycles, other: &Cycles) -> Cycles {
    combine(one, other, u64::saturating_add)
}

pub fn each(cycles: &Cycles, change: impl Fn(u64) -> u64) -> Cycles {
    cycles.clone().map(|(least, greatest)| (change(least), change(greatest)))
}

/// The banks that some code reads and writes. A bank is told apart only for streams, by its constant indexes.
pub type Touched = BTreeSet<(MemoryId, Vec<i128>, bool)>;

impl<'a, 'p> Scheduler<'a, 'p> {
    pub fn builder(&self) -> Builder<'a, 'p> {
        Builder::new(self.costs, self.liveness)
    }

    pub fn keeps(&self, item: &Item) -> bool {
        self.liveness.keeps(self.hardware, item)
    }

    pub fn scope(&self, function: FunctionId, first: Value, level: usize) -> Scope {
        let limits = self.program.pragmas(function).filter(|pragma| pragma.is("allocation")).filter_map(|pragma| {
            let limit = u32::try_from(pragma.integer("limit")?).ok().filter(|&limit| limit > 0)?;
            Some((word_of(pragma, "instances")?, limit))
        });
        Scope { first: first.0, level, limits: limits.collect::<HashMap<_, _>>(), ..Scope::default() }
    }

    pub fn touched(&self, items: &[Item]) -> Touched {
        let mut touched = Touched::new();
        visit_all(items, &mut |item| {
            let &Item::Access(number) = item else { return };
            let access = &self.hardware.accesses[number];
            if self.liveness.is_live(access.value) {
                let is_fifo = self.hardware.memory_of(access).kind == MemoryKind::Fifo;
                let bank = access
                    .indexes
                    .iter()
                    .map_while(|index| self.hardware.graph.integer_of(index.0).filter(|_| is_fifo));
                touched.insert((access.memory, bank.collect(), access.kind.is_on_write_side()));
            }
        });
        touched
    }

    /// Notes the streams and the waits for memory of a block that starts at `offset` in a body.
    pub fn note_accesses(&self, builder: &Builder, placement: &Placement, offset: u64, body: &mut Body) {
        let mut waits = Vec::new();
        for &(number, task) in &builder.accesses {
            let (access, start) = (&self.hardware.accesses[number], placement.starts[task]);
            let memory = self.hardware.memory_of(access);
            match &memory.kind {
                MemoryKind::Fifo if !memory.is_port => {
                    let (variable, is_write) =
                        (memory.name.split('.').next().unwrap_or_default(), access.kind.is_on_write_side());
                    if !body.streams.iter().any(|known| known.variable == variable && known.is_write == is_write) {
                        body.streams.push(StreamUse {
                            variable: variable.to_owned(),
                            is_write,
                            offset: offset + start,
                        });
                    }
                }
                MemoryKind::Bus(bus) if builder.block.tasks[task].cost.latency > 0 => {
                    waits.push((start, bus.latency, task))
                }
                _ => {}
            }
        }
        waits.sort_unstable();
        let mut free_from = 0;
        for (start, latency, task) in waits {
            if start >= free_from {
                body.memory_waits.push(latency);
                free_from = start + u64::from(builder.block.tasks[task].cost.latency);
            }
        }
    }

    /// Says which operator of a task is not in the table.
    pub fn missing_operator(&self, builder: &Builder, task: usize) -> Option<Unknown> {
        let node = &self.hardware.graph[builder.block.tasks[task].value?];
        let name = match node.op {
            Op::Library(function) => format!("`{}`", self.program[function].name),
            Op::Float(name, bits) => format!("`{name}` on {bits} bits"),
            Op::Fixed(name) => format!("`{name}` on fixed point"),
            op => op.noun()?.to_owned(),
        };
        Some(Unknown { location: node.location, cause: format!("the latency of {name} is not known") })
    }

    pub fn is_write(&self, access: usize) -> bool {
        self.hardware.accesses[access].kind == AccessKind::Write
    }
}
