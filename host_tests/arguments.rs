//! The card's rules for banks, sizes and types, which hold in emulation too.

use std::collections::BTreeSet;
use std::time::Duration;

use xclhost::{ByValue, ErrorKind};

use crate::library::{offset, operands};
use crate::support::{Finish, assert_refused, emulated, loaded, source};

const APART: &str = "nk=add:2:left.right\nsp=left.a:DDR[1]\nsp=left.b:DDR[2]\nsp=right.a:DDR[3]\nsp=right.b:DDR[3]\nsp=right.sum:DDR[3]";
const MIB: usize = (1 << 20) / 4;

#[test]
fn a_buffer_in_a_bank_out_of_reach_names_the_banks_and_harms_nothing() {
    emulated(&[], |scratch| {
        let devices = loaded(scratch.image("k.xclbin", "", APART));
        let [mut left, right] = ["add:{left}", "add:{right}"].map(|name| devices.kernel(name).unwrap().slot().unwrap());
        let ((_, b, mut sum), (far, ..)) = (operands(&left, 4), operands(&right, 4));
        assert_refused(
            left.run((&far, &b, &mut sum, 4)),
            ErrorKind::Input,
            &["`a` reaches DDR[1]", "is in DDR[3]", "move_to"],
        );
        // Had XRT seen the wrong buffer, its kernel object would now refuse right ones too.
        let near = far.move_to(&left, "a").unwrap();
        left.run((&near, &b, &mut sum, 4)).unwrap();
        assert_eq!(*sum.read().unwrap(), [100, 101, 102, 103]);
    });
}

#[test]
fn compute_units_on_different_banks_are_all_used() {
    emulated(&[], |scratch| {
        let kernel = loaded(scratch.image("k.xclbin", "", APART)).kernel("add").unwrap();
        let mut slots = [kernel.slot().unwrap(), kernel.slot().unwrap()];
        assert_eq!(slots.each_mut().map(offset), [0, 0]);
        assert_eq!(BTreeSet::from(slots.each_ref().map(|slot| slot.compute_unit().unwrap())), ["left", "right"].into());
    });
}

#[test]
fn a_buffer_too_large_for_its_bank_names_argument_size_bank_and_limit() {
    emulated(&["--platform", "u280"], |scratch| {
        let wiring = "sp=add_1.a:HBM[4]\nsp=add_1.b:HBM[8:9]\nsp=add_1.sum:DDR[1]";
        let slot = loaded(scratch.image("k.xclbin", "--platform u280", wiring)).kernel("add").unwrap().slot().unwrap();
        let refused = |name, mib: usize, words: &[&str]| {
            assert_refused(slot.input::<u32>(name, mib * MIB), ErrorKind::Input, words)
        };
        refused("a", 257, &["`a` needs 257 MiB", "HBM[4] holds 256 MiB"]);
        refused("b", 513, &["`b` needs 513 MiB", "HBM[8:9] holds 512 MiB"]);
        refused("sum", 4096, &["`sum` needs 4 GiB", "DDR[1]", "under 4 GiB"]);
        assert_refused(slot.input::<u32>("a", usize::MAX / 2), ErrorKind::Input, &["do not fit in memory"]);
        slot.input::<u32>("b", 257 * MIB).unwrap();

        let first = slot.input::<u32>("a", 20 * MIB).unwrap();
        refused("a", 240, &["holds 256 MiB, and other buffers take 20 MiB"]);
        drop(first);
        slot.input::<u32>("a", 240 * MIB).unwrap();
    });
}

#[test]
fn banks_with_a_gap_between_them_make_no_group() {
    emulated(&["--platform", "u280"], |scratch| {
        let wiring = "sp=add_1.a:HBM[2:3]\nsp=add_1.a:HBM[6:7]";
        let slot = loaded(scratch.image("k.xclbin", "--platform u280", wiring)).kernel("add").unwrap().slot().unwrap();
        assert_refused(slot.input::<u32>("a", 257 * MIB), ErrorKind::Input, &["HBM[7] holds 256 MiB"]);
    });
}

