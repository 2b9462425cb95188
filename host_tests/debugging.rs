//! Kernels under gdb, their coverage, and their names in `perf`.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::projects::xclhost;
use crate::support::{Finish, Finished, Scratch, XCLHOST, assert_has, files_in, source};

const RUN: &str = "--xclbin k.xclbin --out out=out.txt:i32:8";

fn kernels() -> PathBuf {
    source("host_tests/fixtures/debugging.cpp")
}

/// The number of the line that ends in this comment.
fn line_of(comment: &str) -> usize {
    fs::read_to_string(kernels()).unwrap().lines().position(|line| line.ends_with(&format!("// {comment}"))).unwrap()
        + 1
}

/// One image serves most of the tests, since reading `ap_int.h` is slow.
fn instrumented() -> Scratch {
    let scratch = Scratch::new();
    let line = "build -k types -k branches -k staged -o k.xclbin --debug --coverage";
    xclhost(&scratch, line).arg(kernels()).finish().exits(0);
    scratch
}

fn typing(scratch: &Scratch, command: &mut Command, typed: &str) -> Finished {
    command.stdin(File::open(scratch.write("typed", typed)).unwrap()).finish()
}

/// For each file of an lcov report, the count of each line.
fn counts(scratch: &Scratch) -> BTreeMap<PathBuf, BTreeMap<usize, u64>> {
    let record = |text: &str| {
        let file = text.lines().find_map(|line| line.strip_prefix("SF:"))?;
        let lines = text.lines().filter_map(|line| line.strip_prefix("DA:")?.split_once(','));
        Some((file.into(), lines.map(|(line, count)| (line.parse().unwrap(), count.parse().unwrap())).collect()))
    };
    scratch.read("c.info").split("end_of_record").filter_map(record).collect()
}

#[test]
fn gdb_stops_at_the_first_line_and_prints_hls_types_as_values() {
    needs!(XRT, AP_INT, GDB);
    let scratch = instrumented();
    let typed = format!("break debugging.cpp:{}\nshell sleep 1\ncontinue\ninfo locals\ncontinue\n", line_of("all set"));
    typing(&scratch, &mut xclhost(&scratch, &format!("run types {RUN} n=3 --timeout 0.2 --gdb")), &typed)
        .exits(0)
        .prints(&[
            "n=3)",
            "-n; // first",
            "small = -3\n",
            "wide = 3541774862152233910272\n",
            "fixed = -1.375\n",
            "coarse = 12\n",
            "tenth = 0.099976\n",
            "queue = stream of 2 items = {-200, 3}\n",
            "exited normally",
        ]);
    assert!(scratch.read("out.txt").starts_with("1\n-197\n"));
}

#[test]
fn gdb_takes_the_named_kernel_of_any_command_and_reaches_its_stages() {
    needs!(XRT, AP_INT, LIBCLANG, GDB);
    let scratch = instrumented();
    let script = format!("\"$0\" run branches {RUN} n=8 && \"$0\" run staged {RUN} n=7");
    let typed = format!("break debugging.cpp:{} if i == 5\ncontinue\nprint out[4] + n\nquit\n", line_of("in a stage"));
    let mut command = xclhost(&scratch, "emulate --gdb=staged --timeout 0.1 -- sh -c");
    typing(&scratch, command.args([&script, XCLHOST]), &typed).exits(0).prints(&["staged (", "$1 = 11\n"]);
    assert!(scratch.read("out.txt").starts_with("0\n1\n2\n3\n4\n5\n6\n"));
}

#[test]
fn gdb_stops_where_a_kernel_crashes_and_the_run_still_fails() {
    needs!(XRT, AP_INT, GDB);
    let scratch = instrumented();
    let mut command = xclhost(&scratch, "run staged --xclbin k.xclbin --out out=out.txt:i32:1024 n=1025 --gdb");
    typing(&scratch, &mut command, "continue\nprint i\ncontinue\n").exits(1).prints(&["SIGSEGV", "$1 = 1024\n"]);
}

