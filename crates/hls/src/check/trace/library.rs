//! What calls of functions with no body do: those of streams, tasks, `ap_int`, `memcpy` and the rest.

use super::event::{AccessKind, Place, Step, StreamUse};
use super::number::Source;
use super::walker::{Value, Walker};
use crate::front::{
    Call, Expression, Function, FunctionId, FunctionKind, Length, Origin, TemplateArgument, TypeId, TypeKind,
};
use crate::syntax::{class_of, is_number, referred};

const STREAM_METHODS: [(&str, AccessKind, StreamUse); 11] = [
    ("read", AccessKind::Read, StreamUse::Blocking),
    ("read_dep", AccessKind::Read, StreamUse::Blocking),
    ("operator>>", AccessKind::Read, StreamUse::Blocking),
    ("write", AccessKind::Write, StreamUse::Blocking),
    ("write_dep", AccessKind::Write, StreamUse::Blocking),
    ("operator<<", AccessKind::Write, StreamUse::Blocking),
    ("read_nb", AccessKind::Read, StreamUse::NonBlocking("read_nb")),
    ("empty", AccessKind::Read, StreamUse::NonBlocking("empty")),
    ("write_nb", AccessKind::Write, StreamUse::NonBlocking("write_nb")),
    ("full", AccessKind::Write, StreamUse::NonBlocking("full")),
    ("size", AccessKind::Unknown, StreamUse::NonBlocking("size")),
];

