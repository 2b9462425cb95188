//! What it costs to count estimated cycles: `cargo bench --bench estimates`. It fails if a figure misses its limit.
//!
//! Each figure is the time of `xclhost run` on an image for `hw_emu`, which counts them, over that on one for `sw_emu`.

mod shared;

use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::time::Instant;

use self::shared::{XCLHOST, judge, median, output};

const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/emulator/timed.cpp");
const TARGETS: [&str; 2] = ["hw_emu", "sw_emu"];
/// Each kernel, with a count that makes it run for a few tenths of a second.
const KERNELS: [(&str, &str, u32); 4] = [
    ("a long, simple loop", "long_loop", 300_000_000),
    ("a 3 by 3 convolution", "convolution", 400),
    ("four stages of a 16-tap filter", "filters", 4_000_000),
    ("four stages that only pass items on", "relays", 8_000_000),
];

fn seconds(directory: &Path, target: &str, kernel: &str, count: u32) -> f64 {
    let line = format!("run {kernel} --xclbin {target}.xclbin --out out=out.txt:i32:1 n={count}");
    let started = Instant::now();
    let ran = Command::new(XCLHOST)
        .args(line.split(' '))
        .current_dir(directory)
        .stdout(Stdio::null())
        .output()
        .expect("xclhost starts");
    let said = String::from_utf8_lossy(&ran.stderr);
    assert!(ran.status.success() && said.contains("an estimated") == (target == "hw_emu"), "{said}");
    started.elapsed().as_secs_f64()
}

fn main() -> ExitCode {
    let scratch = tempfile::tempdir().expect("TMPDIR is writable");
    for target in TARGETS {
        let mut build = Command::new(XCLHOST);
        build.args(["build", SOURCE, "--target", target, "-o", &format!("{target}.xclbin")]).current_dir(&scratch);
        output(build.args(KERNELS.iter().flat_map(|kernel| ["--kernel", kernel.1])));
    }
    judge(&KERNELS.map(|(title, kernel, count)| {
        let pair = |_| {
            let [counted, plain] = TARGETS.map(|target| seconds(scratch.path(), target, kernel, count));
            counted / plain
        };
        (title, median([0; 5].map(pair)), 0.0..1.5)
    }))
}
