//! The failures of a device process that are not the card model's.

use xclhost_base::{Cause, ErrorKind};

#[derive(Debug, thiserror::Error)]
pub(super) enum SocketError {
    #[error("this process is for XRT to start, under `xclhost emulate`")]
    NotStartedByXrt,
    #[error(
        "the host made XRT's call {number}, which the emulated card does not support; it has no AI Engines or host streams"
    )]
    UnsupportedCall { number: u32 },
    #[error("a call has {size} bytes, and the limit is {limit}")]
    CallTooLarge { size: u64, limit: u64 },
    #[error("process {listener} listens there, and the host is process {host}")]
    WrongListener { listener: i32, host: u32 },
    #[error("cannot make a buffer of {}: {}", xclhost_base::text::bytes(*size), crate::limits::explain(source))]
    OpenImported { size: u64, source: std::io::Error },
}

impl Cause for SocketError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::UnsupportedCall { .. } => ErrorKind::Device,
            _ => ErrorKind::Environment,
        }
    }
}
