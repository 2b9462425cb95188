//! Says why an II is missed, or why accesses form no burst, and what to do about it.

use xclhost_base::text::{count, list};

use super::graph::Op;
use super::results::{Carrier, Limitation, NoBurst};
use crate::front::Location;

/// The most places that one explanation points to.
const MAX_PLACES: usize = 4;

pub struct Explanation {
    pub reason: String,
    pub remedy: String,
    /// The lines that have a part in it, each with what happens there.
    pub places: Vec<(Location, String)>,
}

impl Op {
    /// What a message calls it. Wires and selections are not worth naming.
    pub fn noun(self) -> Option<&'static str> {
        Some(match self {
            Self::Add => "addition",
            Self::Subtract => "subtraction",
            Self::Multiply => "multiplication",
            Self::Divide => "division",
            Self::Remainder => "remainder",
            Self::ShiftLeft | Self::ShiftRight => "shift",
            Self::Less | Self::Equal => "comparison",
            Self::Float("add", _) => "floating-point addition",
            Self::Float("mul", _) => "floating-point multiplication",
            Self::Float("div", _) => "floating-point division",
            Self::Float("cmp", _) => "floating-point comparison",
            Self::Float("ext" | "trunc" | "itof", _) => "conversion",
            Self::Float(..) | Self::Fixed(_) | Self::Library(_) => "library function",
            _ => return None,
        })
    }
}

fn quoted_names(accesses: &[(String, Location)]) -> Vec<String> {
    let mut names: Vec<String> = Vec::new();
    for name in accesses.iter().map(|access| format!("`{}`", access.0)) {
        if !names.contains(&name) {
            names.push(name);
        }
    }
    names
}

fn participle(is_write: Option<bool>) -> &'static str {
    match is_write {
        Some(true) => "written",
        Some(false) => "read",
        None => "accessed",
    }
}

impl Limitation {
    /// `ii` is the II that it leads to.
    pub fn explain(&self, ii: u64) -> Explanation {
        let (reason, remedy, accesses, verb) = match self {
            Self::Bundle { bundle, is_write, accesses } => {
                let (names, verb) = (quoted_names(accesses), participle(Some(*is_write)));
                let (reason, remedy) = match &names[..] {
                    [only] => (
                        format!(
                            "{only} is {verb} {} times in an iteration, and its port `{bundle}` moves one beat in a cycle",
                            accesses.len()
                        ),
                        "move consecutive elements in one `hls::vector`, or keep what is used again in a local array"
                            .to_owned(),
                    ),
                    _ => (
                        format!("{} share the port `{bundle}`", with_and(&names)),
                        format!(
                            "give {}{} a bundle of its own",
                            if names.len() > 2 { "each of " } else { "" },
                            with_and(&names[1..])
                        ),
                    ),
                };
                (reason, remedy, accesses, verb)
            }
            Self::Ports { ports, is_write, accesses } => {
                let (name, verb) = (quoted_names(accesses).concat(), participle(*is_write));
                let reason = format!(
                    "{name} is {verb} {} times in an iteration, and its RAM has {} for that",
                    accesses.len(),
                    count(*ports as usize, "port")
                );
                (
                    reason,
                    format!("split {name} with `array_partition`, so that these accesses fall in different banks"),
                    accesses,
                    verb,
                )
            }
            Self::Stream { is_write, accesses } => {
                let (name, verb) = (quoted_names(accesses).concat(), participle(Some(*is_write)));
                let reason = format!(
                    "the stream {name} is {verb} {} times in an iteration, and moves one item in a cycle",
                    accesses.len()
                );
                (reason, "put those items into one wider item, or use a stream for each".to_owned(), accesses, verb)
            }
            Self::Allocation { operator, limit, uses } => {
                let reason =
                    format!("an iteration has {} `{operator}` operations, and `allocation` allows {limit}", uses.len());
                let places = uses.iter().map(|one| (one.1, "one of them is here".to_owned()));
                return Explanation { reason, remedy: "raise that limit".to_owned(), places: first_places(places) };
            }
            Self::Recurrence { carrier, steps } => return explain_recurrence(carrier, steps, ii),
        };
        let places =
            first_places(accesses.iter().map(|(name, location)| (*location, format!("`{name}` is {verb} here"))));
        Explanation { reason, remedy, places }
    }
}

