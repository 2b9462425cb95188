//! A batch's progress on disk, beside its outputs, and putting its shares together.
//!
//! ```text
//! OUT.partial/batch.json   for the first output only: what is being run, and the format's version
//! OUT.partial/N.json       for the first output only: how far share N has got
//! OUT.partial/N.data       the results of share N; those of share 0 follow the file's header
//! OUT.complete             for a batch in several shares, once all are in OUT
//! ```
//!
//! Tasks on different machines never write to one file, which a network file system would garble.

use std::fs::{self, File, TryLockError};
use std::io::{self, Seek, Write};
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use xclhost_arrays::Mismatches;
use xclhost_base::directories::Writers;
use xclhost_base::{Cause, OrCannot, Result, bail, directories, files};

use super::error::BatchError;
use super::share::Division;
use crate::job::{Array, Call};

const VERSION: u64 = 1;
const MAX_BYTES: u64 = 16 << 20;

/// Everything that the results depend on. Each pair is a description for messages, and a value to compare.
pub(super) type Facts = Vec<(String, String)>;

/// The contents of `batch.json` and of `OUT.complete`.
#[derive(Serialize, Deserialize)]
struct Batch {
    version: u64,
    facts: Facts,
    division: Division,
    /// Set if `--restart` began the batch: to the Slurm job that it was given to, or else to "".
    #[serde(default)]
    restarted_by: Option<String>,
    /// Set once the shares' results have been joined, to the mismatches of the whole batch. Only renaming is then left.
    joined: Option<Vec<Mismatches>>,
    /// The [`stamp`] of each output, once it has its final name.
    outputs: Vec<String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Progress {
    /// How many of the share's events are safely in its files.
    pub done: usize,
    /// For each result of the call.
    pub mismatches: Vec<Mismatches>,
}

/// The progress files of one call.
pub(super) struct SavedProgress<'a> {
    call: &'a Call,
    /// The first output, beside which the records are kept.
    first: &'a Path,
    facts: Facts,
}

/// One share's files, which are this process's alone while it lives.
pub(super) struct Share {
    pub progress: Progress,
    record: PathBuf,
    /// For each result of the call.
    files: Vec<Option<(PathBuf, File)>>,
}

/// Enough to tell that a file has changed, without reading what may be terabytes.
pub(super) fn stamp(path: &Path) -> String {
    let describe =
        |found: fs::Metadata| format!("{} bytes at {}.{:09}", found.len(), found.ctime(), found.ctime_nsec());
    fs::metadata(path).map(describe).unwrap_or_default()
}

fn beside(output: &Path, ending: &str) -> PathBuf {
    let mut name = fs::canonicalize(output).unwrap_or_else(|_| output.to_owned()).into_os_string();
    name.push(ending);
    name.into()
}

/// Makes the directory for `file`, and checks that it is ours. In a place such as `/tmp`, another user could
/// have made it first.
fn make_directory_for(file: &Path) -> io::Result<()> {
    let directory = files::parent(file);
    directories::make_private(directory).and_then(|()| directories::check(directory, Writers::OwnGroup))
}

fn load<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let damaged = |source| BatchError::Damaged { path: path.to_owned(), source }.into_error();
    if !path.exists() {
        return Ok(None);
    }
    let text = files::read_text(path, MAX_BYTES)?;
    let untyped: serde_json::Value = serde_json::from_str(&text).map_err(damaged)?;
    if untyped["version"].as_u64() > Some(VERSION) {
        bail!(BatchError::NewerFormat { path: path.to_owned() });
    }
    serde_json::from_value(untyped).map_err(damaged)
}

fn save(path: &Path, value: &impl Serialize) -> Result<()> {
    files::replace_atomically(path, &serde_json::to_vec_pretty(value).or_cannot("write the batch's progress")?)
}

/// The events of share `number` of `shares`.
pub(super) fn events(total: usize, number: usize, shares: usize) -> Range<usize> {
    let edge = |number: usize| (total as u128 * number as u128 / shares as u128) as usize;
    edge(number)..edge(number + 1)
}

