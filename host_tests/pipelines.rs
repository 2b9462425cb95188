//! `Pipeline` and `Elementwise`.

use std::collections::BTreeSet;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::{Sender, channel};
use std::sync::{Barrier, Mutex};
use std::time::Duration;

use xclhost::{Buffer, Devices, Elementwise, Error, ErrorKind, Kernel, NdRange, Out, Pipeline, Result, Slot, Source};

use crate::library::operands;
use crate::support::{Finish, Scratch, assert_refused, emulated, eventually, in_child, loaded, opencl_spy, pci_cards};

type Buffers = (Buffer<u32>, Buffer<u32>, Buffer<u32>);

fn pipeline(kernel: &Kernel, depth: usize) -> Pipeline<Buffers> {
    Pipeline::with_depth(kernel, depth, |slot| Ok(operands(slot, 4))).unwrap()
}

fn add_100(slot: &mut Slot, (a, b, sum): &mut Buffers, &job: &u32) -> Result<u32> {
    a.write()?.fill(job);
    slot.run((&*a, &*b, &mut *sum, 4))?;
    Ok(sum.read()?[3])
}

fn into(results: &mut Vec<u32>) -> impl FnMut(u32) -> Result<()> {
    |result| {
        results.push(result);
        Ok(())
    }
}

#[test]
fn jobs_spread_over_every_unit_and_results_keep_their_order() {
    emulated(&["--cards", "2"], |scratch| {
        let kernel = loaded(scratch.image("k.xclbin", "", "nk=add:2")).kernel("add").unwrap();
        let (mut pipeline, places, all_in) = (pipeline(&kernel, 4), Mutex::new(BTreeSet::new()), Barrier::new(4));
        for jobs in [200, 0] {
            let work = |slot: &mut Slot, buffers: &mut Buffers, job: &u32| {
                // The first four jobs wait for each other, so all four slots must have a job at once.
                if *job < 4 {
                    all_in.wait();
                }
                places.lock().unwrap().insert(format!("{slot:?}"));
                add_100(slot, buffers, job)
            };
            let mut results = Vec::new();
            pipeline.run(0..jobs, work, into(&mut results)).unwrap();
            assert!(results.into_iter().eq(100..100 + jobs));
        }
        assert_eq!(places.into_inner().unwrap().len(), 4);
    });
}

#[test]
fn a_slow_consumer_slows_the_producer() {
    emulated(&[], |scratch| {
        let mut pipeline = pipeline(&loaded(scratch.image("k.xclbin", "", "")).kernel("add").unwrap(), 3);
        let made = AtomicUsize::new(0);
        let endless = (0..).inspect(|_| _ = made.fetch_add(1, SeqCst));
        let stopped = pipeline.run(endless, add_100, |sum| {
            let ahead = sum as usize - 100 + 6;
            eventually("the window fills", || made.load(SeqCst) >= ahead);
            std::thread::sleep(Duration::from_millis(5));
            assert_eq!(made.load(SeqCst), ahead);
            if sum < 120 { Ok(()) } else { Err(Error::new(ErrorKind::Input, "enough")) }
        });
        assert_refused(stopped, ErrorKind::Input, &["enough"]);
    });
}

#[test]
fn an_error_comes_after_the_results_before_it_and_a_panic_is_passed_on() {
    emulated(&[], |scratch| {
        let mut pipeline = pipeline(&loaded(scratch.image("k.xclbin", "", "")).kernel("add").unwrap(), 3);
        let mut results = Vec::new();
        let work = |slot: &mut Slot, buffers: &mut Buffers, job: &u32| {
            if *job == 9 { slot.run((1,)).map(|_| 0) } else { add_100(slot, buffers, job) }
        };
        assert_refused(pipeline.run(0.., work, into(&mut results)), ErrorKind::Input, &["takes 4 arguments"]);
        assert!(results.into_iter().eq(100..109));
        let panics = std::panic::AssertUnwindSafe(|| {
            pipeline.run(0.., |_, _, &job| if job == 5 { panic!() } else { Ok(()) }, Ok)
        });
        assert!(std::panic::catch_unwind(panics).is_err());
    });
}

