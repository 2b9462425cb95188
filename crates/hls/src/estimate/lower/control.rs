//! Branches and jumps. Both sides of a branch are followed, and each register that they leave different gets a selection.
//!
//! The closures here give whether the code that they follow can reach its end.

use std::collections::{BTreeSet, HashMap};

use super::facts::Register;
use super::state::{Held, Jump, JumpTarget, Lowering, Step};
use crate::estimate::graph::{Op, Value, Width};
use crate::estimate::hardware::{Guard, Item};

/// What some registers hold. `None` is for one that has not been written.
pub type Changes<'p> = HashMap<Register, Option<Held<'p>>>;

/// One side of a branch, after it has been followed and undone.
struct Arm<'p> {
    reaches_end: bool,
    changes: Changes<'p>,
    /// The conditions under which none of its jumps is taken.
    guard: Guard,
}

impl<'p> Lowering<'_, 'p> {
    pub fn branch(
        &mut self,
        condition: Value,
        then: impl FnOnce(&mut Self) -> bool,
        otherwise: impl FnOnce(&mut Self) -> bool,
    ) -> bool {
        let condition = self.graph.truth(condition);
        if let Some(known) = self.graph.integer_of(condition) {
            return if known == 0 { otherwise(self) } else { then(self) };
        }
        let (plain, holds) = match self.graph[condition].op {
            Op::Not => (self.graph[condition].operands[0], false),
            _ => (condition, true),
        };
        let location = self.graph.location;
        let (then_items, then) = self.gather(|lowering| lowering.arm((plain, holds), then));
        let (other_items, otherwise) = self.gather(|lowering| lowering.arm((plain, !holds), otherwise));
        self.graph.location = location;
        if then_items.iter().chain(&other_items).any(|item| !item.parts().is_empty()) {
            self.items.push(Item::Branch(plain, [then_items, other_items]));
        } else {
            self.items.extend(then_items.into_iter().chain(other_items));
        }
        let (taken, side) = match (then.reaches_end, otherwise.reaches_end) {
            (false, false) => return false,
            (true, false) => (then, holds),
            (false, true) => (otherwise, !holds),
            (true, true) => {
                if !then.guard.is_empty() || !otherwise.guard.is_empty() {
                    let [one, other] = [&then.guard, &otherwise.guard].map(|guard| self.all_of(guard));
                    let goes_on = self.graph.select(condition, one, other);
                    self.guard.push((goes_on, true));
                }
                let merged = self.merge(condition, &then.changes, &otherwise.changes);
                self.apply(merged);
                return true;
            }
        };
        self.guard.push((plain, side));
        self.guard.extend(taken.guard);
        self.apply(taken.changes);
        true
    }

    fn arm(&mut self, condition: (Value, bool), follow: impl FnOnce(&mut Self) -> bool) -> Arm<'p> {
        let (journal_length, guard_length) = (self.journal.len(), self.guard.len());
        self.guard.push(condition);
        let reaches_end = follow(self);
        let guard = self.guard.split_off(guard_length + 1);
        self.guard.pop();
        Arm { reaches_end, changes: self.undo(journal_length), guard }
    }

    /// Whether a guard has more conditions than that the loop around it has not ended.
    pub fn may_skip(&self, guard: &[(Value, bool)]) -> bool {
        let exits =
            self.jump_targets.iter().rfind(|target| target.ends_rolled_loop).map_or(&[][..], |target| &target.jumps);
        let is_exit = |condition: Value| {
            exits.iter().any(|exit| exit.0 == condition || self.graph[exit.0].operands.contains(&condition))
        };
        !guard.iter().all(|one| is_exit(one.0))
    }

    pub fn all_of(&mut self, guard: &[(Value, bool)]) -> Value {
        let always = self.graph.integer(1);
        guard.iter().fold(always, |all, &(condition, holds)| {
            let one = if holds { condition } else { self.graph.not(condition) };
            self.graph.binary(Op::And, all, one, Width::BOOL)
        })
    }

    pub fn changes_since(&mut self, journal_length: usize) -> Changes<'p> {
        self.steps += (self.journal.len() - journal_length) / 4;
        let changed = self.journal[journal_length..].iter();
        changed.map(|&(register, _)| (register, self.registers.get(&register).cloned())).collect()
    }

    /// Takes back the writes since the journal had this length, and gives what they had made.
    pub fn undo(&mut self, journal_length: usize) -> Changes<'p> {
        let changes = self.changes_since(journal_length);
        for (register, old) in self.journal.split_off(journal_length).into_iter().rev() {
            self.restore_register(register, old);
        }
        changes
    }

    fn apply(&mut self, changes: Changes<'p>) {
        for (register, held) in changes {
            self.set_register(register, held);
        }
    }

    /// Chooses between two sets of changes to the present registers.
    fn merge(&mut self, condition: Value, then: &Changes<'p>, otherwise: &Changes<'p>) -> Changes<'p> {
        let mut merged = Changes::new();
        for &register in then.keys().chain(otherwise.keys()).collect::<BTreeSet<_>>() {
            let side = |changes: &Changes<'p>| {
                changes.get(&register).map_or(self.registers.get(&register), Option::as_ref).cloned()
            };
            let is_lasting = self.object_of(register).is_some_and(|object| object.is_lasting);
            let held = match (side(then), side(otherwise)) {
                (Some(one), Some(other)) => Some(self.choose(condition, one, other)),
                (Some(one), None) | (None, Some(one)) if is_lasting => {
                    let first = self.first_value(register, self.graph[one.value].width);
                    Some(self.choose(condition, one, first))
                }
                (one, other) => one.or(other),
            };
            merged.insert(register, held);
        }
        merged
    }

    pub fn choose(&mut self, condition: Value, one: Held<'p>, other: Held<'p>) -> Held<'p> {
        let value = self.graph.select(condition, one.value, other.value);
        let (Some(mut pointee), Some(second)) = (one.pointee.clone(), &other.pointee) else {
            return Held { value, pointee: one.pointee.or(other.pointee) };
        };
        if pointee.object != second.object {
            self.unknown(self.graph.location, "a pointer is chosen between different arrays");
        }
        for (step, other) in std::rc::Rc::make_mut(&mut pointee).path.iter_mut().zip(&second.path) {
            if let (Step::Element(index, _), Step::Element(other, _)) = (step, other) {
                *index = self.graph.select(condition, *index, *other);
            }
        }
        Held { value, pointee: Some(pointee) }
    }

    /// Follows code whose jumps of this kind lead to its end. Gives the target, with those jumps in it.
    pub fn with_jump_target(
        &mut self,
        kind: Jump,
        ends_rolled_loop: bool,
        follow: impl FnOnce(&mut Self) -> bool,
    ) -> (JumpTarget<'p>, bool) {
        let (journal_length, guard_length) = (self.journal.len(), self.guard.len());
        let (jumps, passing) = (Vec::new(), Vec::new());
        self.jump_targets.push(JumpTarget { kind, journal_length, guard_length, jumps, passing, ends_rolled_loop });
        let position = self.jump_targets.len() - 1;
        let reaches_end = follow(self);
        (self.jump_targets.remove(position), reaches_end)
    }

    /// Follows such code, and joins the ways to its end.
    pub fn until_jump(&mut self, kind: Jump, follow: impl FnOnce(&mut Self) -> bool) -> bool {
        let (mut target, reaches_end) = self.with_jump_target(kind, false, follow);
        if target.jumps.is_empty() {
            return reaches_end;
        }
        self.guard.truncate(target.guard_length);
        self.guard.extend(target.passing.iter().map(|&condition| (condition, false)));
        let mut merged = self.undo(target.journal_length);
        if !reaches_end && let Some((_, last)) = target.jumps.pop() {
            merged = last;
        }
        for (condition, changes) in target.jumps.iter().rev() {
            if !self.is_cut_short() {
                merged = self.merge(*condition, changes, &merged);
            }
        }
        self.apply(merged);
        true
    }

    /// A jump cannot leave a loop that is not unrolled, so a `return` there is a `break`. The loop then returns.
    pub fn jump(&mut self, kind: Jump) {
        let is_its_target = |target: &JumpTarget| target.kind == kind || target.ends_rolled_loop;
        let Some(position) = self.jump_targets.iter().rposition(is_its_target) else { return };
        let JumpTarget { journal_length, guard_length, .. } = self.jump_targets[position];
        let guard = self.guard.get(guard_length..).unwrap_or_default().to_vec();
        self.steps += guard.len();
        let (condition, changes) = (self.all_of(&guard), self.changes_since(journal_length));
        self.jump_targets[position].jumps.push((condition, changes));
        self.jump_targets[position + 1..].iter_mut().for_each(|passed| passed.passing.push(condition));
    }
}
