//! Plan, apply, verify and roll back, on cards that remember their images.

use std::fs;

use serde_json::{Value, json};
use xclhost::Xclbin;

use crate::support::fake_cards::{BLANK, FakeSysfs, INTERFACE, uuid};
use crate::support::{Finish, Finished, Scratch, edit, files_in};

/// Two cards, and the images `a.xclbin`, `b.xclbin` and `c.xclbin`.
pub struct TwoCards {
    pub sysfs: FakeSysfs,
    pub scratch: Scratch,
    pub uuids: [String; 3],
}

impl TwoCards {
    pub fn new() -> Self {
        let scratch = Scratch::new();
        let uuids = [("a", 0), ("b", 1), ("c", 2)]
            .map(|(name, n)| uuid(scratch.image(&format!("{name}.xclbin"), &format!("-D OFFSET={n}"), "")));
        Self { sysfs: FakeSysfs::new(&scratch, 2), scratch, uuids }
    }

    pub fn run(&self, arguments: &str) -> Finished {
        self.sysfs.xclhost(&self.scratch, arguments).finish()
    }

    /// Applies a manifest that puts one image on both cards.
    pub fn put(&self, name: &str) -> Finished {
        self.scratch.manifest(&[&format!("xclbin: {name}.xclbin")]);
        self.run("program m.yaml")
    }

    /// What each card holds, as a letter, or `-`.
    pub fn state(&self) -> String {
        let letter =
            |held: String| self.uuids.iter().position(|uuid| *uuid == held).map_or('-', |n| (b'a' + n as u8) as char);
        self.sysfs.holding().into_iter().map(letter).collect()
    }

    fn downloads(&self) -> [usize; 2] {
        [0, 1].map(|card| self.sysfs.card(card).downloads())
    }

    fn history(&self) -> Vec<Value> {
        self.run("history --json").exits(0).json()["changes"].as_array().unwrap().clone()
    }
}

fn column(ran: Finished, key: &str) -> Value {
    ran.exits(0).json()["cards"].as_array().unwrap().iter().map(|card| card[key].clone()).collect()
}

#[test]
fn a_second_apply_keeps_every_card_unless_forced() {
    needs!(XRT, HEADERS);
    let setup = TwoCards::new();
    setup.put("a").exits(0).says(&["loading a.xclbin on emulated card 0 (1 of 2)", "(2 of 2)"]);
    assert_eq!(column(setup.run("program m.yaml --json"), "action"), json!(["keep", "keep"]));
    assert_eq!((setup.state(), setup.downloads(), setup.history().len()), ("aa".into(), [1, 1], 1));
    assert_eq!(column(setup.run("program m.yaml --force --json"), "action"), json!(["program", "program"]));
    assert_eq!(setup.downloads(), [2, 2]);
}

#[test]
fn a_dry_run_says_what_and_why_and_touches_nothing() {
    needs!(XRT, HEADERS);
    let setup = TwoCards::new();
    let [a, b, c] = &setup.uuids;
    setup.sysfs.card(0).set("xclbinuuid", c).used_by(&[1]);
    setup.sysfs.card(1).set("xclbinuuid", a);
    setup.scratch.manifest(&["xclbin: a.xclbin", "xclbin: b.xclbin, select: { platform: u250 }"]);
    // The first entry would take the first card, but the second card already holds that entry's image.
    assert_eq!(column(setup.run("program m.yaml --dry-run --json"), "uuid"), json!([b, a]));
    let ran = setup.run("program m.yaml --dry-run").exits(0);
    let ran = ran.prints(&[
        "WILL HOLD",
        &c[..8],
        &format!("{} b.xclbin", &b[..8]),
        "cards[1]: select { platform: u250 }",
        "it holds the image",
    ]);
    ran.says(&[&format!("holds {c}, of which the store has no copy"), "in use by pid 1", "no card was changed"]);
    assert_eq!((setup.state(), setup.downloads()), ("ca".into(), [0, 0]));
    assert!(!setup.sysfs.path("store").exists());
}

