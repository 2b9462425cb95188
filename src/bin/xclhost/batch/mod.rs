//! `xclhost run --batch`: a kernel on each event of its inputs, over every card.
//!
//! A batch can be divided into shares for Slurm's tasks (`share`), keeps its progress on disk so that it can be
//! taken up again (`progress`), and stops cleanly on Ctrl-C (`stop`). It builds on `job`.

mod error;
mod progress;
mod runner;
mod share;
mod stop;

pub use self::error::BatchError;
pub use self::runner::run;
pub use self::share::MAX_SHARES;
