//! Walks loops, and works out their trip counts.

use super::event::{AccessKind, Event, LoopRun, ObjectId, Scope, Step};
use super::number::{Linear, Source, SymbolKind};
use super::walker::{Flow, Value, Walker};
use crate::front::{BinaryOperator, Expression, Loop, LoopKind, Node, Statement, StatementKind, TypeKind, VariableId};
use crate::syntax::{Operation, assignments, ends_loop, integer_type, operation, plain_variable};

/// A variable that a loop's header steps by a constant.
pub struct Counter {
    pub variable: VariableId,
    pub object: ObjectId,
    pub start: Linear,
    pub step: i128,
}

impl<'p> Walker<'p> {
    pub fn walk_loop(&mut self, statement: &'p Statement, found: &'p Loop) -> Flow {
        let mut range = None;
        match (found.kind, &found.condition) {
            (LoopKind::Range, Some(over)) => range = Some((self.evaluate(over), over)),
            _ => drop(self.sequence(&found.setup)),
        }
        let (counters, assigned) = self.counters(found);
        let exits_early = ends_loop(self.program, &found.body, true);
        let before = (self.scope, self.is_guarded, self.has_broken, std::mem::take(&mut self.pragmas));

        self.depth += 1;
        self.forget(&assigned, Source::Other);
        let count = match &range {
            Some((_, over)) => self.fixed_length(over.ty).map(|length| Linear::of(length.into())),
            None => self.trip_count(found, &counters),
        };
        let constant = count.as_ref().and_then(Linear::value);
        let sure_count = if exits_early { None } else { constant };
        let iteration = self.trace.symbols.add(SymbolKind::Iteration(sure_count), Source::Other, self.depth);
        for counter in &counters {
            if let Some(value) = counter.start.plus(counter.step, &iteration) {
                self.set(counter.object, Value::Number(value));
            }
        }
        // In a triangular nest, the first round of the outer loop may skip this one.
        self.is_guarded |= count.as_ref().is_some_and(|count| self.trace.symbols.depth(count) > 0);
        self.scope = Scope { in_loop: Some(statement), is_nested: false };
        self.has_broken = false;

        let (events, (is_endless, flow)) = self.record(|walker| {
            if constant == Some(0) {
                return (false, Flow::Next);
            }
            if let Some((whole, over)) = range {
                walker.bind_element(found, whole, over, &iteration);
                return (false, walker.body(&found.body));
            }
            walker.iteration(found)
        });
        self.depth -= 1;
        self.forget(&assigned, Source::Other);

        let never_ends = !self.has_broken && (is_endless || (found.kind == LoopKind::DoWhile && flow == Flow::Return));
        let pragmas = std::mem::replace(&mut self.pragmas, before.3);
        (self.scope, self.has_broken) = (before.0, before.2);
        self.is_guarded = before.1 || (self.is_guarded && ends_loop(self.program, &found.body, false));
        if let Some(frame) = self.frames.last() {
            let (function, iteration) = (frame.function, iteration.terms[0].0);
            self.events.push(Event::Loop(LoopRun {
                statement,
                function,
                pragmas,
                iteration,
                count,
                exits_early,
                events,
            }));
        }
        if never_ends { Flow::Return } else { Flow::Next }
    }

    /// Walks one iteration. Gives whether the condition is always true, and how the body ends.
    fn iteration(&mut self, found: &'p Loop) -> (bool, Flow) {
        let test = |walker: &mut Self| found.condition.as_ref().map_or(Some(1), |test| walker.number(test).value());
        let (holds, flow) = if found.kind == LoopKind::DoWhile {
            let flow = self.body(&found.body);
            (test(self), flow)
        } else {
            let holds = test(self);
            (holds, if holds == Some(0) { Flow::Next } else { self.body(&found.body) })
        };
        found.step.iter().for_each(|step| drop(self.evaluate(step)));
        (holds.is_some_and(|holds| holds != 0), flow)
    }

    /// Declares the variable of a range `for`.
    fn bind_element(&mut self, found: &'p Loop, whole: Value<'p>, over: &'p Expression, iteration: &Linear) {
        let element = match whole {
            Value::Lvalue(place) => Value::Lvalue(place.then(Step::Element(iteration.clone(), None))),
            other => other,
        };
        for statement in &found.setup {
            let StatementKind::Declaration(variables) = &statement.kind else { continue };
            for &variable in variables {
                if matches!(self.program[self.program[variable].ty].kind, TypeKind::Reference(_)) {
                    self.bind_reference(variable, element.clone(), over.location);
                } else {
                    if let Value::Lvalue(place) = &element {
                        self.access(place, AccessKind::Read, over);
                    }
                    let (place, value) = (self.allocate(variable), self.unknown(Source::Input));
                    self.put(&place, value, over.location);
                }
            }
        }
    }

