//! Why an elementwise call cannot run. `count` is the name of the parameter that counts the elements.

use xclhost_base::{Cause, ErrorKind};

use crate::runtime::scalar::Scalar;

#[derive(Debug, thiserror::Error)]
pub(super) enum ElementwiseError {
    #[error(
        "the kernel `{kernel}` is not declared elementwise; if it is so, say `elementwise: true` in its fallback, or call `Devices::declare_elementwise`"
    )]
    NotDeclared { kernel: String },
    #[error("`{count}` counts the elements, so it must be a number")]
    CountNotANumber { count: String },
    #[error("`{count}` counts the elements, and cannot be {given}")]
    BadCount { count: String, given: Scalar },
    #[error("`{array}` has {len} elements, but `{count}` is {items}; it needs that many, or a multiple")]
    WrongLength { array: String, len: usize, count: String, items: usize },
    #[error("one element is larger than a chunk; raise `Elementwise::chunk`")]
    ElementExceedsChunk,
    #[error(
        "`{array}` is longer than `{count}`, which is {items}, the kernel was not seen to use all of it, and the call is too large for \
         one launch; pass only the part that it uses, with one element for each item (`as_chunks` groups elements)"
    )]
    CannotCut { array: String, count: String, items: usize },
    #[error("the thread that ran this launch panicked")]
    LeaderPanicked,
}

impl Cause for ElementwiseError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::LeaderPanicked => ErrorKind::Device,
            _ => ErrorKind::Input,
        }
    }
}
