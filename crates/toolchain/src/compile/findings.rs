//! Checks the kernels of a build for what would stop their synthesis or make a card differ, and logs the findings.

use xclhost_base::{Result, bail, strict, text};
use xclhost_hls::check::{self, Finding, Report, Severity};
use xclhost_hls::front::{self, Preprocessed, Program};

use super::error::CompileError;
use super::sources::Sources;

/// The most findings that a build prints.
const MAX_SHOWN: usize = 20;

/// Reads the sources as synthesis would, and checks them.
pub(crate) fn check(sources: &Sources) -> Result<Report> {
    let request = front::Request {
        sources: sources.paths.clone(),
        kernels: sources.kernels.clone(),
        include_directories: sources.include_directories.clone(),
        defines: sources.defines.clone(),
        flags: sources.flags.clone(),
        configs: sources.configs.clone(),
    };
    check::check(&front::read(&request)?, &sources.check_settings()?)
}

/// The same for sources that have been read without `__SYNTHESIS__`. They are read again only if they mention it.
pub(super) fn check_read(sources: &Sources, preprocessed: &[Preprocessed], program: &Program) -> Result<Report> {
    if preprocessed.iter().any(Preprocessed::depends_on_synthesis) {
        check(sources)
    } else {
        check::check(program, &sources.check_settings()?)
    }
}

/// Logs a check's errors and warnings, all as warnings. It fails only in strict mode.
///
/// That failure comes before the output is written, so that `make` does not take the output to be up to date.
pub(crate) fn log(report: Result<Report>) -> Result<()> {
    let mut findings = match report {
        Ok(report) => report.findings,
        Err(cause) => {
            text::note(&format!("note: the kernels were not checked for synthesis: {cause}"));
            return Ok(());
        }
    };
    findings.retain(|finding| finding.severity != Severity::Note);
    findings.sort_by_key(|finding| (finding.severity, !finding.makes_a_card_differ()));
    for finding in findings.iter().take(MAX_SHOWN) {
        log::warn!("{}", finding.as_build_warning());
    }
    if findings.len() > MAX_SHOWN {
        log::warn!("`xclhost check` shows these and {} more", findings.len() - MAX_SHOWN);
    }
    if strict::is_on() && findings.iter().any(Finding::makes_a_card_differ) {
        strict::note_warning();
        bail!(CompileError::Strict);
    }
    Ok(())
}
