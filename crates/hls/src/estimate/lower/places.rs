//! Variables, and reading and writing values of any type in them.

use super::facts::{ObjectId, ObjectKey};
use super::state::{Lowering, Object, Operand, Place, Step};
use super::types::{self, Shape};
use crate::estimate::graph::{Op, Value, Width};
use crate::front::{Expression, Storage, TypeId, TypeKind, VariableId};

/// The most elements of an array that are copied one by one.
const MAX_COPIED: u64 = 1 << 16;
/// Marks the wires that put some bits into a number. Their operands are the number, the bits, the lowest position and
/// the count.
const INSERTION: u64 = u64::MAX;

impl<'p> Lowering<'_, 'p> {
    pub fn new_object(&mut self, key: ObjectKey) -> Place<'p> {
        let id = ObjectId(self.facts.objects.number((self.context, key)));
        let variable = if let ObjectKey::Variable(variable) = key { Some(variable) } else { None };
        let object = Object { variable, level: self.level(), call_depth: self.call_depth, ..Object::default() };
        self.objects.insert(id, object);
        Place::whole(id)
    }

    pub fn temporary(&mut self, site: &Expression) -> Place<'p> {
        self.new_object(ObjectKey::Temporary(std::ptr::from_ref(site).addr()))
    }

    /// Makes a variable that keeps its value from before the launch.
    pub fn lasting_object(&mut self, variable: VariableId) -> Place<'p> {
        let id = ObjectId(self.facts.objects.number((0, ObjectKey::Variable(variable))));
        self.objects.entry(id).or_insert(Object { variable: Some(variable), is_lasting: true, ..Object::default() });
        Place::whole(id)
    }

    pub fn variable(&mut self, variable: VariableId) -> Place<'p> {
        match (self.bindings.get(&variable), self.program[variable].storage) {
            (Some(place), Storage::Local | Storage::Parameter) => place.clone(),
            _ => self.lasting_object(variable),
        }
    }

    /// Each part of a value, with its type. It is `None` for a single value.
    pub fn parts(&mut self, ty: TypeId) -> Option<Vec<(Step<'p>, TypeId)>> {
        let mut index = |position: u64| self.graph.integer(position.into());
        Some(match types::shape(self.program, ty) {
            Shape::Single => return None,
            Shape::Array(element, length) => {
                (0..length.unwrap_or(0).min(MAX_COPIED)).map(|at| (Step::Element(index(at), length), element)).collect()
            }
            Shape::Lanes(element, length) => (0..length).map(|at| (Step::Lane(index(at), length), element)).collect(),
            Shape::Fields(fields) => fields.into_iter().map(|(name, ty)| (Step::Field(name), ty)).collect(),
        })
    }

    /// Reads an operand if it is a place. An array gives a pointer to its first element.
    pub fn read(&mut self, operand: Operand<'p>, ty: TypeId) -> Operand<'p> {
        match (operand, &self.program[ty].kind) {
            (Operand::Place(place), TypeKind::Array { .. }) => Operand::Pointer(self.first_element(place, ty)),
            (Operand::Place(place), _) => self.load(&place, ty),
            (Operand::Bits(whole, width, positions), _) => Operand::Number(self.read_bits(*whole, width, &positions)),
            (other, _) => other,
        }
    }

    pub fn first_element(&mut self, array: Place<'p>, ty: TypeId) -> Place<'p> {
        let zero = self.graph.integer(0);
        match types::shape(self.program, ty) {
            Shape::Array(_, length) => array.then(Step::Element(zero, length)),
            Shape::Lanes(_, length) => array.then(Step::Lane(zero, length)),
            _ => array,
        }
    }

    /// The place `count` elements further on.
    pub fn advance(&mut self, mut place: Place<'p>, count: Value) -> Place<'p> {
        if let Some(Step::Element(index, _) | Step::Lane(index, _)) = place.path.last_mut() {
            *index = self.graph.binary(Op::Add, *index, count, Width::INDEX);
        }
        place
    }

    pub fn load(&mut self, place: &Place<'p>, ty: TypeId) -> Operand<'p> {
        match self.parts(ty) {
            _ if self.is_cut_short() => self.nothing(),
            None => self.load_single(place, types::width(self.program, ty)),
            Some(parts) => {
                Operand::Parts(parts.into_iter().map(|(step, ty)| self.load(&place.clone().then(step), ty)).collect())
            }
        }
    }

    pub fn store(&mut self, place: &Place<'p>, ty: TypeId, value: Operand<'p>) {
        let Some(parts) = self.parts(ty) else {
            return self.store_single(place, types::width(self.program, ty), value);
        };
        let values = self.split(value, &parts);
        for ((step, ty), value) in parts.into_iter().zip(values) {
            if !self.is_cut_short() {
                self.store(&place.clone().then(step), ty, value);
            }
        }
    }

    /// The value of each part. A single value is taken to hold them all, as an item of a stream does.
    pub fn split(&mut self, value: Operand<'p>, parts: &[(Step<'p>, TypeId)]) -> Vec<Operand<'p>> {
        if let Operand::Parts(mut given) = value {
            given.resize(parts.len(), self.nothing());
            return given;
        }
        let whole = self.number_of(value);
        let part = |(position, &(_, ty)): (u64, &(Step, TypeId))| match self.graph.integer_of(whole) {
            Some(_) => whole,
            None => self.graph.opaque(Op::Wire(position), vec![whole], types::width(self.program, ty)),
        };
        (1..).zip(parts).map(part).map(Operand::Number).collect()
    }

    pub fn write(&mut self, target: &Operand<'p>, ty: TypeId, value: Operand<'p>) {
        match target {
            Operand::Place(place) => self.store(place, ty, value),
            Operand::Bits(whole, width, positions) => {
                let Operand::Place(place) = &**whole else { return };
                let old = self.load_single(place, *width);
                let (old, mut new) = (self.number_of(old), self.number_of(value));
                if let Some(&position) = positions.iter().find(|&&position| !self.graph.is_constant(position)) {
                    new = self.graph.opaque(Op::ShiftLeft, vec![new, position], *width);
                }
                let joined = self.replace_bits(old, new, positions, *width);
                self.store_single(place, *width, Operand::Number(joined));
            }
            // Each part of a concatenation gets some of the bits.
            Operand::Parts(targets) => {
                let whole = self.number_of(value);
                for (position, target) in (1..).zip(targets) {
                    let part = self.graph.opaque(Op::Wire(position), vec![whole], types::width(self.program, ty));
                    self.write(target, ty, Operand::Number(part));
                }
            }
            _ => {}
        }
    }

    /// One value that stands for all of an operand that has been read.
    pub fn number_of(&mut self, operand: Operand<'p>) -> Value {
        match operand {
            Operand::Number(value) => value,
            Operand::Parts(parts) => {
                let parts: Vec<Value> = parts.into_iter().map(|part| self.number_of(part)).collect();
                let bits = parts.iter().fold(0, |bits, &part| self.graph[part].width.bits.saturating_add(bits));
                self.graph.opaque(Op::Wire(0), parts, Width::plain(bits))
            }
            Operand::Pointer(place) => match place.path.last() {
                Some(Step::Element(index, _) | Step::Lane(index, _)) => *index,
                _ => self.graph.integer(0),
            },
            Operand::Place(place) => {
                let held = self.load_single(&place, Width::plain(32));
                self.number_of(held)
            }
            Operand::Bits(whole, width, positions) => self.read_bits(*whole, width, &positions),
            Operand::Function(_) => self.graph.integer(1),
        }
    }

    /// The lowest position and the number of bits, if `positions` are those of one bit or of a range of fixed length.
    fn bit_range(&self, positions: &[Value]) -> Option<(Value, u32)> {
        match *positions {
            [only] => Some((only, 1)),
            [high, low] => {
                let distance = self.graph.linear(high).distance_from(&self.graph.linear(low))?;
                Some((low, u32::try_from(distance.unsigned_abs()).ok()?.checked_add(1)?))
            }
            _ => None,
        }
    }

    fn read_bits(&mut self, whole: Operand<'p>, width: Width, positions: &[Value]) -> Value {
        let whole = if let Operand::Place(place) = &whole { self.load_single(place, width) } else { whole };
        let whole = self.number_of(whole);
        let (low, bits) = match (self.bit_range(positions), positions.last()) {
            (Some(range), _) => range,
            (None, Some(&low)) => (low, width.bits),
            (None, None) => return whole,
        };
        let mut source = whole;
        // Bits that were set one range at a time come straight from what was put there.
        while let (Op::Wire(INSERTION), &[old, new, at, count]) =
            (self.graph[source].op, &self.graph[source].operands[..])
            && let [Some(low), Some(at), Some(count)] = [low, at, count].map(|value| self.graph.integer_of(value))
        {
            if (low, i128::from(bits)) == (at, count) {
                return self.graph.resize(new, Width { bits, is_signed: Some(false) });
            } else if low < at + count && at < low + i128::from(bits) {
                break;
            }
            source = old;
        }
        let shifted = self.graph.binary(Op::ShiftRight, source, low, self.graph[source].width);
        self.graph.resize(shifted, Width { bits, is_signed: Some(false) })
    }

    fn replace_bits(&mut self, old: Value, new: Value, positions: &[Value], width: Width) -> Value {
        let Some((low, bits)) = self.bit_range(positions) else {
            return if positions.is_empty() { new } else { self.graph.opaque(Op::Or, vec![old, new], width) };
        };
        if bits >= width.bits {
            return self.graph.resize(new, width);
        }
        let count = self.graph.integer(bits.into());
        self.graph.opaque(Op::Wire(INSERTION), vec![old, new, low, count], width)
    }
}
