//! Hands a pipeline's jobs to its threads, and their results on in order.

use std::collections::BTreeMap;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use crate::device::Device;
use crate::error::{Error, ErrorKind, Result};
use crate::support::lock;

pub(super) struct Flow<I, J, R> {
    /// Apart from the board, so that a producer that blocks does not hold up results.
    jobs: Mutex<I>,
    board: Mutex<Board<J, R>>,
    for_workers: Condvar,
    for_consumer: Condvar,
}

struct Board<J, R> {
    /// How many more jobs may be started before another result is delivered.
    room: usize,
    /// The jobs that have been taken, or are being asked for, and have no result yet.
    open: usize,
    is_exhausted: bool,
    is_stopped: bool,
    /// Those that have not failed.
    devices: Vec<Device>,
    retries: BTreeMap<usize, J>,
    results: BTreeMap<usize, Result<R>>,
}

fn wait<'a, T>(condition: &Condvar, guard: MutexGuard<'a, T>) -> MutexGuard<'a, T> {
    condition.wait(guard).unwrap_or_else(PoisonError::into_inner)
}

impl<I: Iterator<Item = (usize, J)>, J, R> Flow<I, J, R> {
    /// No more than `room` jobs are ever under way or undelivered.
    pub fn new(jobs: I, room: usize, devices: Vec<Device>) -> Self {
        let (retries, results) = (BTreeMap::new(), BTreeMap::new());
        let board = Board { room, open: 0, is_exhausted: false, is_stopped: false, devices, retries, results };
        Self { jobs: jobs.into(), board: board.into(), for_workers: Condvar::new(), for_consumer: Condvar::new() }
    }

    pub fn has_failed(&self, device: &Device) -> bool {
        !lock(&self.board).devices.contains(device)
    }

    /// The next job for a worker on `device`, or `None` when it is to end.
    pub fn take(&self, device: &Device) -> Option<(usize, J)> {
        let mut board = lock(&self.board);
        while !board.is_stopped && board.devices.contains(device) {
            if let Some(retry) = board.retries.pop_first() {
                return Some(retry);
            }
            if board.is_exhausted || board.room == 0 {
                board = wait(&self.for_workers, board);
                continue;
            }
            (board.room, board.open) = (board.room - 1, board.open + 1);
            drop(board);
            if let Some(job) = lock(&self.jobs).next() {
                return Some(job);
            }
            board = lock(&self.board);
            (board.is_exhausted, board.open) = (true, board.open - 1);
            self.for_consumer.notify_one();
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
                board.retries.insert(number, job);
                self.for_workers.notify_all();
            }
            result => {
                board.is_exhausted |= result.is_err();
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
            self.for_workers.notify_one();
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
pub(super) enum Stop<'a, I, J, R> {
    Always(&'a Flow<I, J, R>),
    /// Only in a panic, which the scope then passes on.
    OnPanic(&'a Flow<I, J, R>),
}

impl<I, J, R> Drop for Stop<'_, I, J, R> {
    fn drop(&mut self) {
        let flow = match self {
            Self::OnPanic(_) if !std::thread::panicking() => return,
            Self::Always(flow) | Self::OnPanic(flow) => flow,
        };
        lock(&flow.board).is_stopped = true;
        flow.for_workers.notify_all();
        flow.for_consumer.notify_all();
    }
}
