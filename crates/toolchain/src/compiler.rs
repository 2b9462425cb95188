//! Runs the system's compilers, in such a way that their output does not depend on where the
//! sources are or when they are built.

use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use xclhost_base::cache::Key;
use xclhost_base::{OrCannot, Result, bail, directories, error, fault, files, text};
use xclhost_hls::headers as hls;
use xclhost_hls::headers::OUR_HEADERS;

use super::sources::Sources;

/// These make the CPU do as the hardware does: integers wrap, casts between pointer types work,
/// and multiplies and adds round separately. Keeping null accesses and every call's frame gives a
/// fault its line.
const FLAGS: [&str; 9] = [
    "-fno-delete-null-pointer-checks",
    "-O2",
    "-fPIC",
    "-fwrapv",
    "-fno-strict-aliasing",
    "-ffp-contract=off",
    "-fno-optimize-sibling-calls",
    "-gno-column-info",
    "-frandom-seed=xclhost",
];
/// C++14 is Vitis's default. The macro keeps AMD's newer `ap_int.h` off a closed library. With a
/// section for each function, the linker can tell which of them a kernel reaches.
const CPP_FLAGS: [&str; 5] =
    ["-std=gnu++14", "-pthread", "-faligned-new", "-DHLS_NO_XIL_FPO_LIB", "-ffunction-sections"];
/// Merging functions that have the same code loses their parameters' debug information.
const GCC_FLAGS: [&str; 2] = ["-fno-ipa-icf", "-femit-class-debug-always"];
/// The warnings are of what macros and Vitis's own attributes leave behind.
const CLANG_FLAGS: [&str; 5] =
    ["-fstandalone-debug", "-Wno-parentheses-equality", "-Wno-unknown-attributes", "-Wno-psabi", "-Qunused-arguments"];
/// Vitis takes an unroll hint where clang refuses one, so it is renamed to something unknown.
const OPENCL_FLAGS: [&str; 5] = [
    "-cl-std=CL1.2",
    "-cl-no-stdinc",
    "-fgnu89-inline",
    "-fasynchronous-unwind-tables",
    "-Dopencl_unroll_hint=xcl_unroll_hint",
];
const SANITIZE_FLAGS: [&str; 4] =
    ["-O1", "-fsanitize=address,bounds", "-fno-sanitize-recover=all", "-fno-omit-frame-pointer"];
/// A template error can run to megabytes.
pub(super) const LOG_LINES: usize = 120;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Language {
    Cpp,
    OpenCl,
}

#[derive(Clone)]
pub(super) struct Compiler {
    language: Language,
    program: PathBuf,
    /// What follows the program in its variable.
    leading: Vec<String>,
    version: String,
    flags: Vec<OsString>,
    work: PathBuf,
}

/// Text that needs nothing more from the user's files.
#[derive(Clone)]
pub(super) struct Prepared<'a> {
    pub compiler: &'a Compiler,
    /// What to call it in messages.
    pub name: String,
    pub text: Vec<u8>,
    /// Only our own sources, which include none but our headers and the system's, are not.
    pub is_preprocessed: bool,
}

impl Language {
    pub fn of(source: &Path) -> Self {
        if source.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("cl")) {
            Self::OpenCl
        } else {
            Self::Cpp
        }
    }
}

impl Compiler {
    /// A compiler for our own sources. `work` has our headers.
    pub fn new(language: Language, work: &Path) -> Result<Self> {
        let (variable, default) = if language == Language::Cpp { ("CXX", "c++") } else { ("XCLHOST_CLANG", "clang") };
        let named =
            std::env::var(variable).ok().filter(|value| !value.trim().is_empty()).unwrap_or_else(|| default.to_owned());
        let mut words = shlex::split(&named).unwrap_or_default().into_iter();
        let program = PathBuf::from(words.next().unwrap_or(named));
        let program = files::anchored(program);
        let mut compiler = Self {
            language,
            program,
            leading: words.collect(),
            version: String::new(),
            flags: Vec::new(),
            work: work.to_owned(),
        };
        let said = compiler.run(compiler.command().arg("--version"), "run the compiler")?;
        compiler.version = String::from_utf8_lossy(&said).into_owned();
        compiler.add(FLAGS);
        compiler.add(if language == Language::Cpp { &CPP_FLAGS[..] } else { &OPENCL_FLAGS });
        compiler.add(if compiler.is_clang() { &CLANG_FLAGS[..] } else { &GCC_FLAGS });
        compiler.add(["-I", OUR_HEADERS]);
        Ok(compiler)
    }

