//! The kinds of argument, and our headers.

use serde_json::{Value, json};
use xclhost::ErrorKind;

use super::{as_host, build, filled, fixture, line_of, loaded};
use crate::support::{Finish, Scratch, assert_refused};

const KERNELS: &str = "structs wide vectors bursts";

#[test]
fn structs_wide_integers_vectors_and_bursts_arrive_whole() {
    needs!(XRT, AP_INT);
    let ran = as_host(|scratch| {
        let slot = loaded(scratch, "arguments.cpp", KERNELS, "", &[]);

        let mut structs = slot("structs");
        let (pairs, mut out) = (filled(&structs, "in", &[1, 2, 3, 4]), structs.output::<i32>("out", 4).unwrap());
        structs.run((&pairs, &mut out, 200u64 << 32 | 10)).unwrap();
        assert_eq!(*out.read().unwrap(), [11, 202, 13, 204]);

        // The spare bits of each number are wrong, and must not be seen.
        let mut wide = slot("wide");
        let (words, mut out) = (filled(&wide, "in", &Vec::from_iter(0..32u32)), wide.output::<i64>("out", 4).unwrap());
        wide.run((&words, &mut out, 0x5ffeu16, 7u64 << 32 | 5, 49u16 << 8)).unwrap();
        assert_eq!(*out.read().unwrap(), [31, -2, 1 << 32 | 5, 7]);

        let mut vectors = slot("vectors");
        let (four, mut out) = (filled(&vectors, "in", &[1, 2, 3, 4]), vectors.output::<i32>("out", 8).unwrap());
        vectors.run((&four, &mut out)).unwrap();
        assert_eq!(*out.read().unwrap(), [3, 6, 9, 12, 10, 24, 1, 8]);

        let mut bursts = slot("bursts");
        let (from, mut out) =
            (filled(&bursts, "in", &[0, 0x1_0001, 0x2_0002, -1]), bursts.output::<i32>("out", 3).unwrap());
        bursts.run((&from, &mut out, 0)).unwrap();
        assert_eq!(*out.read().unwrap(), [1, 2, 0xffff]);
        assert_refused(
            bursts.run((&from, &mut out, 1)),
            ErrorKind::Fault,
            &["no read_request", &line_of("arguments.cpp", "unrequested")],
        );
    });
    ran.map(|ran| ran.exits(1).prints(&["HLS_PRINT: the sum is -10"]).says(&["there was 1 fault"]));
}

#[test]
fn both_compilers_give_the_same_registers() {
    needs!(COMPILER, CLANG, AP_INT);
    for compiler in ["g++", "clang++"] {
        let scratch = Scratch::new();
        build(&scratch, &fixture("arguments.cpp"), KERNELS, "").env("CXX", compiler).finish().exits(0);
        let described = scratch.xclhost("inspect k.xclbin --json").finish().exits(0).json();
        let registers = |kernel: usize| {
            let args = described["kernels"][kernel]["args"].as_array().unwrap().iter();
            args.map(|arg| json!([arg["name"], arg["offset"], arg["size"]])).collect::<Value>()
        };
        assert_eq!(registers(0), json!([["in", 0x10, 8], ["out", 0x1c, 8], ["bias", 0x28, 8]]));
        assert_eq!(
            registers(1),
            json!([["in", 0x10, 8], ["out", 0x1c, 8], ["small", 0x28, 4], ["odd", 0x30, 8], ["fixed", 0x3c, 4]])
        );
        assert_eq!(described["kernels"][3]["args"][0]["type"], "int*");
    }
}

