//! The driver's state for one card. The other files of this module add the calls that change it.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::io::{self, Write};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, Weak};
use std::time::Instant;

use nix::errno::Errno;
use xclhost_base::text;
use xclhost_xclbin::Bank;

use super::failure::Failures;
use super::ioctl::Interface;
use super::memory::{Buffer, HostPages, Place};
use super::pace::{Link, Pace};
use super::refusal::{Answer, Refusal};
use super::sysfs::CardFiles;
use crate::card::Card;

/// What all the cards share.
pub(super) struct Machine {
    pub directory: PathBuf,
    pub interface: Interface,
    pub failures: Failures,
    pub pace: Option<Pace>,
    pub host_pages: HostPages,
    /// The exported buffers, by the inode of the descriptor that stands for each.
    pub exports: Mutex<HashMap<u64, Weak<Buffer>>>,
}

pub(super) struct Device {
    pub machine: Arc<Machine>,
    pub index: usize,
    pub card: Card,
    pub files: CardFiles,
    pub link: Link,
    /// The start of the card's memory.
    pub memory: Place,
    pub image: Option<Image>,
    /// The image's compute units that have registers, in the order of their addresses, which is how XRT numbers them.
    pub units: Vec<Unit>,
    pub clients: BTreeMap<u64, Client>,
    /// The buffers that have memory on the card, by address.
    pub buffers: BTreeMap<u64, Arc<Buffer>>,
    /// The addresses of those that have lost a handle, and may have no other.
    pub closed_buffers: Vec<u64>,
    /// Those that were made since a kernel was last started, and may still need the pattern.
    pub new_buffers: Vec<Weak<Buffer>>,
    pub interrupts: Vec<Interrupt>,
    /// The bytes that DMA has moved.
    pub uploaded: u64,
    pub downloaded: u64,
    /// Whether the card has dropped off the bus.
    pub is_gone: bool,
    /// The last number that was given to a client, a handle or a context.
    last_number: u32,
    warned: HashSet<String>,
}

/// The image that the card holds.
pub(super) struct Image {
    pub uuid: String,
    pub banks: Vec<Bank>,
    /// Where its kernels' code is unpacked. An image that Vitis built has none that can be emulated.
    pub code: Option<tempfile::TempDir>,
    /// The most bytes in a command, or 0 for no limit.
    pub slot_size: u32,
    /// Whether the registers of a unit that is open as shared may be mapped.
    pub shares_registers: bool,
}

pub(super) struct Unit {
    pub kernel: String,
    pub name: String,
    pub address: u64,
    pub is_free_running: bool,
    /// Whether a host has said that some of its registers may be read while it is open as shared.
    pub has_read_range: bool,
    /// How many commands it has been given.
    pub usage: u64,
    pub running: Option<Command>,
    pub waiting: VecDeque<Command>,
}

impl Unit {
    /// When its next command may start, if only `--pace` keeps that waiting.
    pub fn next_start(&self) -> Option<Instant> {
        if self.running.is_some() { None } else { self.waiting.front()?.earliest_start }
    }
}

/// A launch that a client has submitted.
pub(super) struct Command {
    pub client: u64,
    pub process: u32,
    /// The command's buffer, where its final state goes, and the client's handle for that.
    pub packet: Arc<Buffer>,
    pub handle: u32,
    /// The registers to write before the start, as runs of words with their offsets.
    pub arguments: Vec<(u64, Vec<u32>)>,
    pub plan: CommandPlan,
    /// With `--pace`, when it has reached its compute unit.
    pub earliest_start: Option<Instant>,
}

/// What is to happen when a command's turn comes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum CommandPlan {
    Run,
    Fail,
    Hang,
}

/// A compute unit's interrupt, which a host has opened.
pub(super) struct Interrupt {
    pub socket: UnixStream,
    /// The unit's address.
    pub address: u64,
    pub is_enabled: bool,
    /// How often it has come.
    pub count: u32,
}

/// An open device file.
pub(super) struct Client {
    /// The other end is the program's descriptor. It never blocks.
    pub socket: UnixStream,
    /// The process and the thread that opened it.
    pub process: u32,
    pub thread: u64,
    pub handles: HashMap<u32, Arc<Buffer>>,
    pub contexts: Vec<Context>,
}

/// A client's claim on the image, which keeps it from being replaced, and perhaps on one of its compute units.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Context {
    /// The hardware context that this is, or is part of. XRT 2.13 has none.
    pub hardware: Option<u32>,
    pub unit: Option<usize>,
    pub is_exclusive: bool,
}

impl Device {
    pub fn new(machine: Arc<Machine>, index: usize, card: Card, files: CardFiles, memory: Place) -> Self {
        Self {
            link: Link::new(machine.pace),
            machine,
            index,
            card,
            files,
            memory,
            image: None,
            units: Vec::new(),
            clients: BTreeMap::new(),
            buffers: BTreeMap::new(),
            closed_buffers: Vec::new(),
            new_buffers: Vec::new(),
            interrupts: Vec::new(),
            uploaded: 0,
            downloaded: 0,
            is_gone: false,
            last_number: 0,
            warned: HashSet::new(),
        }
    }

    /// A number for a new client, handle or context. XRT takes some of those above `i32::MAX` for errors.
    pub fn next_number(&mut self) -> u32 {
        self.last_number = self.last_number % i32::MAX.cast_unsigned() + 1;
        self.last_number
    }

    pub fn client(&mut self, id: u64) -> Answer<&mut Client> {
        self.clients.get_mut(&id).ok_or(Refusal::NotOpen)
    }

    pub fn buffer(&mut self, client: u64, handle: u32) -> Answer<Arc<Buffer>> {
        self.client(client)?.handles.get(&handle).cloned().ok_or(Refusal::NoSuchBuffer)
    }

    /// The processes that have a context for which `test` holds.
    pub fn holders(&self, test: impl Fn(&Context) -> bool) -> Vec<u32> {
        let holders = self.clients.values().filter(|client| client.contexts.iter().any(&test));
        distinct(holders.map(|client| client.process))
    }

    /// Prints why a call was refused, and returns its errno.
    pub fn explain(&mut self, refusal: &Refusal) -> Errno {
        if !matches!(refusal, Refusal::Injected(_)) {
            self.warn(format!("the driver refused {refusal} ({:?})", refusal.errno()));
        }
        refusal.errno()
    }

    /// Prints a warning unless it has been printed before, as it will have been if a host keeps trying.
    pub fn warn(&mut self, message: String) {
        if !self.warned.contains(&message) {
            let line = format!("xclhost: warning: emulated card {}: {}\n", self.index, text::printable(&message));
            let _ = io::stderr().write_all(line.as_bytes());
            self.warned.insert(message);
        }
    }
}

/// The different values, in order.
pub(super) fn distinct<T: Ord>(values: impl Iterator<Item = T>) -> Vec<T> {
    values.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}
