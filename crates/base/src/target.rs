//! The three build targets, and `XCL_EMULATION_MODE`.

use std::fmt;
use std::str::FromStr;

use crate::{Cause, Error, ErrorKind, Result, bail};

/// The variable by which XRT chooses between cards and emulation.
pub const MODE_VARIABLE: &str = "XCL_EMULATION_MODE";

/// What an xclbin was built for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Target {
    /// A real card.
    Hw,
    /// Hardware emulation: the RTL is simulated.
    HwEmu,
    /// Software emulation: the C++ runs on the CPU.
    SwEmu,
}

/// Text that names no target.
#[derive(Debug, thiserror::Error)]
enum TargetError {
    #[error("`{name}` is not a target: use sw_emu, hw_emu or hw")]
    UnknownName { name: String },
    #[error("{MODE_VARIABLE} is `{value}`: set it to sw_emu or hw_emu, or unset it to use real cards")]
    UnknownMode { value: String },
}

impl Cause for TargetError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Input
    }
}

impl Target {
    /// The name that Vitis and XRT use: `hw`, `hw_emu` or `sw_emu`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Hw => "hw",
            Self::HwEmu => "hw_emu",
            Self::SwEmu => "sw_emu",
        }
    }

    /// The target that `XCL_EMULATION_MODE` names, or `None` if it is unset or empty.
    pub fn from_env() -> Result<Option<Self>> {
        let value = std::env::var_os(MODE_VARIABLE).unwrap_or_default();
        match value.to_string_lossy().trim() {
            "" => Ok(None),
            // This selects XRT's no-op driver, which takes the place of a real card.
            "noop" => Ok(Some(Self::Hw)),
            value => match value.parse() {
                Ok(target) => Ok(Some(target)),
                Err(_) => bail!(TargetError::UnknownMode { value: value.to_owned() }),
            },
        }
    }

    /// The emulation mode in force, or `None` for real cards.
    #[doc(hidden)]
    pub fn emulation() -> Result<Option<Self>> {
        Ok(Self::from_env()?.filter(|&target| target != Self::Hw))
    }
}

impl FromStr for Target {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.to_ascii_lowercase().replace('-', "_").as_str() {
            "hw" => Ok(Self::Hw),
            "hw_emu" => Ok(Self::HwEmu),
            "sw_emu" => Ok(Self::SwEmu),
            _ => bail!(TargetError::UnknownName { name: text.to_owned() }),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
