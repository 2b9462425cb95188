//! Plan, apply, verify and roll back, on cards that remember their images.

use std::fs;

use serde_json::{Value, json};
use xclhost::Xclbin;

use crate::support::rig::{BLANK, INTERFACE, Rig, uuid};
use crate::support::{Finish, Ran, Scratch, edit, files_in};

/// Two cards, and the images `a.xclbin`, `b.xclbin` and `c.xclbin`.
pub struct Bench {
    pub rig: Rig,
    pub scratch: Scratch,
    pub uuids: [String; 3],
}

impl Bench {
    pub fn new() -> Self {
        let scratch = Scratch::new();
        let uuids = [("a", 0), ("b", 1), ("c", 2)]
            .map(|(name, n)| uuid(scratch.image(&format!("{name}.xclbin"), &format!("-D OFFSET={n}"), "")));
        Self { rig: Rig::new(&scratch, 2), scratch, uuids }
    }

    pub fn run(&self, arguments: &str) -> Ran {
        self.rig.xclhost(&self.scratch, arguments).finish()
    }

    /// Applies a manifest that puts one image on both cards.
    pub fn put(&self, name: &str) -> Ran {
        self.scratch.manifest(&[&format!("xclbin: {name}.xclbin")]);
        self.run("program m.yaml")
    }

    /// What each card holds, as a letter, or `-`.
    pub fn state(&self) -> String {
        let letter =
            |held: String| self.uuids.iter().position(|uuid| *uuid == held).map_or('-', |n| (b'a' + n as u8) as char);
        self.rig.holding().into_iter().map(letter).collect()
    }

    fn downloads(&self) -> [usize; 2] {
        [0, 1].map(|card| self.rig.card(card).downloads())
    }

    fn history(&self) -> Vec<Value> {
        self.run("history --json").exits(0).json()["changes"].as_array().unwrap().clone()
    }
}

fn column(ran: Ran, key: &str) -> Value {
    ran.exits(0).json()["cards"].as_array().unwrap().iter().map(|card| card[key].clone()).collect()
}

#[test]
fn a_second_apply_keeps_every_card_unless_forced() {
    needs!(XRT, HEADERS);
    let bench = Bench::new();
    bench.put("a").exits(0).says(&["loading a.xclbin on emulated card 0 (1 of 2)", "(2 of 2)"]);
    assert_eq!(column(bench.run("program m.yaml --json"), "action"), json!(["keep", "keep"]));
    assert_eq!((bench.state(), bench.downloads(), bench.history().len()), ("aa".into(), [1, 1], 1));
    assert_eq!(column(bench.run("program m.yaml --force --json"), "action"), json!(["program", "program"]));
    assert_eq!(bench.downloads(), [2, 2]);
}

#[test]
fn a_dry_run_says_what_and_why_and_touches_nothing() {
    needs!(XRT, HEADERS);
    let bench = Bench::new();
    let [a, b, c] = &bench.uuids;
    bench.rig.card(0).set("xclbinuuid", c).used_by(&[1]);
    bench.rig.card(1).set("xclbinuuid", a);
    bench.scratch.manifest(&["xclbin: a.xclbin", "xclbin: b.xclbin, select: { platform: u250 }"]);
    // The first entry would take the first card, but the second holds its image.
    assert_eq!(column(bench.run("program m.yaml --dry-run --json"), "uuid"), json!([b, a]));
    let ran = bench.run("program m.yaml --dry-run").exits(0);
    let ran = ran.prints(&[
        "WILL HOLD",
        &c[..8],
        &format!("{} b.xclbin", &b[..8]),
        "cards[1]: select { platform: u250 }",
        "it holds the image",
    ]);
    ran.says(&[&format!("holds {c}, of which the store has no copy"), "in use by pid 1", "no card was changed"]);
    assert_eq!((bench.state(), bench.downloads()), ("ca".into(), [0, 0]));
    assert!(!bench.rig.path("store").exists());
}

