//! Decides from a picture of the compute units whether a launch can ever go on.

use std::collections::BTreeSet;

/// One compute unit at one moment.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Seen {
    /// Whether any of its threads is doing something.
    pub is_active: bool,
    /// Whether the host could yet set it going.
    pub is_idle: bool,
    /// Whether it looks at its streams without blocking, so that it may be counting down to something.
    pub is_polling: bool,
    /// The units at the other end of the links that it waits on.
    pub waits_for: Vec<usize>,
    /// The links that it waits on which are full and may grow.
    pub could_grow: Vec<usize>,
    /// Changes whenever it, or one of its links, does anything.
    pub progress: u64,
}

/// A unit that waits, with all the units that could end its wait, none of which is active.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Stall {
    pub units: BTreeSet<usize>,
    /// Two pictures are taken at different times, so only one that is seen again is true.
    pub progress: u64,
    /// Whether nothing can end it, not even the host.
    pub is_certain: bool,
    /// The links whose depth may be all that is wrong, since hardware would run stages side by side.
    pub could_grow: Vec<usize>,
}

pub(super) fn stall(seen: &[Seen], victim: usize) -> Option<Stall> {
    let (mut units, mut next) = (BTreeSet::new(), vec![victim]);
    while let Some(unit) = next.pop() {
        if seen[unit].is_active {
            return None;
        }
        if units.insert(unit) {
            next.extend(&seen[unit].waits_for);
        }
    }
    let involved = || units.iter().map(|&unit| &seen[unit]);
    let needs_host = involved().any(|unit| unit.is_idle);
    Some(Stall {
        progress: involved().fold(0, |sum, unit| sum.wrapping_add(unit.progress)),
        is_certain: !needs_host && !involved().any(|unit| unit.is_polling),
        could_grow: involved().filter(|_| !needs_host).flat_map(|unit| unit.could_grow.clone()).collect(),
        units,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn waiting_for(unit: usize) -> Seen {
        Seen { waits_for: vec![unit], could_grow: vec![unit], ..Seen::default() }
    }

    #[test]
    fn a_cycle_is_certain_whatever_else_runs() {
        let found = stall(&[waiting_for(1), waiting_for(0), Seen { is_active: true, ..Seen::default() }], 0).unwrap();
        assert_eq!((found.units, found.is_certain, found.could_grow), ([0, 1].into(), true, vec![1, 0]));
    }

    #[test]
    fn a_chain_is_judged_by_its_far_end() {
        let ending_in = |last: Seen| stall(&[waiting_for(1), waiting_for(2), last], 0);
        assert_eq!(ending_in(Seen { is_active: true, ..Seen::default() }), None);
        let unlaunched = ending_in(Seen { is_idle: true, ..Seen::default() }).unwrap();
        assert!(!unlaunched.is_certain && unlaunched.could_grow.is_empty());
        assert!(!ending_in(Seen { is_polling: true, ..Seen::default() }).unwrap().is_certain);
    }
}
