//! Describes what compute units are doing, for reports of deadlocks, timeouts and Ctrl-C.

use std::io::Write;
use std::os::unix::net::UnixListener;
use std::sync::{Mutex, MutexGuard, Weak};
use std::time::Duration;

use xclhost_base::fault::Fault;
use xclhost_base::lock;

use super::image::{LoadedImage, State};

/// How long the backends get to say what their units are doing.
const ANSWER_LIMIT: Duration = Duration::from_millis(500);

/// Answers [`xclhost_base::fault::running_launches`] for whichever image is loaded. It never returns.
pub(super) fn serve(listener: &UnixListener, current: &Mutex<Weak<LoadedImage>>) {
    for mut client in listener.incoming().flatten() {
        let image = lock(current).upgrade();
        let launches = image.map(|image| running_launches(&image)).unwrap_or_default();
        let _ = client.write_all(&serde_json::to_vec(&launches).unwrap_or_default());
    }
}

/// A report for each unit that the host may be waiting for. It also describes the units joined to that by streams.
fn running_launches(image: &LoadedImage) -> Vec<Fault> {
    let (mut state, mut reports) = (image.lock(), Vec::new());
    for (number, plan) in image.plan.units.iter().enumerate() {
        if state.units[number].registers.is_busy() || state.backends.of(number).is_managed_by_host(number) {
            let lines;
            (state, lines) = describe(image, state, image.plan.group_starting_with(number));
            let message = format!("{plan} has not ended: {}", lines.join("; "));
            reports.push(image.reporter.make_fault(Some(&plan.name), message));
        }
    }
    reports
}

/// A sentence for each thing that these units are doing. The lock is released while they answer.
pub(super) fn describe<'a>(
    image: &LoadedImage,
    mut state: MutexGuard<'a, State>,
    units: impl Iterator<Item = usize>,
) -> (MutexGuard<'a, State>, Vec<String>) {
    let units: Vec<usize> = units.collect();
    for &unit in &units {
        state.backends.of_mut(unit).request_state(unit);
    }
    let state = image
        .wait_while(state, ANSWER_LIMIT, |state| units.iter().any(|&unit| !state.backends.of(unit).has_state(unit)));
    let mut sentences = Vec::new();
    for unit in units {
        let mut phrases = state.backends.of(unit).state(unit);
        if phrases.is_empty() {
            let is_running = state.units[unit].running.is_some();
            phrases.push(if is_running { "is running" } else { "has not been launched" }.to_owned());
        }
        phrases.sort();
        phrases.dedup();
        sentences.extend(phrases.iter().map(|phrase| format!("{} {phrase}", image.plan.units[unit].name)));
    }
    (state, sentences)
}
