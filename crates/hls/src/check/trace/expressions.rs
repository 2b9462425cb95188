//! Walks expressions.

use super::event::{AccessKind, Place, Step};
use super::number::{Linear, Source};
use super::walker::{Flow, Value, Walker};
use crate::front::{
    BinaryOperator, Expression, ExpressionKind, Length, Location, Storage, TypeId, TypeKind, UnaryOperator, VariableId,
};
use crate::syntax::{Operation, integer_type, is_number, operation, referred};

impl<'p> Walker<'p> {
    /// Walks an expression. If it is an lvalue, that is not read.
    pub fn evaluate(&mut self, expression: &'p Expression) -> Value<'p> {
        self.steps += 1;
        let operation = operation(self.program, expression);
        let has_effect = matches!(
            operation,
            Some(Operation::Assign(..) | Operation::Increment(..) | Operation::Binary(BinaryOperator::Comma, ..))
        );
        if expression.value.is_some() && !has_effect {
            if let ExpressionKind::Binary { operator, right, .. } = &expression.kind
                && let Some(count) = right.integer()
            {
                self.note_right_operand(expression, *operator, &Linear::of(count));
            }
            return match expression.integer() {
                Some(value) => Value::Number(Linear::of(value)),
                None => self.unknown(Source::Input),
            };
        }
        if self.seen_expressions.insert(std::ptr::from_ref(expression).addr()) {
            self.trace.expressions.push(expression);
        }
        self.nesting += 1;
        let value = match operation {
            Some(operation) => self.operate(expression, operation),
            None => self.evaluate_other(expression),
        };
        self.nesting -= 1;
        value
    }

    /// Walks an expression, and reads it.
    pub fn value(&mut self, expression: &'p Expression) -> Value<'p> {
        let value = self.evaluate(expression);
        self.read(value, expression)
    }

    pub fn number(&mut self, expression: &'p Expression) -> Linear {
        let value = self.value(expression);
        self.as_number(value)
    }

    fn as_number(&mut self, value: Value<'p>) -> Linear {
        if let Value::Number(number) = value { number } else { self.unknown_number(Source::Other) }
    }

    fn evaluate_other(&mut self, expression: &'p Expression) -> Value<'p> {
        match &expression.kind {
            ExpressionKind::Variable(variable) => self.variable(*variable),
            ExpressionKind::Function(function) => Value::Function(*function),
            ExpressionKind::This => match self.frames.last().and_then(|frame| frame.this.clone()) {
                Some(object) => Value::Pointer(object),
                None => self.unknown(Source::Other),
            },
            ExpressionKind::Member { object, field } => match self.object(object) {
                Value::Lvalue(place) => {
                    let member = place.then(Step::Field(field));
                    match self.stored.get(&member) {
                        Some(Some(reference @ Value::Lvalue(_))) => reference.clone(),
                        _ => Value::Lvalue(member),
                    }
                }
                other => self.unknown_like(&other),
            },
            ExpressionKind::Index { base, index } => {
                let (pointer, index) = (self.value(base), self.number(index));
                match self.offset(pointer, 1, &index) {
                    Value::Pointer(place) => Value::Lvalue(place),
                    other => other,
                }
            }
            ExpressionKind::Unary { operator, operand } => self.unary(expression, *operator, operand),
            ExpressionKind::Conditional { condition, then, otherwise } => {
                self.conditional(condition, [then, otherwise])
            }
            ExpressionKind::Cast { operand, .. } => self.cast(expression.ty, operand),
            ExpressionKind::Call(call) => self.call(expression, call, None),
            ExpressionKind::Statements(block) => {
                self.statement(block);
                self.unknown(Source::Other)
            }
            _ => {
                for operand in expression.operands() {
                    let value = self.evaluate(operand);
                    self.give_away(value, operand);
                }
                self.unknown(Source::Other)
            }
        }
    }

    /// Handles a value that goes where it is not followed, such as into a list in braces.
    fn give_away(&mut self, value: Value<'p>, at: &'p Expression) {
        if !is_number(self.program, at.ty) {
            self.lose(&value);
        }
        let value = self.read(value, at);
        self.lose(&value);
        if let Value::Function(function) = value {
            self.enter_blindly(function, at.location);
        }
    }

    pub fn variable(&mut self, id: VariableId) -> Value<'p> {
        if !self.places.contains_key(&id) {
            self.declare_lasting(id);
        }
        match self.places.get(&id).cloned().flatten() {
            Some(place) => Value::Lvalue(place),
            None => self.unknown(Source::Other),
        }
    }

    /// The object before a `.` or a `->`.
    pub fn object(&mut self, object: &'p Expression) -> Value<'p> {
        if !matches!(self.program[object.ty].kind, TypeKind::Pointer(_) | TypeKind::Array { .. }) {
            return self.evaluate(object);
        }
        match self.value(object) {
            Value::Pointer(place) => Value::Lvalue(place),
            other => other,
        }
    }

    fn unknown_like(&mut self, value: &Value) -> Value<'p> {
        self.unknown(self.source(value).unwrap_or(Source::Other))
    }

    /// Reads an lvalue, which `at` gave. An array gives a pointer to its first element.
    pub fn read(&mut self, value: Value<'p>, at: &Expression) -> Value<'p> {
        let Value::Lvalue(place) = value else { return value };
        let object = &self.trace[place.object];
        let variable = &self.program[object.variable];
        let (is_followed, is_port) = (object.is_followed && place.path.is_empty(), object.is_port);
        let is_parameter = variable.storage == Storage::Parameter && !is_port && place.path.is_empty();
        let kind = &self.program[referred(self.program, at.ty)].kind;
        if let TypeKind::Array { length, .. } = kind
            && !is_parameter
        {
            // `int data[1]` at the end of a struct, or `int data[]`, may be longer than it says.
            let length = if let Length::Fixed(length @ 1..) = length { Some(*length) } else { None };
            return Value::Pointer(place.then(Step::Element(Linear::of(0), length)));
        }
        self.access(&place, AccessKind::Read, at);
        if is_followed {
            return self.followed_value(place.object).cloned().unwrap_or_else(|| self.unknown(Source::Other));
        }
        match self.stored.get(&place).cloned().flatten() {
            Some(Value::Pointer(target)) => return Value::Pointer(self.anywhere_in(target)),
            Some(function @ Value::Function(_)) if self.program[variable.ty].is_const => return function,
            _ => {}
        }
        let index = place.indexes().filter_map(|index| self.trace.symbols.source(index)).max();
        let is_table = self.program[variable.ty].is_const || matches!(kind, TypeKind::Pointer(_));
        let source = match index {
            _ if is_port => Source::Input,
            Some(source) if is_table => source,
            Some(_) => Source::Input,
            None => Source::Other,
        };
        self.unknown(source)
    }

    /// Writes to an lvalue, which `at` gave.
    pub fn write(&mut self, target: &Value<'p>, value: Value<'p>, at: &Expression, is_update: bool) {
        if let Value::Lvalue(place) = target {
            if let Some(access) = self.access(place, AccessKind::Write, at) {
                access.is_update = is_update;
            }
            self.put(place, value, at.location);
        } else {
            self.lose(&value);
        }
    }

    /// Gives a place a value, without recording an access.
    pub fn put(&mut self, place: &Place<'p>, value: Value<'p>, at: Location) {
        if self.trace[place.object].is_followed && place.path.is_empty() {
            let value = self.convert(value, self.program[self.trace[place.object].variable].ty);
            self.set(place.object, value);
        } else if !matches!(value, Value::Number(_)) {
            self.lose(&value);
            if let Value::Function(function) = value {
                self.enter_blindly(function, at);
            }
            let is_only_one = self.stored.get(place).is_none_or(|old| old.as_ref() == Some(&value));
            self.stored.insert(place.clone(), is_only_one.then_some(value));
        }
    }

    fn operate(&mut self, expression: &'p Expression, operation: Operation<'p>) -> Value<'p> {
        match operation {
            Operation::Convert(operand) => {
                let value = self.value(operand);
                self.lose(&value);
                let number = Value::Number(self.as_number(value));
                self.convert(number, expression.ty)
            }
            Operation::Binary(BinaryOperator::Comma, left, right) => {
                self.evaluate(left);
                self.evaluate(right)
            }
            Operation::Binary(operator @ (BinaryOperator::And | BinaryOperator::Or), left, right) => {
                self.short_circuit(operator, left, right)
            }
            Operation::Binary(operator, left, right) => {
                let (left, right) = (self.value(left), self.value(right));
                self.binary(expression, operator, left, right)
            }
            Operation::Assign(None, target, value) => {
                let (value, lvalue) = (self.value(value), self.evaluate(target));
                self.write(&lvalue, value.clone(), target, false);
                self.convert(value, target.ty)
            }
            Operation::Assign(Some(operator), target, value) => {
                let right = self.value(value);
                self.update(expression, operator, target, right).1
            }
            Operation::Increment(target, by, gives_old) => {
                let (old, new) = self.update(expression, BinaryOperator::Add, target, Value::Number(Linear::of(by)));
                if gives_old { old } else { new }
            }
        }
    }

    /// Applies `target operator= right`, and gives the old value and the new.
    fn update(
        &mut self,
        expression: &'p Expression,
        operator: BinaryOperator,
        target: &'p Expression,
        right: Value<'p>,
    ) -> (Value<'p>, Value<'p>) {
        let lvalue = self.evaluate(target);
        let old = self.read(lvalue.clone(), target);
        let new = self.binary(expression, operator, old.clone(), right);
        self.write(&lvalue, new.clone(), target, true);
        (old, new)
    }

    fn binary(&mut self, at: &'p Expression, operator: BinaryOperator, left: Value<'p>, right: Value<'p>) -> Value<'p> {
        match (operator, left, right) {
            (BinaryOperator::Add, pointer @ Value::Pointer(_), Value::Number(by))
            | (BinaryOperator::Add, Value::Number(by), pointer @ Value::Pointer(_)) => self.offset(pointer, 1, &by),
            (BinaryOperator::Subtract, pointer @ Value::Pointer(_), Value::Number(by)) => self.offset(pointer, -1, &by),
            (_, Value::Number(left), Value::Number(right)) => {
                self.note_right_operand(at, operator, &right);
                let result = match integer_type(self.program, at.ty) {
                    Some(_) => self.trace.symbols.apply(operator, &left, &right),
                    None => self.trace.symbols.derive(operator, &left, &right),
                };
                self.convert(Value::Number(result), at.ty)
            }
            _ => self.unknown(Source::Other),
        }
    }

    fn note_right_operand(&mut self, at: &'p Expression, operator: BinaryOperator, right: &Linear) {
        use BinaryOperator::{Divide, Remainder, ShiftLeft, ShiftRight};
        if matches!(operator, Divide | Remainder | ShiftLeft | ShiftRight)
            && (!self.is_guarded || right.value().is_some())
            && let Some(range) = self.trace.symbols.range(right)
        {
            self.trace.right_operands.push((at, operator, range));
        }
    }

    /// `pointer + sign * by`.
    fn offset(&mut self, pointer: Value<'p>, sign: i128, by: &Linear) -> Value<'p> {
        let Value::Pointer(mut place) = pointer else { return self.unknown_like(&pointer) };
        if let Some(Step::Element(index, _)) = place.path.last_mut() {
            *index = index.plus(sign, by).unwrap_or_else(|| self.unknown_number(Source::Other));
        }
        Value::Pointer(place)
    }

    /// Converts a number to a type. Anything else stays as it is.
    pub fn convert(&mut self, value: Value<'p>, ty: TypeId) -> Value<'p> {
        let Value::Number(number) = &value else { return value };
        let Some((bits, is_signed)) = integer_type(self.program, ty) else {
            // It may be rounded, so it is no longer known as an integer.
            return Value::Number(match number.value() {
                Some(_) => self.unknown_number(Source::Input),
                None => self.trace.symbols.derive(BinaryOperator::Comma, number, &Linear::of(0)),
            });
        };
        if !(1..120).contains(&bits) {
            return value;
        }
        let (size, least) = (1 << bits, if is_signed { -(1 << (bits - 1)) } else { 0 });
        let fits = match self.trace.symbols.range(number) {
            Some((low, high)) => least <= low && high < least + size,
            None => bits >= 32,
        };
        Value::Number(match number.value() {
            _ if fits => return value,
            Some(constant) if matches!(self.program[ty].kind, TypeKind::Bool) => Linear::of((constant != 0).into()),
            Some(constant) => Linear::of(constant.wrapping_sub(least).rem_euclid(size) + least),
            None => self.trace.symbols.derive(BinaryOperator::Comma, number, &Linear::of(size)),
        })
    }

    fn unary(&mut self, at: &'p Expression, operator: UnaryOperator, operand: &'p Expression) -> Value<'p> {
        let constant = |value| Value::Number(Linear::of(value));
        if operator == UnaryOperator::AddressOf {
            let value = self.evaluate(operand);
            let Value::Lvalue(mut place) = value else { return value };
            // From `&a[0][0]`, code commonly goes on into the next rows.
            if let [.., Step::Element(..), Step::Element(_, length)] = &mut place.path[..] {
                *length = None;
            }
            return Value::Pointer(place);
        }
        match (operator, self.value(operand)) {
            (UnaryOperator::Dereference, Value::Pointer(place)) => Value::Lvalue(place),
            (UnaryOperator::Negate, value) => self.binary(at, BinaryOperator::Subtract, constant(0), value),
            (UnaryOperator::Not, value) => self.binary(at, BinaryOperator::Equal, constant(0), value),
            (UnaryOperator::Complement, value) => self.binary(at, BinaryOperator::Subtract, constant(-1), value),
            (_, value) => value,
        }
    }

    fn cast(&mut self, to: TypeId, operand: &'p Expression) -> Value<'p> {
        let TypeKind::Pointer(pointee) = self.program[to].kind else { return self.evaluate(operand) };
        let same_size = match self.program[operand.ty].kind {
            TypeKind::Pointer(from) | TypeKind::Array { element: from, .. } => {
                self.program[from].size == self.program[pointee].size
            }
            _ => false,
        };
        match self.value(operand) {
            Value::Pointer(place) if !same_size => {
                let mut place = self.anywhere_in(place);
                if let Some(Step::Element(_, length)) = place.path.last_mut() {
                    *length = None;
                }
                Value::Pointer(place)
            }
            other => other,
        }
    }

    fn short_circuit(&mut self, operator: BinaryOperator, left: &'p Expression, right: &'p Expression) -> Value<'p> {
        let decides =
            |number: &Linear| number.value().is_some_and(|known| (known != 0) == (operator == BinaryOperator::Or));
        let (first, mut second) = (self.number(left), Linear::of(0));
        let decided = Value::Number(Linear::of((operator == BinaryOperator::Or).into()));
        match self.trace.symbols.source(&first) {
            None if decides(&first) => return decided,
            None => return Value::Number(self.truth(right)),
            Some(source) => self.branch(source, 2, |walker, arm| {
                if arm == 0 {
                    second = walker.number(right);
                }
                Flow::Next
            }),
        };
        if decides(&second) { decided } else { Value::Number(self.trace.symbols.derive(operator, &first, &second)) }
    }

    /// 1 if an expression is true, and 0 if it is false.
    fn truth(&mut self, expression: &'p Expression) -> Linear {
        let number = self.number(expression);
        self.trace.symbols.apply(BinaryOperator::NotEqual, &number, &Linear::of(0))
    }

    fn conditional(&mut self, condition: &'p Expression, arms: [&'p Expression; 2]) -> Value<'p> {
        let condition = self.number(condition);
        let Some(source) = self.trace.symbols.source(&condition) else {
            return self.evaluate(arms[usize::from(condition.constant == 0)]);
        };
        let mut values = Vec::new();
        self.branch(source, 2, |walker, arm| {
            let value = walker.evaluate(arms[arm]);
            if !is_number(walker.program, arms[arm].ty) {
                walker.lose(&value);
            }
            values.push(walker.read(value, arms[arm]));
            Flow::Next
        });
        // The least of a variable and a constant has a bound that Vitis can use.
        let has_constant = values.iter().any(|value| matches!(value, Value::Number(number) if number.terms.is_empty()));
        self.merge(if has_constant { Source::Other } else { source }, values)
    }
}
