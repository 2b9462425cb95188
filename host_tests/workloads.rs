//! `xclhost validate`, and the five workloads.

use serde_json::Value;
use xclhost::ErrorKind;

use crate::command_workloads::{self as workloads, Outcome, Settings, migration};
use crate::support::{Finish, Finished, Scratch, assert_has, assert_refused, emulated, files_in, loaded, source};

const TWO_CPUS: (&str, &str) = ("POCL_DEVICES", "pthread pthread");

/// Each kernel, its workload, its parameters, the output that it writes, and that output's name.
const KERNELS: [[&str; 5]; 6] = [
    ["krnl_VectorMult", "vector-mult", "G const uint *x, G const uint *y, G uint *out, uint n", "x, y, out, n", "out"],
    ["vec_add_normal_io", "vec-add", "G const float *A, G const float *B, G float *C, uint N", "A, B, C, N", "C"],
    ["vec_add_vector_io", "vec-add", "G const float *A, G const float *B, G float *C, uint N", "A, B, C, N", "C"],
    ["VectorMul", "vec-scale", "G const float *src, float v, G float *dst, uint n", "src, v, dst, n", "dst"],
    ["factorial", "async-transfer", "G uint *out, uint n, uint divisor", "out, n, divisor", "out"],
    ["migration_test", "migration", "G const float *in, G float *out, uint n, uint index", "in, out, n, index", "out"],
];

#[track_caller]
fn assert_five_pass(ran: Finished, kind: &str, emulation: Value) {
    let results = ran.exits(0).json()["results"].take();
    let names: Vec<&Value> = results.as_array().unwrap().iter().map(|result| &result["workload"]).collect();
    assert_eq!(names, ["vector-mult", "vec-add", "vec-scale", "async-transfer", "migration"]);
    for result in results.as_array().unwrap() {
        assert_eq!((&result["status"], &result["device"]["kind"]), (&"pass".into(), &kind.into()), "{result}");
        assert_eq!(result["device"]["emulation"], emulation);
        assert_eq!(result["verdicts"].as_array().unwrap().len(), 2, "{result}");
    }
}

/// Builds the image that `make run` builds, by the Makefile's own rule.
fn make_images(scratch: &Scratch) {
    scratch.command("cp").arg("-r").args(["Makefile", "hw"].map(source)).arg(".").finish().exits(0);
    for file in files_in(source("xclbin")).iter().filter(|file| file.is_file()) {
        scratch.write(&format!("xclbin/{}", file.file_name().unwrap().display()), std::fs::read(file).unwrap());
    }
    let this = format!("XCLHOST={}", crate::support::XCLHOST);
    scratch.command("make").args(["xclbin", "--old-file=xclhost", &this]).env_remove("MAKEFLAGS").finish().exits(0);
}

#[test]
fn a_manifest_programs_two_cards_through_xrt_and_all_five_pass() {
    needs!(XRT);
    let scratch = Scratch::new();
    make_images(&scratch);
    let mut validate = scratch.xclhost("validate --manifest xclbin/workloads.yaml --json");
    let ran = validate.env("XCL_EMULATION_MODE", "sw_emu").env("LD_DEBUG", "files").finish();
    let is_xrt_starting = |line: &str| line.contains("calling init") && line.contains("libxilinxopencl.so");
    assert!(ran.stderr.lines().any(is_xrt_starting));
    assert_five_pass(ran, "card", "sw_emu".into());
}

#[test]
fn the_variable_alone_gives_emulated_cards() {
    needs!(XRT);
    let ran = Scratch::new().xclhost("validate --size 5000 --json").env("XCL_EMULATION_MODE", "sw_emu").finish();
    assert_five_pass(ran, "card", "sw_emu".into());
}

#[test]
fn awkward_sizes_are_right_on_cards() {
    needs!(XRT);
    for size in [1, 4097, 11_444_777] {
        let ran = Scratch::new().xclhost(&format!("validate --device card --size {size} --threads 1 --json")).finish();
        assert_eq!(ran.json()["results"][4]["verdicts"][1]["size"], size);
        assert_five_pass(ran.says(&["two are emulated"]), "card", "sw_emu".into());
    }
}

#[test]
fn awkward_sizes_are_right_on_two_cpu_devices() {
    needs!(POCL);
    for size in [1, 4097, 11_444_777] {
        let options = format!("validate --device cpu --size {size} --threads 1 --launches 3 --json");
        assert_five_pass(Scratch::new().xclhost(&options).envs([TWO_CPUS]).finish(), "cpu", Value::Null);
    }
}

#[test]
fn migration_is_skipped_on_one_device_and_says_why() {
    needs!(POCL);
    let ran = Scratch::new().xclhost("validate migration --device cpu").finish();
    ran.exits(0).prints(&["skipped", "needs two devices", "0 passed, 0 failed, 1 skipped"]);
}

