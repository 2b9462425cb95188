//! Compiles HLS C++ and OpenCL C into shared objects, which export each kernel in the way that Vitis's do.
//!
//! The sources are preprocessed, and `outline` finds the kernels and their pragmas in the text. Code that calls each
//! kernel is appended, and everything is compiled and linked. `signature` then reads the arguments' types from the
//! debug information, and `describe` gives each argument its interface and registers.
//!
//! This module runs programs only through `compiler`, and knows nothing of RTL or of linking an xclbin.

mod describe;
mod error;
mod header_warnings;
mod layout;
mod opencl_c;
mod outline;
mod signature;
mod sources;
mod tokens;
mod types;

use std::fs;
use std::path::PathBuf;

use xclhost_base::{About, OrCannot, Result, bail, files};
use xclhost_hls::headers as hls;
use xclhost_hls::headers::OUR_HEADERS;
use xclhost_xclbin::STUB_PREFIX;
use xclhost_xclbin::blueprint::Description;

pub(crate) use self::describe::InterfaceOptions;
use self::error::CompileError;
use self::outline::Function;
pub(crate) use self::sources::Sources;
use crate::compiler::{Compiler, Language, TranslationUnit, work_directory};
use crate::library::Library;
use crate::parallel::in_parallel;

const CALLER: &str = include_str!("../native/caller.hpp");
const SUPPORT: &str = include_str!("../native/support.cpp");
const WORK_GROUP: &str = include_str!("../native/work_group.cpp");

/// Where a kernel is defined.
struct Definition<'a> {
    /// The position of its file among the sources.
    source: usize,
    function: &'a Function<'a>,
}

/// Compiles the kernels. All the C++ sources make one library, and each OpenCL C source makes one of its own.
pub(crate) fn libraries(request: &Sources) -> Result<Vec<Library>> {
    request.check()?;
    let mut sources: Vec<PathBuf> = Vec::new();
    for source in &request.paths {
        let real = fs::canonicalize(source).map_err(|cause| files::unreadable(source, cause))?;
        if !sources.contains(&real) {
            sources.push(real);
        }
    }
    let (_scratch, work) = work_directory()?;
    hls::write_ours(&work.join(OUR_HEADERS)).or_cannot("write in the build directory")?;
    let is_opencl = |source: usize| Language::of(&sources[source]) == Language::OpenCl;
    let support_compiler = Compiler::new(Language::Cpp, &work)?;
    let cpp = support_compiler.clone().with_options(&request.options(), &sources);
    let clang = if (0..sources.len()).any(is_opencl) {
        Some(Compiler::new(Language::OpenCl, &work)?.with_options(&request.options(), &sources))
    } else {
        None
    };

    let preprocessed = in_parallel(sources.len(), |number| match &clang {
        Some(clang) if is_opencl(number) => opencl_c::preprocess(clang, &sources[number], number),
        _ => cpp.preprocess(&sources[number], &[]),
    });
    let preprocessed = preprocessed.into_iter().collect::<Result<Vec<_>>>()?;
    let texts: Vec<_> = preprocessed.iter().map(|source| String::from_utf8_lossy(&source.text)).collect();
    let functions: Vec<Vec<Function<'_>>> = texts.iter().map(|text| outline::functions(text)).collect();
    let definitions = request.kernels.iter().map(|name| definition(name, &sources, &functions));
    let definitions = definitions.collect::<Result<Vec<_>>>().map_err(|missing| {
        // A syntax error can hide a kernel's definition, so a source that does not compile is reported first.
        preprocessed.iter().find_map(|source| source.compile("check.o").err()).unwrap_or(missing)
    })?;

    let (opencl, cpp_sources): (Vec<usize>, Vec<usize>) = (0..sources.len()).partition(|&source| is_opencl(source));
    let mut libraries = Vec::new();
    for group in std::iter::once(&cpp_sources[..]).chain(opencl.chunks(1)) {
        let kernels: Vec<&Definition<'_>> = definitions.iter().filter(|found| group.contains(&found.source)).collect();
        let Some(is_opencl) = kernels.first().map(|kernel| is_opencl(kernel.source)) else { continue };
        let support_code = |text: String| TranslationUnit {
            compiler: &support_compiler,
            name: "xclhost's support code".into(),
            text: text.into_bytes(),
            is_preprocessed: false,
        };
        let mut parts: Vec<_> =
            group.iter().map(|&source| with_callers(&preprocessed[source], source, &kernels, is_opencl)).collect();
        parts.push(support_code(SUPPORT.to_owned()));
        if is_opencl {
            parts.push(support_code(WORK_GROUP.to_owned()));
            let entry_points =
                kernels.iter().map(|kernel| opencl_c::entry_point(kernel.function.name, &texts[kernel.source]));
            parts.push(support_code(entry_points.collect()));
        }
        let mut library = link(request, &support_compiler, &parts, &kernels, is_opencl)?;
        for (described, kernel) in library.kernels.iter_mut().zip(kernels) {
            described.dataflow = kernel.function.reaches_dataflow(functions.iter().flatten());
            if is_opencl {
                described.needs_range = Some(kernel.function.needs_range(&functions[kernel.source]));
            }
        }
        libraries.push(library);
    }
    Ok(libraries)
}

