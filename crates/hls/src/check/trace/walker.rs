//! The state of a walk through a kernel: where each variable is, and what is known of its value.

use std::collections::{HashMap, HashSet};

use super::event::{Access, AccessKind, Arm, Branch, Event, Object, ObjectId, Place, Scope, Step, Trace};
use super::number::{Linear, Source, SymbolKind};
use crate::front::{Expression, FunctionId, Length, Pragma, Program, Storage, TypeKind, VariableId};
use crate::syntax::{aliased_variables, class_of, integer_type};

/// What an expression gives.
#[derive(Clone, Debug, PartialEq)]
pub enum Value<'p> {
    /// An integer. Whatever is not followed, such as a `float` or a lost pointer, is an unknown.
    Number(Linear),
    Pointer(Place<'p>),
    Function(FunctionId),
    /// An lvalue, which has not been read yet.
    Lvalue(Place<'p>),
}

/// How a statement ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Flow {
    Next,
    Break,
    Continue,
    Return,
}

/// One call that is being followed.
pub struct Frame<'p> {
    pub function: FunctionId,
    pub this: Option<Place<'p>>,
    pub result: Option<Value<'p>>,
    /// The number of loops around the call.
    pub depth: usize,
    /// With a `goto`, what follows a jump may still run.
    pub has_goto: bool,
}

pub struct Walker<'p> {
    pub program: &'p Program,
    pub trace: Trace<'p>,
    /// The events so far of the innermost block that is being recorded.
    pub events: Vec<Event<'p>>,
    pub frames: Vec<Frame<'p>>,
    /// The block that is being walked, and the pragmas so far of its loop or function.
    pub scope: Scope<'p>,
    pub pragmas: Vec<&'p Pragma>,
    /// The number of loops around the current statement, in all callers.
    pub depth: usize,
    /// See [`Access::is_guarded`].
    pub is_guarded: bool,
    /// Whether the innermost loop or `switch` has had a `break`.
    pub has_broken: bool,
    /// The number of statements and expressions walked so far, and how deep the current one is.
    pub steps: usize,
    pub nesting: usize,
    /// The addresses of the statements and expressions that have been walked.
    pub seen_statements: HashSet<usize>,
    pub seen_expressions: HashSet<usize>,
    pub entered: HashSet<FunctionId>,
    /// Where each variable is. No function runs twice at once, so one table serves all calls. A reference to something
    /// unknown has no place.
    pub places: HashMap<VariableId, Option<Place<'p>>>,
    /// The values of followed variables.
    values: HashMap<ObjectId, Value<'p>>,
    /// Each change to `values` with the value before it, so that the arm of a branch can be undone.
    journal: Vec<(ObjectId, Option<Value<'p>>)>,
    /// The pointers and references that members hold. One that has held two has `None`.
    pub stored: HashMap<Place<'p>, Option<Value<'p>>>,
    aliased: HashSet<VariableId>,
}

/// Follows a kernel.
pub fn trace(program: &Program, kernel: FunctionId) -> Trace<'_> {
    let mut walker = Walker {
        program,
        trace: Trace::default(),
        events: Vec::new(),
        frames: Vec::new(),
        scope: Scope { in_loop: None, is_nested: false },
        pragmas: Vec::new(),
        depth: 0,
        is_guarded: false,
        has_broken: false,
        steps: 0,
        nesting: 0,
        seen_statements: HashSet::new(),
        seen_expressions: HashSet::new(),
        entered: HashSet::new(),
        places: HashMap::new(),
        values: HashMap::new(),
        journal: Vec::new(),
        stored: HashMap::new(),
        aliased: aliased_variables(program),
    };
    let arguments = program[kernel].parameters.iter().map(|&parameter| walker.kernel_argument(parameter)).collect();
    walker.enter(kernel, None, arguments, program[kernel].location);
    Trace { events: walker.events, ..walker.trace }
}