#[test]
fn when_a_card_fails_the_others_take_its_jobs() {
    emulated(&["--cards", "2"], |scratch| {
        let mut pipeline = pipeline(&loaded(scratch.image("k.xclbin", "", "")).kernel("add").unwrap(), 4);
        let (failures, mut results) = (AtomicUsize::new(0), Vec::new());
        let work = |slot: &mut Slot, buffers: &mut Buffers, job: &u32| {
            if slot.device().index() == 0 {
                failures.fetch_add(1, SeqCst);
                return Err(Error::new(ErrorKind::Device, "gone"));
            }
            eventually("card 0 fails", || failures.load(SeqCst) > 0);
            add_100(slot, buffers, job)
        };
        pipeline.run(0..50, work, into(&mut results)).unwrap();
        assert!(results.into_iter().eq(100..150) && failures.load(SeqCst) <= 2);
        let last = pipeline.run(0..50, |_, _, _| Err::<(), _>(Error::new(ErrorKind::Device, "gone too")), Ok);
        assert_refused(last, ErrorKind::Device, &["gone too"]);
    });
}

#[test]
fn an_open_channel_holds_up_neither_an_error_nor_a_failed_cards_jobs() {
    emulated(&["--cards", "2"], |scratch| {
        let mut pipeline = pipeline(&loaded(scratch.image("k.xclbin", "", "")).kernel("add").unwrap(), 2);
        let attempts = AtomicUsize::new(0);
        let work = |slot: &mut Slot, buffers: &mut Buffers, job: &u32| match (attempts.fetch_add(1, SeqCst), job) {
            (0, _) => Err(Error::new(ErrorKind::Device, "gone")),
            (_, 3) => Err(Error::new(ErrorKind::Input, "bad job")),
            _ => add_100(slot, buffers, job),
        };
        let send_next = |send: &Sender<u32>, sum: u32| {
            send.send(sum - 99).unwrap();
            Ok(())
        };
        // Each job is sent only when the one before it has its result.
        let (send, jobs) = channel();
        send.send(0).unwrap();
        let outcome = pipeline.run(jobs, work, |sum| send_next(&send, sum));
        assert_refused(outcome, ErrorKind::Input, &["bad job"]);
        assert!(attempts.load(SeqCst) == 5 && send.send(4).is_err());

        let (send, jobs) = channel();
        send.send(0).unwrap();
        let iterator: std::sync::mpsc::IntoIter<u32> = jobs.into_iter();
        assert_refused(pipeline.run(iterator, work, |sum| send_next(&send, sum)), ErrorKind::Input, &["bad job"]);

        // Any other iterator can be ended by dropping `deliver`.
        let (send, jobs) = channel();
        send.send(0).unwrap();
        let outcome = pipeline.run(jobs.into_iter().take(9), work, move |sum| send_next(&send, sum));
        assert_refused(outcome, ErrorKind::Input, &["bad job"]);
    });
}

/// `y[i] += a * (x[2i] + x[2i + 1])` and `copy[i] = x[2i]`. An `x` of 666 crashes the C++.
const BODY: &str = "y[i] += a * (x[2 * i] + x[2 * i + 1]); copy[i] = x[2 * i];";

fn on_cards(scratch: &Scratch) -> Devices {
    let crash = "if (x[2 * i] == 666) __builtin_trap();";
    scratch.write("k.cpp", format!("void k(int a, const short *x, long *y, float *copy, unsigned short n) {{ for (int i = 0; i < n; i++) {{ {crash} {BODY} }} }}"));
    scratch.xclhost("build k.cpp --kernel k -o k.xclbin").finish().exits(0);
    loaded(scratch.path("k.xclbin"))
}

fn from_source() -> Devices {
    let text = format!(
        "kernel void k(int a, global short *x, global long *y, global float *copy, ushort n) {{ size_t i = get_global_id(0); if (i < n) {{ {BODY} }} }}"
    );
    let mut devices = Devices::new();
    devices.add_fallback("k", Source::new("k.cl", &text).range(NdRange::from_argument("n", 1).local([64])));
    devices
}

