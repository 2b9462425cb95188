//! A buffer that queued work may be using.

use bytemuck::Pod;

use super::Buffer;
use crate::error::Result;

/// A buffer that the host has lent to the device, for any number of launches in a row.
///
/// Its contents stay on the device between launches, and the host cannot reach them until it has
/// waited:
///
/// ```no_run
/// # fn f(mut slot: xclhost::Slot) -> xclhost::Result<()> {
/// let mut state = slot.output::<f32>("state", 1024)?.lend();
/// for step in 0..100 {
///     slot.enqueue((&mut state, 1024, step))?;
/// }
/// let state = state.wait()?;
/// println!("{}", state.read()?[0]);
/// # Ok(()) }
/// ```
///
/// ```compile_fail,E0599
/// # fn f(mut slot: xclhost::Slot) -> xclhost::Result<()> {
/// let mut state = slot.output::<f32>("state", 1024)?.lend();
/// slot.enqueue((&mut state, 1024, 0))?;
/// println!("{}", state.read()?[0]);
/// # Ok(()) }
/// ```
///
/// ```compile_fail,E0277
/// # fn f(mut slot: xclhost::Slot) -> xclhost::Result<()> {
/// let mut state = slot.output::<f32>("state", 1024)?;
/// slot.enqueue((&mut state, 1024, 0))?; // it was never lent
/// # Ok(()) }
/// ```
pub struct InFlight<T>(pub(super) Buffer<T>);

impl<T: Pod> InFlight<T> {
    /// Waits for all the work that uses the buffer, downloads it if a kernel has written it since
    /// the last download, and gives it back. It is an error if a launch that wrote it failed.
    pub fn wait(self) -> Result<Buffer<T>> {
        self.0.storage.fetch()?;
        Ok(self.0)
    }
}

impl<T: Pod> std::fmt::Debug for InFlight<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:?}, in flight", self.0)
    }
}
