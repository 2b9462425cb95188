//! Kernels in OpenCL C.

use xclhost::{ErrorKind, NdRange};

use super::{as_host, build, filled, fixture, loaded};
use crate::support::{Finish, Scratch, assert_refused};

pub const KERNELS: &str = "ids reverse builtins sums";

#[test]
fn work_items_have_their_ids_barriers_and_built_in_functions() {
    needs!(XRT, CLANG);
    let ran = as_host(|scratch| {
        let slot = loaded(scratch, "groups.cl", KERNELS, "nk=ids:2", &[]);

        let mut ids = slot("ids");
        let mut out = ids.output::<u32>("out", 24).unwrap();
        ids.set_range(NdRange::new([6, 4]).local([2, 2]));
        ids.run((&mut out,)).unwrap();
        let expected = |at: u32| 230_000 + at / 12 * 1000 + at % 6 / 2 * 100 + at / 6 % 2 * 10 + at % 2;
        assert_eq!(*out.read().unwrap(), Vec::from_iter((0..24).map(expected)));

        let mut builtins = slot("builtins");
        let (input, mut out) =
            (filled(&builtins, "in", &[-7.0f32, 16.0, 2.5, 3e10]), builtins.output::<i32>("out", 12).unwrap());
        builtins.set_range(NdRange::new([3]));
        builtins.run((&input, &mut out)).unwrap();
        assert_eq!(*out.read().unwrap(), [-2, 16, 2, i32::MAX, 2, 1, 2, 1, 20, 255 + 3 + 31, 4 + 2 + 3, 15]);

        let mut reverse = slot("reverse");
        let mut data = filled(&reverse, "data", &Vec::from_iter(0..16));
        reverse.set_range(NdRange::new([16]).local([8]));
        reverse.run((&mut data, -1)).unwrap();
        assert_eq!(*data.read().unwrap(), Vec::from_iter((0..16).map(|at| at ^ 7)));
        reverse.set_range(NdRange::new([8]).local([8]));
        assert_refused(
            reverse.run((&mut data, 2)),
            ErrorKind::Fault,
            &["reverse_1", "a barrier that only some work-items"],
        );
    });
    ran.map(|ran| ran.exits(1).says(&["there was 1 fault"]));
}

#[test]
fn every_built_in_function_compiles_and_links() {
    needs!(COMPILER, CLANG);
    let scratch = Scratch::new();
    let lines = std::fs::read_to_string(crate::support::source("crates/toolchain/src/native/builtins.cl")).unwrap();
    // A built-in function is included if the source mentions its name, even where a member has that name too.
    let names = lines.lines().filter_map(|line| line.strip_prefix("/* ")?.split(' ').next());
    let others = [
        "half_exp",
        "native_divide",
        "fast_length",
        "atom_inc",
        "convert_uchar16_sat",
        "convert_float",
        "convert_long2_rtn",
    ];
    let members: String = names.chain(others).map(|name| format!("int {name};")).collect();
    assert!(members.len() > 1500);
    let source = scratch
        .write("k.cl", format!("struct All {{ {members} }};\nkernel void k(global int *a) {{ *a = atom_inc(a); }}\n"));
    assert_eq!(build(&scratch, &source, "k", "").finish().exits(0).stderr, "");
}

#[test]
fn without_clang_the_error_says_what_to_install() {
    needs!(COMPILER);
    let scratch = Scratch::new();
    let ran = build(&scratch, &fixture("groups.cl"), "ids", "").env("XCLHOST_CLANG", "absent-clang").finish();
    ran.exits(3).says(&["OpenCL C needs clang", "apt-get install clang"]);
}
