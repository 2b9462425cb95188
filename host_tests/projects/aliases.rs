//! A parameter's type is the one that the compiler sees, however it was written.

use xclhost::{ByValue, Devices, ErrorKind, Slot, Source};

use super::{as_host, build, filled};
use crate::support::{self, Finish, Scratch, assert_refused, in_child};

const OPENCL: &str = "typedef float real;
    #define COUNT count_t
    typedef unsigned count_t;
    typedef enum { OFF, ON } mode;
    typedef float2 pair;
    typedef global real *reals;
    kernel void k(global const pair *in, reals out, real gain, COUNT n, mode m) { *out = in->y * gain + n + m; }";

const CPP: &str = "using real = float;
    typedef unsigned count_t;
    enum class mode { off, on };
    void k(const real *in, real *out, const real &gain, count_t n, mode m) { *out = in[1] * gain + n + int(m); }";

fn check_aliases(mut slot: Slot) {
    let (input, mut out) = (filled(&slot, "in", &[0f32, 2.0]), slot.output::<f32>("out", 1).unwrap());
    slot.run((&input, &mut out, 3f32, 10usize, 1)).unwrap();
    assert_eq!(*out.read().unwrap(), [17.0]);
    slot.run((&input, &mut out, ByValue(4f32), 10, 0u32)).unwrap();
    assert_eq!(*out.read().unwrap(), [18.0]);

    assert_refused(slot.run((&input, &mut out, 3, 10, 1)), ErrorKind::Input, &["`gain`", "3 (i32)", "as f32"]);
    assert_refused(slot.run((&input, &mut out, 3f32, 10f32, 1)), ErrorKind::Input, &["`n`", "as u32"]);
    assert_refused(slot.run((&input, &mut out, 3f32, 10, 1f32)), ErrorKind::Input, &["`m`", "1.0 (f32)"]);
    assert_refused(slot.input::<i32>("in", 2), ErrorKind::Input, &["`in`", "a buffer of f32"]);
    assert_refused(slot.output::<f64>("out", 1), ErrorKind::Input, &["`out`", "a buffer of f32"]);
}

#[test]
fn aliases_are_resolved_in_images() {
    needs!(XRT, CLANG);
    let ran = as_host(|scratch| {
        for (name, text) in [("k.cpp", CPP.to_owned()), ("k.cl", OPENCL.replace("reals out", "global real *out"))] {
            build(scratch, &scratch.write(name, text), "k", "").finish().exits(0);
            check_aliases(support::loaded(scratch.path("k.xclbin")).kernel("k").unwrap().slot().unwrap());
        }
    });
    ran.map(|ran| ran.exits(0));
}

#[test]
fn aliases_are_resolved_in_source_builds_and_in_their_cache() {
    needs!(POCL);
    let ran = in_child(&[], &[], |_| {
        for _ in 0..2 {
            let mut devices = Devices::new();
            devices.add_fallback("k", Source::new("k.cl", OPENCL));
            let slot = devices.kernel("k").unwrap().slot().unwrap();
            slot.input::<u8>("in", 8).unwrap();
            check_aliases(slot);
        }
    });
    ran.map(|ran| ran.exits(0));
}

#[test]
fn the_command_resolves_aliases_in_source_builds() {
    needs!(POCL);
    let scratch = Scratch::new();
    scratch.write("k.cl", OPENCL);
    scratch.write("m.yaml", "version: 1\nfallback:\n  k: { source: k.cl, global: 1 }\n");
    scratch.write("in.txt", "0 2");
    let run = |rest: &str| {
        scratch.xclhost(&format!("run k --manifest m.yaml --device cpu --out out=out.txt:f32:1 {rest}")).finish()
    };
    for right in ["in=in.txt gain=3 n=10 m=1", "in=in.txt:f32 gain=3:f32 n=10:i32 m=1:u32"] {
        run(right).exits(0);
        assert_eq!(scratch.read("out.txt"), "17.0\n");
    }
    run("in=in.txt gain=3:i32 n=10 m=1").exits(2).says(&["`gain` is `real`", "as float32", "write 3 with no type"]);
    run("in=in.txt:i32 gain=3 n=10 m=1").exits(2).says(&["in.txt is of int32", "make it float32"]);
}

#[test]
fn operators_in_a_type_do_not_make_a_buffer_of_it() {
    needs!(COMPILER);
    let scratch = Scratch::new();
    let text = "template <int N> struct W { int v[N]; };\nconstexpr int sizes[] = {1};
        void k(W<1 << 1> &shifted, W<sizes[0]> &indexed, W<(2 > 1)> *one, int many[4], int (&row)[2]) {
        #pragma HLS INTERFACE s_axilite port=one
        #pragma HLS INTERFACE s_axilite port=many
            *many = shifted.v[1] + indexed.v[0] + one->v[0] + row[1];
        }";
    build(&scratch, &scratch.write("k.cpp", text), "k", "").finish().exits(0);
    let described = scratch.xclhost("inspect k.xclbin --json").finish().exits(0).json();
    let kinds: Vec<_> = described["kernels"][0]["args"].as_array().unwrap().iter().map(|arg| &arg["kind"]).collect();
    assert_eq!(kinds, ["scalar", "scalar", "scalar", "buffer", "buffer"]);
}
