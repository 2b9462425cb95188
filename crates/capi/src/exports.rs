//! The functions that C calls. Their comments become those of the header.
//!
//! All have one rule of safety, which is C's own: a pointer that is not a handle is null, or points to what its type
//! and its count say.

use std::ffi::{CStr, OsStr, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::Ordering;
use std::time::Duration;

use xclhost::{Manifest, NdRange, Plan, Xclbin};

use crate::buffer::{Buffer, Elements};
use crate::error::{IS_EXITING, Misuse, Result, Status, XCLHOST_OK, last_message, status_of};
use crate::exit;
use crate::handles::{self, find, lock};
use crate::kind::{Kind, XCLHOST_BUFFER};
use crate::launch::Launch;
use crate::slot::{Given, List, Slot};

/// No kernel's registers hold more.
const MAX_SCALAR_BYTES: usize = 1 << 16;

/// The cards of a manifest with their images loaded, and its fallbacks.
pub struct Devices(xclhost::Devices);

/// A kernel, on all the devices that have it.
pub struct Kernel(xclhost::Kernel);

/// One argument of a launch, such as `{XCLHOST_UNSIGNED, sizeof n, &n}` or `{XCLHOST_BUFFER, 0, buffer}`.
///
/// An integer suits any integer parameter that can hold it, and a float suits `float`, `double` and `ap_fixed`.
#[repr(C)]
pub struct Argument {
    /// What `value` is.
    pub kind: Kind,
    /// The bytes of a scalar. It is ignored for a buffer.
    pub size: usize,
    /// The address of a scalar, or a buffer's handle.
    pub value: *const c_void,
}

unsafe fn c_string<'a>(pointer: *const c_char, name: &'static str) -> Result<&'a CStr> {
    if pointer.is_null() {
        return Err(Misuse::Null { name }.into());
    }
    // SAFETY: the module's rule.
    Ok(unsafe { CStr::from_ptr(pointer) })
}

unsafe fn text<'a>(pointer: *const c_char, name: &'static str) -> Result<&'a str> {
    // SAFETY: the module's rule.
    Ok(unsafe { c_string(pointer, name) }?.to_str().map_err(|_| Misuse::NotText { name })?)
}

unsafe fn items<'a, T>(pointer: *const T, count: usize, name: &'static str) -> Result<&'a [T]> {
    match count {
        0 => Ok(&[]),
        _ if pointer.is_null() => Err(Misuse::Null { name }.into()),
        // SAFETY: the module's rule.
        _ => Ok(unsafe { std::slice::from_raw_parts(pointer, count) }),
    }
}

fn check_limit(name: &'static str, count: usize, limit: usize) -> Result<()> {
    if count > limit { Err(Misuse::TooLarge { name, count, limit }.into()) } else { Ok(()) }
}

/// Stores what `make` gives in the parameter `name`, or null if it fails.
unsafe fn give<T>(place: *mut *mut T, name: &'static str, make: impl FnOnce() -> Result<*mut T>) -> Status {
    status_of(|| {
        if place.is_null() {
            return Err(Misuse::Null { name }.into());
        }
        // SAFETY: the module's rule. The place may be uninitialised, so it is only written.
        let store = |value| unsafe { place.write(value) };
        store(std::ptr::null_mut());
        make().map(store)
    })
}

unsafe fn open(
    path: *const c_char,
    devices: *mut *mut Devices,
    open: fn(&Path) -> xclhost::Result<xclhost::Devices>,
) -> Status {
    // SAFETY: the module's rule.
    unsafe {
        give(devices, "devices", || {
            let path = OsStr::from_bytes(c_string(path, "path")?.to_bytes());
            let opened = open(path.as_ref())?;
            exit::watch();
            Ok(handles::add(Devices(opened)))
        })
    }
}

unsafe fn new_buffer(
    slot: *const Slot,
    argument: *const c_char,
    elements: Elements,
    is_output: bool,
    buffer: *mut *mut Buffer,
) -> Status {
    // SAFETY: the module's rule.
    unsafe {
        give(buffer, "buffer", || {
            Ok(handles::add(find(slot, "slot")?.buffer(text(argument, "argument")?, elements, is_output)?))
        })
    }
}

unsafe fn read_arguments<'a>(slot: &Slot, arguments: *const Argument, count: usize) -> Result<List<Given<'a>>> {
    slot.check_argument_count(count)?;
    let read = |argument: &Argument| {
        if argument.kind == XCLHOST_BUFFER {
            return Ok(Given::Buffer(find(argument.value.cast(), "value")?));
        }
        check_limit("size", argument.size, MAX_SCALAR_BYTES)?;
        // SAFETY: the module's rule.
        Ok(Given::Scalar(argument.kind, unsafe { items(argument.value.cast(), argument.size, "value") }?))
    };
    // SAFETY: the module's rule.
    unsafe { items(arguments, count, "arguments") }?.iter().map(read).collect()
}

