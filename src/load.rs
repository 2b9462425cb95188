//! Loads one image.

use std::sync::Arc;

use xclhost_base::{Result, bail};
use xclhost_xclbin::loadable::Loadable;

use crate::device::{self, Change, Device, Step, fit};
use crate::{DeviceKind, Devices, Target, Xclbin};

/// Loads the image on the best free card, or with `on_all` on every free card that it fits. It also gives the image's hash.
pub fn load(
    xclbin: &Xclbin,
    kernel: &str,
    on_all: bool,
    wait: Option<std::time::Duration>,
) -> Result<(Devices, Vec<String>)> {
    let image = Arc::new(Loadable::new(xclbin)?);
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
            |step: &&Step| on_all && step.check_free().is_ok() && !fit::is_for_another_model(xclbin, &step.card);
        steps.truncate(steps.iter().take_while(is_as_good).count().max(1));
        Ok(steps)
    };
    let mut devices = Devices::new();
    devices.add_cards(&Change { wait, ..Change::new(xclbin.name()) }.make(plan)?);
    Ok((devices, on_all.then(|| image.sha256().to_owned()).into_iter().collect()))
}
