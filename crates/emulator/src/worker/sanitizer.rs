//! AddressSanitizer, for kernels built with `--sanitize`. Its findings become our notes.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_void};
use std::io;
use std::path::Path;
use std::process::Command;
use std::sync::OnceLock;

use libloading::os::unix::Library;

use super::protocol::{Kind, Note};
use super::{mapping, notes, traps};
use crate::sys;

type Region = unsafe extern "C" fn(*mut c_void, usize);

struct Sanitizer {
    poison: Region,
    unpoison: Region,
    address: unsafe extern "C" fn() -> usize,
    is_write: unsafe extern "C" fn() -> i32,
    description: unsafe extern "C" fn() -> *const c_char,
}

static SANITIZER: OnceLock<Sanitizer> = OnceLock::new();

/// Its library must be the first that a worker loads, and it wraps `throw` only if the C++ library
/// is there from the start.
pub(super) fn prepare(command: &mut Command, library: &Path) -> io::Result<()> {
    let code = std::fs::read(library)?;
    let needed = code.split(|&byte| byte == 0).find(|name| name.starts_with(b"libasan.so."));
    let needed = String::from_utf8_lossy(needed.ok_or_else(|| io::Error::other("its library does not use libasan"))?);
    // Its own report would give addresses and no lines, so it goes beside the library.
    let options = format!(
        "detect_leaks=0:handle_segv=0:handle_sigbus=0:handle_sigfpe=0:use_sigaltstack=0:symbolize=0:color=never:log_path={}.asan",
        library.display()
    );
    // Older releases fail at random on kernels that randomise many bits of an address.
    sys::without_random_addresses(
        command.env("LD_PRELOAD", format!("{needed}:libstdc++.so.6")).env("ASAN_OPTIONS", options),
    );
    Ok(())
}

/// Does nothing in a worker that does not have it.
pub(super) fn attach() {
    let this = Library::this();
    // SAFETY: these are the types in its asan_interface.h, and it is never unloaded.
    let found = || unsafe {
        this.get::<unsafe extern "C" fn(extern "C" fn(*const c_char))>(b"__asan_set_error_report_callback").ok()?(
            report,
        );
        Some(Sanitizer {
            poison: *this.get(b"__asan_poison_memory_region").ok()?,
            unpoison: *this.get(b"__asan_unpoison_memory_region").ok()?,
            address: *this.get(b"__asan_get_report_address").ok()?,
            is_write: *this.get(b"__asan_get_report_access_type").ok()?,
            description: *this.get(b"__asan_get_report_description").ok()?,
        })
    };
    let _ = found().map(|sanitizer| SANITIZER.set(sanitizer));
}

pub(super) fn is_attached() -> bool {
    SANITIZER.get().is_some()
}

/// Makes any access to this part of a mapping a finding.
pub(super) fn forbid(start: *mut c_void, size: usize) {
    // SAFETY: this changes only the sanitizer's own records.
    SANITIZER.get().inspect(|sanitizer| unsafe { (sanitizer.poison)(start, size) });
}

pub(super) fn allow(start: *mut c_void, size: usize) {
    // SAFETY: as above.
    SANITIZER.get().inspect(|sanitizer| unsafe { (sanitizer.unpoison)(start, size) });
}

extern "C" fn report(text: *const c_char) {
    let Some(sanitizer) = SANITIZER.get() else { return };
    // SAFETY: a report is in progress, so these answer, and both texts end in a zero.
    let (address, is_write, description, text) = unsafe {
        (
            (sanitizer.address)(),
            (sanitizer.is_write)() != 0,
            CStr::from_ptr((sanitizer.description)()),
            CStr::from_ptr(text),
        )
    };
    if let Some(near) = mapping::near(address) {
        notes::end_with(traps::outside(Kind::Fatal, &near, is_write));
    }
    let names_it = |line: &&str| line.contains("<== Memory access") || line.contains("global variable '");
    let variable = text.to_str().unwrap_or_default().lines().find(names_it).and_then(|line| line.split('\'').nth(1));
    let note = Note::new(Kind::Fatal).saying(if is_write { "wrote" } else { "read" });
    let note = match variable {
        Some(variable) => note.saying(" outside the variable `").saying(variable).saying("` ("),
        None => note.saying(" memory that it may not use ("),
    };
    notes::end_with(note.saying(description.to_bytes()).saying(")"))
}
