//! Adds operations to the graph in their simplest form, as a compiler would, and works out what is known of their results.

use std::collections::HashMap;

use super::graph::{Graph, Linear, Op, Range, Value, Width};

impl Graph {
    /// The value in another integer or fixed-point type.
    pub fn resize(&mut self, value: Value, width: Width) -> Value {
        if let Some(wrapped) = self.integer_of(value).and_then(|known| width.wrap(known)) {
            return self.integer(wrapped);
        }
        if self[value].width == width || self.range(value).is_some_and(|range| width.holds(range)) {
            return value;
        }
        let resized = self.opaque(Op::Wire(0), vec![value], width);
        // As a compiler does, this takes it that counters and indexes do not overflow.
        let is_cut = self.range(value).is_some_and(|range| width.bits < 16 && range.1 - range.0 > 1 << width.bits);
        if width.is_signed.is_some() && self[value].width.is_signed.is_some() && !is_cut && !self.is_constant(resized) {
            self.set_linear(resized, Some(self.linear(value)));
        }
        resized
    }

    pub fn not(&mut self, condition: Value) -> Value {
        match self[condition].op {
            Op::Integer(known) => self.integer((known == 0).into()),
            Op::Not if self[condition].width == Width::BOOL => self[condition].operands[0],
            _ => self.opaque(Op::Not, vec![condition], Width::BOOL),
        }
    }

    /// Whether a value is not zero.
    pub fn truth(&mut self, value: Value) -> Value {
        if self.range(value).is_some_and(|range| Width::BOOL.holds(range)) {
            return value;
        }
        let zero = self.integer(0);
        let is_zero = self.binary(Op::Equal, value, zero, Width::BOOL);
        self.not(is_zero)
    }

    pub fn select(&mut self, condition: Value, then: Value, otherwise: Value) -> Value {
        match self.integer_of(condition) {
            Some(0) => return otherwise,
            Some(_) => return then,
            None if then == otherwise => return then,
            None => {}
        }
        // A count that rises under a condition has the condition added to it.
        if self[then].op == Op::Add
            && self[then].operands[0] == otherwise
            && self.integer_of(self[then].operands[1]) == Some(1)
        {
            return self.binary(Op::Add, otherwise, condition, self[then].width);
        }
        let ranges = self.range(then).zip(self.range(otherwise));
        let range = ranges.map(|(one, other)| (one.0.min(other.0), one.1.max(other.1)));
        let width = self[if self.integer_of(then).is_some() { otherwise } else { then }].width;
        let value = self.opaque(Op::Select, vec![condition, then, otherwise], width);
        self.node_mut(value).range = range;
        value
    }

    /// An operation on two integers or fixed-point numbers.
    pub fn binary(&mut self, op: Op, left: Value, right: Value, width: Width) -> Value {
        let is_commutative = matches!(op, Op::Add | Op::Multiply | Op::And | Op::Or | Op::Xor | Op::Equal);
        let swaps = is_commutative && (self.is_constant(left), left) > (self.is_constant(right), right);
        let (left, right) = if swaps { (right, left) } else { (left, right) };
        if let Some(simpler) = self.simplified(op, left, right, width) {
            return simpler;
        }
        let linear = if width.is_signed.is_some() { self.linear_result(op, left, right) } else { None };
        let range = self.range_result(op, left, right).filter(|&range| width.holds(range));
        let known = linear.as_ref().and_then(Linear::value).and_then(|known| width.wrap(known));
        if let Some(known) = known.or(range.filter(|range| range.0 == range.1).map(|range| range.0)) {
            return self.integer(known);
        }
        let value = self.opaque(op, vec![left, right], width);
        if !self.is_constant(value) {
            self.set_linear(value, linear);
            range.into_iter().for_each(|range| self.limit(value, range));
        }
        value
    }

    fn simplified(&mut self, op: Op, left: Value, right: Value, width: Width) -> Option<Value> {
        let constant = self.integer_of(right)?;
        if let Some(known) = self.integer_of(left).and_then(|left| fold(op, left, constant)) {
            return width.wrap(known).map(|known| self.integer(known));
        }
        let shift = (constant > 0 && constant.count_ones() == 1).then(|| constant.trailing_zeros());
        let is_unsigned = self.range(left).is_some_and(|range| range.0 >= 0);
        match (op, constant) {
            (Op::Add | Op::Subtract | Op::Or | Op::Xor | Op::ShiftLeft | Op::ShiftRight, 0)
            | (Op::Multiply | Op::Divide, 1) => Some(self.resize(left, width)),
            (Op::Multiply | Op::And, 0) => Some(right),
            (Op::Or, 1) if width == Width::BOOL => Some(right),
            (Op::And, mask) if mask > 0 && mask & mask.wrapping_add(1) == 0 && self.is_within(left, mask) => Some(left),
            (Op::Remainder, 1..) if self.is_within(left, constant - 1) => Some(left),
            (Op::Multiply, _) => shift.map(|shift| self.with_constant(Op::ShiftLeft, left, shift.into(), width)),
            (Op::Divide, _) if is_unsigned => {
                shift.map(|shift| self.with_constant(Op::ShiftRight, left, shift.into(), width))
            }
            (Op::Remainder, _) if is_unsigned => shift.map(|_| self.with_constant(Op::And, left, constant - 1, width)),
            (Op::Subtract, _) => Some(self.with_constant(Op::Add, left, constant.checked_neg()?, width)),
            // The copies of an unrolled loop each add their own constant to the counter.
            (Op::Add, _) if self[left].op == Op::Add && width.is_signed.is_some() => {
                let (inner, earlier) = (self[left].operands[0], self.integer_of(self[left].operands[1])?);
                Some(self.with_constant(Op::Add, inner, earlier.checked_add(constant)?, width))
            }
            _ => None,
        }
    }

