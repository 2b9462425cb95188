//! Several processes, and several users, on the same cards.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::time::Duration;

use xclhost::{Devices, ErrorKind, Manifest};

use crate::library::offset;
use crate::program::TwoCards;
use crate::support::fake_cards::{FakeSysfs, on_fake_cards, uuid};
use crate::support::{Finish, Scratch, assert_refused, emulated, loaded};

/// A process that holds a card's lock until its input ends.
fn holder(scratch: &Scratch, sysfs: &FakeSysfs, card: usize, options: &[&str]) -> Child {
    let mut command = scratch.command("env");
    command.args(options).arg(sysfs.card(card).path()).args(["sh", "-c", "echo; exec cat"]);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    assert_eq!(BufReader::new(child.stdout.take().unwrap()).read_line(&mut String::new()).unwrap(), 1);
    child
}

#[test]
fn a_card_in_use_can_be_shared_but_not_reprogrammed() {
    on_fake_cards(2, |scratch, sysfs| {
        let [a, _] =
            [("a.xclbin", ""), ("b.xclbin", "-D OFFSET=1")].map(|(name, options)| scratch.image(name, options, ""));
        let devices =
            Manifest::open(scratch.manifest(&["xclbin: a.xclbin, select: { index: 1 }"])).unwrap().apply().unwrap();
        let mut slot = devices.kernel("add").unwrap().slot().unwrap();
        drop(devices);
        scratch.xclhost("program m.yaml").finish().exits(0).prints(&["keep"]);
        let this = format!("pid {}", std::process::id());
        scratch.xclhost("devices").finish().exits(0).prints(&[&this]);

        scratch.manifest(&["xclbin: b.xclbin"]);
        scratch.xclhost("program m.yaml").finish().exits(3).says(&["card 1 (0000:00:01.0)", &this, "--wait SECONDS"]);
        scratch.xclhost("program m.yaml --wait 0.3").finish().exits(3).says(&["waiting for", &this]);
        assert_eq!((sysfs.card(0).downloads(), &sysfs.holding()[1], offset(&mut slot)), (0, &uuid(a), 0));
    });
}

/// Uses image `a` on every card, and leaves `m.yaml` asking for `b`.
fn use_a_and_ask_for_b(scratch: &Scratch) -> Devices {
    scratch.image("b.xclbin", "-D OFFSET=1", "");
    scratch.manifest(&["xclbin: b.xclbin"]);
    loaded(scratch.image("a.xclbin", "", ""))
}

#[test]
fn a_queued_change_goes_ahead_once_the_card_is_let_go_on_old_xrt() {
    on_fake_cards(1, |scratch, sysfs| {
        let devices = use_a_and_ask_for_b(scratch);
        let mut queued = scratch.xclhost("program m.yaml --wait 200").stderr(Stdio::piped()).spawn().unwrap();
        let mut said = BufReader::new(queued.stderr.take().unwrap()).lines();
        assert!(said.any(|line| line.unwrap().contains("waiting for")));
        drop(devices);
        assert!(queued.wait().unwrap().success());
        assert_eq!(sysfs.holding(), [uuid(scratch.path("b.xclbin"))]);
    });
}

#[test]
fn a_card_stays_locked_until_its_host_ends_on_new_xrt() {
    on_fake_cards(1, |scratch, sysfs| {
        drop(use_a_and_ask_for_b(scratch));
        scratch.xclhost("program m.yaml").finish().exits(3).says(&[&format!("in use by pid {}", std::process::id())]);
        Manifest::open(scratch.path("m.yaml")).unwrap().apply().unwrap();
        assert_eq!(sysfs.holding(), [uuid(scratch.path("b.xclbin"))]);
    });
}

#[test]
fn a_host_in_a_container_is_not_in_its_own_way() {
    on_fake_cards(1, |scratch, sysfs| {
        let devices = use_a_and_ask_for_b(scratch);
        let swap = || Manifest::open(scratch.path("m.yaml")).unwrap().apply();
        sysfs.card(0).used_by(&[4_000_000, 4_000_001]);
        assert_refused(swap(), ErrorKind::Busy, &["pid 4000001"]);
        // The driver gives its number outside the container, once for each context.
        sysfs.card(0).used_by(&[4_000_000, 4_000_000]);
        swap().unwrap();
        assert_eq!(offset(&mut devices.kernel("add").unwrap().slot().unwrap()), 1);
    });
}

