//! `xclhost doctor`.

use serde_json::json;
use xclhost::{ErrorKind, Result};
use xclhost_base::text;

use crate::checks::{self, Check, Verdict};
use crate::output;
use crate::status::{SUCCESS, Status, status_of};

#[derive(clap::Args)]
#[command(after_help = "The exit status is 3 if there is a problem. A note concerns only some uses.")]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        let checks = checks::examine();
        let problems = checks.iter().filter(|check| check.status == Verdict::Problem).count();
        if self.json {
            output::print_json(&json!({ "checks": checks }))?;
        } else {
            let row = |check: &Check| {
                let status = match check.status {
                    Verdict::Ok => "ok",
                    Verdict::Note => "note",
                    Verdict::Problem => "PROBLEM",
                };
                // The remedy gets a line of its own.
                [status.to_owned(), check.name.to_owned(), check.detail.replacen("; ", ";\n", 1)]
            };
            output::print(&format!(
                "{}\n\n{}",
                output::table([""; 3], checks.iter().map(row)),
                text::count(problems, "problem")
            ))?;
        }
        Ok(if problems == 0 { SUCCESS } else { status_of(ErrorKind::Environment) })
    }
}