/// The library's version, such as "0.2.0".
#[unsafe(no_mangle)]
pub extern "C" fn xclhost_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// The message of this thread's last error, or "". It is valid until the thread's next error.
#[unsafe(no_mangle)]
pub extern "C" fn xclhost_last_error() -> *const c_char {
    last_message()
}

/// Frees a handle of any type. Null is ignored. Handles may be freed in any order, and freeing a buffer waits for the
/// launches that use it.
#[unsafe(no_mangle)]
pub extern "C" fn xclhost_free(handle: *const c_void) -> Status {
    if handle.is_null() || IS_EXITING.load(Ordering::Relaxed) {
        return XCLHOST_OK;
    }
    status_of(|| handles::remove(handle.addr()))
}

/// Reads a manifest, and programs the cards that do not hold their image.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xclhost_apply_manifest(path: *const c_char, devices: *mut *mut Devices) -> Status {
    // SAFETY: the module's rule.
    unsafe { open(path, devices, |path| Manifest::open(path)?.apply()) }
}

/// Reads a manifest, and uses the cards that hold their images already. It never programs one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xclhost_attach_manifest(path: *const c_char, devices: *mut *mut Devices) -> Status {
    // SAFETY: the module's rule.
    unsafe { open(path, devices, |path| Manifest::open(path)?.attach()) }
}

/// Loads an image on one free card that it fits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xclhost_load_xclbin(path: *const c_char, devices: *mut *mut Devices) -> Status {
    // SAFETY: the module's rule.
    unsafe { open(path, devices, |path| Ok(Plan::best_card(&Xclbin::open(path)?)?.apply()?.devices)) }
}

/// Finds a kernel by its name, or by `name:{unit}`: on the cards, or else among the fallbacks.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xclhost_find_kernel(
    devices: *const Devices,
    name: *const c_char,
    kernel: *mut *mut Kernel,
) -> Status {
    // SAFETY: the module's rule.
    unsafe {
        give(kernel, "kernel", || Ok(handles::add(Kernel(find(devices, "devices")?.0.kernel(text(name, "name")?)?))))
    }
}

/// Makes a slot on the kernel's compute unit that has the fewest, so that slots spread over all the devices.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xclhost_slot_new(kernel: *const Kernel, slot: *mut *mut Slot) -> Status {
    // SAFETY: the module's rule.
    unsafe { give(slot, "slot", || Ok(handles::add(Slot::new(&find(kernel, "kernel")?.0)?))) }
}

/// Describes the slot's device, for people. The text is valid until the slot is freed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xclhost_slot_device(slot: *const Slot, description: *mut *const c_char) -> Status {
    // SAFETY: the module's rule.
    unsafe { give(description.cast(), "description", || Ok(find(slot, "slot")?.device_name.as_ptr().cast_mut())) }
}

/// Limits each wait for the slot's work. 0 means no limit, as at first. A kernel cannot be cancelled, so after a timeout
/// the slot and the buffers that the launch used give errors.
#[unsafe(no_mangle)]
pub extern "C" fn xclhost_slot_set_timeout(slot: *mut Slot, seconds: f64) -> Status {
    status_of(|| {
        let limit = Duration::try_from_secs_f64(seconds).map_err(|_| Misuse::BadTimeout { seconds })?;
        find(slot, "slot")?.lock().set_timeout((seconds > 0.0).then_some(limit));
        Ok(())
    })
}

/// Sets the work-items of an OpenCL C kernel, in 1 to 3 dimensions, in place of the manifest's. `local` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xclhost_slot_set_range(
    slot: *mut Slot,
    dimensions: usize,
    global: *const usize,
    local: *const usize,
) -> Status {
    status_of(|| {
        check_limit("dimensions", dimensions, 3)?;
        // SAFETY: the module's rule.
        let sides = |pointer, name| unsafe { items(pointer, dimensions, name) }.map(|sides| sides.iter().copied());
        let mut range = NdRange::new(sides(global, "global")?);
        if !local.is_null() {
            range = range.local(sides(local, "local")?);
        }
        find(slot, "slot")?.lock().set_range(range);
        Ok(())
    })
}

