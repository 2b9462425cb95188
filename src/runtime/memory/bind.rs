//! The second step of a launch: setting the kernel object's arguments, and locking its buffers.

use std::sync::Arc;

use xclhost_base::{About, Result, lock};

use super::coherence::{Access, Part};
use super::kernel_arguments::KernelArguments;
use super::queue::KernelQueue;
use super::submit::{BoundLaunch, LockedBuffer};
use super::value::Value;
use crate::runtime::inline_vec::InlineVec;

/// Makes `values` the arguments of the queue's kernel. They should have passed `check::launch`: this panics if their
/// number is wrong, or if a scalar stands for a buffer.
pub(in crate::runtime) fn bind<'a>(queue: &'a Arc<KernelQueue>, values: &[Value<'a>]) -> Result<BoundLaunch<'a>> {
    let unit = &queue.unit;
    let mut objects = lock(&queue.objects);
    let arguments = &mut queue.if_open(&mut objects).map_err(|e| e.about(unit))?.arguments;
    set_arguments(queue, arguments, values, |_| false).map_err(|e| e.about(unit))?;
    if unit.is_emulated() {
        note_readers(queue, values);
    }
    if !unit.is_on_card() {
        note_writable_inputs(queue, values);
    }
    // Threads may share inputs, so every launch locks its buffers in the same order, and each only once.
    let mut buffers: InlineVec<_> = values.iter().filter_map(Value::buffer).collect();
    buffers.sort_unstable_by_key(|buffer| buffer.storage.id);
    // A buffer can be given twice only if it is shared, and then both uses are reads of the whole.
    buffers.dedup_by_key(|buffer| buffer.storage.id);
    let locked = buffers.into_iter().map(|buffer| LockedBuffer::new(&buffer.storage.state, buffer.access, buffer.part));
    Ok(BoundLaunch { buffers: locked.collect(), objects, queue })
}

/// `is_on_host` says, by position, which buffers are passed as their host copies.
pub(super) fn set_arguments(
    queue: &Arc<KernelQueue>,
    arguments: &mut KernelArguments,
    values: &[Value<'_>],
    is_on_host: impl Fn(usize) -> bool,
) -> Result<()> {
    let unit = &queue.unit;
    // An argument that was left out would keep its last value, which may be a buffer that has been freed.
    assert_eq!(values.len(), unit.parameters.len());
    for (position, (parameter, value)) in unit.parameters.iter().zip(values).enumerate() {
        let set = match *value {
            Value::Scalar(scalar) => arguments.set_scalar(unit, position, &parameter.encode(scalar)),
            Value::Bytes(bytes, _) => arguments.set_scalar(unit, position, bytes),
            Value::Buffer(buffer) if is_on_host(position) => {
                arguments.set_buffer(unit, position, buffer.storage.host_copy_id, |kernel| {
                    buffer.storage.set_host_copy_as_argument(unit, kernel, parameter.index)
                })
            }
            Value::Buffer(buffer) => arguments.set_buffer(unit, position, buffer.storage.id, |kernel| {
                buffer.storage.set_as_argument(queue, kernel, parameter.index)
            }),
        };
        set.map_err(|e| e.about(format_args!("`{}` ({})", parameter.name, parameter.type_name)))?;
    }
    Ok(())
}

/// What a kernel writes to an input stays on the device, where later launches must find it.
pub(super) fn note_writable_inputs(queue: &KernelQueue, values: &[Value<'_>]) {
    for (parameter, value) in queue.unit.parameters.iter().zip(values) {
        if let Value::Buffer(buffer) = value
            && buffer.access == Access::Read
            && !parameter.is_const
        {
            buffer.storage.state().is_exposed = true;
        }
    }
}

/// Tells each input which argument it is, so that a lost write can be blamed on that.
fn note_readers(queue: &KernelQueue, values: &[Value<'_>]) {
    for (position, value) in values.iter().enumerate() {
        if let Value::Buffer(buffer) = value
            && buffer.access == Access::Read
        {
            let size = match buffer.part {
                Part::Whole => buffer.storage.info.size,
                Part::Front(size) => size,
                Part::Range { .. } | Part::Array { .. } => continue,
            };
            buffer.storage.state().note_reader(&queue.unit, position, size);
        }
    }
}
