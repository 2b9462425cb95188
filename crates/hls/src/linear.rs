//! Integers that are only partly known, such as `4 * i + n - 1`.

/// A constant plus multiples of unknowns.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Linear<Symbol> {
    pub constant: i128,
    /// In the order of the symbols, with no factor of 0.
    pub terms: Vec<(Symbol, i128)>,
}

impl<Symbol> Default for Linear<Symbol> {
    fn default() -> Self {
        Self { constant: 0, terms: Vec::new() }
    }
}

impl<Symbol: Copy + Ord> Linear<Symbol> {
    pub fn of(constant: i128) -> Self {
        Self { constant, terms: Vec::new() }
    }

    pub fn value(&self) -> Option<i128> {
        self.terms.is_empty().then_some(self.constant)
    }

    pub fn factor_of(&self, symbol: Symbol) -> i128 {
        self.terms.iter().find(|term| term.0 == symbol).map_or(0, |term| term.1)
    }

    /// `self + factor * other`, unless that overflows.
    pub fn plus(&self, factor: i128, other: &Self) -> Option<Self> {
        let mut terms = self.terms.clone();
        for &(symbol, times) in &other.terms {
            let added = times.checked_mul(factor)?;
            match terms.binary_search_by_key(&symbol, |term| term.0) {
                Ok(at) => terms[at].1 = terms[at].1.checked_add(added)?,
                Err(at) => terms.insert(at, (symbol, added)),
            }
        }
        terms.retain(|term| term.1 != 0);
        Some(Self { constant: self.constant.checked_add(other.constant.checked_mul(factor)?)?, terms })
    }

    /// `self - other`, if that is a constant.
    pub fn distance_from(&self, other: &Self) -> Option<i128> {
        if self.terms == other.terms { self.constant.checked_sub(other.constant) } else { None }
    }
}
