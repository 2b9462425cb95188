//! Streams the events of a call through a pipeline, and can be taken up again after a kill.

use std::ops::Range;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use xclhost::{Device, Kernel, Pipeline};
use xclhost_arrays::is_pipe;
use xclhost_base::{OrCannot, Result, bail, lock};

use super::error::BatchError;
use super::progress::{self, Facts, Progress, SavedProgress, Share};
use super::{share, stop};
use crate::job::{Argument, Call, Report, Request, ShareOfBatch, Worker};
use crate::reminder::Reminder;

/// About how much of the largest array a slot takes at a time.
const JOB_BYTES: usize = 1 << 20;
/// A job has no more launches than this, so that Ctrl-C is soon obeyed.
const JOB_LAUNCHES: usize = 16;
/// How much work a kill can lose.
const CHECKPOINT: Duration = Duration::from_millis(250);

struct Runner<'a> {
    call: &'a Call,
    request: &'a Request,
    pipeline: Pipeline<Worker>,
    /// The events in one launch.
    together: usize,
    /// The events in one job of the pipeline.
    job: usize,
    /// The cards whose failure has made XRT refuse all work in this process.
    failed_cards: Mutex<Vec<Device>>,
    report: &'a mut Report,
}

/// Runs this process's share. `hashes` stand for the kernel's code, so that a change to it is noticed.
pub fn run(kernel: &Kernel, hashes: &[String], call: &Call, request: &Request, report: &mut Report) -> Result<()> {
    let total = call.events.unwrap_or(0);
    let saved = SavedProgress::new(call, facts(hashes, call, request));
    let variable = |name: &str| std::env::var(name).ok();
    let divide = |begun| share::choose(request.share, begun, variable);
    let mut inputs = call.arrays().flat_map(|array| array.input.iter().chain(&array.expected));
    if let Some(pipe) = inputs.find(|file| is_pipe(&file.path))
        && saved.is_some()
        && divide(None)?.0.shares > 1
    {
        bail!(BatchError::SharedPipe { path: pipe.path.clone() });
    }
    let (division, own) = match &saved {
        Some(saved) if request.restart => {
            let (division, own) = divide(None)?;
            // Shares that are numbered by hand may each be a Slurm job of their own.
            let job = if request.share.is_some() { String::new() } else { share::slurm_job(variable) };
            saved.restart(division, &own, job)?;
            (division, own)
        }
        Some(saved) => saved.open(divide)?,
        None => divide(None)?,
    };
    if let (&[number], shares @ 2..) = (&own[..], division.shares) {
        let events = progress::events(total, number, shares).len();
        report.share = Some(ShareOfBatch { number, shares, events, total_events: total });
    }
    let mut runner = Runner::new(kernel, call, request, report)?;
    let mut found = Progress::default();
    for number in own {
        let events = progress::events(total, number, division.shares);
        let share = match &saved {
            Some(saved) => match saved.share(number, division.shares)? {
                Some(unfinished) => Some(unfinished),
                None => continue,
            },
            None => None,
        };
        let outcome = runner.run(events, share);
        let failed_cards = std::mem::take(&mut *lock(&runner.failed_cards));
        let other_cards: Vec<Device> =
            kernel.devices().into_iter().filter(|card| !failed_cards.contains(card)).collect();
        if outcome.is_err() && !failed_cards.is_empty() && !other_cards.is_empty() {
            report.start_again_on = Some(other_cards);
            return Ok(());
        }
        let progress = outcome?;
        found.add(progress.done, progress.mismatches);
        if let Some(signal) = stop::asked() {
            report.stopped_by = Some(signal);
            break;
        }
    }
    let of_all_shares = match saved {
        _ if report.stopped_by.is_some() => None,
        Some(saved) => saved.finish(division.shares)?,
        // With no output there is nowhere to record what the other shares have checked.
        None if report.share.is_some() => None,
        None => Some(found.mismatches.clone()),
    };
    report.is_complete = of_all_shares.is_some();
    report.add_mismatches(of_all_shares.unwrap_or(found.mismatches));
    Ok(())
}

