//! `xclhost rollback`.

use xclhost::history::History;
use xclhost::{Plan, Result};

use crate::status::Status;
use crate::steps::Options;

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
        self.options.carry_out(Plan::rollback(&History::open()?, self.number)?)
    }
}