#[test]
fn a_refused_swap_keeps_its_own_lock() {
    on_fake_cards(1, |scratch, sysfs| {
        let [a, b] = [("a.xclbin", ""), ("b.xclbin", "-D OFFSET=1")].map(|(name, options)| {
            scratch.image(name, options, "");
            Manifest::open(scratch.manifest(&[&format!("xclbin: {name}")])).unwrap()
        });
        let devices = a.apply().unwrap();
        let mut other = holder(scratch, sysfs, 0, &["flock", "--shared", "--no-fork"]);
        assert_refused(
            b.clone().wait(Duration::from_millis(50)).apply(),
            ErrorKind::Busy,
            &[&format!("pid {} (", other.id())],
        );
        other.wait().unwrap();
        assert!(File::open(sysfs.card(0).path()).unwrap().try_lock().is_err());
        b.apply().unwrap();
        assert_eq!(offset(&mut devices.kernel("add").unwrap().slot().unwrap()), 1);
        File::open(sysfs.card(0).path()).unwrap().try_lock_shared().unwrap();
    });
}

#[test]
fn another_users_lock_counts_and_dies_with_its_holder() {
    needs!(XRT, HEADERS, ROOT);
    let setup = TwoCards::new();
    setup.put("a").exits(0);
    setup.scratch.command("chmod").args(["-R", "a+rX", "."]).finish().exits(0);
    let mut other =
        holder(&setup.scratch, &setup.sysfs, 1, &["setpriv", "--reuid=65534", "flock", "--exclusive", "--no-fork"]);
    // While a card is being reprogrammed, nobody may even start to use it.
    setup.put("a").exits(3).says(&[&format!("in use by pid {}", other.id())]);
    other.kill().and_then(|()| other.wait()).unwrap();
    setup.put("b").exits(0);
}

#[test]
fn a_host_that_knows_nothing_of_xclhost_is_named_too() {
    needs!(XRT, HEADERS);
    let setup = TwoCards::new();
    setup.put("a").exits(0);
    setup.sysfs.card(1).used_by(&[std::process::id()]);
    setup.put("a").exits(0);
    setup.put("b").exits(3).says(&[&format!("in use by pid {} (host-", std::process::id())]);
    assert_eq!(setup.state(), "aa");
}

#[test]
fn attaching_never_reprograms() {
    on_fake_cards(2, |scratch, sysfs| {
        let image = scratch.image("a.xclbin", "", "");
        let manifest = Manifest::open(scratch.manifest(&["xclbin: a.xclbin"])).unwrap();
        assert_refused(manifest.attach(), ErrorKind::Device, &["no card holds", "holds nothing", "xclhost program"]);
        sysfs.card(1).set("xclbinuuid", &uuid(image));
        let kernel = manifest.attach().unwrap().kernel("add").unwrap();
        assert_eq!(kernel.devices().iter().map(|card| card.index()).collect::<Vec<_>>(), [1]);
        assert_eq!(
            (offset(&mut kernel.slot().unwrap()), sysfs.card(0).downloads(), sysfs.card(1).downloads()),
            (0, 0, 0)
        );
    });
}

#[test]
fn attaching_fills_an_empty_emulated_card_but_swaps_none() {
    emulated(&[], |scratch| {
        scratch.image("a.xclbin", "", "");
        scratch.image("b.xclbin", "-D OFFSET=1", "");
        let devices = Manifest::open(scratch.manifest(&["xclbin: a.xclbin"])).unwrap().attach().unwrap();
        assert_refused(
            Manifest::open(scratch.manifest(&["xclbin: b.xclbin"])).unwrap().attach(),
            ErrorKind::Device,
            &["never programs"],
        );
        assert_eq!(offset(&mut devices.kernel("add").unwrap().slot().unwrap()), 0);
    });
}
