//! Checks the output files before the run, so that no work is wasted and no input is lost.

use std::path::PathBuf;

use xclhost_arrays::{Format, Spec};
use xclhost_base::text::printable;
use xclhost_base::{Result, bail, files};

use super::call::Call;
use super::error::FileError;
use super::request::Request;

/// Refuses outputs that cannot be written, or that would destroy an input or each other.
pub fn check_outputs(call: &Call, request: &Request) -> Result<()> {
    let outputs: Vec<&Spec> = call.arrays().filter_map(|array| array.output.as_ref()).collect();
    for (position, output) in outputs.iter().enumerate() {
        check_format(output, request)?;
        let collides = |other: &&Spec| {
            let are_members = [other, output].iter().all(|spec| spec.format() == Some(Format::Npz));
            files::is_same_place(&other.path, &output.path)
                && !(are_members && other.member_name() != output.member_name())
        };
        if outputs[..position].iter().any(collides)
            || request.trace.as_ref().is_some_and(|trace| files::is_same_place(trace, &output.path))
        {
            bail!(FileError::SharedOutput { path: output.path.clone() });
        }
    }

    let arrays = call.arrays().flat_map(|array| array.input.iter().chain(&array.expected));
    let mut read: Vec<PathBuf> = arrays.map(|file| file.path.clone()).collect();
    // A struct's value comes from a file too.
    read.extend(request.values.iter().filter_map(|(_, text)| Some(Spec::parse(text).ok()?.path)));
    read.push(request.source.path().to_owned());
    for path in outputs.iter().map(|output| &output.path).chain(&request.trace) {
        let replaced_input = call
            .arrays()
            .filter(|array| array.file().is_some_and(|file| file.0 == path))
            .find_map(|array| array.input.as_ref().filter(|input| files::is_same_file(&input.path, path)));
        if replaced_input.and_then(|input| input.member.as_ref()).is_some_and(|member| !member.is_alone) {
            bail!(FileError::WouldLoseMembers { path: path.clone() });
        }
        if read.iter().any(|other| files::is_same_file(other, path)) && !(request.in_place && replaced_input.is_some())
        {
            bail!(FileError::WouldReplaceInput { path: path.clone() });
        }
        // This fails if the file cannot be written. It leaves nothing behind.
        files::Draft::new(path)?;
    }
    Ok(())
}

/// Says so before the run if an output cannot have the format that its name promises.
fn check_format(output: &Spec, request: &Request) -> Result<()> {
    let path = printable(&output.path.to_string_lossy());
    if request.batch && (output.is_gzip() || output.format() == Some(Format::Npz)) {
        bail!(FileError::NotForBatch { path: output.path.clone(), format: ".npz or .gz" });
    }
    if request.batch && matches!(output.format(), Some(Format::Text(_))) {
        bail!(FileError::NotForBatch { path: output.path.clone(), format: "text" });
    }
    if let Some(ending) = output.unsupported_ending() {
        log::warn!(
            "{path}: xclhost does not write .{ending} files, so this one gets the array's raw bytes; \
            name a .npy file and convert that, or name it .bin"
        );
    }
    Ok(())
}
