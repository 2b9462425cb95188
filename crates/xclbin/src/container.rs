//! Reads an xclbin's header, its section table and the tables of records in its sections, and checks every offset.

use xclhost_base::{Result, bail, text};

use super::error::{Damage, NotAnXclbin, ReadError, damaged};
use super::layout::{Header, Kind, MAGIC, Record, SectionHeader};

/// Real files have about ten.
const MAX_SECTIONS: usize = 4096;
/// The header and the section table lie within this many bytes.
pub(super) const MAX_TABLE_END: usize = size_of::<Header>() + MAX_SECTIONS * size_of::<SectionHeader>();
/// Real tables have at most a few thousand.
const MAX_RECORDS: usize = 65_536;

/// A file whose sections are all known to lie inside it.
pub(super) struct Container<'a> {
    pub header: Header,
    pub sections: Vec<SectionHeader>,
    pub bytes: &'a [u8],
}

impl<'a> Container<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let size = bytes.len() as u64;
        if bytes.is_empty() || !(bytes.starts_with(&MAGIC) || MAGIC.starts_with(bytes)) {
            bail!(identify(bytes));
        }
        let Some((header, rest)) = bytes.split_at_checked(size_of::<Header>()) else {
            bail!(ReadError::CutShort { size, needed: size_of::<Header>() as u64 });
        };
        let header: Header = bytemuck::pod_read_unaligned(header);
        if header.length > size {
            bail!(ReadError::CutShort { size, needed: header.length });
        }
        let count = header.num_sections as usize;
        if count > MAX_SECTIONS {
            return damaged(Damage::TooManySections { count, limit: MAX_SECTIONS });
        }
        let Some(sections) = records::<SectionHeader>(rest, count) else {
            return damaged(Damage::SectionTablePastEnd { count });
        };
        // Sections are checked against the file's size, because some real files have too small a length in their header.
        for section in &sections {
            if section.offset.checked_add(section.size).is_none_or(|end| end > size) {
                return damaged(Damage::SectionPastEnd {
                    kind: Kind(section.kind),
                    size: section.size,
                    offset: section.offset,
                    file_size: size,
                });
            }
        }
        Ok(Self { header, sections, bytes })
    }

    /// The first section of a kind, which is the one that XRT takes.
    pub fn section(&self, kind: Kind) -> Option<&'a [u8]> {
        let found = self.sections.iter().find(|section| section.kind == kind.0)?;
        Some(&self.bytes[found.offset as usize..][..found.size as usize])
    }

    /// The records of a section, or `None` if there is no such section or it has no bytes.
    pub fn table<R: Record>(&self, kind: Kind) -> Result<Option<Vec<R>>> {
        let Some(section) = self.section(kind).filter(|section| !section.is_empty()) else {
            return Ok(None);
        };
        let Some(count_bytes) = section.get(..R::COUNT_BYTES) else {
            return damaged(Damage::NoRecordCount { kind, size: section.len() });
        };
        let count = count_bytes.iter().rev().fold(0, |count, &byte| count << 8 | usize::from(byte));
        if count > MAX_RECORDS {
            return damaged(Damage::TooManyRecords { kind, count, limit: MAX_RECORDS });
        }
        match records(section.get(R::START..).unwrap_or_default(), count) {
            Some(table) => Ok(Some(table)),
            None => damaged(Damage::RecordsPastEnd { kind, count, size: section.len() }),
        }
    }
}

fn records<R: bytemuck::Pod>(bytes: &[u8], count: usize) -> Option<Vec<R>> {
    let table = bytes.get(..count * size_of::<R>())?;
    Some(table.chunks_exact(size_of::<R>()).map(bytemuck::pod_read_unaligned).collect())
}

/// The text of a fixed-size, NUL-padded field, made safe to print.
pub(super) fn field_text(field: &[u8]) -> String {
    let end = field.iter().position(|&byte| byte == 0).unwrap_or(field.len());
    text::printable(&String::from_utf8_lossy(&field[..end]))
}

/// Recognises the files that people pass in place of an xclbin.
fn identify(bytes: &[u8]) -> NotAnXclbin {
    const KNOWN: [(&[u8], NotAnXclbin); 7] = [
        (b"version https://git-lfs", NotAnXclbin::LfsPointer),
        (b"PK\x03\x04", NotAnXclbin::Zip),
        (b"\x00\x09\x0f\xf0\x0f\xf0", NotAnXclbin::Bitstream),
        (b"xclbin0", NotAnXclbin::OldFormat),
        (b"xclbin2", NotAnXclbin::DamagedMagic),
        (b"\x7fELF", NotAnXclbin::Elf),
        (b"\x1f\x8b", NotAnXclbin::Gzip),
    ];
    if bytes.is_empty() {
        return NotAnXclbin::Empty;
    }
    KNOWN.into_iter().find(|(start, _)| bytes.starts_with(start)).map_or(NotAnXclbin::Unknown, |(_, what)| what)
}
