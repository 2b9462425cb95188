//! Compiles HLS C++ and OpenCL C into shared objects, which export each kernel in the way that Vitis's do.
//!
//! The sources are preprocessed, and `reading` has the front end find the kernels and their pragmas. Code that calls
//! each kernel is appended, and everything is compiled and linked. `signature` then reads the arguments' types from the
//! debug information, and `describe` gives each argument its interface and registers. Meanwhile `findings`
//! checks the kernels for synthesis.
//!
//! This module runs programs only through `compiler`, and knows nothing of RTL or of linking an xclbin.

mod describe;
mod error;
pub(crate) mod findings;
mod header_warnings;
mod kernel;
mod layout;
mod opencl_c;
mod plain_c;
mod reading;
mod signature;
mod sources;
mod stages;
mod types;
mod without_clang;

use std::cell::OnceCell;
use std::fs;
use std::path::{Path, PathBuf};

use xclhost_base::{About, OrCannot, Result, directories, files};
use xclhost_hls::dataflow::Defaults;
use xclhost_hls::front::Preprocessed;
use xclhost_hls::headers as hls;
use xclhost_hls::headers::OUR_HEADERS;
use xclhost_xclbin::STUB_PREFIX;
use xclhost_xclbin::blueprint::Description;

pub(crate) use self::describe::InterfaceOptions;
use self::kernel::Kernel;
use self::reading::Guess;
pub(crate) use self::sources::Sources;
use self::stages::Rewritten;
use crate::compiler::{COVERAGE_WRITER, Compiler, Language, TranslationUnit, is_c, work_directory};
use crate::library::Library;
use crate::parallel::in_parallel;

const CALLER: &str = include_str!("../native/caller.hpp");
const SUPPORT: &str = include_str!("../native/support.cpp");
const WORK_GROUP: &str = include_str!("../native/work_group.cpp");

/// Compiles the kernels. All the C++ sources make one library, and each OpenCL C source makes one of its own.
///
/// C is compiled as C++ where that works, because only then can the front end read it.
pub(crate) fn libraries(request: &Sources) -> Result<Vec<Library>> {
    request.check()?;
    match compile(request, Language::Cpp) {
        Err(failure) if request.paths.iter().any(|path| is_c(path)) => compile(request, Language::C).or(Err(failure)),
        compiled => compiled,
    }
}