impl<'a> SavedProgress<'a> {
    /// `None` if the call writes no file.
    pub fn new(call: &'a Call, facts: Facts) -> Option<Self> {
        Some(Self { call, first: call.arrays().find_map(Array::file)?.0, facts })
    }

    fn record(&self, name: &str) -> PathBuf {
        beside(self.first, ".partial").join(name)
    }

    fn outputs(&self) -> impl Iterator<Item = (&'a Array, &'a Path)> {
        self.call.arrays().filter_map(|array| Some((array, array.file()?.0)))
    }

    /// Keeps other tasks from beginning or ending the batch meanwhile.
    fn lock(&self) -> Result<File> {
        loop {
            let path = self.record("lock");
            let opened = make_directory_for(&path).and_then(|()| File::options().append(true).create(true).open(&path));
            let file = match opened {
                Err(cause) if cause.kind() == io::ErrorKind::NotFound && files::parent(self.first).is_dir() => continue,
                other => other.or_cannot(format_args!("write {}", path.display()))?,
            };
            // Some cluster file systems have no locks, and there we go on without one. If another task ended the
            // batch while we waited, it removed this file, and we try again.
            if file.lock().is_err() || file.metadata().is_ok_and(|found| found.nlink() > 0) {
                return Ok(file);
            }
        }
    }

    /// Begins the batch, or takes it up again. `divide` is given the division that it was begun with.
    pub fn open<T>(&self, divide: impl FnOnce(Option<Division>) -> Result<(Division, T)>) -> Result<(Division, T)> {
        let _lock = self.lock()?;
        let begun = self.current()?.map(|begun| begun.division);
        let (division, own) = divide(begun)?;
        if begun.is_none() {
            self.begin(division, None)?;
        }
        Ok((division, own))
    }

    /// Forgets the progress, for `--restart`. `job` is the Slurm job that was given the option.
    ///
    /// Every share of a job is usually given it. The first to come begins the batch again. The
    /// others find that batch, and forget only the progress of their `own` shares.
    pub fn restart(&self, division: Division, own: &[usize], job: String) -> Result<()> {
        let _lock = self.lock()?;
        let is_restarted = division.shares > 1
            && matches!(self.current(), Ok(Some(begun))
                if begun.division == division && begun.joined.is_none() && begun.restarted_by.as_ref() == Some(&job));
        let is_forgotten =
            |path: &Path| !is_restarted || share_number(path).is_some_and(|number| own.contains(&number));
        let is_being_written = |path: &Path| {
            File::open(path).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
        };
        if let Some(path) = self.share_files().find(|path| is_forgotten(path) && is_being_written(path)) {
            bail!(BatchError::RestartWhileRunning { path });
        }
        if !is_restarted {
            return self.begin(division, Some(job));
        }
        self.remove_shares(is_forgotten)
    }

    fn begin(&self, division: Division, restarted_by: Option<String>) -> Result<()> {
        // The records go first, so that a kill cannot leave one without the results that it counts.
        let _ = fs::remove_file(beside(self.first, ".complete"));
        let _ = fs::remove_file(self.record("batch.json"));
        self.remove_shares(|_| true)?;
        let facts = self.facts.clone();
        let batch = Batch { version: VERSION, facts, division, restarted_by, joined: None, outputs: Vec::new() };
        save(&self.record("batch.json"), &batch)
    }

    /// The batch that is under way or complete. It is an error if that is not the one being asked for.
    fn current(&self) -> Result<Option<Batch>> {
        if let Some(complete) = self.complete() {
            return Ok(Some(complete));
        }
        let Some(begun) = load::<Batch>(&self.record("batch.json"))? else { return Ok(None) };
        let is_in_both = |fact: &&(String, String)| self.facts.contains(fact) && begun.facts.contains(fact);
        if let Some((what, _)) = self.facts.iter().chain(&begun.facts).find(|fact| !is_in_both(fact)) {
            bail!(BatchError::InputChanged { what: what.clone(), directory: beside(self.first, ".partial") });
        }
        Ok(Some(begun))
    }

