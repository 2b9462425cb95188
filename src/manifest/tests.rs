//! Reading manifests. Applying them is tested on emulated cards, in `host_tests`.

use super::*;
use crate::Target;

fn parse(text: &str) -> Result<Manifest> {
    Manifest::parse(Path::new("conf/devices.yaml"), text)
}

#[test]
fn paths_and_ranges_are_resolved() {
    let manifest = parse(
        "version: 1\ncards:\n  - xclbin: \"{target}/a b.xclbin\"\nfallback:\n  k: { source: k.cl, global: [n / 16, 4], local: [8, 2], elementwise: true }\n",
    )
    .unwrap();
    assert_eq!(manifest.entries[0].path(Target::SwEmu), Path::new("conf/sw_emu/a b.xclbin"));
    let expected =
        NdRange::of(vec![Extent::Argument { name: "n".into(), per_item: 16 }, Extent::Fixed(4)]).local([8, 2]);
    assert_eq!(
        (manifest.fallbacks["k"].source.as_path(), &manifest.fallbacks["k"].range),
        (Path::new("conf/k.cl"), &Some(expected))
    );
}

#[test]
fn mistakes_are_named() {
    let card = |rest: &str| format!("version: 1\ncards:\n  - xclbin: a.xclbin\n    {rest}\n");
    let fallback = |rest: &str| format!("version: 1\nfallback:\n  k: {{ source: k.cl, {rest} }}\n");
    for (text, words) in [
        (String::new(), "the manifest is empty"),
        ("cards: []".into(), "`version: 1`"),
        ("version: 2\nfuture: 1".into(), "upgrade xclhost"),
        ("version: 1".into(), "nothing to apply"),
        ("version: 1\ncards:\n  - xclbin: {target}/a.xclbin".into(), "in quotes"),
        ("version: 1\ncards:\n\t- xclbin: a".into(), "not tabs"),
        (
            card("kernel: [k]"),
            "unknown field `kernel`, expected one of `select`, `xclbin`, `sha256`, `kernels` at line 4",
        ),
        (card("xclbin: b.xclbin"), "duplicate entry with key \"xclbin\""),
        (card("sha256:"), "64 hex digits"),
        (card("sha256: abc"), "cards[0]: `sha256: abc` is not 64 hex digits"),
        (card("sha256: { sw: abc }"), "`sw` is not a target"),
        (card("select: { bdf: 3b }"), "not a PCI address"),
        (card("select: { index: }"), "cards[0].select.index"),
        (fallback("global: n * 2"), "fallback.k: `global: n * 2` should be"),
        (fallback("global: n / 0"), "divides by 0"),
        (fallback("global: [n, m], local: 4"), "for each dimension"),
        (fallback("local: 4"), "needs a `global`"),
        ("[".repeat(100_000), "nest over 128"),
    ] {
        let message = parse(&text).unwrap_err().to_string();
        assert!(message.contains(words), "{text:.80}: {message}");
    }
}

#[test]
fn an_alias_bomb_is_refused() {
    let levels = (1..30).map(|level| format!("a{level}: &a{level} [{}]\n", format!("*a{}, ", level - 1).repeat(9)));
    let message = parse(&format!("version: 1\na0: &a0 [x]\n{}", levels.collect::<String>())).unwrap_err().to_string();
    assert!(message.contains("repetition limit"), "{message}");
}
