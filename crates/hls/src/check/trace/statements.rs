//! Walks statements, other than loops and dataflow regions.

use super::event::{Event, Place};
use super::number::Source;
use super::walker::{Flow, Value, Walker};
use crate::front::{
    BinaryOperator, Callee, Expression, ExpressionKind, FunctionKind, Location, Meaning, Node, Origin, Pragma,
    Statement, StatementKind, Storage, TemplateArgument, TypeKind, VariableId,
};
use crate::syntax::{Operation, assignments, class_of, integer_type, is_number, operation};

/// Functions that never return.
const ENDINGS: [&str; 7] =
    ["abort", "exit", "_Exit", "terminate", "__assert_fail", "__builtin_unreachable", "__builtin_trap"];

impl<'p> Walker<'p> {
    pub fn statement(&mut self, statement: &'p Statement) -> Flow {
        self.visit(statement);
        self.nesting += 1;
        let flow = self.walk_statement(statement);
        self.nesting -= 1;
        flow
    }

    /// Notes that a statement can run.
    pub fn visit(&mut self, statement: &'p Statement) {
        self.steps += 1;
        if self.seen_statements.insert(std::ptr::from_ref(statement).addr()) {
            self.trace.statements.push(statement);
            if let (StatementKind::Pragma(pragma), Some(frame)) = (&statement.kind, self.frames.last()) {
                self.trace.pragmas.push((pragma, frame.function, self.scope));
            }
        }
    }

    fn walk_statement(&mut self, statement: &'p Statement) -> Flow {
        match &statement.kind {
            StatementKind::Block(inner) | StatementKind::Other(inner) | StatementKind::Try(inner) => {
                let was_nested = std::mem::replace(&mut self.scope.is_nested, true);
                let flow = self.sequence(inner);
                self.scope.is_nested = was_nested;
                return flow;
            }
            StatementKind::Declaration(variables) => variables.iter().for_each(|&variable| self.declare(variable)),
            StatementKind::Expression(expression) => {
                self.evaluate(expression);
                if self.never_returns(expression) {
                    return Flow::Return;
                }
            }
            StatementKind::Pragma(pragma) => self.pragma(pragma),
            StatementKind::If { setup, condition, then, otherwise } => {
                self.sequence(setup);
                let (condition, arms) = (self.number(condition), [Some(&**then), otherwise.as_deref()]);
                let walk = |walker: &mut Self, arm: usize| arms[arm].map_or(Flow::Next, |arm| walker.statement(arm));
                return match self.trace.symbols.source(&condition) {
                    Some(source) => self.branch(source, 2, walk),
                    None => walk(self, usize::from(condition.constant == 0)),
                };
            }
            StatementKind::Loop(found) => return self.walk_loop(statement, found),
            StatementKind::Switch { setup, value, body } => {
                self.sequence(setup);
                return self.switch(value, body);
            }
            StatementKind::Return(value) => {
                value.iter().for_each(|value| self.give_result(value));
                return Flow::Return;
            }
            StatementKind::Goto(_) => return Flow::Return,
            StatementKind::Break => {
                self.has_broken = true;
                return Flow::Break;
            }
            StatementKind::Continue => return Flow::Continue,
            StatementKind::Case(_) | StatementKind::Empty | StatementKind::Assembly => {}
        }
        Flow::Next
    }

    /// Walks statements in order. After a jump, only pragmas still count.
    pub fn sequence(&mut self, statements: &'p [Statement]) -> Flow {
        let has_goto = self.frames.last().is_some_and(|frame| frame.has_goto);
        let mut flow = Flow::Next;
        for statement in statements {
            if flow == Flow::Next || (has_goto && statement.label.is_some()) {
                flow = self.statement(statement);
            } else if matches!(statement.kind, StatementKind::Pragma(_)) {
                self.statement(statement);
            }
        }
        flow
    }

    fn never_returns(&self, expression: &Expression) -> bool {
        match &expression.kind {
            ExpressionKind::Throw(_) => true,
            ExpressionKind::Call(call) => {
                matches!(call.callee, Callee::Direct(callee) if ENDINGS.contains(&&*self.program[callee].name))
            }
            // This is what `assert(false)` becomes.
            ExpressionKind::Conditional { condition, otherwise, .. } => {
                condition.integer() == Some(0) && self.never_returns(otherwise)
            }
            _ => false,
        }
    }

