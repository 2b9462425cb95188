//! Kernels that are built from OpenCL C because no card has them.

use xclhost::{DeviceKind, Devices, ErrorKind, NdRange, Source};

use crate::library::{offset, operands};
use crate::support::rig::{Rig, driver};
use crate::support::{Finish, Scratch, assert_refused, emulated, in_child, loaded};

const ADD: &str = "__kernel void add(__global const uint *a, __global const uint *b, __global uint *sum, uint n) {
    size_t i = get_global_id(0);
    if (i < n) sum[i] = a[i] + b[i] + 9;
}";

pub fn add() -> Source {
    Source::new("add.cl", ADD).range(NdRange::from_argument("n", 1).local([64]))
}

#[test]
fn a_fallback_is_announced_once_and_can_be_forbidden() {
    needs!(POCL);
    let ran = in_child(&[], &[], |_| {
        let mut devices = Devices::new();
        devices.add_fallback("add", add());
        for _ in 0..2 {
            assert_eq!(offset(&mut devices.kernel("add").unwrap().slot().unwrap()), 9);
        }
        devices.use_only(DeviceKind::Card);
        assert_refused(devices.kernel("add"), ErrorKind::NoKernel, &["falling back to add.cl is forbidden"]);
    });
    if let Some(ran) = ran {
        assert_eq!(ran.exits(0).stderr.matches("no card has the kernel `add`; falling back to add.cl").count(), 1);
    }
}

#[test]
fn cards_come_first_and_a_buffer_moves_between_kinds_of_device() {
    needs!(POCL);
    emulated(&[], |scratch| {
        let mut devices = loaded(scratch.image("k.xclbin", "", ""));
        devices.add_fallback("add", add());
        let mut on_card = devices.kernel("add").unwrap().slot().unwrap();
        devices.use_only(DeviceKind::Cpu);
        let mut on_cpu = devices.kernel("add").unwrap().slot().unwrap();

        let (a, b, mut sum) = operands(&on_card, 70);
        on_card.run((&a, &b, &mut sum, 70)).unwrap();
        let (_, b, mut total) = operands(&on_cpu, 70);
        on_cpu.run((&sum.move_to(&on_cpu, "a").unwrap(), &b, &mut total, 70)).unwrap();
        assert_eq!(total.read().unwrap()[69], 69 + 100 + 100 + 9);
    });
}

#[test]
fn a_range_has_up_to_three_dimensions() {
    needs!(POCL);
    let ran = in_child(&[], &[], |scratch| {
        scratch.write("a dir/width.h", "#define WIDTH 4\n");
        let text = "#include \"width.h\"\n__kernel void grid(__global uint *out) {
            out[get_global_id(1) * WIDTH + get_global_id(0)] = 10 * get_global_id(1) + get_local_id(0); }";
        let mut devices = Devices::new();
        devices.add_fallback("grid", Source::open(scratch.write("a dir/grid.cl", text)).unwrap());
        let mut slot = devices.kernel("grid").unwrap().slot().unwrap();
        slot.set_range(NdRange::new([4, 2]).local([2, 1]));
        let mut out = slot.output::<u32>("out", 8).unwrap();
        slot.run((&mut out,)).unwrap();
        assert_eq!(*out.read().unwrap(), [0, 1, 0, 1, 10, 11, 10, 11]);
    });
    ran.map(|ran| ran.exits(0));
}

#[test]
fn a_build_error_shows_the_compilers_log() {
    needs!(POCL);
    let scratch = Scratch::new();
    scratch.write("broken.cl", "\n__kernel void factorial(__global uint *out) { out[0] = misspelt; }\n");
    scratch.write("m.yaml", "version: 1\nfallback:\n  factorial: { source: broken.cl }\n");
    let ran = scratch.xclhost("validate async-transfer --manifest m.yaml").finish();
    ran.exits(2).prints(&["does not compile", "broken.cl:2", "misspelt"]);
}

#[test]
fn a_device_from_before_opencl_1_2_is_left_out() {
    needs!(POCL, HEADERS, COMPILER);
    let scratch = Scratch::new();
    let rig = Rig::new(&scratch, 0);
    let validate = |version: &str| {
        let mut command = rig.bare(&scratch, "validate vec-scale --device cpu --size 8");
        command.env("OPENCL_DYLIB_PATH", driver()).env("STAND_IN_DEVICE_VERSION", version).finish()
    };
    validate("OpenCL 1.2 stand-in").exits(0);
    validate("OpenCL 1.1 stand-in").exits(3).says(&["leaving out", "older than OpenCL 1.2"]);
}
