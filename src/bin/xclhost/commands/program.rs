//! `xclhost program`.

use std::path::PathBuf;

use xclhost::internal::{self, Mode, Plan};
use xclhost::{Manifest, Result};

use crate::commands::emulate;
use crate::steps::Options;
use crate::{Status, output};

#[derive(clap::Args)]
pub struct Args {
    /// The YAML manifest
    manifest: PathBuf,
    /// Load an image even onto a card that holds it already
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    options: Options,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        let manifest = self.options.wait.into_iter().fold(Manifest::open(&self.manifest)?, Manifest::wait);
        if let Some(status) = emulate::run_again_for(&manifest, 1)? {
            return Ok(status);
        }
        if self.force {
            internal::force_reloads()?;
        }
        let plan = Plan::new(&manifest, if self.force { Mode::Force } else { Mode::Apply })?;
        plan.require_cards()?;
        self.options.carry_out(&plan.steps()?, || Ok(plan.apply(Some(&output::note))?.1))
    }
}
