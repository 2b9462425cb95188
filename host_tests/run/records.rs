//! NumPy's records are checked against the structs that kernels read them as.

use super::{build, numpy};
use crate::support::{Finish, Finished, Scratch, source};

const STRUCTS: &str = "
    typedef struct { unsigned char layer; float x; unsigned short adc; } Hit;
    typedef struct { float x, y; } Point;
    typedef struct { char tag; Point ends[2]; union { int count; float mean; } sum; } Track;";

const FILES: &str = "
hit = [('layer', 'u1'), ('x', 'f4'), ('adc', 'u2')]
def save(name, fields, align=True):
    records = np.zeros(2, np.dtype(fields, align=align))
    if 'x' in records.dtype.names: records['x'] = 3
    np.save(name, records)
save('aligned', hit)
save('packed', hit, False)
save('padded', [hit[0], ('pad', 'u1', 3), hit[1], hit[2], ('end', 'V2')], False)
save('integer', [hit[0], ('x', 'i4'), hit[2]])
save('signed', [hit[0], hit[1], ('adc', 'i2')])
save('renamed', [('a', 'u1'), ('x', '>f4'), ('c', 'u2')])
np.save('bytes', np.load('aligned.npy').view('u1'))
np.save('words', np.load('aligned.npy').view('u4'))
np.load('aligned.npy').tofile('raw.bin')
point = [('x', 'f4'), ('y', 'f4')]
np.save('point', np.array((1, 2), point))
np.save('swapped', np.array((2, 1), point[::-1]))
np.save('floats', np.array([1, 2], 'f4'))
np.save('mixed', np.ones(6, 'f4'))
np.save('double', np.array([1], 'f8'))
save('track', [('tag', 'u1'), ('ends', point, 2), ('sum', 'f4')])
save('inner', [('tag', 'u1'), ('ends', [('x', 'f4'), ('y', 'i4')], 2), ('sum', 'f4')])";

fn kernel(global: &str) -> String {
    format!(
        "{STRUCTS}\nvoid k({global} Hit *hits, {global} Track *tracks, Point by, {global} float *out) {{
            *out = hits[1].x + by.y + tracks[1].ends[1].y; }}"
    )
}

/// Runs `k` with files that are right, but for one.
fn run(scratch: &Scratch, source: &str, changed: &str) -> Finished {
    let name = changed.rsplit(' ').next().unwrap().split('=').next().unwrap();
    let right = ["hits=aligned.npy", "tracks=track.npy", "by=point.npy"];
    let rest: Vec<&str> = right.into_iter().filter(|other| !other.starts_with(name)).collect();
    scratch.xclhost(&format!("run k {source} {} {changed} --out out=out.txt:f32:1", rest.join(" "))).finish()
}

fn check_records(scratch: &Scratch) {
    numpy(scratch, FILES);
    let run = |changed| run(scratch, "--xclbin k.xclbin", changed);
    for right in
        ["hits=padded.npy", "hits=renamed.npy", "hits=bytes.npy", "hits=words.npy", "hits=raw.bin", "by=floats.npy"]
    {
        let ran = run(right).exits(0);
        assert!(scratch.read("out.txt") == "5.0\n" && !ran.stderr.contains("match"), "{ran:?}");
    }
    // An output of another struct than the first input's has its own fields.
    run("--out tracks=result.npy").exits(0);
    numpy(scratch, "t = np.load('result.npy'); assert t.itemsize == 24 and t['ends']['y'].shape == (2, 2), t.dtype");
    run("hits=mixed.npy")
        .exits(0)
        .says(&["mixed.npy may not match", "it holds float32, and `Hit` holds `unsigned char`"]);
    run("hits=signed.npy").exits(0).says(&["signed.npy may not match", "`adc` is `unsigned short`"]);
    for (wrong, words) in [
        (
            "hits=packed.npy",
            &["packed.npy", "7 bytes, and `Hit` has 12", "`x` is `float` at byte 4", "'offsets': [0, 4, 8]"][..],
        ),
        ("--expect hits=packed.npy", &["packed.npy", "`Hit` has 12"]),
        ("hits=integer.npy", &["`x` is `float` at byte 4, where the file has `x`, int32"]),
        ("tracks=inner.npy", &["`Track*`", "`ends[0].y` is `float` at byte 8"]),
        ("by=swapped.npy", &["swapped.npy", "`x` is `float` at byte 0, but the file has it at byte 4"]),
        ("by=double.npy", &["it holds float64", "only float32"]),
    ] {
        run(wrong).exits(2).says(words);
    }
}

