//! Prepares OpenCL C to run on the CPU. It adds the built-in functions that a source uses, and writes the code that
//! calls each kernel.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::Path;

use xclhost_base::{Result, bail};
use xclhost_hls::headers::OUR_HEADERS;
use xclhost_xclbin::STUB_PREFIX;

use super::error::CompileError;
use super::outline::{self, Function};
use super::tokens::{Token, Tokens};
use crate::compiler::{Compiler, TranslationUnit};

const BUILTINS: &str = include_str!("../native/builtins.cl");
/// The line of `builtins.cl` that separates the common part from the functions that are added only if they are used.
const ON_DEMAND: &str = "// On demand.\n";
/// The header with clang's own OpenCL types and macros.
const BASE: &str = "opencl-c-base.h";
const SYNCHRONISING: [&str; 3] = ["barrier", "work_group_barrier", "wait_group_events"];
const TYPES: [&str; 10] = ["char", "uchar", "short", "ushort", "int", "uint", "long", "ulong", "float", "double"];

/// Preprocesses `source` twice: first to see which built-in functions it uses, and then with their definitions.
/// `number` keeps apart the files of sources that are preprocessed at the same time.
pub(super) fn preprocess<'a>(compiler: &'a Compiler, source: &Path, number: usize) -> Result<TranslationUnit<'a>> {
    let first_pass = compiler.preprocess(source, &[BASE])?;
    let first_pass = String::from_utf8_lossy(&first_pass.text);
    let mut used = words(&first_pass);
    if used.contains("pipe") && used.iter().any(|word| word.starts_with("read_pipe") || word.starts_with("write_pipe"))
    {
        bail!(CompileError::OpenClPipes { path: source.to_owned() });
    }
    for function in outline::functions(&first_pass) {
        used.remove(function.name);
    }
    let (common, on_demand) = BUILTINS.split_once(ON_DEMAND).unwrap_or((BUILTINS, ""));
    let mut header = common.to_owned();
    for definition in used.iter().filter_map(|name| builtin(on_demand, name)) {
        let _ = writeln!(header, "{definition}");
    }
    let name = format!("{OUR_HEADERS}/builtins{number}.h");
    // Our macros are undefined again, because the user's code may use the same names.
    let macros = common.lines().filter_map(|line| line.strip_prefix("#define ")?.split([' ', '(']).next());
    for name in macros {
        let _ = writeln!(header, "#undef {name}");
    }
    compiler.write(&name, header.as_bytes())?;
    compiler.preprocess(source, &[BASE, &name])
}

/// The identifiers and keywords in the user's own code, leaving out system headers.
fn words(preprocessed: &str) -> BTreeSet<&str> {
    let (mut tokens, mut found) = (Tokens::new(preprocessed), BTreeSet::new());
    while let Some(token) = tokens.next() {
        if !tokens.in_system_header {
            found.extend(token.word());
        }
    }
    found
}

/// The definition of the built-in function `name`, if there is one. `lines` is the on-demand part of `builtins.cl`.
fn builtin(lines: &str, name: &str) -> Option<String> {
    if let Some(rest) = name.strip_prefix("convert_") {
        return conversion(name, rest);
    }
    // The fast forms (`native_`, `half_`, `fast_`) and the older `atom_` forms share the plain function's definition.
    let plain = ["native_", "half_", "fast_"].into_iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name);
    let plain = plain.strip_prefix("atom_").map_or_else(|| plain.to_owned(), |rest| format!("atomic_{rest}"));
    let line = lines.lines().find_map(|line| line.strip_prefix(&format!("/* {plain} */ ")))?;
    Some(match line.strip_prefix("X_MATH") {
        Some(rest) if rest.starts_with('1') => format!("X_REALS(X_1, {name}, X_LIBM({plain}, x))"),
        _ => line.replacen(&plain, name, 1),
    })
}

/// The definition of a `convert_` function. `rest` follows that prefix, and is like `int4_sat_rte`. Only the element
/// type is required.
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
pub(super) fn work_item_function(kernel: &str) -> String {
    format!("xclhost_item_{kernel}")
}

/// The OpenCL C function that runs one work-item of `kernel`. The language has no templates, so each argument's type is
/// copied from the parameter's declaration.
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
        work_item_function(kernel.name),
        kernel.name,
        values.join(", ")
    )
}

/// The C++ function that the emulator calls, which runs a whole work-group.
pub(super) fn entry_point(kernel: &str, preprocessed: &str) -> String {
    let (item, used) = (work_item_function(kernel), words(preprocessed));
    let has_barriers = SYNCHRONISING.iter().any(|name| used.contains(name));
    format!(
        "extern \"C\" {{\nvoid {item}(void **);\nvoid xclhost_run_group(void (*)(void **), void **, int);\n\
         void {STUB_PREFIX}{kernel}(void **values) {{ xclhost_run_group({item}, values, {has_barriers}); }}\n}}\n"
    )
}
