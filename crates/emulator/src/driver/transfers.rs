//! Moves data between the host's pages and the card's memory, and between buffers.
//!
//! If the host's side is the program's own memory, the answer is a [`Step`], and the preloaded library does the copy.

use std::time::Instant;

use nix::errno::Errno;
use xclhost_base::OrCannot;

use super::device::Device;
use super::failure::Kind;
use super::ioctl::{Access, BufferCopy, Sync};
use super::memory::{Buffer, Pages, Place};
use super::pace::Direction;
use super::protocol::{Request, Step};
use super::refusal::{Answer, Refusal};

/// The card's copy engine moves whole blocks of this size.
const COPY_BLOCK: u64 = 64;

/// The host's end of a transfer.
enum HostSide {
    /// An address in the calling program.
    Memory(u64),
    File(Place),
}

impl HostSide {
    /// A position in a buffer's pages.
    fn of(buffer: &Buffer, offset: u64, request: &Request) -> Answer<Self> {
        match (&buffer.pages, buffer.mappable()) {
            (Pages::User(address), _) if buffer.process == request.process => Ok(Self::Memory(address + offset)),
            (Pages::User(_), _) => Err(Refusal::NotEmulated("a transfer of another process's own memory")),
            (_, Some(place)) => Ok(Self::File(place.plus(offset))),
            (_, None) => Err(Refusal::NotSyncable),
        }
    }

    fn copy(self, direction: Direction, other: &Place, size: u64) -> Answer<Option<Step>> {
        let (file, offset) = (other.number, other.offset);
        let copied = match (self, direction) {
            (Self::Memory(address), Direction::Upload) => {
                return Ok(Some(Step::CopyToFile { address, file, offset, size }));
            }
            (Self::Memory(address), Direction::Download) => {
                return Ok(Some(Step::CopyFromFile { address, file, offset, size }));
            }
            (Self::File(place), Direction::Upload) => place.copy_to(other, size),
            (Self::File(place), Direction::Download) => other.copy_to(&place, size),
        };
        copied.map(|()| None).or_cannot("copy a buffer").map_err(Refusal::Emulator)
    }
}

fn check_range(buffer: &Buffer, offset: u64, size: u64) -> Answer<()> {
    if offset.checked_add(size).is_none_or(|end| end > buffer.room) {
        return Err(Refusal::OutOfRange { size, offset, buffer: buffer.size });
    }
    Ok(())
}

impl Device {
    pub fn sync(&mut self, request: &Request, sync: Sync) -> Answer<Option<Step>> {
        let buffer = self.buffer(request.client, sync.handle)?;
        if self.address_of(&buffer).is_none() {
            return Err(Refusal::NotSyncable);
        }
        if matches!(buffer.pages, Pages::Shared) {
            return Ok(None);
        }
        check_range(&buffer, sync.offset, sync.size)?;
        let host = HostSide::of(&buffer, sync.offset, request)?;
        let direction = if sync.from_card == 0 { Direction::Upload } else { Direction::Download };
        self.dma(direction, host, &buffer, sync.offset, sync.size)
    }

    /// Reads or writes a buffer's pages in the host, or if it has none, its memory on the card.
    pub fn access_buffer(&mut self, client: u64, direction: Direction, access: Access) -> Answer<Option<Step>> {
        let (buffer, host) = (self.buffer(client, access.handle)?, HostSide::Memory(access.data));
        check_range(&buffer, access.offset, access.size)?;
        match (&buffer.pages, buffer.mappable()) {
            (Pages::User(_), _) => Err(Refusal::OwnMemory),
            (_, Some(place)) => host.copy(direction, &place.plus(access.offset), access.size),
            (_, None) => self.dma(direction, host, &buffer, access.offset, access.size),
        }
    }

