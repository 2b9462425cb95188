//! Looks at a card's compute units while launches are in progress, and ends a deadlock.

use std::collections::HashMap;
use std::sync::{Arc, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use xclhost_base::{Result, bail};

use super::deadlock::{self, Seen, Stall};
use super::design::{Design, State};
use super::whereabouts;
use crate::fabric::{Side, Wait};

/// The seconds for which a kernel may wait for one that the host has not launched. 0 is for ever.
const PATIENCE_VARIABLE: &str = "XCLHOST_STREAM_PATIENCE";
const PATIENCE: Duration = Duration::from_secs(5);
const TICK: Duration = Duration::from_millis(25);
/// How long a deadlock that nothing could end must be seen for.
const CONFIRMATION: Duration = Duration::from_millis(200);

pub(crate) fn patience() -> Result<Duration> {
    let given = std::env::var(PATIENCE_VARIABLE).unwrap_or_default();
    match given.trim().parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()) {
        None if given.is_empty() => Ok(PATIENCE),
        None => bail!(Input, "{PATIENCE_VARIABLE} is `{given}`; set it to a number of seconds, or to 0 for no limit"),
        Some(Duration::ZERO) => Ok(Duration::MAX),
        Some(limit) => Ok(limit),
    }
}

/// Returns when the design closes.
pub(super) fn watch(design: &Arc<Design>, patience: Duration) {
    let (mut state, mut stalls) = (design.lock(), HashMap::new());
    while !state.is_closing {
        // A launch that was queued behind a fault needs a worker, which must not be a listener's.
        (0..state.units.len()).for_each(|number| design.advance(&mut state, number));
        state.is_unwatched = !state.units.iter().any(|unit| unit.registers.is_busy());
        if state.is_unwatched {
            stalls.clear();
            state = design.attention.wait(state).unwrap_or_else(PoisonError::into_inner);
        } else {
            state = design.attention.wait_timeout(state, TICK).unwrap_or_else(PoisonError::into_inner).0;
            state = check(design, state, &mut stalls, patience);
        }
    }
}

fn check<'a>(
    design: &Design,
    mut state: MutexGuard<'a, State>,
    stalls: &mut HashMap<usize, (Stall, Instant)>,
    patience: Duration,
) -> MutexGuard<'a, State> {
    let (plan, seen) = (&design.plan, look(design, &state));
    // The host may be waiting for another launch, before it starts the unit that is missed.
    let is_launch = |state: &State, number: usize| {
        state.units[number].running.is_some() && state.units[number].registers.will_end()
    };
    if (0..seen.len()).any(|number| is_launch(&state, number) && seen[number].is_active) {
        state.last_work = Instant::now();
    }
    for victim in 0..seen.len() {
        let Some(stall) = deadlock::stall(&seen, victim).filter(|_| is_launch(&state, victim)) else {
            stalls.remove(&victim);
            continue;
        };
        let Some((_, since)) = stalls.get(&victim).filter(|(earlier, _)| *earlier == stall) else {
            stalls.insert(victim, (stall, Instant::now()));
            continue;
        };
        if stall.could_grow.iter().filter(|&&link| plan.links[link].ring.grow(&plan.fabric)).count() > 0 {
            break;
        }
        // After one fault the run has failed, and the next need not be waited for.
        let patience = if state.has_faulted { patience.min(PATIENCE / 5) } else { patience };
        let (waited, limit) = if stall.is_certain {
            (since.elapsed(), CONFIRMATION)
        } else {
            (state.last_call.max(state.last_work).max(*since).elapsed(), patience)
        };
        if waited >= limit {
            let lines;
            (state, lines) = whereabouts::of(design, state, stall.units.iter().copied());
            if is_launch(&state, victim) && deadlock::stall(&look(design, &state), victim).as_ref() == Some(&stall) {
                design.fail(
                    &mut state,
                    victim,
                    &format!("is deadlocked:\n  {}\n{}", lines.join("\n  "), remedy(&stall, limit)),
                );
            }
            stalls.clear();
            break;
        }
    }
    state
}

fn remedy(stall: &Stall, limit: Duration) -> String {
    let counts = "check that each stream is read as often as it is written, and that its depth is enough";
    if stall.is_certain {
        return format!("Nothing can move; {counts}");
    }
    format!(
        "Nothing has moved for {limit:?}; {counts}, and launch joined kernels together, on an out-of-order queue. \
         If the host is only slow, raise {PATIENCE_VARIABLE}"
    )
}

fn look(design: &Design, state: &State) -> Vec<Seen> {
    let (links, fabric) = (&design.plan.links, &design.plan.fabric);
    let look_at = |(plan, unit): (&super::plan::UnitPlan, &super::unit::Unit)| {
        let status = plan.setup.status;
        let progress = plan.ports.values().map(|&link| links[link].ring.progress(fabric)).sum::<u64>()
            + u64::from(status.activity(fabric));
        let (waits, is_running) = (status.waits(fabric), unit.running.is_some());
        let mut seen = Seen { is_idle: !is_running, progress, ..Seen::default() };
        // Between launches the kernel's own thread waits for a job, and its tasks go on.
        let threads =
            || unit.worker.as_ref().map_or(0, |worker| worker.threads().len().saturating_sub((!is_running).into()));
        seen.is_active =
            (is_running && waits.is_empty()) || (!plan.ports.is_empty() || is_running) && waits.len() < threads();
        for (_, wait) in waits {
            match wait {
                Wait::Inner(_) => {}
                Wait::Polling => {
                    seen.is_polling = true;
                    seen.waits_for.extend(plan.ports.values().flat_map(|&link| [links[link].from.0, links[link].to.0]));
                }
                Wait::Port(arg, side) => {
                    let Some(&number) = plan.ports.get(&arg) else { continue };
                    let link = &links[number];
                    if link.ring.is_ready(fabric, side) {
                        // It may have fallen asleep just as the link grew.
                        link.ring.rouse_writer(fabric);
                        seen.is_active = true;
                    }
                    seen.waits_for.push(link.other_end(side).0);
                    seen.could_grow.extend((link.elastic && side == Side::Writer).then_some(number));
                }
            }
        }
        seen
    };
    design.plan.units.iter().zip(&state.units).map(look_at).collect()
}
