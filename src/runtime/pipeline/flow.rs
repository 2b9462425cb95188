//! Hands a pipeline's jobs to its threads, and their results on in order.

use std::collections::BTreeMap;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use xclhost_base::{Error, ErrorKind, Result, lock};

use super::jobs::Jobs;
use crate::device::Device;

pub(super) struct Flow<J, R> {
    board: Mutex<Board<J, R>>,
    for_feeder: Condvar,
    for_workers: Condvar,
    for_consumer: Condvar,
}

struct Board<J, R> {
    /// How many more jobs may be asked for before another result is delivered.
    room: usize,
    /// The jobs that have no result yet.
    open: usize,
    /// Whether no more jobs will be asked for.
    is_exhausted: bool,
    is_stopped: bool,
    /// Whether the thread that asks for jobs has ended.
    has_feeder_ended: bool,
    /// The number of the first job that has failed. No later one is started.
    first_failure: usize,
    /// Those that have not failed.
    devices: Vec<Device>,
    /// The jobs that wait for a worker, by number.
    waiting: BTreeMap<usize, J>,
    results: BTreeMap<usize, Result<R>>,
}

fn wait<'a, T>(condition: &Condvar, guard: MutexGuard<'a, T>) -> MutexGuard<'a, T> {
    condition.wait(guard).unwrap_or_else(PoisonError::into_inner)
}

impl<J, R> Flow<J, R> {
    /// No more than `room` jobs are ever under way or undelivered.
    pub fn new(room: usize, devices: Vec<Device>) -> Self {
        let board = Board {
            room,
            open: 0,
            is_exhausted: false,
            is_stopped: false,
            has_feeder_ended: false,
            first_failure: usize::MAX,
            devices,
            waiting: BTreeMap::new(),
            results: BTreeMap::new(),
        };
        Self {
            board: board.into(),
            for_feeder: Condvar::new(),
            for_workers: Condvar::new(),
            for_consumer: Condvar::new(),
        }
    }

    pub fn has_failed(&self, device: &Device) -> bool {
        !lock(&self.board).devices.contains(device)
    }

    /// Takes jobs whenever there is room. This has a thread to itself, so that a producer that blocks
    /// holds up neither results nor the jobs of a device that has failed.
    pub fn feed(&self, mut jobs: Jobs<impl Iterator<Item = J>>) {
        let is_over = |board: &Board<J, R>| board.is_stopped || board.is_exhausted;
        let mut board = lock(&self.board);
        for number in 0.. {
            while board.room == 0 && !is_over(&board) {
                board = wait(&self.for_feeder, board);
            }
            if is_over(&board) {
                break;
            }
            drop(board);
            let job = jobs.next(|| !is_over(&lock(&self.board)));
            board = lock(&self.board);
            let Some(job) = job else { break };
            (board.room, board.open) = (board.room - 1, board.open + 1);
            board.waiting.insert(number, job);
            self.for_workers.notify_one();
        }
        (board.is_exhausted, board.has_feeder_ended) = (true, true);
        self.for_consumer.notify_one();
    }

    /// Whether [`Self::feed`] ends within `limit`.
    pub fn feeder_ends_within(&self, limit: Duration) -> bool {
        let waited = self.for_consumer.wait_timeout_while(lock(&self.board), limit, |board| !board.has_feeder_ended);
        waited.unwrap_or_else(PoisonError::into_inner).0.has_feeder_ended
    }

    /// The next job for a worker on `device`, or `None` when it is to end.
    pub fn take(&self, device: &Device) -> Option<(usize, J)> {
        let mut board = lock(&self.board);
        while !board.is_stopped && board.devices.contains(device) {
            if board.waiting.first_key_value().is_some_and(|(&number, _)| number < board.first_failure) {
                return board.waiting.pop_first();
            }
            board = wait(&self.for_workers, board);
        }
        // The news that woke this worker may have been meant for any.
        self.for_workers.notify_all();
        None
    }

    pub fn give(&self, device: &Device, number: usize, job: J, result: Result<R>) {
        let is_the_devices_fault = |cause: &Error| matches!(cause.kind(), ErrorKind::Device | ErrorKind::Timeout);
        let mut board = lock(&self.board);
        match result {
            Err(cause) if is_the_devices_fault(&cause) && board.devices.iter().any(|other| other != device) => {
                if board.devices.contains(device) {
                    log::warn!("{device} has failed, and the others take its work: {cause}");
                    board.devices.retain(|other| other != device);
                }
                board.waiting.insert(number, job);
                self.for_workers.notify_all();
            }
            result => {
                if result.is_err() {
                    (board.is_exhausted, board.first_failure) = (true, board.first_failure.min(number));
                }
                board.open -= 1;
                board.results.insert(number, result);
                self.for_consumer.notify_one();
            }
        }
    }

    /// Waits for a result, and gives `None` if there will be no more.
    pub fn result(&self, number: usize) -> Option<Result<R>> {
        let mut board = lock(&self.board);
        if number > 0 {
            board.room += 1;
            self.for_feeder.notify_one();
        }
        loop {
            let result = board.results.remove(&number);
            if result.is_some() || board.is_stopped || (board.is_exhausted && board.open == 0) {
                return result;
            }
            board = wait(&self.for_consumer, board);
        }
    }
}

/// Ends the run when it is dropped.
pub(super) enum Stop<'a, J, R> {
    Always(&'a Flow<J, R>),
    /// Only in a panic, which the scope then passes on.
    OnPanic(&'a Flow<J, R>),
}

impl<J, R> Drop for Stop<'_, J, R> {
    fn drop(&mut self) {
        let flow = match self {
            Self::OnPanic(_) if !std::thread::panicking() => return,
            Self::Always(flow) | Self::OnPanic(flow) => flow,
        };
        lock(&flow.board).is_stopped = true;
        flow.for_feeder.notify_all();
        flow.for_workers.notify_all();
        flow.for_consumer.notify_all();
    }
}
