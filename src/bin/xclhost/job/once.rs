//! A run that is not a batch.

use xclhost::{Kernel, Result};

use super::call::Call;
use super::report::Report;
use super::request::Request;
use super::worker::Worker;

/// Launches the kernel once, and writes the outputs.
pub fn run_once(kernel: &Kernel, call: &Call, request: &Request, report: &mut Report) -> Result<()> {
    let mut slot = kernel.slot()?;
    request.configure(&mut slot);
    let results = Worker::new(&slot, call, 1)?.run(&mut slot, call, 0..1, 1, request.tolerance)?;
    let arrays = call.arrays().filter(|array| array.is_result()).zip(&results.bytes);
    let outputs = arrays.filter_map(|(array, bytes)| {
        Some(xclhost_arrays::Output { spec: array.output.as_ref()?, layout: &array.layout, bytes })
    });
    xclhost_arrays::write_all(outputs)?;
    (report.devices, report.timings, report.is_complete) = (vec![slot.device().clone()], results.timings, true);
    report.add_mismatches(results.mismatches);
    Ok(())
}
