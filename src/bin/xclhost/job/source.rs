//! Where a run's kernel comes from.

use std::path::{Path, PathBuf};

use xclhost::internal::{Mode, Plan};
use xclhost::{ErrorKind, Kernel, Manifest, Result, Xclbin};

use super::Request;

/// The file that provides the kernel.
#[derive(Clone, Debug)]
pub enum Source {
    /// An image, for one card, or in a batch for all that it fits.
    Xclbin(PathBuf),
    /// A manifest, with its cards and fallbacks.
    Manifest(PathBuf),
}

impl Source {
    pub fn path(&self) -> &Path {
        let (Self::Xclbin(path) | Self::Manifest(path)) = self;
        path
    }
}

/// The kernel, and hashes of all the code that it might be.
pub fn find(request: &Request) -> Result<(Kernel, Vec<String>)> {
    let name = request.kernel.split(':').next().unwrap_or_default();
    let (devices, hashes) = match &request.source {
        Source::Manifest(path) => {
            let manifest = request.wait.into_iter().fold(Manifest::open(path)?, Manifest::wait);
            let plan = Plan::new(&manifest, if request.wants_cards() { Mode::Apply } else { Mode::FallbacksOnly })?;
            (plan.apply(None)?.0, if request.batch { plan.hashes(name) } else { Vec::new() })
        }
        Source::Xclbin(path) => xclhost::internal::load(&Xclbin::open(path)?, name, request.batch, request.wait)?,
    };
    request.device.into_iter().for_each(|kind| devices.use_only(kind));
    // A kernel that the user's own files lack is a mistake in what was typed.
    let as_typed = |cause: xclhost::Error| {
        if cause.kind() == ErrorKind::NoKernel { xclhost_base::with_kind(cause, ErrorKind::Input) } else { cause }
    };
    Ok((devices.kernel(&request.kernel).map_err(as_typed)?, hashes))
}
