//! Finds the store's directory, checks that it can be trusted, and locks it.

use std::fs::{self, File};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use xclhost_base::directories::Writers;
use xclhost_base::{OrCannot, Result, bail, directories, files};
use xclhost_xclbin::loadable::Loadable;

use super::error::{STORE_VARIABLE, StoreError};
use crate::device::handle::Device;
use crate::device::sysfs;

/// How long to wait for the lock. Another process holds it only while it copies its images in.
const LOCK_LIMIT: Duration = Duration::from_secs(60);

/// The store's directory, which need not exist yet.
#[derive(Clone, Debug)]
pub(crate) struct Store(PathBuf);

/// What the store needs to know of one card's part in a change.
pub(in crate::device) struct CardUpdate<'a> {
    pub bdf: &'a str,
    /// The uuid of the image that the card holds before the change.
    pub before: Option<&'a str>,
    pub image: &'a Loadable,
    /// Whether the card holds `image` already, and is left alone.
    pub keeps: bool,
}

impl Store {
    /// The store of this user, or the one that the environment names.
    pub fn find() -> Result<Self> {
        // Cards in a generated sysfs tree must never get into the machine's history.
        let generated = || sysfs::generated_tree().map(|tree| tree.join("store"));
        match files::path_from_env(STORE_VARIABLE).or_else(generated).or_else(directories::state) {
            Some(directory) => Ok(Self(directory)),
            None => bail!(StoreError::Nowhere),
        }
    }

    /// The store for a real card. Emulated cards forget their images, so they have none.
    pub(in crate::device) fn of(card: &Device) -> Option<Self> {
        card.node().and_then(|_| Self::find().ok())
    }

    /// Where it is.
    pub fn path(&self) -> &std::path::Path {
        &self.0
    }

    pub(super) fn images(&self) -> PathBuf {
        self.0.join("images")
    }

    /// Refuses a store that strangers can write in, since they could choose what a rollback loads.
    pub(super) fn check(&self) -> Result<()> {
        let mut present = [self.0.clone(), self.images()].into_iter().filter(|path| path.exists());
        present.try_for_each(|path| directories::check(&path, Writers::OwnGroup)).or_cannot("trust the store")
    }

    /// Makes the store if need be, and locks it until the file is dropped.
    pub(super) fn lock(&self) -> Result<File> {
        let action = format!("use the store {} (set {STORE_VARIABLE} to a writable directory)", self.0.display());
        directories::make_private(&self.0).or_cannot(&action)?;
        self.check()?;
        if fs::create_dir(self.images()).is_ok() {
            // If several operators share the store, they must all be able to write here, whatever the umask.
            let _ = fs::metadata(&self.0).and_then(|whole| fs::set_permissions(self.images(), whole.permissions()));
        }
        let path = self.0.join("lock");
        // A file that exists is opened only for reading, as it may belong to another operator.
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
        // Remove the half-written files that a killed process left.
        let drafts = [&self.0, &self.images()].map(|directory| files::entries(directory)).concat();
        for draft in drafts.iter().filter(|path| files::name(path).starts_with(files::DRAFT_PREFIX)) {
            let _ = fs::remove_file(draft);
        }
        Ok(file)
    }
}
