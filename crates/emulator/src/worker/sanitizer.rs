//! AddressSanitizer, for kernels built with `--sanitize`. Its findings become our reports.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_void};
use std::io;
use std::path::Path;
use std::process::Command;
use std::sync::OnceLock;

use libloading::os::unix::Library;

use super::protocol::{Kind, Report};
use super::{buffer_table, reports};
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

/// Sets up the command of a worker for a sanitized kernel. The sanitizer's runtime must be the first library that
/// is loaded, and it intercepts `throw` only if the C++ library is there from the start. So both are preloaded.
pub(super) fn prepare(command: &mut Command, library: &Path) -> io::Result<()> {
    let code = std::fs::read(library)?;
    let needed = code.split(|&byte| byte == 0).find(|name| name.starts_with(b"libasan.so."));
    let needed = String::from_utf8_lossy(needed.ok_or_else(|| io::Error::other("its library does not use libasan"))?);
    // The sanitizer's own report has addresses and no source lines, so it goes to a file beside the library, and
    // not to the user.
    let options = format!(
        "detect_leaks=0:handle_segv=0:handle_sigbus=0:handle_sigfpe=0:use_sigaltstack=0:symbolize=0:color=never:log_path={}.asan",
        library.display()
    );
    // Older sanitizers fail at random where Linux randomises many bits of an address.
    sys::without_random_addresses(
        command.env("LD_PRELOAD", format!("{needed}:libstdc++.so.6")).env("ASAN_OPTIONS", options),
    );
    Ok(())
}

/// Has the sanitizer report to us. It does nothing in a worker that has no sanitizer.
pub(super) fn attach() {
    let this = Library::this();
    // SAFETY: these are the types in its asan_interface.h, and it is never unloaded.
    let found = || unsafe {
        this.get::<unsafe extern "C" fn(extern "C" fn(*const c_char))>(b"__asan_set_error_report_callback").ok()?(
            on_finding,
        );
        Some(Sanitizer {
            poison: *this.get(b"__asan_poison_memory_region").ok()?,
            unpoison: *this.get(b"__asan_unpoison_memory_region").ok()?,
            address: *this.get(b"__asan_get_report_address").ok()?,
            is_write: *this.get(b"__asan_get_report_access_type").ok()?,
            description: *this.get(b"__asan_get_report_description").ok()?,
        })
    };
    if let Some(sanitizer) = found() {
        let _ = SANITIZER.set(sanitizer);
    }
}

pub(super) fn is_attached() -> bool {
    SANITIZER.get().is_some()
}

/// Makes any access to this part of a mapping a finding.
pub(super) fn forbid(start: *mut c_void, size: usize) {
    if let Some(sanitizer) = SANITIZER.get() {
        // SAFETY: this changes only the sanitizer's own records.
        unsafe { (sanitizer.poison)(start, size) };
    }
}

/// Undoes [`forbid`].
pub(super) fn allow(start: *mut c_void, size: usize) {
    if let Some(sanitizer) = SANITIZER.get() {
        // SAFETY: this changes only the sanitizer's own records.
        unsafe { (sanitizer.unpoison)(start, size) };
    }
}

/// The sanitizer calls this with the text of its report.
extern "C" fn on_finding(text: *const c_char) {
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
    if let Some(near) = buffer_table::near(address) {
        reports::end_with(near.report(Kind::Fatal, is_write));
    }
    let names_it = |line: &&str| line.contains("<== Memory access") || line.contains("global variable '");
    let variable = text.to_str().unwrap_or_default().lines().find(names_it).and_then(|line| line.split('\'').nth(1));
    let report = Report::new(Kind::Fatal).with_text(if is_write { "wrote" } else { "read" });
    let report = match variable {
        Some(variable) => report.with_text(" outside the variable `").with_text(variable).with_text("` ("),
        None => report.with_text(" memory that it may not use ("),
    };
    reports::end_with(report.with_text(description.to_bytes()).with_text(")"))
}