/// `c_as` is the language in which to compile the `.c` files that define no kernel.
fn compile(request: &Sources, c_as: Language) -> Result<Vec<Library>> {
    let mut sources: Vec<PathBuf> = Vec::new();
    for source in &request.paths {
        let real = fs::canonicalize(source).map_err(|cause| files::unreadable(source, cause))?;
        if !sources.contains(&real) {
            sources.push(real);
        }
    }
    let (_scratch, work) = work_directory()?;
    hls::write_ours(&work.join(OUR_HEADERS)).or_cannot("write in the build directory")?;
    let c = (c_as == Language::C).then(|| Compiler::new(c_as, &work)?.with_options(&request.options(), &sources));
    let c = c.transpose()?;
    let c_parts = match &c {
        Some(compiler) => plain_c::take_helpers(compiler, &mut sources, &request.kernels)?,
        None => Vec::new(),
    };
    let is_opencl = |source: usize| Language::of(&sources[source]) == Language::OpenCl;
    let support_compiler = Compiler::new(Language::Cpp, &work)?;
    let cpp = support_compiler.clone().with_options(&request.options(), &sources)?;
    let clang = if (0..sources.len()).any(is_opencl) {
        Some(Compiler::new(Language::OpenCl, &work)?.with_options(&request.options(), &sources)?)
    } else {
        None
    };

    let compiler_of = |source: usize| match &clang {
        Some(clang) if is_opencl(source) => clang,
        _ => &cpp,
    };
    let support_code = |text: String| TranslationUnit {
        compiler: &support_compiler,
        name: "xclhost's support code".into(),
        text: text.into_bytes(),
        is_preprocessed: false,
    };

    let preprocessed = in_parallel(sources.len(), |number| {
        if is_opencl(number) {
            opencl_c::preprocess(compiler_of(number), &sources[number], number)
        } else {
            preprocess_cpp(&cpp, &sources[number])
        }
    });
    let preprocessed = preprocessed.into_iter().collect::<Result<Vec<_>>>()?;
    if let Some(request) = request.for_synthesis()
        && preprocessed.iter().any(Preprocessed::depends_on_synthesis)
    {
        match compile(&request, c_as) {
            Ok(libraries) => return Ok(libraries),
            Err(cause) => log::warn!(
                "the kernels cannot be built with __SYNTHESIS__ defined, so they are built without it, and a card may \
                 differ: {cause}"
            ),
        }
    }
    let unit = |source: usize, text: Vec<u8>| TranslationUnit {
        compiler: compiler_of(source),
        name: sources[source].display().to_string(),
        text,
        is_preprocessed: true,
    };
    let as_written = |source: usize| unit(source, preprocessed[source].text().to_vec());
    let compile_ahead = || match reading::guess(request, &preprocessed) {
        Some(Guess::AsWritten(kernels)) => drop(in_parallel(sources.len(), |source| {
            let mut part = as_written(source);
            part.append(&callers(source, &kernels.iter().collect::<Vec<_>>(), false));
            part.compile_through_cache()
        })),
        Some(Guess::Stages) => {
            let defaults = Defaults::read(&request.configs).unwrap_or_default();
            drop(support_code(stages::scheduler(defaults, request.is_timed())).compile_through_cache());
        }
        None => {}
    };
    let reading = OnceCell::new();
    std::thread::scope(|scope| {
        // While clang reads the sources, the compiler puts into the cache what the link is likely to need.
        let before_clang = || {
            if directories::cache().is_ok() {
                scope.spawn(|| support_code(SUPPORT.to_owned()).compile_through_cache());
                scope.spawn(compile_ahead);
                if request.is_timed() {
                    scope.spawn(|| support_code(stages::timing_support()).compile_through_cache());
                }
            }
        };
        let read = reading::read(request, &preprocessed, &work, before_clang).map_err(|failure| {
            // A syntax error can hide a kernel's definition, so a source that does not compile is reported first.
            (0..sources.len()).find_map(|source| as_written(source).compile("check.o").err()).unwrap_or(failure)
        })?;
        let (reading, preprocessed) = (reading.get_or_init(|| read), &preprocessed);
        // The check would report every function of the C files as having no body.
        let program = reading.program.as_ref().ok().filter(|_| c_parts.is_empty());
        let checking = program.map(|program| scope.spawn(|| findings::check_read(request, preprocessed, program)));

        let (opencl, cpp_sources): (Vec<usize>, Vec<usize>) = (0..sources.len()).partition(|&source| is_opencl(source));
        let mut libraries = Vec::new();
        for group in std::iter::once(&cpp_sources[..]).chain(opencl.chunks(1)) {
            let kernels = reading.kernels.iter().filter(|kernel| group.contains(&kernel.definition.source));
            let kernels: Vec<&Kernel> = kernels.collect();
            let Some(is_opencl) = kernels.first().map(|kernel| kernel.opencl.is_some()) else { continue };
            let parts = |rewritten: Option<&Rewritten>| {
                let mut parts = Vec::new();
                for &source in group {
                    let mut part =
                        rewritten.map_or_else(|| as_written(source), |new| unit(source, new.texts[source].clone()));
                    part.append(&callers(source, &kernels, is_opencl));
                    parts.push(part);
                }
                parts.extend(c_parts.iter().filter(|_| !is_opencl).cloned());
                parts.push(support_code(SUPPORT.to_owned()));
                parts.extend(rewritten.iter().flat_map(|new| new.support.clone()).map(support_code));
                if request.instrumentation.coverage {
                    parts.push(support_code(COVERAGE_WRITER.to_owned()));
                }
                if is_opencl {
                    parts.push(support_code(WORK_GROUP.to_owned()));
                    let entry_points =
                        kernels.iter().map(|kernel| opencl_c::entry_point(kernel.name(), &preprocessed[group[0]]));
                    parts.push(support_code(entry_points.collect()));
                }
                parts
            };
            let rewritten = match &reading.program {
                Ok(program) if !is_opencl => stages::rewrite(request, program, preprocessed)?,
                _ => Vec::new(),
            };
            let link = |new: Option<&Rewritten>| {
                let parts = parts(new);
                let library = link(request, &support_compiler, &parts, &kernels, is_opencl)?;
                Ok(Library {
                    code: support_compiler.add_coverage_notes(library.code, &parts, preprocessed)?,
                    ..library
                })
            };
            libraries.push(stages::link_best(&rewritten, link)?);
        }
        reading.note_losses();
        plain_c::note_losses(&c_parts);
        // The check only gives advice, so even a panic in it must not stop a build.
        if let Some(Ok(report)) = checking.map(|thread| thread.join()) {
            findings::log(report)?;
        }
        Ok(libraries)
    })
}

