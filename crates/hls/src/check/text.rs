//! Prints findings as a compiler does.

use std::fmt::{self, Display, Formatter};

use xclhost_base::text::{count, list, printable, printable_lines};

use super::position::Position;
use super::report::{Finding, Report, size};
use super::rule::{Rule, Severity};

/// The most characters of a source line that are shown.
const WIDTH: usize = 160;

impl Display for Finding {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.write(f, &format!("{}: ", self.severity.name()))
    }
}

impl Finding {
    /// Its text for a log that calls it a warning, whatever its severity.
    pub fn as_build_warning(&self) -> String {
        let mut text = String::new();
        let _ = self.write(&mut text, if self.severity == Severity::Error { "synthesis would stop: " } else { "" });
        text
    }

    fn write(&self, out: &mut impl fmt::Write, label: &str) -> fmt::Result {
        writeln!(out, "{}: {label}{} [{}]", self.position, printable(&self.message), self.rule.name())?;
        excerpt(out, &self.position)?;
        for (position, message) in &self.related {
            writeln!(out, "{position}: note: {}", printable(message))?;
            excerpt(out, position)?;
        }
        write!(out, "      = help: {}", printable(&self.remedy))
    }
}

/// Writes the source line, with a caret under the column.
fn excerpt(out: &mut impl fmt::Write, position: &Position) -> fmt::Result {
    let Some(text) = &position.text else { return Ok(()) };
    let before = position.column.saturating_sub(1) as usize;
    let skipped = if before < WIDTH { 0 } else { before - WIDTH / 2 };
    let shown = |length| printable_lines(&text.chars().skip(skipped).take(length).collect::<String>());
    let indent: String = shown(before - skipped).chars().map(|c| if c == '\t' { c } else { ' ' }).collect();
    writeln!(out, "{:>5} | {}\n      | {indent}^", position.line, shown(WIDTH))
}

impl Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for finding in &self.findings {
            writeln!(f, "{finding}\n")?;
        }
        for speed in &self.speeds {
            writeln!(f, "{}\n", speed.text(&self.settings.target))?;
        }
        let counts = [Severity::Error, Severity::Warning, Severity::Note].map(|one| count(self.count(one), one.name()));
        write!(f, "{}: {}", printable(&list(self.kernels.iter().map(String::as_str))), list(counts))?;
        if self.allowed != 0 {
            write!(f, "; {} allowed in the source", self.allowed)?;
        }
        if self.findings.iter().any(|finding| finding.rule == Rule::CompileError) {
            return write!(f, "\nNothing else was looked for, because the code does not compile.");
        }
        writeln!(
            f,
            "\nLooked for {} kinds of mistake in {}: in calls, types, pragmas, loops, dataflow, ports and values.",
            Rule::ALL.len(),
            count(self.functions, "function")
        )?;
        write!(f, "Arrays and FIFOs take at least {}", size(self.memory_bits))?;
        match &self.settings.fpga {
            Some(fpga) => writeln!(f, " of the {} on an {}.", size(fpga.memory_bits()), fpga.part)?,
            None => writeln!(f, "; the memory of this part is not known.")?,
        }
        write!(f, "Not looked at: timing closure, logic and routing. Only Vitis can say that a kernel synthesises.")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(text: &str, column: u32) -> String {
        let mut out = String::new();
        excerpt(&mut out, &Position { file: "k.cpp".into(), line: 7, column, text: Some(text.to_owned()) }).unwrap();
        out
    }

    #[test]
    fn the_caret_is_under_its_column_after_tabs_and_escapes() {
        assert_eq!(shown("\t\x07 f();", 4), "    7 | \t\\u{7} f();\n      | \t      ^\n");
    }

    #[test]
    fn a_long_line_is_cut_around_the_column() {
        let out = shown(&format!("{}here{}", "a".repeat(5000), "b".repeat(5000)), 5001);
        let (line, caret) = out.split_once('\n').unwrap();
        assert!(line.len() < 200 && line.find("here") == caret.find('^'), "{out}");
    }
}
