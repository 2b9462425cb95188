//! What the library and batches cost on XRT: `cargo bench --bench host`. It fails if a figure misses its limit.

// The command's own benchmarks and workloads, of which this uses a part.
#[allow(unused)]
#[path = "../src/bin/xclhost/bench/mod.rs"]
mod bench;
#[path = "host/launch_cost.rs"]
mod launch_cost;
mod shared;
#[allow(unused)]
#[path = "../src/bin/xclhost/workloads/mod.rs"]
mod workloads;

use std::fs;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::time::Instant;

use nix::sys::resource::{UsageWho, getrusage};
use serde_json::Value;
use xclhost::{Device, Devices, Pipeline, Result, Xclbin};

use self::bench::Bench;
use self::launch_cost::launch_cost;
use self::shared::{XCLHOST, judge, median, output};

const KERNEL: &str = "krnl_VectorMult";
const WORDS: usize = 4096;
const EVENTS: usize = 3000;
/// Where an xclbin says what it was built for. 0 is a card.
const MODE_BYTE: usize = 332;

fn loaded(image: &str) -> Result<Devices> {
    let mut devices = Devices::new();
    devices.load(&Device::all()?[0], &Xclbin::open(image)?).map(|_| devices)
}

fn stream(jobs: usize) -> Result<f64> {
    let kernel = loaded("k.xclbin")?.kernel(KERNEL)?;
    let mut pipeline = Pipeline::new(&kernel, |slot| {
        Ok((slot.input::<u32>("in1", WORDS)?, slot.input::<u32>("in2", WORDS)?, slot.output::<u32>("out", WORDS)?))
    })?;
    let (started, mut squares) = (Instant::now(), (0..jobs as u32).map(|job| vec![job * job; WORDS]));
    let square = |slot: &mut xclhost::Slot, (a, b, out): &mut (_, _, _), &job: &u32| {
        for input in [&mut *a, &mut *b] {
            xclhost::Buffer::write(input)?.fill(job);
        }
        slot.run((&*a, &*b, &mut *out, WORDS))?;
        Ok(xclhost::Buffer::<u32>::read(out)?.to_vec())
    };
    pipeline.run(0..jobs as u32, square, |result| {
        assert!(Some(result) == squares.next());
        Ok(())
    })?;
    Ok(started.elapsed().as_secs_f64())
}

fn batch(events: usize) -> f64 {
    let input = |name: &str| format!("{name}={events}.bin:u32:{events}x{WORDS}");
    let mut run = Command::new(XCLHOST);
    run.args(["run", KERNEL, "--xclbin", "k.xclbin", "--batch", "--json", "--out", "out=out.npy"]);
    json(run.args([input("in1"), input("in2"), format!("size={WORDS}")]))["seconds"].as_f64().expect("it is a number")
}

fn json(command: &mut Command) -> Value {
    serde_json::from_str(&output(command)).expect("it prints JSON")
}

/// One measurement, in a process of its own. It prints its figure and the peak of resident memory.
fn measure(what: &str, size: usize) -> Result<()> {
    let (figure, who) = match what {
        "pipeline" => (stream(size)?, UsageWho::RUSAGE_SELF),
        "batch" => (batch(size), UsageWho::RUSAGE_CHILDREN),
        _ => (1.0 / launch_cost(&Bench::new(&mut loaded("hw.xclbin")?, size)?)?.speedup, UsageWho::RUSAGE_SELF),
    };
    println!("[{figure}, {}]", getrusage(who).expect("it cannot fail").max_rss());
    Ok(())
}

fn apart(wrapper: &[&str], what: &str, size: usize) -> [f64; 2] {
    let this = std::env::current_exe().expect("this program is there");
    let figures = json(Command::new("env").args(wrapper).arg(this).args(["measure", what, &size.to_string()]));
    [0, 1].map(|which| figures[which].as_f64().expect("it is a number"))
}

/// The time and the memory at ten times the size, over those at the usual size.
fn growth(what: &str) -> [f64; 2] {
    let rounds = [0; 5].map(|_| [EVENTS, 10 * EVENTS].map(|size| apart(&[XCLHOST, "emulate", "--"], what, size)));
    [0, 1].map(|which| median(rounds.map(|[usual, large]| large[which] / usual[which])))
}

/// The events a second of `vector-mult-256-words` on this many emulated cards, and that over the plain host's.
fn coalesced(cards: &str) -> [f64; 2] {
    let mut bench = Command::new(XCLHOST);
    bench.args([
        "emulate",
        "--cards",
        cards,
        "--",
        XCLHOST,
        "bench",
        "vector-mult-256-words",
        "--device",
        "card",
        "--json",
    ]);
    let report = json(&mut bench);
    ["value", "speedup"].map(|key| report["results"][0][key].as_f64().expect("it is a number"))
}

fn prepare(directory: &Path) -> std::io::Result<()> {
    std::env::set_current_dir(directory)?;
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/hw/vector_mult.cpp");
    output(Command::new(XCLHOST).args(["build", source, "--kernel", KERNEL, "-o", "k.xclbin"]));
    let mut image = fs::read("k.xclbin")?;
    image[MODE_BYTE] = 0;
    fs::write("hw.xclbin", image)?;
    // Sparse, and all zeros.
    let input = |events: usize| fs::File::create(format!("{events}.bin"))?.set_len((4 * WORDS * events) as u64);
    [EVENTS, 10 * EVENTS].into_iter().try_for_each(input)
}

fn main() -> Result<ExitCode> {
    if let [_, "measure", what, size] =
        std::env::args().collect::<Vec<_>>().iter().map(String::as_str).collect::<Vec<_>>()[..]
    {
        return measure(what, size.parse().expect("it is a number")).map(|()| ExitCode::SUCCESS);
    }
    let scratch = tempfile::tempdir().expect("TMPDIR is writable");
    prepare(scratch.path()).expect("the directory is writable");

    let [cost, _] = apart(&["XCL_EMULATION_MODE=noop"], "launch", 101);
    let pairs = [0; 5].map(|_| ["1", "2"].map(coalesced));
    let over_plain = [0, 1].map(|cards| median(pairs.map(|pair| pair[cards][1])));
    let second_card = median(pairs.map(|[one, two]| two[0] / one[0]));
    let ([pipeline_time, pipeline_memory], [batch_time, batch_memory]) = (growth("pipeline"), growth("batch"));
    Ok(judge(&[
        ("an event over the raw calls, on the no-op driver", cost, 0.0..1.05),
        ("coalesced 256-word events over plain, on an emulated card", over_plain[0], 10.0..f64::INFINITY),
        ("the same on two", over_plain[1], 10.0..f64::INFINITY),
        ("those events on two emulated cards over one", second_card, 0.9..f64::INFINITY),
        ("a pipeline at ten times the size: time", pipeline_time, 0.0..12.0),
        ("a pipeline at ten times the size: memory", pipeline_memory, 0.0..1.05),
        ("a batch at ten times the size: time", batch_time, 0.0..12.0),
        ("a batch at ten times the size: memory", batch_memory, 0.0..1.05),
    ]))
}
