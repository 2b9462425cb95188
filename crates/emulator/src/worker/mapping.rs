//! Maps a launch's buffers, each with unmapped space round it, so that running off one hurts no other.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::fs::OpenOptions;
use std::io;
use std::num::NonZeroUsize;
use std::ptr::NonNull;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use nix::sys::mman::{MapFlags, ProtFlags, mmap, mmap_anonymous, munmap};
use xclhost_base::text;

use super::protocol::{Job, Pointer};
use super::sanitizer;
use crate::limits;

/// Mappings are kept between launches, so that their pages are faulted in once.
const MAPPINGS_KEPT: usize = 64;
const GUARD: usize = 1 << 30;
/// For a process whose address space is limited, where wide guards would crowd out the buffers.
const NARROW_GUARD: usize = 1 << 20;
const PAGE: usize = 4096;
/// More than XRT's 4 KiB of registers can hold.
const MAX_BUFFERS: usize = 512;

/// For each buffer of the launch, for a signal handler: its argument, its address, its size and its guard.
static CURRENT: [[AtomicUsize; 4]; MAX_BUFFERS] = [const { [const { AtomicUsize::new(0) }; 4] }; MAX_BUFFERS];
static CURRENT_COUNT: AtomicUsize = AtomicUsize::new(0);

/// An address in or near a buffer.
pub(super) struct Near {
    pub arg: usize,
    pub offset: isize,
    /// How far outside it is.
    pub distance: usize,
}

pub(super) fn near(address: usize) -> Option<Near> {
    CURRENT.iter().take(CURRENT_COUNT.load(Relaxed)).find_map(|buffer| {
        let [arg, start, size, guard] = buffer.each_ref().map(|field| field.load(Relaxed));
        let distance = start.saturating_sub(address).max(address.saturating_sub(start + size));
        (distance <= guard).then(|| Near { arg, offset: address.wrapping_sub(start).cast_signed(), distance })
    })
}

/// The most recently used is last.
#[derive(Default)]
pub(super) struct Mappings(Vec<Mapping>);

impl Mappings {
    /// The address of each pointer of the job.
    pub fn prepare(&mut self, job: &Job) -> io::Result<Vec<*mut c_void>> {
        self.0.drain(..self.0.len().saturating_sub(MAPPINGS_KEPT));
        let mut addresses = Vec::new();
        for (pointer, shown) in job.iter().zip(&CURRENT) {
            let mapping = match self.0.iter().position(|mapping| mapping.buffer == pointer.buffer) {
                Some(position) => self.0.remove(position),
                None => self.map(pointer, job)?,
            };
            let (data, size) = (mapping.data(), pointer.size as usize);
            sanitizer::forbid(data.wrapping_byte_add(size), mapping.pages.saturating_sub(size));
            for (field, value) in shown.iter().zip([pointer.arg, data.addr(), size, mapping.guard]) {
                field.store(value, Relaxed);
            }
            addresses.push(data.wrapping_byte_add(pointer.start as usize));
            self.0.push(mapping);
        }
        CURRENT_COUNT.store(addresses.len(), Relaxed);
        Ok(addresses)
    }

    /// If there is no room, the mappings that earlier launches left make way.
    fn map(&mut self, pointer: &Pointer, job: &Job) -> io::Result<Mapping> {
        let mapping = Mapping::new(pointer).or_else(|_| {
            self.0.retain(|kept| job.iter().any(|used| used.buffer == kept.buffer));
            Mapping::new(pointer)
        });
        mapping.map_err(|cause| {
            let (size, arg) = (text::bytes(pointer.size), pointer.arg);
            io::Error::other(format!("cannot map the {size} buffer of argument {arg}: {}", limits::explain(&cause)))
        })
    }
}

struct Mapping {
    buffer: u64,
    region: NonNull<c_void>,
    guard: usize,
    /// The bytes between the guards.
    pages: usize,
}

impl Mapping {
    fn new(pointer: &Pointer) -> io::Result<Self> {
        let file = OpenOptions::new().read(true).write(true).open(&pointer.path)?;
        let pages =
            NonZeroUsize::new((pointer.size as usize).next_multiple_of(PAGE)).ok_or(io::ErrorKind::InvalidInput)?;
        let reserve = |guard: usize| {
            let flags = MapFlags::MAP_PRIVATE | MapFlags::MAP_NORESERVE;
            // SAFETY: the system chooses the address, so nothing is replaced.
            let region = unsafe { mmap_anonymous(None, pages.saturating_add(2 * guard), ProtFlags::PROT_NONE, flags) };
            region.map(|region| Self { buffer: pointer.buffer, region, guard, pages: pages.get() })
        };
        let mapping = match limits::address_space() {
            Some(_) => reserve(NARROW_GUARD),
            None => reserve(GUARD).or_else(|_| reserve(NARROW_GUARD)),
        }?;
        let (access, fixed) =
            (ProtFlags::PROT_READ | ProtFlags::PROT_WRITE, MapFlags::MAP_SHARED | MapFlags::MAP_FIXED);
        // SAFETY: this replaces only the middle of the region just reserved.
        unsafe {
            mmap(NonZeroUsize::new(mapping.data().addr()), pages, access, fixed, file, pointer.offset.cast_signed())
        }?;
        Ok(mapping)
    }

    fn data(&self) -> *mut c_void {
        self.region.as_ptr().wrapping_byte_add(self.guard)
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        sanitizer::allow(self.data().wrapping_byte_add(self.pages - PAGE), PAGE);
        // SAFETY: the region is ours, and no launch that was given it is still running.
        let _ = unsafe { munmap(self.region, self.pages + 2 * self.guard) };
    }
}