    /// A loop's counters, and all the assignments in it.
    pub fn counters(&mut self, found: &'p Loop) -> (Vec<Counter>, Vec<(VariableId, bool)>) {
        let header = found.condition.iter().chain(&found.step).map(Node::Expression);
        let assigned: Vec<_> =
            header.chain([Node::Statement(&found.body)]).flat_map(|node| assignments(self.program, node)).collect();
        let mut steps: Vec<&Expression> = found.step.iter().collect();
        let mut counters = Vec::new();
        while let Some(step) = steps.pop() {
            if let Some(Operation::Binary(BinaryOperator::Comma, left, right)) = operation(self.program, step) {
                steps.extend([left, right]);
            } else if let Some(counter) = self.counter(step, &assigned) {
                counters.push(counter);
            }
        }
        (counters, assigned)
    }

    fn counter(&mut self, step: &'p Expression, assigned: &[(VariableId, bool)]) -> Option<Counter> {
        let sign = |operator| match operator {
            BinaryOperator::Add => Some(1),
            BinaryOperator::Subtract => Some(-1),
            _ => None,
        };
        let (target, sign, amount) = match operation(self.program, step)? {
            Operation::Increment(target, sign, _) => (target, sign, None),
            Operation::Assign(Some(operator), target, amount) => (target, sign(operator)?, Some(amount)),
            Operation::Assign(None, target, sum) => match operation(self.program, sum)? {
                Operation::Binary(operator, old, amount)
                    if plain_variable(self.program, old) == plain_variable(self.program, target) =>
                {
                    (target, sign(operator)?, Some(amount))
                }
                _ => return None,
            },
            _ => return None,
        };
        let times_assigned = |variable| assigned.iter().filter(|one| one.0 == variable).count();
        let amount = match amount.map(|amount| (amount.integer(), plain_variable(self.program, amount))) {
            None => 1,
            Some((Some(constant), _)) => constant,
            Some((None, Some(variable))) if times_assigned(variable) == 0 => self.current(variable)?.1.value()?,
            Some(_) => return None,
        };
        let variable = plain_variable(self.program, target)?;
        let (object, start) = self.current(variable)?;
        let is_counter = amount != 0
            && times_assigned(variable) == 1
            && integer_type(self.program, self.program[variable].ty).is_some();
        is_counter.then(|| Counter { variable, object, start, step: amount.saturating_mul(sign) })
    }

    /// The object and the value of a followed number.
    fn current(&self, variable: VariableId) -> Option<(ObjectId, Linear)> {
        let object = self.places.get(&variable)?.as_ref()?.object;
        if let Value::Number(value) = self.followed_value(object)? { Some((object, value.clone())) } else { None }
    }

    /// The trip count that a condition such as `i < n` gives. What the loop changes must have been forgotten.
    pub fn trip_count(&mut self, found: &'p Loop, counters: &[Counter]) -> Option<Linear> {
        use BinaryOperator::{Greater, GreaterOrEqual, Less, LessOrEqual, NotEqual};
        let Operation::Binary(operator, left, right) = operation(self.program, found.condition.as_ref()?)? else {
            return None;
        };
        let counter_in = |side| counters.iter().find(|one| Some(one.variable) == plain_variable(self.program, side));
        let (counter, bound, is_reversed) = match counter_in(left) {
            Some(counter) => (counter, right, false),
            None => (counter_in(right)?, left, true),
        };
        let (rises, includes_bound) = match operator {
            Less | LessOrEqual => (!is_reversed, operator == LessOrEqual),
            Greater | GreaterOrEqual => (is_reversed, operator == GreaterOrEqual),
            NotEqual if counter.step.unsigned_abs() == 1 => (counter.step > 0, false),
            _ => return None,
        };
        let (_, bound) = self.record(|walker| walker.number(bound));
        let symbols = &mut self.trace.symbols;
        if rises != (counter.step > 0) || symbols.depth(&bound) >= self.depth {
            return None;
        }
        let size = counter.step.checked_abs()?;
        let distance = Linear::of(i128::from(includes_bound) + size - 1)
            .plus(counter.step.signum(), &bound.plus(-1, &counter.start)?)?;
        let count = symbols.apply(BinaryOperator::Divide, &distance, &Linear::of(size));
        let Some(count) = count.value() else { return Some(count) };

        // A counter that wraps before it passes the bound makes an endless loop.
        let last = Value::Number(counter.start.plus(count.max(0), &Linear::of(counter.step))?);
        let wraps =
            counter.start.value().is_some() && self.convert(last.clone(), self.program[counter.variable].ty) != last;
        (!wraps).then(|| Linear::of(count.max(0)))
    }
}
