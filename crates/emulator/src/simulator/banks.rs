//! The card's memory as a kernel's ports see it: which addresses are buffers, and their bytes.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::fs::{File, OpenOptions};
use std::io;
use std::os::unix::fs::FileExt;
use std::rc::Rc;

use xclhost_xclbin::blueprint::WiredBank;

use super::protocol::Region;

pub(super) struct Banks {
    pub wiring: Vec<WiredBank>,
    buffers: BTreeMap<u64, Rc<Buffer>>,
}

pub(super) struct Buffer {
    region: Region,
    file: OnceCell<File>,
}

impl Banks {
    pub fn new(wiring: Vec<WiredBank>) -> Self {
        Self { wiring, buffers: BTreeMap::new() }
    }

    pub fn set(&mut self, address: u64, region: Option<Region>) {
        match region {
            Some(region) => self.buffers.insert(address, Rc::new(Buffer { region, file: OnceCell::new() })),
            None => self.buffers.remove(&address),
        };
    }

    /// The buffer whose pages hold this address.
    pub fn find(&self, address: u64) -> Option<&Rc<Buffer>> {
        let (start, buffer) = self.buffers.range(..=address).next_back()?;
        (address - start < buffer.region.room).then_some(buffer)
    }
}

impl Buffer {
    /// The address after the last byte that the host asked for.
    pub fn end(&self) -> u64 {
        self.region.address + self.region.size
    }

    pub fn read(&self, address: u64, into: &mut [u8]) -> io::Result<()> {
        self.file()?.read_exact_at(into, self.region.offset + (address - self.region.address))
    }

    pub fn write(&self, address: u64, bytes: &[u8]) -> io::Result<()> {
        self.file()?.write_all_at(bytes, self.region.offset + (address - self.region.address))
    }

    fn file(&self) -> io::Result<&File> {
        match self.file.get() {
            Some(file) => Ok(file),
            None => OpenOptions::new()
                .read(true)
                .write(true)
                .open(&self.region.path)
                .map(|file| self.file.get_or_init(|| file)),
        }
    }
}