    /// Adds the user's options. `sources` are those of `request`, made absolute.
    pub fn for_sources(mut self, request: &Sources, sources: &[PathBuf]) -> Self {
        let mut roots: Vec<PathBuf> = sources.iter().map(|source| files::parent(source).to_owned()).collect();
        for directory in &request.include_directories {
            let Some(found) = fs::canonicalize(directory).ok().filter(|found| found.is_dir()) else {
                log::warn!("-I {}: there is no such directory", directory.display());
                continue;
            };
            self.add([joined("-I", &found, "")]);
            roots.push(found);
        }
        self.add(request.defines.iter().map(|define| format!("-D{define}")));
        // The last map that matches wins, so the deepest directories go last.
        roots.sort_by_key(|root| root.as_os_str().len());
        self.add(roots.iter().map(|root| joined("-ffile-prefix-map=", root, "/=")));
        if let (Language::Cpp, Ok(headers)) = (self.language, hls::headers()) {
            self.add([
                joined("-isystem", &headers, ""),
                joined("-ffile-prefix-map=", &headers, &format!("={OUR_HEADERS}/amd")),
            ]);
        }
        if sources.iter().any(|source| source.extension().is_some_and(|extension| extension == "c")) {
            // Vitis takes C too, and this is most of what C++ would refuse in it.
            self.add(["-fpermissive", "-Drestrict=__restrict"]);
        }
        self.add(&request.flags);
        self.add(if request.sanitize { &SANITIZE_FLAGS[..] } else { &[] });
        self
    }

