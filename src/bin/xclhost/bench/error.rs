//! What can go wrong in a benchmark, beyond the library's own errors.

use opencl3::error_codes::error_text;
use xclhost_base::{Cause, ErrorKind};

use crate::workloads::Mismatch;

#[derive(Debug, thiserror::Error)]
pub enum BenchError {
    #[error("{0}")]
    WrongResult(Mismatch),
    #[error("`{name}` is `{type_name}`, and the benchmark passes a number; use the kernels in xclbin/bench.yaml")]
    NotANumber { name: String, type_name: String },
    #[error("cannot run the plain host: the driver refused ({} {code})", error_text(*code))]
    PlainHost { code: i32 },
}

impl Cause for BenchError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::WrongResult(_) => ErrorKind::Fault,
            Self::NotANumber { .. } => ErrorKind::Input,
            Self::PlainHost { .. } => ErrorKind::Device,
        }
    }
}
