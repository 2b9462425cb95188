//! Integers that are only partly known, such as `4 * i + n - 1`.

use std::collections::HashMap;
use std::ops::Index;

use crate::front::{BinaryOperator, BinaryOperator as B};

/// A position among the [`Symbols`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SymbolId(usize);

/// An unknown value.
#[derive(Clone, Copy, Debug)]
pub struct Symbol {
    pub kind: SymbolKind,
    pub source: Source,
    /// It changes with the iterations of this many loops, counted from the outermost.
    pub depth: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SymbolKind {
    /// The number of a loop's iteration, from 0. It has the trip count, if every iteration is sure to run.
    Iteration(Option<i128>),
    /// An iteration's number times an unknown that the loop does not change.
    Stride,
    Other,
}

/// What an unknown depends on. Of two sources, a result has the greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    /// Only the kernel's arguments and data, so no compiler can know it.
    Input,
    /// A loop's counter or something that was not followed, so Vitis may know more of it than we do.
    Other,
}

pub type Linear = crate::linear::Linear<SymbolId>;

/// All the unknowns of a trace.
#[derive(Debug, Default)]
pub struct Symbols {
    all: Vec<Symbol>,
    /// The same operation on the same operands gives the same unknown, so `n / 16` equals `n / 16`.
    derived: HashMap<(u8, Linear, Linear), Linear>,
}

impl Index<SymbolId> for Symbols {
    type Output = Symbol;

    fn index(&self, id: SymbolId) -> &Symbol {
        &self.all[id.0]
    }
}

impl Symbols {
    pub fn add(&mut self, kind: SymbolKind, source: Source, depth: usize) -> Linear {
        self.all.push(Symbol { kind, source, depth });
        Linear { constant: 0, terms: vec![(SymbolId(self.all.len() - 1), 1)] }
    }

    /// What a number depends on. A constant depends on nothing.
    pub fn source(&self, number: &Linear) -> Option<Source> {
        number.terms.iter().map(|term| self[term.0].source).max()
    }

    pub fn depth(&self, number: &Linear) -> usize {
        number.terms.iter().map(|term| self[term.0].depth).max().unwrap_or(0)
    }

    /// The least and the greatest value, if the number is sure to take both.
    pub fn range(&self, number: &Linear) -> Option<(i128, i128)> {
        number.terms.iter().try_fold((number.constant, number.constant), |(least, greatest), &(symbol, factor)| {
            let SymbolKind::Iteration(Some(count)) = self[symbol].kind else { return None };
            let last = factor.checked_mul(count - 1)?;
            Some((least.checked_add(last.min(0))?, greatest.checked_add(last.max(0))?))
        })
    }

    /// The result of an operator on integers.
    pub fn apply(&mut self, operator: BinaryOperator, left: &Linear, right: &Linear) -> Linear {
        exact(operator, left, right).unwrap_or_else(|| self.derive(operator, left, right))
    }

    /// An unknown that stands for the result of an operator.
    pub fn derive(&mut self, operator: BinaryOperator, left: &Linear, right: &Linear) -> Linear {
        let key = (operator as u8, left.clone(), right.clone());
        if let Some(known) = self.derived.get(&key) {
            return known.clone();
        }
        let (outer, inner) = if self.depth(left) < self.depth(right) { (left, right) } else { (right, left) };
        let depth = self.depth(inner);
        let counts = |term: &(SymbolId, i128)| {
            matches!(self[term.0].kind, SymbolKind::Iteration(_)) && self[term.0].depth == depth
        };
        let is_stride =
            operator == BinaryOperator::Multiply && self.depth(outer) == 0 && inner.terms.iter().any(counts);
        // Data decides a test such as `sample > best`, whatever `best` is.
        let is_data = |side| self.source(side) == Some(Source::Input) && depth > 0 && self.depth(side) == depth;
        let has_counter = left.terms.iter().chain(&right.terms).any(|term| self[term.0].kind != SymbolKind::Other);
        let is_ordering = matches!(operator, B::Less | B::LessOrEqual | B::Greater | B::GreaterOrEqual);
        let source = if is_ordering && !has_counter && (is_data(left) || is_data(right)) {
            Source::Input
        } else {
            self.source(left).max(self.source(right)).unwrap_or(Source::Other)
        };
        let result = self.add(if is_stride { SymbolKind::Stride } else { SymbolKind::Other }, source, depth);
        self.derived.insert(key, result.clone());
        result
    }
}

/// The result of an operator, if it needs no new unknown.
fn exact(operator: BinaryOperator, left: &Linear, right: &Linear) -> Option<Linear> {
    let compare = |holds: fn(&i128, &i128) -> bool| {
        let difference = left.plus(-1, right)?.value()?;
        Some(Linear::of(holds(&difference, &0).into()))
    };
    let shift = || u32::try_from(right.value()?).ok().filter(|&count| count < 127);
    match operator {
        B::Add => left.plus(1, right),
        B::Subtract => left.plus(-1, right),
        B::Multiply => match left.value() {
            Some(factor) => Linear::of(0).plus(factor, right),
            None => Linear::of(0).plus(right.value()?, left),
        },
        B::ShiftLeft => Linear::of(0).plus(1 << shift()?, left),
        B::ShiftRight => Some(Linear::of(left.value()? >> shift()?)),
        B::Divide if right.value() == Some(1) => Some(left.clone()),
        B::Divide => left.value()?.checked_div(right.value()?).map(Linear::of),
        B::Remainder if right.value() == Some(1) => Some(Linear::of(0)),
        B::Remainder => left.value()?.checked_rem(right.value()?).map(Linear::of),
        B::BitAnd => Some(Linear::of(left.value()? & right.value()?)),
        B::BitOr => Some(Linear::of(left.value()? | right.value()?)),
        B::BitXor => Some(Linear::of(left.value()? ^ right.value()?)),
        B::Equal => compare(i128::eq),
        B::NotEqual => compare(i128::ne),
        B::Less => compare(i128::lt),
        B::LessOrEqual => compare(i128::le),
        B::Greater => compare(i128::gt),
        B::GreaterOrEqual => compare(i128::ge),
        B::And | B::Or | B::Comma => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sums_of_counters_have_ranges_and_equal_quotients_are_equal() {
        let mut symbols = Symbols::default();
        let i = symbols.add(SymbolKind::Iteration(Some(8)), Source::Other, 1);
        let n = symbols.add(SymbolKind::Other, Source::Input, 0);
        assert_eq!(symbols.range(&Linear::of(10).plus(-2, &i).unwrap()), Some((-4, 10)));
        assert_eq!(symbols.range(&n), None);

        let [first, second] = [(); 2].map(|()| symbols.apply(BinaryOperator::Divide, &n, &Linear::of(16)));
        assert_eq!(symbols.apply(BinaryOperator::Equal, &first, &second).value(), Some(1));
        assert_eq!(symbols.source(&first), Some(Source::Input));
    }

    #[test]
    fn an_overflow_gives_an_unknown() {
        let huge = Linear::of(i128::MAX);
        assert_eq!(Symbols::default().apply(BinaryOperator::Multiply, &huge, &huge).value(), None);
    }
}
