//! A launch whose kernel works on the host copies of its buffers, so that nothing is transferred before or after it.
//!
//! It is one command in place of several, which on a GPU saves a third of a small launch. It has ended when
//! [`run_zero_copy`] returns, so it needs no event and no record in its buffers (rule 7).

use std::sync::Arc;

use xclhost_base::{About, Result, lock};

use super::bind::{note_writable_inputs, set_arguments};
use super::coherence::Access;
use super::queue::{KernelQueue, Objects};
use super::value::{BufferArgument, Value};
use super::wait::Submission;
use crate::opencl::{Grid, Memory};
use crate::runtime::inline_vec::InlineVec;
use crate::runtime::parameter::Parameter;

/// Runs the launch to its end and returns true, or else does nothing and returns false: the usual way must then be
/// taken. `values` should have passed `check::launch`.
pub(in crate::runtime) fn run_zero_copy(queue: &Arc<KernelQueue>, values: &[Value<'_>], grid: &Grid) -> Result<bool> {
    let unit = &queue.unit;
    // With no event there are no timings, and the wait cannot be limited.
    if queue.is_timed || queue.timeout().is_some() || queue.is_stuck() || queue.lost.get().is_some() {
        return Ok(false);
    }
    let mut objects = lock(&queue.objects);
    let Objects { arguments, commands, .. } = queue.if_open(&mut objects).map_err(|e| e.about(unit))?;
    let mut on_host = InlineVec::new();
    for (parameter, value) in unit.parameters.iter().zip(values) {
        let Some(is_on_host) = value.buffer().map_or(Some(false), |buffer| uses_host_copy(parameter, buffer)) else {
            return Ok(false);
        };
        on_host.push(is_on_host);
    }
    if !on_host.contains(&true) || grid.global.contains(&0) {
        return Ok(false);
    }
    set_arguments(queue, arguments, values, |position| on_host[position]).map_err(|e| e.about(unit))?;
    note_writable_inputs(queue, values);
    let kernel = arguments.kernel(unit).map_err(|e| e.about(unit))?;
    // SAFETY: every argument is set, and the buffers stay borrowed until the kernel has ended or is recorded (rule 7).
    if unsafe { commands.launch_unobserved(kernel, grid, None) }.is_err() {
        // The usual way meets the same refusal, and notes it in the buffers.
        return Ok(false);
    }
    if let Err(cause) = commands.finish() {
        let buffers = values.iter().filter_map(Value::buffer);
        let mut unfinished = Submission::new(queue).expect("only watching an emulated card can fail");
        unfinished.runs_kernel = true;
        unfinished.set_lost(cause.about(unit));
        let unfinished = Arc::new(unfinished);
        buffers.for_each(|buffer| buffer.storage.state().record(&unfinished, buffer.access, buffer.part, false));
        return unfinished.wait().map(|_| true);
    }
    for (value, _) in values.iter().zip(on_host.iter()).filter(|(_, is_on_host)| **is_on_host) {
        let Some(buffer) = value.buffer() else { continue };
        let mut state = buffer.storage.state();
        if buffer.access != Access::Read {
            state.note_results_on_host();
        }
        state.was_bypassed = true;
    }
    Ok(true)
}

/// Whether the kernel is to use the buffer's host copy or the device's, or `None` if it can use neither as it is.
fn uses_host_copy(parameter: &Parameter, buffer: BufferArgument<'_>) -> Option<bool> {
    let mut state = buffer.storage.state();
    if !state.is_settled() {
        return None;
    }
    let may_use_host_copy = match buffer.access {
        Access::Read if !state.needs_upload(buffer.part) => return Some(false),
        // The host may be reading it meanwhile.
        Access::Read => parameter.is_const,
        Access::WriteAndDownload => true,
        Access::Write => false,
    };
    let has_host_copy = !state.device_is_newer && state.memory.as_ref().is_some_and(Memory::is_zero_copy);
    (may_use_host_copy && has_host_copy && !state.is_exposed).then_some(true)
}
