//! Loads a kernel's shared object, maps its buffers and calls it.
//!
//! The object is native code that we must trust. It runs in a process that holds nothing else, so
//! whatever it does wrong ends only the worker.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::fs::OpenOptions;
use std::io;
use std::num::NonZeroUsize;
use std::path::Path;
use std::ptr::NonNull;

use libloading::Library;
use nix::sys::mman::{MapFlags, ProtFlags, mmap, mmap_anonymous, munmap};

use super::Value;
use crate::xclbin::STUB_PREFIX;

/// Mappings are kept between launches, so that their pages are faulted in once.
const MAPPINGS_KEPT: usize = 64;
/// Unmapped space on both sides of a buffer, so that running off one crashes and hurts no other.
const GUARD: usize = 1 << 20;

/// Vitis's convention: element `i + 1` points to the value of argument `i`.
type Stub = unsafe extern "C" fn(*mut *mut c_void);

pub(super) struct LoadedKernel {
    stub: Stub,
    /// The most recently used is last.
    mappings: Vec<Mapping>,
    /// Never unloaded, since the kernel may have started threads.
    _library: std::mem::ManuallyDrop<Library>,
}

/// Room for a value of any alignment that HLS types have.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(128))]
struct Cell([u8; 128]);

impl LoadedKernel {
    pub fn open(path: &Path, kernel: &str) -> Result<Self, String> {
        let explain = |cause: libloading::Error| {
            std::error::Error::source(&cause).map_or_else(|| cause.to_string(), ToString::to_string)
        };
        // SAFETY: loading runs the object's initialisers, which are trusted as its kernels are.
        let library = unsafe { Library::new(path) }.map_err(explain)?;
        // SAFETY: both Vitis and our toolchain give this symbol this type, and it is never unloaded.
        let stub = *unsafe { library.get::<Stub>(format!("{STUB_PREFIX}{kernel}").as_bytes()) }.map_err(explain)?;
        Ok(Self { stub, mappings: Vec::new(), _library: std::mem::ManuallyDrop::new(library) })
    }

    pub fn call(&mut self, values: &[Value]) -> io::Result<()> {
        let mut storage = values.iter().map(|value| self.store(value)).collect::<io::Result<Vec<Vec<Cell>>>>()?;
        let pointers = storage.iter_mut().map(|cells| cells.as_mut_ptr().cast());
        let mut table: Vec<*mut c_void> = std::iter::once(std::ptr::null_mut()).chain(pointers).collect();
        // SAFETY: the table has an entry for each argument that the xclbin's XML declares, each
        // pointing to at least the declared size, and all of them outlive the call.
        unsafe { (self.stub)(table.as_mut_ptr()) };
        // SAFETY: a null stream means all of them. What the kernel printed appears before it is done.
        unsafe { nix::libc::fflush(std::ptr::null_mut()) };
        self.mappings.drain(..self.mappings.len().saturating_sub(MAPPINGS_KEPT));
        Ok(())
    }

    fn store(&mut self, value: &Value) -> io::Result<Vec<Cell>> {
        let address;
        let bytes = match value {
            Value::Bytes(bytes) => bytes.as_slice(),
            Value::Pointer { buffer, path, offset, size, start } => {
                let mapping = match self.mappings.iter().position(|mapping| mapping.buffer == *buffer) {
                    Some(position) => self.mappings.remove(position),
                    None => Mapping::new(*buffer, path, *offset, *size as usize)?,
                };
                address = (mapping.region.as_ptr().expose_provenance() + GUARD + *start as usize).to_ne_bytes();
                self.mappings.push(mapping);
                &address
            }
        };
        let mut cells = vec![Cell([0; 128]); bytes.len() / size_of::<Cell>() + 1];
        bytemuck::cast_slice_mut(&mut cells)[..bytes.len()].copy_from_slice(bytes);
        Ok(cells)
    }
}

/// A buffer between two guards.
struct Mapping {
    buffer: u64,
    region: NonNull<c_void>,
    length: usize,
}

impl Mapping {
    fn new(buffer: u64, path: &str, offset: u64, size: usize) -> io::Result<Self> {
        let file = OpenOptions::new().read(true).write(true).open(path)?;
        let size = NonZeroUsize::new(size).ok_or(io::ErrorKind::InvalidInput)?;
        let length = size.saturating_add(2 * GUARD);
        // SAFETY: the system chooses the address, so nothing is replaced.
        let region = unsafe {
            mmap_anonymous(None, length, ProtFlags::PROT_NONE, MapFlags::MAP_PRIVATE | MapFlags::MAP_NORESERVE)
        }?;
        let mapping = Self { buffer, region, length: length.get() };
        let (access, fixed) =
            (ProtFlags::PROT_READ | ProtFlags::PROT_WRITE, MapFlags::MAP_SHARED | MapFlags::MAP_FIXED);
        // SAFETY: this replaces only the middle of the region just reserved.
        unsafe { mmap(Some(region.addr().saturating_add(GUARD)), size, access, fixed, file, offset.cast_signed()) }?;
        Ok(mapping)
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the region is ours, and no launch that was given it is still running.
        let _ = unsafe { munmap(self.region, self.length) };
    }
}
