//! What compiling produces and linking takes.

use xclhost_xclbin::blueprint::Description;

/// A shared object, and the descriptions of the kernels in it.
pub(crate) struct Library {
    pub code: Vec<u8>,
    pub kernels: Vec<Description>,
}
