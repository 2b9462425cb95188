//! Where a run's kernel comes from.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use xclhost_base::{ErrorKind, Result, bail};
use xclhost_xclbin::loadable::Loadable;

use super::Request;
use crate::device::{Change, Device, Step, fit};
use crate::manifest::{Manifest, Mode, Plan};
use crate::{DeviceKind, Devices, Kernel, Target, Xclbin, device};

/// The file that provides the kernel.
#[derive(Clone, Debug)]
pub enum Source {
    /// An image, for one card, or in a batch for all that it fits.
    Xclbin(PathBuf),
    /// A manifest, with its cards and fallbacks.
    Manifest(PathBuf),
}

impl Source {
    pub(super) fn path(&self) -> &Path {
        let (Self::Xclbin(path) | Self::Manifest(path)) = self;
        path
    }
}

/// The kernel, and hashes of all the code that it might be.
pub(super) fn find(request: &Request) -> Result<(Kernel, Vec<String>)> {
    let name = request.kernel.split(':').next().unwrap_or_default();
    let (devices, hashes) = match &request.source {
        Source::Manifest(path) => {
            let manifest = request.wait.into_iter().fold(Manifest::open(path)?, Manifest::wait);
            let plan = Plan::new(&manifest, if request.wants_cards() { Mode::Apply } else { Mode::FallbacksOnly })?;
            (plan.apply(None)?.0, if request.batch { plan.hashes(name) } else { Vec::new() })
        }
        Source::Xclbin(path) => {
            let image = Arc::new(Loadable::new(&Xclbin::open(path)?)?);
            (load(&image, name, request)?, request.batch.then(|| image.sha256().to_owned()).into_iter().collect())
        }
    };
    request.device.into_iter().for_each(|kind| devices.use_only(kind));
    // A kernel that the user's own files lack is a mistake in what was typed.
    let as_typed = |cause: crate::Error| {
        if cause.kind() == ErrorKind::NoKernel { crate::Error::new(ErrorKind::Input, cause) } else { cause }
    };
    Ok((devices.kernel(&request.kernel).map_err(as_typed)?, hashes))
}

fn load(image: &Arc<Loadable>, kernel: &str, request: &Request) -> Result<Devices> {
    let xclbin = &image.xclbin;
    if xclbin.kernel(kernel).is_none() {
        let known = xclhost_base::text::alternatives(kernel, xclbin.kernels().iter().map(|found| found.name.as_str()));
        bail!(Input, "{} has no kernel `{kernel}`; {known}", xclbin.name());
    }
    fit::check_target(xclbin, Target::emulation()?)?;
    let cards = Device::of_kind(DeviceKind::Card)?;
    let fitting: Vec<&Device> = cards.iter().filter(|card| fit::check(xclbin, card).is_ok()).collect();
    if fitting.is_empty() {
        fit::check(xclbin, cards.first().ok_or_else(device::no_cards)?)?;
    }
    let plan = || {
        let mut steps: Vec<Step> =
            fitting.iter().map(|card| Step::new(card, image.clone(), false, String::new())).collect();
        // The best come first. If all are busy, that one's error says so.
        steps.sort_by_cached_key(|step| {
            (step.check_free().is_err(), fit::is_for_another_model(xclbin, &step.card), !step.keeps)
        });
        let is_as_good =
            |step: &&Step| request.batch && step.check_free().is_ok() && !fit::is_for_another_model(xclbin, &step.card);
        steps.truncate(steps.iter().take_while(is_as_good).count().max(1));
        Ok(steps)
    };
    let mut devices = Devices::new();
    devices.add_cards(&Change { wait: request.wait, ..Change::new(xclbin.name()) }.make(plan)?);
    Ok(devices)
}