    fn is_within(&self, value: Value, greatest: i128) -> bool {
        self.range(value).is_some_and(|range| range.0 >= 0 && range.1 <= greatest)
    }

    pub fn with_constant(&mut self, op: Op, left: Value, constant: i128, width: Width) -> Value {
        let right = self.integer(constant);
        self.binary(op, left, right, width)
    }

    fn linear_result(&self, op: Op, left: Value, right: Value) -> Option<Linear> {
        let (sum, constant) = (self.linear(left), self.integer_of(right));
        let power = || 1i128.checked_shl(constant?.try_into().ok()?).filter(|&power| power > 0);
        let is_multiple = |divisor: i128| divisor > 0 && sum.terms.iter().all(|term| term.1 % divisor == 0);
        let quotient = |divisor: i128| {
            is_multiple(divisor).then(|| Linear {
                constant: sum.constant.div_euclid(divisor),
                terms: sum.terms.iter().map(|&(symbol, factor)| (symbol, factor / divisor)).collect(),
            })
        };
        let remainder = |divisor: i128| is_multiple(divisor).then(|| Linear::of(sum.constant.rem_euclid(divisor)));
        match op {
            Op::Add => sum.plus(1, &self.linear(right)),
            Op::Subtract => sum.plus(-1, &self.linear(right)),
            Op::Multiply => Linear::of(0).plus(constant?, &sum),
            Op::ShiftLeft => Linear::of(0).plus(power()?, &sum),
            Op::ShiftRight => quotient(power()?),
            Op::Divide => quotient(constant?),
            Op::Remainder => remainder(constant?),
            Op::And => remainder(constant?.checked_add(1).filter(|size| size.count_ones() == 1)?),
            Op::Less | Op::Equal => fold(op, sum.distance_from(&self.linear(right))?, 0).map(Linear::of),
            _ => None,
        }
    }

    fn range_result(&self, op: Op, left: Value, right: Value) -> Option<Range> {
        let other = self.range(right)?;
        match (op, self.range(left)) {
            (Op::And, own) if other.0 >= 0 => {
                Some((0, own.filter(|own| own.0 >= 0).map_or(other.1, |own| own.1.min(other.1))))
            }
            (Op::Remainder, own) if other.0 > 0 => {
                Some((if own.is_some_and(|own| own.0 >= 0) { 0 } else { 1 - other.1 }, other.1 - 1))
            }
            (Op::Or | Op::Xor, Some(own)) if own.0 >= 0 && other.0 >= 0 => {
                Some((0, i128::MAX >> ((own.1 | other.1).leading_zeros() - 1)))
            }
            (Op::Equal, Some(own)) => (own.1 < other.0 || other.1 < own.0).then_some((0, 0)),
            (Op::Divide, _) if other.0 <= 0 => None,
            (
                Op::Add | Op::Subtract | Op::Multiply | Op::Divide | Op::ShiftLeft | Op::ShiftRight | Op::Less,
                Some(own),
            ) => {
                let corners = [(own.0, other.0), (own.0, other.1), (own.1, other.0), (own.1, other.1)];
                corners.into_iter().try_fold((i128::MAX, i128::MIN), |range, (left, right)| {
                    fold(op, left, right).map(|value| (range.0.min(value), range.1.max(value)))
                })
            }
            _ => None,
        }
    }

    /// Works out a value from those of the unknowns in it. It gives up on operations that nest deeper than `depth`.
    pub fn evaluate(&self, value: Value, known: &HashMap<Value, i128>, depth: u32) -> Option<i128> {
        let node = &self[value];
        let operand = |position: usize| self.evaluate(*node.operands.get(position)?, known, depth.checked_sub(1)?);
        match node.op {
            Op::Integer(constant) => Some(constant),
            Op::Carried(_) => known.get(&value).copied(),
            Op::Wire(0) => node.width.wrap(operand(0)?),
            Op::Not => node.width.wrap(!operand(0)?),
            Op::Select => operand(if operand(0)? == 0 { 2 } else { 1 }),
            op => node.width.wrap(fold(op, operand(0)?, operand(1)?)?),
        }
    }
}

fn fold(op: Op, left: i128, right: i128) -> Option<i128> {
    let count = || u32::try_from(right).ok().filter(|&count| count < i128::BITS - 1);
    match op {
        Op::Add => left.checked_add(right),
        Op::Subtract => left.checked_sub(right),
        Op::Multiply => left.checked_mul(right),
        Op::Divide => left.checked_div(right),
        Op::Remainder => left.checked_rem(right),
        Op::ShiftLeft => left.checked_mul(1 << count()?),
        Op::ShiftRight => Some(left >> count()?),
        Op::And => Some(left & right),
        Op::Or => Some(left | right),
        Op::Xor => Some(left ^ right),
        Op::Less => Some((left < right).into()),
        Op::Equal => Some((left == right).into()),
        _ => None,
    }
}