    /// As [`Self::current`], for a process that has opened the batch with this many shares.
    fn still_current(&self, shares: usize) -> Result<Batch> {
        match self.current()? {
            Some(batch) if batch.division.shares == shares => Ok(batch),
            _ => bail!(BatchError::ProgressRemoved),
        }
    }

    /// The record of this same batch, if its outputs are still as it left them.
    fn complete(&self) -> Option<Batch> {
        let batch: Batch = load(&beside(self.first, ".complete")).ok()??;
        (batch.facts == self.facts && self.outputs().map(|(_, path)| stamp(path)).eq(batch.outputs.iter().cloned()))
            .then_some(batch)
    }

    /// The file that holds one share of an output, the header that starts it, and its length with `done` events.
    fn data(&self, array: &Array, number: usize, done: usize) -> Option<(PathBuf, Vec<u8>, u64)> {
        let (path, format) = array.file()?;
        let header = if number == 0 { array.layout.header(format) } else { Vec::new() };
        let length = (header.len() + done * self.call.per_event(array).size()) as u64;
        Some((beside(path, ".partial").join(format!("{number}.data")), header, length))
    }

    /// Opens a share where it was left. It is `None` if it is finished.
    pub fn share(&self, number: usize, shares: usize) -> Result<Option<Share>> {
        let _lock = self.lock()?;
        let record = self.record(&format!("{number}.json"));
        let progress = load::<Progress>(&record)?;
        let events = events(self.call.events.unwrap_or(0), number, shares).len();
        let is_running = self.still_current(shares)?.joined.is_none();
        if !is_running || progress.as_ref().is_some_and(|progress| progress.done >= events) {
            return Ok(None);
        }
        let mut share = Share { progress: progress.unwrap_or_default(), record, files: Vec::new() };
        for array in self.call.arrays().filter(|array| array.is_result()) {
            let Some((path, header, length)) = self.data(array, number, share.progress.done) else {
                share.files.push(None);
                continue;
            };
            let opened = make_directory_for(&path)
                .and_then(|()| File::options().write(true).create(true).truncate(false).open(&path));
            let mut file = opened.or_cannot(format_args!("write {}", path.display()))?;
            if let Err(TryLockError::WouldBlock) = file.try_lock() {
                bail!(BatchError::ShareInUse { path });
            }
            if share.progress.done > 0 && file.metadata().is_ok_and(|found| found.len() < length) {
                bail!(BatchError::LostResults { path });
            }
            let placed = file
                .write_all(&header)
                .and_then(|()| file.set_len(length))
                .and_then(|()| file.seek(io::SeekFrom::End(0)));
            placed.or_cannot(format_args!("write {}", path.display()))?;
            share.files.push(Some((path, file)));
        }
        Ok(Some(share))
    }

    /// If every share is finished, makes the outputs of them, and gives all that checking found.
    pub fn finish(&self, shares: usize) -> Result<Option<Vec<Mismatches>>> {
        let _lock = self.lock()?;
        let mut batch = self.still_current(shares)?;
        if batch.joined.is_none() {
            let Some(found) = self.join(shares)? else { return Ok(None) };
            batch.joined = Some(found);
            save(&self.record("batch.json"), &batch)?;
        }
        for (whole, path) in self
            .outputs()
            .filter_map(|(array, path)| Some((self.data(array, 0, 0)?.0, path)))
            .filter(|(whole, _)| whole.exists())
        {
            fs::rename(whole, beside(path, "")).or_cannot(format_args!("write {}", path.display()))?;
        }
        // A task that starts late must learn that there is nothing left to do.
        if shares > 1 {
            batch.outputs = self.outputs().map(|(_, path)| stamp(path)).collect();
            save(&beside(self.first, ".complete"), &batch)?;
        }
        self.clear();
        Ok(batch.joined)
    }

