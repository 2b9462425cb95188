//! `StagedPipeline`. What it shares with `Pipeline` is tested in `pipelines.rs`.

use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::channel;

use xclhost::{Buffer, Devices, Error, ErrorKind, Kernel, Launcher, Result, StagedPipeline};

use crate::library::operands;
use crate::support::{Finish, XCLHOST, assert_refused, emulated, eventually, in_child, loaded};

const LENGTH: usize = 5000;

type Buffers = (Buffer<u32>, Buffer<u32>, Buffer<u32>);

fn pipeline(kernel: &Kernel, depth: usize) -> StagedPipeline<Buffers> {
    StagedPipeline::with_depth(kernel, depth, |slot| Ok(operands(slot, LENGTH))).unwrap()
}

fn start(launcher: Launcher<'_>, (a, b, sum): &mut Buffers, &job: &u32) -> Result<()> {
    a.write()?.fill(job);
    b.write()?.fill(2 * job);
    launcher.launch((&*a, &*b, &mut *sum, LENGTH))
}

fn finish((_, _, sum): &mut Buffers, _: &u32) -> Result<u32> {
    let sum = sum.read()?;
    assert!(sum.iter().all(|&value| value == sum[0]));
    Ok(sum[0])
}

/// Checks that the results are `3 * job + extra`, in order, and counts them in `delivered`.
fn in_order(delivered: &mut u32, extra: u32) -> impl FnMut(u32) -> Result<()> {
    move |sum| {
        assert_eq!(sum, 3 * *delivered + extra);
        *delivered += 1;
        Ok(())
    }
}

fn check_results_and_errors(kernel: &Kernel, extra: u32) {
    let mut pipeline = pipeline(kernel, 7);
    for jobs in [0, 1, 100] {
        let mut delivered = 0;
        pipeline.run(0..jobs, start, finish, in_order(&mut delivered, extra)).unwrap();
        assert_eq!(delivered, jobs);
    }
    let refused_at_9 = |launcher: Launcher<'_>, buffers: &mut Buffers, job: &u32| {
        if *job == 9 { launcher.launch((1,)) } else { start(launcher, buffers, job) }
    };
    let mut delivered = 0;
    let outcome = pipeline.run(0.., refused_at_9, finish, in_order(&mut delivered, extra));
    assert_refused(outcome, ErrorKind::Input, &["takes 4 arguments"]);
    assert_eq!(delivered, 9);

    // Each job is sent only when the one before it has its result.
    let ((send, jobs), mut sent) = (channel(), 0);
    send.send(0).unwrap();
    let outcome = pipeline.run(jobs, start, finish, |sum| {
        assert_eq!(sum, 3 * sent + extra);
        sent += 1;
        send.send(sent).unwrap();
        if sent < 20 { Ok(()) } else { Err(Error::new(ErrorKind::Input, "enough")) }
    });
    assert_refused(outcome, ErrorKind::Input, &["enough"]);
}

#[test]
fn results_are_right_and_in_order_on_two_cards() {
    emulated(&["--cards", "2"], |scratch| {
        check_results_and_errors(&loaded(scratch.image("k.xclbin", "", "nk=add:2")).kernel("add").unwrap(), 0);
    });
}

#[test]
fn results_are_right_and_in_order_on_two_cpu_devices() {
    needs!(POCL);
    let ran = in_child(&[], &[("POCL_DEVICES", "pthread pthread")], |_| {
        let mut devices = Devices::new();
        devices.add_fallback("add", crate::fallback::add());
        check_results_and_errors(&devices.kernel("add").unwrap(), 9);
    });
    ran.map(|ran| ran.exits(0));
}

#[test]
fn a_thread_starts_the_next_job_before_it_finishes_the_last() {
    emulated(&[], |scratch| {
        let mut pipeline = pipeline(&loaded(scratch.image("k.xclbin", "", "")).kernel("add").unwrap(), 2);
        let (asked_for, stages) = (AtomicUsize::new(0), Mutex::new(Vec::new()));
        // Once the third has been asked for, the second is waiting.
        let jobs = (0..3).inspect(|_| _ = asked_for.fetch_add(1, SeqCst));
        let noted_start = |launcher: Launcher<'_>, buffers: &mut Buffers, job: &u32| {
            eventually("the jobs are asked for", || asked_for.load(SeqCst) == 3);
            stages.lock().unwrap().push(("start", *job));
            start(launcher, buffers, job)
        };
        let noted_finish = |buffers: &mut Buffers, job: &u32| {
            stages.lock().unwrap().push(("finish", *job));
            finish(buffers, job)
        };
        pipeline.run(jobs, noted_start, noted_finish, in_order(&mut 0, 0)).unwrap();
        assert_eq!(stages.into_inner().unwrap()[..3], [("start", 0), ("start", 1), ("finish", 0)]);
    });
}

#[test]
fn when_a_card_fails_the_other_takes_both_jobs_of_each_thread() {
    emulated(&["--cards", "2"], |scratch| {
        let mut pipeline = pipeline(&loaded(scratch.image("k.xclbin", "", "")).kernel("add").unwrap(), 4);
        let (failures, mut delivered) = (AtomicUsize::new(0), 0);
        let failing_start = |launcher: Launcher<'_>, buffers: &mut Buffers, job: &u32| {
            if launcher.device().index() == 0 {
                failures.fetch_add(1, SeqCst);
                return Err(Error::new(ErrorKind::Device, "gone"));
            }
            eventually("card 0 fails", || failures.load(SeqCst) > 0);
            start(launcher, buffers, job)
        };
        pipeline.run(0..50, failing_start, finish, in_order(&mut delivered, 0)).unwrap();
        assert!(delivered == 50 && failures.load(SeqCst) <= 2);
    });
}

#[test]
fn a_launch_that_faults_is_not_finished_and_its_buffers_serve_again() {
    needs!(XRT);
    let ran = in_child(&[XCLHOST, "emulate", "--"], &[], |scratch| {
        scratch.write("k.cpp", "void k(int *out, int value) { if (value < 0) __builtin_trap(); out[0] = value; }");
        scratch.xclhost("build k.cpp --kernel k -o k.xclbin").finish().exits(0);
        let kernel = loaded(scratch.path("k.xclbin")).kernel("k").unwrap();
        let mut pipeline = StagedPipeline::with_depth(&kernel, 2, |slot| slot.output::<i32>("out", 1)).unwrap();
        let start = |launcher: Launcher<'_>, out: &mut Buffer<i32>, &value: &i32| launcher.launch((out, value));
        let finish = |out: &mut Buffer<i32>, &value: &i32| {
            assert_eq!(out.read().unwrap()[0], value);
            Ok(())
        };
        assert_refused(pipeline.run([-1], start, finish, Ok), ErrorKind::Fault, &["kernel k"]);
        pipeline.run(1..5, start, finish, Ok).unwrap();
    });
    ran.map(|ran| ran.exits(1));
}
