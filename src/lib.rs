//! Runs FPGA kernels on AMD/Xilinx Alveo cards, on emulated cards behind the real XRT, or on a GPU
//! from OpenCL C. The same program serves all three, and needs no `unsafe`.
//!
//! ```
//! # let devices = include!(concat!(env!("CARGO_MANIFEST_DIR"), "/host_tests/fixtures/examples/devices.rs"));
//! let devices = xclhost::Manifest::open("devices.yaml")?.apply()?;
//! let mut slot = devices.kernel("krnl_VectorMult")?.slot()?;
//!
//! let mut a = slot.input::<u32>("in1", 4096)?;
//! let mut b = slot.input::<u32>("in2", 4096)?;
//! let mut out = slot.output::<u32>("out", 4096)?;
//! a.write()?.fill(6);
//! b.write()?.fill(7);
//!
//! slot.run((&a, &b, &mut out, 4096))?;
//! assert_eq!(out.read()?[0], 42);
//! # Ok::<(), xclhost::Error>(())
//! ```
//!
//! A [`Manifest`] says which image each card holds, and applying it gives [`Devices`]. Those find a
//! [`Kernel`] by name. Each thread takes a [`Slot`] of it, which makes [`Buffer`]s and runs the
//! kernel: to the end with [`Slot::run`], or while the host goes on with [`Slot::start`] and
//! [`Slot::enqueue`].
//!
//! A [`Pipeline`] or a [`StagedPipeline`] streams many jobs through every compute unit, and [`Elementwise`] does so
//! for plain slices. [`Xclbin`] reads an image, and [`Device`] describes a card.
//!
//! A [`Plan`] shows what would happen to each card before it is applied, and can undo a change in the [`history`].
//!
//! To use emulated cards, run the program under `xclhost emulate --`. The manual comes with the crate's source:
//! `docs/guides/service.md` is a first program, and `docs/reference/glossary.md` explains the terms.

mod device;
mod manifest;
mod opencl;
mod plan;
mod runtime;

/// The record of changes to real cards, which `xclhost history` prints.
pub mod history {
    pub use crate::device::store::{CardRecord, History, Outcome, Record};
}

/// Reads xclbin files. Nothing here needs XRT or OpenCL, and nothing in a file is ever run.
pub mod xclbin {
    pub use xclhost_xclbin::data_type::{DataType, Field, Form};
    pub use xclhost_xclbin::{Arg, ArgKind, Bank, Clock, ComputeUnit, Kernel, Section, Shell, Xclbin};
}

/// The trait for plain data, which a [`Buffer`]'s elements must be. Derive it with `bytemuck` 1.
pub use bytemuck::Pod;
pub use xclhost_base::{Error, ErrorKind, Result, Target};

pub use self::device::{CardStatus, Device, DriverCard, Holder, Link, Step};
pub use self::manifest::{Follower, Manifest, ManifestEntry, Pinned, PlanMode};
pub use self::opencl::{DeviceKind, needs_new_process};
pub use self::plan::{Applied, Plan};
pub use self::runtime::{
    Argument, Arguments, Buffer, BufferHandles, ByValue, Devices, DynArgument, DynOperand, DynQueued, Elementwise,
    FixedPoint, InFlight, Kernel, Launch, Launcher, NdRange, Number, NumberClass, Operand, Operands, Out, Parameter,
    Pipeline, QueuedArgument, QueuedArguments, ReadGuard, Register, Signature, Slot, SlotHandles, Source,
    StagedPipeline, Timings, Trace, WriteGuard,
};
pub use self::xclbin::Xclbin;

/// Compiles the README's example.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
