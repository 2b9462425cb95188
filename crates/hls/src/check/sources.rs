//! The text of the user's files: the lines that findings show, and the comments that allow a rule.

use std::cell::OnceCell;

use xclhost_base::files;

use super::position::Position;
use super::rule::Rule;
use crate::front::{FileId, Location, Program};

/// The largest file whose lines are shown.
pub const MAX_BYTES: u64 = 256 << 20;

/// The files of a program. Each is read when it is first needed.
pub struct Sources<'p> {
    program: &'p Program,
    files: Vec<OnceCell<File>>,
}

struct File {
    lines: Vec<String>,
    allowances: Vec<Allowance>,
}

/// One rule's name in `// xclhost: allow(...)` or `// xclhost: allow-file(...)`.
#[derive(Debug, PartialEq, Eq)]
pub struct Allowance {
    pub name: String,
    /// The line of the comment.
    pub line: u32,
    /// The line that it applies to, or `None` for the whole file.
    applies_to: Option<u32>,
}

impl<'p> Sources<'p> {
    pub fn new(program: &'p Program) -> Self {
        Self { program, files: program.files.iter().map(|_| OnceCell::new()).collect() }
    }

    fn file(&self, id: FileId) -> &File {
        self.files[id.0].get_or_init(|| {
            // A `#line` can name a file that does not exist. Its findings then show no source.
            let text = files::read_text(&self.program[id], MAX_BYTES).unwrap_or_default();
            let lines: Vec<String> = text.lines().map(str::to_owned).collect();
            File { allowances: allowances(&lines), lines }
        })
    }

    /// A line, counted from 1.
    pub fn line(&self, file: FileId, line: u32) -> Option<&str> {
        self.file(file).lines.get((line as usize).checked_sub(1)?).map(String::as_str)
    }

    pub fn position(&self, location: Location) -> Position {
        let (path, text) = (&self.program[location.file], self.line(location.file, location.line));
        let relative = std::env::current_dir().ok().and_then(|here| path.strip_prefix(here).ok());
        let before = text.and_then(|text| text.get(..(location.column as usize).checked_sub(1)?));
        Position {
            file: relative.unwrap_or(path).to_owned(),
            line: location.line,
            column: before.map_or(location.column, |before| before.chars().count() as u32 + 1),
            text: text.map(str::to_owned),
        }
    }

    pub fn allowances(&self, file: FileId) -> &[Allowance] {
        &self.file(file).allowances
    }

    pub fn allows(&self, rule: Rule, location: Location) -> bool {
        let mut here = self.allowances(location.file).iter();
        here.any(|one| one.name == rule.name() && one.applies_to.is_none_or(|line| line == location.line))
    }
}

/// A comment after code applies to its own line. One on a line of its own applies to the next line of code.
fn allowances(lines: &[String]) -> Vec<Allowance> {
    let has_code = |line: &String| !["//", "/*", "* "].iter().any(|start| line.trim_start().starts_with(start));
    let mut found = Vec::new();
    for (at, line) in lines.iter().enumerate() {
        let Some((before, after)) = line.split_once("xclhost:") else { continue };
        let Some((verb, rest)) = after.split_once('(') else { continue };
        let (Some((names, _)), true) = (rest.split_once(')'), before.contains("//") || before.contains("/*")) else {
            continue;
        };
        let next_code = lines[at..].iter().position(|line| has_code(line) && !line.trim().is_empty());
        let applies_to = match verb.trim() {
            "allow" => Some((at + next_code.unwrap_or(0) + 1) as u32),
            "allow-file" => None,
            _ => continue,
        };
        let line = at as u32 + 1;
        found.extend(names.split(',').map(|name| Allowance { name: name.trim().to_owned(), line, applies_to }));
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_comment_applies_to_its_line_or_to_the_next_code() {
        let text = "f(); // xclhost: allow(a, b)\n  // xclhost: allow(c) because\n// of this\n\ng();\n\
                    /* xclhost: allow-file(d) */\nputs(\"xclhost: allow(e)\");";
        let found = allowances(&text.lines().map(str::to_owned).collect::<Vec<_>>());
        let found: Vec<_> = found.iter().map(|one| (&*one.name, one.applies_to)).collect();
        assert_eq!(found, [("a", Some(1)), ("b", Some(1)), ("c", Some(5)), ("d", None)]);
    }
}
