//! Has the front end read a build's sources, and finds the kernels in them.

use std::path::Path;

use xclhost_base::{Result, text};
use xclhost_hls::front::{self, Definition, Preprocessed, Program, Token};

use super::kernel::Kernel;
use super::sources::Sources;
use super::without_clang;

/// What is known of the sources before they are compiled.
pub(super) struct Reading {
    /// In the order in which they were named.
    pub kernels: Vec<Kernel>,
    /// Their code, or why the front end could not read it.
    pub program: Result<Program>,
}

/// What a build will probably compile.
pub(super) enum Guess {
    /// The sources unchanged, with the code that calls these kernels.
    AsWritten(Vec<Kernel>),
    /// The sources split into stages, and the scheduler of stages.
    Stages,
}

/// `work` is the directory in which the sources were preprocessed. [`front::parse`] explains `before_clang`.
pub(super) fn read(
    request: &Sources,
    sources: &[Preprocessed],
    work: &Path,
    before_clang: impl FnOnce() + Send,
) -> Result<Reading> {
    // After an error, clang's program may lack parts of the code.
    let parsed = front::parse(sources, &request.kernels, work, before_clang);
    let mut program = match parsed.and_then(|program| front::first_error(&program).map_or(Ok(program), Err)) {
        Ok(program) => program,
        Err(cause) => return Ok(Reading { kernels: scan(request, sources)?, program: Err(cause) }),
    };
    front::apply_directives(&mut program, &request.configs, sources)?;
    let mut kernels = Vec::new();
    for name in &request.kernels {
        let definition = &program.definitions[front::find_kernel(name, &program.definitions, sources)?];
        let source = &sources[definition.source];
        kernels.extend(definition.function.map(|function| Kernel::new(&program, definition, function, source)));
    }
    program.kernels = kernels.iter().filter_map(|kernel| kernel.definition.function).collect();
    Ok(Reading { kernels, program: Ok(program) })
}

/// Guesses what will be compiled, so that this can start before clang has read the sources. A wrong guess only costs
/// time.
pub(super) fn guess(request: &Sources, sources: &[Preprocessed]) -> Option<Guess> {
    let kernels = scan(request, sources).ok()?;
    let is_channel = |token: Token<'_>| ["stream", "stream_of_blocks", "task"].iter().any(|name| token.is(name));
    let has_channels = sources.iter().flat_map(Preprocessed::tokens).any(is_channel);
    match (has_channels, kernels.iter().any(|kernel| kernel.has_dataflow)) {
        (true, true) => Some(Guess::Stages),
        (false, _)
            if !request.instrumentation.sanitize
                && !request.is_timed()
                && !sources.iter().any(Preprocessed::is_opencl) =>
        {
            Some(Guess::AsWritten(kernels))
        }
        _ => None,
    }
}

fn scan(request: &Sources, sources: &[Preprocessed]) -> Result<Vec<Kernel>> {
    let functions = sources.iter().enumerate().flat_map(|(number, source)| without_clang::functions(source, number));
    let functions: Vec<_> = functions.collect();
    let definitions: Vec<Definition> = functions.iter().map(|function| function.definition.clone()).collect();
    let kernels = request.kernels.iter().map(|name| {
        let function = &functions[front::find_kernel(name, &definitions, sources)?];
        Ok(function.kernel(&functions, sources[function.definition.source].is_opencl()))
    });
    kernels.collect()
}

impl Reading {
    /// Says what a build lacks if the front end could not read its sources.
    pub fn note_losses(&self) {
        if let Err(cause) = &self.program {
            text::note(&format!(
                "note: clang has not read the kernels, so they are not checked, directives are ignored, and dataflow \
                 stages run in turn with unbounded streams: {cause}"
            ));
        }
    }
}
