//! The schedule of a pipelined loop, with the loops that are flattened into it.

use super::placement::{Limit, Placement, Recurrence, Task};
use super::ports::Resource;
use super::tasks::{Builder, Scope};
use crate::estimate::graph::{Op, Value};
use crate::estimate::hardware::{AccessKind, Item, Loop, LoopSource, MemoryKind};
use crate::estimate::operators::Cost;
use crate::estimate::results::{Carrier, Limitation, Unknown};
use crate::estimate::{dependences, promotion};
use crate::front::Location;

/// The most pairs of accesses to one bank that are looked at for recurrences.
const MAX_PAIRS: usize = 1 << 18;
/// The most recurrences whose chains of operations are traced.
const MAX_TRACED: usize = 256;

pub struct Pipeline {
    pub ii: u64,
    pub placement: Placement,
    pub limitation: Option<Limitation>,
    /// The task of an operator whose latency is not known, if the II depends on that.
    pub unknown_in_recurrence: Option<usize>,
}

impl<'a, 'p> Builder<'a, 'p> {
    /// Adds the accesses and waits among some items. Gives the first that is not modelled.
    pub fn plain_items(&mut self, items: &[Item], scope: &mut Scope, last_wait: &mut Option<usize>) -> Option<Unknown> {
        let (hardware, mut unknown) = (self.hardware(), None);
        for item in items {
            match item {
                &Item::Access(number) => {
                    let access = &hardware.accesses[number];
                    if self.liveness.is_live(access.value)
                        && !self.is_outside(access.value, scope)
                        && let Some(task) = self.task_for(access.value, scope)
                        && let Some(wait) =
                            last_wait.filter(|&wait| wait < task && hardware.memory_of(access).kind == MemoryKind::Fifo)
                    {
                        let cycles = self.block.tasks[wait].cost.latency;
                        self.block.tasks[task].after.push((wait, cycles.into()));
                    }
                }
                &Item::Wait(cycles) => {
                    let after = self.accesses.iter().map(|access| (access.1, 0));
                    let after =
                        after.chain(last_wait.map(|wait| (wait, self.block.tasks[wait].cost.latency.into()))).collect();
                    let mut task = Task { after, ..Task::default() };
                    task.cost.latency = cycles;
                    *last_wait = Some(self.push(task));
                }
                Item::Unknown(location, cause) => {
                    unknown = unknown.or(Some(Unknown { location: *location, cause: cause.clone() }))
                }
                _ => {}
            }
        }
        unknown
    }

    /// Makes the accesses that can stall wait for the loop's own test.
    pub fn wait_for_test(&mut self, test: Option<usize>) {
        let (hardware, Some(test)) = (self.hardware(), test) else { return };
        for &(number, task) in self.accesses.iter().filter(|access| access.1 > test) {
            let access = &hardware.accesses[number];
            match (&hardware.memory_of(access).kind, access.kind) {
                (MemoryKind::Ram { .. }, AccessKind::Read) | (_, AccessKind::TestRead | AccessKind::TestWrite) => {}
                (MemoryKind::Ram { .. }, _) | (_, AccessKind::TryRead | AccessKind::TryWrite) => {
                    self.block.tasks[task].after.push((test, 0))
                }
                _ => self.block.tasks[task].after.push((test, 1)),
            }
        }
    }

