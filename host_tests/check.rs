//! `xclhost check`.
//!
//! The rules' cases are in `fixtures/check/`, where each function named `k_...` is a kernel. A comment such as
//! `// error: recursion` marks a finding on its line, `// fine: recursion` marks a near miss, and no other finding may
//! appear. The files end in `.in` to keep the linters from their deliberate mistakes.

use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};
use xclhost_hls::check::Rule;

use crate::support::{Finish, Scratch, files_in, source};

const CASES: [&str; 4] = ["calls", "pragmas", "dataflow", "indirect"];
/// The rules that need more than a marked line, and have tests of their own, below or in `estimates.rs`.
const TESTED_APART: [Rule; 4] = [Rule::MissedIi, Rule::UnusedDirective, Rule::CompileError, Rule::Incomplete];

const RECURSIVE: &str = "static int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }\n\
                         extern \"C\" void k(int *out) { *out = fib(*out); }\n";

/// A line, a severity or `fine`, and a rule.
type Mark = (u64, String, String);

fn cases(name: &str) -> String {
    fs::read_to_string(source(&format!("host_tests/fixtures/check/{name}.cpp.in"))).unwrap()
}

fn marks(text: &str) -> BTreeSet<Mark> {
    let lines = (1..).zip(text.lines()).filter_map(|(number, line)| Some((number, line.rsplit_once("// ")?.1)));
    let marks = lines.flat_map(|(number, comment)| {
        let marks = comment.split("; ").filter_map(|mark| mark.split_once(": "));
        marks.map(move |(severity, rule)| (number, severity.to_owned(), rule.to_owned()))
    });
    marks.filter(|mark| mark.1 != "xclhost").collect()
}

fn found(report: &Value) -> BTreeSet<Mark> {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let findings = report["findings"].as_array().unwrap().iter().filter(|one| one["rule"] != Rule::MissedIi.name());
    findings.map(|one| (one["line"].as_u64().unwrap(), text(&one["severity"]), text(&one["rule"]))).collect()
}

fn rules_found(report: &Value) -> Vec<String> {
    found(report).into_iter().map(|mark| mark.2).collect()
}

/// Checks all the kernels of one file of cases, and gives the report.
fn check_cases(name: &str) -> Value {
    let (scratch, text) = (Scratch::new(), cases(name));
    scratch.write("cases.cpp", &text);
    let other = "extern const int later = 1;\nint in_other_source(int x) { return x; }\n\
        template <class T> T instantiated(T x) { return x; }\ntemplate int instantiated(int);\n";
    scratch.write("other.cpp", other);
    let kernels = text.split([' ', '(']).filter(|word| word.starts_with("k_"));
    let mut command = scratch.xclhost("check cases.cpp other.cpp --json");
    command.args(kernels.flat_map(|kernel| ["--kernel", kernel])).env("XCLHOST_HLS_INCLUDE", amd_headers());
    let report = command.finish().exits(1).json();

    let expected: BTreeSet<Mark> = marks(&text).into_iter().filter(|mark| mark.1 != "fine").collect();
    let found = found(&report);
    let (missed, extra): (Vec<_>, Vec<_>) =
        (expected.difference(&found).collect(), found.difference(&expected).collect());
    assert!(missed.is_empty() && extra.is_empty(), "{name}: missed {missed:?}, and wrongly found {extra:?}");
    report
}

fn amd_headers() -> std::path::PathBuf {
    xclhost_hls::headers::headers().unwrap_or_default()
}

#[track_caller]
fn assert_says(report: &Value, field: &str, words: &str) {
    let mut texts = report["findings"].as_array().unwrap().iter().map(|finding| finding[field].as_str().unwrap());
    assert!(texts.any(|text| text.contains(words)), "no {field} has `{words}`");
}

#[test]
fn calls_and_pointers() {
    needs!(COMPILER, CLANG);
    let report = check_cases("calls");
    assert_says(&report, "message", "`is_even` is recursive (is_even -> is_odd -> is_even)");
    assert_says(&report, "message", "`named` holds a `std::string`");
    assert_eq!(report["allowed"], 3);
}

