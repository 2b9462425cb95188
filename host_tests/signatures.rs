//! The types in the released API, which `scripts/check-api.sh` does not look at: those of parameters,
//! results and fields, and the types that a kernel can be given.
//!
//! Nothing here runs. If it stops compiling, so may a user's program. Add to it at each release, and change nothing.
#![allow(dead_code, clippy::type_complexity)]

use std::fmt::Display;
use std::path::Path;
use std::time::Duration;

use xclhost::{
    Argument, Arguments, Buffer, ByValue, CardStatus, Device, DeviceKind, Devices, Elementwise, Error, ErrorKind,
    Follower, Holder, InFlight, Kernel, Launch, Link, Manifest, NdRange, Operand, Operands, Out, Pipeline, Pod,
    QueuedArgument, QueuedArguments, ReadGuard, Result, Slot, Source, Target, Timings, Trace, WriteGuard, Xclbin,
    xclbin,
};

fn buffer<T: Pod>() {
    let _: fn(&Buffer<T>) -> &Device = Buffer::<T>::device;
    let _: fn(&Buffer<T>) -> bool = Buffer::<T>::is_empty;
    let _: fn(&Buffer<T>) -> usize = Buffer::<T>::len;
    let _: fn(Buffer<T>) -> InFlight<T> = Buffer::<T>::lend;
    let _: fn(Buffer<T>, &Slot, &str) -> Result<Buffer<T>> = Buffer::<T>::move_to;
    let _: fn(&Buffer<T>) -> Result<ReadGuard<'_, T>> = Buffer::<T>::read;
    let _: fn(&mut Buffer<T>) -> Result<WriteGuard<'_, T>> = Buffer::<T>::write;
}

fn device() {
    let _: fn() -> Result<Vec<Device>> = Device::all;
    let _: fn(&Device) -> Option<&str> = Device::bdf;
    let _: fn(&Device) -> &str = Device::driver;
    let _: fn(&Device) -> Option<Target> = Device::emulation;
    let _: fn(&Device) -> usize = Device::index;
    let _: fn(&Device) -> DeviceKind = Device::kind;
    let _: fn(&Device) -> &str = Device::name;
    let _: fn(&Device) -> Option<CardStatus> = Device::status;
}

fn devices() {
    let _: fn(&mut Devices, &str, Source) = Devices::add_fallback;
    let _: fn(&mut Devices, &str, &str) = Devices::declare_elementwise;
    let _: fn(&Devices, &str) -> Result<Kernel> = Devices::kernel;
    let _: fn(&mut Devices, &Device, &Xclbin) -> Result<()> = Devices::load;
    let _: fn() -> Devices = Devices::new;
    let _: fn(&Devices, DeviceKind) = Devices::use_only;
}

fn elementwise() {
    let _: fn(Elementwise, usize) -> Elementwise = Elementwise::chunk;
    let _: fn(Elementwise, usize) -> Elementwise = Elementwise::depth;
    let _: fn(Elementwise, Duration) -> Elementwise = Elementwise::timeout;
}

fn elementwise_run<O: Operands>() {
    let _: fn(&Elementwise, O) -> Result<()> = Elementwise::run;
}

fn error() {
    let _: fn(&Error) -> ErrorKind = Error::kind;
}

fn error_new<M: Display>() {
    let _: fn(ErrorKind, M) -> Error = Error::new;
}

fn in_flight<T: Pod>() {
    let _: fn(InFlight<T>) -> Result<Buffer<T>> = InFlight::<T>::wait;
}

fn kernel() {
    let _: fn(&Kernel) -> Vec<Device> = Kernel::devices;
    let _: fn(&Kernel) -> Result<Elementwise> = Kernel::elementwise;
    let _: fn(&Kernel) -> &str = Kernel::name;
    let _: fn(&Kernel) -> Result<Slot> = Kernel::slot;
    let _: fn(&Kernel, &Device) -> Result<Slot> = Kernel::slot_on;
}

fn launch<A>() {
    let _: fn(&Launch<A>) -> bool = Launch::<A>::is_done;
    let _: fn(Launch<A>) -> Result<(A, Timings)> = Launch::<A>::wait;
}

fn manifest() {
    let _: fn(&Manifest) -> Result<Devices> = Manifest::apply;
    let _: fn(&Manifest) -> Result<Devices> = Manifest::attach;
    let _: fn(Manifest, Duration) -> Manifest = Manifest::wait;
}

fn manifest_follow<F: FnMut(Result<()>) + Send + 'static>() {
    let _: fn(&Manifest, F) -> Result<Follower> = Manifest::follow;
}

fn manifest_open<P: AsRef<Path>>() {
    let _: fn(P) -> Result<Manifest> = Manifest::open;
}

fn nd_range() {
    let _: fn(&str, usize) -> NdRange = NdRange::from_argument;
}

fn nd_range_local<I: IntoIterator<Item = usize>>() {
    let _: fn(NdRange, I) -> NdRange = NdRange::local;
}