#[test]
fn another_debugger_can_attach() {
    needs!(XRT, AP_INT, GDB);
    let scratch = instrumented();
    let mut run = xclhost(&scratch, &format!("run types {RUN} n=4 --wait-for-debugger"));
    let mut run = run.stderr(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    let mut said = BufReader::new(run.stderr.take().unwrap()).lines().map(Result::unwrap);
    let advice = said.find_map(|line| Some(line.split_once("attach with: gdb ")?.1.to_owned())).unwrap();
    let mut gdb = scratch.command("gdb");
    gdb.args(advice.split(' ')).args(["-batch", "-ex", &format!("break debugging.cpp:{}", line_of("all set"))]);
    gdb.args(["-ex", "continue", "-ex", "print small"]).finish().exits(0).prints(&["$1 = -4\n"]);
    assert!(run.wait().unwrap().success());
}

#[test]
fn coverage_is_summed_over_launches_processes_and_templates() {
    needs!(XRT, AP_INT, LIBCLANG);
    let scratch = instrumented();
    let script = format!("for n in 8 4; do \"$0\" run branches {RUN} n=$n; done; \"$0\" run staged {RUN} n=7");
    xclhost(&scratch, "emulate --coverage c.info -- sh -ec").args([&script, XCLHOST]).finish().exits(0);
    let counts = counts(&scratch);
    assert_eq!(counts.keys().collect::<Vec<_>>(), [&kernels().canonicalize().unwrap()]);
    let count = |comment| counts.values().next().unwrap()[&line_of(comment)];
    assert_eq!(["odd", "in a template", "never", "in a stage", "all set"].map(count), [6, 12, 0, 7, 0]);
}

#[test]
fn one_report_has_cpp_opencl_c_and_rtl() {
    needs!(XRT, VERILATOR, CLANG_COVERAGE);
    let scratch = Scratch::new();
    let opencl = "kernel void twice(global int *out, int n) {\n  for (int i = 0; i < n; i++)\n    out[i] = 2 * i;\n}\n";
    let cpp = "extern \"C\" void unused(int *out) {\n  *out = 1;\n}\n";
    let (opencl, cpp) = (scratch.write("twice.cl", opencl), scratch.write("unused.cpp", cpp));
    let rtl = files_in(source("hw/rtl/vector_mult"));
    let build = "build --coverage -k twice -k unused twice.cl unused.cpp -o k.xclbin";
    xclhost(&scratch, build).args(&rtl).finish().exits(0);
    // The counts do not depend on what the source has become.
    scratch.write("twice.cl", "");
    scratch.manifest(&["xclbin: k.xclbin"]);
    let multiply = "validate vector-mult --manifest m.yaml --threads 1 --launches 3 --size 64";
    let script = format!("\"$0\" run twice {RUN} n=5; \"$0\" {multiply}");
    xclhost(&scratch, "emulate --coverage c.info -- sh -ec").args([&script, XCLHOST]).finish().exits(0);

    let counts = counts(&scratch);
    let of = |path: &Path| &counts[&path.canonicalize().unwrap()];
    assert_eq!([of(&opencl)[&3], of(&cpp)[&2]], [5, 0]);
    let control = of(&source("hw/rtl/vector_mult/vector_mult_control.sv"));
    assert!(control.values().any(|&count| count == 0) && control.values().any(|&count| count > 64), "{control:?}");
}

#[test]
fn a_free_running_kernel_is_counted_to_the_end_of_the_run() {
    needs!(XRT);
    let scratch = Scratch::new();
    let kernels = "#include <hls_stream.h>
extern \"C\" void send(hls::stream<int> &to, int *out, int n) { for (int i = 0; i < n; i++) to.write(out[i]); }
extern \"C\" void drop(hls::stream<int> &from) {
#pragma HLS interface ap_ctrl_none port=return
  from.read();
  from.read();
}
";
    scratch.write("k.cpp", kernels);
    scratch.write("k.cfg", "[connectivity]\nsc=send_1.to:drop_1.from\n");
    // The build is inside the emulation, and so needs no option.
    let script =
        format!("\"$0\" build k.cpp -k send -k drop --config k.cfg -o k.xclbin; \"$0\" run send {RUN} n=5; sleep 0.2");
    xclhost(&scratch, "emulate --mode hw --coverage c.info -- sh -ec").args([&script, XCLHOST]).finish().exits(0);
    let lines = counts(&scratch).into_values().next().unwrap();
    assert_eq!([lines[&5], lines[&6]], [3, 3]);
}

