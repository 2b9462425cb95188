//! Reading manifests. Applying them is tested on emulated cards, in `host_tests`.

use std::path::Path;

use xclhost_base::{Result, Target, files};

use super::contents::{Contents, KEYS};
use super::{Manifest, entry, fallback, select};
use crate::runtime::{Extent, NdRange};

fn parse(text: &str) -> Result<Contents> {
    Contents::parse(Path::new("conf/m.yaml"), text)
}

#[test]
fn paths_and_ranges_are_resolved() {
    let manifest = parse(
        "version: 1\ncards:\n  - xclbin: \"{target}/a b.xclbin\"\n  - xclbin: ~/c.xclbin\n\
         fallback:\n  k: { source: k.cl, global: [n / 16, 4], local: [8, 2] }\n  j: { source: /j.cl, global: n, elementwise: Yes }",
    )
    .unwrap();
    assert_eq!(manifest.entries[0].path(Target::SwEmu), Path::new("conf/sw_emu/a b.xclbin"));
    assert_eq!(manifest.entries[1].path(Target::Hw), files::path_from_env("HOME").unwrap().join("c.xclbin"));
    let (k, j) = (&manifest.fallbacks["k"], &manifest.fallbacks["j"]);
    let expected =
        NdRange::of(vec![Extent::Argument { name: "n".into(), per_item: 16 }, Extent::Fixed(4)]).local([8, 2]);
    assert_eq!((k.source.as_path(), &k.range), (Path::new("conf/k.cl"), &Some(expected)));
    assert_eq!((&k.elementwise, j.elementwise.as_deref()), (&None, Some("n")));
}

#[test]
fn values_that_look_like_numbers_keep_their_text() {
    for hash in [
        "1".repeat(64),
        "0".repeat(64),
        format!("{}e1", "2".repeat(62)),
        format!("0b{}", "1".repeat(62)),
        "AB".repeat(32),
    ] {
        let text = format!(
            "version: 1.0\ncards:\n  - {{ select: {{ bdf: 3B:00.1 }}, xclbin: 1e5, sha256: {hash}, kernels: no }}"
        );
        let entry = &parse(&text).unwrap().entries[0];
        assert_eq!((&entry.pins[&None].sha256, entry.kernels[0].0.as_str()), (&hash, "no"));
        assert_eq!(
            (entry.path(Target::Hw), entry.selector.to_string()),
            ("conf/1e5".into(), "{ bdf: 0000:3b:00.1 }".into())
        );
    }
}

#[test]
fn anchors_and_merge_keys_work_as_yaml_says() {
    let text = "version: 1\nx-base: &base { xclbin: a, kernels: [k] }\nx-other: &other { xclbin: b, select: { index: 3 } }\n\
                cards:\n  - *base\n  - { <<: *base, xclbin: own }\n  - <<: [*other, *base]\n";
    let entries = parse(text).unwrap().entries;
    let read =
        entries.iter().map(|entry| (entry.path(Target::Hw), entry.kernels.len(), entry.selector.emulated_index()));
    assert!(read.eq([("conf/a".into(), 1, None), ("conf/own".into(), 1, None), ("conf/b".into(), 1, Some(3))]));
}