fn elementwise(mut devices: Devices) -> (Kernel, Elementwise) {
    assert_refused(devices.kernel("k").unwrap().elementwise(), ErrorKind::Input, &["not declared elementwise"]);
    devices.declare_elementwise("k", "n");
    let kernel = devices.kernel("k").unwrap();
    (kernel.clone(), kernel.elementwise().unwrap())
}

fn check_in(k: &Elementwise, a: i32, x: &mut [i16], y: &mut [i64], copy: &mut [f32]) -> Result<()> {
    x.iter_mut().zip(0..).for_each(|(x, i)| *x = ((i + a) % 601) as i16);
    y.iter_mut().zip(0..).for_each(|(y, i)| *y = i);
    copy.fill(f32::NAN);
    let n = y.len();
    k.run((a, &*x, &mut *y, Out(copy), n))?;
    assert!(
        (0..n)
            .all(|i| y[i] == i as i64 + i64::from(a) * i64::from(x[2 * i] + x[2 * i + 1])
                && copy[i] == f32::from(x[2 * i])),
        "{a} {n}"
    );
    Ok(())
}

fn check(k: &Elementwise, a: i32, n: usize) -> Result<()> {
    check_in(k, a, &mut vec![0; 2 * n], &mut vec![0; n], &mut vec![0.0; n])
}

fn check_every_path(devices: Devices) {
    let (kernel, k) = elementwise(devices);
    // The last needs several launches, as its count does not fit the argument.
    [0, 1, 4097, 200_003].into_iter().try_for_each(|n| check(&k, 3, n)).unwrap();
    let (k, slot, n) = (k.chunk(8000).depth(3), kernel.slot().unwrap(), 30_001);
    [999, 1000, 1001, 7, 12_345].into_iter().try_for_each(|n| check(&k, -2, n)).unwrap();
    let (mut x, mut y, mut copy) =
        (slot.input("x", 2 * n).unwrap(), slot.output("y", n).unwrap(), slot.output("copy", n).unwrap());
    check_in(&k, 5, &mut x.write().unwrap(), &mut y.write().unwrap(), &mut copy.write().unwrap()).unwrap();

    let k = k.timeout(Duration::from_secs(200));
    std::thread::scope(|scope| {
        for thread in 0..8 {
            let k = &k;
            scope.spawn(move || {
                (0..30).try_for_each(|event| check(k, thread % 2, 1 + (event * 97 + thread as usize) % 1100)).unwrap()
            });
        }
    });
    let (x, mut y, mut copy) = ([0i16; 6], [0i64; 3], [0f32; 3]);
    assert_refused(
        k.run((1, &x[..5], &mut y[..], Out(&mut copy), 3)),
        ErrorKind::Input,
        &["`x` has 5 elements, but `n` is 3"],
    );
    // The count does not fit one launch, and `copy` is twice as long as the kernel uses.
    assert_refused(
        check_in(&k, 1, &mut vec![0; 140_000], &mut vec![0; 70_000], &mut vec![0.0; 140_000]),
        ErrorKind::Input,
        &["`copy` is longer than `n`"],
    );
    assert_refused(k.run((1, &x[..], Out(&mut copy), &mut y[..], 3usize)), ErrorKind::Input, &["`y` is `long", "f32"]);
    assert_refused(
        k.chunk(4).run((1, &x[..], &mut y[..], Out(&mut copy), 3usize)),
        ErrorKind::Input,
        &["larger than a chunk"],
    );
}

#[test]
fn slices_of_any_length_are_right_on_two_cards() {
    emulated(&["--cards", "2"], |scratch| check_every_path(on_cards(scratch)));
}

#[test]
fn slices_of_any_length_are_right_on_two_cpu_devices() {
    needs!(POCL);
    in_child(&[], &[("POCL_DEVICES", "pthread pthread")], |_| check_every_path(from_source())).map(|ran| ran.exits(0));
}

