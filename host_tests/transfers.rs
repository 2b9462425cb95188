//! Buffers and transfers through XRT, in both modes, whichever mode the supervisor began in.

use crate::projects::{compile_host, xclhost};
use crate::support::{Finish, Finished, Scratch, source};

const MODES: [&str; 2] = ["sw_emu", "hw_emu"];

/// Has `./host`, and an image that is named after each mode.
fn with_host(fixture: &str) -> Scratch {
    let scratch = Scratch::new();
    compile_host(&scratch, &source("host_tests/fixtures").join(fixture), "-lxrt_coreutil -lOpenCL");
    for mode in MODES {
        scratch.image(mode, &format!("--target {mode}"), "");
    }
    scratch
}

/// In the script, `host MODE SCENARIO ...` runs the host in that mode, on that mode's image.
fn run(scratch: &Scratch, options: &str, script: &str) -> Finished {
    let host = "host() { mode=$1 scenario=$2; shift 2; XCL_EMULATION_MODE=$mode ./host $scenario $mode \"$@\"; }";
    xclhost(scratch, &format!("emulate {options} -- sh -ec")).arg(format!("{host}\n{script}")).finish()
}

#[test]
fn random_transfers_give_what_arrays_give_in_each_mode_in_turn() {
    needs!(XRT, HEADERS, VERILATOR);
    let scratch = with_host("transfers.cpp");
    for (api, first_mode, script) in [
        ("native", "sw_emu", "host hw_emu native 1; host sw_emu native 2"),
        ("opencl", "hw_emu", "host sw_emu opencl 3; host hw_emu opencl 4"),
    ] {
        let ran = run(&scratch, &format!("--mode {first_mode}"), script).exits(0);
        assert_eq!(ran.stdout.matches("words agree").count(), 2, "{api}: {}", ran.stdout);
        assert!(!ran.stderr.contains("xclhost: warning"), "{api}: {}", ran.stderr);
        ran.says(&["functional models, not cycle-accurate: add_1"]);
    }
    // XRT's C functions need the same repair of copies between cards as its C++ ones.
    run(&scratch, "--cards 2", "host hw_emu c 5").exits(0).prints(&["words agree"]);
    assert!(!scratch.path("emulation_debug.log").exists());
}

#[test]
fn buffers_keep_their_data_or_the_user_is_told() {
    needs!(XRT, HEADERS, VERILATOR);
    let scratch = with_host("buffers.cpp");
    for (mode, other) in [("sw_emu", "hw_emu"), ("hw_emu", "sw_emu")] {
        let kinds = [
            "device-only 206\n",
            "imported 2014\n",
            "mapped 1008\n",
            "to peer 4008\n",
            "from peer 2012\n",
            "across 2002 2042\n",
        ];
        let ran =
            run(&scratch, &format!("--cards 2 --mode {other}"), &format!("host {mode} kinds; host {mode} overrun"));
        ran.exits(1).prints(&kinds).says(&["`a[10]` is at byte offset 40", "reported success"]);
    }

    run(&scratch, "", "host sw_emu early").exits(0).prints(&["kept 42"]);
    run(&scratch, "", "host hw_emu early").exits(7).says(&["a buffer of 4 KiB", "load the xclbin first"]);
    let lost = "buffers made before this load have lost their memory";
    let ran = run(&scratch, "", "host hw_emu reload").exits(0);
    let (before, after) = ran.stderr.split_once("third load").unwrap();
    assert!(!before.contains(lost) && after.contains(lost), "{}", ran.stderr);

    // Vitis's simulator could keep such a buffer, so it is not refused where there is a Vitis.
    scratch.script("Vitis/bin/v++", "exit 1");
    let mut with_vitis = xclhost(&scratch, "emulate --mode hw_emu -- ./host early hw_emu");
    with_vitis.env("XILINX_VITIS", scratch.path("Vitis")).finish().says(&[lost]);
}

#[test]
fn a_lack_of_memory_is_reported_with_the_size_and_the_cause() {
    needs!(XRT, HEADERS, VERILATOR);
    let scratch = with_host("buffers.cpp");
    for mode in MODES {
        let hold = |limit: &str, buffers: &str| run(&scratch, "", &format!("{limit}\nhost {mode} hold {buffers}"));
        hold("", "6144 3").exits(7).says(&["a buffer of 6 GiB", "its bank is too small, is full"]);
        hold("ulimit -v 4194304", "5120 1").exits(7).says(&["a buffer of 5 GiB", "`ulimit -v`"]);
    }
    // These are faults of the card, so the run fails whatever the host makes of them.
    for (limit, buffers, words) in [
        ("-v 1500000", "1 1", ["`ulimit -v` gives each process 1500000 KiB", "needs 1600 MiB"]),
        ("-v 4194304", "2600 1", ["cannot map the 2600 MiB buffer", "exceed the 2496 MiB that `ulimit -v` leaves"]),
        ("-f 204800", "300 1", ["cannot make a buffer of 300 MiB", "`ulimit -f`"]),
    ] {
        run(&scratch, "", &format!("ulimit {limit}; host sw_emu hold {buffers} || true")).exits(1).says(&words);
    }
    run(&scratch, "", "ulimit -v 4194304; host sw_emu hold 1024 1").exits(0).prints(&["held"]);
}