    fn give_result(&mut self, expression: &'p Expression) {
        let Some(frame) = self.frames.last_mut() else { return };
        let (returns, earlier, is_in_loop) =
            (self.program[frame.function].returns, frame.result.take(), frame.depth < self.depth);
        let mut value = match self.program[returns].kind {
            TypeKind::Reference(_) => self.evaluate(expression),
            _ => self.value(expression),
        };
        if is_in_loop {
            self.lose(&value);
            value = self.unknown(Source::Other);
        }
        let source = if self.is_guarded { Source::Other } else { Source::Input };
        let result = self.merge(source, earlier.into_iter().chain([value]).collect());
        if let Some(frame) = self.frames.last_mut() {
            frame.result = Some(result);
        }
    }

    pub fn declare(&mut self, id: VariableId) {
        let variable = &self.program[id];
        if variable.storage != Storage::Local {
            if !self.places.contains_key(&id) {
                self.declare_lasting(id);
            }
            return;
        }
        if matches!(self.program[variable.ty].kind, TypeKind::Reference(_)) {
            match &variable.initializer {
                Some(initializer) => {
                    let value = self.evaluate(initializer);
                    self.bind_reference(id, value, initializer.location);
                }
                None => drop(self.places.insert(id, None)),
            }
            return;
        }
        let place = self.allocate(id);
        let has_goto = self.frames.last().is_some_and(|frame| frame.has_goto);
        let is_initialised = variable.initializer.as_ref().is_some_and(|value| !self.leaves_undefined(id, value));
        self.trace.objects[place.object.0].is_initialised = is_initialised || has_goto;
        self.events.push(Event::Declare(place.object));
        self.initialise(id, &place);
    }

    /// Gives a static or a global its place, when it is first met.
    pub fn declare_lasting(&mut self, id: VariableId) {
        let variable = &self.program[id];
        if let (TypeKind::Reference(_), Some(initializer)) = (&self.program[variable.ty].kind, &variable.initializer) {
            self.places.insert(id, None);
            let value = self.evaluate(initializer);
            return self.bind_reference(id, value, initializer.location);
        }
        let place = self.allocate(id);
        if variable.origin != Origin::User {
            return;
        }
        // Its first value is part of the bitstream, so the kernel does not write it. Only a task does anything later.
        let (events, ()) = self.record(|walker| walker.initialise(id, &place));
        if class_of(self.program, variable.ty).is_some_and(|class| class.path == "hls::task") {
            self.events.extend(events);
        } else if variable.function.is_some() {
            self.events.push(Event::Declare(place.object));
        }
    }

    pub fn bind_reference(&mut self, id: VariableId, value: Value<'p>, at: Location) {
        match value {
            Value::Lvalue(place) => drop(self.places.insert(id, Some(place))),
            temporary => {
                let place = self.allocate(id);
                let object = &mut self.trace.objects[place.object.0];
                object.is_lost = true;
                object.is_followed = matches!(self.program[self.program[id].ty].kind,
                    TypeKind::Reference(inner) if self.program[inner].is_const && integer_type(self.program, inner).is_some());
                self.put(&place, temporary, at);
            }
        }
    }

    fn initialise(&mut self, id: VariableId, place: &Place<'p>) {
        let variable = &self.program[id];
        if let Some(initializer) = &variable.initializer {
            self.construct(place, initializer);
        }
        // Its destructor runs later, but makes the same calls wherever it is walked.
        let class = Some(self.program.innermost(variable.ty));
        let callees = self.frames.last().map_or(&[][..], |frame| &self.program[frame.function].callees);
        for &callee in callees {
            if self.program[callee].kind == FunctionKind::Destructor
                && self.program[callee].class == class
                && self.program[callee].body.is_some()
            {
                self.record(|walker| walker.enter(callee, None, Vec::new(), variable.location));
            }
        }
    }

    /// Makes the object at `place` from an initializer.
    pub fn construct(&mut self, place: &Place<'p>, initializer: &'p Expression) {
        let value = match &initializer.kind {
            ExpressionKind::Call(call) if self.is_user_constructor(&call.callee) => {
                self.call(initializer, call, Some(place.clone()))
            }
            _ => self.value(initializer),
        };
        self.put(place, value, initializer.location);
    }

    fn is_user_constructor(&self, callee: &Callee) -> bool {
        let Callee::Direct(callee) = callee else { return false };
        self.program[*callee].kind == FunctionKind::Constructor && self.program[*callee].body.is_some()
    }