#[test]
fn everything_is_checked_before_the_first_card_changes() {
    needs!(XRT, HEADERS);
    let bench = Bench::new();
    let (wrong, right) = ("0".repeat(64), Xclbin::open(bench.scratch.path("b.xclbin")).unwrap().sha256().unwrap());
    for name in ["hw", "unfit"] {
        fs::copy(bench.scratch.path("b.xclbin"), bench.scratch.path(format!("{name}.xclbin"))).unwrap();
    }
    edit::set_mode(&bench.scratch.path("hw.xclbin"), 0);
    edit::set_interface(&bench.scratch.path("unfit.xclbin"), &INTERFACE.replace('1', "2"));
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
        bench.scratch.manifest(&["xclbin: a.xclbin, select: { index: 0 }", second]);
        bench.run("program m.yaml").exits(status).says(words);
        assert_eq!(bench.downloads(), [0, 0]);
    }
}

#[test]
fn the_bytes_that_were_hashed_are_the_bytes_that_are_loaded() {
    needs!(XRT, HEADERS);
    let bench = Bench::new();
    let pin = Xclbin::open(bench.scratch.path("b.xclbin")).unwrap().sha256().unwrap();
    bench.scratch.manifest(&["xclbin: a.xclbin", &format!("xclbin: b.xclbin, sha256: {pin}")]);
    bench.rig.card(0).set("plan", "run cp c.xclbin b.xclbin && truncate -s 0 a.xclbin");
    bench.run("program m.yaml").exits(0);
    assert_eq!((bench.state(), uuid(bench.scratch.path("b.xclbin"))), ("ab".into(), bench.uuids[2].clone()));
    assert!(bench.rig.path(&format!("store/images/{pin}.xclbin")).exists());
}

#[test]
fn a_failure_at_any_step_on_any_card_leaves_every_card_as_it_was() {
    needs!(XRT, HEADERS);
    let bench = Bench::new();
    bench.put("a").exits(0);
    for index in [0, 1] {
        let card = bench.rig.card(index);
        for (file, fault, words) in [
            ("shut", "", "cannot open the device"),
            ("plan", "refuse", "the driver refused the image"),
            ("plan", "wipe", "the driver refused the image"),
            ("plan", "fail to build", "cannot prepare the image"),
            ("plan", "lie", "XRT reported success, but the card holds"),
        ] {
            card.set(file, fault);
            bench.put("b").exits(3).says(&[
                &format!("cannot load b.xclbin on emulated card {index}"),
                words,
                "Every card is as it was",
            ]);
            card.remove(file);
            assert_eq!(
                (bench.state(), &bench.history().pop().unwrap()["status"]),
                ("aa".into(), &json!("rolled_back"))
            );
        }
    }
}

#[test]
fn cards_that_cannot_go_back_are_named_and_no_others() {
    needs!(XRT, HEADERS);
    let bench = Bench::new();
    let stranded =
        |ran: Ran| [0, 1].map(|card| ran.stderr.contains(&format!("card {card} (0000:00:0{card}.0) is not as it was")));
    let fail = |first: &str, second: &str, words: &str| {
        bench.rig.card(0).set("plan", first);
        bench.rig.card(1).set("plan", second);
        stranded(bench.put("b").exits(3).says(&[words]))
    };
    assert_eq!(
        (fail("ok", "refuse", "only `xbutil reset` empties a card"), bench.state()),
        ([true, false], "b-".into())
    );
    bench.put("a").exits(0);
    assert_eq!((fail("ok\nrefuse", "refuse", "and holds b.xclbin"), bench.state()), ([true, false], "ba".into()));
    bench.put("a").exits(0);
    assert_eq!((fail("ok", "wipe\nrefuse", "and holds nothing"), bench.state()), ([false, true], "a-".into()));
    bench.rig.card(0).set("xclbinuuid", &bench.uuids[2]);
    assert_eq!(
        (fail("ok", "refuse", "the store has no copy of that image"), bench.state()),
        ([true, false], "b-".into())
    );
    assert_eq!(bench.history().pop().unwrap()["status"], "failed");
}