    /// `nest` is the loops that become one, outermost first. `between` has the items before and after each inner one.
    pub fn pipeline(
        &mut self,
        nest: &[&'a Loop<'p>],
        between: &[[&'a [Item<'p>]; 2]],
        scope: &mut Scope,
    ) -> Result<Pipeline, Unknown> {
        let (hardware, inner) = (self.hardware(), nest[nest.len() - 1]);
        for found in &nest[1..] {
            self.aliases.extend(found.results.iter().map(|&result| (result, hardware.graph[result].operands[1])));
        }
        let tested_first = inner
            .condition
            .filter(|_| !matches!(inner.source, LoopSource::Statement(statement) if is_do_while(statement)));
        let test = tested_first.and_then(|condition| self.task_for(condition, scope));
        let mut last_wait = None;
        let sequence = between
            .iter()
            .map(|items| items[0])
            .chain([&inner.body[..]])
            .chain(between.iter().rev().map(|items| items[1]));
        for items in sequence {
            if let Some(unknown) = self.plain_items(items, scope, &mut last_wait) {
                return Err(unknown);
            }
        }
        self.wait_for_test(test);
        let mut carriers = self.carried_registers(nest, scope);
        carriers.extend(self.exit_tests(inner, scope));
        carriers.extend(self.carried_elements(nest));

        let (budget, target) = (self.costs.target.budget_ns, inner.target_ii.unwrap_or(1).into());
        let Some((ii, placement, limit)) = self.block.in_pipeline(&hardware.graph, budget, target) else {
            return Err(Unknown { location: inner.location, cause: "no schedule was found for it".to_owned() });
        };
        let cycles = (0..self.block.recurrences.len()).take(if self.unknown.is_empty() { 0 } else { MAX_TRACED });
        let unknown_in_recurrence =
            cycles.filter_map(|one| self.block.cycle_of(one)).flatten().find(|task| self.unknown.contains(task));
        let limitation = limit.map(|limit| match limit {
            Limit::Resource(resource) => self.shortage(resource),
            Limit::Recurrence(recurrence) => self.recurrence(recurrence, carriers[recurrence].clone()),
        });
        Ok(Pipeline { ii, placement, limitation, unknown_in_recurrence })
    }

    /// A result can be used in the cycle in which it is ready.
    fn ready_gap(&self, task: usize) -> u64 {
        self.block.tasks[task].cost.latency.into()
    }

    fn carried_registers(&mut self, nest: &[&Loop], scope: &mut Scope) -> Vec<Carrier> {
        let mut carriers = Vec::new();
        for (depth, found) in nest.iter().enumerate() {
            let live = found.carried.iter().filter(|carried| self.liveness.is_live(carried.at_start));
            for carried in live.collect::<Vec<_>>() {
                self.task_for(self.hardware().graph[carried.at_start].operands[0], scope);
                let (to, from) = (self.task_for(carried.at_start, scope), self.task_for(carried.at_end, scope));
                if let (Some(to), Some(from), true) = (to, from, depth + 1 == nest.len()) {
                    self.block.recurrences.push(Recurrence {
                        from,
                        to,
                        gap: self.ready_gap(from),
                        distance: 1,
                        is_chained: meets_timing(found),
                    });
                    // Vitis finds ways to shorten a chain of plain logic.
                    let last = self.block.recurrences.len() - 1;
                    let is_slow = |task: usize| self.block.tasks[task].cost.latency > 0;
                    let has_slow_step = is_slow(from)
                        || (last < MAX_TRACED
                            && self.block.cycle_of(last).is_some_and(|path| path.into_iter().any(is_slow)));
                    self.block.recurrences[last].is_chained &= has_slow_step;
                    carriers.push(Carrier::Variable(carried.name.clone()));
                }
            }
        }
        carriers
    }

    /// An iteration may have no effect until the one before has found that the loop goes on.
    fn exit_tests(&mut self, inner: &Loop, scope: &mut Scope) -> Vec<Carrier> {
        let (hardware, mut carriers) = (self.hardware(), Vec::new());
        for &test in inner.condition.iter().chain(&inner.exits).take(64) {
            let Some(from) = self.task_for(test, scope) else { continue };
            // The loop's own condition must be known before the next iteration starts at all.
            if Some(test) == inner.condition && inner.count.is_none() && hardware.graph[test].is_from_data {
                for &(_, to) in self.accesses.iter().filter(|access| access.1 <= from) {
                    self.block.recurrences.push(Recurrence {
                        from,
                        to,
                        gap: self.ready_gap(from) + 1,
                        distance: 1,
                        is_chained: false,
                    });
                    carriers.push(Carrier::ExitTest);
                }
            }
            for &(number, to) in &self.accesses {
                let access = &hardware.accesses[number];
                let is_harmless = matches!(hardware.memory_of(access).kind, MemoryKind::Ram { .. })
                    && access.kind == AccessKind::Read;
                if !is_harmless && access.kind.moves_data() {
                    self.block.recurrences.push(Recurrence {
                        from,
                        to,
                        gap: self.ready_gap(from),
                        distance: 1,
                        is_chained: false,
                    });
                    carriers.push(Carrier::ExitTest);
                }
            }
        }
        carriers
    }

    fn carried_elements(&mut self, nest: &[&Loop]) -> Vec<Carrier> {
        let (hardware, mut carriers) = (self.hardware(), Vec::new());
        let inner = nest[nest.len() - 1];
        let in_registers = promotion::promoted(hardware, inner);
        for &(_, task) in self.accesses.iter().filter(|access| in_registers.contains(&access.0)) {
            self.block.tasks[task].cost = Cost::default();
        }
        for bank in self.order_accesses(nest, &in_registers) {
            let memory = hardware.memory_of(&hardware.accesses[bank[0].0]);
            let writes: Vec<_> =
                bank.iter().filter(|access| hardware.accesses[access.0].kind == AccessKind::Write).collect();
            let is_managed = matches!(&memory.kind, MemoryKind::Bus(bus) if bus.is_managed);
            if memory.kind == MemoryKind::Fifo {
                // The items of one iteration all go before those of the next.
                let moving = || {
                    bank.iter().filter(|access| {
                        hardware.accesses[access.0].kind.moves_data() && hardware.accesses[access.0].guard.is_empty()
                    })
                };
                if let (Some(first), Some(last)) = (moving().next(), moving().next_back())
                    && hardware.accesses[first.0].kind == hardware.accesses[last.0].kind
                {
                    self.block.recurrences.push(Recurrence {
                        from: last.1,
                        to: first.1,
                        gap: 1,
                        distance: 1,
                        is_chained: false,
                    });
                    carriers.push(Carrier::Stream(memory.name.clone()));
                }
                continue;
            }
            let pairs = writes.iter().flat_map(|&write| bank.iter().map(move |other| (*write, *other)));
            for ((write, from), (other, to)) in pairs.take(if is_managed { 0 } else { MAX_PAIRS }) {
                let [earlier, later] = [write, other].map(|number| &hardware.accesses[number]);
                if write == other || (later.kind == AccessKind::Write && !matches!(memory.kind, MemoryKind::Ram { .. }))
                {
                    continue;
                }
                let Some(distance) = dependences::distance(hardware, nest, earlier, later) else { continue };
                // Vitis passes what is written to a RAM straight on to a read in the same cycle.
                let is_forwarded = matches!(memory.kind, MemoryKind::Ram { .. }) && later.kind == AccessKind::Read;
                let is_register = in_registers.contains(&write);
                let gap = if is_register || is_forwarded { 0 } else { self.gap(write, from) };
                let source = self.block.tasks[from]
                    .inputs
                    .last()
                    .copied()
                    .filter(|_| is_forwarded && !is_register && distance == 1 && self.is_sure(write, other));
                self.block.recurrences.push(match source {
                    // What the next iteration is sure to read never goes through the RAM.
                    Some(from) => Recurrence {
                        from,
                        to,
                        gap: self.ready_gap(from).saturating_sub(1),
                        distance: distance + 1,
                        is_chained: false,
                    },
                    None => Recurrence {
                        from,
                        to,
                        gap,
                        distance,
                        is_chained: is_register
                            && meets_timing(inner)
                            && self.block.tasks[from]
                                .inputs
                                .iter()
                                .any(|&input| self.block.tasks[input].cost.latency > 0),
                    },
                });
                carriers.push(Carrier::Element {
                    array: memory.name.clone(),
                    is_certain: earlier.indexes == later.indexes && !self.is_from_data(write),
                });
            }
        }
        carriers
    }

    /// Whether the indexes of a write and a read differ by a constant that is not 0.
    fn is_sure(&self, write: usize, read: usize) -> bool {
        let hardware = self.hardware();
        let pairs = hardware.accesses[write].indexes.iter().zip(&hardware.accesses[read].indexes);
        let distances: Option<Vec<i128>> =
            pairs.map(|(one, other)| hardware.graph.distance(&hardware.graph.linear(one.0), other.0)).collect();
        distances.is_some_and(|distances| distances.iter().any(|&distance| distance != 0))
    }

    fn is_from_data(&self, access: usize) -> bool {
        let hardware = self.hardware();
        hardware.accesses[access].indexes.iter().any(|index| hardware.graph[index.0].is_from_data)
    }

    fn location_of(&self, task: usize) -> Option<Location> {
        self.block.tasks[task].value.map(|value| self.hardware().graph[value].location)
    }

    fn shortage(&self, resource: usize) -> Limitation {
        let hardware = self.hardware();
        let users = self.block.tasks.iter().enumerate().filter(|(_, task)| task.resources.contains(&resource));
        let users: Vec<(Option<String>, Location)> = users
            .filter_map(|(number, task)| {
                let name = match hardware.graph[task.value?].op {
                    Op::Access(access) => Some(hardware.memory_of(&hardware.accesses[access]).name.clone()),
                    _ => None,
                };
                Some((name, self.location_of(number)?))
            })
            .collect();
        let places = users.iter().map(|(name, location)| (name.clone().unwrap_or_default(), *location)).collect();
        let ports = self.block.capacities[resource];
        match &self.resources[resource] {
            Resource::Bundle { name, is_write } => {
                Limitation::Bundle { bundle: name.clone(), is_write: *is_write, accesses: places }
            }
            Resource::Operator(name) => Limitation::Allocation { operator: name.clone(), limit: ports, uses: places },
            Resource::Bank { memory, is_write, .. } => match &hardware.memories[memory.0] {
                stream if stream.kind == MemoryKind::Fifo => {
                    Limitation::Stream { is_write: *is_write == Some(true), accesses: places }
                }
                _ => Limitation::Ports { ports, is_write: *is_write, accesses: places },
            },
        }
    }

    fn recurrence(&self, recurrence: usize, carrier: Carrier) -> Limitation {
        let Recurrence { from, to, .. } = self.block.recurrences[recurrence];
        let graph = &self.hardware().graph;
        let path = self.block.cycle_of(recurrence).unwrap_or_else(|| vec![to, from]);
        let steps = path.into_iter().filter_map(|task| {
            let (value, cost): (Value, _) = (self.block.tasks[task].value?, self.block.tasks[task].cost);
            let name = match graph[value].op {
                Op::Access(access) if self.hardware().accesses[access].kind.is_on_write_side() => "write",
                Op::Access(_) => "read",
                op => op.noun()?,
            };
            Some((name, cost.latency, graph[value].location))
        });
        Limitation::Recurrence { carrier, steps: steps.collect() }
    }
}

/// Vitis meets an II that a pragma gives, even if a recurrence then misses the clock. With none, it meets the clock.
fn meets_timing(found: &Loop) -> bool {
    found.pragmas.named("pipeline").is_none_or(|pragma| pragma.integer("ii").is_none_or(|ii| ii < 1))
}

fn is_do_while(statement: &crate::front::Statement) -> bool {
    matches!(&statement.kind, crate::front::StatementKind::Loop(found) if found.kind == crate::front::LoopKind::DoWhile)
}
