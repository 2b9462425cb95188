//! Builds a `sw_emu` xclbin, whose bitstream is a shared object as Vitis would make it.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use super::compiler::Compiler;
use super::link_config::LinkConfig;
use super::outline::{self, Function};
use super::signature::{self, Signature};
use super::{Request, link};
use crate::Target;
use crate::error::{Doing, Result, bail};
use crate::platform::Platform;
use crate::support::{files, text};
use crate::xclbin::STUB_PREFIX;
use crate::xclbin::write::Image;

const CALLER: &str = include_str!("caller.hpp");
const LIBRARY: &str = "kernels.so";

pub(super) fn build(request: &Request) -> Result<Vec<u8>> {
    let platform = Platform::named(&request.platform)?;
    let config = LinkConfig::read(&request.configs)?;
    let mut sources: Vec<PathBuf> = Vec::new();
    for source in &request.sources {
        let real = fs::canonicalize(source).map_err(|cause| files::unreadable(source, cause))?;
        if !sources.contains(&real) {
            sources.push(real);
        }
    }
    let scratch =
        tempfile::Builder::new().prefix("xclhost-build-").tempdir().doing("make a build directory in TMPDIR")?;
    let work = fs::canonicalize(scratch.path()).doing("find the build directory")?;
    let compiler = Compiler::new(request, &sources, &work)?;

    // A source that does not compile is reported before a kernel that it seems to lack.
    let mut functions: Vec<(&Path, Function)> = Vec::new();
    let mut objects = Vec::new();
    for (source, compiled) in sources
        .iter()
        .zip(in_parallel(sources.len(), |number| compile(&compiler, &work, number, &sources[number], &request.kernels)))
    {
        let (object, defined) = compiled?;
        objects.push(object);
        functions.extend(defined.into_iter().map(|function| (source.as_path(), function)));
    }
    let definitions = request.kernels.iter().map(|name| definition(name, &functions)).collect::<Result<Vec<_>>>()?;
    let (library, signatures) = link_library(&compiler, &work, &objects, &request.kernels)?;

    let described = definitions
        .iter()
        .zip(&signatures)
        .map(|(function, signature)| link::kernel(&function.name, signature, &function.interfaces));
    let mut kernels = described.collect::<Result<Vec<_>>>()?;
    let mut banks = platform.banks();
    link::connect(&mut kernels, &mut banks, &config)?;
    Image { target: Target::SwEmu, platform: &platform.name, banks: &banks, kernels: &kernels, bitstream: &library }
        .to_bytes()
}

/// Compiles one source, with a stub for each kernel that it defines.
fn compile(
    compiler: &Compiler,
    work: &Path,
    number: usize,
    source: &Path,
    kernels: &[String],
) -> Result<(String, Vec<Function>)> {
    let defined = outline::functions(&String::from_utf8_lossy(&compiler.preprocess(source)?));
    let mut stubs = CALLER.to_owned();
    // The names are identifiers, so nothing else can get into the code.
    for name in kernels.iter().filter(|&name| defined.iter().any(|function| function.name == *name)) {
        let _ = writeln!(
            stubs,
            "extern \"C\" void {STUB_PREFIX}{name}(void** xclhost_values) noexcept {{ xclhost_::call_(&::{name}, xclhost_values); }}"
        );
    }
    let (appendix, object) = (format!("stubs{number}.cpp"), format!("source{number}.o"));
    fs::write(work.join(&appendix), stubs).doing("write in the build directory")?;
    compiler.compile(source, &appendix, &object)?;
    Ok((object, defined))
}

fn definition<'a>(name: &str, functions: &'a [(&Path, Function)]) -> Result<&'a Function> {
    match functions.iter().filter(|(_, function)| function.name == name).collect::<Vec<_>>()[..] {
        [(_, function)] => Ok(function),
        [] => {
            let known = text::alternatives(name, functions.iter().map(|(_, function)| function.name.as_str()));
            bail!(Input, "the sources define no function `{name}` outside a namespace or class; {known}")
        }
        [(first, _), (second, _), ..] => bail!(
            Input,
            "the kernel `{name}` is defined in both {} and {}; keep one",
            first.display(),
            second.display()
        ),
    }
}

/// Links, reads the signatures, and links again if a kernel still needs its plain name.
fn link_library(
    compiler: &Compiler,
    work: &Path,
    objects: &[String],
    kernels: &[String],
) -> Result<(Vec<u8>, Vec<Signature>)> {
    let link = |aliases: &[(&str, &str)]| {
        compiler
            .link(objects, aliases, LIBRARY)
            .and_then(|()| fs::read(work.join(LIBRARY)).doing("read the linked kernels"))
    };
    let library = link(&[])?;
    let signatures = kernels.iter().map(|name| signature::read(&library, name)).collect::<Result<Vec<_>>>()?;
    let aliases: Vec<_> = kernels
        .iter()
        .zip(&signatures)
        .filter_map(|(name, found)| Some((name.as_str(), found.mangled.as_deref()?)))
        .collect();
    let library = if aliases.is_empty() { library } else { link(&aliases)? };
    Ok((library, signatures))
}

/// Runs `job` for each number below `count`, a thread for each core, and keeps the order.
fn in_parallel<T: Send>(count: usize, job: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let share = count.div_ceil(std::thread::available_parallelism().map_or(1, usize::from)).max(1);
    std::thread::scope(|scope| {
        let job = &job;
        let spawn = |first: usize| scope.spawn(move || (first..count.min(first + share)).map(job).collect::<Vec<T>>());
        let threads: Vec<_> = (0..count).step_by(share).map(spawn).collect();
        threads
            .into_iter()
            .flat_map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    })
}
