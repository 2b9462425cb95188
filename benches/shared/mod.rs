//! What the benchmarks share.

use std::ops::Range;
use std::process::{Command, ExitCode, Stdio};

pub const XCLHOST: &str = env!("CARGO_BIN_EXE_xclhost");

/// What a command that succeeds prints.
pub fn output(command: &mut Command) -> String {
    let output = command.stderr(Stdio::inherit()).output().expect("the command starts");
    assert!(output.status.success(), "{command:?} failed");
    String::from_utf8_lossy(&output.stdout).into_owned()
}

pub fn median<const N: usize>(mut samples: [f64; N]) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[N / 2]
}

/// Prints each figure with its limits, and fails if one is outside them.
pub fn judge(figures: &[(&str, f64, Range<f64>)]) -> ExitCode {
    for (name, value, limits) in figures {
        println!("{name:<54}{value:>12.3}  {} {limits:?}", if limits.contains(value) { "within" } else { "OUTSIDE" });
    }
    ExitCode::from(u8::from(figures.iter().any(|(_, value, limits)| !limits.contains(value))))
}
