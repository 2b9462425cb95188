//! `xclhost program`.

use std::path::PathBuf;

use xclhost::{Manifest, PlanMode, Result};

use crate::commands::emulate;
use crate::status::Status;
use crate::steps::Options;

#[derive(clap::Args)]
#[command(
    after_help = "A card that holds its xclbin already is left alone. If a load fails, the cards get back what they held."
)]
pub struct Args {
    /// The YAML manifest, which `xclhost init` can write
    manifest: PathBuf,
    /// Load an image even onto a card that holds it already
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    options: Options,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        let manifest = Manifest::open(&self.manifest)?;
        if let Some(status) = emulate::run_again_for(&manifest, 1)? {
            return Ok(status);
        }
        let plan = manifest.plan(if self.force { PlanMode::Force } else { PlanMode::Apply })?;
        plan.require_cards()?;
        self.options.carry_out(plan)
    }
}