/// What the results depend on. The descriptions are stored too, so changing one changes the format.
fn facts(hashes: &[String], call: &Call, request: &Request) -> Facts {
    let mut facts = vec![("the kernel".to_owned(), format!("{} {}", request.kernel, hashes.join(" ")))];
    facts.push((
        "the tolerance".to_owned(),
        format!("{:e} {:e}", request.tolerance.absolute, request.tolerance.relative),
    ));
    facts.extend(request.range.as_ref().map(|range| ("the range".to_owned(), range.to_string())));
    for (position, argument) in call.arguments.iter().enumerate() {
        match argument {
            Argument::Scalar(bytes) => {
                facts.push((format!("the value of argument {}", position + 1), hex::encode(bytes)))
            }
            Argument::Array(array) => {
                let output = array.file().map(|(path, _)| xclhost_base::files::name(path)).unwrap_or_default();
                facts.push((format!("`{}`", array.name), format!("{} {} {output}", array.layout, array.is_constant)));
                if let Some(bytes) = &array.register {
                    let expected = array.expected.as_ref().map(|file| xclhost_base::files::name(&file.path));
                    let value = format!("{} {}", hex::encode(bytes), expected.unwrap_or_default());
                    facts.push((format!("the register `{}`", array.name), value));
                }
                for (role, file) in [("input", &array.input), ("golden file", &array.expected)] {
                    let Some(file) = file else { continue };
                    let member = file.member.as_ref().map(|member| format!(" {}", member.name)).unwrap_or_default();
                    facts.push((format!("the {role} of `{}`", array.name), progress::stamp(&file.path) + &member));
                }
            }
        }
    }
    facts
}

impl<'a> Runner<'a> {
    fn new(kernel: &Kernel, call: &'a Call, request: &'a Request, report: &'a mut Report) -> Result<Self> {
        let largest = call
            .arrays()
            .filter(|array| !array.is_constant)
            .map(|array| call.per_event(array).size())
            .max()
            .unwrap_or(0);
        let fitting = (JOB_BYTES / largest.max(1)).clamp(1, call.events.unwrap_or(1).max(1));
        // Events of an elementwise kernel can share a launch, if they fill their arrays and the count can hold them.
        let is_full = |count: usize| {
            count > 0 && call.arrays().all(|array| !array.is_constant && call.per_event(array).count() == count)
        };
        let most = call.count.filter(|&(_, count)| is_full(count)).map_or(1, |(position, count)| {
            match &call.arguments[position] {
                Argument::Scalar(bytes) => (1usize << (8 * bytes.len().min(4) - 1)).saturating_sub(1) / count,
                Argument::Array(_) => 1,
            }
        });
        // A range that was typed is that of one event, and so is a register's value.
        let together =
            if request.range.is_some() || call.register_lock.is_some() { 1 } else { fitting.min(most).max(1) };
        let pipeline = Pipeline::new(kernel, |slot| {
            slot.set_timed(true)?;
            request.configure(slot);
            Worker::new(slot, call, together)
        })?;
        stop::listen()?;
        let job = fitting.min(together * JOB_LAUNCHES);
        Ok(Self { call, request, pipeline, together, job, failed_cards: Mutex::default(), report })
    }

    /// Runs what is left of `events`, and gives how far that is now.
    fn run(&mut self, events: Range<usize>, mut share: Option<Share>) -> Result<Progress> {
        let Self { call, request, together, job, .. } = *self;
        let mut progress = share.as_ref().map(|share| share.progress.clone()).unwrap_or_default();
        if progress.done > 0 {
            log::warn!("taking the batch up again at event {}", events.start + progress.done);
        }
        let style = ProgressStyle::with_template("{wide_bar} {human_pos}/{human_len} events, {eta} left")
            .or_cannot("draw the progress bar")?;
        let bar = ProgressBar::new(events.len() as u64).with_style(style).with_position(progress.done as u64);
        bar.reset_eta();
        // Only a terminal shows the bar. A log, such as Slurm's, gets lines.
        let _reminder = bar.is_hidden().then(|| {
            let (bar, total) = (bar.clone(), events.len());
            Reminder::start(move || format!("running the batch: {} of {total} events are done", bar.position()))
        });

        let (failed_cards, report) = (&self.failed_cards, &mut *self.report);
        let starts = (events.start + progress.done..events.end).step_by(job).take_while(|_| stop::asked().is_none());
        let (mut saved, save) = (Instant::now(), |share: &mut Option<Share>, progress: &Progress| {
            share.iter_mut().try_for_each(|share| {
                share.progress.clone_from(progress);
                share.save()
            })
        });
        let outcome = self.pipeline.run(
            starts.map(|start| start..events.end.min(start + job)),
            |slot, worker, events| {
                let results = worker.run(slot, call, events.clone(), together, request.tolerance);
                if results.as_ref().is_err_and(xclhost::needs_new_process) {
                    lock(failed_cards).push(slot.device().clone());
                }
                Ok((events.len(), results?))
            },
            |(count, results)| {
                share.iter_mut().try_for_each(|share| share.append(&results.bytes))?;
                progress.add(count, results.mismatches);
                (report.events, report.timings) = (report.events + count, report.timings + results.timings);
                bar.inc(count as u64);
                if saved.elapsed() >= CHECKPOINT {
                    save(&mut share, &progress)?;
                    saved = Instant::now();
                }
                Ok(())
            },
        );
        bar.finish_and_clear();
        outcome.and(save(&mut share, &progress)).map(|()| progress)
    }
}
