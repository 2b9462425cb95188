//! The public API, on emulated cards.

use std::collections::BTreeSet;
use std::time::Duration;

use xclhost::{Buffer, ErrorKind, Slot};

use crate::support::{Finish, XCLHOST, allocations, assert_refused, emulated, eventually, in_child, loaded};

/// `a`, `b` and `sum` for the kernel `add`, with `a[i] = i` and `b[i] = 100`.
pub fn operands(slot: &Slot, len: usize) -> (Buffer<u32>, Buffer<u32>, Buffer<u32>) {
    let (mut a, mut b) = (slot.input("a", len).unwrap(), slot.input("b", len).unwrap());
    a.write().unwrap().iter_mut().zip(0..).for_each(|(value, i)| *value = i);
    b.write().unwrap().fill(100);
    (a, b, slot.output("sum", len).unwrap())
}

/// Runs `add` once, and returns its image's `OFFSET`: by how much its result exceeds the true sum.
pub fn offset(slot: &mut Slot) -> u32 {
    let (a, b, mut sum) = operands(slot, 3);
    slot.run((&a, &b, &mut sum, 3)).unwrap();
    let sum = sum.read().unwrap();
    assert_eq!(*sum, [sum[0], sum[0] + 1, sum[0] + 2]);
    sum[0] - 100
}

#[test]
fn every_size_of_scalar_arrives_whole() {
    emulated(&[], |scratch| {
        let mut slot = loaded(scratch.image("k.xclbin", "", "")).kernel("mixed").unwrap().slot().unwrap();
        let mut seen = slot.output::<f64>("seen", 7).unwrap();
        slot.run((&mut seen, -5i8, -300i16, 1.5f32, 1u64 << 40, -0.25, true)).unwrap();
        assert_eq!(*seen.read().unwrap(), [-5.0, -300.0, 1.5, 2f64.powi(40), -0.25, 1.0, 0.0]);
    });
}

#[test]
fn kernels_and_compute_units_are_found_by_name() {
    emulated(&["--cards", "2"], |scratch| {
        let devices = loaded(scratch.image("k.xclbin", "", "nk=count:2:left.right"));
        let kernel = devices.kernel("count").unwrap();
        let mut slots: Vec<Slot> = (0..4).map(|_| kernel.slot().unwrap()).collect();
        let places: BTreeSet<_> = slots.iter().map(|slot| (slot.device().index(), slot.compute_unit())).collect();
        assert_eq!(places.len(), 4);
        // Each unit has statics of its own, so this shows that the launches went where they should.
        for slot in &mut slots {
            let mut launches = slot.output::<u32>("out", 1).unwrap();
            slot.run((&mut launches,)).unwrap();
            assert_eq!(launches.read().unwrap()[0], 1);
        }
        assert_eq!(devices.kernel("count:{right}").unwrap().slot().unwrap().compute_unit(), Some("right"));
        assert_refused(devices.kernel("count:{rigth}"), ErrorKind::NoKernel, &["did you mean `right`?"]);
        assert_refused(devices.kernel("Count"), ErrorKind::NoKernel, &["did you mean `count`?"]);
    });
}

#[test]
fn work_goes_on_while_the_host_does() {
    emulated(&[], |scratch| {
        let mut slot = loaded(scratch.image("k.xclbin", "", "")).kernel("add").unwrap().slot().unwrap();
        let (a, b, sum) = operands(&slot, 5000);
        let launch = slot.start((a, b, sum, 5000)).unwrap();
        eventually("the launch ends", || launch.is_done());
        let ((a, b, sum, _), timings) = launch.wait().unwrap();
        assert_eq!(sum.read().unwrap()[4999], 5099);
        assert!(
            timings.upload > Duration::ZERO && timings.compute > Duration::ZERO && timings.download > Duration::ZERO
        );

        // Results feed the next launch without coming back to the host.
        let (mut a, b, mut sum) = (a.lend(), b.lend(), sum.lend());
        for _ in 0..10 {
            slot.enqueue((&a, &b, &mut sum, 5000)).unwrap();
            slot.enqueue((&sum, &b, &mut a, 5000)).unwrap();
        }
        assert_eq!(a.wait().unwrap().read().unwrap()[1], 2001);
    });
}

#[test]
fn an_endless_kernel_times_out_while_other_units_run() {
    emulated(&[], |scratch| {
        let devices = loaded(scratch.image("k.xclbin", "", ""));
        let mut slot = devices.kernel("spin").unwrap().slot().unwrap();
        slot.set_timeout(Some(Duration::from_millis(200)));
        let mut out = slot.output::<u32>("out", 1).unwrap();
        assert_refused(slot.run((&mut out, 0)), ErrorKind::Timeout, &["spin:{spin_1}", "within 200ms"]);
        assert_refused(out.read(), ErrorKind::Timeout, &["may still be using this buffer"]);
        assert_eq!(offset(&mut devices.kernel("add").unwrap().slot().unwrap()), 0);
    });
}

#[test]
fn threads_share_an_input() {
    emulated(&[], |scratch| {
        let kernel = loaded(scratch.image("k.xclbin", "", "nk=add:2")).kernel("add").unwrap();
        let (shared, ..) = operands(&kernel.slot().unwrap(), 1000);
        std::thread::scope(|scope| {
            for thread in 0..4 {
                let (mut slot, shared) = (kernel.slot().unwrap(), &shared);
                scope.spawn(move || {
                    let (_, mut b, mut sum) = operands(&slot, 1000);
                    for event in 0..20 {
                        b.write().unwrap().fill(thread * event);
                        slot.run((shared, &b, &mut sum, 1000)).unwrap();
                        assert!(sum.read().unwrap().iter().zip(0..).all(|(&sum, i)| sum == i + thread * event));
                    }
                });
            }
        });
    });
}

