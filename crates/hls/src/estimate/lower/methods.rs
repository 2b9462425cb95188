//! The methods of the libraries' classes: `ap_int`, vectors, streams and `hls::burst_maxi`.
//!
//! Each function here gives `None` for a method that it does not know.

use super::state::{Lowering, Operand, Step};
use super::types::{self, Shape};
use crate::estimate::graph::{Op, Width};
use crate::estimate::hardware::AccessKind;
use crate::front::{BinaryOperator, Expression, Function, FunctionKind, TypeId, TypeKind, UnaryOperator};
use crate::syntax::referred;

impl<'p> Lowering<'_, 'p> {
    pub fn method(
        &mut self,
        whole: &'p Expression,
        function: &Function,
        object: &'p Expression,
        arguments: &'p [Expression],
    ) -> Option<Operand<'p>> {
        let ty = match self.program[referred(self.program, object.ty)].kind {
            TypeKind::Pointer(inner) => inner,
            _ => object.ty,
        };
        let (name, this) = (&*function.name, self.object(object));
        if function.scope.last().is_some_and(|class| class == "stream" || class == "stream_of_blocks") {
            return self.stream_method(whole, name, this, arguments);
        }
        if function.scope.last().is_some_and(|class| class == "burst_maxi") {
            return self.manual_burst(whole, name, this, arguments);
        }
        if let Some(kind) = types::numeric(self.program, ty) {
            return self.number_method(whole, name, (this, ty, kind.width()), arguments);
        }
        let place = self.as_place(this, object);
        Some(match (name, types::shape(self.program, ty), arguments) {
            // One register stands for all those of a shift register.
            ("shift" | "read", ..) if function.scope == ["ap_shift_reg"] => {
                let place = place.then(Step::Field("items"));
                let old = self.load(&place, whole.ty);
                if let (Some(item), "shift") = (arguments.first(), name) {
                    let item = self.value(item);
                    self.store(&place, whole.ty, item);
                }
                old
            }
            ("operator=", _, [value]) => {
                let value = self.converted(value, ty);
                self.store(&place, ty, value);
                Operand::Place(place)
            }
            ("operator[]" | "at", Shape::Array(..) | Shape::Lanes(..), [index]) => {
                let (first, index) = (self.first_element(place, ty), self.number(index));
                Operand::Place(self.advance(first, index))
            }
            ("data" | "begin", Shape::Array(..) | Shape::Lanes(..), []) => {
                Operand::Pointer(self.first_element(place, ty))
            }
            ("size", Shape::Array(_, Some(length)) | Shape::Lanes(_, length), []) => {
                Operand::Number(self.graph.integer(length.into()))
            }
            ("real" | "imag", Shape::Lanes(part, _), _) => {
                let place = place.then(Step::Lane(self.graph.integer((name == "imag").into()), 2));
                if let [value] = arguments {
                    let value = self.converted(value, part);
                    self.store(&place, part, value);
                }
                Operand::Place(place)
            }
            (_, Shape::Lanes(element, _), []) if name.starts_with("reduce_") => {
                let Operand::Parts(lanes) = self.load(&place, ty) else { return None };
                let operator = if name == "reduce_mult" { BinaryOperator::Multiply } else { BinaryOperator::Add };
                lanes
                    .into_iter()
                    .reduce(|sum, lane| self.arithmetic(operator, [(sum, element), (lane, element)], element))?
            }
            // The lock of a block stands for the block.
            _ if function.kind == FunctionKind::Conversion
                && matches!(self.program[whole.ty].kind, TypeKind::Array { .. }) =>
            {
                Operand::Place(place)
            }
            (_, Shape::Lanes(..), []) => {
                let value = self.load(&place, ty);
                self.unary(unary_operator(name)?, value, ty)
            }
            (_, Shape::Fields(fields), _) => {
                // The side channels of an AXI4-Stream beat.
                let &(field, ty) = fields.iter().find(|field| name.get(4..) == Some(field.0))?;
                let place = place.then(Step::Field(field));
                if let [value] = arguments {
                    let value = self.converted(value, ty);
                    self.store(&place, ty, value);
                }
                Operand::Place(place)
            }
            _ => return None,
        })
    }

    /// A method of `ap_int` or `ap_fixed`. `this` has the object's type and width.
    fn number_method(
        &mut self,
        whole: &'p Expression,
        name: &str,
        (this, ty, width): (Operand<'p>, TypeId, Width),
        arguments: &'p [Expression],
    ) -> Option<Operand<'p>> {
        let result = types::width(self.program, whole.ty);
        let bits = |lowering: &mut Self, positions: &'p [Expression]| {
            Operand::Bits(
                Box::new(this.clone()),
                width,
                positions.iter().map(|position| lowering.number(position)).collect(),
            )
        };
        Some(match (name, arguments) {
            ("operator[]" | "operator()" | "range" | "bit" | "get_bit" | "test", _) => bits(self, arguments),
            ("set" | "set_bit" | "clear" | "invert", [position, rest @ ..]) => {
                let target = bits(self, std::slice::from_ref(position));
                let value = if let [value] = rest { self.value(value) } else { self.nothing() };
                self.write(&target, ty, value);
                self.nothing()
            }
            ("operator," | "concat", [other]) => Operand::Parts(vec![this, self.evaluate(other)]),
            ("length", []) => Operand::Number(self.graph.integer(width.bits.into())),
            _ => {
                let value = self.read(this.clone(), ty);
                match (name, arguments) {
                    ("operator=", [given]) => {
                        let value = self.converted(given, ty);
                        self.write(&this, ty, value);
                        this
                    }
                    (_, [])
                        if name.starts_with("to_")
                            || name == "get"
                            || name == "read"
                            || name.starts_with("operator ") =>
                    {
                        self.convert(value, ty, whole.ty)
                    }
                    (_, []) if name.starts_with("operator") => self.unary(unary_operator(name)?, value, whole.ty),
                    _ => {
                        let ops: &[Op] = match name {
                            "reverse" | "sign" | "is_neg" | "lrotate" | "rrotate" | "b_not" => &[],
                            "countLeadingZeros" => &[Op::ShiftLeft],
                            _ if name.ends_with("_reduce") || name.contains("zero") => &[Op::Equal],
                            _ => return None,
                        };
                        let value = self.number_of(value);
                        Operand::Number(self.logic(value, ops, result))
                    }
                }
            }
        })
    }

    fn stream_method(
        &mut self,
        whole: &'p Expression,
        name: &str,
        stream: Operand<'p>,
        arguments: &'p [Expression],
    ) -> Option<Operand<'p>> {
        let Operand::Place(stream) = stream else { return None };
        let kind = match name {
            "read" | "read_dep" | "operator>>" => AccessKind::Read,
            "write" | "write_dep" | "operator<<" => AccessKind::Write,
            "read_nb" => AccessKind::TryRead,
            "write_nb" => AccessKind::TryWrite,
            "empty" | "size" | "capacity" => AccessKind::TestRead,
            "full" => AccessKind::TestWrite,
            _ => return None,
        };
        let item = arguments.first();
        let written = item.filter(|_| kind.is_on_write_side()).map(|item| self.number(item));
        let (address, ty) = (self.address(&stream, true)?, item.map_or(whole.ty, |item| item.ty));
        let value = self.access(&address, kind, written, types::width(self.program, ty));
        if let (Some(item), false) = (item, kind.is_on_write_side()) {
            let target = self.evaluate(item);
            self.write(&target, ty, Operand::Number(value));
        }
        Some(Operand::Number(match kind {
            AccessKind::TryRead | AccessKind::TryWrite => self.graph.opaque(Op::Wire(4), vec![value], Width::BOOL),
            _ => value,
        }))
    }

    /// A method of `hls::burst_maxi`, whose object holds a pointer.
    fn manual_burst(
        &mut self,
        whole: &'p Expression,
        name: &str,
        handle: Operand<'p>,
        arguments: &'p [Expression],
    ) -> Option<Operand<'p>> {
        let Operand::Place(handle) = handle else { return None };
        let Operand::Pointer(place) = self.load_single(&handle, Width::INDEX) else { return None };
        let given: Vec<Operand> = arguments.iter().map(|argument| self.value(argument)).collect();
        let given = self.number_of(Operand::Parts(given));
        let (kind, ty) = match (name, arguments) {
            ("read_request", _) => (AccessKind::Request, whole.ty),
            ("read", _) => (AccessKind::Read, whole.ty),
            ("write", [item, ..]) => (AccessKind::Write, item.ty),
            ("write_response", _) => (AccessKind::Response, whole.ty),
            _ => return Some(self.nothing()),
        };
        let address = self.address(&place, false)?;
        Some(Operand::Number(self.access(&address, kind, Some(given), types::width(self.program, ty))))
    }
}

pub fn unary_operator(name: &str) -> Option<UnaryOperator> {
    match name.strip_prefix("operator")? {
        "+" => Some(UnaryOperator::Plus),
        "-" => Some(UnaryOperator::Negate),
        "!" => Some(UnaryOperator::Not),
        "~" => Some(UnaryOperator::Complement),
        _ => None,
    }
}