fn first_places(places: impl Iterator<Item = (Location, String)>) -> Vec<(Location, String)> {
    let mut kept: Vec<(Location, String)> = Vec::new();
    for place in places {
        if kept.len() < MAX_PLACES && !kept.iter().any(|known| known.0 == place.0) {
            kept.push(place);
        }
    }
    kept
}

fn explain_recurrence(carrier: &Carrier, steps: &[(&'static str, u32, Location)], ii: u64) -> Explanation {
    let has_slow_steps = steps.iter().any(|step| step.1 > 0);
    let shown: Vec<_> = steps.iter().filter(|step| step.1 > 0 || !has_slow_steps).collect();
    let mut kinds: Vec<(&str, usize)> = Vec::new();
    for step in &shown {
        match kinds.iter_mut().find(|kind| kind.0 == step.0) {
            Some(kind) => kind.1 += 1,
            None => kinds.push((step.0, 1)),
        }
    }
    let through = match &kinds[..] {
        [] => String::new(),
        _ => format!(
            ", which takes {}",
            with_and(&Vec::from_iter(kinds.iter().map(|&(name, times)| if times == 1 {
                with_article(name)
            } else {
                count(times, name)
            })))
        ),
    };
    let is_float_sum = shown.iter().all(|step| step.0 == "floating-point addition") && !shown.is_empty();
    // The array adds a read and a write to the recurrence.
    let parts = (ii + 4).next_power_of_two();
    let partial_sums = format!(
        "add to `sums[i % {parts}]`, with a `dependence` pragma of `distance={parts}`, and add those up after the loop; or use `ap_fixed`"
    );
    let (reason, remedy) = match carrier {
        Carrier::Variable(name) => (
            format!("each iteration needs the `{name}` of the one before{through}"),
            if is_float_sum { partial_sums } else { format!("take work out of the path from one `{name}` to the next, or interleave independent work") },
        ),
        Carrier::Element { array, is_certain: true } => (
            format!("an iteration reads the element of `{array}` that an earlier one writes{through}"),
            "keep the running value in a variable, or swap the loops so that consecutive iterations touch different elements".to_owned(),
        ),
        Carrier::Element { array, is_certain: false } => (
            format!("an iteration may touch the element of `{array}` that an earlier one writes{through}"),
            format!("keep recent elements in variables; if they never are the same, add `#pragma HLS dependence variable={array} type=inter dependent=false`"),
        ),
        Carrier::Stream(name) => (
            format!("the items of the stream `{name}` must stay in order, and an iteration's last one comes late{through}"),
            "put those items into one wider item, or use a stream for each".to_owned(),
        ),
        Carrier::ExitTest => (
            format!("an iteration cannot start until the one before has tested whether the loop ends{through}"),
            "loop to a bound that is known beforehand, and skip the work under a condition".to_owned(),
        ),
    };
    let place = |&&(name, latency, location): &&(&str, u32, Location)| match latency {
        0 => (location, format!("the {name} is here")),
        _ => (location, format!("this {name} takes {}", count(latency as usize, "cycle"))),
    };
    Explanation { reason, remedy, places: first_places(shown.iter().map(place)) }
}

fn with_and(items: &[String]) -> String {
    match items {
        [others @ .., last] if !others.is_empty() => format!("{} and {last}", list(others.iter().map(String::as_str))),
        _ => items.concat(),
    }
}

fn with_article(noun: &str) -> String {
    format!("{} {noun}", if noun.starts_with('a') { "an" } else { "a" })
}

impl NoBurst {
    pub fn reason(&self, bundle: &str) -> String {
        match self {
            Self::NotInLoop => "it is not directly in a loop".to_owned(),
            Self::AddressFromData => "its addresses come from data".to_owned(),
            Self::NotConsecutive => "its addresses are not consecutive".to_owned(),
            Self::Falling => "its addresses fall".to_owned(),
            Self::Padded => "its elements have padding, or a size that is no power of two".to_owned(),
            Self::Dependence => "an iteration may read what an earlier one writes".to_owned(),
            Self::Conditional => "it is under a condition".to_owned(),
            Self::MayEndEarly => "its loop may end early".to_owned(),
            Self::SharedBundle(other) => format!("it takes turns with `{other}` on `{bundle}`"),
        }
    }
}
