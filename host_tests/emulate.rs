//! `xclhost emulate`: what it passes on, and what it leaves behind.

use std::fs;
use std::path::Path;
use std::process::Command;

use xclhost::ErrorKind;

use crate::support::{self, Finish, Scratch, XCLHOST, assert_refused, eventually, files_in, is_running, loaded};

const VITIS_MODEL: &str = "vitis/data/emulation/unified/cpu_em/generic_pcie/model/genericpciemodel";

/// Makes `ours.xclbin`, and `theirs.xclbin`, which lacks our mark.
fn images_of_ours_and_of_vitis(scratch: &Scratch) {
    let ours = fs::read(scratch.image("ours.xclbin", "", "")).unwrap();
    let mark = ours.windows(13).position(|window| window == b"xclhostFormat").unwrap();
    scratch.write("theirs.xclbin", [&ours[..mark], b"someAttribute", &ours[mark + 13..]].concat());
}

fn shell(scratch: &Scratch, options: &str, script: &str) -> Command {
    let mut command = scratch.xclhost(&format!("emulate {options} -- sh -c"));
    command.arg(script).env("XCLHOST", XCLHOST);
    command
}

#[test]
fn the_command_gets_the_cards_asked_for_and_keeps_its_status() {
    needs!(XRT);
    let scratch = Scratch::new();
    let listed =
        shell(&scratch, "--cards 3 --platform u50", "$XCLHOST devices --json; exit 42").finish().exits(42).json();
    let cards: Vec<_> = listed["devices"].as_array().unwrap().iter().filter(|found| found["kind"] == "card").collect();
    assert_eq!(cards.len(), 3);
    assert!(cards.iter().all(|card| card["emulation"] == "sw_emu" && card["name"].to_string().contains("u50")));
    scratch.xclhost("emulate -- absent-program").finish().exits(2).says(&["cannot run `absent-program`"]);
}

#[test]
fn a_signal_to_the_commands_whole_group_reaches_nobody_else() {
    needs!(XRT);
    let scratch = Scratch::new();
    let script = "$0 emulate -- sh -c 'kill -SEGV 0'; echo survived with $?";
    let ran = scratch.command("sh").args(["-c", script, XCLHOST]).finish();
    ran.exits(0).prints(&["survived with 139"]).says(&["ended by SIGSEGV"]);
}

#[test]
fn an_interrupted_command_ends_us_by_that_signal_even_in_a_background_job() {
    needs!(XRT);
    let line =
        ["--ignore-signal=INT", XCLHOST, "emulate", "--", "env", "--default-signal=INT", "sh", "-c", "kill -INT $$"];
    Scratch::new().command("env").args(line).finish().exits(-2);
}

#[test]
fn no_file_and_no_process_is_left() {
    needs!(XRT);
    let scratch = Scratch::new();
    let user = format!("xclhost-test-user-{}", std::process::id());
    let script = "setsid sleep 1000 & echo $! > stray; $XCLHOST validate vec-scale --size 100";
    shell(&scratch, "--cards 2", script).env("USER", &user).finish().exits(0).prints(&["1 passed"]);
    assert!(!is_running(&scratch.read("stray")));
    assert!(!Path::new("/tmp").join(user).exists());
    assert_eq!(files_in(scratch.path("tmp")).len(), 0);
    assert!(!Path::new(XCLHOST).with_file_name(".run").exists() && !scratch.path(".run").exists());
}

#[test]
fn the_next_run_clears_what_a_killed_one_left() {
    needs!(XRT);
    let scratch = Scratch::new();
    let mut killed = shell(&scratch, "", "echo $$ > draft; mv draft pid; exec sleep 1000").spawn().unwrap();
    eventually("the command starts", || scratch.path("pid").exists());
    killed.kill().and_then(|()| killed.wait()).unwrap();
    eventually("the command ends", || !is_running(&scratch.read("pid")));
    assert_eq!(files_in(scratch.path("tmp")).len(), 1);
    shell(&scratch, "", "true").finish().exits(0);
    assert_eq!(files_in(scratch.path("tmp")).len(), 0);
}

#[test]
fn the_next_run_clears_a_killed_ones_own_directory_of_sockets() {
    needs!(XRT);
    let scratch = Scratch::new();
    let mut command = shell(&scratch, "", "echo $USER > draft; mv draft user; exec sleep 1000");
    let mut killed = command.env_remove("USER").spawn().unwrap();
    eventually("the command starts", || scratch.path("user").exists());
    let sockets = std::path::Path::new("/tmp").join(scratch.read("user").trim());
    assert!(sockets.is_dir());
    killed.kill().and_then(|()| killed.wait()).unwrap();
    shell(&scratch, "", "true").finish().exits(0);
    assert!(!sockets.exists());
}

