//! What the link and the device's memory allow: bare transfers between pinned buffers.

use xclhost_base::Result;

use super::plain::{Command, PlainHost};
use super::rounds::{Bench, seconds};

/// Back to back, so that the cost of starting and waiting counts for little.
pub(super) const REPEATS: usize = 8;

pub(super) struct Limits {
    plain: PlainHost,
    bytes: usize,
}

impl Limits {
    pub fn new(bench: &Bench<'_>, bytes: usize) -> Result<Self> {
        let kernel = bench.devices.kernel("VectorMul")?;
        let buffers = [("src", bytes), ("dst", bytes)];
        let mut plain = PlainHost::new(kernel.slot_on(&bench.device)?, &kernel.signature(), &buffers, &[])?;
        plain.add_queue(kernel.slot_on(&bench.device)?)?;
        Ok(Self { plain, bytes })
    }

    /// The bytes a second of each of `commands`, which run at the same time.
    fn rate(&mut self, commands: &[fn() -> Command<'static>]) -> Result<f64> {
        let repeated = commands.iter().flat_map(|command| (0..REPEATS).map(|_| command()).chain([Command::Alongside]));
        let mut script: Vec<Command<'_>> = repeated.collect();
        script.pop();
        Ok((REPEATS * self.bytes) as f64 / seconds(|| self.plain.run(&mut script))?)
    }

    pub fn up(&mut self) -> Result<f64> {
        self.rate(&[|| Command::Upload(&[0])])
    }

    pub fn down(&mut self) -> Result<f64> {
        self.rate(&[|| Command::Download(1)])
    }

    pub fn both_ways(&mut self) -> Result<f64> {
        self.rate(&[|| Command::Upload(&[0]), || Command::Download(1)])
    }

    /// A copy on the device, counting the bytes read and the bytes written.
    pub fn memory(&mut self) -> Result<f64> {
        Ok(2.0 * self.rate(&[|| Command::Copy { from: 0, to: 1 }])?)
    }
}
