//! `xclhost bench`: our way against a plain host, an expert's host and the hardware's limit.
//!
//! The ways take turns within one process, so that they meet the same machine. Every result
//! is checked. Our way uses the public API alone.

mod arrays;
mod error;
pub mod events;
mod expert;
mod limits;
pub mod plain;
pub mod rounds;

use xclhost_base::{About, Result};

pub use self::rounds::{Bench, Row};
use crate::workloads::{self, Workload};

type Benchmark = fn(&Bench<'_>) -> Result<Row>;

/// The benchmarks, in the order in which they run.
pub const BENCHMARKS: [(&str, Benchmark); 8] = [
    ("vector-mult-streamed", events::streamed),
    ("vector-mult-16-threads", events::waiting),
    ("vector-mult-1-thread", events::alone),
    ("vector-mult-256-words", events::small),
    ("vec-scale-pinned", arrays::scale_pinned),
    ("vec-scale-vec", arrays::scale_ordinary),
    ("async-transfer", arrays::async_transfer),
    ("vec-add-tuned", arrays::tuned_add),
];

/// The kernels that the benchmarks need.
pub fn workloads() -> Vec<&'static Workload> {
    workloads::ALL.iter().filter(|workload| workload.name != "migration").chain([&workloads::TUNED_ADD]).collect()
}

/// Runs one of [`BENCHMARKS`].
pub fn run(bench: &Bench<'_>, (name, benchmark): (&'static str, Benchmark)) -> Result<Row> {
    benchmark(bench).map(|row| Row { name, ..row }).map_err(|e| e.about(name))
}