    /// Appends the other shares to share 0. A kill part of the way does no harm.
    fn join(&self, shares: usize) -> Result<Option<Vec<Mismatches>>> {
        let size = |number| events(self.call.events.unwrap_or(0), number, shares).len();
        let mut total = Progress::default();
        for number in 0..shares {
            let Some(progress) = load::<Progress>(&self.record(&format!("{number}.json")))?
                .filter(|progress| progress.done >= size(number))
            else {
                return Ok(None);
            };
            total.add(progress.done, progress.mismatches);
        }
        for (array, path) in self.outputs() {
            let mut parts = (0..shares).filter_map(|number| self.data(array, number, size(number)));
            let mut join = || {
                let Some((first, _, length)) = parts.next() else { return Ok(()) };
                let mut whole = File::options().append(true).open(first)?;
                let lost = || io::Error::other("a share has lost results; pass --restart to begin again");
                if whole.metadata()?.len() < length {
                    return Err(lost());
                }
                whole.set_len(length)?;
                for (part, _, length) in parts.by_ref() {
                    if io::copy(&mut File::open(part)?, &mut whole)? != length {
                        return Err(lost());
                    }
                }
                whole.sync_all()
            };
            join().or_cannot(format_args!("put {} together", path.display()))?;
        }
        Ok(Some(total.mismatches))
    }

    /// Removes our own files, and leaves anything else that may be there.
    fn clear(&self) {
        let _ = fs::remove_file(self.record("batch.json"));
        let _ = self.remove_shares(|_| true);
        let _ = fs::remove_file(self.record("lock"));
        self.outputs().for_each(|(_, path)| drop(fs::remove_dir(beside(path, ".partial"))));
    }

    /// The shares' records and results, and any record that a kill left half written.
    fn share_files(&self) -> impl Iterator<Item = PathBuf> {
        let all = self.outputs().flat_map(|(_, path)| files::entries(&beside(path, ".partial")));
        all.filter(|path| share_number(path).is_some() || files::name(path).starts_with(files::DRAFT_PREFIX))
    }

    fn remove_shares(&self, is_chosen: impl Fn(&Path) -> bool) -> Result<()> {
        let (records, results): (Vec<_>, Vec<_>) =
            self.share_files().filter(|path| is_chosen(path)).partition(|path| files::name(path).ends_with(".json"));
        for path in records.iter().chain(&results) {
            fs::remove_file(path).or_cannot(format_args!("remove {}", path.display()))?;
        }
        Ok(())
    }
}

/// The `N` of `N.json` or `N.data`.
fn share_number(path: &Path) -> Option<usize> {
    let (number, ending) = files::name(path).split_once('.')?;
    if matches!(ending, "json" | "data") { number.parse().ok() } else { None }
}

impl Progress {
    pub fn add(&mut self, events: usize, later: Vec<Mismatches>) {
        self.done += events;
        self.mismatches.resize_with(later.len().max(self.mismatches.len()), Mismatches::default);
        self.mismatches.iter_mut().zip(later).for_each(|(so_far, later)| so_far.add(later));
    }
}

impl Share {
    pub fn append(&mut self, results: &[Vec<u8>]) -> Result<()> {
        let mut open = self.files.iter_mut().zip(results).filter_map(|(file, bytes)| Some((file.as_mut()?, bytes)));
        open.try_for_each(|((path, file), bytes)| {
            file.write_all(bytes).or_cannot(format_args!("write {}", path.display()))
        })
    }

    /// The results reach the disk before the record that counts them.
    pub fn save(&self) -> Result<()> {
        for (path, file) in self.files.iter().flatten() {
            file.sync_data().or_cannot(format_args!("write {}", path.display()))?;
            // Where the file system has no locks, nothing stops another process from restarting the batch.
            if file.metadata().is_ok_and(|found| found.nlink() == 0) {
                bail!(BatchError::ResultsRemoved { path: path.clone() });
            }
        }
        save(&self.record, &self.progress)
    }
}