fn nd_range_new<I: IntoIterator<Item = usize>>() {
    let _: fn(I) -> NdRange = NdRange::new;
}

fn pipeline_new<S: Send, F: FnMut(&mut Slot) -> Result<S>>() {
    let _: fn(&Kernel, F) -> Result<Pipeline<S>> = Pipeline::<S>::new;
}

fn pipeline_run<
    S: Send,
    J: Send,
    R: Send,
    I: IntoIterator<Item = J, IntoIter: Send>,
    W: Fn(&mut Slot, &mut S, &J) -> Result<R> + Sync,
    D: FnMut(R) -> Result<()>,
>() {
    let _: fn(&mut Pipeline<S>, I, W, D) -> Result<()> = Pipeline::<S>::run::<J, R>;
}

fn pipeline_with_depth<S: Send, F: FnMut(&mut Slot) -> Result<S>>() {
    let _: fn(&Kernel, usize, F) -> Result<Pipeline<S>> = Pipeline::<S>::with_depth;
}

fn slot() {
    let _: fn(&Slot) -> Option<&str> = Slot::compute_unit;
    let _: fn(&Slot) -> &Device = Slot::device;
    let _: fn(&mut Slot, NdRange) = Slot::set_range;
    let _: fn(&mut Slot, bool) -> Result<()> = Slot::set_timed;
    let _: fn(&mut Slot, Option<Duration>) = Slot::set_timeout;
}

fn slot_download<T: Pod>() {
    let _: fn(&mut Slot, &mut InFlight<T>) -> Result<Launch<()>> = Slot::download::<T>;
}

fn slot_enqueue<A: QueuedArguments>() {
    let _: fn(&mut Slot, A) -> Result<Launch<()>> = Slot::enqueue;
}

fn slot_input<T: Pod>() {
    let _: fn(&Slot, &str, usize) -> Result<Buffer<T>> = Slot::input::<T>;
}

fn slot_output<T: Pod>() {
    let _: fn(&Slot, &str, usize) -> Result<Buffer<T>> = Slot::output::<T>;
}

fn slot_run<A: Arguments>() {
    let _: fn(&mut Slot, A) -> Result<Timings> = Slot::run;
}

fn slot_start<A: Arguments + 'static>() {
    let _: fn(&mut Slot, A) -> Result<Launch<A>> = Slot::start::<A>;
}

fn source() {
    let _: fn(&str, &str) -> Source = Source::new;
    let _: fn(Source, NdRange) -> Source = Source::range;
}

fn source_open<P: AsRef<Path>>() {
    let _: fn(P) -> Result<Source> = Source::open;
}

fn target() {
    let _: fn() -> Result<Option<Target>> = Target::from_env;
    let _: fn(Target) -> &'static str = Target::name;
}

fn trace_save<P: AsRef<Path>>() {
    let _: fn(&Trace, P) -> Result<()> = Trace::save;
}

fn trace() {
    let _: fn() -> Trace = Trace::start;
}

fn xclbin() {
    let _: fn(&Xclbin) -> &[xclbin::Bank] = Xclbin::banks;
    let _: fn(&Xclbin) -> &[xclbin::Clock] = Xclbin::clocks;
    let _: fn(&str, Vec<u8>) -> Result<Xclbin> = Xclbin::from_bytes;
    let _: fn(&Xclbin, usize) -> &[usize] = Xclbin::group;
    let _: fn(&Xclbin) -> bool = Xclbin::is_signed;
    let _: for<'a> fn(&'a Xclbin, &str) -> Option<&'a xclbin::Kernel> = Xclbin::kernel;
    let _: fn(&Xclbin) -> &[xclbin::Kernel] = Xclbin::kernels;
    let _: fn(&Xclbin) -> &str = Xclbin::name;
    let _: fn(&Xclbin) -> &str = Xclbin::platform;
    let _: fn(&Xclbin, &str) -> Result<Vec<u8>> = Xclbin::read_section;
    let _: fn(&Xclbin) -> &[xclbin::Section] = Xclbin::sections;
    let _: fn(&Xclbin) -> Result<String> = Xclbin::sha256;
    let _: fn(&Xclbin) -> &xclbin::Shell = Xclbin::shell;
    let _: fn(&Xclbin) -> u64 = Xclbin::size;
    let _: fn(&Xclbin) -> Target = Xclbin::target;
    let _: fn(&Xclbin) -> &str = Xclbin::uuid;
}

fn xclbin_open<P: AsRef<Path>>() {
    let _: fn(P) -> Result<Xclbin> = Xclbin::open;
}

fn xclbin_compute_unit() {
    let _: fn(&xclbin::ComputeUnit, usize) -> &[usize] = xclbin::ComputeUnit::banks;
}

fn card_status_fields(value: CardStatus) {
    let _: Option<f64> = value.celsius;
    let _: Vec<Holder> = value.holders;
    let _: Option<Link> = value.link;
    let _: Option<Link> = value.link_max;
    let _: Option<u32> = value.numa_node;
    let _: Option<String> = value.shell;
    let _: Option<String> = value.uuid;
    let _: Option<f64> = value.watts;
}