    /// Reads or writes the card's memory by address.
    pub fn access_memory(&mut self, direction: Direction, access: Access) -> Answer<Option<Step>> {
        let found = self.buffers.range(..=access.offset).next_back();
        let found = found.map(|(start, buffer)| (buffer.clone(), access.offset - start));
        match found {
            Some((buffer, offset)) if check_range(&buffer, offset, access.size).is_ok() => {
                self.dma(direction, HostSide::Memory(access.data), &buffer, offset, access.size)
            }
            _ => Err(Refusal::NotEmulated("the card's memory outside any buffer")),
        }
    }

    pub fn copy(&mut self, request: &Request, copy: BufferCopy) -> Answer<Option<Step>> {
        let BufferCopy { size, to_offset, from_offset, .. } = copy;
        let (to, from) = (self.buffer(request.client, copy.to)?, self.buffer(request.client, copy.from)?);
        check_range(&from, from_offset, size)?;
        check_range(&to, to_offset, size)?;
        // A buffer from another card is reached by DMA, as the host's memory is.
        let source = match (self.address_of(&from), self.address_of(&to)) {
            (None, None) => return Err(Refusal::NoCopyEngine),
            (None, _) => {
                return self.dma(Direction::Upload, HostSide::of(&from, from_offset, request)?, &to, to_offset, size);
            }
            (_, None) => {
                return self.dma(Direction::Download, HostSide::of(&to, to_offset, request)?, &from, from_offset, size);
            }
            (Some(address), Some(_)) => self.memory.plus(address + from_offset),
        };
        if !self.files.has_copy_engine() {
            return Err(Refusal::NoCopyEngine);
        }
        if !(size | to_offset | from_offset).is_multiple_of(COPY_BLOCK) {
            return Err(Refusal::UnalignedCopy);
        }
        // On a shell without DMA, such copies are the uploads and the downloads.
        match (&from.pages, &to.pages) {
            (Pages::Shared, Pages::None) => self.begin_transfer(Direction::Upload, size)?,
            (Pages::None, Pages::Shared) => self.begin_transfer(Direction::Download, size)?,
            _ => {}
        }
        self.prepare(Direction::Download, &from, from_offset, size)?;
        let target = self.prepare(Direction::Upload, &to, to_offset, size)?;
        HostSide::File(source).copy(Direction::Upload, &target, size)
    }

    fn dma(
        &mut self,
        direction: Direction,
        host: HostSide,
        buffer: &Buffer,
        offset: u64,
        size: u64,
    ) -> Answer<Option<Step>> {
        if !self.files.has_dma() {
            return Err(Refusal::NoDma);
        }
        self.begin_transfer(direction, size)?;
        let step = host.copy(direction, &self.prepare(direction, buffer, offset, size)?, size)?;
        match direction {
            Direction::Upload => self.uploaded += size,
            Direction::Download => self.downloaded += size,
        }
        self.files.show_transfers(self.downloaded, self.uploaded);
        Ok(step)
    }

    /// Puts a transfer on the link, or fails if `--fail` asks for that. Nothing is then copied, and nothing counted.
    fn begin_transfer(&mut self, direction: Direction, size: u64) -> Answer<()> {
        self.count_use()?;
        let kind = if direction == Direction::Upload { Kind::Upload } else { Kind::Download };
        if self.machine.failures.is_due(kind, self.index) {
            return Err(Refusal::Injected(Errno::EIO));
        }
        self.link.carry(direction, size, Instant::now());
        Ok(())
    }

    /// Makes a part of a buffer's memory on the card ready to be written or read, and returns its place.
    fn prepare(&self, direction: Direction, buffer: &Buffer, offset: u64, size: u64) -> Answer<Place> {
        let address = self.address_of(buffer).ok_or(Refusal::NotSyncable)? + offset;
        let prepared = match direction {
            Direction::Upload => buffer.prepare_write(offset, size),
            Direction::Download => buffer.write_pattern(),
        };
        prepared.or_cannot("write to the card's memory").map_err(Refusal::Emulator)?;
        self.card.note_transfer(address, size);
        Ok(self.memory.plus(address))
    }
}