    /// `first` are included before the source.
    pub fn preprocess(&self, source: &Path, first: &[&str]) -> Result<Prepared<'_>> {
        let mut command = self.command();
        command.args(&self.flags).args(first.iter().flat_map(|header| ["-include", header]));
        command.args(["-w", "-E", "-x", if self.language == Language::Cpp { "c++" } else { "cl" }]).arg(source);
        let name = source.display().to_string();
        let text = self.run(&mut command, &format!("compile {name}"))?;
        Ok(Prepared { compiler: self, name, text, is_preprocessed: true })
    }

    /// Links a shared object in which each `(name, symbol)` of `aliases` is exported too.
    pub fn link(&self, parts: &[Prepared<'_>], aliases: &[(&str, String)], sanitize: bool) -> Result<Vec<u8>> {
        let aliases = aliases.iter().map(|(name, symbol)| format!("-Wl,--defsym={name}={symbol}"));
        self.link_with(parts, aliases, sanitize)
    }

    /// Links a shared object with only `symbol`, and the code and data that it can reach.
    pub fn link_reachable(&self, parts: &[Prepared<'_>], symbol: &str, sanitize: bool) -> Result<Vec<u8>> {
        // The cache's key has the script's name and not its text, so the name has the symbol's hash.
        let script = format!("{}.map", Key::default().with(symbol).name());
        self.write(&script, format!("{{ global: {symbol}; local: *; }};").as_bytes())?;
        self.link_with(parts, [format!("-Wl,--gc-sections,--version-script={script}")], sanitize)
    }

    fn link_with(
        &self,
        parts: &[Prepared<'_>],
        more: impl IntoIterator<Item = String>,
        sanitize: bool,
    ) -> Result<Vec<u8>> {
        // A kernel may be named like something in the C library, and must still be the one called.
        let mut flags = ["-shared", "-pthread", "-Wl,-Bsymbolic,--no-undefined,--build-id=none,--wrap=__assert_fail"]
            .map(String::from)
            .to_vec();
        flags.extend(more);
        // GCC's run-time library serves clang's code too, and is always a shared one.
        flags.extend(sanitize.then(|| "-lasan".to_owned()));
        let keys: Vec<Key> = parts.iter().map(Prepared::key).collect();
        let key = keys.iter().map(Key::name).chain(flags.iter().cloned()).fold(self.key(), Key::with);
        key.get_or_make(|| {
            let objects = super::in_parallel(parts.len(), |number| {
                let object = format!("{number}.o");
                let code = keys[number].get_or_make(|| parts[number].compile(&object))?;
                self.write(&object, &code).map(|()| object)
            });
            self.link_objects(&objects.into_iter().collect::<Result<Vec<_>>>()?, &flags)
        })
    }

    /// Compiles a file that is already in place, with no debug information. `key` must cover the
    /// file and all that it includes.
    pub fn object(&self, source: &Path, flags: &[OsString], key: Key, object: &str) -> Result<()> {
        let key = flags.iter().map(|flag| flag.as_bytes()).fold(self.key().with(key.name()), Key::with);
        let code = key.get_or_make(|| {
            let mut command = self.command();
            command.args(&self.flags).args(flags).arg(joined("-ffile-prefix-map=", &self.work, "=."));
            self.run(command.arg("-c").arg(source).args(["-o", object]), &format!("compile {}", files::name(source)))?;
            fs::read(self.work.join(object)).or_cannot("read what the compiler made")
        })?;
        self.write(object, &code)
    }

    /// Links a shared object from what is in the work directory.
    pub fn link_objects(&self, objects: &[String], flags: &[impl AsRef<std::ffi::OsStr>]) -> Result<Vec<u8>> {
        self.run(self.command().args(objects).args(flags).args(["-o", "kernels.so"]), "link the kernels")?;
        fs::read(self.work.join("kernels.so")).or_cannot("read the linked kernels")
    }

    pub fn write(&self, name: &str, contents: &[u8]) -> Result<()> {
        fs::write(self.work.join(name), contents).or_cannot("write in the build directory")
    }

    fn is_clang(&self) -> bool {
        self.version.contains("clang")
    }

    fn add(&mut self, flags: impl IntoIterator<Item = impl AsRef<std::ffi::OsStr>>) {
        self.flags.extend(flags.into_iter().map(|flag| flag.as_ref().to_owned()));
    }

    fn key(&self) -> Key {
        let key = Key::default().with(std::env::consts::ARCH).with(&self.version).with(self.leading.join("\0"));
        self.flags.iter().map(|flag| flag.as_bytes()).fold(key, Key::with)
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
            match self.language {
                Language::Cpp => error!(Environment, "cannot run the C++ compiler `{program}`: {cause}; install one (`sudo apt-get install g++` on Debian), or name yours in CXX"),
                Language::OpenCl => error!(Environment, "OpenCL C needs clang, and `{program}` cannot be run: {cause}; install it (`sudo apt-get install clang` on Debian), or name yours in XCLHOST_CLANG"),
            }
        })?;
        let log = String::from_utf8_lossy(&output.stderr).lines().take(LOG_LINES).collect::<Vec<_>>().join("\n");
        if log.contains("No space left on device") || output.status.code().is_none() {
            bail!(Environment, "cannot {action} ({}); free some memory, or room in TMPDIR:\n{log}", output.status);
        }
        if !output.status.success() {
            return Err(explain(action, &log));
        }
        if !log.is_empty() {
            log::warn!("the compiler says:\n{}", text::printable_lines(&log));
        }
        Ok(output.stdout)
    }
}