#[test]
fn pragmas_loops_ports_and_values() {
    needs!(COMPILER, CLANG, AP_INT);
    let report = check_cases("pragmas");
    assert_says(&report, "remedy", "did you mean `bundle`?");
    assert_says(&report, "message", "`point.y` is uninitialised");
    assert_says(&report, "message", "67.5 MiB of on-chip memory");
}

#[test]
fn dataflow_and_streams() {
    needs!(COMPILER, CLANG);
    let report = check_cases("dataflow");
    assert_says(&report, "message", "the stream `lanes[1]` is read by both `pass`");
    assert_says(&report, "remedy", "#pragma HLS stream variable=bypass depth=16");
}

#[test]
fn mistakes_behind_macros_templates_methods_and_lambdas() {
    needs!(COMPILER, CLANG);
    assert_says(&check_cases("indirect"), "message", "`range.high` is uninitialised");
}

#[test]
fn every_rule_has_a_case_a_near_miss_and_a_row_in_the_docs() {
    let marks: Vec<Mark> = CASES.iter().flat_map(|name| marks(&cases(name))).collect();
    let docs = fs::read_to_string(source("docs/reference/check.md")).unwrap();
    for rule in Rule::ALL {
        let (name, severity) = (rule.name(), rule.severity().name());
        let has = |kind: &str| marks.iter().any(|mark| mark.1 == kind && mark.2 == name);
        assert!(TESTED_APART.contains(rule) || (has(severity) && has("fine")), "{name} lacks a case");
        assert!(docs.contains(&format!("| `{name}` | {severity} |")), "{name} is not in docs/reference/check.md");
    }
    assert!(marks.iter().all(|mark| Rule::named(&mark.2).is_some()));
}

#[test]
fn our_own_kernels_have_no_findings() {
    needs!(COMPILER, CLANG);
    let scratch = Scratch::new();
    let mut command = scratch.xclhost("check --json");
    for file in files_in(source("hw")).iter().filter(|file| file.extension().is_some_and(|end| end == "cpp")) {
        let text = fs::read_to_string(file).unwrap();
        let kernels = text.split("extern \"C\" void ").skip(1).map(|rest| rest.split('(').next().unwrap());
        command.arg(file).args(kernels.flat_map(|kernel| ["--kernel", kernel]));
    }
    let report = command.finish().exits(0).json();
    assert_eq!(report["findings"], json!([]));
    assert!(report["kernels"].as_array().unwrap().len() >= 9);
}

#[test]
fn findings_are_printed_as_a_compiler_does_and_as_sarif() {
    needs!(COMPILER, CLANG);
    let scratch = Scratch::new();
    scratch.write("a b.cpp", RECURSIVE);
    let check =
        |options: &str| scratch.xclhost(&format!("check --kernel k {options}")).arg("a b.cpp").finish().exits(1);
    let caret = format!("      | {}^\n      = help: write it as a loop", " ".repeat(43));
    check("").prints(&[
        "a b.cpp:1:44: error: `fib` is recursive",
        "[recursion]\n    1 | static int fib",
        &caret,
        "Looked for",
    ]);

    let log = check("--format sarif").json();
    let (run, result) = (&log["runs"][0], &log["runs"][0]["results"][0]);
    assert_eq!((&log["version"], &result["level"]), (&json!("2.1.0"), &json!("error")));
    assert_eq!(run["tool"]["driver"]["rules"][result["ruleIndex"].as_u64().unwrap() as usize]["id"], "recursion");
    let place = json!({ "artifactLocation": { "uri": "a%20b.cpp" }, "region": { "startLine": 1, "startColumn": 44 } });
    assert_eq!(result["locations"][0]["physicalLocation"], place);
}

