//! How the cost of emulation grows with cards, kernels and wide data, and with fewer cores:
//! `cargo bench --bench growth`. It needs two cores and AMD's `ap_int.h`, and fails if a figure misses its limit.

mod shared;

use std::fs;
use std::path::Path;
use std::process::{Command, ExitCode};

use bytemuck::{cast_slice, cast_slice_mut};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use xclhost::{Device, Devices, Result, Xclbin};

use self::shared::{XCLHOST, judge, median, output};

/// The plain kernel comes first.
const ADDERS: [&str; 3] = ["vec_add_normal_io", "vec_add_tuned", "vec_add_slices"];
const FLOATS: usize = 1 << 24;

/// What a shell line prints.
fn shell(directory: &Path, line: &str) -> String {
    let mut command = Command::new("sh");
    command.args(["-ec", line]).current_dir(directory).env("XCLHOST", XCLHOST).env("ROOT", env!("CARGO_MANIFEST_DIR"));
    output(command.env("THIS", std::env::current_exe().expect("this program is there")))
}

/// The CPU seconds of a shell line and of all that it starts.
fn cpu_seconds(directory: &Path, line: &str) -> f64 {
    let so_far = || {
        let usage = getrusage(UsageWho::RUSAGE_CHILDREN).expect("it cannot fail");
        (usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6
    };
    let before = so_far();
    shell(directory, line);
    so_far() - before
}

/// The median of five ratios, of the figure for `second` over that for `first`, after one run to fill the caches.
fn ratio<T: Copy>(first: T, second: T, figure: impl Fn(T) -> f64) -> f64 {
    figure(first);
    median([(); 5].map(|()| figure(second) / figure(first)))
}

fn many_cards(directory: &Path) -> f64 {
    fs::write(directory.join("events.bin"), [1; 1000 * 16 * 4]).expect("the directory is writable");
    shell(directory, r#""$XCLHOST" build "$ROOT/hw/vector_mult.cpp" -k krnl_VectorMult -o cards.xclbin"#);
    let batch = r#""$XCLHOST" run krnl_VectorMult --xclbin cards.xclbin --batch --json \
        in1=events.bin:u32:1000x16 in2=events.bin:u32:1000x16 size=16 --out out=products.npy"#;
    ratio(3, 30, |cards| cpu_seconds(directory, &format!(r#""$XCLHOST" emulate --cards {cards} -- {batch}"#)))
}

fn many_kernels(directory: &Path) -> f64 {
    for count in [32, 128] {
        let kernel = |number| format!("extern \"C\" void k{number}(const int *in, int *out) {{ *out = *in; }}\n");
        fs::write(directory.join("many.cpp"), (1..=count).map(kernel).collect::<String>()).expect("it is writable");
        shell(directory, &format!(r#""$XCLHOST" build many.cpp $(seq -f '-k k%g' {count}) -o {count}.xclbin"#));
    }
    fs::write(directory.join("one.txt"), "7").expect("the directory is writable");
    ratio(32, 128, |count| {
        cpu_seconds(directory, &format!(r#""$XCLHOST" run k1 --xclbin {count}.xclbin in=one.txt --expect out=one.txt"#))
    })
}

fn stream_on_one_core(directory: &Path) -> f64 {
    const ITEMS: u64 = 1_000_000;
    fs::write(directory.join("link.cfg"), "[connectivity]\nsc=count_1.out:total_1.in\n").expect("it is writable");
    fs::write(directory.join("sum.txt"), ((ITEMS * (ITEMS - 1) / 2) as u32).to_string()).expect("it is writable");
    shell(
        directory,
        r#""$XCLHOST" build "$ROOT/benches/growth/linked.cpp" -k count -k total --config link.cfg -o linked.xclbin"#,
    );
    ratio("0,1", "0", |cores| {
        let run = format!(
            r#"taskset -c {cores} "$XCLHOST" run total --xclbin linked.xclbin n={ITEMS} --expect sum=sum.txt --json"#
        );
        let report: serde_json::Value = serde_json::from_str(&shell(directory, &run)).expect("it prints JSON");
        report["milliseconds"]["run"].as_f64().expect("it is a number")
    })
}

/// The times of the other [`ADDERS`] over that of the first.
fn wide_kernels(directory: &Path) -> Vec<f64> {
    let line = format!(
        r#""$XCLHOST" build "$ROOT"/hw/vec_add.cpp "$ROOT"/hw/vec_add_tuned.cpp "$ROOT"/benches/growth/slices.cpp \
            -k {} -o adders.xclbin >/dev/null
        "$XCLHOST" emulate -- "$THIS" adders"#,
        ADDERS.join(" -k ")
    );
    let seconds: Vec<f64> = shell(directory, &line).split_whitespace().flat_map(str::parse).collect();
    seconds[1..].iter().map(|other| other / seconds[0]).collect()
}

/// Prints the least time that each of the [`ADDERS`] computes for in seven launches, and checks its sums.
fn time_adders() -> Result<()> {
    let mut devices = Devices::new();
    devices.load(&Device::all()?[0], &Xclbin::open("adders.xclbin")?)?;
    for name in ADDERS {
        let mut slot = devices.kernel(name)?.slot()?;
        let [mut a, mut b] = [slot.input_bytes("A", 4 * FLOATS)?, slot.input_bytes("B", 4 * FLOATS)?];
        let mut sum = slot.output_bytes("C", 4 * FLOATS)?;
        let floats = |factor: f32| (0..FLOATS).map(move |i| factor * (i % 1000) as f32);
        for (buffer, factor) in [(&mut a, 1.0), (&mut b, 2.0)] {
            cast_slice_mut(&mut buffer.write()?).iter_mut().zip(floats(factor)).for_each(|(to, value)| *to = value);
        }
        let mut least = f64::INFINITY;
        for _ in 0..7 {
            least = least.min(slot.run((&a, &b, &mut sum, FLOATS))?.compute.as_secs_f64());
        }
        assert!(cast_slice::<u8, f32>(&sum.read()?).iter().copied().eq(floats(3.0)), "{name} is wrong");
        println!("{least}");
    }
    Ok(())
}

fn main() -> Result<ExitCode> {
    if std::env::args().nth(1).is_some_and(|argument| argument == "adders") {
        return time_adders().map(|()| ExitCode::SUCCESS);
    }
    let scratch = tempfile::tempdir().expect("TMPDIR is writable");
    let directory = scratch.path();
    let wide = wide_kernels(directory);
    Ok(judge(&[
        ("1,000 events on 30 cards over 3: CPU time", many_cards(directory), 0.0..3.0),
        ("running one kernel of 128 over one of 32: CPU time", many_kernels(directory), 0.0..4.0),
        ("a stream between kernels on one core over two", stream_on_one_core(directory), 0.0..3.0),
        ("the tuned vec-add over the plain one", wide[0], 0.0..4.0),
        ("the same made of slices of ap_uint<512>", wide[1], 0.0..8.0),
    ]))
}
