//! Asks a device's compiler what the type names in a kernel's signature stand for.
//!
//! A driver reports a parameter's type as it was written, such as `real`. So the source is built once
//! more with a kernel of ours after it, which writes down each type's size and what it is an alias of.

use std::fmt::Write;

use xclhost_base::{Result, text};
use xclhost_xclbin::ArgKind;
use xclhost_xclbin::data_type::{DataType, Form};

use super::number::Number;
use super::source::Source;
use crate::opencl::{Context, Declared, Program};

const KERNEL: &str = "xclhost_type_probe";
const LANES: [usize; 6] = [1, 2, 3, 4, 8, 16];
/// OpenCL C's number types. Each has its size, its form, and the macro that a device defines if it has the type.
const NUMBERS: [(&str, usize, Form, &str); 11] = [
    ("char", 1, Form::Integer { is_signed: true }, ALWAYS),
    ("uchar", 1, Form::Integer { is_signed: false }, ALWAYS),
    ("short", 2, Form::Integer { is_signed: true }, ALWAYS),
    ("ushort", 2, Form::Integer { is_signed: false }, ALWAYS),
    ("int", 4, Form::Integer { is_signed: true }, ALWAYS),
    ("uint", 4, Form::Integer { is_signed: false }, ALWAYS),
    ("long", 8, Form::Integer { is_signed: true }, ALWAYS),
    ("ulong", 8, Form::Integer { is_signed: false }, ALWAYS),
    ("float", 4, Form::Float, ALWAYS),
    ("double", 8, Form::Float, "cl_khr_fp64"),
    ("half", 2, Form::Float, "cl_khr_fp16"),
];
const ALWAYS: &str = "__OPENCL_VERSION__";

/// Fills in the type of each argument whose name does not say it. If the compiler will not answer,
/// they stay unknown.
pub(super) fn resolve(context: &Context, source: &Source, arguments: &mut [Declared]) {
    let mut unknown: Vec<(String, &mut Declared)> =
        arguments.iter_mut().filter_map(|argument| Some((type_to_ask_about(argument)?, argument))).collect();
    if unknown.is_empty() {
        return;
    }
    let types: Vec<&str> = unknown.iter().map(|(type_name, _)| type_name.as_str()).collect();
    match ask(context, source, &types) {
        Ok(answers) => {
            for ((_, argument), answer) in unknown.iter_mut().zip(answers.chunks(2)) {
                argument.data_type = Some(data_type(&argument.type_name, answer[0] as usize, answer[1] as usize));
            }
        }
        Err(cause) => log::info!("the compiler did not describe the types in {}: {cause}", source.name),
    }
}

/// The type of a scalar or of a buffer's elements, as OpenCL C, unless it is a plain number.
fn type_to_ask_about(argument: &Declared) -> Option<String> {
    let written = argument.type_name.as_str();
    let bare = written.trim_end_matches(['*', ' ']);
    if bare == "void" || !bare.split(' ').all(text::is_identifier) {
        return None;
    }
    match argument.kind() {
        ArgKind::Scalar if Number::from_c(written).is_none() => Some(bare.to_owned()),
        // The alias may be of the pointer itself.
        ArgKind::Buffer if bare == written => Some(format!("__typeof__(*({bare})0)")),
        ArgKind::Buffer if Number::element_from_c(written).is_none() => Some(bare.to_owned()),
        _ => None,
    }
}

/// Two words for each type: its size, and its position among [`candidates`].
fn ask(context: &Context, source: &Source, types: &[&str]) -> Result<Vec<u32>> {
    let mut code = source.named_text();
    // The user's macros may have the same names as types.
    for (name, ..) in NUMBERS.iter().filter(|(name, ..)| !name.starts_with('u')) {
        let _ = writeln!(code, "#undef {name}");
    }
    code += "#ifdef cl_khr_fp16\n#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n#endif\n";
    code += "#ifdef cl_khr_fp64\n#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n#endif\n";
    let _ = writeln!(code, "__kernel void {KERNEL}(__global unsigned *xclhost_out) {{");
    for type_name in types {
        let _ = writeln!(code, "xclhost_out[0] = sizeof({type_name});\nxclhost_out[1] = ~0u;");
        for (position, ((number, _, _, extension), lanes)) in candidates().enumerate() {
            let candidate = if lanes == 1 { number.to_owned() } else { format!("{number}{lanes}") };
            let _ = writeln!(
                code,
                "#ifdef {extension}\nif (__builtin_types_compatible_p({type_name}, {candidate})) xclhost_out[1] = {position};\n#endif"
            );
        }
        code += "xclhost_out += 2;\n";
    }
    code += "}\n";
    let program = source.with_options(|options| Program::compile(context, &code, options))?;
    program.kernel(KERNEL)?.run_for_words(context, 2 * types.len())
}

/// Every number and vector of OpenCL C, as a number and its lanes.
fn candidates() -> impl Iterator<Item = ((&'static str, usize, Form, &'static str), usize)> {
    NUMBERS.into_iter().flat_map(|number| LANES.map(|lanes| (number.clone(), lanes)))
}

fn data_type(written: &str, size: usize, position: usize) -> DataType {
    let Some(((name, number_size, form, _), lanes)) = candidates().nth(position) else {
        return DataType::new(written.trim_end_matches(['*', ' ']), size, Form::Unknown);
    };
    let number = DataType::new(name, number_size, form);
    if lanes == 1 {
        return number;
    }
    DataType::new(format!("{name}{lanes}"), size, Form::Array { element: number.into(), count: lanes })
}