#[test]
fn everything_is_checked_before_the_first_card_changes() {
    needs!(XRT, HEADERS);
    let setup = TwoCards::new();
    let (wrong, right) = ("0".repeat(64), Xclbin::open(setup.scratch.path("b.xclbin")).unwrap().sha256().unwrap());
    for name in ["hw", "unfit"] {
        fs::copy(setup.scratch.path("b.xclbin"), setup.scratch.path(format!("{name}.xclbin"))).unwrap();
    }
    edit::set_mode(&setup.scratch.path("hw.xclbin"), 0);
    edit::set_interface(&setup.scratch.path("unfit.xclbin"), &INTERFACE.replace('1', "2"));
    for (second, status, words) in [
        (&format!("xclbin: b.xclbin, sha256: {wrong}")[..], 2, &[&wrong, &right[..], "m.yaml:4:33"][..]),
        (&format!("xclbin: b.xclbin, sha256: {{ hw: {right} }}"), 2, &["not sw_emu", "xclhost pin"]),
        ("xclbin: absent.xclbin", 2, &["m.yaml:4:7", "cannot read absent.xclbin"]),
        ("xclbin: b.xclbin, kernels: [add, cuont]", 2, &["m.yaml:4:40", "did you mean `count`?"]),
        ("xclbin: hw.xclbin", 2, &["built for hw"]),
        ("xclbin: unfit.xclbin", 3, &["interface uuid"]),
        ("xclbin: b.xclbin, select: { bdf: 00:00.0 }", 2, &["two entries claim one card", "m.yaml:3:5", "m.yaml:4:5"]),
        ("xclbin: b.xclbin, select: { bdf: d8:00.1 }", 3, &["no card matches", "0000:00:01.0"]),
    ] {
        setup.scratch.manifest(&["xclbin: a.xclbin, select: { index: 0 }", second]);
        setup.run("program m.yaml").exits(status).says(words);
        assert_eq!(setup.downloads(), [0, 0]);
    }
}

#[test]
fn the_bytes_that_were_hashed_are_the_bytes_that_are_loaded() {
    needs!(XRT, HEADERS);
    let setup = TwoCards::new();
    let pin = Xclbin::open(setup.scratch.path("b.xclbin")).unwrap().sha256().unwrap();
    setup.scratch.manifest(&["xclbin: a.xclbin", &format!("xclbin: b.xclbin, sha256: {pin}")]);
    setup.sysfs.card(0).set("plan", "run cp c.xclbin b.xclbin && truncate -s 0 a.xclbin");
    setup.run("program m.yaml").exits(0);
    assert_eq!((setup.state(), uuid(setup.scratch.path("b.xclbin"))), ("ab".into(), setup.uuids[2].clone()));
    assert!(setup.sysfs.path(&format!("store/images/{pin}.xclbin")).exists());
}

#[test]
fn a_failure_at_any_step_on_any_card_leaves_every_card_as_it_was() {
    needs!(XRT, HEADERS);
    let setup = TwoCards::new();
    setup.put("a").exits(0);
    for index in [0, 1] {
        let card = setup.sysfs.card(index);
        for (file, fault, words) in [
            ("shut", "", "cannot open the device"),
            ("plan", "refuse", "the driver refused the image"),
            ("plan", "wipe", "the driver refused the image"),
            ("plan", "fail to build", "cannot prepare the image"),
            ("plan", "lie", "XRT reported success, but the card holds"),
        ] {
            card.set(file, fault);
            setup.put("b").exits(3).says(&[
                &format!("cannot load b.xclbin on emulated card {index}"),
                words,
                "Every card is as it was",
            ]);
            card.remove(file);
            assert_eq!(
                (setup.state(), &setup.history().pop().unwrap()["status"]),
                ("aa".into(), &json!("rolled_back"))
            );
        }
    }
}

#[test]
fn cards_that_cannot_go_back_are_named_and_no_others() {
    needs!(XRT, HEADERS);
    let setup = TwoCards::new();
    let stranded = |ran: Finished| {
        [0, 1].map(|card| ran.stderr.contains(&format!("card {card} (0000:00:0{card}.0) is not as it was")))
    };
    let fail = |first: &str, second: &str, words: &str| {
        setup.sysfs.card(0).set("plan", first);
        setup.sysfs.card(1).set("plan", second);
        stranded(setup.put("b").exits(3).says(&[words]))
    };
    assert_eq!(
        (fail("ok", "refuse", "only `xbutil reset` empties a card"), setup.state()),
        ([true, false], "b-".into())
    );
    setup.put("a").exits(0);
    assert_eq!((fail("ok\nrefuse", "refuse", "and holds b.xclbin"), setup.state()), ([true, false], "ba".into()));
    setup.put("a").exits(0);
    assert_eq!((fail("ok", "wipe\nrefuse", "and holds nothing"), setup.state()), ([false, true], "a-".into()));
    setup.sysfs.card(0).set("xclbinuuid", &setup.uuids[2]);
    assert_eq!(
        (fail("ok", "refuse", "the store has no copy of that image"), setup.state()),
        ([true, false], "b-".into())
    );
    assert_eq!(setup.history().pop().unwrap()["status"], "failed");
}