#[test]
fn a_failed_assertion_stops_in_gdb_and_an_unfinished_launch_is_not_counted() {
    needs!(XRT, GDB);
    let scratch = Scratch::new();
    let kernel = "#include <assert.h>
extern \"C\" void k(volatile int *out, int n) {
  assert(n > 0);
  while (n == 1) out[0] = 1;
  out[1] = 2;
}";
    scratch.write("k.cpp", kernel);
    xclhost(&scratch, "build k.cpp -k k --debug --coverage -o k.xclbin").finish().exits(0);
    let mut failing = xclhost(&scratch, &format!("run k {RUN} n=0 --gdb"));
    typing(&scratch, &mut failing, "continue\nbacktrace\ncontinue\n").exits(1).prints(&["SIGTRAP", " in k ("]);
    xclhost(&scratch, &format!("run k {RUN} n=1 --timeout 0.2 --coverage c.info")).finish().exits(1);
    assert_eq!(counts(&scratch).into_values().next().unwrap()[&5], 0);
}

#[test]
fn an_option_that_cannot_work_is_refused() {
    needs!(XRT);
    let scratch = Scratch::new();
    scratch.write("k.cpp", "extern \"C\" void k(int *out) { *out = 1; }");
    xclhost(&scratch, "build k.cpp -k k -o k.xclbin").finish().exits(0);
    let run = |options: &str| xclhost(&scratch, &format!("run k {RUN} {options}"));
    run("--coverage c.info").finish().exits(2).says(&["xclhost build --coverage"]);
    assert!(!scratch.path("c.info").exists());
    run("--coverage k.cpp").finish().exits(2).says(&["k.cpp", "ends in .info"]);
    run("--gdb").env("XCLHOST_GDB", "./absent").finish().exits(3).says(&["./absent", "install gdb"]);
    run("--wait-for-debugger=other").finish().exits(0).says(&["no C++ or OpenCL C kernel called other was launched"]);
    let nested = format!("emulate -- {XCLHOST} run k {RUN} --gdb");
    xclhost(&scratch, &nested).finish().exits(2).says(&["give --gdb to that"]);
    xclhost(&scratch, "build k.cpp -k k -o k.xclbin -t hw --debug").finish().exits(2).says(&["--debug is for sw_emu"]);
}

/// `perf report` reads the file that the kernel ran from. `perf` itself needs rights that a container may lack.
#[test]
fn the_file_that_a_kernel_ran_from_has_its_name_and_outlasts_the_run() {
    needs!(XRT);
    let scratch = Scratch::new();
    let kernel = "#include <dlfcn.h>\n#include <stdio.h>
__attribute__((noinline)) static void hot_loop() { Dl_info in; dladdr((void *)hot_loop, &in); puts(in.dli_fname); }
extern \"C\" void profiled(int *out) { hot_loop(); }";
    scratch.write("k.cpp", kernel);
    xclhost(&scratch, "build k.cpp -k profiled -o k.xclbin").finish().exits(0);
    let ran = xclhost(&scratch, &format!("run profiled {RUN}")).finish().exits(0);
    let library = ran.stdout.lines().chain(ran.stderr.lines()).find(|line| line.ends_with(".so")).unwrap();
    assert_has(library, &["/profiled-"]);
    scratch.command("nm").arg(library).finish().exits(0).prints(&["hot_loop"]);
}
