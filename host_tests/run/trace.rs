//! Timelines, from the commands and from the library.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;
use xclhost::Trace;

use super::words;
use crate::library::operands;
use crate::support::{Finish, Scratch, emulated, loaded};

/// The names of the spans on each track of a timeline. It asserts that they do not overlap.
fn tracks(path: &Path) -> BTreeMap<String, Vec<String>> {
    let trace: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    let events = trace["traceEvents"].as_array().unwrap();
    let track = |title: &Value| {
        let name = title["args"]["name"].as_str().unwrap();
        let mut spans: Vec<_> = events.iter().filter(|span| span["ph"] == "X" && span["tid"] == title["tid"]).collect();
        let time = |span: &Value, key: &str| span[key].as_f64().unwrap();
        spans.sort_by(|a, b| time(a, "ts").total_cmp(&time(b, "ts")));
        let follows = |pair: &[&Value]| time(pair[0], "ts") + time(pair[0], "dur") <= time(pair[1], "ts") + 0.01;
        // On a busy machine XRT's times can leave a span empty, and inside another.
        let lasting: Vec<_> = spans.iter().copied().filter(|span| time(span, "dur") > 0.0).collect();
        assert!(lasting.windows(2).all(follows), "{name}: {spans:?}");
        (format!("{} {name}", title["pid"]), spans.iter().map(|span| span["name"].as_str().unwrap().into()).collect())
    };
    events.iter().filter(|event| event["name"] == "thread_name").map(track).collect()
}

fn runs_on_units(path: &Path) -> Vec<usize> {
    tracks(path).into_iter().filter(|(name, _)| name.contains("compute unit")).map(|(_, spans)| spans.len()).collect()
}

#[test]
fn the_library_records_while_a_trace_lives() {
    emulated(&[], |scratch| {
        let kernel = loaded(scratch.image("k.xclbin", "", "nk=add:2")).kernel("add").unwrap();
        let trace = Trace::start();
        for mut slot in [kernel.slot().unwrap(), kernel.slot().unwrap()] {
            let (a, b, mut sum) = operands(&slot, 4);
            slot.run((&a, &b, &mut sum, 4)).unwrap();
        }
        trace.save(scratch.path("t.json")).unwrap();
        let tracks = tracks(&scratch.path("t.json"));
        assert!(tracks.keys().take(2).eq(["1 compute unit add_1", "1 compute unit add_2"]), "{tracks:?}");
        let queue = ["upload", "run", "download"];
        assert!(tracks.values().eq([&["run"][..], &["run"], &queue, &queue]), "{tracks:?}");
    });
}

#[test]
fn run_and_validate_write_every_launch() {
    needs!(XRT);
    let scratch = Scratch::new();
    scratch.image("k.xclbin", "", "");
    scratch.write("a.bin", words(0..400));
    let line =
        "run add --xclbin k.xclbin a=a.bin:u32:100x4 b=a.bin:u32:100x4 n=4 --out sum=c.bin --batch --trace t.json";
    scratch.xclhost(line).finish().exits(0);
    assert_eq!(runs_on_units(&scratch.path("t.json")), [100]);
    scratch.manifest(&["xclbin: k.xclbin"]);
    scratch.xclhost("validate --manifest m.yaml --trace ./m.yaml").finish().exits(2).says(&["is the manifest"]);
    scratch.xclhost("validate migration --device card --trace t.json").finish().exits(0);
    assert_eq!(runs_on_units(&scratch.path("t.json")), [2, 2]);
}
