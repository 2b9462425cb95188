//! Says where compute units are: in which line, and waiting on which stream.

use std::io::Write;
use std::os::unix::net::UnixListener;
use std::sync::{Mutex, MutexGuard, Weak};
use std::time::Duration;

use xclhost_base::fault::Fault;
use xclhost_base::{lock, text};

use super::code;
use super::design::{Design, State};
use super::plan::Plan;
use crate::fabric::{Side, Wait};
use crate::worker::Note;

const ANSWER_LIMIT: Duration = Duration::from_millis(500);
/// A kernel may have hundreds of tasks.
const THREADS_SHOWN: usize = 16;

/// Answers [`xclhost_base::fault::running_launches`] for as long as the card lives.
pub(super) fn serve(listener: &UnixListener, current: &Mutex<Weak<Design>>) {
    for mut asker in listener.incoming().flatten() {
        let design = lock(current).upgrade();
        let answers = design.map(|design| of_launches(&design)).unwrap_or_default();
        let _ = asker.write_all(&serde_json::to_vec(&answers).unwrap_or_default());
    }
}

fn of_launches(design: &Design) -> Vec<Fault> {
    let (mut state, mut answers) = (design.lock(), Vec::new());
    for (number, plan) in design.plan.units.iter().enumerate() {
        // The host may be polling a unit that it manages itself.
        if state.units[number].registers.is_busy() || (plan.is_rtl() && plan.is_free_running() && plan.ports.is_empty())
        {
            let others = design.plan.group_of(number).filter(|&other| other != number);
            let lines;
            (state, lines) = of(design, state, std::iter::once(number).chain(others));
            answers
                .push(design.reporter.about(Some(&plan.name), format!("{plan} has not ended: {}", lines.join("; "))));
        }
    }
    answers
}

/// A sentence for each thread of these units. The lock is let go while they answer.
pub(super) fn of<'a>(
    design: &Design,
    mut state: MutexGuard<'a, State>,
    units: impl Iterator<Item = usize>,
) -> (MutexGuard<'a, State>, Vec<String>) {
    let (mut asked, mut simulated) = (Vec::new(), Vec::new());
    for number in units {
        if design.plan.units[number].is_rtl() && design.ask_simulated(&mut state, number) {
            simulated.push(number);
        }
        let unit = &mut state.units[number];
        unit.traces.clear();
        let mut threads = unit.worker.as_ref().map(|worker| worker.threads()).unwrap_or_default();
        threads.truncate(THREADS_SHOWN);
        threads.iter().for_each(|&thread| unit.worker.iter().for_each(|worker| worker.ask_where(thread)));
        asked.push((number, threads.len()));
    }
    let state = design.wait_while(state, ANSWER_LIMIT, |state| {
        asked.iter().any(|&(number, count)| state.units[number].traces.len() < count)
            || simulated.iter().any(|&number| state.units[number].simulated.doing.is_none())
    });
    let mut sentences = Vec::new();
    for (number, _) in asked {
        let (plan, unit) = (&design.plan.units[number], &state.units[number]);
        let waits = plan.setup.status.waits(&design.plan.fabric);
        let frames: Vec<&[u64]> = unit.traces.iter().map(|trace| &trace.frames[..]).collect();
        let mut doings = Vec::from_iter(unit.simulated.doing.clone());
        for (trace, line) in unit.traces.iter().zip(code::lines(&plan.setup.library, &frames)) {
            let wait = waits.iter().find(|(thread, _)| *thread == trace.thread).map(|(_, wait)| *wait);
            if wait.is_some() || line.is_some() {
                let at = line.map_or_else(String::new, |line| format!(" at {line}"));
                doings.push(doing(&design.plan, number, trace, wait, &at));
            }
        }
        match (&unit.running, &unit.worker) {
            (Some(_), _) if doings.is_empty() => doings.push("is running".to_owned()),
            (Some(_), _) => {}
            (None, None) if !doings.is_empty() => {}
            (None, Some(_)) => doings.push("has finished, and has not been launched again".to_owned()),
            (None, None) => doings.push("has not been launched".to_owned()),
        }
        doings.sort();
        doings.dedup();
        sentences.extend(doings.into_iter().map(|doing| format!("{} {doing}", plan.name)));
    }
    (state, sentences)
}

fn doing(plan: &Plan, unit: usize, trace: &Note, wait: Option<Wait>, at: &str) -> String {
    let words = |side| if side == Side::Reader { ("read", "empty", "from") } else { ("write", "full", "to") };
    match wait {
        None => format!("is running{at}"),
        Some(Wait::Polling) => format!("polls its streams{at}, and finds nothing to do"),
        Some(Wait::Inner(side)) => {
            format!("waits{at} to {} {}, which is {}", words(side).0, trace.text(), words(side).1)
        }
        Some(Wait::Port(arg, side)) => {
            let Some(link) = plan.units[unit].ports.get(&arg).map(|&link| &plan.links[link]) else {
                return format!("waits{at}");
            };
            let ((verb, state, way), name) = (words(side), &plan.units[unit].kernel.parameters[arg].name);
            let other = plan.port_name(link.other_end(side));
            match link.ring.held(&plan.fabric) as usize {
                _ if !link.is_connected() => {
                    format!("waits{at} to {verb} the stream `{name}`, which is {state} and connected to nothing")
                }
                0 => format!("waits{at} to {verb} the stream `{name}` {way} {other}, which is {state}"),
                held => format!(
                    "waits{at} to {verb} the stream `{name}` {way} {other}, which is {state} with {}",
                    text::count(held, "item")
                ),
            }
        }
    }
}
