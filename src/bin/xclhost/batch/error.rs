//! What can stop a batch from being divided, taken up again or put together.

use std::path::PathBuf;

use xclhost_base::{Cause, ErrorKind};

#[derive(Debug, thiserror::Error)]
pub enum BatchError {
    #[error("the index {index} of this job array gives no share; use evenly spaced indices, or say --share I/N")]
    UnevenArray { index: usize },
    #[error("{shares} shares are over the limit of {limit}")]
    TooManyShares { shares: usize, limit: usize },
    #[error(
        "this batch was begun in {begun} shares, and now there are {now}; run it with as many tasks or with one, \
        or pass --restart"
    )]
    SharesChanged { begun: usize, now: usize },
    #[error(
        "{} is a pipe, so the shares of this batch cannot tell that they have the same input; save its data to a file, \
        or pass --share 0/1 to do all of it in this task",
        path.display()
    )]
    SharedPipe { path: PathBuf },
    #[error(
        "{what} has changed since the batch in {} was begun, so it cannot go on; pass --restart to begin again",
        directory.display()
    )]
    InputChanged { what: String, directory: PathBuf },
    #[error("{} is damaged ({source}); pass --restart to begin again", path.display())]
    Damaged { path: PathBuf, source: serde_json::Error },
    #[error("a newer xclhost wrote {}; upgrade, or pass --restart to begin again", path.display())]
    NewerFormat { path: PathBuf },
    #[error("{} has lost results; pass --restart to begin again", path.display())]
    LostResults { path: PathBuf },
    #[error("the progress of this batch was removed or restarted while it ran; run it again")]
    ProgressRemoved,
    #[error("{} was removed while the batch ran; run it again", path.display())]
    ResultsRemoved { path: PathBuf },
    #[error("another process is writing {}; wait for it, or end it", path.display())]
    ShareInUse { path: PathBuf },
    #[error("cannot restart the batch: another process is writing {}; wait for it, or end it", path.display())]
    RestartWhileRunning { path: PathBuf },
    #[error("cannot start again: {source}; run the same command to go on")]
    CannotStartAgain { source: std::io::Error },
}

impl Cause for BatchError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::ShareInUse { .. } | Self::RestartWhileRunning { .. } => ErrorKind::Busy,
            Self::CannotStartAgain { .. } => ErrorKind::Environment,
            _ => ErrorKind::Input,
        }
    }
}