impl<'p> Walker<'p> {
    fn kernel_argument(&mut self, parameter: VariableId) -> Value<'p> {
        let ty = self.program[parameter].ty;
        let length = match self.program[ty].kind {
            TypeKind::Array { length: Length::Fixed(length), .. } => Some(length),
            TypeKind::Array { .. } | TypeKind::Pointer(_) => None,
            TypeKind::Reference(_) => return Value::Lvalue(self.port(parameter)),
            _ if self.is_handle(parameter) => return Value::Lvalue(self.port(parameter)),
            _ => return self.unknown(Source::Input),
        };
        Value::Pointer(self.port(parameter).then(Step::Element(Linear::of(0), length)))
    }

    fn port(&mut self, parameter: VariableId) -> Place<'p> {
        let id = self.add_object(parameter);
        let object = &mut self.trace.objects[id.0];
        (object.is_port, object.is_followed) = (true, false);
        Place::whole(id)
    }

    /// Whether copies of a variable all stand for the same memory.
    pub fn is_handle(&self, variable: VariableId) -> bool {
        class_of(self.program, self.program[variable].ty).is_some_and(|class| class.path == "hls::burst_maxi")
    }

    pub fn add_object(&mut self, id: VariableId) -> ObjectId {
        let variable = &self.program[id];
        let is_simple = match self.program[variable.ty].kind {
            TypeKind::Pointer(_) | TypeKind::Function | TypeKind::Float { .. } | TypeKind::ApFixed { .. } => true,
            TypeKind::Array { .. } => variable.storage == Storage::Parameter,
            _ => integer_type(self.program, variable.ty).is_some(),
        };
        let is_followed = is_simple
            && matches!(variable.storage, Storage::Local | Storage::Parameter)
            && !self.program[variable.ty].is_volatile
            && !self.aliased.contains(&id);
        self.trace.objects.push(Object {
            variable: id,
            is_port: false,
            is_followed,
            is_initialised: true,
            is_lost: false,
            pragmas: Vec::new(),
        });
        ObjectId(self.trace.objects.len() - 1)
    }

    /// Makes a new object for a variable.
    pub fn allocate(&mut self, variable: VariableId) -> Place<'p> {
        let place = Place::whole(self.add_object(variable));
        self.places.insert(variable, Some(place.clone()));
        place
    }

    pub fn unknown(&mut self, source: Source) -> Value<'p> {
        Value::Number(self.unknown_number(source))
    }

    pub fn unknown_number(&mut self, source: Source) -> Linear {
        self.trace.symbols.add(SymbolKind::Other, source, self.depth)
    }

    pub fn source(&self, value: &Value) -> Option<Source> {
        if let Value::Number(number) = value { self.trace.symbols.source(number) } else { None }
    }

    /// Notes that what a value points to may be used in ways that are not seen.
    pub fn lose(&mut self, value: &Value) {
        if let Value::Pointer(place) | Value::Lvalue(place) = value {
            self.trace.objects[place.object.0].is_lost = true;
        }
    }

    pub fn followed_value(&self, object: ObjectId) -> Option<&Value<'p>> {
        self.values.get(&object)
    }

    pub fn set(&mut self, object: ObjectId, value: Value<'p>) {
        let before = self.values.insert(object, value);
        self.journal.push((object, before));
    }

    /// Records an access, and gives it for more to be said of it.
    pub fn access(&mut self, place: &Place<'p>, kind: AccessKind, at: &Expression) -> Option<&mut Access<'p>> {
        let object = &self.trace[place.object];
        if object.is_followed && object.is_initialised {
            return None;
        }
        self.events.push(Event::Access(Access {
            place: place.clone(),
            ty: at.ty,
            kind,
            stream: None,
            is_update: false,
            is_bulk: false,
            is_guarded: self.is_guarded,
            location: at.location,
        }));
        if let Some(Event::Access(access)) = self.events.last_mut() { Some(access) } else { None }
    }

    /// Runs `walk`, and gives its events instead of adding them to the current block.
    pub fn record<T>(&mut self, walk: impl FnOnce(&mut Self) -> T) -> (Vec<Event<'p>>, T) {
        let outer = std::mem::take(&mut self.events);
        let result = walk(self);
        (std::mem::replace(&mut self.events, outer), result)
    }

    /// Walks each of `count` alternatives from the same state, and then keeps what they agree on.
    pub fn branch(&mut self, source: Source, count: usize, mut walk: impl FnMut(&mut Self, usize) -> Flow) -> Flow {
        let (was_guarded, start, first_inner) = (self.is_guarded, self.journal.len(), self.trace.objects.len());
        let (mut arms, mut outcomes, mut flow, mut stays_guarded) = (Vec::new(), Vec::new(), Flow::Return, was_guarded);
        for number in 0..count {
            let is_guarded = was_guarded || source == Source::Other;
            self.is_guarded = is_guarded;
            let (events, ends) = self.record(|walker| walk(walker, number));
            stays_guarded |= self.is_guarded && (ends != Flow::Next || !is_guarded);

            let mut changed = HashMap::new();
            for (object, before) in self.journal.split_off(start).into_iter().rev() {
                let after = match before {
                    Some(before) => self.values.insert(object, before),
                    None => self.values.remove(&object),
                };
                if let Some(after) = after
                    && object.0 < first_inner
                {
                    changed.entry(object).or_insert(after);
                }
            }
            if ends == Flow::Next {
                outcomes.push(changed);
            }
            flow = flow.min(ends);
            arms.push(Arm { events, leaves: ends != Flow::Next });
        }
        self.is_guarded = stays_guarded;

        let mut changed: Vec<ObjectId> = outcomes.iter().flat_map(|outcome| outcome.keys().copied()).collect();
        changed.sort_unstable();
        changed.dedup();
        for object in changed {
            let before = self.values.get(&object);
            let values = outcomes.iter().filter_map(|outcome| outcome.get(&object).or(before)).cloned().collect();
            let merged = self.merge(source, values);
            self.set(object, merged);
        }
        if arms.iter().any(|arm| arm.leaves || !arm.events.is_empty()) {
            self.events.push(Event::Branch(Branch { source, arms }));
        }
        flow
    }

    /// One value that stands for any of several, of which a condition from `source` picks one.
    pub fn merge(&mut self, source: Source, values: Vec<Value<'p>>) -> Value<'p> {
        let Some(first) = values.first() else { return self.unknown(source) };
        if values.iter().all(|value| value == first) {
            return first.clone();
        }
        if let Value::Pointer(place) = first {
            let is_beside = |value: &Value| matches!(value, Value::Pointer(other) if other.object == place.object && other.path.len() == 1);
            if values.iter().all(is_beside) {
                return Value::Pointer(self.anywhere_in(place.clone()));
            }
        }
        values.iter().for_each(|value| self.lose(value));
        let source = values.iter().filter_map(|value| self.source(value)).fold(source, Source::max);
        self.unknown(source)
    }

    /// Some element of the array that a place is an element of.
    pub fn anywhere_in(&mut self, mut place: Place<'p>) -> Place<'p> {
        if let Some(Step::Element(index, _)) = place.path.last_mut() {
            *index = self.unknown_number(Source::Other);
        }
        place
    }

    /// Forgets the values of variables, which [`crate::syntax::assignments`] found.
    pub fn forget(&mut self, assignments: &[(VariableId, bool)], source: Source) {
        for &(variable, only_adds) in assignments {
            let Some(Some(Place { object, path })) = self.places.get(&variable) else { continue };
            let object = *object;
            if !path.is_empty() || !self.trace[object].is_followed {
                continue;
            }
            let value = match self.values.get(&object).cloned() {
                Some(Value::Pointer(place)) if only_adds => Value::Pointer(self.anywhere_in(place)),
                old => {
                    old.iter().for_each(|old| self.lose(old));
                    self.unknown(source)
                }
            };
            self.set(object, value);
        }
    }
}
