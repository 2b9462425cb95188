//! Faults in kernels become reports.

use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use nix::sys::signal::Signal;
use xclhost::{ErrorKind, Slot};

use super::{as_host, filled, line_of, loaded};
use crate::support::{Finish, Scratch, assert_has, assert_refused, eventually, signal, wait_with_stderr};

const KERNELS: &str = "copy lines wrong local";

fn at(comment: &str) -> String {
    format!("at {}", line_of("faults.cpp", comment))
}

/// `out[to] = in[from]`, on buffers of `length` elements.
fn copy(mut slot: Slot, length: i32, from: i32, to: i32) -> xclhost::Result<()> {
    let (input, mut out) =
        (filled(&slot, "in", &vec![0; length as usize]), slot.output::<i32>("out", length as usize)?);
    slot.run((&input, &mut out, from, to)).map(drop)
}

fn scalars(mut slot: Slot, first: i32, second: i32) -> xclhost::Result<i32> {
    let mut out = slot.output::<i32>("out", 1)?;
    slot.run((&mut out, first, second))?;
    Ok(out.read()?[0])
}

#[test]
fn a_write_one_element_outside_a_buffer_is_a_fault() {
    needs!(XRT);
    let ran = as_host(|scratch| {
        let slot = loaded(scratch, "faults.cpp", KERNELS, "", &[]);
        for length in [1, 10, 1023, 1024, 1025, 300_000] {
            copy(slot("copy"), length, 0, length - 1).unwrap();
            let size = 4 * length;
            let place = format!("`out[{length}]` is at byte offset {size}, and the buffer has {size} bytes");
            assert_refused(
                copy(slot("copy"), length, 0, length),
                ErrorKind::Fault,
                &["kernel copy (compute unit copy_1)", "wrote past the end of `out`", &place],
            );
        }
        // A loop that is one too long copies what lies past one buffer to past the other.
        assert_refused(copy(slot("copy"), 10, 10, 10), ErrorKind::Fault, &["`out[10]`"]);
        assert_refused(
            copy(slot("copy"), 10, 0, -1),
            ErrorKind::Fault,
            &["before the start of `out`", "`out[-1]`", &at("copying")],
        );
        assert_refused(copy(slot("copy"), 10, 0, 50_000_000), ErrorKind::Fault, &["`out[50000000]`", &at("copying")]);
    });
    ran.map(|ran| ran.exits(1).says(&["there were 9 faults"]));
}

#[test]
fn what_a_card_forgives_is_a_warning() {
    needs!(XRT);
    let ran = as_host(|scratch| {
        let slot = loaded(scratch, "faults.cpp", KERNELS, "", &[]);
        copy(slot("copy"), 1024, 1024, 0).unwrap();
        assert_refused(
            copy(slot("copy"), 1024, 100_000, 0),
            ErrorKind::Fault,
            &["read past the end of `in`", "`in[100000]`"],
        );
        let mut lines = slot("lines");
        let mut out = lines.output::<i32>("out", 20).unwrap();
        lines.run((&mut out, 2)).unwrap();
        assert_eq!(out.read().unwrap()[19], 19);
        assert_refused(lines.run((&mut out, 3)), ErrorKind::Fault, &["wrote past the end of `out`"]);
    });
    let read = format!(
        "warning: emulated card 0: kernel copy (compute unit copy_1) read past the end of `in` {}",
        at("copying")
    );
    ran.map(|ran| {
        ran.says(&[&read, "wrote the whole of `out[1]`", "make the buffer 128 bytes", "there were 2 faults"])
    });
}

