//! What simulating our RTL kernel costs: `cargo bench --bench rtl`. It fails if a figure misses its limit.

mod shared;

use std::fs;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::time::Instant;

use self::shared::{XCLHOST, judge, median, output};

const RTL: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/hw/rtl/vector_mult");
/// The kernel is busy in every cycle, and a launch takes about half a million.
const SIZE: u32 = 1 << 23;

/// The seconds that a shell line takes, with a cache in `directory`.
fn timed(directory: &Path, line: &str) -> f64 {
    let mut command = Command::new("sh");
    command.args(["-ec", line]).current_dir(directory).env("XDG_CACHE_HOME", directory.join("cache"));
    let started = Instant::now();
    output(command.env("XCLHOST", XCLHOST).env("RTL", RTL));
    started.elapsed().as_secs_f64()
}

/// The whole command is timed, with XRT's start and the transfers.
fn cycles_a_second(directory: &Path, variables: &str) -> f64 {
    let run = format!(
        r#"XCLHOST_REPORT=report.json {variables} "$XCLHOST" run krnl_VectorMult --xclbin k.xclbin \
           in1=words.bin:u32:{SIZE} in2=words.bin:u32:{SIZE} size={SIZE} --out out=out.bin 2>report.txt || {{ cat report.txt >&2; exit 1; }}"#
    );
    let words: Vec<u8> = (0..SIZE).flat_map(|word| word.wrapping_mul(0x9e37_79b9).to_le_bytes()).collect();
    fs::write(directory.join("words.bin"), words).expect("the directory is writable");
    median([(); 3].map(|()| {
        let seconds = timed(directory, &run);
        let report = fs::read(directory.join("report.json")).expect("the run wrote a report");
        let report: serde_json::Value = serde_json::from_slice(&report).expect("it is JSON");
        report["units"][0]["cycles"].as_f64().expect("the kernel was simulated") / seconds
    }))
}

fn main() -> ExitCode {
    let scratch = tempfile::tempdir().expect("TMPDIR is writable");
    let (directory, build) = (scratch.path(), r#""$XCLHOST" build rtl/* --target hw_emu -o k.xclbin"#);
    let building = |line: &str| median([(); 3].map(|()| timed(directory, line)));
    let cold = building(&format!(r#"rm -rf cache rtl; cp -r "$RTL" rtl; {build}"#));
    let speed = cycles_a_second(directory, "");
    let recording = cycles_a_second(directory, "XCLHOST_WAVEFORM=k.fst");
    let window = cycles_a_second(directory, "XCLHOST_WAVEFORM=k.fst XCLHOST_WAVEFORM_CYCLES=100000..110000");
    let unchanged = building(build);
    let edited = building(&format!("sed -i 's/product <= /product <= 1 + /' rtl/*_lanes.sv; {build}"));
    let figures = [
        ("build with an empty cache (s)", cold, 0.0..30.0),
        ("build after an edit (s)", edited, 0.0..30.0),
        ("build when nothing has changed (s)", unchanged, 0.0..30.0),
        ("cycles a second", speed, 500_000.0..f64::INFINITY),
        ("the time with a waveform over that without", speed / recording, 0.0..8.0),
        ("the same with a waveform of 10,000 cycles", speed / window, 0.0..8.0),
    ];
    judge(&figures)
}