#[test]
fn after_a_kill_applying_again_converges_and_a_rollback_goes_all_the_way() {
    needs!(XRT, HEADERS);
    let setup = TwoCards::new();
    setup.put("a").exits(0);
    for (card, moment, left) in
        [(0, "die before", "aa"), (0, "die after", "ba"), (1, "die before", "ba"), (1, "die after", "bb")]
    {
        setup.sysfs.card(card).set("plan", moment);
        setup.sysfs.set("store/images/.xclhost-draft", "half an image");
        assert_ne!(setup.put("b").status, 0);
        assert_eq!((setup.state(), &setup.history().pop().unwrap()["status"]), (left.into(), &json!("unfinished")));
        setup.put("b").exits(0);
        assert_eq!((setup.state(), files_in(setup.sysfs.path("store/images")).len()), ("bb".into(), 2));
        setup.run("rollback").exits(0);
        assert_eq!(setup.state(), "aa");
    }
}

#[test]
fn an_operator_can_list_changes_and_undo_them_without_the_files() {
    needs!(XRT, HEADERS);
    let setup = TwoCards::new();
    setup.run("rollback").exits(2).says(&["has no change to undo"]);
    setup.put("a").exits(0).says(&["holds nothing, and a rollback cannot empty it"]);
    setup.run("rollback").exits(2).says(&["nothing to go back to"]);
    assert!(!setup.put("b").exits(0).stderr.contains("cannot"));
    setup.put("c").exits(0);
    setup.scratch.command("rm").args(["a.xclbin", "b.xclbin", "c.xclbin"]).finish().exits(0);
    let change = format!("0000:00:01.0  {} -> {} c.xclbin", &setup.uuids[1][..8], &setup.uuids[2][..8]);
    setup.run("history").exits(0).prints(&["m.yaml: applied", &change]);
    for (arguments, state) in
        [("rollback --dry-run", "cc"), ("rollback", "bb"), ("rollback", "cc"), ("rollback 2", "aa")]
    {
        setup.run(arguments).exits(0);
        assert_eq!(setup.state(), state);
    }
    assert_eq!(setup.history().pop().unwrap()["source"], "rollback of 2");

    for stored in files_in(setup.sysfs.path("store/images")) {
        edit::set_rom_timestamp(&stored, 1);
    }
    setup.run("rollback").exits(2).says(&["has changed since it was stored"]);
}

#[test]
fn the_store_is_bounded_but_keeps_the_way_back() {
    needs!(XRT, HEADERS);
    let setup = TwoCards::new();
    for name in ["a", "b", "c"] {
        setup.scratch.manifest(&[&format!("xclbin: {name}.xclbin")]);
        setup.sysfs.xclhost(&setup.scratch, "program m.yaml").env("XCLHOST_STORE_MIB", "0").finish().exits(0);
    }
    let mut stored: Vec<String> = files_in(setup.sysfs.path("store/images")).iter().map(uuid).collect();
    stored.sort_by_key(|uuid| setup.uuids.iter().position(|known| known == uuid));
    assert_eq!(stored, setup.uuids[1..]);
}

#[test]
fn a_store_that_cannot_be_used_stops_no_card_and_loses_nothing() {
    needs!(XRT, HEADERS);
    let setup = TwoCards::new();
    for (history, name, words) in [("{ \"version\": 2 }", "a", "upgrade xclhost"), ("{ \"vers", "b", "is damaged")] {
        setup.sysfs.set("store/history.json", history);
        setup.put(name).exits(0).says(&["cannot be rolled back later", words]);
        setup.run("history").exits(2).says(&[words]);
        assert_eq!(
            (setup.state(), fs::read_to_string(setup.sysfs.path("store/history.json")).unwrap().trim()),
            (name.repeat(2), history)
        );
    }
    setup.sysfs.card(0).set("xclbinuuid", BLANK);
    setup
        .sysfs
        .xclhost(&setup.scratch, "program m.yaml")
        .env("XCLHOST_STORE", "/proc/none")
        .finish()
        .exits(0)
        .says(&["XCLHOST_STORE"]);
}
