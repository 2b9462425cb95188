//! Hosts that know nothing of xclhost, and the example that does.

use std::path::Path;

use nix::sys::signal::Signal;

use crate::support::{Finish, Scratch, XCLHOST, source};

fn compile(scratch: &Scratch, host: &Path, libraries: &str) {
    let root = "${XILINX_XRT:-/opt/xilinx/xrt}";
    let compile = format!("c++ -std=c++17 \"$0\" -I{root}/include -I/usr/include/xrt -L{root}/lib {libraries} -o host");
    scratch.command("sh").args(["-c", &compile]).arg(host).finish().exits(0);
}

/// The host passes with the kernel as it is, and fails with a wrong one.
fn check_host(host: &str, libraries: &str) {
    let scratch = Scratch::new();
    compile(&scratch, &source("examples/saxpy").join(host), libraries);
    let kernel = std::fs::read_to_string(source("examples/saxpy/saxpy.cpp")).unwrap();
    for (text, status, words) in
        [(kernel.clone(), 0, "all 10000 results are right"), (kernel.replace("+=", "-="), 1, "y[1] is -2, expected 4")]
    {
        scratch.write("saxpy.cpp", text);
        scratch.xclhost("build saxpy.cpp --kernel saxpy -o saxpy.xclbin").finish().exits(0);
        scratch.xclhost("emulate -- ./host saxpy.xclbin").finish().exits(status).prints(&[words]);
    }
}

#[test]
fn a_plain_opencl_host_runs() {
    needs!(XRT, HEADERS);
    check_host("host.cpp", "-lOpenCL");
}

#[test]
fn a_native_xrt_host_runs() {
    needs!(XRT, HEADERS);
    check_host("native_host.cpp", "-lxrt_coreutil -pthread");
}

#[test]
fn a_host_that_crashes_ends_by_its_signal() {
    needs!(XRT, HEADERS);
    let scratch = Scratch::new();
    let host = "#include <csignal>\n#include <xrt/xrt_device.h>\n\
        int main(int, char **given) { xrt::device card(0); card.load_xclbin(given[1]); raise(atoi(given[2])); }";
    compile(&scratch, &scratch.write("host.cpp", host), "-lxrt_coreutil -pthread");
    for (mode, signal) in [("sw_emu", Signal::SIGABRT), ("sw_emu", Signal::SIGFPE), ("hw_emu", Signal::SIGSEGV)] {
        scratch.image("k.xclbin", &format!("--target {mode}"), "");
        let ran = scratch.xclhost(&format!("emulate --mode {mode} -- ./host k.xclbin {}", signal as i32)).finish();
        ran.exits(128 + signal as i32).says(&[&format!("ended by {signal}")]);
    }
}

#[test]
fn the_example_runs_on_a_card_and_falls_back_without_one() {
    needs!(XRT, POCL);
    let scratch = Scratch::new();
    // `cargo test` builds the examples, unless it is told to build only the tests.
    let example = Path::new(XCLHOST).with_file_name("examples/vector_mult");
    assert!(example.exists(), "run `cargo build --examples` first");
    let manifest = scratch.write("xclbin/m.yaml", std::fs::read(source("xclbin/vector_mult.yaml")).unwrap());
    scratch.write(
        "src/bin/xclhost/workloads/vector_mult.cl",
        std::fs::read(source("src/bin/xclhost/workloads/vector_mult.cl")).unwrap(),
    );

    let alone = scratch.command(&example).arg(&manifest).finish();
    alone.exits(0).prints(&["6 x 7 = 42 on "]).says(&["no card has the kernel `krnl_VectorMult`; falling back"]);

    let mut build = scratch.xclhost("build --kernel krnl_VectorMult -o xclbin/sw_emu/vector_mult.xclbin");
    build.arg(source("hw/vector_mult.cpp")).finish().exits(0);
    let emulated = scratch.xclhost("emulate --").args([&example, &manifest]).finish();
    assert_eq!(emulated.exits(0).prints(&["6 x 7 = 42 on emulated card 0"]).stderr, "");
}
