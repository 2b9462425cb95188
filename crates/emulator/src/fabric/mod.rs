//! The memory that a card shares with its workers while it holds an image: the streams between
//! compute units, each unit's status, and its arguments. It is one sparse file.
//!
//! A kernel can scribble on any of it, so nothing that is read from it is trusted as an index.
#![allow(unsafe_code)]

mod beat;
mod ring;
mod status;

use std::fs::{File, OpenOptions};
use std::io;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use memmap2::MmapRaw;
use nix::libc;

pub(super) use self::beat::BeatLayout;
pub(super) use self::ring::{Ring, Side};
pub(super) use self::status::{Status, Wait};
use super::sys;

const PAGE: usize = 4096;
const AWAKE: usize = 0;
const DOORBELL: usize = 4;

/// Hands out the places in a fabric. Each starts a page, which suits any type.
pub(super) struct Layout(usize);

impl Layout {
    pub fn new() -> Self {
        Self(PAGE)
    }

    pub fn reserve(&mut self, bytes: usize) -> usize {
        let start = self.0;
        self.0 += bytes.max(1).next_multiple_of(PAGE);
        start
    }
}

pub(super) struct Fabric {
    file: File,
    map: MmapRaw,
}

impl Fabric {
    pub fn create(layout: &Layout) -> io::Result<Self> {
        let file = sys::anonymous_file()?;
        file.set_len(layout.0 as u64)?;
        Ok(Self { map: MmapRaw::map_raw(&file)?, file })
    }

    pub fn open(path: &str) -> io::Result<Self> {
        let file = OpenOptions::new().read(true).write(true).open(path)?;
        Ok(Self { map: MmapRaw::map_raw(&file)?, file })
    }

    pub fn path(&self) -> String {
        sys::path_of(&self.file)
    }

    /// Whether a launch is in progress. Until one is, units that only poll can sleep.
    pub fn is_awake(&self) -> bool {
        self.word(AWAKE).load(SeqCst) != 0
    }

    pub fn set_awake(&self, awake: bool) {
        self.word(AWAKE).store(awake.into(), SeqCst);
    }

    /// Ends every [`Self::nap`].
    pub fn ring_doorbell(&self) {
        self.word(DOORBELL).fetch_add(1, SeqCst);
        wake(self.word(DOORBELL));
    }

    /// `rings` is how many the caller has heard. After one that it has not, it does not sleep.
    pub fn nap(&self, rings: &mut u32, length: Duration) {
        sleep_while(self.word(DOORBELL), *rings, Some(length));
        *rings = self.word(DOORBELL).load(SeqCst);
    }

    pub fn address(&self, offset: usize, size: usize) -> *mut u8 {
        assert!(offset + size <= self.map.len(), "places come from the layout");
        self.map.as_mut_ptr().wrapping_add(offset)
    }

    pub fn read(&self, offset: usize, into: &mut [u8]) {
        // SAFETY: the source is inside the map, which no slice covers. Any bytes are valid.
        unsafe { self.address(offset, into.len()).copy_to_nonoverlapping(into.as_mut_ptr(), into.len()) }
    }

    pub fn write(&self, offset: usize, bytes: &[u8]) {
        // SAFETY: the destination is inside the map, which no slice covers.
        unsafe { self.address(offset, bytes.len()).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) }
    }

    fn word(&self, offset: usize) -> &AtomicU32 {
        assert!(offset.is_multiple_of(4), "words are aligned");
        // SAFETY: it is aligned and inside the map, which lives as long, and is used only atomically.
        unsafe { AtomicU32::from_ptr(self.address(offset, 4).cast()) }
    }
}

/// May return early.
fn sleep_while(word: &AtomicU32, value: u32, limit: Option<Duration>) {
    let limit = limit.map(nix::sys::time::TimeSpec::from_duration);
    let limit = limit.as_ref().map_or(std::ptr::null::<libc::timespec>(), |limit| limit.as_ref());
    // SAFETY: the call only reads the word and the limit.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), libc::FUTEX_WAIT, value, limit) };
}

fn wake(word: &AtomicU32) {
    // SAFETY: the call touches no memory.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), libc::FUTEX_WAKE, i32::MAX) };
}
