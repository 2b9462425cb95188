//! How work on a device, or access to its results, can fail.

use std::time::Duration;

use xclhost_base::{Cause, Error, ErrorKind};

#[derive(Debug, thiserror::Error)]
pub(super) enum WorkError {
    #[error(
        "{unit} did not finish within {limit:?}; look for an endless loop or a wrong size, or allow more time{}",
        .kernel_positions.iter().map(|position| format!("\n{position}")).collect::<String>()
    )]
    TimedOut {
        unit: String,
        limit: Duration,
        /// Where in its code an emulated kernel was at that time.
        kernel_positions: Vec<String>,
    },
    #[error("earlier work in this slot timed out and may still be running, so it takes no more")]
    QueueStuck,
    #[error("cannot {action}: the driver does not say how it ended")]
    OutcomeUnknown { action: &'static str },
    /// A command failed, and the driver refused a later one, perhaps only for that reason.
    #[error("{failure}\n{refusal}")]
    FailedThenRefused {
        #[source]
        failure: Error,
        refusal: Error,
    },
    #[error("this driver's buffers are not aligned to the {alignment} bytes that {type_name} needs")]
    Misaligned { alignment: usize, type_name: &'static str },
}

impl Cause for WorkError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::TimedOut { .. } | Self::QueueStuck => ErrorKind::Timeout,
            Self::OutcomeUnknown { .. } => ErrorKind::Device,
            Self::FailedThenRefused { failure, .. } => failure.kind(),
            Self::Misaligned { .. } => ErrorKind::Input,
        }
    }
}
