//! The card's memory: anonymous sparse files, which hosts and workers map through `/proc`.
//! A bank costs only the pages that are touched.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use nix::fcntl::{FallocateFlags, fallocate};
use nix::sys::memfd::{MFdFlags, memfd_create};

/// One allocation. A launch holds a copy, so the file outlives it.
#[derive(Clone, Debug)]
pub(super) struct Buffer {
    /// Never used twice, so a worker can keep its mappings.
    pub id: u64,
    pub size: u64,
    /// Where the buffer starts in its file.
    pub offset: u64,
    file: Arc<File>,
}

impl Buffer {
    /// The name by which another process opens the file.
    pub fn path(&self) -> String {
        format!("/proc/{}/fd/{}", std::process::id(), self.file.as_raw_fd())
    }
}

pub(super) struct Memory {
    /// Holds buffers at an offset equal to their address.
    whole: Arc<File>,
    buffers: BTreeMap<u64, Buffer>,
    allocated: u64,
    /// XRT 2.13 maps a shared buffer from the start of a file, and later ones at its address.
    pub file_for_each_shared_buffer: bool,
}

impl Memory {
    pub fn new() -> io::Result<Self> {
        Ok(Self { whole: new_file()?, buffers: BTreeMap::new(), allocated: 0, file_for_each_shared_buffer: true })
    }

    /// XRT chooses the address.
    pub fn allocate(&mut self, address: u64, size: u64, shared: bool) -> io::Result<&Buffer> {
        self.free(address)?;
        let (file, offset) =
            if shared && self.file_for_each_shared_buffer { (new_file()?, 0) } else { (self.whole.clone(), address) };
        let end = offset.checked_add(size).ok_or(io::ErrorKind::FileTooLarge)?;
        if file.metadata()?.len() < end {
            file.set_len(end)?;
        }
        self.allocated += 1;
        Ok(self.buffers.entry(address).or_insert(Buffer { id: self.allocated, size, offset, file }))
    }

    /// Gives the pages back, even though the host or a worker may still have them mapped.
    pub fn free(&mut self, address: u64) -> io::Result<()> {
        if let Some(buffer) = self.buffers.remove(&address).filter(|buffer| buffer.size > 0) {
            let mode = FallocateFlags::FALLOC_FL_PUNCH_HOLE | FallocateFlags::FALLOC_FL_KEEP_SIZE;
            // XRT hands out whole pages, so the rest of the last one is this buffer's too.
            let size = buffer.size.next_multiple_of(4096);
            fallocate(&buffer.file, mode, buffer.offset.cast_signed(), size.cast_signed())?;
        }
        Ok(())
    }

    /// The buffer that holds `size` bytes at `address`, and how far into it they start.
    pub fn locate(&self, address: u64, size: u64) -> Option<(&Buffer, u64)> {
        let (&start, buffer) = self.buffers.range(..=address).next_back()?;
        ((address - start).checked_add(size)? <= buffer.size).then_some((buffer, address - start))
    }

    pub fn write(&self, address: u64, data: &[u8]) -> io::Result<()> {
        let (file, offset) = self.span(address, data.len() as u64)?;
        file.write_all_at(data, offset)
    }

    pub fn read(&self, address: u64, size: u64) -> io::Result<Vec<u8>> {
        let (file, offset) = self.span(address, size)?;
        let mut data = vec![0; size as usize];
        file.read_exact_at(&mut data, offset).map(|()| data)
    }

    fn span(&self, address: u64, size: u64) -> io::Result<(&File, u64)> {
        let outside = || io::Error::other(format!("{size} bytes at {address:#x} are not inside one buffer"));
        self.locate(address, size).map(|(buffer, start)| (&*buffer.file, buffer.offset + start)).ok_or_else(outside)
    }
}

fn new_file() -> io::Result<Arc<File>> {
    Ok(Arc::new(memfd_create("xclhost-card", MFdFlags::MFD_CLOEXEC)?.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn transfers_stay_inside_one_buffer() {
        let mut memory = Memory::new().unwrap();
        memory.allocate(0x1000, 8, false).unwrap();
        memory.allocate(48 << 30, 8, true).unwrap();
        for base in [0x1000, 48 << 30] {
            memory.write(base + 4, b"abcd").unwrap();
            assert_eq!(memory.read(base, 8).unwrap(), b"\0\0\0\0abcd");
            assert!(memory.write(base + 5, b"abcd").is_err() && memory.read(base - 1, 2).is_err());
            assert!(memory.read(base + 1, u64::MAX).is_err());
        }
    }

    #[test]
    fn a_freed_buffer_leaves_nothing_to_the_next() {
        let mut memory = Memory::new().unwrap();
        let first = memory.allocate(0, 4, false).unwrap().id;
        memory.write(0, b"abcd").unwrap();
        memory.free(0).unwrap();
        assert!(memory.read(0, 4).is_err());
        assert_ne!(memory.allocate(0, 4, false).unwrap().id, first);
        assert_eq!(memory.read(0, 4).unwrap(), [0; 4]);
    }
}
