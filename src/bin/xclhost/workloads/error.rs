//! What can stop a workload from running, beyond the library's own errors.

use xclhost_base::{Cause, ErrorKind};

#[derive(Debug, thiserror::Error)]
pub enum WorkloadError {
    #[error("the kernel `{kernel}` is on {}, and --index chooses another device", holders.join(", "))]
    NotOnChosenDevice { kernel: String, holders: Vec<String> },
    #[error("{items} items in all are more than the kernel's 32-bit index can reach; lower --size")]
    TooManyItems { items: usize },
    #[error("cannot start a thread: {source}; use fewer, or raise `ulimit -u`")]
    NoThread { source: std::io::Error },
}

impl Cause for WorkloadError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::NotOnChosenDevice { .. } => ErrorKind::NoKernel,
            Self::TooManyItems { .. } => ErrorKind::Input,
            Self::NoThread { .. } => ErrorKind::Environment,
        }
    }
}
