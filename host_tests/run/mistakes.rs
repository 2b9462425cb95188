//! A mistake in a command line or an input file gets an error that names it, and no file is lost.

use super::{numpy, words};
use crate::support::{Finish, Scratch, files_in};

#[test]
fn each_mistake_is_named_and_no_file_changes_with_numpy() {
    needs!(XRT, PYTHON);
    let scratch = Scratch::new();
    scratch.image("k.xclbin", "", "");
    let input = words(0..8);
    scratch.write("a.bin", &input);
    scratch.write("old.bin", "old");
    scratch.write("bad.txt", "1\n2\n-3\n");
    std::os::unix::fs::symlink("a.bin", scratch.path("link.bin")).unwrap();
    numpy(
        &scratch,
        "np.save('f.npy', np.zeros(8, 'f4')); np.save('o.npy', np.array([{}])); np.savez('z.npz', [1], [2])\n\
        open('cut.npy', 'wb').write(open('f.npy', 'rb').read()[:-1])",
    );
    let (before, signature) = (files_in(scratch.path("")), "add(");
    for (arguments, said) in [
        ("b=a.bin --out sum=old.bin", &["`n` is missing", signature][..]),
        ("b=a.bin n=8 --out sun=old.bin", &["`sun`", signature]),
        ("b=a.bin n=8 n=8 --out sum=old.bin", &["`n` is given twice"]),
        ("b=a.bin n=-1 --out sum=old.bin", &["`n`", "-1", "4294967295"]),
        ("b=a.bin n=1.5 --out sum=old.bin", &["`n`", "1.5"]),
        ("b=8 n=8 --out sum=old.bin", &["`b`", "takes a file"]),
        ("b=none.npy n=8 --out sum=old.bin", &["none.npy"]),
        ("b=f.npy n=8 --out sum=old.bin", &["f.npy is of float32", "uint32"]),
        ("b=a.bin n=8 --out sum=old.bin:f32:8", &["old.bin is of float32"]),
        ("b=o.npy n=8 --out sum=old.bin", &["o.npy", "object"]),
        ("b=z.npz n=8 --out sum=old.bin", &["z.npz", "`arr_0`, `arr_1`"]),
        ("b=cut.npy n=8 --out sum=old.bin", &["cut.npy", "cut short"]),
        ("b=bad.txt n=3 --out sum=old.bin", &["bad.txt", "line 3"]),
        ("b=a.bin n=8 --out sum=link.bin", &["link.bin is an input too"]),
        ("b=a.bin n=8 --out sum=k.xclbin --in-place", &["k.xclbin is an input too"]),
        ("b=a.bin n=8 --out sum=old.bin --trace ./old.bin", &["two outputs"]),
        ("b=a.bin n=8 --out sum=old.bin/c.bin", &["old.bin/c.bin"]),
        ("b=a.bin n=8 --out sum=old.bin:u32:99999999999", &["`sum`"]),
    ] {
        let ran = scratch.xclhost(&format!("run add --xclbin k.xclbin a=a.bin {arguments}")).finish().says(said);
        assert!(matches!(ran.status, 2 | 3), "{ran:?}");
    }
    scratch.xclhost("run ad --xclbin k.xclbin").finish().exits(2).says(&["no kernel `ad`", "add, "]);

    let overrun = "run add --xclbin k.xclbin a=a.bin b=a.bin n=8 --out sum=old.bin:u32:7";
    scratch.xclhost(overrun).finish().exits(1).says(&["`sum`"]);
    let endless = "run spin --xclbin k.xclbin rounds=0 --out out=old.bin:u32:1 --timeout 0.3";
    scratch.xclhost(endless).finish().exits(1).says(&["spin"]);
    assert_eq!((scratch.read("old.bin"), std::fs::read(scratch.path("a.bin")).unwrap()), ("old".into(), input));
    assert_eq!(files_in(scratch.path("")), before);
}