    /// Whether a variable's initializer sets nothing, apart from what the trace of a constructor shows.
    fn leaves_undefined(&self, id: VariableId, initializer: &Expression) -> bool {
        let ExpressionKind::Call(call) = &initializer.kind else { return false };
        let Callee::Direct(callee) = call.callee else { return false };
        if self.is_user_constructor(&call.callee) {
            return true;
        }
        let (variable, callee) = (&self.program[id], &self.program[callee]);
        let is_implied = initializer.span.end <= variable.name_span.end;
        let sets_nothing = match &self.program[self.program.innermost(variable.ty)].kind {
            TypeKind::ApInt { .. } | TypeKind::ApFixed { .. } | TypeKind::Vector { .. } => true,
            TypeKind::Class(class) if class.path == "std::array" => {
                matches!(class.arguments.first(), Some(&TemplateArgument::Type(element)) if is_number(self.program, element))
            }
            TypeKind::Class(class) => class.origin == Origin::User && callee.is_defaulted,
            _ => false,
        };
        callee.kind == FunctionKind::Constructor && call.arguments.is_empty() && is_implied && sets_nothing
    }

    fn pragma(&mut self, pragma: &'p Pragma) {
        if pragma.is_disabled() {
            return;
        }
        self.pragmas.push(pragma);
        for operand in pragma.options.iter().flat_map(|option| &option.operands) {
            let (_, named) = self.record(|walker| match &operand.meaning {
                Meaning::Variable(variable) => Some(walker.variable(*variable)),
                Meaning::Expression(expression) => Some(walker.evaluate(expression)),
                _ => None,
            });
            let Some(Value::Lvalue(place) | Value::Pointer(place)) = named else { continue };
            let object = match self.followed_value(place.object) {
                Some(Value::Pointer(target)) => target.object,
                _ => place.object,
            };
            self.trace.objects[object.0].pragmas.push(pragma);
        }
    }

    fn switch(&mut self, selector: &'p Expression, body: &'p Statement) -> Flow {
        let (value, statements) = (self.number(selector), body.statements());
        let cases: Vec<(usize, Option<&Expression>)> = (statements.iter().enumerate())
            .filter_map(
                |(at, one)| if let StatementKind::Case(label) = &one.kind { Some((at, label.as_ref())) } else { None },
            )
            .collect();
        let default = cases.iter().find(|case| case.1.is_none()).map(|case| case.0);
        let outer_break = self.has_broken;
        let walk = |walker: &mut Self, start: usize| {
            walker.has_broken = false;
            let flow = walker.sequence(&statements[start..]);
            if walker.has_broken { Flow::Next } else { flow }
        };
        let source = self.trace.symbols.source(&value);
        let flow = if let Some(source) = source {
            // Labels that follow one another share an arm, and with no `default` one arm does nothing.
            let mut starts: Vec<usize> = cases.iter().map(|case| case.0).collect();
            starts
                .retain(|&at| !matches!(statements.get(at + 1), Some(Statement { kind: StatementKind::Case(_), .. })));
            if default.is_none() && self.possible_values(selector).is_none_or(|values| values > cases.len() as i128) {
                starts.push(statements.len());
            }
            self.branch(source, starts.len(), |walker, arm| walk(walker, starts[arm]))
        } else {
            let chosen = cases.iter().find(|case| case.1.is_some_and(|label| label.integer() == value.value()));
            walk(self, chosen.map(|case| case.0).or(default).unwrap_or(statements.len()))
        };
        self.has_broken = outer_break;
        // The values at a `break` within an `if` were not kept.
        self.forget(&assignments(self.program, Node::Statement(body)), source.unwrap_or(Source::Other));
        flow
    }

    /// How many values a `switch` must list to cover an expression. An enum is taken to be covered.
    fn possible_values(&self, expression: &'p Expression) -> Option<i128> {
        let ty = &self.program[expression.ty];
        match operation(self.program, expression) {
            Some(Operation::Convert(operand)) => self.possible_values(operand),
            Some(Operation::Binary(BinaryOperator::Remainder, _, divisor)) => divisor.integer(),
            Some(Operation::Binary(BinaryOperator::BitAnd, _, mask)) => 1i128.checked_shl(mask.integer()?.count_ones()),
            _ => match ty.kind {
                TypeKind::Integer { .. }
                    if !["int", "long", "short", "char"].iter().any(|end| ty.name.ends_with(end)) =>
                {
                    Some(1)
                }
                // A range of bits is of a class that does not say how many.
                TypeKind::Class(_) => Some(1),
                _ => integer_type(self.program, expression.ty).map(|(bits, _)| 1 << bits.min(64)),
            },
        }
    }
}
