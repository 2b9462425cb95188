//! The library's own cost for a launch, beside the raw calls.

use xclhost::Result;

use crate::bench::events::{KERNEL, WORDS, buffers, plain_hosts, plain_launch};
use crate::bench::rounds::{Bench, Role, Row, Ways, seconds};

/// What one event costs in calls alone, with no filling or checking. It is for XRT's no-op driver,
/// which moves no data.
pub fn launch_cost(bench: &Bench<'_>) -> Result<Row> {
    const EVENTS: usize = 200;
    let kernel = bench.devices.kernel(KERNEL)?;
    let (mut host, mut slot) = (plain_hosts(&kernel, 1, WORDS)?.remove(0), kernel.slot()?);
    let [mut a, mut b, mut out] = buffers(&slot, WORDS)?;
    let micros = |event: &mut dyn FnMut() -> Result<()>| {
        Ok(seconds(|| (0..EVENTS).try_for_each(|_| event()))? * 1e6 / EVENTS as f64)
    };
    let mut ours = || {
        drop((a.write()?, b.write()?));
        slot.run((&a, &b, &mut out, WORDS))?;
        out.read().map(drop)
    };
    let mut ways = Ways::default();
    ways.add(Role::Plain, || micros(&mut || plain_launch(&mut host, WORDS)));
    ways.add(Role::Ours, || micros(&mut ours));
    bench.compare("us", ways)
}
