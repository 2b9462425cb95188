//! Whether an image can go on a card.

use super::Device;
use crate::Target;
use crate::error::{Result, bail};
use crate::platform::board;
use crate::target::MODE_VARIABLE;
use crate::xclbin::Xclbin;

/// Checks an image against the emulation mode in force, which holds for all cards alike.
pub(crate) fn check_target(xclbin: &Xclbin, emulation: Option<Target>) -> Result<()> {
    let (name, built) = (xclbin.name(), xclbin.target());
    match emulation {
        _ if built == emulation.unwrap_or(Target::Hw) => {}
        None => bail!(
            Input,
            "{name} was built for {built}, and {MODE_VARIABLE} is not set; run this program under `xclhost emulate --mode {built} --`, \
             or build the image with --target hw"
        ),
        Some(mode) if built == Target::Hw => {
            bail!(
                Input,
                "{name} was built for hw, but {MODE_VARIABLE} is {mode}; unset it to use a real card, or build the image with --target {mode}"
            )
        }
        Some(mode) => bail!(
            Input,
            "{name} was built for {built}, but {MODE_VARIABLE} is {mode}; set it to {built}, or build the image with --target {mode}"
        ),
    }
    if xclbin.is_ours() && crate::fault::run_directory().is_none() {
        bail!(
            Environment,
            "{name} was made by `xclhost build`, for xclhost's emulator and not Vitis's; run this program under `xclhost emulate --`"
        );
    }
    Ok(())
}

/// A card and an image name the same shell differently, so only the Alveo model is compared, and
/// the driver decides the rest.
pub(crate) fn check(xclbin: &Xclbin, card: &Device) -> Result<()> {
    if board(xclbin.platform()).zip(board(card.name())).is_some_and(|(built_for, actual)| built_for != actual) {
        bail!(
            Device,
            "{} was built for {}, but {card} is a {}; build it with that --platform",
            xclbin.name(),
            xclbin.platform(),
            card.name()
        );
    }
    Ok(())
}
