//! Files go in and come out as NumPy understands them.

use super::{build, numpy, words};
use crate::support::{Finish, Scratch};

/// `y[i] += a * x[i]`, and a record's fields mixed.
fn kernels(global: &str, each: &str) -> String {
    format!(
        "typedef struct {{ char tag; double value; short pair[2]; }} Hit;
        void axpy(int a, {global} const float *x, {global} float *y, unsigned n) {{ {each} y[i] += a * x[i]; }}
        void hits({global} Hit *in, {global} Hit *out, unsigned n) {{
            {each} {{ out[i] = in[i]; out[i].value *= in[i].tag; out[i].pair[0] = in[i].pair[1]; }}
        }}"
    )
}

const WRITE: &str = r#"
rng = np.random.default_rng(1)
x, y = (rng.integers(-999, 999, (3, 4, 5)).astype("f4") / 8 for _ in "xy")
for version in 1, 2, 3:
    with open(f"x{version}.npy", "wb") as file:
        np.lib.format.write_array(file, x, (version, 0))
np.save("x4.npy", x.astype(">f4"))
np.save("x5.npy", np.asfortranarray(x))
np.save("x6.npy", np.asfortranarray(x.astype(">f4")))
np.save("y.npy", y)
hits = np.zeros(7, np.dtype([("tag", "i1"), ("välue", ">f8"), ("pair", "<i2", 2)], align=True))
hits["tag"], hits["välue"], hits["pair"] = range(-3, 4), rng.random(7), rng.integers(-999, 999, (7, 2))
np.save("hits.npy", hits)
"#;

const READ: &str = r#"
for number in range(1, 7):
    found = np.load(f"y{number}.npy")
    assert found.dtype == "f4" and np.array_equal(found, np.load("y.npy") - 3 * np.load("x1.npy")), number
hits, found = np.load("hits.npy"), np.load("out.npy")
assert found.dtype.names == hits.dtype.names and found.dtype.itemsize == 24
assert np.array_equal(found["välue"], hits["välue"] * hits["tag"])
assert np.array_equal(found["pair"], hits["pair"][:, [1, 1]])
"#;

fn check_numpy_files(scratch: &Scratch, source: &str) {
    numpy(scratch, WRITE);
    for number in 1..=6 {
        let line = format!("run axpy {source} a=-3 x=x{number}.npy y=y.npy n=0x3c --out y=y{number}.npy");
        scratch.xclhost(&line).finish().exits(0).prints(&["upload", "wait", "run", "download", "3 x 4 x 5 of float32"]);
    }
    scratch.xclhost(&format!("run hits {source} in=hits.npy n=7 --out out=out.npy")).finish().exits(0);
    numpy(scratch, READ);
}

fn on_a_card() -> Scratch {
    let scratch = Scratch::new();
    build(&scratch, "axpy hits", &kernels("", "for (unsigned i = 0; i < n; i++)"));
    scratch
}

#[test]
fn files_of_every_kind_are_right_on_a_card_with_numpy() {
    needs!(XRT, PYTHON);
    check_numpy_files(&on_a_card(), "--xclbin k.xclbin");
}

#[test]
fn files_of_every_kind_are_right_on_a_cpu_device_with_numpy() {
    needs!(POCL, PYTHON);
    let scratch = Scratch::new();
    scratch.write("k.cl", kernels("global", "size_t i = get_global_id(0); if (i < n)").replace("void", "kernel void"));
    let fallback = "{ source: k.cl, global: n, local: 16 }";
    scratch.write("m.yaml", format!("version: 1\nfallback:\n  axpy: {fallback}\n  hits: {fallback}\n"));
    check_numpy_files(&scratch, "--manifest m.yaml --device cpu");
}

#[test]
fn text_and_raw_files_give_the_same_however_they_were_saved() {
    needs!(XRT);
    let scratch = on_a_card();
    let utf16: Vec<u8> = "\u{feff}0.5\r\n-2\r\n3\r\n100\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let raw = words([0.5f32, -2.0, 3.0, 100.0].map(f32::to_bits));
    for (name, contents) in [
        ("x.dat", &b"0.5\n-2\n\n3\n1e2"[..]),
        ("X.CSV", "\u{feff}.5,-2.0\r\n+3,1E+02\r\n\r\n".as_bytes()),
        ("x.txt", &utf16),
        ("x.bin", &raw),
        ("binary.dat", &raw),
    ] {
        scratch.write(name, contents);
        let line = format!("run axpy --xclbin k.xclbin a=2 x={name} n=4 --out y=y.csv:f32:2x2");
        scratch.xclhost(&line).finish().exits(0);
        assert_eq!(scratch.read("y.csv"), "1.0,-4.0\n6.0,200.0\n", "{name}");
    }
    scratch.xclhost("run axpy --xclbin k.xclbin a=1 x=x.bin y=x.bin n=4 --out y=x.bin --in-place").finish().exits(0);
    assert_eq!(std::fs::read(scratch.path("x.bin")).unwrap(), words([1f32, -4.0, 6.0, 200.0].map(f32::to_bits)));
}

#[test]
fn scalars_of_every_size_arrive() {
    needs!(XRT);
    let scratch = Scratch::new();
    scratch.image("k.xclbin", "", "");
    let line = "run mixed --xclbin k.xclbin --out seen=seen.txt:f64:6 \
        flag=true wide=-1e300 big=0x100000000 single=2.5e-1 small=-0x10 tiny=-128";
    scratch.xclhost(line).finish().exits(0);
    assert_eq!(scratch.read("seen.txt"), "-128.0\n-16.0\n0.25\n4294967296.0\n-1e300\n1.0\n");
}

#[test]
fn a_golden_file_is_compared_exactly_or_within_a_tolerance() {
    needs!(XRT);
    let scratch = on_a_card();
    scratch.write("x.txt", "1 2 nan\ninf 1000 nan");
    let run = |golden: &str, options: &str| {
        scratch.write("golden.txt", golden);
        let line = format!("run axpy --xclbin k.xclbin a=1 x=x.txt n=6 --expect y=golden.txt {options}");
        scratch.xclhost(&line).finish()
    };
    let near = "1 2.25 NaN\ninf 1001 nan";
    run(near, "--out y=y.txt").exits(1).prints(&["2 of 6 values differ", "y[0, 1] is 2.0, expected 2.25", "y[1, 1]"]);
    assert_eq!(scratch.read("y.txt").lines().count(), 2);
    run(near, "--atol 0.25").exits(1).prints(&["1 of 6"]);
    run(near, "--atol 0.25 --rtol 1e-3").exits(0).prints(&["all 6 values agree"]);
    let report = run("nan 2 0\n-inf 1000 nan", "--rtol 10 --json").exits(1).json();
    assert_eq!((&report["status"], &report["results"][0]["mismatches"]["count"]), (&"fail".into(), &3.into()));
}
