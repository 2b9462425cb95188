//! The messages between the preloaded library and the driver process. `preload/preload.h` has the same layouts.
//!
//! A program sends a [`Request`] and waits for a [`Reply`]. The driver process cannot reach the program's memory, so a
//! reply may name a [`Step`] that the library then takes on its behalf.

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::time::Instant;

use bytemuck::{Pod, Zeroable};
use nix::errno::Errno;

/// The room for an ioctl's argument. The largest has 80 bytes.
const ARGUMENT_BYTES: usize = 128;

/// The values of [`Request::call`], and what `first` and `second` then hold.
pub(super) mod call {
    /// Makes this socket an open device file. `first` is the thread's id. The reply's value is the new client.
    pub const OPEN: u32 = 0;
    /// `first` is the command. For a buffer that is exported or imported, `second` is its descriptor's inode.
    pub const IOCTL: u32 = 1;
    /// `mmap`, with its offset and size.
    pub const MAP: u32 = 2;
    /// `first` is the address.
    pub const READ_REGISTER: u32 = 3;
    /// The address and the value.
    pub const WRITE_REGISTER: u32 = 4;
    /// Does nothing. Like any call, it is answered after the clients that have ended are dealt with.
    pub const FLUSH: u32 = 5;
    /// Makes this socket the interrupt of the unit whose number is `first`.
    pub const OPEN_INTERRUPT: u32 = 6;
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Request {
    pub call: u32,
    /// The id of the calling process.
    pub process: u32,
    /// The open device file on which the call is made.
    pub client: u64,
    pub first: u64,
    pub second: u64,
    argument: [u8; ARGUMENT_BYTES],
}

impl Request {
    /// An ioctl's argument.
    pub fn argument<T: Pod>(&self) -> T {
        bytemuck::pod_read_unaligned(&self.argument[..size_of::<T>()])
    }

    /// A reply of success, which leaves the argument as it was.
    pub fn success(&self) -> Reply {
        Reply { argument: self.argument, ..Reply::zeroed() }
    }
}

/// What the library does on receiving a reply. A `file` is the number of one of the files that hold buffers.
#[derive(Clone, Copy)]
pub(super) enum Step {
    /// Sends some of the program's memory, and waits for another reply.
    SendMemory {
        address: u64,
        size: u64,
    },
    CopyToFile {
        address: u64,
        file: u64,
        offset: u64,
        size: u64,
    },
    CopyFromFile {
        address: u64,
        file: u64,
        offset: u64,
        size: u64,
    },
    MapFile {
        file: u64,
        offset: u64,
    },
    MapRegisters {
        address: u64,
    },
    /// Makes a socket for [`call::OPEN_INTERRUPT`], and returns its descriptor from the ioctl.
    OpenInterrupt {
        unit: u64,
    },
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Reply {
    error: i32,
    step: u32,
    value: u64,
    file: u64,
    offset: u64,
    size: u64,
    /// The least time that the rest of the call is to take, with its step.
    nanoseconds: u64,
    argument: [u8; ARGUMENT_BYTES],
}

impl Reply {
    pub fn error(errno: Errno) -> Self {
        Self { error: errno as i32, ..Self::zeroed() }
    }

    pub fn value(value: u64) -> Self {
        Self { value, ..Self::zeroed() }
    }

    /// Success, with the ioctl's argument as the program is to find it.
    pub fn argument<T: Pod>(argument: T) -> Self {
        let mut reply = Self::zeroed();
        reply.argument[..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(&argument));
        reply
    }

    /// Keeps the program in its call until `end`.
    pub fn lasting_until(self, end: Instant) -> Self {
        Self { nanoseconds: end.saturating_duration_since(Instant::now()).as_nanos() as u64, ..self }
    }

    pub fn then(self, step: Step) -> Self {
        let (step, value, file, offset, size) = match step {
            Step::SendMemory { address, size } => (1, address, 0, 0, size),
            Step::CopyToFile { address, file, offset, size } => (2, address, file, offset, size),
            Step::CopyFromFile { address, file, offset, size } => (3, address, file, offset, size),
            Step::MapFile { file, offset } => (4, 0, file, offset, 0),
            Step::MapRegisters { address } => (5, address, 0, 0, 0),
            Step::OpenInterrupt { unit } => (6, unit, 0, 0, 0),
        };
        Self { step, value, file, offset, size, ..self }
    }
}

/// The socket on which a program waits for a reply.
#[derive(Clone, Copy)]
pub(super) struct Caller<'a>(pub &'a UnixStream);

impl Caller<'_> {
    pub fn receive(mut self) -> io::Result<Request> {
        let mut request = Request::zeroed();
        self.0.read_exact(bytemuck::bytes_of_mut(&mut request)).map(|()| request)
    }

    pub fn send(mut self, reply: &Reply) -> io::Result<()> {
        self.0.write_all(bytemuck::bytes_of(reply))
    }

    /// Copies some of the program's memory. The library closes the socket if it cannot read that.
    pub fn read_memory(self, address: u64, size: u64) -> io::Result<Vec<u8>> {
        self.send(&Reply::zeroed().then(Step::SendMemory { address, size }))?;
        let mut bytes = Vec::new();
        if self.0.take(size).read_to_end(&mut bytes)? as u64 != size {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok(bytes)
    }

    pub fn read_value<T: Pod>(self, address: u64) -> io::Result<T> {
        Ok(bytemuck::pod_read_unaligned(&self.read_memory(address, size_of::<T>() as u64)?))
    }
}
