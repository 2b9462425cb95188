//! Divides the body of a dataflow region into its processes.

use super::event::{AccessKind, Event, LoopRun, ObjectId, Process, Region, accesses, all_events};
use super::number::{Linear, Source, SymbolKind};
use super::walker::{Flow, Value, Walker};
use crate::front::{Callee, Expression, ExpressionKind, Loop, Node, Statement, StatementKind};
use crate::syntax::{described, ends_loop, is_full_unroll, is_inlined, is_user_call, pragmas_in};

/// The most processes that one unrolled loop is divided into. A longer one is taken as a single process.
const MAX_UNROLLED: i128 = 1024;

impl<'p> Walker<'p> {
    /// Walks the body of a function or a loop.
    pub fn body(&mut self, body: &'p Statement) -> Flow {
        let is_dataflow = pragmas_in(body).any(|pragma| pragma.is("dataflow"));
        let has_tasks = || body.statements().iter().any(|statement| self.task_in(statement).is_some());
        let (Some(frame), true) = (self.frames.last(), is_dataflow || has_tasks()) else {
            return self.sequence(body.statements());
        };
        let mut region = Region {
            function: frame.function,
            body,
            first_object: ObjectId(self.trace.objects.len()),
            declarations: Vec::new(),
            processes: Vec::new(),
        };
        let flow = self.divide(body.statements(), &mut region);
        if !is_dataflow {
            region.processes.iter_mut().for_each(|process| process.is_certain &= process.is_task);
        }
        self.events.push(Event::Region(region));
        flow
    }

    fn divide(&mut self, statements: &'p [Statement], region: &mut Region<'p>) -> Flow {
        let mut flow = Flow::Next;
        for statement in statements {
            if flow != Flow::Next && !matches!(statement.kind, StatementKind::Pragma(_)) {
                continue;
            }
            match &statement.kind {
                StatementKind::Block(inner) => flow = self.divide(inner, region),
                StatementKind::If { condition, then, otherwise, .. } if condition.integer().is_some() => {
                    let taken = if condition.integer() == Some(0) { otherwise.as_ref() } else { Some(then) };
                    flow = self.divide(taken.map_or(&[], |block| block.statements()), region);
                }
                StatementKind::Loop(found) if found.runs_once() && !ends_loop(self.program, &found.body, true) => {
                    self.divide(found.body.statements(), region);
                }
                StatementKind::Loop(found) if self.unroll(statement, found, region) => {}
                _ => {
                    let (events, ends) = self.record(|walker| walker.statement(statement));
                    flow = flow.max(ends);
                    self.add_process(statement, events, region);
                }
            }
        }
        flow
    }

    /// Makes processes of each iteration of a loop, if the loop is unrolled.
    fn unroll(&mut self, statement: &'p Statement, found: &'p Loop, region: &mut Region<'p>) -> bool {
        let is_unrolled = pragmas_in(&found.body).any(is_full_unroll) || self.task_in(statement).is_some();
        if !is_unrolled || ends_loop(self.program, &found.body, true) || self.is_past_limit() {
            return false;
        }
        let (mut setup, _) = self.record(|walker| walker.sequence(&found.setup));
        let (counters, assigned) = self.counters(found);
        self.depth += 1;
        self.forget(&assigned, Source::Other);
        let count = self.trip_count(found, &counters).and_then(|count| count.value());
        self.depth -= 1;
        let Some(count @ 0..=MAX_UNROLLED) = count else { return false };

        self.visit(statement);
        // This is where a counter that is declared before the loop gets its value.
        region.declarations.append(&mut setup);
        let outer = (self.scope.in_loop.replace(statement), std::mem::take(&mut self.pragmas));
        for iteration in 0..count {
            for counter in &counters {
                let value = counter.start.plus(iteration, &Linear::of(counter.step));
                value.into_iter().for_each(|value| self.set(counter.object, Value::Number(value)));
            }
            self.pragmas.clear();
            self.divide(found.body.statements(), region);
        }
        self.scope.in_loop = outer.0;
        self.forget(&assigned, Source::Other);
        // The loop itself stays in the trace, with nothing in it, for the rules about loops.
        region.declarations.push(Event::Loop(LoopRun {
            statement,
            function: region.function,
            pragmas: std::mem::replace(&mut self.pragmas, outer.1),
            iteration: self.trace.symbols.add(SymbolKind::Iteration(None), Source::Other, self.depth + 1).terms[0].0,
            count: Some(Linear::of(count)),
            exits_early: false,
            events: Vec::new(),
        }));
        true
    }

    fn add_process(&self, statement: &'p Statement, mut events: Vec<Event<'p>>, region: &mut Region<'p>) {
        let program = self.program;
        let direct = program.children(Node::Statement(statement)).into_iter();
        let call = direct.filter_map(|node| if let Node::Expression(value) = node { Some(value) } else { None }).next();
        let task = self.task_in(statement);
        let called = match (&statement.kind, call) {
            (StatementKind::Expression(_) | StatementKind::Declaration(_), Some(call))
                if is_user_call(program, call) =>
            {
                if let ExpressionKind::Call(call) = &call.kind {
                    Some(&call.callee)
                } else {
                    None
                }
            }
            _ => None,
        };
        let has_loop = all_events(&events).any(|event| matches!(event, Event::Loop(_)));
        let is_inlined = matches!(called, Some(&Callee::Direct(callee)) if is_inlined(&program[callee]));
        // A declaration that reads one of the region's variables must stay after the statement that sets that.
        let reads_local = accesses(&events).any(|access| {
            let is_declared_here =
                events.iter().any(|event| matches!(event, Event::Declare(id) if *id == access.place.object));
            access.kind == AccessKind::Read && access.place.object >= region.first_object && !is_declared_here
        });
        let can_go_first = region.processes.is_empty() || !reads_local;
        let (name, is_certain) = match (task, called, &statement.kind) {
            (Some(name), ..) => (format!("the task `{name}`"), true),
            (_, Some(&Callee::Direct(callee)), _) => (described(&program[callee]), has_loop || !is_inlined),
            (_, _, StatementKind::Declaration(_) | StatementKind::Pragma(_)) if can_go_first => {
                return region.declarations.append(&mut events);
            }
            (_, _, StatementKind::Loop(_)) => {
                (statement.label.as_ref().map_or("a loop".to_owned(), |label| format!("the loop `{label}`")), true)
            }
            _ => ("a statement".to_owned(), false),
        };
        match region.processes.last_mut() {
            _ if events.is_empty() => {}
            Some(last) if !last.is_certain && !is_certain => last.events.append(&mut events),
            _ => {
                let (location, is_task) = (statement.location, task.is_some());
                region.processes.push(Process { name, location, is_certain, is_task, is_inlined, events });
            }
        }
    }

    /// The name of the function that a statement starts as an `hls::task`, if it starts one.
    fn task_in(&self, statement: &'p Statement) -> Option<&'p str> {
        let program = self.program;
        program.within(Node::Statement(statement)).find_map(|node| {
            let Node::Expression(Expression { kind: ExpressionKind::Call(call), .. }) = node else { return None };
            let Callee::Direct(callee) = call.callee else { return None };
            if program[callee].scope != ["hls", "task"] {
                return None;
            }
            program.within(Node::Expression(call.arguments.first()?)).find_map(|node| match node {
                Node::Expression(Expression { kind: ExpressionKind::Function(started), .. }) => {
                    Some(&*program[*started].name)
                }
                _ => None,
            })
        })
    }
}