impl Prepared<'_> {
    /// Adds our own code, under a name that fault reports pass over.
    pub fn append(&mut self, code: &str) {
        self.text.extend(format!("\n# 1 \"{OUR_HEADERS}/caller\"\n{code}").bytes());
    }

    fn key(&self) -> Key {
        let headers = if self.is_preprocessed { &[][..] } else { &hls::OURS };
        headers.iter().map(|header| header.1).fold(self.compiler.key(), Key::with).with(&self.text)
    }

    /// It is the hashed text that is compiled, so an edit meanwhile cannot get into the cache.
    pub fn compile(&self, object: &str) -> Result<Vec<u8>> {
        let compiler = self.compiler;
        let extension = match (compiler.language, self.is_preprocessed) {
            (Language::OpenCl, _) => "cl",
            (Language::Cpp, true) => "ii",
            (Language::Cpp, false) => "cpp",
        };
        let source = format!("{OUR_HEADERS}/{}.{extension}", &self.key().name()[..16]);
        compiler.write(&source, &self.text)?;
        let mut command = compiler.command();
        command.args(&compiler.flags).arg(joined("-ffile-prefix-map=", &compiler.work, "=."));
        command.args(if self.is_preprocessed { ["-g", "-c"] } else { ["-g0", "-c"] }).args([&source, "-o", object]);
        compiler.run(&mut command, &format!("compile {}", self.name))?;
        fs::read(compiler.work.join(object)).or_cannot("read what the compiler made")
    }
}

/// A private directory to build in, which goes when the first of the pair is dropped. Under an
/// emulation it is in the run's directory, and so goes after a kill too.
pub fn work_directory() -> Result<(tempfile::TempDir, PathBuf)> {
    let parent = fault::run_directory().unwrap_or_else(std::env::temp_dir);
    let scratch = directories::temporary(&parent, "xclhost-build-").or_cannot("make a build directory in TMPDIR")?;
    fs::canonicalize(scratch.path()).or_cannot("find the build directory").map(|work| (scratch, work))
}

/// The first line of what the C++ compiler says of its version.
pub fn version() -> Result<String> {
    version_for(Language::Cpp)
}

/// The same for the compiler of OpenCL C.
pub fn clang_version() -> Result<String> {
    version_for(Language::OpenCl)
}

fn version_for(language: Language) -> Result<String> {
    Ok(text::printable(Compiler::new(language, Path::new("/"))?.version.lines().next().unwrap_or_default()))
}

pub(super) fn joined(before: &str, path: &Path, after: &str) -> OsString {
    [before.as_ref(), path.as_os_str(), after.as_ref()].into_iter().collect()
}

fn explain(action: &str, log: &str) -> xclhost_base::Error {
    let misses = |starts: &[&str]| {
        let missing = log.lines().filter_map(|line| line.split_once("fatal error: "));
        missing
            .map(|(_, header)| header.trim_start_matches('\''))
            .any(|header| starts.iter().any(|start| header.starts_with(start)))
    };
    let hint = match hls::headers() {
        Err(absent) if misses(&["ap_int.h", "ap_fixed.h"]) => {
            return error!(Environment, "cannot {action}:\n{log}\n{absent}");
        }
        _ if misses(&["zlib.h"]) => {
            return error!(
                Environment,
                "cannot {action}: waveforms need zlib's headers; install them (`sudo apt-get install zlib1g-dev` on Debian)"
            );
        }
        _ if misses(&["ap_", "hls_"]) => {
            "\nxclhost does not have this one of AMD's HLS headers. Set XCLHOST_HLS_INCLUDE to Vitis HLS's include directory, \
             or to a checkout of AMD's hls-utilities."
        }
        _ if log.contains("no matching function for call to") && log.contains("/caller:") => {
            "\nA kernel cannot be a template or have overloads. Call it from a plain function, and name that."
        }
        _ if log.contains("-lasan") => "\n--sanitize needs GCC's libasan, which comes with g++ on Debian.",
        _ if log.contains("undefined reference") => "\nList every source file that the kernels need.",
        _ => "",
    };
    error!(Input, "cannot {action}:\n{log}{hint}")
}
