//! `hls_math.h`: its results, and its warnings of what it does not match.

use super::{build, fixture, xclhost};
use crate::support::{Finish, Scratch};

#[test]
fn results_have_amds_types_rounding_and_saturation() {
    needs!(XRT, AP_INT);
    let scratch = Scratch::new();
    let built = build(&scratch, &fixture("maths.cpp"), "values", "").finish().exits(0);
    // The source has unmatched calls too, but not in this kernel.
    assert!(!built.stderr.contains("warning"), "{}", built.stderr);
    xclhost(&scratch, "run values --xclbin k.xclbin --out line=line.txt:i32:1").finish().exits(0);
    let line = std::fs::read_to_string(scratch.path("line.txt")).unwrap();
    assert_eq!(line.trim(), "0", "the call on that line of maths.cpp is wrong");
}

#[test]
fn an_unmatched_function_is_named_at_every_build() {
    needs!(XRT, AP_INT);
    let scratch = Scratch::new();
    let warnings = [
        "warning: kernel `unmatched` calls hls::tan on ap_fixed<16, 8>: ",
        "warning: kernel `unmatched` calls hls::sqrt on int32_t: ",
        "warning: kernel `unmatched` calls hls::fmax on ap_fixed<16, 8>: another argument is a C ",
        "warning: kernel `unmatched` calls hls::asin on ap_fixed<16, 1>: ",
    ];
    build(&scratch, &fixture("maths.cpp"), "unmatched", "").finish().exits(0).says(&warnings);
    // This one comes from the cache.
    let mut stand_in = xclhost(&scratch, "emulate -- v++ -c -t sw_emu -k unmatched -o k.xo");
    stand_in.arg(fixture("maths.cpp")).finish().exits(0).says(&warnings);
}
