//! `xclhost rollback`.

use xclhost::Result;
use xclhost::internal::{Change, Rollback};

use crate::steps::Options;
use crate::{Status, output};

#[derive(clap::Args)]
#[command(after_help = "A rollback is a change too, so a second one undoes the first.")]
pub struct Args {
    /// The change to undo, by its number in `xclhost history` [default: the last]
    number: Option<u64>,
    #[command(flatten)]
    options: Options,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        let rollback = Rollback::new(self.number)?;
        let source = format!("rollback of {}", rollback.record.number);
        let change = Change { source: &source, wait: self.options.wait, progress: &output::note };
        self.options.carry_out(&rollback.steps(), || Ok(rollback.apply(change)?.steps))
    }
}
