//! The Verilog of a build: which files a kernel needs, in what order, and where its memories'
//! contents are.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use xclhost_base::{Result, bail, files, text};

pub(super) const NO_VHDL: &str =
    "Verilator cannot read VHDL; translate it to Verilog, as `ghdl synth --out=verilog` does, or build with Vitis";
/// For one file.
const MAX_BYTES: u64 = 256 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Source,
    Header,
    /// For `$readmemh`.
    Data,
}

impl Kind {
    pub fn of(path: &Path) -> Option<Self> {
        match extension(path).as_str() {
            "v" | "sv" => Some(Self::Source),
            "vh" | "svh" => Some(Self::Header),
            "dat" | "mem" | "hex" => Some(Self::Data),
            _ => None,
        }
    }
}

pub(super) fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}

pub(super) struct Source {
    /// The position of its directory in [`Hdl::directories`].
    pub directory: usize,
    pub name: String,
    pub text: String,
    path: PathBuf,
    modules: BTreeSet<String>,
    packages: BTreeSet<String>,
}

#[derive(Default)]
pub(super) struct Hdl {
    sources: Vec<Source>,
    /// Where includes are looked for: each real path, and what to call it in messages.
    pub directories: Vec<(PathBuf, PathBuf)>,
    pub defines: Vec<String>,
    /// The memories' contents, by file name.
    pub data: BTreeMap<String, Vec<u8>>,
    /// Modules that are known not to be Verilog, each with what it is.
    pub cores: Vec<(String, &'static str)>,
}

impl Hdl {
    pub fn read(paths: &[PathBuf], include_directories: &[PathBuf], defines: &[String]) -> Result<Self> {
        let mut hdl = Self { defines: defines.to_vec(), ..Self::default() };
        for path in paths {
            let directory = hdl.add_directory(path.parent().unwrap_or(path))?;
            match Kind::of(path) {
                Some(Kind::Source) => hdl.sources.push(Source::read(path, directory, &hdl.directories[directory].0)?),
                Some(Kind::Data) => hdl.add_data(path)?,
                _ => {}
            }
        }
        for directory in include_directories.iter().filter(|directory| directory.is_dir()) {
            hdl.add_directory(directory)?;
        }
        let beside: Vec<PathBuf> = hdl.directories.iter().flat_map(|(real, _)| files::entries(real)).collect();
        for path in beside.iter().filter(|path| Kind::of(path) == Some(Kind::Data)) {
            let quoted = ['"', '/'].map(|before| format!("{before}{}\"", files::name(path)));
            if hdl.sources.iter().any(|source| quoted.iter().any(|quoted| source.text.contains(quoted))) {
                hdl.add_data(path)?;
            }
        }
        Ok(hdl)
    }

    /// Leaves a temporary directory out of messages.
    pub fn hide(&mut self, root: &Path) {
        for (_, shown) in &mut self.directories {
            *shown = shown.strip_prefix(root).unwrap_or(shown).to_owned();
        }
    }

    fn add_directory(&mut self, shown: &Path) -> Result<usize> {
        let real = fs::canonicalize(Path::new(".").join(shown)).map_err(|cause| files::unreadable(shown, cause))?;
        Ok(self.directories.iter().position(|(known, _)| *known == real).unwrap_or_else(|| {
            self.directories.push((real, shown.to_owned()));
            self.directories.len() - 1
        }))
    }

    fn add_data(&mut self, path: &Path) -> Result<()> {
        if !self.data.contains_key(files::name(path)) {
            self.data.insert(files::name(path).to_owned(), files::read_text(path, MAX_BYTES)?.into_bytes());
        }
        Ok(())
    }

    /// The sources for one kernel, with each package before its users. Projects often give each
    /// kernel a copy of a module, and then the one nearest to the kernel counts.
    pub fn sources_for(&self, top: &str) -> Result<Vec<&Source>> {
        let Some(home) = self.sources.iter().find(|source| source.modules.contains(top)) else {
            let known =
                text::alternatives(top, self.sources.iter().flat_map(|source| &source.modules).map(String::as_str));
            bail!(
                Input,
                "no Verilog file that was given has the module `{top}`, which the kernel is named after; {known}"
            );
        };
        let nearness = |source: &Source| source.path.iter().zip(&home.path).take_while(|(a, b)| a == b).count();
        let is_outdone = |source: &&Source| {
            let has_nearer = |module| {
                self.sources.iter().any(|other| other.modules.contains(module) && nearness(other) > nearness(source))
            };
            !source.modules.is_empty() && source.modules.iter().all(has_nearer)
        };
        let needed = self.sources.iter().filter(|source| !is_outdone(source));
        let (mut packages, others): (Vec<&Source>, Vec<&Source>) =
            needed.partition(|source| !source.packages.is_empty());
        let (mut ordered, others): (Vec<&Source>, Vec<&Source>) =
            others.iter().partition(|source| source.is_only_macros());
        while !packages.is_empty() {
            let waits = |source: &&Source| {
                let mut theirs = packages.iter().flat_map(|other| other.packages.difference(&source.packages));
                theirs.any(|package| source.text.contains(&format!("{package}::")))
            };
            ordered.push(packages.remove(packages.iter().position(|source| !waits(source)).unwrap_or(0)));
        }
        Ok([ordered, others].concat())
    }
}

impl Source {
    fn read(path: &Path, directory: usize, real_directory: &Path) -> Result<Self> {
        let text = files::read_text(path, MAX_BYTES)?;
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let (modules, packages) = (declared(&text, "module"), declared(&text, "package"));
        Ok(Self { directory, path: real_directory.join(&name), name, text, modules, packages })
    }

    fn is_only_macros(&self) -> bool {
        self.modules.is_empty() && self.text.contains("`define") && !self.text.contains("endinterface")
    }
}

/// The names that follow a keyword, outside comments and strings.
fn declared(text: &str, keyword: &str) -> BTreeSet<String> {
    let (mut names, mut rest, mut is_next) = (BTreeSet::new(), text, false);
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '$';
    while let Some(start) = rest.find(|c: char| is_word(c) || c == '/' || c == '"') {
        rest = &rest[start..];
        let skipped = [("//", "\n"), ("/*", "*/"), ("\"", "\""), ("/", "")].into_iter().find_map(|(opener, closer)| {
            let inside = rest.strip_prefix(opener)?;
            // A string ends with its line, even if an escaped quote has misled us.
            let end = if opener == "\"" { inside.find(['"', '\n']) } else { inside.find(closer) };
            Some(end.map_or("", |end| &inside[end + closer.len()..]))
        });
        let word;
        (word, rest) =
            skipped.map_or_else(|| rest.split_at(rest.find(|c| !is_word(c)).unwrap_or(rest.len())), |rest| ("", rest));
        if !matches!(word, "" | "automatic" | "static") && std::mem::replace(&mut is_next, word == keyword) {
            names.insert(word.to_owned());
        }
    }
    names
}