#[test]
fn records_are_checked_against_cpp_structs_with_numpy() {
    needs!(XRT, PYTHON);
    let scratch = Scratch::new();
    build(&scratch, "k", &kernel(""));
    check_records(&scratch);
}

#[test]
fn records_are_checked_against_opencl_structs_with_numpy() {
    needs!(XRT, CLANG, POCL, PYTHON);
    let scratch = Scratch::new();
    scratch.write("k.cl", kernel("global").replace("void", "kernel void"));
    scratch.xclhost("build k.cl -k k -o k.xclbin").finish().exits(0);
    check_records(&scratch);

    scratch.write("m.yaml", "version: 1\nfallback:\n  k: { source: k.cl, global: 1 }\n");
    let on_cpu = |changed| run(&scratch, "--manifest m.yaml --device cpu", changed);
    on_cpu("hits=packed.npy").exits(2).says(&["7 bytes, and `Hit` has 12", "align=True"]);
    on_cpu("hits=aligned.npy").exits(0);
    assert_eq!(scratch.read("out.txt"), "5.0\n");
}

#[test]
fn an_image_without_layouts_has_its_sizes_checked_with_numpy() {
    needs!(XRT, PYTHON, X86_64);
    let scratch = Scratch::new();
    std::fs::copy(source("host_tests/fixtures/stored/structs-3.xclbin"), scratch.path("k.xclbin")).unwrap();
    numpy(&scratch, FILES);
    run(&scratch, "--xclbin k.xclbin", "hits=packed.npy").exits(2).says(&["7 bytes, and `Hit` has 12", "align=True"]);
    run(&scratch, "--xclbin k.xclbin", "hits=aligned.npy").exits(0);
    assert_eq!(scratch.read("out.txt"), "5.0\n");
}

#[test]
fn the_type_that_a_refusal_names_carries_every_field_with_numpy() {
    needs!(XRT, CLANG, AP_INT, PYTHON);
    let scratch = Scratch::new();
    scratch.write(
        "k.cpp",
        "#include <ap_fixed.h>\n#include <complex>\n#include <hls_vector.h>
        enum class Mode : short { off, on };
        struct Base { bool valid; };
        struct Event : Base {
            static const int limit = 4;
            unsigned low : 3, high : 9;
            ap_fixed<16, 8> gain; ap_uint<24> id; Mode mode;
            std::complex<float> wave; hls::vector<short, 2> pair; int grid[2][3];
            union { char letter; double real; };
        };
        void k(const Event *e, double *out) {
            double seen[] = {1. * e[1].valid, 1. * e[1].low, 1. * e[1].high, e[1].gain.to_double(), 1. * e[1].id.to_int(),
                1. * (e[1].mode == Mode::on), e[1].wave.imag(), 1. * e[1].pair[1], 1. * e[1].grid[1][2], e[1].real};
            for (int i = 0; i < 10; i++) out[i] = seen[i];
        }",
    );
    numpy(&scratch, "np.save('wrong', np.zeros(2, [('valid', 'u1'), ('gain', 'f4')]))");
    for compiler in ["g++", "clang++"] {
        crate::projects::xclhost(&scratch, "build k.cpp -k k -o k.xclbin").env("CXX", compiler).finish().exits(0);
        let run =
            |file| scratch.xclhost(&format!("run k --xclbin k.xclbin e={file} --out out=out.csv:f64:1x10")).finish();
        let refusal = run("wrong.npy").exits(2).stderr;
        let dtype = refusal.split_once("; use ").unwrap().1.lines().next().unwrap();
        let values = "(1, 5 | 300 << 3, 384, 70000, 1, (0, 2), (0, 3), ((0, 0, 0), (0, 0, 4)), 0.5)";
        numpy(&scratch, &format!("np.save('right', np.array([{values}] * 2, {dtype}))"));
        let ran = run("right.npy").exits(0);
        assert!(!ran.stderr.contains("match"), "{ran:?}");
        assert_eq!(scratch.read("out.csv"), "1.0,5.0,300.0,1.5,70000.0,1.0,2.0,3.0,4.0,0.5\n", "{compiler}");
    }
}

#[test]
fn an_output_of_integers_does_not_take_the_type_of_an_input_of_floats() {
    needs!(XRT);
    let scratch = Scratch::new();
    build(&scratch, "k", "struct Pair { int a, b; }; void k(const float *in, Pair *out) { *out = {int(*in), 2}; }");
    scratch.write("in.txt", "7");
    scratch.xclhost("run k --xclbin k.xclbin in=in.txt --out out=o.txt").finish().exits(0);
    assert_eq!(scratch.read("o.txt").split_whitespace().collect::<Vec<_>>(), ["7", "2"]);
}
