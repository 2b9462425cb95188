//! The event loop of event_loop.cpp, in Rust: each thread has a slot of its own.
//!
//!     cargo run --example event_loop devices.yaml

use std::time::Duration;

use xclhost::{Kernel, Manifest, Result};

const WORDS: usize = 4096;
const THREADS: u32 = 4;
const EVENTS: u32 = 1000;

fn main() -> Result<()> {
    let manifest = std::env::args_os().nth(1).unwrap_or_else(|| "devices.yaml".into());
    let devices = Manifest::open(manifest)?.apply()?;
    let kernel = &devices.kernel("krnl_VectorMult")?;
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..THREADS).map(|first| scope.spawn(move || process(kernel, first))).collect();
        threads.into_iter().try_for_each(|thread| thread.join().expect("a result was wrong"))
    })?;
    println!("{EVENTS} events were right");
    Ok(())
}

/// Runs one thread's share of the events.
fn process(kernel: &Kernel, first: u32) -> Result<()> {
    let mut slot = kernel.slot()?;
    slot.set_timeout(Some(Duration::from_secs(60)));
    let mut in1 = slot.input::<u32>("in1", WORDS)?;
    let mut in2 = slot.input::<u32>("in2", WORDS)?;
    let mut out = slot.output::<u32>("out", WORDS)?;

    for event in (first..EVENTS).step_by(THREADS as usize) {
        in1.write()?.fill(event);
        in2.write()?.fill(7);
        slot.run((&in1, &in2, &mut out, WORDS))?;
        assert!(out.read()?.iter().all(|&product| product == event * 7));
    }
    Ok(())
}