/// The library tries other chunk sizes, depths, threads and stores as calls of one size are repeated.
fn check_every_cutting(mut devices: Devices, extra: u32) {
    devices.declare_elementwise("add", "n");
    let (kernel, n) = (devices.kernel("add").unwrap(), (1 << 20) + 77);
    let add = kernel.elementwise().unwrap();
    let check = |call: u32, a: &mut [u32], sum: &mut [u32]| {
        a.iter_mut().zip(call..).for_each(|(a, i)| *a = i);
        add.run((&*a, &*a, Out(sum), n)).unwrap();
        assert!(sum.iter().zip(call..).all(|(&sum, i)| sum == 2 * i + extra), "call {call}");
    };
    let (mut a, mut sum) = (vec![0; n], vec![0; n]);
    (0..24).for_each(|call| check(call, &mut a, &mut sum));
    let (mut a, _, mut sum) = operands(&kernel.slot().unwrap(), n);
    (0..12).for_each(|call| check(call, &mut a.write().unwrap(), &mut sum.write().unwrap()));
}

#[test]
fn repeated_large_calls_stay_right_while_they_are_tuned_on_a_card() {
    emulated(&[], |scratch| check_every_cutting(loaded(scratch.image("k.xclbin", "", "")), 0));
}

#[test]
fn repeated_large_calls_stay_right_while_they_are_tuned_on_a_cpu_device() {
    needs!(POCL);
    let ran = in_child(&[], &[], |_| {
        let mut devices = Devices::new();
        devices.add_fallback("add", crate::fallback::add());
        check_every_cutting(devices, 9);
    });
    ran.map(|ran| ran.exits(0));
}

/// `add` uses one element for each item, whatever the lengths of the slices.
fn check_long_slices(mut devices: Devices, extra: u32) {
    devices.declare_elementwise("add", "n");
    let kernel = devices.kernel("add").unwrap();
    let add = kernel.elementwise().unwrap().chunk(4096);
    let check = |a: &mut [u32], b: &[u32], sum: &mut [u32], n: usize, is_out: bool| {
        a.iter_mut().zip(0..).for_each(|(a, i)| *a = i);
        sum.fill(7);
        if is_out { add.run((&*a, b, Out(sum), n)) } else { add.run((&*a, b, &mut *sum, n)) }.unwrap();
        let expected = (0..sum.len()).map(|i| if i < n { a[i] + b[i] + extra } else { 7 });
        assert!(sum.iter().copied().eq(expected), "{} {} {} {n}", a.len(), b.len(), sum.len());
    };
    let check_lengths = |n: usize, [a, b, sum]: [usize; 3], is_out| {
        check(&mut vec![0; a * n], &vec![100; b * n], &mut vec![0; sum * n], n, is_out)
    };
    for n in [1, 8, 3001] {
        for lengths in [[1, 1, 1], [2, 2, 2], [1, 1, 3], [2, 1, 1], [1, 2, 1]] {
            check_lengths(n, lengths, true);
            check_lengths(n, lengths, false);
        }
    }
    let (mut a, b, mut sum) = operands(&kernel.slot().unwrap(), 6000);
    check(&mut a.write().unwrap(), &b.read().unwrap(), &mut sum.write().unwrap(), 3000, true);
    std::thread::scope(|scope| {
        for lengths in [[2, 2, 2], [2, 1, 1]].repeat(3) {
            scope.spawn(move || (0..10).for_each(|_| check_lengths(8, lengths, true)));
        }
    });
}

#[test]
fn slices_longer_than_the_count_keep_their_rest_on_a_card() {
    emulated(&[], |scratch| check_long_slices(loaded(scratch.image("k.xclbin", "", "")), 0));
}

#[test]
fn slices_longer_than_the_count_keep_their_rest_on_a_cpu_device() {
    needs!(POCL);
    let ran = in_child(&[], &[], |_| {
        let mut devices = Devices::new();
        devices.add_fallback("add", crate::fallback::add());
        check_long_slices(devices, 9);
    });
    ran.map(|ran| ran.exits(0));
}

/// Doubles `channels` elements for each item, in chunks of 1,024 elements.
fn double_channels() -> Elementwise {
    let text = "kernel void k(global const uint *x, global uint *y, uint channels, uint n) {
        uint i = get_global_id(0);
        if (i < n) for (uint c = 0; c < channels; c++) y[i * channels + c] = 2 * x[i * channels + c]; }";
    let mut devices = Devices::new();
    devices.add_fallback("k", Source::new("k.cl", text).range(NdRange::from_argument("n", 1)));
    devices.declare_elementwise("k", "n");
    devices.kernel("k").unwrap().elementwise().unwrap().chunk(4096)
}