fn holder_fields(value: Holder) {
    let _: Option<String> = value.command;
    let _: u32 = value.pid;
}

fn link_fields(value: Link) {
    let _: u32 = value.generation;
    let _: u32 = value.lanes;
}

fn timings_fields(value: Timings) {
    let _: Duration = value.compute;
    let _: Duration = value.download;
    let _: Duration = value.total;
    let _: Duration = value.upload;
    let _: Duration = value.wait;
}

fn xclbin_arg_fields(value: xclbin::Arg) {
    let _: usize = value.index;
    let _: xclbin::ArgKind = value.kind;
    let _: String = value.name;
    let _: u64 = value.offset;
    let _: String = value.port;
    let _: u64 = value.size;
    let _: String = value.type_name;
}

fn xclbin_bank_fields(value: xclbin::Bank) {
    let _: u64 = value.base_address;
    let _: &'static str = value.kind;
    let _: u64 = value.size;
    let _: String = value.tag;
    let _: bool = value.used;
}

fn xclbin_clock_fields(value: xclbin::Clock) {
    let _: u32 = value.mhz;
    let _: String = value.name;
}

fn xclbin_compute_unit_fields(value: xclbin::ComputeUnit) {
    let _: Option<u64> = value.base_address;
    let _: &'static str = value.control;
    let _: String = value.name;
}

fn xclbin_kernel_fields(value: xclbin::Kernel) {
    let _: Vec<xclbin::Arg> = value.args;
    let _: Vec<xclbin::ComputeUnit> = value.compute_units;
    let _: String = value.language;
    let _: String = value.name;
}

fn xclbin_section_fields(value: xclbin::Section) {
    let _: String = value.kind;
    let _: u64 = value.offset;
    let _: u64 = value.size;
}

fn xclbin_shell_fields(value: xclbin::Shell) {
    let _: Vec<String> = value.interface_uuids;
    let _: u64 = value.rom_timestamp;
    let _: Option<String> = value.uuid;
}

fn wrapper_fields<T>(by_value: ByValue<T>, out: Out<'_, T>) {
    let _: T = by_value.0;
    let _: &mut [T] = out.0;
}

fn associated_types<T>() {
    use std::ops::{Add, Deref, DerefMut};

    let _: fn(&Follower) -> &Devices = Deref::deref;
    let _: fn(Timings, Timings) -> Timings = Add::add;
    let _: fn(&str) -> std::result::Result<Target, Error> = str::parse;
    let _: fn(Result<T>) -> std::result::Result<T, Error> = |result| result;
    let _: fn(Result<T, u8>) -> std::result::Result<T, u8> = |result| result;
    let _: for<'a> fn(&'a ReadGuard<'_, T>) -> &'a [T] = |guard| Deref::deref(guard);
    let _: for<'a> fn(&'a mut WriteGuard<'_, T>) -> &'a mut [T] = |guard| DerefMut::deref_mut(guard);
}

fn is_argument<A: Argument>() {}
fn is_queued_argument<A: QueuedArgument>() {}
fn is_operand<O: Operand>() {}

fn memory_arguments<T: Pod>() {
    is_argument::<Buffer<T>>();
    is_argument::<&Buffer<T>>();
    is_argument::<&mut Buffer<T>>();
    is_queued_argument::<&InFlight<T>>();
    is_queued_argument::<&mut InFlight<T>>();
    is_queued_argument::<ByValue<T>>();
    is_operand::<&[T]>();
    is_operand::<&mut [T]>();
    is_operand::<Out<'_, T>>();
    is_operand::<ByValue<T>>();
}

/// Each number can be passed to anything, in a tuple of 1 to 32 elements.
fn numbers_and_tuples() {
    fn is_tuple<A: Arguments + QueuedArguments + Operands>() {}

    is_tuple::<(bool, i8, i16, i32, i64, u8, u16, u32, u64, usize, f32, f64)>();
    macro_rules! every_length {
        () => {};
        ($first:ty $(, $rest:ty)*) => {
            is_tuple::<($first, $($rest,)*)>();
            every_length!($($rest),*);
        };
    }
    every_length!(
        u8, u8, u8, u8, u8, u8, u8, u8, u8, u8, u8, u8, u8, u8, u8, u8, u8, u8, u8, u8, u8, u8, u8, u8, u8, u8, u8, u8,
        u8, u8, u8, u8
    );
}

/// Nothing names the error type of these closures. The compiler infers it only while `Error` has no `From` impl.
fn inferred_error_types(slot: &Slot) -> Result<usize> {
    let make = |length| {
        let buffer = slot.input::<u32>("in", length)?;
        Ok(buffer)
    };
    let from_thread = std::thread::spawn(|| Ok(Xclbin::open("k.xclbin")?.kernels().len()));
    Ok(make(4)?.len() + from_thread.join().unwrap()?)
}
