//! The images in the store, each under its SHA-256.

use std::fs::{self, File};
use std::path::PathBuf;
use std::time::SystemTime;

use xclhost_base::{Result, bail, error, files};
use xclhost_xclbin::Xclbin;
use xclhost_xclbin::loadable::Loadable;

use super::Store;
use crate::device::{Step, sysfs};

const LIMIT_VARIABLE: &str = "XCLHOST_STORE_MIB";
/// Some tens of Alveo images.
const DEFAULT_MIB: u64 = 4096;

struct Stored {
    path: PathBuf,
    /// `None` if the file is damaged.
    uuid: Option<String>,
    size: u64,
}

impl Store {
    /// The most recently used come first.
    fn stored(&self) -> Vec<Stored> {
        let is_ours = |path: &PathBuf| files::name(path).strip_suffix(".xclbin").is_some_and(|stem| stem.len() == 64);
        let paths = files::entries(&self.images()).into_iter().filter(|path| is_ours(path) && self.check().is_ok());
        let mut found: Vec<_> = paths.filter_map(|path| Some((fs::metadata(&path).ok()?, path))).collect();
        found.sort_by_key(|(metadata, _)| std::cmp::Reverse(metadata.modified().ok()));
        let read = |(metadata, path): (fs::Metadata, PathBuf)| Stored {
            uuid: Xclbin::open(&path).ok().map(|xclbin| xclbin.uuid().to_owned()),
            size: metadata.len(),
            path,
        };
        found.into_iter().map(read).collect()
    }

    fn path_of(&self, uuid: &str) -> Option<PathBuf> {
        self.stored().into_iter().find(|stored| stored.uuid.as_deref() == Some(uuid)).map(|stored| stored.path)
    }

    pub(crate) fn has(&self, uuid: &str) -> bool {
        self.path_of(uuid).is_some()
    }

    /// The image with this uuid, checked against the hash that it is kept under.
    pub(crate) fn image(&self, uuid: &str) -> Result<Loadable> {
        let path = self.path_of(uuid).ok_or_else(|| {
            error!(
                Input,
                "the store {} has no copy of the image {uuid}; apply the manifest that names it",
                self.0.display()
            )
        })?;
        let image = Loadable::new(&Xclbin::open(&path)?)?;
        if !files::name(&path).starts_with(image.sha256()) {
            bail!(
                Input,
                "{} has changed since it was stored; remove it, and apply the manifest that names it",
                path.display()
            );
        }
        Ok(image)
    }

    /// Copies in the steps' images, and makes room by removing those that have gone unused longest.
    pub(in crate::device) fn keep(&self, steps: &[&Step]) {
        self.update(|| {
            for step in steps {
                // The usual start of a program changes nothing, and should not pay for a hash.
                let present = self.path_of(step.xclbin().uuid()).filter(|_| step.keeps);
                let path =
                    present.clone().unwrap_or_else(|| self.images().join(format!("{}.xclbin", step.image.sha256())));
                if present.is_none() && fs::read(&path).ok().is_none_or(|stored| stored != step.image.bytes()) {
                    files::replace_atomically(&path, step.image.bytes())?;
                }
                let _ = File::open(&path).and_then(|file| file.set_modified(SystemTime::now()));
            }
            self.trim(steps)
        });
    }

    /// What cards hold now, or are about to, stays whatever its size.
    fn trim(&self, steps: &[&Step]) -> Result<()> {
        let limit = match std::env::var(LIMIT_VARIABLE) {
            Ok(given) => given
                .trim()
                .parse()
                .map_err(|_| error!(Input, "{LIMIT_VARIABLE} is `{given}`; give a number of MiB"))?,
            Err(_) => DEFAULT_MIB,
        };
        let held = sysfs::cards().into_iter().filter_map(|bdf| sysfs::Node::of(&bdf).image().flatten());
        let wanted: Vec<String> = held.chain(steps.iter().map(|step| step.xclbin().uuid().to_owned())).collect();
        let (needed, spare): (Vec<_>, Vec<_>) = self
            .stored()
            .into_iter()
            .partition(|stored| stored.uuid.as_ref().is_some_and(|uuid| wanted.contains(uuid)));
        let mut total: u64 = needed.iter().map(|stored| stored.size).sum();
        for stored in spare {
            total += stored.size;
            if total > limit.saturating_mul(1 << 20) {
                let _ = fs::remove_file(stored.path);
            }
        }
        Ok(())
    }
}