/// A trial on 16 items reaches into the last one even if the kernel uses only 63 of each 64 elements.
#[test]
fn a_slice_that_is_only_slightly_too_long_keeps_its_rest() {
    needs!(POCL);
    let ran = in_child(&[], &[], |_| {
        let double = double_channels();
        for (channels, [in_x, in_y]) in [(63u32, [64, 63]), (63, [63, 64]), (63, [64, 64]), (64, [64, 64])] {
            for n in [16, 100] {
                let (x, mut y) = (Vec::from_iter(0..in_x * n), vec![7; (in_y * n) as usize]);
                double.run((&x[..], Out(&mut y), channels, n)).unwrap();
                let expected = (0..in_y * n).map(|i| if i < channels * n { 2 * i } else { 7 });
                assert!(y.into_iter().eq(expected), "{channels} of {in_x} and {in_y}, for {n} items");
            }
        }
    });
    ran.map(|ran| ran.exits(0));
}

#[test]
fn a_scalar_may_decide_how_much_of_a_slice_is_used() {
    needs!(POCL);
    let ran = in_child(&[], &[], |_| {
        let double = double_channels();
        for (channels, n) in [(2u32, 4u32), (1, 4), (2, 3000), (1, 3000)] {
            let (x, mut y) = (Vec::from_iter(n..3 * n), vec![7; 2 * n as usize]);
            double.run((&x[..], Out(&mut y), channels, n)).unwrap();
            let expected = (0..2 * n).map(|i| if i < channels * n { 2 * (n + i) } else { 7 });
            assert!(y.into_iter().eq(expected), "{channels} channels of {n}");
        }
    });
    ran.map(|ran| ran.exits(0));
}

#[test]
fn waiting_calls_share_launches_and_a_lone_one_does_not_wait() {
    check_shared_launches("");
}

#[test]
fn waiting_calls_share_launches_on_two_cards_too() {
    check_shared_launches("--cards 2");
}

fn check_shared_launches(options: &str) {
    pci_cards::on_cards(options, |scratch| {
        let (_, k) = elementwise(on_cards(scratch));
        check(&k, 1, 100).unwrap();
        opencl_spy::calls();
        let start = Barrier::new(16);
        std::thread::scope(|scope| {
            for _ in 0..16 {
                scope.spawn(|| {
                    start.wait();
                    for _ in 0..20 {
                        check(&k, 1, 100).unwrap();
                    }
                });
            }
        });
        let launches = opencl_spy::calls().iter().filter(|call| *call == "launch").count();
        assert!((20..160).contains(&launches), "{launches} launches for 320 calls");
    });
}

#[test]
fn a_call_that_crashes_the_kernel_fails_alone() {
    needs!(XRT);
    let ran = in_child(&[crate::support::XCLHOST, "emulate", "--"], &[], |scratch| {
        let ((_, k), start) = (elementwise(on_cards(scratch)), Barrier::new(7));
        std::thread::scope(|scope| {
            for _ in 0..6 {
                scope.spawn(|| {
                    start.wait();
                    for _ in 0..10 {
                        check(&k, 1, 50).unwrap();
                    }
                });
            }
            start.wait();
            for _ in 0..3 {
                assert_refused(
                    k.run((1, &[666i16, 0][..], &mut [0i64][..], Out(&mut [0f32]), 1usize)),
                    ErrorKind::Fault,
                    &["kernel k"],
                );
            }
        });
    });
    ran.map(|ran| ran.exits(1));
}

#[test]
fn a_swap_takes_the_buffers_of_an_elementwise_kernel_too() {
    pci_cards::on_cards("", |scratch| {
        let (_, k) = elementwise(on_cards(scratch));
        let k = k.chunk(8000);
        [10, 5000].into_iter().try_for_each(|n| check(&k, 1, n)).unwrap();
        let _other = loaded(scratch.image("other.xclbin", "", ""));
        for n in [10, 5000] {
            assert_refused(check(&k, 1, n), ErrorKind::Stale, &["reprogrammed"]);
        }
    });
}
