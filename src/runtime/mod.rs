//! Kernels by name, slots to run them in, and typed buffers.
//!
//! Host memory is safe from the device for two reasons. The types make it a compile error to touch
//! a buffer that work is using. And underneath, each buffer records the work that uses it and waits
//! for that before any access and before it is freed, so forgetting a value cannot undo the first.

mod arguments;
mod binding;
mod buffer;
mod coherence;
mod counts;
mod devices;
mod dynamic;
mod elementwise;
mod guard;
mod handles;
mod in_flight;
mod indexing;
mod kernel;
mod lane;
mod launch;
mod lost_writes;
mod number;
mod parameter;
mod pass;
mod pipeline;
mod range;
mod scalar;
mod signature;
mod slot;
mod source;
mod source_build;
mod storage;
mod submission;
mod timings;
mod trace;
mod type_probe;
mod unit;
mod value;
mod warning;

pub use self::arguments::{Argument, Arguments, ByValue, QueuedArgument, QueuedArguments};
pub use self::buffer::Buffer;
pub use self::devices::Devices;
pub use self::dynamic::DynArgument;
pub use self::elementwise::{Elementwise, Operand, Operands, Out};
pub use self::guard::{ReadGuard, WriteGuard};
pub use self::handles::{BufferHandles, SlotHandles};
pub use self::in_flight::InFlight;
pub use self::kernel::Kernel;
pub use self::launch::Launch;
pub use self::number::{Number, NumberClass};
pub use self::pipeline::Pipeline;
pub(crate) use self::range::Extent;
pub use self::range::NdRange;
pub use self::signature::{Parameter, Signature};
pub use self::slot::Slot;
pub use self::source::Source;
pub use self::timings::Timings;
pub use self::trace::Trace;

/// A launch with no more buffers than this allocates nothing.
type Few<T> = smallvec::SmallVec<[T; 8]>;