#[test]
fn the_flow_the_part_and_the_directives_count() {
    needs!(COMPILER, CLANG);
    let scratch = Scratch::new();
    scratch.write(
        "k.cpp",
        "int k(int n) {\n  int big[SIZE];\nrows: for (int i = 0; i < 12; i += 4)\n    for (int j = 0; j < 2; j++) big[i + j] = n;\n  return big[n];\n}\n",
    );
    scratch.write("hls_config.cfg", "[hls]\nsyn.directive.pipeline=k/rows II=1\nsyn.directive.unroll=k/columns\n");
    let check = |options: &str| {
        scratch.xclhost(&format!("check k.cpp -k k -D SIZE=10000000 --json {options}")).finish().exits(0).json()
    };

    let report = check("--config hls_config.cfg --platform u50 --clock 300");
    assert_eq!(rules_found(&report), ["kernel-signature", "on-chip-memory", "unused-directive"]);
    let [rows, columns] = [0, 1].map(|position| &report["loops"][position]);
    let described = ["function", "label", "file", "line", "pipelined", "trip_count", "ii"].map(|key| &rows[key]);
    assert_eq!(json!(described), json!(["k", "rows", "k.cpp", 3, true, 3, 1]));
    assert_eq!((&columns["pipelined"], &report["memory"]["bytes"]), (&json!(false), &json!(40_000_000)));

    assert_eq!(check("--flow vivado --part xcu250-figd2104-2L-e")["findings"], json!([]));
    assert_eq!(check("--flow vivado --part xc7z020-clg400-1")["memory"]["available_bytes"], Value::Null);
}

#[test]
fn a_config_gives_the_options_of_a_build_however_it_was_saved() {
    needs!(COMPILER, CLANG);
    let scratch = Scratch::new();
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let kernel = "// xclhost: allow(recursion)\nint down(int n) { return n ? down(n - 1) : 0; }\n\
        void get(int *from, int &to) { to = from[1]; }\nint k(int *a, int *b) {\n  int x, y;\n\
        if constexpr (SIZE == 4) { get(a, x); get(b, y); }\n}\n";
    scratch.write("k.cpp", windows(kernel));
    let config =
        "part=xcu50-fsvh2104-2-e\n[HLS]\nsyn.cflags = -DSIZE=4 -std=c++17\nSYN.DIRECTIVE.DATAFLOW = k # note\n";
    scratch.write("hls_config.cfg", windows(config));
    scratch.write("ports.TCL", windows("config_interface -m_axi_auto_max_ports\n"));
    scratch.write("ip.cfg", "[hls]\nflow_target=vivado\n");
    let check = |options: &str| scratch.xclhost(&format!("check k.cpp -k k --json --config hls_config.cfg {options}"));

    let report = check("-k down").finish().exits(1).json();
    assert_eq!(rules_found(&report), ["kernel-signature", "kernel-signature", "missing-return", "shared-bundle"]);
    assert_eq!((&report["allowed"], &report["memory"]["part"]), (&json!(1), &json!("xcu50-fsvh2104-2-e")));
    assert_eq!(
        rules_found(&check("--config ports.TCL").finish().exits(0).json()),
        ["kernel-signature", "missing-return"]
    );
    assert_eq!(rules_found(&check("--config ip.cfg").finish().exits(0).json()), ["missing-return"]);
}

#[test]
fn code_that_does_not_compile_for_synthesis_is_an_error() {
    needs!(COMPILER, CLANG);
    let scratch = Scratch::new();
    scratch.write("k.cpp", "void k(int *out) {\n#ifndef __SYNTHESIS__\n  int x = 0;\n#endif\n  *out = x;\n}\n");
    scratch.xclhost("check k.cpp -k k").finish().exits(1).prints(&[
        "k.cpp:5:10: error: ",
        "[compile-error]",
        "Nothing else",
    ]);
    scratch.xclhost("check none.cpp -k k").finish().exits(2).says(&["none.cpp"]);
}

#[test]
fn a_billion_calls_are_cut_short_and_every_function_is_still_seen() {
    needs!(COMPILER, CLANG);
    let scratch = Scratch::new();
    let levels: String = (1..=30).map(|level| format!("void f{level}() {{ f{0}(); f{0}(); }}\n", level - 1)).collect();
    scratch
        .write("k.cpp", format!("void f0() {{}}\n{levels}void last() {{ last(); }}\nvoid k() {{ f30(); last(); }}\n"));
    let report = scratch.xclhost("check k.cpp -k k --json").finish().exits(1).json();
    assert_eq!(rules_found(&report), ["recursion", "incomplete"]);
}
