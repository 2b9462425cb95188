//! What was applied, when, and what the cards held before.

use std::path::PathBuf;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use xclhost_base::{OrCannot, Result, bail, error, files};

use super::Store;
use crate::device::Step;

const VERSION: u64 = 1;
/// Older records are dropped.
const MAX_RECORDS: usize = 1000;
const MAX_BYTES: u64 = 64 << 20;

#[derive(Serialize, Deserialize)]
struct History {
    version: u64,
    records: Vec<Record>,
}

/// One change of the cards.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    /// Counts up from 1.
    pub number: u64,
    /// When it began, in seconds since 1970.
    pub time: u64,
    /// Who made it.
    pub user: String,
    /// The manifest, or what else asked for it.
    pub source: String,
    /// How it ended.
    pub status: Ending,
    /// The cards that it changed.
    pub cards: Vec<CardRecord>,
}

/// One card's part in a change.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CardRecord {
    /// The card's PCI address.
    pub card: String,
    /// The uuid of the image that it held before.
    pub before: Option<String>,
    /// The uuid of the new image.
    pub uuid: String,
    /// The new image's hash.
    pub sha256: String,
    /// The new image's path at the time.
    pub xclbin: String,
}

/// How a change ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// It is going on, or its process was killed.
    Unfinished,
    /// Every card took its image.
    Applied,
    /// A card failed, and all are as they were.
    RolledBack,
    /// A card failed, and some are not as they were.
    Failed,
}

impl Store {
    fn history(&self) -> PathBuf {
        self.0.join("history.json")
    }

    /// The changes, oldest first.
    pub fn records(&self) -> Result<Vec<Record>> {
        self.check()?;
        let path = self.history();
        if !path.exists() {
            return Ok(Vec::new());
        }
        let damaged =
            |cause| error!(Input, "{} is damaged ({cause}); move it away to start a new history", path.display());
        let untyped: serde_json::Value = serde_json::from_str(&files::read_text(&path, MAX_BYTES)?).map_err(damaged)?;
        if let Some(version) = untyped["version"].as_u64().filter(|&version| version > VERSION) {
            bail!(
                Input,
                "{} has version {version}, and this xclhost reads up to {VERSION}; upgrade xclhost",
                path.display()
            );
        }
        serde_json::from_value::<History>(untyped).map(|history| history.records).map_err(damaged)
    }

    fn save(&self, mut records: Vec<Record>) -> Result<()> {
        records.drain(..records.len().saturating_sub(MAX_RECORDS));
        let text = serde_json::to_vec_pretty(&History { version: VERSION, records }).or_cannot("write the history")?;
        files::replace_atomically(&self.history(), &text)
    }

    /// Records a change before its first load, so that even a killed one can be undone.
    pub(in crate::device) fn begin(&self, source: &str, steps: &[&Step]) -> Option<u64> {
        self.update(|| {
            let mut records = self.records()?;
            // A change that completes a killed one goes back to where that one started.
            let killed = records.last().filter(|last| last.status == Ending::Unfinished);
            let card = |step: &&Step| {
                let card = step.card.bdf().unwrap_or_default().to_owned();
                let earlier = killed.and_then(|killed| killed.cards.iter().find(|earlier| earlier.card == card));
                let resumed = earlier.filter(|earlier| earlier.uuid == step.xclbin().uuid());
                (resumed.is_some() || !step.keeps).then(|| CardRecord {
                    card,
                    before: resumed.map_or(&step.holds, |earlier| &earlier.before).clone(),
                    uuid: step.xclbin().uuid().to_owned(),
                    sha256: step.image.sha256().to_owned(),
                    xclbin: step.xclbin().name().to_owned(),
                })
            };
            let number = records.last().map_or(1, |last| last.number.saturating_add(1));
            let record = Record {
                number,
                time: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs(),
                user: user(),
                source: source.to_owned(),
                status: Ending::Unfinished,
                cards: steps.iter().filter_map(card).collect(),
            };
            records.push(record);
            self.save(records).map(|()| number)
        })
    }

    pub(in crate::device) fn end(&self, number: u64, status: Ending) {
        self.update(|| {
            let mut records = self.records()?;
            records.iter_mut().filter(|record| record.number == number).for_each(|record| record.status = status);
            self.save(records)
        });
    }
}

fn user() -> String {
    let uid = nix::unistd::getuid();
    nix::unistd::User::from_uid(uid).ok().flatten().map_or_else(|| uid.to_string(), |user| user.name)
}
