//! Builds OpenCL C for a device, or takes the build from the cache.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use xclhost_base::cache::Key;
use xclhost_base::{About, OrCannot, Result, bail, files};

use super::error::KernelError;
use super::indexing::Indexing;
use super::source::{MAX_BYTES, Source};
use super::type_probe;
use crate::device::Device;
use crate::opencl::{Declared, Program};

/// More headers than this are not worth hashing.
const MAX_HEADERS: usize = 1000;

/// A kernel's signature. It is cached with the binary, because a driver gives it only for a build from source.
#[derive(Serialize, Deserialize)]
pub(super) struct Signature {
    pub arguments: Vec<Declared>,
    pub work_group: Option<[usize; 3]>,
}

pub(super) fn build(device: &Device, source: &Source, kernel: &str) -> Result<(Program, Signature)> {
    let Some(key) = key(device, source, kernel) else { return compile(device, source, kernel) };
    let mut fresh = None;
    // An entry is the signature as a line of JSON, and then the driver's binary.
    let entry = key.get_or_make(|| {
        let (program, signature) = fresh.insert(compile(device, source, kernel)).as_ref().map_err(Clone::clone)?;
        Ok([serde_json::to_vec(signature).or_cannot("cache the build")?, program.binary()?].join(&b'\n'))
    });
    if let Some(built) = fresh {
        return built;
    }
    match entry.ok().and_then(|entry| restore(device, &entry)) {
        Some(cached) => {
            log::info!("{} on {device} comes from the cache", source.name);
            Ok(cached)
        }
        None => compile(device, source, kernel),
    }
}

/// The build in a cache entry, or `None` if the entry is damaged or the driver refuses it.
fn restore(device: &Device, entry: &[u8]) -> Option<(Program, Signature)> {
    let (line, binary) = entry.split_at(entry.iter().position(|&byte| byte == b'\n')? + 1);
    Some((Program::restore(&*device.context().ok()?, binary).ok()?, serde_json::from_slice(line).ok()?))
}

fn compile(device: &Device, source: &Source, kernel: &str) -> Result<(Program, Signature)> {
    let context = device.context()?;
    let program = source.with_options(|options| Program::compile(&context, &source.named_text(), options));
    let program = program.map_err(|e| e.about(format_args!("{} on {device}", source.name)))?;
    let names = program.kernel_names()?;
    if !names.iter().any(|name| name == kernel) {
        bail!(KernelError::NotInSource { file: source.name.clone(), kernel: kernel.to_owned(), known: names });
    }
    let object = program.kernel(kernel)?;
    let mut arguments = object.declared()?;
    type_probe::resolve(&context, source, &mut arguments);
    let signature = Signature { arguments, work_group: object.required_work_group(device.info())? };
    Ok((program, signature))
}

/// Everything that the build depends on, or `None` if that cannot be known.
fn key(device: &Device, source: &Source, kernel: &str) -> Option<Key> {
    let info = device.info();
    let extra_options = std::env::var("POCL_EXTRA_BUILD_FLAGS").unwrap_or_default();
    let parts = ["OpenCL C 3", Program::OPTIONS, &extra_options, &info.driver, &info.version, &info.name, kernel];
    Some(parts.into_iter().fold(contents(source)?, Key::with))
}

impl Source {
    /// What its text and its headers show of how `kernel` uses its work-item's id.
    pub(super) fn indexing(&self, kernel: &str) -> Indexing {
        Indexing::of(&texts(self).map_or_else(|| self.text.clone(), |texts| texts.join("\n")), kernel)
    }

    /// A hash of its text, its headers and its range.
    pub(crate) fn hash(&self) -> String {
        contents(self).unwrap_or_else(|| Key::default().with(&self.text)).with(format!("{:?}", self.range)).name()
    }
}

/// A key made of the text and its headers. `None` if a macro names a header, or they cannot all be read.
fn contents(source: &Source) -> Option<Key> {
    Some(texts(source)?.into_iter().fold(Key::default(), Key::with))
}

/// The text, and then that of each header which it may include.
fn texts(source: &Source) -> Option<Vec<String>> {
    let mut texts = Vec::new();
    let directories: Vec<PathBuf> = source.directory.iter().cloned().chain([".".into()]).collect();
    let (mut unread, mut seen) = (vec![(source.text.clone(), None::<PathBuf>)], BTreeSet::new());
    while let Some((text, beside)) = unread.pop() {
        for name in includes(&text)? {
            for path in
                beside.iter().chain(&directories).filter_map(|directory| directory.join(name).canonicalize().ok())
            {
                if seen.insert(path.clone()) {
                    unread.push((files::read_text(&path, MAX_BYTES).ok()?, path.parent().map(Path::to_owned)));
                }
            }
        }
        if seen.len() > MAX_HEADERS {
            return None;
        }
        texts.push(text);
    }
    Some(texts)
}

/// The names after each `#include`, or `None` if a macro gives one.
fn includes(text: &str) -> Option<Vec<&str>> {
    let directives = text.lines().filter_map(|line| line.split_once('#')?.1.trim_start().strip_prefix("include"));
    directives.map(|rest| rest.trim_start().strip_prefix(['"', '<'])?.split(['"', '>']).next()).collect()
}
