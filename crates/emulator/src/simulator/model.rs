//! A kernel's library, as `toolchain/rtl/model.cpp` makes it, and the pins of its top module.
//!
//! The library is native code that we must trust, as a C++ kernel's is.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ffi::{CStr, CString, c_char, c_void};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use xclhost_xclbin::blueprint::Rtl;

use crate::kernel_library::KernelLibrary;

type Unpack = unsafe extern "C" fn(*const c_char) -> bool;
type Open = unsafe extern "C" fn(*const c_char, *const c_char, *mut *mut c_void) -> *mut c_void;
type Settle = unsafe extern "C" fn(*mut c_void, u64) -> *const c_char;
type Record = unsafe extern "C" fn(*mut c_void, u64);
type WriteCoverage = unsafe extern "C" fn(*mut c_void, *const c_char);
type Close = unsafe extern "C" fn(*mut c_void);

pub(super) struct Model {
    handle: *mut c_void,
    settle: Settle,
    /// Set while there is a waveform.
    record: Option<Record>,
    close: Close,
    /// If it counts its lines for the emulation: the function that writes the counts, and their file.
    coverage: Option<(WriteCoverage, CString)>,
    rtl: Rtl,
    pins: Vec<Signal>,
}

/// A pin. One that the module lacks has no bits: it reads as 0, and writing it does nothing.
#[derive(Clone, Copy)]
pub(super) struct Signal {
    pub name: &'static str,
    /// The pin's storage in the model, with the lowest byte first.
    bytes: &'static [Cell<u8>],
    /// The bits of the last byte that are the pin's. Verilator relies on the others being 0.
    top: u8,
}

impl Model {
    /// Loads a model. If it has files that initialise its memories, they are unpacked into `scratch`, and that
    /// becomes the current directory. The caller changes back once the `initial` blocks have read them.
    pub fn open(
        library: &KernelLibrary,
        rtl: &Rtl,
        name: &str,
        waveform: Option<&Path>,
        scratch: &Path,
    ) -> io::Result<Self> {
        let counts = match &library.counts_directory {
            Some(directory) => Some(tempfile::Builder::new().suffix(".dat").tempfile_in(directory)?.keep()?.1),
            None => None,
        };
        let library = library.open()?;
        let text = |path: &Path| CString::new(path.as_os_str().as_bytes());
        let (name, waveform, directory) = (CString::new(name)?, waveform.map(text).transpose()?, text(scratch)?);
        // SAFETY: our toolchain gives these symbols these types, and the library is never unloaded.
        let (unpack, open, settle, record, close, write_coverage) = unsafe {
            (
                *library.get::<Unpack>(b"xclhost_model_unpack").map_err(io::Error::other)?,
                *library.get::<Open>(b"xclhost_model_open").map_err(io::Error::other)?,
                *library.get::<Settle>(b"xclhost_model_settle").map_err(io::Error::other)?,
                *library.get::<Record>(b"xclhost_model_record").map_err(io::Error::other)?,
                *library.get::<Close>(b"xclhost_model_close").map_err(io::Error::other)?,
                library.get::<WriteCoverage>(b"xclhost_model_write_coverage").ok().map(|function| *function),
            )
        };
        let coverage = write_coverage.zip(counts.as_deref().map(text).transpose()?);
        let mut addresses = vec![std::ptr::null_mut(); rtl.pins.len()];
        // SAFETY: the strings outlive the calls, and there is a place for each pin's address.
        let (has_files, handle) = unsafe {
            let waveform = waveform.as_deref().map_or(std::ptr::null(), CStr::as_ptr);
            (unpack(directory.as_ptr()), open(name.as_ptr(), waveform, addresses.as_mut_ptr()))
        };
        if addresses.iter().any(|address| address.is_null()) {
            return Err(io::Error::other("the xclbin's description of its pins is damaged; build it again"));
        }
        if has_files {
            std::env::set_current_dir(scratch)?;
        }
        let pins = rtl.pins.iter().zip(addresses).map(|(pin, address)| Signal {
            name: pin.name.clone().leak(),
            // SAFETY: a pin is a little-endian number of at least these bytes in the model, which is
            // never freed. The model changes it only while this thread calls it, as cells allow.
            bytes: unsafe { std::slice::from_raw_parts(address.cast(), pin.bits.div_ceil(8) as usize) },
            top: u8::MAX >> (pin.bits.wrapping_neg() % 8),
        });
        Ok(Self {
            handle,
            settle,
            record: waveform.map(|_| record),
            close,
            coverage,
            rtl: rtl.clone(),
            pins: pins.collect(),
        })
    }

