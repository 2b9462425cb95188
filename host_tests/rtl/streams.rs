//! Links between RTL and C++ kernels.

use serde_json::json;
use xclhost::{ErrorKind, Slot};

use super::{as_host, build, fixture, loaded};
use crate::support::{Finish, Scratch, assert_refused};

const FILES: [&str; 3] = ["relay.xml", "relay.sv", "ends.cpp"];
const OPTIONS: &str = "-k send -k take -D STEP=100";
const LINKS: &str =
    "[connectivity]\nnk=relay:2\nsc=send_1.out:relay_1.in\nsc=relay_1.out:relay_2.in\nsc=relay_2.out:take_1.in";

/// Launches both ends together.
fn pass(slot: &impl Fn(&str) -> Slot, sent: i32, taken: i32) -> xclhost::Result<Vec<i32>> {
    let (mut send, mut take) = (slot("send"), slot("take"));
    let mut words = take.output::<i32>("words", 2 * taken as usize)?;
    std::thread::scope(|scope| {
        scope.spawn(move || send.run((sent,)));
        take.run((&mut words, taken)).and_then(|_| Ok(words.read()?.to_vec()))
    })
}

#[test]
fn packets_pass_from_cpp_through_rtl_to_cpp_and_a_stuck_one_is_explained() {
    needs!(XRT, VERILATOR, AP_INT);
    let ran = as_host("--mode hw_emu --back-pressure 20 --stall-limit 20000", |scratch| {
        let slot = loaded(scratch, &FILES.map(fixture), OPTIONS, LINKS);
        let expected = |count| {
            Vec::from_iter((0..count).flat_map(|i| [i + 200, i % 16 * 0x10 + if i % 8 == 7 { 0x301 } else { 0xf00 }]))
        };
        assert_eq!(pass(&slot, 8000, 8000).unwrap(), expected(8000));
        // The relay keeps a packet that has no end.
        let words = [
            "take_1) is deadlocked",
            "relay_2 is at cycle",
            "the stream `in` from relay_1.out is empty",
            "send_1 has finished",
        ];
        assert_refused(pass(&slot, 12, 12), ErrorKind::Fault, &words);
        assert_eq!(pass(&slot, 16, 16).unwrap(), expected(16));
    });
    let Some((ran, units)) = ran else { return };
    ran.exits(1).says(&["functional models, not cycle-accurate: send_1, take_1", "relay_2: "]);
    let unit = |name: &str| units.as_array().unwrap().iter().find(|unit| unit["unit"] == name).unwrap();
    // Of each packet's 32 bytes, TKEEP marks 30.
    let ports = &unit("relay_1")["ports"];
    assert_eq!([&ports[0]["bytes_read"], &ports[1]["bytes_written"]], [1003 * 30 + 16, 1003 * 30]);
    assert!(unit("relay_1")["cycles"].as_u64().unwrap() > 8000 && ports[1]["stalled_cycles"] != 0, "{units}");
    let functional = json!({ "card": 0, "kernel": "send", "unit": "send_1", "model": "functional", "streams": [] });
    for (key, value) in functional.as_object().unwrap() {
        assert_eq!(&unit("send_1")[key], value, "{key}");
    }
}

#[test]
fn wide_side_channels_pass_to_and_from_rtl() {
    needs!(XRT, VERILATOR, AP_INT);
    let ran = as_host("--mode hw_emu", |scratch| {
        let links = "[connectivity]\nsc=ends_1.out:wide_1.in\nsc=wide_1.out:ends_1.in";
        let mut ends =
            loaded(scratch, &["wide.xml", "wide.sv", "wide_ends.cpp"].map(fixture), "-k ends", links)("ends");
        let mut intact = ends.output::<i32>("intact", 1).unwrap();
        ends.run((&mut intact, 40)).unwrap();
        assert_eq!(intact.read().unwrap()[0], 40);
    });
    ran.map(|(ran, _)| ran.exits(0));
}

#[test]
fn a_link_that_runs_backwards_is_refused() {
    needs!(COMPILER, VERILATOR);
    let scratch = Scratch::new();
    let mut backwards = build(
        &scratch,
        &["relay.xml", "relay.sv"].map(fixture),
        "-D STEP=100",
        "[connectivity]\nnk=relay:2\nsc=relay_1.in:relay_2.out",
    );
    backwards.finish().exits(2).says(&["link.cfg:3", "`relay_1.in` is an input"]);
}
