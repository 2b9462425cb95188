//! The time that transfers and launches take with `--pace`.
//!
//! The figures are those that are published for Alveo cards on PCIe 3 x16: 9 to 12 GB/s each way, about 13 µs for a
//! transfer, and 50 to 100 µs for a launch. None was measured by us.

use std::str::FromStr;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

const BYTES_A_SECOND: f64 = 10e9;
const TRANSFER_LATENCY: Duration = Duration::from_micros(13);
const LAUNCH_LATENCY: Duration = Duration::from_micros(75);
const MAX_SLOWDOWN: u32 = 10_000;

/// A card's pace. It is written as the number of times by which it is slower than a real card's.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Pace {
    slowdown: u32,
}

impl FromStr for Pace {
    type Err = String;

    fn from_str(given: &str) -> Result<Self, String> {
        match given.parse() {
            Ok(slowdown @ 1..=MAX_SLOWDOWN) => Ok(Self { slowdown }),
            _ => Err(format!("give how many times slower than a card, as a whole number from 1 to {MAX_SLOWDOWN}")),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Direction {
    Upload,
    Download,
}

/// One card's PCIe link. Each direction carries one transfer's bytes at a time. A transfer's latency does not hold the
/// link, since a card has several DMA channels.
pub(super) struct Link {
    /// With none, nothing takes any time.
    pace: Option<Pace>,
    /// For each direction, when the last transfer ends.
    free_at: [Instant; 2],
    /// When the transfer of the call that is being answered ends.
    latest_end: Option<Instant>,
}

impl Link {
    pub fn new(pace: Option<Pace>) -> Self {
        Self { pace, free_at: [Instant::now(); 2], latest_end: None }
    }

    /// Queues a transfer that is asked for at `now`.
    pub fn carry(&mut self, direction: Direction, bytes: u64, now: Instant) {
        let Some(Pace { slowdown }) = self.pace else { return };
        let free_at = &mut self.free_at[direction as usize];
        let start = (now + TRANSFER_LATENCY * slowdown).max(*free_at);
        *free_at = start + Duration::from_secs_f64(bytes as f64 * f64::from(slowdown) / BYTES_A_SECOND);
        self.latest_end = Some(*free_at);
    }

    /// When the latest transfer ends, if one has been queued since the last call.
    pub fn take_end(&mut self) -> Option<Instant> {
        self.latest_end.take()
    }

    /// When a launch that is submitted now may start, if it must wait.
    pub fn launch_start(&self) -> Option<Instant> {
        self.pace.map(|pace| Instant::now() + LAUNCH_LATENCY * pace.slowdown)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn transfers_queue_in_each_direction_and_their_latencies_overlap() {
        let mut link = Link::new(Some("10".parse().unwrap()));
        let start = Instant::now();
        let mut end_of = |direction, asked_at| {
            link.carry(direction, 1_000_000, start + Duration::from_micros(asked_at));
            (link.take_end().unwrap() - start).as_micros()
        };
        assert_eq!(end_of(Direction::Upload, 0), 130 + 1000);
        assert_eq!(end_of(Direction::Upload, 0), 130 + 2000);
        assert_eq!(end_of(Direction::Download, 0), 130 + 1000);
        // An idle link saves up nothing.
        assert_eq!(end_of(Direction::Upload, 5000), 5000 + 130 + 1000);
        assert_eq!(link.take_end(), None);
    }

    #[test]
    fn a_slowdown_is_a_whole_number_in_range() {
        for given in ["", "0", "-1", "1.5", "10001", "fast"] {
            assert!(given.parse::<Pace>().is_err(), "{given}");
        }
    }
}
