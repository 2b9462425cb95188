//! Operators and conversions, on numbers of every kind, vectors and pointers.

use super::state::{Lowering, Operand};
use super::types::{self, Numeric, Shape};
use crate::estimate::graph::{Op, Value, Width};
use crate::front::{BinaryOperator as B, TypeId, UnaryOperator};

impl<'p> Lowering<'_, 'p> {
    /// Applies an operator to two operands that have been read, each with its type.
    pub fn arithmetic(&mut self, operator: B, operands: [(Operand<'p>, TypeId); 2], result: TypeId) -> Operand<'p> {
        if let Shape::Lanes(element, length) = types::shape(self.program, result) {
            return self.on_lanes(
                operator,
                operands,
                (element, length as usize),
                types::is_complex(self.program, result),
            );
        }
        let [(left, left_type), (right, right_type)] = operands;
        match (operator, left, right) {
            (B::Add | B::Subtract, Operand::Pointer(place), Operand::Number(mut count))
            | (B::Add, Operand::Number(mut count), Operand::Pointer(place)) => {
                if operator == B::Subtract {
                    count = self.negated(count, Width::INDEX);
                }
                Operand::Pointer(self.advance(place, count))
            }
            // A pointer into an array is never null.
            (B::Equal | B::NotEqual, Operand::Pointer(_), Operand::Number(_)) => {
                Operand::Number(self.graph.integer((operator == B::NotEqual).into()))
            }
            (_, left, right) => {
                let sides = [(self.number_of(left), left_type), (self.number_of(right), right_type)];
                Operand::Number(self.on_numbers(operator, sides, result))
            }
        }
    }

    fn on_lanes(
        &mut self,
        operator: B,
        operands: [(Operand<'p>, TypeId); 2],
        (element, length): (TypeId, usize),
        is_complex: bool,
    ) -> Operand<'p> {
        let both_have_lanes =
            operands.iter().all(|side| matches!(types::shape(self.program, side.1), Shape::Lanes(..)));
        let [left, right] = operands.map(|(value, ty)| match (types::shape(self.program, ty), self.parts(ty)) {
            (Shape::Lanes(own, _), Some(parts)) => {
                self.split(value, &parts).into_iter().map(|lane| (lane, own)).collect()
            }
            _ => vec![(value, ty); length],
        });
        let mut apply = |operator, left: &(Operand<'p>, TypeId), right: &(Operand<'p>, TypeId)| {
            (self.arithmetic(operator, [left.clone(), right.clone()], element), element)
        };
        let lanes = match (operator, &left[..], &right[..]) {
            (B::Multiply | B::Divide, [a, b], [c, d]) if is_complex && both_have_lanes => {
                let [ac, bd, ad, bc] = [(a, c), (b, d), (a, d), (b, c)].map(|(x, y)| apply(B::Multiply, x, y));
                let mut parts = vec![apply(B::Subtract, &ac, &bd), apply(B::Add, &ad, &bc)];
                if operator == B::Divide {
                    let squares = [c, d].map(|part| apply(B::Multiply, part, part));
                    let norm = apply(B::Add, &squares[0], &squares[1]);
                    parts = parts.iter().map(|part| apply(B::Divide, part, &norm)).collect();
                }
                parts
            }
            _ => left.iter().zip(&right).map(|(left, right)| apply(operator, left, right)).collect(),
        };
        Operand::Parts(lanes.into_iter().map(|lane| lane.0).collect())
    }

    pub fn on_numbers(&mut self, operator: B, sides: [(Value, TypeId); 2], result: TypeId) -> Value {
        let is_comparison =
            matches!(operator, B::Equal | B::NotEqual | B::Less | B::LessOrEqual | B::Greater | B::GreaterOrEqual);
        let kinds = sides.map(|side| types::numeric(self.program, side.1));
        let is_fixed = kinds.iter().any(|kind| matches!(kind, Some(Numeric::Fixed { .. })));
        let float = |kind| if let Some(Numeric::Float(bits)) = kind { Some(bits) } else { None };
        let floats = match types::numeric(self.program, result) {
            _ if is_comparison && !is_fixed => float(kinds[0]).max(float(kinds[1])),
            kind => float(kind),
        };
        if let Some(bits) = floats {
            let operands = [0, 1].map(|side| self.convert_number(sides[side].0, kinds[side], Numeric::Float(bits)));
            let name = match operator {
                B::Add | B::Subtract => "add",
                B::Multiply => "mul",
                B::Divide => "div",
                _ => "cmp",
            };
            let width = if is_comparison { Width::BOOL } else { Width::plain(bits) };
            // A constant tells a sum from a difference, and one comparison from another.
            let which = self.graph.integer(operator as i128);
            return self.graph.opaque(Op::Float(name, bits), vec![operands[0], operands[1], which], width);
        }
        let (left, right) = (sides[0].0, sides[1].0);
        let (op, swaps, negates) = match operator {
            B::Add => (Op::Add, false, false),
            B::Subtract => (Op::Subtract, false, false),
            B::Multiply => (Op::Multiply, false, false),
            B::Divide => (Op::Divide, false, false),
            B::Remainder => (Op::Remainder, false, false),
            B::ShiftLeft => (Op::ShiftLeft, false, false),
            B::ShiftRight => (Op::ShiftRight, false, false),
            B::BitAnd | B::And => (Op::And, false, false),
            B::BitOr | B::Or | B::Comma => (Op::Or, false, false),
            B::BitXor => (Op::Xor, false, false),
            B::Equal => (Op::Equal, false, false),
            B::NotEqual => (Op::Equal, false, true),
            B::Less => (Op::Less, false, false),
            B::Greater => (Op::Less, true, false),
            B::LessOrEqual => (Op::Less, true, true),
            B::GreaterOrEqual => (Op::Less, false, true),
        };
        let width = match types::numeric(self.program, result) {
            _ if is_comparison => Width::BOOL,
            Some(kind) => kind.width(),
            None => Width::INDEX,
        };
        let value =
            if swaps { self.graph.binary(op, right, left, width) } else { self.graph.binary(op, left, right, width) };
        if negates { self.graph.not(value) } else { value }
    }

    fn negated(&mut self, value: Value, width: Width) -> Value {
        let zero = self.graph.integer(0);
        self.graph.binary(Op::Subtract, zero, value, width)
    }

    pub fn unary(&mut self, operator: UnaryOperator, operand: Operand<'p>, result: TypeId) -> Operand<'p> {
        if let (Operand::Parts(lanes), Shape::Lanes(element, _)) = (&operand, types::shape(self.program, result)) {
            return Operand::Parts(lanes.iter().map(|lane| self.unary(operator, lane.clone(), element)).collect());
        }
        if let (UnaryOperator::Not, Operand::Pointer(_)) = (operator, &operand) {
            return self.nothing();
        }
        let (value, width) = (self.number_of(operand), types::width(self.program, result));
        Operand::Number(match (operator, types::numeric(self.program, result)) {
            (UnaryOperator::Not, _) => {
                let truth = self.graph.truth(value);
                self.graph.not(truth)
            }
            (UnaryOperator::Negate, Some(Numeric::Float(_))) => self.graph.opaque(Op::Wire(1), vec![value], width),
            (UnaryOperator::Negate, _) => self.negated(value, width),
            (UnaryOperator::Complement, _) => self.graph.with_constant(Op::Xor, value, -1, width),
            _ => value,
        })
    }

    pub fn convert(&mut self, value: Operand<'p>, from: TypeId, to: TypeId) -> Operand<'p> {
        match (value, types::numeric(self.program, to), types::shape(self.program, to)) {
            (Operand::Pointer(_), Some(_), _) => Operand::Number(self.graph.integer(1)),
            (value, Some(kind), _) => {
                let mut value = self.number_of(value);
                if matches!(self.program[to].kind, crate::front::TypeKind::Bool) {
                    value = self.graph.truth(value);
                }
                Operand::Number(self.convert_number(value, types::numeric(self.program, from), kind))
            }
            // One number fills every lane of a vector.
            (value, None, Shape::Lanes(element, length)) if types::numeric(self.program, from).is_some() => {
                Operand::Parts(vec![self.convert(value, from, element); length as usize])
            }
            (value, None, _) => value,
        }
    }

    pub fn convert_number(&mut self, value: Value, from: Option<Numeric>, to: Numeric) -> Value {
        let width = to.width();
        match (from, to) {
            _ if from == Some(to) => value,
            (Some(Numeric::Float(_)), Numeric::Integer(_)) | (_, Numeric::Fixed { .. }) if self.is_zero(value) => {
                self.graph.integer(0)
            }
            (Some(Numeric::Float(from)), Numeric::Float(to)) => {
                self.graph.opaque(Op::Float(if from < to { "ext" } else { "trunc" }, from.min(to)), vec![value], width)
            }
            (Some(Numeric::Integer(_)), Numeric::Float(bits)) => {
                self.graph.opaque(Op::Float("itof", bits), vec![value], width)
            }
            // Vitis builds these conversions from plain logic: it finds the exponent, shifts, and negates.
            (Some(Numeric::Fixed { .. }), Numeric::Float(_)) => self.logic(
                value,
                &[
                    Op::Subtract,
                    Op::Select,
                    Op::ShiftLeft,
                    Op::Subtract,
                    Op::Less,
                    Op::ShiftLeft,
                    Op::Add,
                    Op::Add,
                    Op::Select,
                ],
                width,
            ),
            (Some(Numeric::Float(_)), Numeric::Integer(_)) => {
                self.logic(value, &[Op::Add, Op::ShiftLeft, Op::Subtract, Op::Select], width)
            }
            (Some(Numeric::Float(bits)), Numeric::Fixed { .. }) => {
                let double = self.convert_number(value, Some(Numeric::Float(bits)), Numeric::Float(64));
                self.logic(double, &[Op::Subtract, Op::Less, Op::Select, Op::ShiftRight, Op::Select], width)
            }
            (Some(Numeric::Fixed { bits: from, .. }), Numeric::Fixed { bits, is_rounded: true }) if from > bits => {
                self.logic(value, &[Op::Add, Op::Select], width)
            }
            _ => self.graph.resize(value, width),
        }
    }

    fn is_zero(&self, value: Value) -> bool {
        matches!(self.graph[value].op, Op::Integer(0) | Op::Constant(0))
    }

    /// Passes a value through a chain of operations, for code of which only the delay matters.
    pub fn logic(&mut self, value: Value, ops: &[Op], width: Width) -> Value {
        let plain = Width::plain(width.bits.min(32));
        let end = ops.iter().fold(value, |value, &op| self.graph.opaque(op, vec![value, value], plain));
        self.graph.opaque(Op::Wire(2), vec![end], width)
    }
}
