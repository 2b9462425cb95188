//! Dataflow regions, whose stages run side by side.

use std::collections::BTreeSet;

use super::scheduler::{Body, Scheduler, Touched, combine, each, sum};
use super::tasks::Scope;
use crate::estimate::graph::{Op, Value};
use crate::estimate::hardware::{Item, MemoryKind};
use crate::estimate::results::{Channel, Cycles, Part, PartKind};
use crate::front::FunctionId;

/// The cycles from the start of a stage until one that it feeds through a stream can start.
const START_DELAY: u64 = 1;

struct Stage<'a> {
    touched: Touched,
    results: &'a [Value],
    start: Cycles,
    end: Cycles,
}

impl<'a, 'p> Scheduler<'a, 'p> {
    pub fn region(&self, items: &'a [Item<'p>], function: FunctionId, scope: &mut Scope) -> Body {
        let (mut body, mut stages) = (Body::default(), Vec::<Stage>::new());
        let is_loose = |item: &Item| item.parts().is_empty();
        for run in items
            .chunk_by(|one, next| is_loose(one) && is_loose(next))
            .filter(|run| run.iter().any(|item| self.keeps(item)))
        {
            let (mut part, needs, results) = self.stage(run, function, scope);
            let touched = self.touched(run);
            let mut channels = self.passed_values(&needs, &stages, scope);
            for (from, earlier) in stages.iter().enumerate() {
                channels.extend(self.shared_memories(from, &earlier.touched, &touched));
            }
            // What a stage does after its last loop, such as waiting for a write's response, follows its last input.
            let last_loop = part.children.last().map(|child| child.offset + 2);
            let tail =
                last_loop.zip(part.own_cycles.clone().ok()).map_or(0, |(offset, own)| own.saturating_sub(offset));
            let (mut start, mut end): (Cycles, Cycles) = (Ok((0, 0)), Ok((0, 0)));
            for channel in channels.iter().filter(|channel| !channel.is_feedback) {
                let earlier = &stages[channel.from];
                let ready = if channel.depth.is_some() {
                    each(&earlier.start, |cycle| cycle + START_DELAY)
                } else {
                    each(&earlier.end, |cycle| cycle + 1)
                };
                start = combine(&start, &ready, u64::max);
                end = combine(&end, &each(&earlier.end, |cycle| cycle + tail), u64::max);
            }
            end = combine(&end, &sum(&start, &part.latency), u64::max);
            body.latency = combine(&body.latency, &end, u64::max);
            part.channels = channels.into_iter().collect();
            body.children.push(part);
            stages.push(Stage { touched, results, start, end });
        }
        body
    }

    /// Gives a stage's schedule, the values that it needs, and those that it makes.
    fn stage(&self, items: &'a [Item<'p>], function: FunctionId, around: &Scope) -> (Part, Vec<Value>, &'a [Value]) {
        let (location, results): (_, &[Value]) = match &items[0] {
            Item::Call(module) => {
                let (part, needs) = self.module(module);
                return (part, needs, &module.results);
            }
            Item::Loop(found) => (found.location, &found.results),
            &Item::Access(number) => (self.hardware.graph[self.hardware.accesses[number].value].location, &[]),
            &Item::Branch(condition, _) => (self.hardware.graph[condition].location, &[]),
            _ => (self.program[function].location, &[]),
        };
        let first = if let Item::Loop(found) = &items[0] { found.values.start } else { Value(around.first) };
        let mut scope = self.scope(function, first, around.level);
        let body = self.sequence(items, None, &[], &mut scope);
        (body.into_part(function, location, PartKind::Statements), scope.needs, results)
    }

    /// The scalars that a stage gets from earlier ones. What it needs from outside the region is passed on to `scope`.
    fn passed_values(&self, needs: &[Value], stages: &[Stage], scope: &mut Scope) -> BTreeSet<Channel> {
        let (mut channels, mut waiting, mut seen) = (BTreeSet::new(), needs.to_vec(), BTreeSet::new());
        while let Some(value) = waiting.pop() {
            let node = &self.hardware.graph[value];
            if !seen.insert(value) {
                continue;
            } else if value.0 < scope.first {
                scope.needs.push(value);
            } else if let Op::Result(_) = node.op {
                let from = stages.iter().position(|stage| stage.results.contains(&value));
                channels.extend(from.map(|from| Channel {
                    from,
                    name: "a value".to_owned(),
                    depth: None,
                    is_feedback: false,
                }));
            } else {
                waiting.extend(&node.operands);
            }
        }
        channels
    }

    fn shared_memories(&self, from: usize, earlier: &Touched, later: &Touched) -> Vec<Channel> {
        let mut channels = Vec::new();
        for (id, bank, is_write) in later {
            let memory = &self.hardware.memories[id.0];
            let same_memory = earlier.range((*id, Vec::new(), false)..).take_while(|other| other.0 == *id);
            let is_other_end = same_memory
                .into_iter()
                .any(|other| other.2 != *is_write && other.1.iter().zip(bank).all(|(one, own)| one == own));
            if is_other_end && !memory.is_port && (!is_write || memory.kind == MemoryKind::Fifo) {
                let name = bank.iter().fold(memory.name.clone(), |name, index| format!("{name}[{index}]"));
                let depth = (memory.kind == MemoryKind::Fifo).then_some(memory.depth);
                channels.push(Channel { from, name, depth, is_feedback: *is_write });
            }
        }
        channels
    }
}