#[test]
fn after_a_kill_applying_again_converges_and_a_rollback_goes_all_the_way() {
    needs!(XRT, HEADERS);
    let bench = Bench::new();
    bench.put("a").exits(0);
    for (card, moment, left) in
        [(0, "die before", "aa"), (0, "die after", "ba"), (1, "die before", "ba"), (1, "die after", "bb")]
    {
        bench.rig.card(card).set("plan", moment);
        bench.rig.set("store/images/.xclhost-draft", "half an image");
        assert_ne!(bench.put("b").status, 0);
        assert_eq!((bench.state(), &bench.history().pop().unwrap()["status"]), (left.into(), &json!("unfinished")));
        bench.put("b").exits(0);
        assert_eq!((bench.state(), files_in(bench.rig.path("store/images")).len()), ("bb".into(), 2));
        bench.run("rollback").exits(0);
        assert_eq!(bench.state(), "aa");
    }
}

#[test]
fn an_operator_can_list_changes_and_undo_them_without_the_files() {
    needs!(XRT, HEADERS);
    let bench = Bench::new();
    bench.run("rollback").exits(2).says(&["has no change to undo"]);
    bench.put("a").exits(0).says(&["holds nothing, and a rollback cannot empty it"]);
    bench.run("rollback").exits(2).says(&["nothing to go back to"]);
    assert!(!bench.put("b").exits(0).stderr.contains("cannot"));
    bench.put("c").exits(0);
    bench.scratch.command("rm").args(["a.xclbin", "b.xclbin", "c.xclbin"]).finish().exits(0);
    let change = format!("0000:00:01.0  {} -> {} c.xclbin", &bench.uuids[1][..8], &bench.uuids[2][..8]);
    bench.run("history").exits(0).prints(&["m.yaml: applied", &change]);
    for (arguments, state) in
        [("rollback --dry-run", "cc"), ("rollback", "bb"), ("rollback", "cc"), ("rollback 2", "aa")]
    {
        bench.run(arguments).exits(0);
        assert_eq!(bench.state(), state);
    }
    assert_eq!(bench.history().pop().unwrap()["source"], "rollback of 2");

    for stored in files_in(bench.rig.path("store/images")) {
        edit::set_rom_timestamp(&stored, 1);
    }
    bench.run("rollback").exits(2).says(&["has changed since it was stored"]);
}

#[test]
fn the_store_is_bounded_but_keeps_the_way_back() {
    needs!(XRT, HEADERS);
    let bench = Bench::new();
    for name in ["a", "b", "c"] {
        bench.scratch.manifest(&[&format!("xclbin: {name}.xclbin")]);
        bench.rig.xclhost(&bench.scratch, "program m.yaml").env("XCLHOST_STORE_MIB", "0").finish().exits(0);
    }
    let mut stored: Vec<String> = files_in(bench.rig.path("store/images")).iter().map(uuid).collect();
    stored.sort_by_key(|uuid| bench.uuids.iter().position(|known| known == uuid));
    assert_eq!(stored, bench.uuids[1..]);
}

#[test]
fn a_store_that_cannot_be_used_stops_no_card_and_loses_nothing() {
    needs!(XRT, HEADERS);
    let bench = Bench::new();
    for (history, name, words) in [("{ \"version\": 2 }", "a", "upgrade xclhost"), ("{ \"vers", "b", "is damaged")] {
        bench.rig.set("store/history.json", history);
        bench.put(name).exits(0).says(&["cannot be rolled back later", words]);
        bench.run("history").exits(2).says(&[words]);
        assert_eq!(
            (bench.state(), fs::read_to_string(bench.rig.path("store/history.json")).unwrap().trim()),
            (name.repeat(2), history)
        );
    }
    bench.rig.card(0).set("xclbinuuid", BLANK);
    bench
        .rig
        .xclhost(&bench.scratch, "program m.yaml")
        .env("XCLHOST_STORE", "/proc/none")
        .finish()
        .exits(0)
        .says(&["XCLHOST_STORE"]);
}
