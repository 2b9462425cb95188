//! Follows calls of the user's functions.

use super::event::{AccessKind, CallRun, Choice, Event, Place, Scope, Step};
use super::number::Source;
use super::walker::{Flow, Frame, Value, Walker};
use crate::front::{Call, Callee, Expression, ExpressionKind, FunctionId, FunctionKind, Location, TypeKind};
use crate::syntax::{class_of, has_goto};

/// After this many statements and expressions, a function that has been entered once is not entered again.
const MAX_STEPS: usize = 1_000_000;
/// No call is followed from statements and expressions that nest deeper than this, over all callers.
const MAX_NESTING: usize = 10_000;

impl<'p> Walker<'p> {
    pub fn is_past_limit(&self) -> bool {
        self.steps > MAX_STEPS
    }

    /// Walks a call. A constructor builds its object at `target`, if that is known.
    pub fn call(&mut self, at: &'p Expression, call: &'p Call, target: Option<Place<'p>>) -> Value<'p> {
        let object = call.object.as_ref().map(|object| self.object(object));
        let choice_of = |source| if source == Some(Source::Input) { Choice::RunTime } else { Choice::Unknown };
        let callee = match &call.callee {
            Callee::Direct(callee) => Some(*callee),
            Callee::Virtual(callee) => {
                let (choice, callee) = match &object {
                    Some(Value::Lvalue(place)) if self.trace[place.object].is_port => (Choice::RunTime, None),
                    Some(Value::Lvalue(place)) if self.is_complete_object(place) => {
                        (Choice::CompileTime, self.override_for(place, *callee))
                    }
                    other => (choice_of(other.as_ref().and_then(|value| self.source(value))), None),
                };
                // C++ itself resolves a call on a variable that is no reference.
                let is_on_variable = call.object.as_ref().is_some_and(|object| {
                    matches!(object.kind, ExpressionKind::Variable(id)
                        if matches!(self.program[self.program[id].ty].kind, TypeKind::Class(_)))
                });
                if !is_on_variable {
                    self.trace.dynamic_calls.push((at, choice));
                }
                callee
            }
            Callee::Indirect(pointer) => {
                let (choice, callee) = match self.value(pointer) {
                    Value::Function(callee) => (Choice::CompileTime, Some(callee)),
                    other => (choice_of(self.source(&other)), None),
                };
                self.trace.dynamic_calls.push((at, choice));
                callee
            }
        };
        match callee {
            Some(callee) if self.program[callee].body.is_some() => {
                let this = match object {
                    Some(Value::Lvalue(place)) => Some(place),
                    _ => target,
                };
                let arguments = self.arguments(callee, &call.arguments);
                self.enter(callee, this, arguments, at.location)
            }
            _ => {
                if let (Callee::Virtual(method), None) = (&call.callee, callee) {
                    self.enter_blindly(*method, at.location);
                }
                self.library_call(at, call, callee, object)
            }
        }
    }

    /// Whether a place is a variable of its own, so that its class is the one that it was declared with.
    fn is_complete_object(&self, place: &Place) -> bool {
        let declared = self.program[self.trace[place.object].variable].ty;
        !matches!(self.program[declared].kind, TypeKind::Reference(_))
    }

    /// The method of a variable's own class that overrides `method`, if the front end has it.
    fn override_for(&self, place: &Place, method: FunctionId) -> Option<FunctionId> {
        let program = self.program;
        let class = &class_of(program, program.innermost(program[self.trace[place.object].variable].ty))?.path;
        let position = program.functions.iter().position(|function| {
            function.name == program[method].name
                && function.parameters.len() == program[method].parameters.len()
                && function.class.and_then(|own| class_of(program, own)).is_some_and(|own| own.path == *class)
        });
        position.map(FunctionId)
    }

    /// Evaluates arguments. Those for references are not read.
    pub fn arguments(&mut self, callee: FunctionId, arguments: &'p [Expression]) -> Vec<Value<'p>> {
        let parameters = &self.program[callee].parameters;
        let mut values = Vec::new();
        for (position, argument) in arguments.iter().enumerate() {
            let is_reference = parameters.get(position).is_some_and(|&parameter| {
                matches!(self.program[self.program[parameter].ty].kind, TypeKind::Reference(_))
                    || self.is_handle(parameter)
            });
            values.push(if is_reference { self.evaluate(argument) } else { self.value(argument) });
        }
        values
    }

    /// Walks a function that is named but not seen to be called, since something may call it.
    pub fn enter_blindly(&mut self, function: FunctionId, at: Location) {
        let is_running = self.frames.iter().any(|frame| frame.function == function);
        if self.program[function].body.is_some() && !is_running {
            let this = self.captured_this(function);
            self.branch(Source::Other, 2, |walker, arm| {
                if arm == 0 {
                    walker.enter(function, this.clone(), Vec::new(), at);
                }
                Flow::Next
            });
        }
    }

    /// In a lambda, `this` is that of the method around it.
    fn captured_this(&self, function: FunctionId) -> Option<Place<'p>> {
        let lambda = &self.program[function];
        let is_around = |frame: &&Frame| self.program[frame.function].span.contains(lambda.span);
        self.frames.iter().rev().find(is_around)?.this.clone()
    }

    /// Walks the body of a function, and gives its result.
    pub fn enter(
        &mut self,
        id: FunctionId,
        this: Option<Place<'p>>,
        arguments: Vec<Value<'p>>,
        at: Location,
    ) -> Value<'p> {
        let function = &self.program[id];
        let running = self.frames.iter().position(|frame| frame.function == id);
        if let Some(start) = running {
            self.trace.recursions.push((at, self.frames[start..].iter().map(|frame| frame.function).collect()));
        }
        let is_too_much = self.nesting > MAX_NESTING || (self.is_past_limit() && self.entered.contains(&id));
        self.trace.is_cut_short |= is_too_much;
        let (Some(body), None, false) = (&function.body, running, is_too_much) else {
            arguments.iter().chain(&this.map(Value::Lvalue)).for_each(|value| self.lose(value));
            return self.unknown(Source::Other);
        };
        if self.entered.insert(id) {
            self.trace.functions.push(id);
        }

        let mut arguments = arguments.into_iter();
        for &parameter in &function.parameters {
            let value = arguments.next().unwrap_or_else(|| self.unknown(Source::Other));
            if matches!(value, Value::Lvalue(_))
                || matches!(self.program[self.program[parameter].ty].kind, TypeKind::Reference(_))
            {
                self.bind_reference(parameter, value, at);
            } else {
                let place = self.allocate(parameter);
                self.put(&place, value, at);
            }
        }
        arguments.for_each(|extra| self.lose(&extra));

        let this = if function.kind == FunctionKind::Lambda { self.captured_this(id) } else { this };
        let has_goto = has_goto(self.program, body);
        self.frames.push(Frame { function: id, this: this.clone(), result: None, depth: self.depth, has_goto });
        let before = (self.scope, self.is_guarded, self.has_broken, std::mem::take(&mut self.pragmas));
        self.scope = Scope { in_loop: None, is_nested: false };
        self.is_guarded |= has_goto;
        let (events, flow) = self.record(|walker| {
            function.initializers.iter().for_each(|(member, value)| walker.initialise_member(&this, member, value));
            walker.body(body)
        });
        (self.scope, self.is_guarded, self.has_broken) = (before.0, before.1, before.2);
        let pragmas = std::mem::replace(&mut self.pragmas, before.3);
        self.events.push(Event::Call(CallRun { function: id, pragmas, events }));
        if flow == Flow::Next && !has_goto && !self.trace.open_ended.contains(&id) {
            self.trace.open_ended.push(id);
        }
        let result = self.frames.pop().and_then(|frame| frame.result);
        result.unwrap_or_else(|| self.unknown(Source::Other))
    }

    fn initialise_member(&mut self, this: &Option<Place<'p>>, member: &'p str, value: &'p Expression) {
        let class = self.frames.last().and_then(|frame| class_of(self.program, self.program[frame.function].class?));
        let field = class.and_then(|class| class.fields.iter().find(|field| field.name == member));
        let is_reference = field.is_some_and(|field| matches!(self.program[field.ty].kind, TypeKind::Reference(_)));
        // A constructor is no dataflow process that writes a channel, so this is not recorded as a write.
        if let Some(this) = this
            && !member.is_empty()
        {
            self.access(&this.clone().then(Step::Field(member)), AccessKind::Unknown, value);
        }
        match this.clone() {
            Some(this) if is_reference => {
                let referred = self.evaluate(value);
                self.put(&this.then(Step::Field(member)), referred, value.location);
            }
            Some(this) if member.is_empty() => self.construct(&this, value),
            Some(this) => self.construct(&this.then(Step::Field(member)), value),
            None => {
                let value = if is_reference { self.evaluate(value) } else { self.value(value) };
                self.lose(&value);
            }
        }
    }
}
