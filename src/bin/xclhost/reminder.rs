//! Says from time to time that a long job is still going on. It prints whole lines, so that it can share standard
//! error with warnings, with Vitis and with other jobs of a parallel `make`.

use std::io::IsTerminal;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crate::output;

/// The time before the first line, for a person at a terminal.
const FIRST_ON_TERMINAL: Duration = Duration::from_secs(5);
/// The same for a log, which short jobs should leave clean.
const FIRST_IN_LOG: Duration = Duration::from_secs(60);
/// Each pause is twice the one before it, up to this many times the first.
const LONGEST_PAUSE: u32 = 10;

/// Prints its lines until it is dropped.
pub struct Reminder(Option<(mpsc::Sender<()>, JoinHandle<()>)>);

impl Reminder {
    /// `doing` completes "still ...".
    pub fn start(doing: impl Fn() -> String + Send + 'static) -> Self {
        let first = if std::io::stderr().is_terminal() { FIRST_ON_TERMINAL } else { FIRST_IN_LOG };
        Self::calling(first, move |elapsed| output::note(&line(&doing(), elapsed)))
    }

    fn calling(first: Duration, remind: impl Fn(Duration) + Send + 'static) -> Self {
        let (started, (stop, stopped)) = (Instant::now(), mpsc::channel());
        let thread = thread::Builder::new().spawn(move || {
            let mut pause = first;
            while stopped.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                remind(started.elapsed());
                pause = (2 * pause).min(LONGEST_PAUSE * first);
            }
        });
        // The job can do without it, if the system has no thread to spare.
        Self(thread.ok().map(|thread| (stop, thread)))
    }
}

impl Drop for Reminder {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

fn line(doing: &str, elapsed: Duration) -> String {
    format!("still {doing}, after {}", humantime::format_duration(Duration::from_secs(elapsed.as_secs())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_reminds_ever_less_often_until_it_is_dropped() {
        let (first, (sender, times)) = (Duration::from_millis(2), mpsc::channel());
        let reminder = Reminder::calling(first, move |elapsed| sender.send(elapsed).unwrap());
        for pauses in [1, 3, 7, 15, 25] {
            assert!(times.recv().unwrap() >= pauses * first);
        }
        drop(reminder);
        times.try_iter().for_each(drop);
        assert_eq!(times.try_recv(), Err(mpsc::TryRecvError::Disconnected));
    }

    #[test]
    fn a_short_job_says_nothing_and_does_not_wait() {
        let (sender, times) = mpsc::channel();
        drop(Reminder::calling(Duration::from_secs(3600), move |elapsed| sender.send(elapsed).unwrap()));
        assert!(times.recv().is_err());
    }

    #[test]
    fn a_line_has_whole_seconds() {
        assert_eq!(line("building k.xclbin", Duration::from_millis(75_400)), "still building k.xclbin, after 1m 15s");
    }
}
