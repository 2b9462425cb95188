//! Files that AMD's tools made, against XRT's own reading of them.

use std::path::Path;

use serde_json::{Value, json};

use crate::support::{Finish, Scratch, corpus, files_in};

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().unwrap().iter()
}

fn number(hex: &Value) -> u64 {
    u64::from_str_radix(hex.as_str().unwrap().trim_start_matches("0x"), 16).unwrap()
}

fn compare(ours: &Value, xrt: &Value) {
    assert_eq!((&ours["uuid"], &ours["target"]), (&xrt["uuid"], &xrt["target_type"]));
    if xrt["xsa_name"] != "" {
        assert_eq!(ours["platform"], xrt["xsa_name"]);
    }
    let our_bank = |bank: &Value| json!([bank["index"], bank["tag"], bank["base_address"], bank["size"], bank["used"]]);
    let xrt_bank = |bank: &Value| {
        json!([
            bank["index"],
            bank["tag"],
            number(&bank["base_address"]),
            bank["size_kb"].as_u64().unwrap() * 1024,
            bank["used"]
        ])
    };
    assert_eq!(
        items(&ours["banks"]).map(our_bank).collect::<Value>(),
        items(&xrt["mems"]).map(xrt_bank).collect::<Value>()
    );
    assert_eq!(items(&ours["kernels"]).count(), items(&xrt["kernels"]).count());
    for (ours, theirs) in items(&ours["kernels"]).zip(items(&xrt["kernels"])) {
        assert_eq!((&ours["name"], items(&ours["args"]).count()), (&theirs["name"], items(&theirs["args"]).count()));
        if xrt["caveat"].is_string() {
            // XRT found neither arguments nor compute units, and we must find both.
            assert!(items(&ours["args"]).zip(0..).all(|(arg, index)| arg["index"] == index && arg["name"] != ""));
            assert_ne!(items(&ours["compute_units"]).count(), 0);
        } else {
            compare_kernel(ours, theirs);
        }
    }
}

fn compare_kernel(ours: &Value, xrt: &Value) {
    for (ours, theirs) in items(&ours["args"]).zip(items(&xrt["args"])) {
        for key in ["name", "index", "offset", "size"] {
            assert_eq!(ours[key], theirs[key], "{key} of {theirs}");
        }
        assert_eq!(ours["type"], theirs["host_type"]);
        assert_eq!(ours["port"], theirs["port"].as_str().unwrap().trim_start_matches("no-port"));
    }
    let our_unit = |unit: &Value| {
        let name = format!("{}:{}", ours["name"].as_str().unwrap(), unit["name"].as_str().unwrap());
        json!([name, unit["base_address"].as_u64().unwrap_or(u64::MAX), unit["connections"]])
    };
    let xrt_unit = |unit: &Value| {
        let wire = |wire: &Value| json!({ "arg": wire["arg"], "banks": items(&wire["mems"]).map(|bank| bank["index"].clone()).collect::<Value>() });
        let wires = items(&unit["connections"]).map(wire).filter(|wire| wire["banks"] != json!([]));
        json!([unit["name"], number(&unit["base_address"]), wires.collect::<Value>()])
    };
    assert_eq!(
        items(&ours["compute_units"]).map(our_unit).collect::<Value>(),
        items(&xrt["compute_units"]).map(xrt_unit).collect::<Value>()
    );
}

#[test]
fn every_real_xclbin_reads_as_xrt_reads_it() {
    needs!(CORPUS);
    let scratch = Scratch::new();
    let mut images = files_in(corpus().join("xclbin"));
    images.retain(|path| path.extension().is_some_and(|extension| extension != "json"));
    assert_eq!(images.len(), 30);
    for image in images {
        let expected = std::fs::read(Path::with_extension(&image, "expected.json")).unwrap();
        let ours = scratch.xclhost("inspect --json").arg(&image).finish().exits(0).json();
        let comparison = std::panic::catch_unwind(|| compare(&ours, &serde_json::from_slice(&expected).unwrap()));
        assert!(comparison.is_ok(), "{} is not read as XRT reads it", image.display());
        scratch.xclhost("inspect").arg(&image).finish().exits(0).prints(&[ours["uuid"].as_str().unwrap()]);
    }
}
