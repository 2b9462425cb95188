//! What `program` and `rollback` share: their options, and the report of what happens to each card.

use std::time::Duration;

use serde_json::{Value, json};
use xclhost::{Applied, Plan, Result, Step};

use crate::commands::emulate;
use crate::output;
use crate::status::{SUCCESS, Status};

#[derive(clap::Args)]
pub struct Options {
    /// Check everything and say what would be done, but change no card
    #[arg(long)]
    dry_run: bool,
    /// Wait this long for a card that another process is using
    #[arg(long, value_name = "SECONDS", value_parser = emulate::seconds)]
    wait: Option<Duration>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Options {
    /// Says what cannot be undone, applies the plan unless this is a dry run, and prints the steps.
    pub fn carry_out(&self, mut plan: Plan) -> Result<Status> {
        if let Some(limit) = self.wait {
            plan = plan.wait(limit);
        }
        let planned = plan.steps()?;
        for step in planned.iter().filter(|step| !step.is_reversible()) {
            output::note(&match step.before() {
                Some(uuid) => {
                    format!("{} holds {uuid}, of which the store has no copy, so it cannot be rolled back", step.card())
                }
                None => format!("{} holds nothing, and a rollback cannot empty it again", step.card()),
            });
        }
        if self.dry_run {
            self.report(&planned)?;
            for busy in planned.iter().filter_map(|step| step.check_free().err()) {
                output::note(&busy.to_string());
            }
            output::note("this was a dry run, and no card was changed");
            return Ok(SUCCESS);
        }
        // The cards are released before anything is printed, since printing may block.
        let Applied { devices, steps: done, .. } = plan.apply_with_progress(output::note)?;
        drop(devices);
        self.report(&done)?;
        if done.iter().any(|step| step.card().emulation().is_some() && step.card().status().is_none()) {
            output::note(
                "an emulated card forgets its image when its host ends, so each program applies the manifest itself",
            );
        }
        Ok(SUCCESS)
    }

    fn report(&self, steps: &[Step]) -> Result<()> {
        let action = |step: &Step| if step.keeps() { "keep" } else { "program" };
        if self.json {
            let card = |step: &Step| {
                json!({
                    "card": step.card().bdf().map_or_else(|| step.card().to_string(), str::to_owned),
                    "action": action(step),
                    "uuid": step.xclbin().uuid(),
                    "xclbin": step.xclbin().name(),
                    "before": step.before(),
                    "reason": step.reason(),
                    "reversible": step.is_reversible(),
                    "device": output::device_json(step.card()),
                })
            };
            return output::print_json(
                &json!({ "cards": steps.iter().map(card).collect::<Value>(), "dry_run": self.dry_run }),
            );
        }
        let row = |step: &Step| {
            [
                step.card().to_string(),
                step.card().bdf().unwrap_or("-").to_owned(),
                action(step).to_owned(),
                output::short(step.before()),
                format!("{} {}", output::short(Some(step.xclbin().uuid())), output::image_name(step.xclbin().name())),
                step.reason().to_owned(),
            ]
        };
        let (before, after) = if self.dry_run { ("HOLDS", "WILL HOLD") } else { ("HELD", "HOLDS") };
        output::print(&output::table(["CARD", "BDF", "ACTION", before, after, "WHY"], steps.iter().map(row)))
    }
}
