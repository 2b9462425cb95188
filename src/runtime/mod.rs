//! Runs kernels: finds them by name, makes slots and buffers for them, and launches them. It uses `device` and
//! `opencl`, and knows nothing of manifests.
//!
//! Start at [`Slot::run`]. The arguments of a launch travel one way, through four files:
//!
//! 1. `check.rs` compares them with the kernel's parameters.
//! 2. `memory/bind.rs` sets them on the kernel object, and locks the buffers.
//! 3. `memory/submit.rs` enqueues the uploads, the kernel and the downloads.
//! 4. `memory/wait.rs` waits for those, and reports how they ended.
//!
//! The types of [`Buffer`], [`InFlight`] and [`Launch`] make it a compile error to touch a buffer that work is using.
//! Memory safety does not depend on that, but only on [`memory`], which has all the `unsafe` code and states its rules.

mod alarm;
mod arguments;
mod buffer;
mod buffer_info;
mod check;
mod devices;
mod dynamic;
mod dynamic_queued;
mod elementwise;
mod error;
mod faults;
mod fixed_point;
mod floats;
mod handles;
mod in_flight;
mod indexing;
mod inline_vec;
mod kernel;
mod launch;
mod memory;
mod number;
mod overruns;
mod parameter;
mod pipeline;
mod range;
mod registers;
mod scalar;
mod signal;
mod signature;
mod slot;
mod source;
mod source_build;
mod timings;
mod trace;
mod tuner;
mod type_probe;
mod unit;
mod warning;

pub use self::arguments::{Argument, Arguments, ByValue, QueuedArgument, QueuedArguments};
pub use self::buffer::Buffer;
pub use self::devices::Devices;
pub use self::dynamic::DynArgument;
pub use self::dynamic_queued::DynQueued;
pub use self::elementwise::{DynOperand, Elementwise, Operand, Operands, Out};
pub use self::fixed_point::FixedPoint;
pub use self::handles::{BufferHandles, SlotHandles};
pub use self::in_flight::InFlight;
pub use self::kernel::Kernel;
pub use self::launch::Launch;
pub use self::memory::{ReadGuard, WriteGuard};
pub use self::number::{Number, NumberClass};
pub use self::pipeline::{Launcher, Pipeline, StagedPipeline};
pub(crate) use self::range::Extent;
pub use self::range::NdRange;
pub use self::registers::Register;
pub use self::signature::{Parameter, Signature};
pub use self::slot::Slot;
pub use self::source::Source;
pub use self::timings::Timings;
pub use self::trace::Trace;
