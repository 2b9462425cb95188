//! `xclhost history`.

use serde_json::json;
use text::printable;
use xclhost::Result;
use xclhost::internal::store::{Ending, Record, Store};
use xclhost_base::text;

use crate::{SUCCESS, Status, output};

#[derive(clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> Result<Status> {
        let store = Store::find()?;
        let records = store.records()?;
        if self.json {
            output::print_json(&json!({ "store": store.path().to_string_lossy(), "changes": records }))?;
        } else if records.is_empty() {
            output::note(&format!("{} records no change; emulated cards leave none", store.path().display()));
        } else {
            output::print(&records.iter().map(describe).collect::<Vec<_>>().join("\n\n"))?;
        }
        Ok(SUCCESS)
    }
}

fn describe(record: &Record) -> String {
    let status = match record.status {
        Ending::Unfinished => "unfinished",
        Ending::Applied => "applied",
        Ending::RolledBack => "failed, and was rolled back",
        Ending::Failed => "failed, and left some cards changed",
    };
    // The formatter ends at the year 9999.
    let time = std::time::UNIX_EPOCH + std::time::Duration::from_secs(record.time.min(253_402_300_799));
    let time = humantime::format_rfc3339_seconds(time);
    let cards = record.cards.iter().map(|card| {
        let (before, after) = (output::short(card.before.as_deref()), output::short(Some(&card.uuid)));
        format!("    {}  {before} -> {after} {}", card.card, card.xclbin)
    });
    let heading = format!("{}  {time}  {}  {}: {status}", record.number, record.user, record.source);
    [heading].into_iter().chain(cards).map(|line| printable(&line)).collect::<Vec<_>>().join("\n")
}
