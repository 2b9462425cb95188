//! Why an emulation could not start, or had to be ended.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use xclhost_base::installed::{vitis, xrt};
use xclhost_base::{Cause, ErrorKind, text};

#[derive(Debug, thiserror::Error)]
pub(super) enum SupervisorError {
    #[error("--fail makes a card's driver fail, and only --mode hw has one; add that")]
    FailureNeedsDriver,
    #[error("--pace slows a card's driver down, and only --mode hw has one; add that")]
    PaceNeedsDriver,
    #[error("emulated cards need XRT, which is not installed; {}", xrt::HOW_TO_INSTALL)]
    NoXrt,
    #[error(
        "the XRT in {} has no {library}, which emulation needs; install libxrt-alveo2 on Debian, or AMD's XRT for Alveo cards",
        directory.display()
    )]
    NoEmulationLibrary { directory: PathBuf, library: &'static str },
    #[error("in hw_emu XRT runs `unzip`, which is not on PATH; install it (`sudo apt-get install unzip` on Debian)")]
    NoUnzip(#[source] io::Error),
    #[error("cannot run `{}`: {source}", program.display())]
    CannotRun { program: PathBuf, source: io::Error },
    /// The program is not on `PATH`, but the current directory has a file of that name.
    #[error("cannot run `{0}`: {source}; for the one in this directory, write ./{0}", program.display())]
    CannotRunLocal { program: PathBuf, source: io::Error },
    #[error(
        "the command was still running after {limit:?}, and was killed; raise --timeout if it needs longer{}",
        launches.iter().map(|line| format!("\n{line}")).collect::<String>()
    )]
    Timeout { limit: Duration, launches: Vec<String> },
    #[error("an emulated card's process died, so the results cannot be trusted{}", memory_hint(*peak_allocated))]
    CardDied { peak_allocated: u64 },
    /// `vitis_emulator` is the device process of the user's Vitis, if that has one.
    #[error("the device process did not connect to XRT within {limit:?}; {}", connection_hint(vitis_emulator))]
    NeverConnected { limit: Duration, vitis_emulator: Option<PathBuf> },
    #[error("the device process ended before it connected to XRT; {}", connection_hint(vitis_emulator))]
    EndedBeforeConnecting { vitis_emulator: Option<PathBuf> },
}

impl Cause for SupervisorError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::FailureNeedsDriver | Self::PaceNeedsDriver | Self::CannotRun { .. } | Self::CannotRunLocal { .. } => {
                ErrorKind::Input
            }
            Self::NoXrt
            | Self::NoEmulationLibrary { .. }
            | Self::NoUnzip(_)
            | Self::NeverConnected { .. }
            | Self::EndedBeforeConnecting { .. } => ErrorKind::Environment,
            Self::Timeout { .. } => ErrorKind::Timeout,
            Self::CardDied { .. } => ErrorKind::Device,
        }
    }
}

fn memory_hint(peak_allocated: u64) -> String {
    if peak_allocated == 0 {
        return String::new();
    }
    format!(
        "; its buffers had reached {}, so if it was killed for memory, use smaller ones",
        text::bytes(peak_allocated)
    )
}

fn connection_hint(vitis_emulator: &Option<PathBuf>) -> String {
    let variable = vitis::VARIABLE;
    match vitis_emulator {
        Some(emulator) => format!(
            "an image that Vitis built goes to {}, so mend that Vitis, or unset {variable} to use xclhost's emulator",
            emulator.display()
        ),
        None => format!(
            "see any message above, and check that the command keeps the {variable} that `xclhost emulate` sets"
        ),
    }
}
