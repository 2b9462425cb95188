//! `xclhost history`.

use serde_json::json;
use xclhost::Result;
use xclhost::history::{History, Outcome, Record};
use xclhost_base::text::printable;

use crate::output;
use crate::status::{SUCCESS, Status};

#[derive(clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        let history = History::open()?;
        let (store, records) = (history.directory(), history.records());
        if self.json {
            output::print_json(&json!({ "store": store.to_string_lossy(), "changes": records }))?;
        } else if records.is_empty() {
            output::note(&format!("{} records no change; emulated cards leave none", store.display()));
        } else {
            output::print(&records.iter().map(describe).collect::<Vec<_>>().join("\n\n"))?;
        }
        Ok(SUCCESS)
    }
}

fn describe(record: &Record) -> String {
    let status = match record.status {
        Outcome::Unfinished => "unfinished",
        Outcome::Applied => "applied",
        Outcome::RolledBack => "failed, and was rolled back",
        Outcome::Failed => "failed, and left some cards changed",
        _ => "unknown",
    };
    // The formatter fails on a time after the year 9999.
    let time = std::time::UNIX_EPOCH + std::time::Duration::from_secs(record.time.min(253_402_300_799));
    let time = humantime::format_rfc3339_seconds(time);
    let cards = record.cards.iter().map(|card| {
        let (before, after) = (output::short(card.before.as_deref()), output::short(Some(&card.uuid)));
        format!("    {}  {before} -> {after} {}", card.card, output::image_name(&card.xclbin))
    });
    let heading = format!("{}  {time}  {}  {}: {status}", record.number, record.user, record.source);
    [heading].into_iter().chain(cards).map(|line| printable(&line)).collect::<Vec<_>>().join("\n")
}