#[test]
fn a_crash_an_assertion_and_an_exception_give_their_line() {
    needs!(XRT);
    let ran = as_host(|scratch| {
        let slot = loaded(scratch, "faults.cpp", KERNELS, "", &[]);
        for (how, words) in (0..).zip([
            ["wrote through a null", &at("null")],
            ["divided an integer by zero", &at("dividing")],
            ["failed the assertion `zero > 0`", &at("asserting")],
            ["threw an exception (std::out_of_range: ", &at("throwing")],
            ["overflowed its stack", "at faults.cpp:"],
        ]) {
            assert_refused(
                scalars(slot("wrong"), how, 0),
                ErrorKind::Fault,
                &[&words[..], &["kernel wrong (compute unit wrong_1)"]].concat(),
            );
        }
        assert_eq!(scalars(slot("wrong"), -1, 0).unwrap(), 7);
    });
    ran.map(|ran| ran.exits(1).prints(&["last words"]).says(&["there were 5 faults"]));
}

#[test]
fn sanitize_finds_reads_and_local_arrays_with_their_line() {
    needs!(XRT);
    let ran = as_host(|scratch| {
        let slot = loaded(scratch, "faults.cpp", KERNELS, "", &["--sanitize"]);
        for length in [10, 1024] {
            copy(slot("copy"), length, length - 1, length - 1).unwrap();
            let read = format!("read past the end of `in` {}: `in[{length}]`", at("copying"));
            assert_refused(copy(slot("copy"), length, length, 0), ErrorKind::Fault, &[&read]);
        }
        assert_refused(
            copy(slot("copy"), 10, 0, 10),
            ErrorKind::Fault,
            &["wrote past the end of `out`", &at("copying")],
        );
        assert_eq!(scalars(slot("local"), 7, 7).unwrap(), 1);
        assert_refused(
            scalars(slot("local"), 8, 0),
            ErrorKind::Fault,
            &["wrote outside the variable `scratch`", &at("setting")],
        );
        assert_refused(
            scalars(slot("local"), 0, -500),
            ErrorKind::Fault,
            &["used index -500 of an array", &at("indexing")],
        );
        assert_refused(scalars(slot("wrong"), 3, 0), ErrorKind::Fault, &["std::out_of_range", &at("throwing")]);
    });
    ran.map(|ran| ran.exits(1).says(&["there were 6 faults"]));
}

#[test]
fn a_timeout_says_where_an_endless_loop_is() {
    needs!(XRT);
    let scratch = Scratch::new();
    scratch.write(
        "k.cpp",
        "void factorial(volatile unsigned *out, unsigned n, unsigned divisor) {\n\n  for (;;) ++*out;\n}\n",
    );
    scratch.write("m.yaml", "version: 1\ncards:\n  - xclbin: k.xclbin\n");
    scratch.xclhost("build k.cpp --kernel factorial -o k.xclbin").finish().exits(0);
    let mut run = scratch.xclhost("emulate --timeout 4 --");
    let ran = run.args([crate::support::XCLHOST, "validate", "--manifest", "m.yaml"]).finish();
    ran.exits(1).says(&[
        "still running after 4s",
        "kernel factorial (compute unit factorial_1) has not ended",
        "is running at k.cpp:3",
    ]);
}

#[test]
fn ctrl_c_says_where_an_endless_loop_is() {
    needs!(XRT);
    let scratch = Scratch::new();
    let started = scratch.path("started");
    let body = format!("for (;;) mkdir({started:?}, 0700);");
    scratch.write("k.cpp", format!("#include <sys/stat.h>\nvoid spin(int *out) {{\n  {body}\n}}\n"));
    scratch.xclhost("build k.cpp --kernel spin -o k.xclbin").finish().exits(0);
    let mut run = scratch.xclhost("run spin --xclbin k.xclbin --out out=o.bin:i32:1 --timeout 60");
    let child = run.stderr(Stdio::piped()).spawn().unwrap();
    eventually("the kernel starts", || started.exists());
    signal(child.id(), Signal::SIGINT);
    let (status, said) = wait_with_stderr(child);
    assert_has(&said, &["kernel spin (compute unit spin_1) has not ended", "is running at k.cpp:3"]);
    assert!(status.signal() == Some(2) && !scratch.path("o.bin").exists(), "{status}: {said}");
}
