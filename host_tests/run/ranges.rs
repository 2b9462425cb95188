//! `--global` and `--local`.

use std::fs;

use super::{build, words};
use crate::support::{Finish, Scratch};

const KERNELS: &str = "
    size_t place(void) { return get_global_id(1) * get_global_size(0) + get_global_id(0); }
    kernel void ids(global uint *out) { out[place()] = 100 * get_group_id(0) + get_local_id(0) + 1; }
    kernel void task(global uint *out) { for (int i = 0; i < 8; i++) out[i] = i; }";

/// The same commands serve an image and a fallback.
fn check_ranges(scratch: &Scratch, source: &str) {
    let run = |kernel: &str, more: &str| {
        scratch.xclhost(&format!("run {kernel} {source} --out out=o.bin:u32:8 {more}")).finish()
    };
    let output = || fs::read(scratch.path("o.bin")).unwrap();

    assert!(!run("ids", "--global 4x2 --local 2x1").exits(0).stderr.contains("work-"));
    assert_eq!(output(), words([1, 2, 101, 102, 1, 2, 101, 102]));
    run("ids", "--global 7 --local 4").exits(0).says(&["warning: --global 7 is rounded up to whole work-groups of 4"]);
    assert_eq!(output(), words([1, 2, 3, 4, 101, 102, 103, 104]));

    run("ids", "").exits(0).says(&["warning", "`ids`", "--global"]);
    assert_eq!(output(), words([1, 0, 0, 0, 0, 0, 0, 0]));
    assert!(!run("ids", "--global 1").exits(0).stderr.contains("--global"));
    assert!(!run("task", "").exits(0).stderr.contains("--global"));

    run("ids", "--global 4x2 --local 2").exits(2).says(&["differ in their dimensions"]);
    for bad in ["--global 0", "--global 1x1x1x1", "--global 4x", "--local 4"] {
        run("ids", bad).exits(2).says(&["--global"]);
    }
}

#[test]
fn an_image_runs_over_the_range_and_warns_if_it_needs_one() {
    needs!(XRT, CLANG);
    let scratch = Scratch::new();
    scratch.write("k.cl", KERNELS);
    scratch.xclhost("build k.cl -k ids -k task -o k.xclbin").finish().exits(0);
    check_ranges(&scratch, "--xclbin k.xclbin");
}

#[test]
fn a_fallback_runs_over_the_range_and_warns_if_it_needs_one() {
    needs!(POCL);
    let scratch = Scratch::new();
    scratch.write("kernels.h", KERNELS);
    scratch.write("k.cl", "#include \"kernels.h\"\n");
    scratch.write("m.yaml", "version: 1\nfallback:\n  ids: { source: k.cl }\n  task: { source: k.cl }\n");
    check_ranges(&scratch, "--manifest m.yaml --device cpu");
}

#[test]
fn in_a_batch_the_range_is_that_of_one_event() {
    needs!(POCL);
    let scratch = Scratch::new();
    scratch.write(
        "k.cl",
        "kernel void k(global uint *x, global uint *y, uint n) { y[get_global_id(0)] = 3 * x[get_global_id(0)]; }",
    );
    scratch.write("m.yaml", "version: 1\nfallback:\n  k: { source: k.cl, global: n, elementwise: true }\n");
    scratch.write("x.bin", words(0..40));
    let line = "run k --manifest m.yaml --device cpu --batch x=x.bin:u32:10x4 n=4 --out y=y.bin";
    scratch.xclhost(&format!("{line} --global 4 --share 0/2")).finish().exits(0);
    scratch.xclhost(&format!("{line} --global 2 --share 1/2")).finish().exits(2).says(&["the range has changed"]);
    scratch.xclhost(&format!("{line} --global 4 --share 1/2")).finish().exits(0);
    assert_eq!(fs::read(scratch.path("y.bin")).unwrap(), words((0..40).map(|i| 3 * i)));
}

#[test]
fn a_range_for_an_hls_kernel_is_said_to_be_ignored() {
    needs!(XRT);
    let scratch = Scratch::new();
    build(&scratch, "k", "void k(int *out) { *out += 1; }");
    let ran = scratch.xclhost("run k --xclbin k.xclbin --out out=o.txt:i32:1 --global 64").finish();
    ran.exits(0).says(&["warning: `k` is not OpenCL C", "ignored"]);
    assert_eq!(scratch.read("o.txt").trim(), "1");
}