#[test]
fn mistakes_are_named_and_placed() {
    let card = |rest: &str| format!("version: 1\ncards:\n  - xclbin: a.xclbin\n    {rest}\n");
    let fallback = |rest: &str| format!("version: 1\nfallback:\n  k: {{ source: k.cl, {rest} }}\n");
    let hash = "a".repeat(64);
    for (text, location, words) in [
        (String::new(), "", "the manifest is empty"),
        ("cards: []".into(), ":1:1", "`version: 1`"),
        ("# note\nVersion: 1".into(), ":2:1", "did you mean `version`?"),
        ("version: 2\nfuture: 1".into(), ":1:10", "upgrade xclhost"),
        ("version: one".into(), ":1:10", "write `version: 1`"),
        ("version: 1".into(), "", "nothing to apply"),
        ("version: 1\ncards:\n  - xclbin: {target}/a.xclbin".into(), ":3:21", "in quotes"),
        ("version: 1\ncards:\n\t- xclbin: a".into(), ":3:1", "not tabs"),
        ("version: 1\ncards:\n  - a.xclbin".into(), ":3:5", "such as `xclbin: kernels.xclbin`"),
        ("version: 1\ncards:\n  - kernels: [k]".into(), ":3:5", "`xclbin` is missing"),
        (card("kernel: [k]"), ":4:5", "no key `kernel` here; did you mean `kernels`?"),
        (card("xclbin: b.xclbin"), ":4:5", "`xclbin` is given twice"),
        (card("<<: { kernel: k }"), ":4:11", "did you mean `kernels`?"),
        (card("<<: 3"), ":4:5", "`<<` takes a map"),
        (card("sha256:"), ":4:5", "`sha256` has no value"),
        (card("sha256: abc"), ":4:13", "`sha256: abc` is not 64 hex digits"),
        (card("sha256: { sw: abc }"), ":4:15", "`sw` is not a target"),
        (card(&format!("sha256: {{ hw: {hash},\n      HW: {hash} }}")), ":5:7", "`hw` is given twice"),
        (card("select:"), ":4:5", "`select` has no value"),
        (card("select: 3b:00.1"), ":4:13", "such as `{ bdf: 3b:00.1 }`"),
        (card("select: { bdf: 3b }"), ":4:20", "not a PCI address"),
        (card("select: { index: -1 }"), ":4:22", "a whole number"),
        (card("select:\n      platform: *_u250_*"), ":5:24", "starts with * in quotes"),
        (card("kernels: !set k"), ":4:14", "without a `!` tag"),
        (card("x-é: 1\n---\nversion: 1"), "", "more than one document"),
        (fallback("global: n * 2"), ":3:30", "`global: n * 2` is not a number"),
        (fallback("global: n / 0"), ":3:22", "divides by 0"),
        (fallback("global: [n, m], local: 4"), ":3:38", "for each dimension"),
        (fallback("local: 4"), ":3:22", "needs a `global`"),
        (fallback("global: 8, elementwise: true"), ":3:33", "counts the elements"),
        (fallback("}\n  k: { source: j.cl"), ":4:3", "`k` is given twice"),
        ("[".repeat(100_000), "", "nest over 128"),
    ] {
        let message = parse(&text).unwrap_err().to_string();
        assert!(
            message.starts_with(&format!("conf/m.yaml{location}: ")) && message.contains(words),
            "{text:.80}\n{message}"
        );
    }
}

#[test]
fn alias_bombs_are_refused() {
    let levels = (1..30).map(|level| format!("a{level}: &a{level} [{}]\n", format!("*a{}, ", level - 1).repeat(9)));
    let deep = format!("version: 1\na0: &a0 [x]\n{}", levels.collect::<String>());
    let wide = format!("version: 1\na: &a {}\nb: [{}]", "x".repeat(500_000), "*a, ".repeat(100_000));
    for bomb in [deep, wide] {
        let (result, used) = xclhost_testing::allocations::measure(|| parse(&bomb));
        assert!(result.unwrap_err().to_string().contains("with its aliases written out it is over the limit"));
        assert!(used.peak < 64 << 20, "{}", used.peak);
    }
}

#[test]
fn indentation_that_only_libyaml_allows_is_read() {
    let entries = parse("version: 1\ncards:\n  - xclbin: \"a\"# note\n    kernels: [j,\n    k]\n").unwrap().entries;
    assert_eq!((entries[0].path(Target::Hw), entries[0].kernels.len()), ("conf/a".into(), 2));
}

#[test]
fn the_schema_has_the_keys_that_are_read() {
    let schema: serde_json::Value = serde_json::from_str(Manifest::SCHEMA).unwrap();
    let parts = &schema["definitions"];
    for (part, keys) in [
        (&schema, &KEYS[..]),
        (&parts["card"], &entry::KEYS),
        (&parts["select"], &select::KEYS),
        (&parts["fallback"], &fallback::KEYS),
    ] {
        let listed: std::collections::BTreeSet<&str> =
            part["properties"].as_object().unwrap().keys().map(String::as_str).collect();
        assert_eq!(listed, keys.iter().copied().collect());
    }
}

#[test]
fn mutations_are_survived() {
    let valid = "version: 1\nx-a: &a { kernels: [k] }\ncards:\n  - <<: *a\n    select: { bdf: 3b:00.1 }\n    xclbin: \"é.xclbin\"\n\
                 fallback:\n  k: { source: k.cl, global: [n / 2], local: 4 }\n";
    let pieces: Vec<&str> = valid
        .split_inclusive([' ', '\n', ':'])
        .chain(["*a", "&", "!", "? ", "- ", "[", "|", "'", "%", "\u{85}"])
        .collect();
    xclhost_testing::mutation::survive(valid.as_bytes(), &pieces, |bytes| {
        let read = parse(&String::from_utf8_lossy(bytes));
        read.inspect_err(|error| assert!(error.to_string().starts_with("conf/m.yaml")))
    });
}
