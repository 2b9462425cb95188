//! Programs the cards for a run, and finds its kernel.

use xclhost::{ErrorKind, Kernel, Manifest, Plan, PlanMode, Result, Xclbin};
use xclhost_base::{Cause, bail, text, with_kind};
use xclhost_xclbin::loadable::Loadable;

use super::request::{Request, Source};

/// Loads the kernel. For a batch, it also gives the hashes of all the code that the kernel's name may stand for.
pub fn load_kernel(request: &Request) -> Result<(Kernel, Vec<String>)> {
    let name = request.kernel.split(':').next().unwrap_or_default();
    let mut plan = match &request.source {
        Source::Manifest(path) => {
            let mode = if request.wants_cards() { PlanMode::Apply } else { PlanMode::FallbacksOnly };
            Manifest::open(path)?.plan(mode)?
        }
        Source::Xclbin(path) => {
            let xclbin = Xclbin::open(path)?;
            check_has_kernel(&xclbin, name)?;
            if request.batch { Plan::free_cards(&xclbin)? } else { Plan::best_card(&xclbin)? }
        }
    };
    if let Some(limit) = request.wait {
        plan = plan.wait(limit);
    }
    let devices = plan.apply()?.devices;
    let hashes = if request.batch { plan.hashes(name) } else { Vec::new() };
    if let Some(kind) = request.device {
        devices.use_only(kind);
    }
    match devices.kernel(&request.kernel) {
        Ok(kernel) => Ok((kernel, hashes)),
        // A kernel that the user's own files lack is a mistake in what was typed.
        Err(error) if error.kind() == ErrorKind::NoKernel => Err(with_kind(error, ErrorKind::Input)),
        Err(error) => Err(error),
    }
}

/// Finds a mistyped name before any card is programmed.
fn check_has_kernel(xclbin: &Xclbin, kernel: &str) -> Result<()> {
    if xclbin.kernel(kernel).is_some() {
        return Ok(());
    }
    // If the image is damaged, that is why it has no kernels, and is the error to report.
    Loadable::new(xclbin)?;
    let known = xclbin.kernels().iter().map(|kernel| kernel.name.clone()).collect();
    bail!(MissingKernel { image: xclbin.name().to_owned(), kernel: kernel.to_owned(), known })
}

#[derive(Debug, thiserror::Error)]
#[error("{image} has no kernel `{kernel}`; {}", text::alternatives(.kernel, .known.iter().map(String::as_str)))]
struct MissingKernel {
    image: String,
    kernel: String,
    known: Vec<String>,
}

impl Cause for MissingKernel {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Input
    }
}