/// Makes a buffer of `count` zeros for the kernel to read, in a bank that the parameter `argument` reaches. Each
/// element is of this `kind`, and has `size` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xclhost_input_new(
    slot: *const Slot,
    argument: *const c_char,
    kind: Kind,
    size: usize,
    count: usize,
    buffer: *mut *mut Buffer,
) -> Status {
    // SAFETY: the module's rule.
    unsafe { new_buffer(slot, argument, Elements { kind, size, count }, false, buffer) }
}

/// As `xclhost_input_new`, for a buffer that the kernel may also write. Each launch downloads it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xclhost_output_new(
    slot: *const Slot,
    argument: *const c_char,
    kind: Kind,
    size: usize,
    count: usize,
    buffer: *mut *mut Buffer,
) -> Status {
    // SAFETY: the module's rule.
    unsafe { new_buffer(slot, argument, Elements { kind, size, count }, true, buffer) }
}

/// Waits for the launches that use the buffer, and gives its elements until it is unmapped or freed. It fails if the
/// launch that wrote them failed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xclhost_map_to_read(buffer: *mut Buffer, elements: *mut *const c_void) -> Status {
    // SAFETY: the module's rule.
    unsafe { give(elements.cast(), "elements", || find(buffer, "buffer")?.map(false)) }
}

/// As `xclhost_map_to_read`, to change the elements. The next launch uploads them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xclhost_map_to_write(buffer: *mut Buffer, elements: *mut *mut c_void) -> Status {
    // SAFETY: the module's rule.
    unsafe { give(elements.cast(), "elements", || find(buffer, "buffer")?.map(true)) }
}

/// Ends a mapping, so that launches can use the buffer. Neither this nor mapping copies anything.
#[unsafe(no_mangle)]
pub extern "C" fn xclhost_unmap(buffer: *mut Buffer) -> Status {
    status_of(|| find(buffer, "buffer")?.unmap())
}

/// Uploads what has been changed, runs the kernel, downloads the outputs, and waits. The arguments are in the kernel's
/// order, without its streams.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xclhost_run(slot: *mut Slot, arguments: *const Argument, count: usize) -> Status {
    status_of(|| {
        let slot = find(slot, "slot")?;
        // SAFETY: the module's rule.
        let given = unsafe { read_arguments(&slot, arguments, count) }?;
        slot.launch(&given, |slot, arguments| slot.run(arguments).map(drop))
    })
}

/// As `xclhost_run`, but returns at once. A slot's launches run in the order in which they were started.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xclhost_start(
    slot: *mut Slot,
    arguments: *const Argument,
    count: usize,
    launch: *mut *mut Launch,
) -> Status {
    // SAFETY: the module's rule.
    unsafe {
        give(launch, "launch", || {
            let slot = find(slot, "slot")?;
            let given = read_arguments(&slot, arguments, count)?;
            let started = slot.launch(&given, |slot, arguments| slot.enqueue(arguments))?;
            Ok(handles::add(Launch(Mutex::new(Some(started)))))
        })
    }
}

/// Whether `xclhost_wait` would return at once, as it does for a wrong handle too.
#[unsafe(no_mangle)]
pub extern "C" fn xclhost_is_done(launch: *const Launch) -> bool {
    let mut is_done = true;
    status_of(|| {
        is_done = lock(&find(launch, "launch")?.0).as_ref().is_none_or(xclhost::Launch::is_done);
        Ok(())
    });
    is_done
}

/// Waits for a launch, and gives its status. Call it once, and then free the launch.
#[unsafe(no_mangle)]
pub extern "C" fn xclhost_wait(launch: *mut Launch) -> Status {
    status_of(|| {
        let launch = find(launch, "launch")?;
        let mut launch = lock(&launch.0);
        launch.take().ok_or(Misuse::WaitedTwice)?.wait()?;
        Ok(())
    })
}

/// Reads the register of the parameter `name`, such as an output `int &hits`, into a `value` of this `kind` and `size`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xclhost_read_register(
    slot: *const Slot,
    name: *const c_char,
    kind: Kind,
    size: usize,
    value: *mut c_void,
) -> Status {
    status_of(|| {
        if value.is_null() {
            return Err(Misuse::Null { name: "value" }.into());
        }
        check_limit("size", size, MAX_SCALAR_BYTES)?;
        // SAFETY: the module's rule.
        let bytes = find(slot, "slot")?.read_register(unsafe { text(name, "name") }?, kind, size)?;
        // SAFETY: the module's rule.
        unsafe { value.cast::<u8>().copy_from_nonoverlapping(bytes.as_ptr(), size) };
        Ok(())
    })
}
