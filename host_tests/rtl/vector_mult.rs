//! Our own RTL kernel: its results, its cycles, and its waveform.

use std::collections::{BTreeSet, HashMap};

use serde_json::json;

use super::{as_host, build, edited, loaded, multiply, units, vector_mult};
use crate::support::{Finish, Scratch, files_in};

const SEEDS: usize = 50;

#[test]
fn every_size_is_right_under_fifty_seeds_of_back_pressure() {
    needs!(XRT, VERILATOR);
    const SIZES: [u32; 4] = [0, 1, 1025, 65_537];
    // Each launch takes the next seed, and each size has a compute unit of its own.
    let ran = as_host("--back-pressure 40 --seed 1", |scratch| {
        let slot = loaded(scratch, &vector_mult(), "", "[connectivity]\nnk=krnl_VectorMult:4:a.b.c.d");
        let mut random = fastrand::Rng::with_seed(6);
        for (size, unit) in SIZES.into_iter().zip(["a", "b", "c", "d"]) {
            let (mut slot, room) = (slot(&format!("krnl_VectorMult:{{{unit}}}")), size as usize + 40);
            let [mut a, mut b] = ["in1", "in2"].map(|name| slot.input::<u32>(name, room).unwrap());
            let mut out = slot.output::<u32>("out", room).unwrap();
            for seed in 1..=SEEDS {
                for buffer in [&mut a, &mut b, &mut out] {
                    buffer.write().unwrap().fill_with(|| random.u32(..));
                }
                let mut expected = out.read().unwrap().to_vec();
                for ((product, a), b) in
                    expected[..size as usize].iter_mut().zip(&*a.read().unwrap()).zip(&*b.read().unwrap())
                {
                    *product = a.wrapping_mul(*b);
                }
                slot.run((&a, &b, &mut out, size)).unwrap();
                assert!(*out.read().unwrap() == expected[..], "size {size}, seed {seed}");
            }
        }
    });
    let Some((ran, units)) = ran else { return };
    assert!(!ran.exits(0).stderr.contains("warning"));
    for (number, size) in SIZES.into_iter().enumerate() {
        let (unit, port) = (&units[number], &units[number]["ports"][0]);
        assert_eq!((&unit["launches"], &port["bytes_written"]), (&json!(SEEDS), &json!(4 * size as usize * SEEDS)));
        let cycles: BTreeSet<_> =
            unit["launch_cycles"].as_array().unwrap().iter().map(|cycles| cycles.as_u64()).collect();
        assert!(cycles.len() > SEEDS / 2, "the seeds make no difference: {unit}");
        assert_eq!(port["stalled_cycles"] != 0, size > 0, "{unit}");
    }
}

#[test]
fn cycles_follow_the_size_the_latency_and_the_seed() {
    needs!(XRT, VERILATOR);
    let scratch = Scratch::new();
    build(&scratch, &vector_mult(), "", "kernel_frequency=250").finish().exits(0);
    let cycles = |size: u32, options: &str| {
        multiply(&scratch, size, options).exits(0);
        units(&scratch.path("report.json"))[0]["cycles"].as_i64().unwrap()
    };
    // The shell polls every second cycle.
    let assert_near = |found: i64, expected: i64| assert!(found.abs_diff(expected) <= 2, "{found} is not {expected}");
    let (base, slow) = (cycles(16_384, "--memory-latency 10"), cycles(16_384, "--memory-latency 210"));
    assert!((1024 + 2 * 10..1024 + 2 * 10 + 48).contains(&base), "{base}");
    // A beat takes a cycle, and the latency is paid once to read and once to write.
    assert_near(slow - base, 2 * 200);
    assert_near(cycles(65_536, "--memory-latency 10") - base, 4096 - 1024);
    // The kernel requests only 512 beats ahead, so a longer latency is paid once for each 512 beats.
    assert!(cycles(65_536, "--memory-latency 2000") > 8 * 2000);

    let pressed =
        [7, 7, 8].map(|seed| cycles(16_384, &format!("--memory-latency 10 --back-pressure 50 --seed {seed}")));
    assert!(pressed[0] == pressed[1] && pressed[0] != pressed[2] && pressed[0] > base * 3 / 2, "{pressed:?}");

    let ran = multiply(&scratch, 1000, "--memory-latency 100").exits(0).prints(&["vector-mult (cycle-accurate)"]);
    let unit = &units(&scratch.path("report.json"))[0];
    let cycles = unit["cycles"].as_f64().unwrap();
    assert!((unit["seconds"].as_f64().unwrap() * 250e6 - cycles).abs() < 1e-6, "{unit}");
    let port = json!({
        "name": "m_axi_gmem0", "kind": "memory", "bytes_read": 4032, "bytes_written": 4000, "bursts": 8,
        "stalled_cycles": 0, "starved_cycles": 100, "refused_cycles": 0,
    });
    assert_eq!(unit["ports"][0], port);
    ran.says(&[
        &format!("{cycles} cycles in 1 launch, {:.3} us at 250 MHz", cycles / 250.0),
        "m_axi_gmem0  4032      4000",
    ]);
}

