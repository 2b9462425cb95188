//! The header, the section table and the record tables, with every offset checked.

use xclhost_base::{Result, bail, text};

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
            bail!(Input, "{}", what_it_is(bytes));
        }
        let Some((header, rest)) = bytes.split_at_checked(size_of::<Header>()) else {
            return cut_short(size, size_of::<Header>() as u64);
        };
        let header: Header = bytemuck::pod_read_unaligned(header);
        if header.length > size {
            return cut_short(size, header.length);
        }
        let count = header.num_sections as usize;
        if count > MAX_SECTIONS {
            return damaged(format_args!("it lists {count} sections, and the limit is {MAX_SECTIONS}"));
        }
        let Some(sections) = records::<SectionHeader>(rest, count) else {
            return damaged(format_args!("its table of {count} sections runs past the end of the file"));
        };
        // The bound is the file's size: the header's length is too small in some real files.
        for section in &sections {
            if section.offset.checked_add(section.size).is_none_or(|end| end > size) {
                return damaged(format_args!(
                    "section {} ({} bytes at offset {}) runs past the end of the file ({size} bytes)",
                    Kind(section.kind),
                    section.size,
                    section.offset
                ));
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
            return damaged(format_args!("section {kind} has only {} bytes", section.len()));
        };
        let count = count_bytes.iter().rev().fold(0, |count, &byte| count << 8 | usize::from(byte));
        if count > MAX_RECORDS {
            return damaged(format_args!("section {kind} lists {count} entries, and the limit is {MAX_RECORDS}"));
        }
        match records(section.get(R::START..).unwrap_or_default(), count) {
            Some(table) => Ok(Some(table)),
            None => damaged(format_args!("section {kind} lists {count} entries but has only {} bytes", section.len())),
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

pub(super) fn damaged<T>(detail: impl std::fmt::Display) -> Result<T> {
    bail!(Input, "the xclbin is damaged: {detail}; copy or build it again")
}

fn cut_short<T>(size: u64, needed: u64) -> Result<T> {
    bail!(Input, "the xclbin is cut short: it has {size} bytes and needs {needed}; copy or build it again")
}

/// Names the things that people pass in place of an xclbin.
fn what_it_is(bytes: &[u8]) -> &'static str {
    const KNOWN: [(&[u8], &str); 7] = [
        (b"version https://git-lfs", "this is a Git LFS pointer, not the xclbin itself; run `git lfs pull`"),
        (
            b"PK\x03\x04",
            "this is a zip archive, such as a compiled kernel (.xo); link it into an xclbin with `v++ --link`",
        ),
        (b"\x00\x09\x0f\xf0\x0f\xf0", "this is a bare bitstream (.bit); XRT needs the xclbin that `v++ --link` writes"),
        (b"xclbin0", "this is the old `xclbin0` format, which XRT no longer loads; build it again with a newer Vitis"),
        (b"xclbin2", "the xclbin is damaged: its first 8 bytes are wrong; copy it again, in binary mode"),
        (b"\x7fELF", "this is a program or library (ELF), not an xclbin"),
        (b"\x1f\x8b", "this is compressed with gzip; unpack it first"),
    ];
    if bytes.is_empty() {
        return "the file is empty; the build or copy that made it did not finish";
    }
    let known = KNOWN.iter().find(|(start, _)| bytes.starts_with(start));
    known.map_or("this is not an xclbin, which starts with `xclbin2`; `xclhost build` or Vitis makes one", |found| {
        found.1
    })
}