/// Asserts that the kernel's workload fails at element 7, and shows both values.
#[track_caller]
fn assert_caught(ran: &Finished, output: &str) {
    let result = &ran.json()["results"][0];
    let mismatch = &result["verdicts"][0]["mismatch"];
    assert_eq!((ran.status, &result["status"]), (1, &"fail".into()), "{result}");
    assert_eq!((&mismatch["index"], &mismatch["count"]), (&7.into(), &1.into()), "{result}");
    let (actual, expected) = (mismatch["actual"].as_str().unwrap(), mismatch["expected"].as_str().unwrap());
    assert!(actual.parse() == Ok(12345.0) && actual != expected, "{result}");
    assert_has(result["reason"].as_str().unwrap(), &[&format!("{output}[7] is {actual}, expected {expected}")]);
}

/// Source in which `kernel` does its work and then spoils one element.
fn sabotaged(right: &str, [kernel, _, parameters, names, output]: [&str; 5], opencl: bool) -> String {
    let (prefix, space, first) =
        if opencl { ("__kernel", "__global", "get_global_id(0) == OWNER") } else { ("extern \"C\"", "", "true") };
    let owner = if kernel.starts_with("vec_add") { 0 } else { 7 };
    let wrapper = format!(
        "{prefix} void {kernel}({parameters}) {{ right({names}); if ({first}) {output}[7] = 12345; }}",
        parameters = parameters.replace("uint", "unsigned"),
    );
    // The host finds the buffers, and the size that sets the range, by their parameters' names.
    let names = match kernel {
        "krnl_VectorMult" => "#define x in1\n#define y in2\n#define n size",
        "migration_test" => "#define n num_items",
        _ => "",
    };
    format!(
        "#define {kernel} right\n{right}\n#undef {kernel}\n#define G {space}\n#define OWNER {owner}\n{names}\n{wrapper}\n"
    )
}

#[test]
fn each_workload_catches_one_wrong_element_on_a_card() {
    needs!(XRT);
    for case @ [_, name, .., output] in KERNELS {
        let workload = workloads::ALL.iter().find(|workload| workload.name == name).unwrap();
        let scratch = Scratch::new();
        scratch.write("wrong.cpp", sabotaged(workload.hls, case, false));
        scratch.write("m.yaml", "version: 1\ncards:\n  - xclbin: wrong.xclbin\n");
        let kernels = workload.kernels.join(" --kernel ");
        scratch.xclhost(&format!("build wrong.cpp --kernel {kernels} -o wrong.xclbin")).finish().exits(0);
        let validate = format!("validate {name} --manifest m.yaml --size 4097");
        assert_caught(&scratch.xclhost(&validate).arg("--json").finish(), output);
        scratch.xclhost(&validate).finish().exits(1).prints(&["fail", &format!("{output}[7] is 12345"), "expected"]);
    }
}

#[test]
fn each_workload_catches_one_wrong_element_from_source() {
    needs!(POCL);
    for case @ [_, name, .., output] in KERNELS {
        let workload = workloads::ALL.iter().find(|workload| workload.name == name).unwrap();
        let scratch = Scratch::new();
        let right =
            std::fs::read_to_string(source(&format!("src/bin/xclhost/workloads/{}.cl", workload.stem))).unwrap();
        scratch.write("wrong.cl", sabotaged(&right, case, true));
        let fallbacks =
            workload.kernels.iter().map(|kernel| format!("  {kernel}: {{ source: wrong.cl, global: 4097 }}\n"));
        scratch.write("m.yaml", format!("version: 1\nfallback:\n{}", fallbacks.collect::<String>()));
        let validate = format!("validate {name} --manifest m.yaml --device cpu --size 4097 --launches 2 --json");
        assert_caught(&scratch.xclhost(&validate).envs([TWO_CPUS]).finish(), output);
    }
}

#[test]
fn migration_fails_when_the_move_is_left_out() {
    emulated(&["--cards", "2"], |scratch| {
        let mut build = scratch.xclhost("build --kernel migration_test -o m.xclbin");
        build.arg(source("hw/migration.cpp")).finish().exits(0);
        let (devices, settings) = (loaded(scratch.path("m.xclbin")), Settings::default());
        let first_wrong = |outcome| match outcome {
            Ok(Outcome::Ran(verdicts)) => {
                verdicts.iter().map(|verdict| Some(verdict.mismatch.as_ref()?.index)).collect()
            }
            other => panic!("{other:?}"),
        };
        let moved: Vec<_> = first_wrong(migration::run_with(&devices, &settings, |out, slot| out.move_to(slot, "out")));
        assert_eq!(moved, [None, None]);
        // As in a plain host: each card has an allocation of its own, and nothing is copied.
        let unmoved = first_wrong(migration::run_with(&devices, &settings, |out, slot| slot.output("out", out.len())));
        assert_eq!(unmoved, [Some(0), Some(1024)]);
        let passed_on = migration::run_with(&devices, &settings, |out, _| Ok(out));
        assert_refused(passed_on, ErrorKind::Input, &["is on emulated card 0", "move_to"]);
    });
}
