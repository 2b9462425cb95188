//! `--strict`, which `build`, `run` and `emulate` share.

use std::os::unix::process::CommandExt;
use std::process::Command;

use xclhost::Result;
use xclhost_base::{OrCannot, strict};

use crate::output;
use crate::status::{FAILED, SUCCESS, Status};

#[derive(clap::Args)]
#[group(id = "strictness")]
pub struct Args {
    /// Treat each warning that a real card would behave differently as a failure [env: XCLHOST_STRICT=1]
    #[arg(long)]
    strict: bool,
}

impl Args {
    /// If the option was given, starts this command again with the variable set. Every part of xclhost reads that
    /// variable, in this process and in those that it starts.
    pub fn apply(&self) -> Result<()> {
        if !self.strict || strict::is_on() {
            return Ok(());
        }
        output::release_stdout()?;
        let mut command = Command::new(std::env::current_exe().or_cannot("find this executable")?);
        Err(command.args(std::env::args_os().skip(1)).env(strict::VARIABLE, "1").exec()).or_cannot("start again")
    }
}

/// The exit status of a command that would otherwise end with `status`.
pub fn judge(watch: &strict::Watch, status: Status) -> Status {
    if status != SUCCESS || !watch.has_failed() {
        return status;
    }
    output::note("error: in strict mode, a warning that a card would differ is a failure");
    FAILED
}
