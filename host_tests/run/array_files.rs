//! Tables, archives, compressed files and pipes all give the same numbers.

use super::{build, numpy, words};
use crate::support::{Finish, Scratch, XCLHOST};

const RUN: &str = "run split --xclbin k.xclbin n=4";

/// Builds a kernel that copies `in` to `same`, and negates it into `negated`.
fn with_kernel() -> Scratch {
    let scratch = Scratch::new();
    let source = "void split(const int *in, int *same, int *negated, int n) {
        for (int i = 0; i < n; i++) { same[i] = in[i]; negated[i] = -in[i]; }
    }";
    build(&scratch, "split", source);
    scratch
}

#[test]
fn tables_are_read_and_what_was_skipped_or_doubtful_is_said() {
    needs!(XRT);
    let scratch = with_kernel();
    let utf16: Vec<u8> = "\u{feff}-1\r\n2\r\n3\r\n4\r\n".encode_utf16().flat_map(u16::to_be_bytes).collect();
    for (name, contents, said) in [
        ("clean.csv", &b"0xFFFFFFFF,2.0f\n3.0D+00,4\n"[..], ""),
        ("utf16.dat", &utf16, ""),
        ("title.csv", b"Run 17\r\n\r\nx;y\r\n-1;2\r\n3;4\r\n", "xclhost: title.csv: skipped lines 1 to 3"),
        ("gap.tsv", b"-1\t\t2\n3\t\t4\n", "xclhost: warning: gap.tsv: line 1 has an empty cell"),
    ] {
        scratch.write(name, contents);
        let ran = scratch.xclhost(&format!("{RUN} in={name} --out same=a.bin --out negated=b.bin")).finish().exits(0);
        assert_eq!(std::fs::read(scratch.path("a.bin")).unwrap(), words([u32::MAX, 2, 3, 4]), "{name}");
        assert_eq!(ran.stderr.contains(name), !said.is_empty(), "{ran:?}");
        ran.says(&[said]);
    }
}

#[test]
fn archives_and_compressed_files_go_in_and_out_with_numpy() {
    needs!(XRT, PYTHON);
    let scratch = with_kernel();
    numpy(
        &scratch,
        "import gzip
x = np.arange(1, 5, dtype='i4').reshape(2, 2)
np.savez('named.npz', other=x * 9, negated=-x, **{'in': np.asfortranarray(x.astype('>i4'))})
np.savez_compressed('only.npz', x)
np.savez_compressed('two.npz', a=x * 9, b=x)
np.savetxt('x.csv.gz', x, delimiter=',', header='p,q', comments='')
with gzip.open('x.npy.gz', 'wb') as file: np.save(file, x)
with gzip.open('x.bin.gz', 'wb') as file: file.write(x.tobytes())",
    );
    let run = |arguments: &str| scratch.xclhost(&format!("{RUN} {arguments}")).finish();
    for (input, outputs) in [
        ("named.npz", "--out same=both.npz --out negated=./both.npz:minus"),
        ("only.npz", "--out same=a.npy.gz"),
        ("two.npz:b", "--out same=a.csv.gz"),
        ("x.csv.gz", "--out same=a.bin.gz"),
        ("x.npy.gz", "--out same=a.bin"),
        ("x.bin.gz", "--out same=a.bin"),
    ] {
        run(&format!("in={input} {outputs} --expect negated=named.npz")).exits(0).prints(&["all 4 values agree"]);
    }
    run("in=only.npz --out in=only.npz --in-place --out same=a.h5 --out negated=b.bin")
        .exits(0)
        .says(&["warning: a.h5", "raw bytes"]);
    numpy(
        &scratch,
        "import gzip
x = [[1, 2], [3, 4]]
both = np.load('both.npz')
assert both.files == ['same', 'minus'] and both['same'].tolist() == x == (-both['minus']).tolist()
assert np.load(gzip.open('a.npy.gz')).tolist() == x == np.loadtxt('a.csv.gz', delimiter=',').tolist()
assert gzip.open('a.bin.gz').read() == open('a.h5', 'rb').read() == np.array(x, 'i4').tobytes()
assert np.load('only.npz')['arr_0'].tolist() == x",
    );
    for (arguments, said) in [
        ("in=two.npz --out same=a.bin", &["two.npz", "`a`, `b`", "two.npz:a"][..]),
        ("in=only.npz:b --out same=a.bin", &["`arr_0`, but no `b`"]),
        ("in=named.npz --out in=named.npz --in-place --out same=a.bin", &["other arrays"]),
        ("in=only.npz --out in=c.npz:same --out same=c.npz", &["two outputs"]),
        ("in=only.npz --batch --out same=c.npz", &["c.npz", "a batch writes"]),
    ] {
        run(&format!("{arguments} --out negated=b.bin")).exits(2).says(said);
    }
}

#[test]
fn pipes_reach_the_emulated_run_and_a_tilde_is_the_home_directory() {
    needs!(XRT);
    let scratch = with_kernel();
    let shell = |script: &str| {
        let script = format!("run() {{ \"$0\" {RUN} \"$@\" --out negated=b.bin; }}; {script}");
        scratch.command("bash").args(["-c", &script, XCLHOST]).finish()
    };
    shell("seq 4 | gzip | run in=/dev/stdin --expect same=<(echo x; seq 4)").exits(0).prints(&["all 4 values agree"]);
    shell("mkfifo fifo; seq 5 8 >fifo & HOME=$PWD/home run in=fifo --out 'same=~/a.txt'").exits(0);
    assert_eq!(scratch.read("home/a.txt"), "5\n6\n7\n8\n");
    shell("run in=fifo --expect same=fifo").exits(2).says(&["fifo", "only once"]);
    shell("run in=<(false) --out same=a.bin").exits(2).says(&["nothing came through the pipe"]);
}
