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
//! A [`Pipeline`] streams many jobs through every compute unit, and [`Elementwise`] does so for plain
//! slices. [`Xclbin`] reads an image, and [`Device`] describes a card.
//!
//! To use emulated cards, run the program under `xclhost emulate --`.

// What only the command uses is unused in a build of the library alone.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

mod device;
#[cfg(feature = "cli")]
mod doctor;
#[cfg(feature = "cli")]
mod load;
mod manifest;
mod opencl;
mod runtime;

/// Reads xclbin files. Nothing here needs XRT or OpenCL, and nothing in a file is ever run.
pub mod xclbin {
    pub use xclhost_xclbin::data_type::{DataType, Field, Form};
    pub use xclhost_xclbin::{Arg, ArgKind, Bank, Clock, ComputeUnit, Kernel, Section, Shell, Xclbin};
}

/// The trait for plain data, which a [`Buffer`]'s elements must be. Derive it with `bytemuck` 1.
pub use bytemuck::Pod;
pub use xclhost_base::{Error, ErrorKind, Result, Target};

pub use self::device::{CardStatus, Device, Holder, Link};
pub use self::manifest::{Follower, Manifest};
pub use self::opencl::DeviceKind;
pub use self::runtime::{
    Argument, Arguments, Buffer, BufferHandles, ByValue, Devices, DynArgument, Elementwise, InFlight, Kernel, Launch,
    NdRange, Number, NumberClass, Operand, Operands, Out, Parameter, Pipeline, QueuedArgument, QueuedArguments,
    ReadGuard, Signature, Slot, SlotHandles, Source, Timings, Trace, WriteGuard,
};
pub use self::xclbin::Xclbin;

/// What the `xclhost` command is built from. It is not part of the API, and any release may change it.
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod internal {
    pub use crate::device::{
        CARDS_VARIABLE, Change, DriverCard, Rollback, Step, driver_cards, force_reloads, has_real_cards,
        ignore_emulation, no_cards, no_devices, store,
    };
    pub use crate::load::load;
    pub use crate::manifest::{
        Mode, Pinned, Plan, SCHEMA as MANIFEST_SCHEMA, emulated_cards, generate as generate_manifest,
        implied_emulation, pin as pin_manifest,
    };
    pub use crate::opencl::needs_new_process;

    /// The checks of `xclhost doctor`.
    pub mod doctor {
        pub use crate::doctor::*;
    }
}

/// Compiles the README's example.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;