#[test]
fn a_launch_allocates_nothing_once_it_is_warm() {
    emulated(&[], |scratch| {
        let mut slot = loaded(scratch.image("k.xclbin", "", "")).kernel("add").unwrap().slot().unwrap();
        let (mut a, b, mut sum) = operands(&slot, 16);
        let mut event = |value| {
            a.write().unwrap().fill(value);
            slot.run((&a, &b, &mut sum, 16)).unwrap();
            assert_eq!(sum.read().unwrap()[15], value + 100);
        };
        (0..4).for_each(&mut event);
        let before = allocations();
        (4..100).for_each(&mut event);
        assert_eq!(allocations() - before, 0);
    });
}

#[test]
fn a_failure_can_give_the_buffers_back() {
    needs!(XRT);
    let ran = in_child(&[XCLHOST, "emulate", "--"], &[], |scratch| {
        let mut slot = loaded(scratch.image("k.xclbin", "", "")).kernel("crash").unwrap().slot().unwrap();
        let mut out = slot.output::<i32>("out", 2).unwrap();
        out.write().unwrap().fill(1);
        assert_refused(out.copy_to(&slot, "uot"), ErrorKind::Input, &["no argument `uot`"]);
        let ((out, _), cause) = slot.try_start((out, 0.5)).unwrap_err();
        assert_eq!((cause.kind(), &*out.read().unwrap()), (ErrorKind::Input, &[1, 1][..]));

        let ((out, _), outcome) = slot.start((out, 2)).unwrap().finish();
        assert_refused(outcome, ErrorKind::Fault, &["past the end"]);
        let mut lent = out.lend();
        slot.enqueue((&mut lent, 3)).unwrap();
        let (mut out, outcome) = lent.finish();
        assert_refused(outcome, ErrorKind::Fault, &["past the end"]);
        slot.run((&mut out, 1)).unwrap();
        assert_eq!(*out.read().unwrap(), [1, 7]);
    });
    ran.map(|ran| ran.exits(1));
}

fn write_to_inputs(mode: &'static str) {
    needs!(XRT);
    let ran = in_child(&[XCLHOST, "emulate", "--mode", mode, "--"], &[], |scratch| {
        let kernels = "void k(int *a, int *b, int *c, int *d) { a[1]++; b[0] = c[0] + d[0]; }\n\
            void look(int *seen, int *b) { b[0] = seen[1]; }\n\
            void later(int *owned) { owned[2000000] = 1; }";
        scratch.write("k.cpp", kernels);
        let build = format!("build k.cpp --kernel k --kernel look --kernel later --target {mode} -o k.xclbin");
        scratch.xclhost(&build).finish().exits(0);
        let devices = loaded(scratch.path("k.xclbin"));
        let [mut k, mut look, mut later] =
            ["k", "look", "later"].map(|name| devices.kernel(name).unwrap().slot().unwrap());
        let [a, mut b, mut c, mut d] = ["a", "b", "c", "d"].map(|name| k.input::<i32>(name, 2).unwrap());
        for round in 1..=10 {
            c.write().unwrap().fill(round);
            k.run((&a, &mut b, &c, &d)).unwrap();
            // Reading changes neither the host's copy nor the card's, and the next kernel to read them gets no fault.
            assert_eq!((a.read().unwrap()[1], b.read().unwrap()[0]), (0, 2 * round - 1));
            look.run((&a, &mut d)).unwrap();
        }
        later.start((later.input::<i32>("owned", 2_000_001).unwrap(),)).unwrap().wait().unwrap();
        let mut in_place = look.input::<i32>("seen", 2).unwrap();
        in_place.write().unwrap()[1] = 5;
        look.run((&in_place, &in_place)).unwrap();
    });
    if let Some(ran) = ran {
        let ran = ran.exits(0).says(&[
            "warning: the kernel `k` wrote to `a`",
            "`later` wrote to `owned`",
            "first as `seen` of `look`",
        ]);
        assert_eq!(ran.stderr.matches("wrote to").count(), 3, "{ran:?}");
    }
}

#[test]
fn a_write_to_an_input_is_warned_of_once_in_sw_emu() {
    write_to_inputs("sw_emu");
}

#[test]
fn a_write_to_an_input_is_warned_of_once_in_hw_emu() {
    write_to_inputs("hw_emu");
}

#[test]
fn a_count_beyond_a_buffer_never_reaches_a_card() {
    emulated(&[], |scratch| {
        let image = scratch.image("k.xclbin", "", "");
        let (mut declared, mut with_fallback) = (loaded(&image), loaded(&image));
        declared.declare_elementwise("add", "n");
        with_fallback.add_fallback("add", crate::fallback::add());
        for devices in [declared, with_fallback] {
            let mut slot = devices.kernel("add").unwrap().slot().unwrap();
            let ((a, _, mut sum), (_, b, _)) = (operands(&slot, 9), operands(&slot, 8));
            assert_refused(slot.run((&a, &b, &mut sum, 9)), ErrorKind::Input, &["`n` is 9", "`b` has only 8 elements"]);
            slot.run((&a, &b, &mut sum, 8)).unwrap();
            assert_eq!(sum.read().unwrap()[7..], [107, 0]);
        }
    });
}
