//! Copies of the images that were applied, and the history of changes, so that there is a way back.
//!
//! ```text
//! history.json            with the version of the whole store's format
//! images/<sha256>.xclbin  last used when it was last modified
//! lock
//! ```
//!
//! The store is a safety net. If it cannot be written, cards are programmed all the same.

mod history;
mod images;

use std::fs::{self, File};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use xclhost_base::directories::Writers;
use xclhost_base::{OrCannot, Result, bail, directories, files};

pub use self::history::{CardRecord, Ending, Record};
use super::{Device, sysfs};

const VARIABLE: &str = "XCLHOST_STORE";
/// Another process holds the store only while it copies its images in.
const LOCK_LIMIT: Duration = Duration::from_secs(60);

/// The store's directory, which need not exist yet.
pub struct Store(PathBuf);

impl Store {
    /// The store of this user, or the one that the environment names.
    pub fn find() -> Result<Self> {
        // Cards in a generated sysfs tree must never get into the machine's history.
        let generated = || sysfs::generated_tree().map(|tree| tree.join("store"));
        match files::path_from_env(VARIABLE).or_else(generated).or_else(directories::state) {
            Some(directory) => Ok(Self(directory)),
            None => bail!(Environment, "there is nowhere to keep applied images; set HOME or {VARIABLE}"),
        }
    }

    /// Emulated cards forget their images, so they have no store.
    pub(super) fn of(card: &Device) -> Option<Self> {
        card.node().and_then(|_| Self::find().ok())
    }

    /// Where it is.
    pub fn path(&self) -> &std::path::Path {
        &self.0
    }

    fn images(&self) -> PathBuf {
        self.0.join("images")
    }

    /// Whoever can write in the store chooses what a rollback loads.
    fn check(&self) -> Result<()> {
        let mut present = [self.0.clone(), self.images()].into_iter().filter(|path| path.exists());
        present.try_for_each(|path| directories::check(&path, Writers::OwnGroup)).or_cannot("trust the store")
    }

    /// Runs `change` with the store to itself. A failure is a warning.
    fn update<T>(&self, change: impl FnOnce() -> Result<T>) -> Option<T> {
        // Reading the history first leaves the store of a later release untouched.
        let updated = self.records().and_then(|_| self.lock()).and_then(|_held| change());
        updated.inspect_err(|cause| log::warn!("this change cannot be rolled back later: {cause}")).ok()
    }

    fn lock(&self) -> Result<File> {
        let action = format!("use the store {} (set {VARIABLE} to a writable directory)", self.0.display());
        directories::make_private(&self.0).or_cannot(&action)?;
        self.check()?;
        if fs::create_dir(self.images()).is_ok() {
            // In a store that operators share, this is theirs too, whatever the umask.
            let _ = fs::metadata(&self.0).and_then(|whole| fs::set_permissions(self.images(), whole.permissions()));
        }
        let path = self.0.join("lock");
        // Opened only to read where that will do, as another operator may have made it.
        let file = File::options()
            .append(true)
            .create_new(true)
            .open(&path)
            .or_else(|_| File::open(&path))
            .or_cannot(&action)?;
        let started = Instant::now();
        while file.try_lock().is_err() && started.elapsed() < LOCK_LIMIT {
            std::thread::sleep(Duration::from_millis(10));
        }
        file.try_lock().or_cannot(&action)?;
        // What a killed process was writing.
        let drafts = [&self.0, &self.images()].map(|directory| files::entries(directory)).concat();
        for draft in drafts.iter().filter(|path| files::name(path).starts_with(files::DRAFT_PREFIX)) {
            let _ = fs::remove_file(draft);
        }
        Ok(file)
    }
}