    pub fn pin(&self, name: &str) -> Signal {
        self.pins.iter().copied().find(|pin| pin.name == name).unwrap_or(Signal::ABSENT)
    }

    pub fn signal(&self, port: &str, signal: &str) -> Signal {
        self.rtl.pin(port, signal).map_or(Signal::ABSENT, |pin| self.pins[pin])
    }

    /// Lets the inputs take effect. The error completes the sentence "the kernel ...".
    pub fn settle(&self, picoseconds: u64) -> Result<(), String> {
        // SAFETY: the handle is the model's, and the answer is null or a C string.
        unsafe {
            let failure = (self.settle)(self.handle, picoseconds);
            if failure.is_null() { Ok(()) } else { Err(CStr::from_ptr(failure).to_string_lossy().into_owned()) }
        }
    }

    pub fn has_waveform(&self) -> bool {
        self.record.is_some()
    }

    /// Adds the signals' current values to the waveform, if there is one.
    pub fn record(&self, picoseconds: u64) {
        if let Some(record) = self.record {
            // SAFETY: the handle is the model's, which has a waveform.
            unsafe { record(self.handle, picoseconds) };
        }
    }

    pub fn close(self) {
        // SAFETY: the handle is the model's, and is not used again. The path outlives its call.
        unsafe {
            (self.close)(self.handle);
            if let Some((write, path)) = &self.coverage {
                write(self.handle, path.as_ptr());
            }
        }
    }
}

impl Signal {
    pub const ABSENT: Self = Self { name: "", bytes: &[], top: 0 };

    pub fn len(self) -> usize {
        self.bytes.len()
    }

    pub fn is_high(self) -> bool {
        self.bytes.first().is_some_and(|byte| byte.get() != 0)
    }

    pub fn set_high(self, high: bool) {
        if let Some(byte) = self.bytes.first() {
            byte.set(high.into());
        }
    }

    /// One bit of a strobe signal. If the pin is absent, every bit counts as set.
    pub fn bit(self, number: usize) -> bool {
        self.bytes.get(number / 8).is_none_or(|byte| byte.get() >> (number % 8) & 1 != 0)
    }

    /// The lowest 64 bits, or `None` if the pin is absent.
    pub fn get(self) -> Option<u64> {
        let value = self.bytes.iter().take(8).rev().fold(0, |value, byte| value << 8 | u64::from(byte.get()));
        (!self.bytes.is_empty()).then_some(value)
    }

    pub fn set(self, value: u64) {
        self.write(&value.to_le_bytes());
    }

    /// Copies as many bytes as both have.
    pub fn read(self, into: &mut [u8]) {
        for (byte, cell) in into.iter_mut().zip(self.bytes) {
            *byte = cell.get();
        }
    }

    /// Whether any byte whose strobe is set is not as in `earlier`.
    pub fn differs(self, earlier: &[u8], strobes: Self) -> bool {
        self.bytes.iter().zip(earlier).enumerate().any(|(at, (cell, &byte))| cell.get() != byte && strobes.bit(at))
    }

    pub fn write(self, from: &[u8]) {
        for (cell, &byte) in self.bytes.iter().zip(from) {
            cell.set(byte);
        }
        if let Some(last) = self.bytes.last() {
            last.set(last.get() & self.top);
        }
    }
}
