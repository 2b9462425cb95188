//! What the kernel's driver says of real cards. Emulated cards never come here: their made-up
//! addresses belong to unrelated devices.

use std::path::PathBuf;

use crate::support::files;

/// Tests point this at a generated tree.
const ROOT_VARIABLE: &str = "XCLHOST_SYSFS";

fn pci() -> PathBuf {
    files::path_from_env(ROOT_VARIABLE).unwrap_or_else(|| "/sys".into()).join("bus/pci")
}

pub(super) fn has_cards() -> bool {
    files::entries(&pci().join("drivers/xocl")).iter().any(|entry| files::name(entry).contains(':'))
}

/// The uuid of the image on a card.
pub(super) fn loaded_uuid(bdf: &str) -> Option<String> {
    let text = std::fs::read_to_string(pci().join("devices").join(bdf).join("xclbinuuid")).ok()?;
    let uuid = uuid::Uuid::parse_str(text.split_whitespace().last()?).ok()?;
    (!uuid.is_nil()).then(|| uuid.to_string())
}
