//! Compiles sources into shared objects, which export each kernel as Vitis's would.

use std::fs;
use std::path::{Path, PathBuf};

use xclhost_base::{About, OrCannot, Result, bail, files, text};
use xclhost_hls::headers as hls;
use xclhost_hls::headers::OUR_HEADERS;
use xclhost_xclbin::STUB_PREFIX;
use xclhost_xclbin::blueprint::Description;

use super::compiler::{Compiler, Language, Prepared, work_directory};
use super::outline::{self, Function};
use super::sources::Sources;
use super::{describe, header_warnings, in_parallel, opencl_c, signature};

const CALLER: &str = include_str!("native/caller.hpp");
const SUPPORT: &str = include_str!("native/support.cpp");
const WORK_GROUP: &str = include_str!("native/work_group.cpp");

/// A shared object, and the kernels in it.
pub(super) struct Library {
    pub code: Vec<u8>,
    pub kernels: Vec<Description>,
}

/// Where a kernel is defined.
struct Definition<'a> {
    source: usize,
    function: &'a Function<'a>,
}

/// The C++ sources make one library, and each OpenCL C source another.
pub(super) fn compile(request: &Sources) -> Result<Vec<Library>> {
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
    let ours = Compiler::new(Language::Cpp, &work)?;
    let cpp = ours.clone().for_sources(request, &sources);
    let clang = (0..sources.len()).any(is_opencl).then(|| Compiler::new(Language::OpenCl, &work)).transpose()?;
    let clang = clang.map(|clang| clang.for_sources(request, &sources));

    let prepared = in_parallel(sources.len(), |number| match &clang {
        Some(clang) if is_opencl(number) => opencl_c::preprocess(clang, &sources[number], number),
        _ => cpp.preprocess(&sources[number], &[]),
    });
    let prepared = prepared.into_iter().collect::<Result<Vec<_>>>()?;
    let texts: Vec<_> = prepared.iter().map(|source| String::from_utf8_lossy(&source.text)).collect();
    let functions: Vec<Vec<Function<'_>>> = texts.iter().map(|text| outline::functions(text)).collect();
    let definitions = request.kernels.iter().map(|name| definition(name, &sources, &functions));
    let definitions = definitions.collect::<Result<Vec<_>>>().map_err(|missing| {
        // A source that does not compile is reported before a kernel that it seems to lack.
        prepared.iter().find_map(|source| source.compile("check.o").err()).unwrap_or(missing)
    })?;

    let (opencl, together): (Vec<usize>, Vec<usize>) = (0..sources.len()).partition(|&source| is_opencl(source));
    let mut libraries = Vec::new();
    for group in std::iter::once(&together[..]).chain(opencl.chunks(1)) {
        let kernels: Vec<&Definition<'_>> = definitions.iter().filter(|found| group.contains(&found.source)).collect();
        let Some(is_opencl) = kernels.first().map(|kernel| is_opencl(kernel.source)) else { continue };
        let own = |text: String| Prepared {
            compiler: &ours,
            name: "xclhost's support code".into(),
            text: text.into_bytes(),
            is_preprocessed: false,
        };
        let mut parts: Vec<_> =
            group.iter().map(|&source| with_callers(&prepared[source], source, &kernels, is_opencl)).collect();
        parts.push(own(SUPPORT.to_owned()));
        if is_opencl {
            parts.push(own(WORK_GROUP.to_owned()));
            parts.push(own(kernels
                .iter()
                .map(|kernel| opencl_c::stub(kernel.function.name, &texts[kernel.source]))
                .collect()));
        }
        let mut library = link(request, &ours, &parts, &kernels, is_opencl)?;
        for (described, kernel) in library.kernels.iter_mut().zip(kernels) {
            described.dataflow = kernel.function.reaches_dataflow(functions.iter().flatten());
            described.needs_range = is_opencl.then(|| kernel.function.needs_range(&functions[kernel.source]));
        }
        libraries.push(library);
    }
    Ok(libraries)
}

/// A global function comes before one of the same name in a namespace.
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
    let path = |found: &Definition<'_>| Path::display(&sources[found.source]);
    match &found[..] {
        [_] => Ok(found.remove(0)),
        [] => {
            let known = text::alternatives(name, functions.iter().flatten().map(|function| function.name));
            bail!(Input, "the sources define no function `{name}` outside a class or an unnamed namespace; {known}")
        }
        [first, second, ..] => {
            bail!(Input, "the kernel `{name}` is defined in both {} and {}; keep one", path(first), path(second))
        }
    }
}

/// The names are identifiers, so nothing else can get into the code.
fn with_callers<'a>(
    prepared: &Prepared<'a>,
    source: usize,
    kernels: &[&Definition<'_>],
    is_opencl: bool,
) -> Prepared<'a> {
    let mut code = if is_opencl { "" } else { CALLER }.to_owned();
    for function in kernels.iter().filter(|kernel| kernel.source == source).map(|kernel| kernel.function) {
        let (name, path) = (function.name, function.path());
        code += &if is_opencl {
            opencl_c::caller(function)
        } else {
            format!("extern \"C\" void {STUB_PREFIX}{name}(void **values) {{ xclhost_::call(&::{path}, values); }}\n")
        };
    }
    let mut complete = prepared.clone();
    complete.append(&code);
    complete
}

/// Links, reads the signatures, and links again if a kernel still needs its plain name.
fn link(
    request: &Sources,
    linker: &Compiler,
    parts: &[Prepared<'_>],
    kernels: &[&Definition<'_>],
    is_opencl: bool,
) -> Result<Library> {
    let code = linker.link(parts, &[], request.sanitize)?;
    let (mut described, mut aliases) = (Vec::new(), Vec::new());
    for function in kernels.iter().map(|kernel| kernel.function) {
        let name = function.name;
        let caller = if is_opencl { opencl_c::item(name) } else { format!("{STUB_PREFIX}{name}") };
        let mut signature = signature::read(&code, &function.namespaces, name, &caller)?;
        aliases.extend(signature.mangled.take().map(|symbol| (name, symbol)));
        let kernel = describe::kernel(function, signature, is_opencl, request.interfaces);
        let kernel = kernel.map_err(|e| e.about(format_args!("kernel `{name}`")))?;
        described.push(Description { sanitized: request.sanitize, ..kernel });
    }
    let code = if aliases.is_empty() { code } else { linker.link(parts, &aliases, request.sanitize)? };
    header_warnings::log(linker, parts, &code, kernels.iter().map(|kernel| kernel.function.name), request.sanitize)?;
    Ok(Library { code, kernels: described })
}
