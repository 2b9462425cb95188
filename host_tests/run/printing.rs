//! Where a kernel's own output goes.

use super::build;
use crate::support::{Finish, Scratch, XCLHOST};

#[test]
fn with_json_what_an_emulated_kernel_prints_goes_to_standard_error() {
    needs!(XRT);
    let scratch = Scratch::new();
    let kernel = "#include <cstdio>\n#include <iostream>
        void k(int *out) { printf(\"from printf\\n\"); std::cout << \"from cout\" << std::endl; *out = 1; }";
    build(&scratch, "k", kernel);
    let line = "run k --xclbin k.xclbin --out out=o.txt:i32:1";
    scratch.xclhost(line).finish().exits(0).prints(&["from printf", "from cout"]);
    let mut under_emulate = scratch.xclhost("emulate --");
    under_emulate.arg(XCLHOST).args(line.split(' '));
    for mut command in [scratch.xclhost(line), under_emulate] {
        let ran = command.arg("--json").finish().exits(0).says(&["from printf", "from cout"]);
        assert_eq!(ran.json()["status"], "pass");
    }
}

#[test]
fn with_json_what_a_fallback_prints_goes_to_standard_error() {
    needs!(POCL);
    let scratch = Scratch::new();
    scratch.write("k.cl", "kernel void k(global int *out) { printf(\"from printf\\n\"); *out = 1; }");
    scratch.write("m.yaml", "version: 1\nfallback:\n  k: { source: k.cl }\n");
    let ran = scratch.xclhost("run k --manifest m.yaml --device cpu --out out=o.txt:i32:1 --json").finish();
    assert_eq!(ran.exits(0).says(&["from printf"]).json()["status"], "pass");
}
