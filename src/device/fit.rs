//! Whether an image can go on a card.

use xclhost_base::installed::vitis;
use xclhost_base::platform::board;
use xclhost_base::target::MODE_VARIABLE;
use xclhost_base::{Result, bail, text};
use xclhost_xclbin::Xclbin;

use super::Device;
use super::sysfs::Node;
use crate::Target;

/// Checks an image against the emulation mode in force, which holds for all cards alike.
pub(crate) fn check_target(xclbin: &Xclbin, emulation: Option<Target>) -> Result<()> {
    let (name, built) = (xclbin.name(), xclbin.target());
    match emulation {
        Some(Target::HwEmu) if built == Target::HwEmu && !xclbin.is_built_by_xclhost() && vitis::root().is_none() => {
            return Err(vitis::no_simulator(name));
        }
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
    if emulation.is_some() && xclbin.is_built_by_xclhost() && xclhost_base::fault::run_directory().is_none() {
        bail!(
            Environment,
            "{name} was made by `xclhost build`, for xclhost's emulator and not Vitis's; run this program under `xclhost emulate --`"
        );
    }
    Ok(())
}

/// Decides as the driver will, by ROM timestamp or interface uuid. A card and an image name the same
/// shell differently, so names do not decide, except for an emulated card, which has nothing else.
pub(crate) fn check(xclbin: &Xclbin, card: &Device) -> Result<()> {
    let shell = card.shell();
    let difference = match card.node() {
        Some(node) => difference(xclbin, node, &shell),
        None => (card.emulation().is_some() && is_for_another_model(xclbin, card)).then(String::new),
    };
    let Some(difference) = difference else { return Ok(()) };
    let platform = Some(xclbin.platform()).filter(|name| !name.is_empty()).unwrap_or("a shell that it does not name");
    let remedy = match base_shell_only(&shell, card.bdf().unwrap_or_default()) {
        Some(advice) => advice,
        None if card.node().is_none() => "build it with that --platform, or emulate its own".to_owned(),
        None => "build it for the card's shell, or flash the card with `sudo xbmgmt program`".to_owned(),
    };
    bail!(Device, "{} was built for {platform}, but {card} has {shell}{difference}; {remedy}", xclbin.name())
}

/// What the driver would object to. What sysfs does not show is left to the driver.
fn difference(xclbin: &Xclbin, node: &Node, shell: &str) -> Option<String> {
    let wanted = xclbin.shell();
    let rom = node.part("rom");
    // A shell with a device tree has a uuid in its ROM, and an older one has only a timestamp.
    let is_old = rom.as_ref().is_some_and(|rom| rom.text("uuid").is_none_or(|uuid| uuid.is_empty()));
    let timestamp = rom.and_then(|rom| rom.number::<u64>("timestamp")).filter(|_| is_old && !shell.contains("aws"));
    if let Some(actual) = timestamp.filter(|&actual| actual != wanted.rom_timestamp) {
        return Some(format!(" (ROM timestamp {} in the image, {actual} on the card)", wanted.rom_timestamp));
    }
    let offered = node.text("interface_uuids").or(is_old.then(String::new))?;
    let missing = wanted.interface_uuids.iter().find(|&uuid| !offered.split_whitespace().any(|found| found == uuid))?;
    Some(format!(" (interface uuid {missing} in the image, {} on the card)", text::list(offered.split_whitespace())))
}

/// A hint only: the driver lets some images onto a shell that they were not built for.
pub(crate) fn is_for_another_model(xclbin: &Xclbin, card: &Device) -> bool {
    board(xclbin.platform()).zip(board(&card.shell())).is_some_and(|(built_for, actual)| built_for != actual)
}

/// The U200 and U250 load their shell in two stages, and the second, with the DMA engine, is lost
/// at each cold boot.
pub(super) fn base_shell_only(shell: &str, bdf: &str) -> Option<String> {
    let has_two_stages = board(shell).is_some_and(|model| model == "u200" || model == "u250");
    let management = bdf.rsplit_once('.').unwrap_or_default().0;
    (has_two_stages && shell.contains("_base_") && !shell.contains("dma")).then(|| {
        format!(
            "that is only the base shell, and its second stage is not loaded; run `sudo xbmgmt program --device {management}.0 \
             --shell FILE`, with the partition.xsabin of your platform under /lib/firmware/xilinx"
        )
    })
}
