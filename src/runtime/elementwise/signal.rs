//! Waiting for something that usually comes sooner than a sleeping thread could be woken.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Condvar, Mutex};
use std::time::{Duration, Instant};

use xclhost_base::lock;

pub(super) struct Signal {
    spin: Duration,
    sleepers: AtomicUsize,
    bed: Mutex<()>,
    alarm: Condvar,
}

impl Signal {
    /// Waiters yield for as long as `spin` before they sleep.
    pub fn new(spin: Duration) -> Self {
        Self { spin, sleepers: 0.into(), bed: Mutex::default(), alarm: Condvar::new() }
    }

    /// Says whether `holds` came true without sleeping.
    pub fn spin_until(&self, mut holds: impl FnMut() -> bool) -> bool {
        let mut started = None;
        while !holds() {
            if started.get_or_insert_with(Instant::now).elapsed() >= self.spin {
                return false;
            }
            std::thread::yield_now();
        }
        true
    }

    /// `holds` must read with `SeqCst` what is written so before `notify`.
    pub fn wait_until(&self, mut holds: impl FnMut() -> bool) {
        if !self.spin_until(&mut holds) {
            self.sleepers.fetch_add(1, Ordering::SeqCst);
            drop(self.alarm.wait_while(lock(&self.bed), |()| !holds()));
            self.sleepers.fetch_sub(1, Ordering::SeqCst);
        }
    }

    pub fn notify(&self) {
        if self.sleepers.load(Ordering::SeqCst) > 0 {
            drop(lock(&self.bed));
            self.alarm.notify_all();
        }
    }
}
