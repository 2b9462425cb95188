//! Hands a pipeline's jobs to its worker threads, and passes their results on in the order of the jobs.

use std::collections::BTreeMap;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use xclhost_base::{Error, ErrorKind, Result, lock};

use super::jobs::Jobs;
use crate::device::Device;

pub(super) struct Scheduler<J, R> {
    state: Mutex<State<J, R>>,
    /// The feeder is woken only when no more than this many jobs are waiting, so that it gets several each time.
    few_jobs: usize,
    for_feeder: Condvar,
    for_workers: Condvar,
    for_consumer: Condvar,
}

struct State<J, R> {
    /// How many more jobs may be asked for before another result is delivered.
    room: usize,
    /// How many jobs have no result yet.
    unfinished: usize,
    /// Whether no more jobs will be asked for.
    is_exhausted: bool,
    is_stopped: bool,
    /// Whether the thread that asks for jobs has ended.
    has_feeder_ended: bool,
    /// The number of the first job that has failed. No later one is started.
    first_failure: usize,
    /// The devices that have not failed.
    devices: Vec<Device>,
    /// The jobs that wait for a worker, by number.
    waiting: BTreeMap<usize, J>,
    results: BTreeMap<usize, Result<R>>,
    /// The number of the result that is to be delivered next.
    wanted: usize,
}

impl<J, R> State<J, R> {
    fn has_use_for(&self, device: &Device) -> bool {
        !self.is_stopped && self.devices.contains(device)
    }
}

fn wait<'a, T>(condition: &Condvar, guard: MutexGuard<'a, T>) -> MutexGuard<'a, T> {
    condition.wait(guard).unwrap_or_else(PoisonError::into_inner)
}

impl<J, R> Scheduler<J, R> {
    /// No more than `room` jobs are ever under way or undelivered.
    pub fn new(room: usize, workers: usize, devices: Vec<Device>) -> Self {
        let state = State {
            room,
            unfinished: 0,
            is_exhausted: false,
            is_stopped: false,
            has_feeder_ended: false,
            first_failure: usize::MAX,
            devices,
            waiting: BTreeMap::new(),
            results: BTreeMap::new(),
            wanted: 0,
        };
        Self {
            state: state.into(),
            few_jobs: workers,
            for_feeder: Condvar::new(),
            for_workers: Condvar::new(),
            for_consumer: Condvar::new(),
        }
    }

    pub fn has_failed(&self, device: &Device) -> bool {
        !lock(&self.state).devices.contains(device)
    }

    /// Takes jobs whenever there is room. This has a thread to itself, so that a producer that blocks
    /// holds up neither results nor the jobs of a device that has failed.
    pub fn feed(&self, mut jobs: Jobs<impl Iterator<Item = J>>) {
        let is_over = |state: &State<J, R>| state.is_stopped || state.is_exhausted;
        let mut state = lock(&self.state);
        for number in 0.. {
            while state.room == 0 && !is_over(&state) {
                state = wait(&self.for_feeder, state);
            }
            if is_over(&state) {
                break;
            }
            drop(state);
            let job = jobs.next(|| !is_over(&lock(&self.state)));
            state = lock(&self.state);
            let Some(job) = job else { break };
            state.room -= 1;
            state.unfinished += 1;
            state.waiting.insert(number, job);
            self.for_workers.notify_one();
        }
        (state.is_exhausted, state.has_feeder_ended) = (true, true);
        self.for_consumer.notify_one();
    }

    /// Whether [`Self::feed`] ends within `limit`.
    pub fn feeder_ends_within(&self, limit: Duration) -> bool {
        let waited = self.for_consumer.wait_timeout_while(lock(&self.state), limit, |state| !state.has_feeder_ended);
        waited.unwrap_or_else(PoisonError::into_inner).0.has_feeder_ended
    }

    /// The next job for a worker on `device`, or `None` when it is to end.
    pub fn take_job(&self, device: &Device) -> Option<(usize, J)> {
        let mut state = lock(&self.state);
        while state.has_use_for(device) {
            if let Some(job) = self.pop_job(&mut state) {
                return Some(job);
            }
            state = wait(&self.for_workers, state);
        }
        // This worker may have been woken for a job that it will not take, so another must be.
        self.for_workers.notify_all();
        None
    }

    /// As [`Self::take_job`], but also gives `None` if no job is waiting.
    pub fn try_take_job(&self, device: &Device) -> Option<(usize, J)> {
        let mut state = lock(&self.state);
        if state.has_use_for(device) { self.pop_job(&mut state) } else { None }
    }

    fn pop_job(&self, state: &mut State<J, R>) -> Option<(usize, J)> {
        let (&number, _) = state.waiting.first_key_value()?;
        let job = if number < state.first_failure { state.waiting.pop_first() } else { None };
        self.wake_feeder_if_needed(state);
        job
    }

    fn wake_feeder_if_needed(&self, state: &State<J, R>) {
        if state.room > 0 && state.waiting.len() <= self.few_jobs {
            self.for_feeder.notify_one();
        }
    }

    /// Takes a job's result. If the device is at fault and another is left, the job waits for that one instead.
    pub fn finish_job(&self, device: &Device, number: usize, job: J, result: Result<R>) {
        let is_the_devices_fault = |cause: &Error| matches!(cause.kind(), ErrorKind::Device | ErrorKind::Timeout);
        let mut state = lock(&self.state);
        match result {
            Err(cause) if is_the_devices_fault(&cause) && state.devices.iter().any(|other| other != device) => {
                if state.devices.contains(device) {
                    log::warn!("{device} has failed, and the others take its work: {cause}");
                    state.devices.retain(|other| other != device);
                }
                state.waiting.insert(number, job);
                self.for_workers.notify_all();
            }
            result => {
                if result.is_err() {
                    (state.is_exhausted, state.first_failure) = (true, state.first_failure.min(number));
                }
                state.unfinished -= 1;
                state.results.insert(number, result);
                if number == state.wanted {
                    self.for_consumer.notify_one();
                }
            }
        }
    }

    /// Waits for the result of the job `number`, or gives `None` if there will be no more. The call also means that
    /// the previous result has been delivered, which makes room for another job.
    pub fn result(&self, number: usize) -> Option<Result<R>> {
        let mut state = lock(&self.state);
        state.wanted = number;
        if number > 0 {
            state.room += 1;
            self.wake_feeder_if_needed(&state);
        }
        loop {
            let result = state.results.remove(&number);
            if result.is_some() || state.is_stopped || (state.is_exhausted && state.unfinished == 0) {
                return result;
            }
            state = wait(&self.for_consumer, state);
        }
    }
}

/// Ends the run when it is dropped.
pub(super) enum Stop<'a, J, R> {
    Always(&'a Scheduler<J, R>),
    /// Only in a panic, which the scope then passes on.
    OnPanic(&'a Scheduler<J, R>),
}

impl<J, R> Drop for Stop<'_, J, R> {
    fn drop(&mut self) {
        let scheduler = match self {
            Self::OnPanic(_) if !std::thread::panicking() => return,
            Self::Always(scheduler) | Self::OnPanic(scheduler) => scheduler,
        };
        lock(&scheduler.state).is_stopped = true;
        scheduler.for_feeder.notify_all();
        scheduler.for_workers.notify_all();
        scheduler.for_consumer.notify_all();
    }
}