#[test]
fn the_command_holds_to_the_banks_size() {
    needs!(XRT);
    let scratch = crate::support::Scratch::new();
    scratch
        .xclhost("build --kernel VectorMul --platform u50 -o k.xclbin")
        .arg(source("hw/vec_scale.cpp"))
        .finish()
        .exits(0);
    scratch.manifest(&["xclbin: k.xclbin"]);
    let ran = scratch.xclhost(&format!("validate vec-scale --manifest m.yaml --size {}", 257 * MIB)).finish();
    ran.exits(2).prints(&["`src` needs 257 MiB", "HBM[0] holds 256 MiB"]);
}

#[test]
fn host_memory_is_page_aligned_and_zeroed() {
    emulated(&[], |scratch| {
        let slot = loaded(scratch.image("k.xclbin", "", "")).kernel("add").unwrap().slot().unwrap();
        for len in [1, 3, 1025, 1025, 1025] {
            let mut buffer = slot.input::<u32>("a", len).unwrap();
            let mut values = buffer.write().unwrap();
            assert!(values.as_ptr().addr() % 4096 == 0 && values.iter().all(|&value| value == 0));
            values.fill(u32::MAX);
        }
    });
}

#[test]
fn a_wrong_argument_names_itself_and_both_types() {
    emulated(&[], |scratch| {
        let devices = loaded(scratch.image("k.xclbin", "", ""));
        let (mut mixed, mut add) =
            (devices.kernel("mixed").unwrap().slot().unwrap(), devices.kernel("add").unwrap().slot().unwrap());
        let (mut seen, (a, b, mut sum)) = (mixed.output::<f64>("seen", 6).unwrap(), operands(&add, 4));
        for (result, words) in [
            (
                mixed.run((&mut seen, 1i8, 1i16, 1f32, 1u32, 1.0, true)),
                &["`big` is `unsigned long long`", "1 (u32)", "as u64"][..],
            ),
            (add.run((&a, &b, &mut sum, 4f32)), &["`n` is `unsigned int`", "4.0 (f32)"]),
            (add.run((&a, &b, &mut sum, -4)), &["`n`", "cannot hold -4"]),
            (add.run((&a, &b, &mut sum, ByValue([0u8; 3]))), &["of 4 bytes", "[u8; 3]"]),
            (add.run((&a, &b, &mut sum)), &["takes 4 arguments", "given 3", "`n` is missing"]),
            (add.run((&a, 7, &mut sum, 4)), &["`b` is `unsigned int*` and takes a buffer"]),
            (add.run((&a, &b, &mut sum, &a)), &["`n` is `unsigned int` and takes a number"]),
            (add.run((&a, &seen, &mut sum, 4)), &["`b` is `unsigned int*`", "holds f64"]),
            (add.run((&a, &b, &sum, 4)), &["`sum` is an output", "`&mut`"]),
        ] {
            assert_refused(result, ErrorKind::Input, words);
        }
        assert_refused(add.input::<u32>("total", 1), ErrorKind::Input, &["no argument `total`", "a, b, sum, n"]);
        add.run((&a, &b, &mut sum, ByValue(2u32))).unwrap();
        assert_eq!(*sum.read().unwrap(), [100, 101, 0, 0]);
    });
}

#[test]
fn waiting_for_a_compute_unit_is_not_counted_as_running() {
    emulated(&[], |scratch| {
        let kernel = loaded(scratch.image("k.xclbin", "", "")).kernel("spin").unwrap();
        let (mut long, mut short) = (kernel.slot().unwrap(), kernel.slot().unwrap());
        let (mut first, mut second) = (long.output::<u32>("out", 1).unwrap(), short.output::<u32>("out", 1).unwrap());
        // After this there is nothing to upload, so the launches reach the unit in order.
        long.run((&mut first, 1)).and_then(|_| short.run((&mut second, 1))).unwrap();
        let launch = long.start((first, 4_000_000_000u32)).unwrap();
        std::thread::sleep(Duration::from_millis(100));
        let (short, long) = (short.run((&mut second, 1)).unwrap(), launch.wait().unwrap().1);
        assert!(short.wait > short.compute && long.compute > long.wait, "{short:?}\n{long:?}");
        assert_eq!(short.total, short.upload + short.wait + short.compute + short.download);
    });
}