#[test]
fn a_timeout_ends_the_command() {
    needs!(XRT);
    let scratch = Scratch::new();
    shell(&scratch, "--timeout 0.2", "sleep 1000").finish().exits(1).says(&["still running after 200ms", "--timeout"]);
}

#[test]
fn a_crash_is_an_error_the_card_goes_on_and_the_status_is_never_0() {
    needs!(XRT);
    let ran = support::in_child(&[XCLHOST, "emulate", "--"], &[], |scratch| {
        let mut slot = loaded(scratch.image("k.xclbin", "", "")).kernel("crash").unwrap().slot().unwrap();
        let mut out = slot.output::<i32>("out", 1024).unwrap();
        assert_refused(slot.run((&mut out, 2048)), ErrorKind::Fault, &["kernel crash", "crash_1", "SIGSEGV"]);
        assert_refused(out.read(), ErrorKind::Fault, &["the launch that wrote this buffer failed"]);
        slot.run((&mut out, 3)).unwrap();
        assert_eq!(out.read().unwrap()[3], 7);
    });
    ran.map(|ran| ran.exits(1).says(&["crashed with SIGSEGV", "reported success, but there was 1 fault"]));
}

#[test]
fn a_lost_card_is_never_a_success() {
    needs!(XRT);
    let scratch = Scratch::new();
    scratch.write("k.cpp", "#include <csignal>\n#include <unistd.h>\nvoid factorial(unsigned *out, unsigned n, unsigned d) { kill(getppid(), SIGKILL); }");
    scratch.write("m.yaml", "version: 1\ncards:\n  - xclbin: k.xclbin\n");
    scratch.xclhost("build k.cpp --kernel factorial -o k.xclbin").finish().exits(0);
    let ran = shell(&scratch, "", "trap '' TERM USR1 SEGV ABRT; $XCLHOST validate --manifest m.yaml; exit 0").finish();
    ran.exits(3).says(&["an emulated card's process died", "its buffers had reached"]);
}

#[test]
fn a_real_vitis_gets_its_own_images_and_only_those() {
    needs!(XRT);
    let scratch = Scratch::new();
    images_of_ours_and_of_vitis(&scratch);
    // This Vitis notes that it was started, and then has our emulator do the work.
    let model = format!(
        "echo $XILINX_VITIS > {:?}\nXCLHOST_VITIS= exec bash -c 'exec -a genericpciemodel $0' {XCLHOST:?}",
        scratch.path("started")
    );
    scratch.script(VITIS_MODEL, &model);
    for (image, handed_over) in [("ours", false), ("theirs", true)] {
        scratch.write("m.yaml", format!("version: 1\ncards:\n  - xclbin: {image}.xclbin\n"));
        scratch.xclhost("program m.yaml").env("XILINX_VITIS", scratch.path("vitis")).finish().exits(0);
        assert_eq!(scratch.path("started").exists(), handed_over);
    }
    assert_eq!(Path::new(scratch.read("started").trim()), scratch.path("vitis"));
}

#[test]
fn a_device_process_that_never_connects_is_an_error() {
    needs!(XRT);
    let scratch = Scratch::new();
    images_of_ours_and_of_vitis(&scratch);
    scratch.write("m.yaml", "version: 1\ncards:\n  - xclbin: theirs.xclbin\n");
    for (model, words) in [("exec sleep 1000", "did not connect to XRT within"), ("sleep 0.3; exit 1", "to XRT")] {
        scratch.script(VITIS_MODEL, model);
        let ran = scratch.xclhost("program m.yaml").env("XILINX_VITIS", scratch.path("vitis")).finish();
        ran.exits(3).says(&["the device process", words, "genericpciemodel", "unset XILINX_VITIS"]);
    }
}

#[test]
fn a_real_vitis_is_as_each_mode_needs_it_whichever_mode_came_first() {
    needs!(XRT);
    let scratch = Scratch::new();
    scratch.script("vitis/bin/v++", "exit 1");
    let script = "XCL_EMULATION_MODE=hw_emu printenv XILINX_VITIS
        XCL_EMULATION_MODE=sw_emu bash -c 'readlink $XILINX_VITIS/data/emulation/*/cpu_em/*/model/*'";
    for options in ["--mode sw_emu", "--mode hw_emu"] {
        let ran = shell(&scratch, options, script).env("XILINX_VITIS", scratch.path("vitis")).finish().exits(0);
        assert_eq!(ran.stdout, format!("{}\n{XCLHOST}\n", scratch.path("vitis").display()));
    }
}