impl<'p> Walker<'p> {
    /// Walks a call whose function is unknown or has no body. Its object has been evaluated.
    pub fn library_call(
        &mut self,
        at: &'p Expression,
        call: &'p Call,
        callee: Option<FunctionId>,
        object: Option<Value<'p>>,
    ) -> Value<'p> {
        let function = callee.map(|callee| &self.program[callee]);
        if let Some(function) = function
            && function.origin != Origin::User
            && let Some(result) = self.known_call(at, call, function, object.as_ref())
        {
            return result;
        }
        // A function that the library or the compiler wrote keeps no pointer to a number, and makes no use of a stream.
        let is_known = function.is_some_and(|function| function.origin != Origin::User || function.is_defaulted);
        let mut source = if is_known { Source::Input } else { Source::Other };
        let mut uses = Vec::new();
        if let (Some(value), Some(written)) = (object, &call.object) {
            uses.push((value, written, !function.is_some_and(|function| function.is_const)));
        }
        for (position, argument) in call.arguments.iter().enumerate() {
            let parameter = function.and_then(|function| function.parameters.get(position));
            let (is_reference, may_write) = match parameter.map(|&id| &self.program[self.program[id].ty].kind) {
                Some(TypeKind::Reference(inner)) => (true, !self.program[*inner].is_const),
                Some(TypeKind::Pointer(inner)) => (false, !self.program[*inner].is_const),
                Some(_) => (false, true),
                None => (!is_number(self.program, argument.ty) || function.is_none(), true),
            };
            let value = if is_reference { self.evaluate(argument) } else { self.value(argument) };
            uses.push((value, argument, may_write));
        }
        for (value, written, may_write) in uses {
            let is_plain = is_known && (!may_write || is_number(self.program, written.ty));
            if !is_plain {
                self.lose(&value);
            }
            let value = match value {
                Value::Lvalue(ref place)
                    if may_write && !matches!(self.program[written.ty].kind, TypeKind::Pointer(_)) =>
                {
                    self.access(place, AccessKind::Unknown, written);
                    self.unknown(Source::Other)
                }
                _ => self.read(value, written),
            };
            match value {
                Value::Pointer(place) => {
                    self.lose(&Value::Pointer(place.clone()));
                    self.bulk(place, if may_write { AccessKind::Unknown } else { AccessKind::Read }, written);
                    source = Source::Other;
                }
                Value::Function(function) => self.enter_blindly(function, written.location),
                // With a constant operand, as in `std::min(n, 8)`, Vitis may know a bound on the result.
                _ => source = source.max(self.source(&value).unwrap_or(Source::Other)),
            }
        }
        self.unknown(source)
    }

    /// Walks a call of a library's function whose effect is known exactly.
    fn known_call(
        &mut self,
        at: &'p Expression,
        call: &'p Call,
        function: &'p Function,
        object: Option<&Value<'p>>,
    ) -> Option<Value<'p>> {
        let scope: Vec<&str> = function.scope.iter().map(String::as_str).collect();
        let place = if let Some(Value::Lvalue(place)) = object { Some(place.clone()) } else { None };
        let is_constructor = function.kind == FunctionKind::Constructor;
        match (&scope[..], &*function.name, &call.arguments[..]) {
            (["hls", "stream"], name, arguments) => self.stream_method(at, name, place, arguments),
            (["hls", "task"], _, [started, arguments @ ..]) => {
                let Value::Function(started) = self.value(started) else { return None };
                let arguments = self.arguments(started, arguments);
                self.enter(started, None, arguments, at.location);
            }
            (["hls", lock @ ("read_lock" | "write_lock")], _, [blocks]) if is_constructor => {
                let kind = if *lock == "read_lock" { AccessKind::Read } else { AccessKind::Write };
                let value = self.evaluate(blocks);
                self.lose(&value);
                if let Value::Lvalue(place) = value {
                    self.stream_access(&place, kind, StreamUse::Blocking, blocks);
                }
            }
            (["hls", "burst_maxi"], _, [only]) if is_constructor => {
                return Some(match self.evaluate(only) {
                    handle if class_of(self.program, only.ty).is_some() => handle,
                    other => match self.read(other, only) {
                        Value::Pointer(place) => Value::Lvalue(place),
                        other => other,
                    },
                });
            }
            (["hls", "burst_maxi"], name, arguments) => {
                arguments.iter().for_each(|argument| drop(self.value(argument)));
                let kind = if name.starts_with("read") { AccessKind::Read } else { AccessKind::Write };
                place.into_iter().for_each(|place| self.bulk(place, kind, at));
            }
            (["std"], "move" | "forward" | "ref" | "cref", [only]) => return Some(self.evaluate(only)),
            ([] | ["std"], "memcpy" | "memmove" | "memset", [to, from, size]) => {
                self.value(size);
                for (pointer, kind) in [(from, AccessKind::Read), (to, AccessKind::Write)] {
                    if let Value::Pointer(place) = self.value(pointer) {
                        self.bulk(place, kind, pointer);
                    }
                }
            }
            // Vitis drops these, so what they print is not read.
            ([] | ["std"], "printf" | "fprintf" | "puts", arguments)
            | (["std", "basic_ostream"], "operator<<", arguments) => {
                arguments.iter().for_each(|argument| drop(self.evaluate(argument)));
            }
            (_, "operator[]" | "at" | "operator()" | "range" | "bit", arguments) => {
                let ty = referred(self.program, call.object.as_ref()?.ty);
                let ty = if let TypeKind::Pointer(inner) = self.program[ty].kind { inner } else { ty };
                let step = match (self.fixed_length(ty), arguments) {
                    (Some(length), [index]) => Step::Element(self.number(index), Some(length)),
                    _ if is_number(self.program, ty) => {
                        arguments.iter().for_each(|argument| drop(self.value(argument)));
                        Step::Field("")
                    }
                    _ => return None,
                };
                return Some(
                    place.map_or_else(|| self.unknown(Source::Other), |place| Value::Lvalue(place.then(step))),
                );
            }
            _ => return None,
        }
        Some(self.unknown(Source::Input))
    }

    fn stream_method(
        &mut self,
        at: &'p Expression,
        name: &str,
        stream: Option<Place<'p>>,
        arguments: &'p [Expression],
    ) {
        let method = STREAM_METHODS.iter().find(|method| method.0 == name);
        let is_read = method.is_some_and(|method| method.1 == AccessKind::Read);
        let mut target = None;
        for (position, argument) in arguments.iter().enumerate() {
            if is_read && position == 0 {
                target = Some((self.evaluate(argument), argument));
            } else {
                self.value(argument);
            }
        }
        if let (Some(stream), Some(&(_, kind, how))) = (stream, method) {
            self.stream_access(&stream, kind, how, at);
        }
        if let Some((target, argument)) = target {
            let item = self.unknown(Source::Input);
            self.write(&target, item, argument, false);
        }
    }

    fn stream_access(&mut self, stream: &Place<'p>, kind: AccessKind, how: StreamUse, at: &Expression) {
        if let Some(access) = self.access(stream, kind, at) {
            access.stream = Some(how);
        }
    }

    /// Records an access of any number of elements from `first` on.
    fn bulk(&mut self, first: Place<'p>, kind: AccessKind, at: &Expression) {
        let place = self.anywhere_in(first);
        if let Some(access) = self.access(&place, kind, at) {
            access.is_bulk = true;
        }
    }

    /// The length of an array, an `hls::vector` or a `std::array`.
    pub fn fixed_length(&self, ty: TypeId) -> Option<u64> {
        match &self.program[referred(self.program, ty)].kind {
            TypeKind::Array { length: Length::Fixed(length), .. } | TypeKind::Vector { length, .. } => Some(*length),
            TypeKind::Class(class) if class.path == "std::array" => match class.arguments.get(1)? {
                TemplateArgument::Integer(length) => u64::try_from(*length).ok(),
                _ => None,
            },
            _ => None,
        }
    }
}
