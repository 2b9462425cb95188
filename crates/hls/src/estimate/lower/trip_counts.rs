//! How many iterations a loop has.

use std::collections::HashMap;

use super::pragmas::option;
use crate::estimate::graph::{Graph, Linear, Op, Range, Value};
use crate::estimate::hardware::{Carried, LoopPragmas};

/// Stands for the last iteration of a loop whose count is not known.
pub const UNBOUNDED: i128 = 1 << 30;
/// A greatest count that is only the limit of a wide type says nothing.
const MAX_FROM_A_RANGE: i128 = 1 << 24;
/// The most iterations that are tried one by one, for a counter such as `step *= 2`.
const MAX_TRIED: u64 = 512;

/// The ways in which a loop can end.
pub struct Ending<'a> {
    pub condition: Option<Value>,
    pub is_tested_last: bool,
    pub exits: &'a [Value],
    pub may_end_early: bool,
}

/// A sum that is positive as long as a comparison holds. For `!=`, its sign is chosen so that it falls with `iteration`.
fn margin(graph: &Graph, condition: Value, iteration: Option<Value>) -> Option<Linear> {
    let is_negated = graph[condition].op == Op::Not;
    let test = &graph[if is_negated { graph[condition].operands[0] } else { condition }];
    let &[left, right] = &test.operands[..] else { return None };
    let difference = graph.linear(right).plus(-1, &graph.linear(left))?;
    match (test.op, is_negated) {
        (Op::Less, false) => Some(difference),
        (Op::Less, true) => Linear::of(1).plus(-1, &difference),
        (Op::Equal, true) => Linear::of(0).plus(-difference.factor_of(iteration?).signum(), &difference),
        _ => None,
    }
}

/// The least and the greatest number of iterations in which a condition holds.
pub fn of_condition(graph: &Graph, condition: Value, iteration: Value) -> Option<Range> {
    if graph.integer_of(condition) == Some(0) {
        return Some((0, 0));
    }
    if let (Op::And, &[left, right]) = (graph[condition].op, &graph[condition].operands[..]) {
        return match [left, right].map(|part| of_condition(graph, part, iteration)) {
            [Some(one), Some(other)] => Some((one.0.min(other.0), one.1.min(other.1))),
            [one, other] => one.or(other).map(|count| (0, count.1)),
        };
    }
    let mut margin = margin(graph, condition, Some(iteration))?;
    let step = -margin.factor_of(iteration);
    margin.terms.retain(|term| term.0 != iteration);
    if step <= 0 || margin.terms.iter().any(|term| graph[term.0].level >= graph[iteration].level) {
        return None;
    }
    let (least, greatest) = graph.range_of(&margin)?;
    // A counter that steps past the value that `!=` waits for goes on.
    let is_inequality = graph[condition].op == Op::Not && graph[graph[condition].operands[0]].op == Op::Equal;
    if is_inequality && least == greatest && (least < 0 || least % step != 0) {
        return None;
    }
    let count = |distance: i128| (distance.max(0).saturating_add(step - 1)) / step;
    (least == greatest || greatest < MAX_FROM_A_RANGE).then(|| (count(least), count(greatest)))
}

/// Whether a partly unrolled loop is sure to end after a whole iteration, as one to `n / 16 * 16` in steps of 16 is.
pub fn has_no_remainder(graph: &Graph, condition: Value, iteration: Value) -> bool {
    margin(graph, condition, Some(iteration)).is_some_and(|margin| {
        let step = margin.factor_of(iteration);
        step < 0 && margin.terms.iter().map(|term| term.1).chain([margin.constant]).all(|factor| factor % step == 0)
    })
}

/// Whether a condition of an unrolled loop is sure to be decided within so many more copies.
pub fn will_fail(graph: &Graph, condition: Value, copies: u32) -> bool {
    if let (Op::And, &[left, right]) = (graph[condition].op, &graph[condition].operands[..]) {
        return will_fail(graph, left, copies) || will_fail(graph, right, copies);
    }
    let range = margin(graph, condition, None).and_then(|margin| graph.range_of(&margin));
    // What is left of `i < 8 && data[i]` is not a comparison with a counter.
    let has_no_counter = graph[condition].is_from_data && range.is_none();
    graph.is_constant(condition) || has_no_counter || range.is_some_and(|range| range.1 <= copies.into())
}

pub fn of_loop(graph: &Graph, iteration: Value, ending: &Ending, carried: &[Carried]) -> Option<(u64, u64)> {
    let Some(count) = ending.condition.and_then(|condition| of_condition(graph, condition, iteration)) else {
        return by_trying(graph, ending, carried).map(|count| (count, count));
    };
    let [least, greatest] =
        [count.0, count.1].map(|count| u64::try_from(count + i128::from(ending.is_tested_last)).ok());
    Some((if ending.may_end_early { least?.min(1) } else { least? }, greatest?))
}

/// Runs the loop's counters, which works if they start as constants and depend on nothing else.
fn by_trying(graph: &Graph, ending: &Ending, carried: &[Carried]) -> Option<u64> {
    const DEPTH: u32 = 6;
    let start = |one: &Carried| Some((one.at_start, graph.integer_of(graph[one.at_start].operands[0])?));
    let mut known: HashMap<Value, i128> = carried.iter().filter_map(start).collect();
    for count in 0..MAX_TRIED {
        if ending.condition.map_or(Some(1), |condition| graph.evaluate(condition, &known, DEPTH))? == 0 {
            return Some(count + u64::from(ending.is_tested_last));
        }
        for &exit in ending.exits {
            if graph.evaluate(exit, &known, DEPTH)? != 0 {
                return Some(count + 1);
            }
        }
        let next = |one: &Carried| Some((one.at_start, graph.evaluate(one.at_end, &known, DEPTH)?));
        known = carried.iter().filter(|one| known.contains_key(&one.at_start)).filter_map(next).collect();
    }
    None
}

/// The count that a `loop_tripcount` gives, for a loop with so many copies of the body in an iteration.
pub fn stated(pragmas: &LoopPragmas, copies: u32) -> Option<(u64, u64)> {
    let pragma = pragmas.named("loop_tripcount")?;
    let greatest = option(pragma, "max")?;
    let least = option(pragma, "min").unwrap_or(0).min(greatest);
    Some((least.div_ceil(copies).into(), greatest.div_ceil(copies).into()))
}
