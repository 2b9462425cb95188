//! Runs the same work on many threads at once.

use std::panic::resume_unwind;
use std::sync::RwLock;

use xclhost_base::{Cause, Result};

use super::error::WorkloadError;

/// Gives each of `states` a thread, and starts them together. The results keep their order.
pub fn in_threads<S: Send, R: Send>(
    states: impl IntoIterator<Item = S>,
    work: impl Fn(S) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    // Each thread waits for this lock before it starts. A barrier would wait for ever if one could not be spawned.
    let (gate, work) = (&RwLock::new(()), &work);
    std::thread::scope(|scope| {
        let closed = gate.write();
        let spawn = |state| {
            std::thread::Builder::new().spawn_scoped(scope, move || {
                drop(gate.read());
                work(state)
            })
        };
        let threads = states
            .into_iter()
            .map(spawn)
            .collect::<std::io::Result<Vec<_>>>()
            .map_err(|source| WorkloadError::NoThread { source }.into_error())?;
        drop(closed);
        threads.into_iter().map(|thread| thread.join().unwrap_or_else(|panic| resume_unwind(panic))).collect()
    })
}
