//! What can go wrong in a pipeline, beyond the errors of its jobs.

use xclhost_base::{Cause, ErrorKind, Result, bail};

pub(super) const MAX_DEPTH: usize = 1024;

#[derive(Debug, thiserror::Error)]
pub(super) enum PipelineError {
    #[error("a depth of {depth} slots is not from 1 to {MAX_DEPTH}")]
    Depth { depth: usize },
    #[error(
        "cannot start a pipeline's thread, for lack of memory or of threads ({source}); use fewer or smaller buffers, or see `ulimit -a`"
    )]
    NoThread { source: std::io::Error },
}

impl Cause for PipelineError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::Depth { .. } => ErrorKind::Input,
            Self::NoThread { .. } => ErrorKind::Environment,
        }
    }
}

pub(in crate::runtime) fn check_depth(depth: usize) -> Result<()> {
    if !(1..=MAX_DEPTH).contains(&depth) {
        bail!(PipelineError::Depth { depth });
    }
    Ok(())
}