#[test]
fn a_broken_multiplier_fails_the_workload() {
    needs!(XRT, VERILATOR);
    let scratch = Scratch::new();
    let broken = edited(&scratch, "vector_mult_lanes.sv", "held_a[lane] * held_b[lane]", "held_a[lane] + held_b[lane]");
    build(&scratch, &broken, "--target hw_emu", "").finish().exits(0);
    multiply(&scratch, 100, "--mode hw_emu").exits(1).prints(&["fail", "out[0]"]);
}

#[test]
fn the_widest_bus_works_too() {
    needs!(XRT, VERILATOR);
    let scratch = Scratch::new();
    let files = edited(&scratch, "vector_mult_pkg.sv", "Lanes = 16", "Lanes = 32");
    let top = scratch.read("rtl/krnl_VectorMult.sv").replace("[511:0]", "[1023:0]");
    let strobes = |top: String, port| top.replace(&format!("[63:0] {port}_wstrb"), &format!("[127:0] {port}_wstrb"));
    scratch.write("rtl/krnl_VectorMult.sv", ["m_axi_gmem0", "m_axi_gmem1"].into_iter().fold(top, strobes));
    build(&scratch, &files, "", "").finish().exits(0);
    multiply(&scratch, 1025, "--back-pressure 30").exits(0).prints(&["pass"]);
    let port = &units(&scratch.path("report.json"))[0]["ports"][0];
    assert_eq!([&port["bytes_read"], &port["bytes_written"]], [33 * 128, 4100]);
}

#[test]
fn gtkwave_reads_the_waveform_on_old_xrt() {
    needs!(XRT, VERILATOR, FST2VCD);
    let scratch = Scratch::new();
    build(&scratch, &vector_mult(), "", "").finish().exits(0);
    multiply(&scratch, 1025, "--waveform waves/k.vcd").exits(2).says(&["k.vcd", "ends in .fst"]);
    multiply(&scratch, 1025, "--waveform waves/k.fst").exits(0).says(&["waveform in waves/k.fst"]);
    assert_eq!(files_in(scratch.path("waves")), [scratch.path("waves/k.fst")]);

    let text = scratch.command("fst2vcd").arg("waves/k.fst").finish().exits(0).prints(&["1ps", "module lanes"]).stdout;
    let code =
        |name: &str| text.lines().find(|line| line.contains(&format!(" {name} "))).unwrap().split(' ').nth(3).unwrap();
    let [clock, valid, ready] = ["ap_clk", "m_axi_gmem0_wvalid", "m_axi_gmem0_wready"].map(code);
    let (mut levels, mut beats) = (HashMap::new(), 0);
    for moment in text.split("\n#").skip(1) {
        let changes = || moment.lines().skip(1).filter_map(|line| line.split_at_checked(1));
        let is_high = |code| levels.get(code) == Some(&"1");
        beats += usize::from(changes().any(|change| change == ("1", clock)) && is_high(valid) && is_high(ready));
        levels.extend(changes().map(|(level, code)| (code, level)));
    }
    assert_eq!(beats, 1025usize.div_ceil(16));
}

#[test]
fn a_waveform_can_be_limited_to_some_cycles_on_old_xrt() {
    needs!(XRT, VERILATOR, FST2VCD);
    let scratch = Scratch::new();
    build(&scratch, &vector_mult(), "", "").finish().exits(0);
    multiply(&scratch, 1025, "--waveform k.fst --waveform-cycles 9..3").exits(2).says(&["in that order"]);
    multiply(&scratch, 1025, "--waveform-cycles 3..9").exits(2).says(&["--waveform <FILE.fst>"]);
    // Each moment of a waveform has its time, and its changes.
    let moments = |options: &str| {
        multiply(&scratch, 1025, &format!("--waveform k.fst {options}")).exits(0);
        let text = scratch.command("fst2vcd").arg("k.fst").finish().exits(0).stdout;
        let moment = |text: &str| (text.lines().next().unwrap().parse::<u64>().unwrap(), text.lines().count());
        text.split("\n#").skip(1).map(moment).collect::<Vec<_>>()
    };
    // Besides the state at power-up, there are two clock edges in each cycle, with no gap.
    let window = moments("--waveform-cycles 100..119");
    assert_eq!(window.len(), 1 + 2 * 20);
    assert!(window[1..].windows(2).all(|pair| pair[1].0 - pair[0].0 == 1667), "{window:?}");
    // The first shows all that changed before the window.
    assert!(window[1].1 > window[3].1, "{window:?}");
}
