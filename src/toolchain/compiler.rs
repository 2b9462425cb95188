//! Runs the system's C++ compiler, in such a way that its output does not depend on where the
//! sources are or when they are built.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::Request;
use crate::error::{Result, bail, error};
use crate::support::{files, text};

/// C++14 is Vitis's default. The rest makes the CPU do as the hardware does: integers wrap, casts
/// between pointer types work, and multiplies and adds round separately.
const FLAGS: [&str; 9] = [
    "-std=gnu++14",
    "-O2",
    "-g",
    "-fPIC",
    "-pthread",
    "-fwrapv",
    "-fno-strict-aliasing",
    "-ffp-contract=off",
    "-frandom-seed=xclhost",
];
/// Merging functions that have the same code loses their parameters' debug information.
const GCC_FLAGS: [&str; 1] = ["-fno-ipa-icf"];
/// A template error can run to megabytes.
const LOG_LINES: usize = 120;

pub(super) struct Compiler {
    program: PathBuf,
    /// What follows the program in `CXX`.
    leading: Vec<String>,
    flags: Vec<OsString>,
    work: PathBuf,
}

impl Compiler {
    /// `sources` are the request's, made absolute. `work` is an empty directory.
    pub fn new(request: &Request, sources: &[PathBuf], work: &Path) -> Result<Self> {
        let mut compiler = Self::named_by_environment(work);
        if !compiler.version()?.contains("clang") {
            compiler.flags.extend(GCC_FLAGS.map(Into::into));
        }

        let mut roots: Vec<PathBuf> = sources.iter().map(|source| files::parent(source).to_owned()).collect();
        for directory in &request.include_directories {
            let Some(found) = std::fs::canonicalize(directory).ok().filter(|found| found.is_dir()) else {
                log::warn!("-I {}: there is no such directory", directory.display());
                continue;
            };
            compiler.flags.push(joined("-I", &found, ""));
            roots.push(found);
        }
        compiler.flags.extend(request.defines.iter().map(|define| format!("-D{define}").into()));
        // The last map that matches wins, so the deepest directories go last.
        roots.sort_by_key(|root| root.as_os_str().len());
        compiler.flags.extend(roots.iter().map(|root| joined("-ffile-prefix-map=", root, "/=")));
        compiler.flags.push(joined("-ffile-prefix-map=", work, "=."));
        Ok(compiler)
    }

    fn named_by_environment(work: &Path) -> Self {
        let named =
            std::env::var("CXX").ok().filter(|value| !value.trim().is_empty()).unwrap_or_else(|| "c++".to_owned());
        let mut words = shlex::split(&named).unwrap_or_default().into_iter();
        let program = PathBuf::from(words.next().unwrap_or(named));
        let program =
            if program.components().count() > 1 { std::path::absolute(&program).unwrap_or(program) } else { program };
        Self { program, leading: words.collect(), flags: FLAGS.map(Into::into).to_vec(), work: work.to_owned() }
    }

    fn version(&self) -> Result<String> {
        let said = self.run(self.command().arg("--version"), "run the C++ compiler")?;
        Ok(text::printable(String::from_utf8_lossy(&said).lines().next().unwrap_or_default()))
    }

    pub fn preprocess(&self, source: &Path) -> Result<Vec<u8>> {
        self.run(self.command().args(&self.flags).args(["-w", "-E", "-x", "c++"]).arg(source), &compiling(source))
    }

    /// Compiles `source` followed by `appendix`, a file in the work directory.
    pub fn compile(&self, source: &Path, appendix: &str, object: &str) -> Result<()> {
        let mut command = self.command();
        command.args(&self.flags).arg("-include").arg(source).args(["-c", appendix, "-o", object]);
        self.run(&mut command, &compiling(source)).map(drop)
    }

    /// Links a shared object in which each `(name, symbol)` of `aliases` is exported too.
    pub fn link(&self, objects: &[String], aliases: &[(&str, &str)], output: &str) -> Result<()> {
        let mut command = self.command();
        // A kernel may be named like something in the C library, and must still be the one called.
        command
            .args(["-shared", "-pthread", "-Wl,-Bsymbolic,--no-undefined,--build-id=none", "-o", output])
            .args(objects);
        command.args(aliases.iter().map(|(name, symbol)| format!("-Wl,--defsym={name}={symbol}")));
        self.run(&mut command, "link the kernels").map(drop)
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command
            .args(&self.leading)
            .current_dir(&self.work)
            .env("PWD", &self.work)
            .env("TMPDIR", &self.work)
            .stdin(Stdio::null());
        if std::env::var_os("SOURCE_DATE_EPOCH").is_none() {
            command.env("SOURCE_DATE_EPOCH", "0");
        }
        command
    }

    fn run(&self, command: &mut Command, action: &str) -> Result<Vec<u8>> {
        log::debug!("{command:?}");
        let output = command.output().map_err(|cause| {
            let program = self.program.display();
            error!(Environment, "cannot run the C++ compiler `{program}`: {cause}; install one (`sudo apt-get install g++` on Debian), or name yours in CXX")
        })?;
        let log = String::from_utf8_lossy(&output.stderr);
        // The source comes in through `-include`, which is no concern of the user's.
        let lines =
            log.lines().filter(|line| !line.contains("from <command-line>") && !line.contains("from <built-in>"));
        let log = lines.take(LOG_LINES).collect::<Vec<_>>().join("\n");
        if log.contains("No space left on device") || output.status.code().is_none() {
            bail!(Environment, "cannot {action} ({}); free some memory, or room in TMPDIR:\n{log}", output.status);
        }
        if !output.status.success() {
            bail!(Input, "cannot {action}:\n{log}{}", hint(&log));
        }
        if !log.is_empty() {
            log::warn!("the compiler says:\n{}", text::printable_lines(&log));
        }
        Ok(output.stdout)
    }
}

/// The first line of what the C++ compiler says of its version.
pub fn version() -> Result<String> {
    Compiler::named_by_environment(Path::new("/")).version()
}

fn compiling(source: &Path) -> String {
    format!("compile {}", source.display())
}

fn joined(before: &str, path: &Path, after: &str) -> OsString {
    [before.as_ref(), path.as_os_str(), after.as_ref()].into_iter().collect()
}

fn hint(log: &str) -> &'static str {
    let misses_header =
        |line: &str| line.contains("fatal error") && ["ap_", "hls_"].iter().any(|start| line.contains(start));
    if log.lines().any(misses_header) {
        "\nAMD's HLS headers are not on the include path. Pass -I with Vitis HLS's include directory, or with \
         simulation_headers/include from AMD's hls-utilities repository and -D HLS_NO_XIL_FPO_LIB."
    } else if log.contains("undefined reference") {
        "\nList every source file that the kernels need."
    } else {
        ""
    }
}
