//! Prepares OpenCL C for the CPU: the built-in functions that it uses, and code to call a kernel.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::Path;

use xclhost_base::{Result, bail};
use xclhost_hls::headers::OUR_HEADERS;
use xclhost_xclbin::STUB_PREFIX;

use super::compiler::{Compiler, Prepared};
use super::outline::{self, Function};
use super::tokens::{Token, Tokens};

const BUILTINS: &str = include_str!("native/builtins.cl");
const ON_DEMAND: &str = "// On demand.\n";
/// clang's own types and macros.
const BASE: &str = "opencl-c-base.h";
const SYNCHRONISING: [&str; 3] = ["barrier", "work_group_barrier", "wait_group_events"];
const TYPES: [&str; 10] = ["char", "uchar", "short", "ushort", "int", "uint", "long", "ulong", "float", "double"];

/// `number` tells apart the sources that are being prepared at once.
pub(super) fn preprocess<'a>(compiler: &'a Compiler, source: &Path, number: usize) -> Result<Prepared<'a>> {
    let bare = compiler.preprocess(source, &[BASE])?;
    let bare = String::from_utf8_lossy(&bare.text);
    let mut used = words(&bare);
    if used.contains("pipe") && used.iter().any(|word| word.starts_with("read_pipe") || word.starts_with("write_pipe"))
    {
        bail!(Input, "{}: OpenCL pipes are not emulated; use HLS C++ kernels with hls::stream", source.display());
    }
    for function in outline::functions(&bare) {
        used.remove(function.name);
    }
    let (common, on_demand) = BUILTINS.split_once(ON_DEMAND).unwrap_or((BUILTINS, ""));
    let header: String =
        used.iter().filter_map(|name| builtin(on_demand, name)).fold(common.to_owned(), |all, line| all + &line + "\n");
    let name = format!("{OUR_HEADERS}/builtins{number}.h");
    // The user's code may have names that our macros do.
    let macros = common.lines().filter_map(|line| line.strip_prefix("#define ")?.split([' ', '(']).next());
    let header = macros.fold(header, |all, name| all + "#undef " + name + "\n");
    compiler.write(&name, header.as_bytes())?;
    compiler.preprocess(source, &[BASE, &name])
}

/// The words of the user's own code.
fn words(preprocessed: &str) -> BTreeSet<&str> {
    let (mut tokens, mut found) = (Tokens::new(preprocessed), BTreeSet::new());
    while let Some(token) = tokens.next() {
        found.extend(token.word().filter(|_| !tokens.in_system_header));
    }
    found
}

fn builtin(lines: &str, name: &str) -> Option<String> {
    if let Some(rest) = name.strip_prefix("convert_") {
        return conversion(name, rest);
    }
    // The quick and the older forms of a function are the same here.
    let plain = ["native_", "half_", "fast_"].into_iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name);
    let plain = plain.strip_prefix("atom_").map_or_else(|| plain.to_owned(), |rest| format!("atomic_{rest}"));
    let line = lines.lines().find_map(|line| line.strip_prefix(&format!("/* {plain} */ ")))?;
    Some(match line.strip_prefix("X_MATH") {
        Some(rest) if rest.starts_with('1') => format!("X_REALS(X_1, {name}, X_LIBM({plain}, x))"),
        _ => line.replacen(&plain, name, usize::from(plain != name)),
    })
}

/// `rest` is `int4_sat_rte`, with all but the type optional.
fn conversion(name: &str, rest: &str) -> Option<String> {
    let mut parts = rest.split('_').peekable();
    let result = parts.next()?;
    let (element, width) = result.split_at(result.find(|c: char| c.is_ascii_digit()).unwrap_or(result.len()));
    let saturates = parts.next_if_eq(&"sat").is_some();
    let rounding = match parts.next() {
        None | Some("rtz") => "trunc",
        Some("rte") => "rint",
        Some("rtp") => "ceil",
        Some("rtn") => "floor",
        Some(_) => return None,
    };
    let way = match element {
        "float" | "double" => "X_TO_REAL",
        _ if saturates => "X_SATURATED",
        _ => "X_WRAPPED",
    };
    let line = match width {
        "" => format!("X_NUMBERS(X_CONVERT, {name}, {element}, {way}, {rounding})"),
        "2" | "3" | "4" | "8" | "16" => format!("X_NUMBERS(X_VCONVERT, {name}, {element}, {way}, {rounding}, {width})"),
        _ => return None,
    };
    (TYPES.contains(&element) && parts.next().is_none()).then_some(line)
}

/// The name of the function that runs one work-item.
pub(super) fn item(kernel: &str) -> String {
    format!("xclhost_item_{kernel}")
}

/// OpenCL C has no templates, so each value gets its type from the parameter's own declaration.
pub(super) fn caller(kernel: &Function<'_>) -> String {
    let (mut types, mut values) = (String::new(), Vec::new());
    for (number, declaration) in (1..).zip(&kernel.parameters) {
        let words: Vec<&str> = declaration.iter().filter_map(Token::word).collect();
        let has = |space: &&str| words.iter().any(|word| word.trim_start_matches('_') == *space);
        let declared = match ["global", "constant", "local"].into_iter().find(has) {
            Some(space) => format!("__{space} void *"),
            None => words.split_last().map_or(&[][..], |(_, type_name)| type_name).join(" "),
        };
        let _ = writeln!(types, "typedef {declared} xclhost_type{number};");
        values.push(format!("*(xclhost_type{number} *)xclhost_values[{number}]"));
    }
    format!(
        "void {}(void **xclhost_values) {{\n{types}{}({});\n}}\n",
        item(kernel.name),
        kernel.name,
        values.join(", ")
    )
}

/// The entry point, in C++, which runs a whole work-group.
pub(super) fn stub(kernel: &str, preprocessed: &str) -> String {
    let (item, used) = (item(kernel), words(preprocessed));
    let has_barriers = SYNCHRONISING.iter().any(|name| used.contains(name));
    format!(
        "extern \"C\" {{\nvoid {item}(void **);\nvoid xclhost_run_group(void (*)(void **), void **, int);\n\
         void {STUB_PREFIX}{kernel}(void **values) {{ xclhost_run_group({item}, values, {has_barriers}); }}\n}}\n"
    )
}
