//! Reads an xclbin from a file that a build may rewrite at any moment.
//!
//! The file itself is never mapped: touching a map of a file that has been cut short raises SIGBUS.

use std::fs::File;
use std::os::unix::fs::{FileExt, MetadataExt};

use memmap2::MmapOptions;
use xclhost_base::{Cause, Result, bail};

use super::container::{Container, MAX_TABLE_END};
use super::design::{self, Design};
use super::error::ReadError;

/// At most this much is read of each section that describes the design. The XML has the same limit.
const MAX_SECTION_BYTES: u64 = 64 << 20;
/// How often a read is tried if the file changes during it. A file that was only touched succeeds the second time.
const ATTEMPTS: usize = 3;

/// The file's design and size. Only its metadata is read.
pub(super) fn read_design(file: &File) -> Result<(Design, u64)> {
    while_unchanged(file, |size| Ok((parse(file, size)?, size)))
}

/// Calls `read`, and gives an error if the file no longer has the `design` and `size` that it had when it was opened.
pub(super) fn read_checked<T>(file: &File, design: &Design, size: u64, read: impl Fn() -> Result<T>) -> Result<T> {
    while_unchanged(file, |size_now| {
        let result = read()?;
        let is_same = size_now == size && parse(file, size).is_ok_and(|now| now == *design);
        if !is_same {
            bail!(ReadError::Changed);
        }
        Ok(result)
    })
}

pub(super) fn read_at(file: &File, bytes: &mut [u8], offset: u64) -> Result<()> {
    file.read_exact_at(bytes, offset).map_err(|source| ReadError::Read { source }.into_error())
}

/// Calls `read` with the file's size, and takes the result only if nobody wrote to the file meanwhile.
fn while_unchanged<T>(file: &File, read: impl Fn(u64) -> Result<T>) -> Result<T> {
    let version = || match file.metadata() {
        Ok(found) => Ok((found.len(), found.mtime(), found.mtime_nsec())),
        Err(source) => bail!(ReadError::Stat { source }),
    };
    for _ in 0..ATTEMPTS {
        let before = version()?;
        let result = read(before.0);
        if version()? == before {
            return result;
        }
    }
    bail!(ReadError::Changed)
}

/// Copies the header and the metadata sections into zeroed memory of the file's size, and parses that. Only the pages
/// that are written take up any memory.
fn parse(file: &File, size: u64) -> Result<Design> {
    let copy = MmapOptions::new().len(size as usize).no_reserve_swap().map_anon();
    let mut copy = copy.map_err(|source| ReadError::FileTooLarge { source }.into_error())?;
    read_at(file, &mut copy[..MAX_TABLE_END.min(size as usize)], 0)?;
    let sections = Container::parse(&copy)?.sections;
    for kind in design::SECTIONS {
        if let Some(section) = sections.iter().find(|section| section.kind == kind.0) {
            let length = section.size.min(MAX_SECTION_BYTES) as usize;
            read_at(file, &mut copy[section.offset as usize..][..length], section.offset)?;
        }
    }
    Design::read(&Container::parse(&copy)?)
}