#[test]
fn an_argument_that_the_hardware_lays_out_otherwise_is_refused() {
    needs!(COMPILER);
    let scratch = Scratch::new();
    // Whole 64-bit words, as in AMD's 2019 headers, whichever the machine has.
    let old = "template <int W> struct ap_uint { unsigned long words[(W + 63) / 64]; };";
    for (text, words) in [
        ("void k(ap_uint<384> *a) { a[0] = a[1]; }", &["`a`", "48 bytes here and 64 in hardware", "hls-utilities"][..]),
        (
            "struct S { int tag; ap_uint<128> key; };\nvoid k(S s, int *a) { *a = s.tag; }",
            &["at byte 8 here and 16 in hardware"],
        ),
        (
            "struct S { ap_uint<256> key; int tag; };\nvoid k(S *s) { s->tag = 0; }",
            &["40 bytes here and 64 in hardware"],
        ),
        ("struct Node { Node *next; };\nvoid k(Node *a) { a->next = a; }", &["`Node` holds a pointer"]),
        ("void k(long double *a) {}", &["no `long double`"]),
        ("void k(int *a) {\n#pragma HLS INTERFACE axis port=a\n}", &["only an hls::stream"]),
        ("#include <hls_stream.h>\nvoid k(hls::stream<int> a[2]) { a[1] << 1; }", &["array of streams"]),
        (
            "namespace hls { template <class T> struct stream { T one; }; }\nvoid k(hls::stream<int> &a) { a.one = 1; }",
            &["own copy of hls_stream.h"],
        ),
    ] {
        let source = scratch.write("k.cpp", format!("{old}\n{text}\n"));
        build(&scratch, &source, "k", "").finish().exits(2).says(words).says(&["kernel `k`"]);
    }
    let source =
        scratch.write("k.cpp", format!("{old}\nstruct S {{ ap_uint<128> a, b; }};\nvoid k(S *s) {{ s->a = s->b; }}\n"));
    build(&scratch, &source, "k", "").finish().exits(0);
}

#[test]
fn missing_or_wrong_headers_name_the_remedy() {
    needs!(COMPILER);
    let scratch = Scratch::new();
    scratch.write("k.cpp", "#include <ap_int.h>\nvoid k(int *a) { *a = WHOSE; }\n");
    let bare = |arguments: &str| {
        let mut command = scratch.xclhost(arguments);
        command.env_remove("XCLHOST_HLS_INCLUDE").env_remove("XILINX_HLS");
        command
    };
    let build = "build k.cpp -k k -o k.xclbin";
    bare(build).finish().exits(3).says(&["ap_int.h", "run `xclhost setup`"]);
    bare(build)
        .env("XCLHOST_HLS_INCLUDE", "/")
        .finish()
        .exits(3)
        .says(&["XCLHOST_HLS_INCLUDE is /, which has no ap_int.h"]);
    bare("setup --wheel k.cpp").finish().exits(2).says(&["not the wheel of hls4ml", "SHA-256"]);

    scratch.write("checkout/simulation_headers/include/ap_int.h", "#define WHOSE 1\n");
    bare(build).env("XCLHOST_HLS_INCLUDE", "checkout").finish().exits(0);
    scratch.write("Xilinx/Vitis_HLS/2022.1/include/ap_int.h", "#define WHOSE 2\n");
    scratch.write("Xilinx/Vitis/2022.1/settings64.sh", "");
    bare("setup")
        .env("XILINX_VITIS", scratch.path("Xilinx/Vitis/2022.1"))
        .finish()
        .exits(0)
        .prints(&["Vitis_HLS/2022.1/include"]);
}

#[test]
fn the_cache_goes_by_content_and_sees_headers() {
    needs!(COMPILER);
    let scratch = Scratch::new();
    scratch.write("k.cpp", "#include \"scale.h\"\nextern \"C\" void k(int *a) { *a = SCALE; }\n");
    let compiler =
        scratch.script("counting++", &format!("echo \"$@\" >> {:?}; exec c++ \"$@\"", scratch.path("calls")));
    let build = |header: &str, scale: u8| {
        scratch.write(header, format!("#define SCALE {scale}\n"));
        scratch.write("calls", "");
        scratch.xclhost("build k.cpp -k k -I include -o k.xclbin").env("CXX", &compiler).finish().exits(0);
        (scratch.read("calls").contains(" -o "), std::fs::read(scratch.path("k.xclbin")).unwrap())
    };
    let (first, again, edited) =
        (build("include/scale.h", 1), build("include/scale.h", 1), build("include/scale.h", 2));
    assert_eq!((first.0, again.0, edited.0), (true, false, true));
    assert!(first.1 == again.1 && first.1 != edited.1);
    // A new header that hides the old one is a change too.
    assert!(build("scale.h", 3).1 != edited.1);
}