/// Finds the function that a kernel's name refers to. A global function is preferred to one in a namespace.
fn definition<'a>(name: &str, sources: &[PathBuf], functions: &'a [Vec<Function<'a>>]) -> Result<Definition<'a>> {
    let all = functions
        .iter()
        .enumerate()
        .flat_map(|(source, defined)| defined.iter().map(move |function| Definition { source, function }));
    let mut found: Vec<_> =
        all.filter(|found| found.function.name == name && !found.function.namespaces.contains(&"")).collect();
    if found.iter().any(|found| found.function.namespaces.is_empty()) {
        found.retain(|found| found.function.namespaces.is_empty());
    }
    let path = |found: &Definition<'_>| sources[found.source].clone();
    match &found[..] {
        [_] => Ok(found.remove(0)),
        [] => {
            let known = functions.iter().flatten().map(|function| function.name).collect();
            bail!(CompileError::UnknownFunction { name: name.to_owned(), known })
        }
        [first, second, ..] => {
            bail!(CompileError::DefinedTwice { name: name.to_owned(), first: path(first), second: path(second) })
        }
    }
}

/// Appends to a source the code that calls each of its kernels. Their names are identifiers, so a name cannot inject
/// anything into that code.
fn with_callers<'a>(
    preprocessed: &TranslationUnit<'a>,
    source: usize,
    kernels: &[&Definition<'_>],
    is_opencl: bool,
) -> TranslationUnit<'a> {
    let mut code = if is_opencl { "" } else { CALLER }.to_owned();
    for function in kernels.iter().filter(|kernel| kernel.source == source).map(|kernel| kernel.function) {
        let (name, path) = (function.name, function.path());
        code += &if is_opencl {
            opencl_c::caller(function)
        } else {
            format!("extern \"C\" void {STUB_PREFIX}{name}(void **values) {{ xclhost_::call(&::{path}, values); }}\n")
        };
    }
    let mut complete = preprocessed.clone();
    complete.append(&code);
    complete
}

/// Links a library and describes its kernels. If a kernel's symbol turns out to be mangled, the library is linked again
/// to export the plain name too.
fn link(
    request: &Sources,
    linker: &Compiler,
    parts: &[TranslationUnit<'_>],
    kernels: &[&Definition<'_>],
    is_opencl: bool,
) -> Result<Library> {
    let code = linker.link(parts, &[], request.sanitize)?;
    let (mut described, mut aliases) = (Vec::new(), Vec::new());
    for function in kernels.iter().map(|kernel| kernel.function) {
        let name = function.name;
        let caller = if is_opencl { opencl_c::work_item_function(name) } else { format!("{STUB_PREFIX}{name}") };
        let mut signature = signature::read(&code, &function.namespaces, name, &caller)?;
        if let Some(symbol) = signature.mangled.take() {
            aliases.push((name, symbol));
        }
        let kernel = describe::kernel(function, signature, is_opencl, request.interfaces);
        let kernel = kernel.map_err(|e| e.about(format_args!("kernel `{name}`")))?;
        described.push(Description { sanitized: request.sanitize, ..kernel });
    }
    let code = if aliases.is_empty() { code } else { linker.link(parts, &aliases, request.sanitize)? };
    header_warnings::log(linker, parts, &code, kernels.iter().map(|kernel| kernel.function.name), request.sanitize)?;
    Ok(Library { code, kernels: described })
}
