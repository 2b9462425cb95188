//! `xclhost program`.

use std::path::PathBuf;

use serde_json::{Value, json};
use xclhost::internal::{self, Plan, Step};
use xclhost::{Manifest, Result};

use crate::{SUCCESS, Status, emulate, output};

#[derive(clap::Args)]
pub struct Args {
    /// The YAML manifest
    manifest: PathBuf,
    /// Check everything and say what would be done, but change no card
    #[arg(long)]
    dry_run: bool,
    /// Load an image even onto a card that holds it already
    #[arg(long)]
    force: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        let manifest = Manifest::open(&self.manifest)?;
        if let Some(status) = emulate::run_again_for(&manifest, 1)? {
            return Ok(status);
        }
        if self.force {
            internal::force_reloads()?;
        }
        let plan = Plan::new(&manifest)?;
        if plan.steps.is_empty() {
            return Err(internal::nothing_to_program(&manifest));
        }
        if !self.dry_run {
            plan.apply()?;
        }

        if self.json {
            let card = |step: &Step| {
                let (card, xclbin) = (&step.card, step.xclbin());
                let name = card.bdf().map_or_else(|| card.to_string(), str::to_owned);
                json!({ "card": name, "action": self.action(step), "uuid": xclbin.uuid(), "xclbin": xclbin.name(), "device": output::device_json(card) })
            };
            output::print_json(
                &json!({ "cards": plan.steps.iter().map(card).collect::<Value>(), "dry_run": self.dry_run }),
            )?;
        } else {
            output::print(&self.table(&plan))?;
        }
        if self.dry_run {
            output::note("this was a dry run, and no card was changed");
        } else if plan.steps[0].card.emulation().is_some() {
            output::note(
                "an emulated card forgets its image when its host ends, so each program applies the manifest itself",
            );
        }
        Ok(SUCCESS)
    }

    fn action(&self, step: &Step) -> &'static str {
        if step.keeps && !self.force { "keep" } else { "program" }
    }

    fn table(&self, plan: &Plan) -> String {
        let row = |step: &Step| {
            [
                &step.card.to_string(),
                step.card.bdf().unwrap_or("-"),
                self.action(step),
                step.xclbin().name(),
                step.xclbin().uuid(),
            ]
            .map(str::to_owned)
        };
        output::table(["CARD", "BDF", "ACTION", "XCLBIN", "UUID"], plan.steps.iter().map(row))
    }
}