/// Vitis's synthesis has `ap_wait` and its relatives with no `#include`. A source may also define them itself.
fn preprocess_cpp(compiler: &Compiler, source: &Path) -> Result<Preprocessed> {
    let preprocessed = compiler.preprocess(source, &[])?;
    let words = || preprocessed.tokens().filter_map(|token| token.word());
    let is_wait = |word: &str| ["ap_wait", "ap_wait_n", "ap_wait_until"].contains(&word);
    let is_defined = || words().zip(words().skip(1)).any(|(first, second)| first == "void" && is_wait(second));
    if words().any(is_wait) && !is_defined() { compiler.preprocess(source, &["ap_utils.h"]) } else { Ok(preprocessed) }
}

/// The code that calls each kernel of a source. Their names are identifiers, so a name cannot inject anything into it.
fn callers(source: usize, kernels: &[&Kernel], is_opencl: bool) -> String {
    let mut code = if is_opencl { "" } else { CALLER }.to_owned();
    for kernel in kernels.iter().filter(|kernel| kernel.definition.source == source) {
        let (name, address) = (kernel.name(), kernel.address());
        code += &match &kernel.opencl {
            Some(opencl) => opencl_c::caller(name, &opencl.parameters),
            None => format!(
                "extern \"C\" void {STUB_PREFIX}{name}(void **values) {{ xclhost_::call({address}, values); }}\n"
            ),
        };
    }
    code
}

/// Links a library and describes its kernels. If a kernel's symbol turns out to be mangled, the library is linked again
/// to export the plain name too.
fn link(
    request: &Sources,
    linker: &Compiler,
    parts: &[TranslationUnit<'_>],
    kernels: &[&Kernel],
    is_opencl: bool,
) -> Result<Library> {
    let code = linker.link(parts, &[])?;
    let (mut described, mut aliases) = (Vec::new(), Vec::new());
    for kernel in kernels {
        let name = kernel.name();
        let caller = if is_opencl { opencl_c::work_item_function(name) } else { format!("{STUB_PREFIX}{name}") };
        let mut signature = signature::read(&code, &kernel.definition.namespaces, name, &caller)?;
        if let Some(symbol) = signature.mangled.take() {
            aliases.push((name, symbol));
        }
        let kernel = describe::kernel(kernel, signature, request.interfaces);
        let kernel = kernel.map_err(|e| e.about(format_args!("kernel `{name}`")))?;
        described.push(Description { sanitized: request.instrumentation.sanitize, ..kernel });
    }
    let code = if aliases.is_empty() { code } else { linker.link(parts, &aliases)? };
    header_warnings::log(linker, parts, &code, kernels.iter().map(|kernel| kernel.name()))?;
    Ok(Library { code, kernels: described })
}
