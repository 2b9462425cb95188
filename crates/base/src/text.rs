//! Formats text for messages, and makes it safe to print on a terminal.

use std::borrow::Borrow;
use std::io::Write;

/// Escapes control characters, which could drive a terminal, and the Unicode characters that reorder a line.
pub fn printable(text: &str) -> String {
    escape(text, |_| false)
}

/// As [`printable`], but line breaks and tabs stay.
pub fn printable_lines(text: &str) -> String {
    escape(text, |c| c == '\n' || c == '\t')
}

fn escape(text: &str, keep: fn(char) -> bool) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        let reorders = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if (c.is_control() || reorders) && !keep(c) {
            escaped.extend(c.escape_default());
        } else {
            escaped.push(c);
        }
    }
    escaped
}

/// Prints a remark for the command's user on standard error. It bypasses the log, which by default shows nothing
/// milder than a warning.
pub fn note(text: &str) {
    let _ = writeln!(std::io::stderr(), "xclhost: {}", printable(text));
}

/// The start of a user's text, short enough for a message.
pub fn shorten(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}

/// As [`shorten`], in backticks.
pub fn quote(text: &str) -> String {
    format!("`{}`", shorten(text))
}

/// Joins items as `a, b, c`. If there are no items, gives `none`.
pub fn list<S: Borrow<str>>(items: impl IntoIterator<Item = S>) -> String {
    let items: Vec<S> = items.into_iter().collect();
    if items.is_empty() { "none".to_owned() } else { items.join(", ") }
}

/// A number with its noun, such as `1 card` or `2 cards`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The end of a message about an unknown name. It suggests a similar known name, or else lists them all.
pub fn alternatives<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    let given = given.to_lowercase();
    let nearest = known
        .iter()
        .map(|name| (strsim::normalized_damerau_levenshtein(&given, &name.to_lowercase()), name))
        .filter(|&(likeness, _)| likeness >= 0.7)
        .max_by(|a, b| a.0.total_cmp(&b.0));
    match nearest {
        Some((_, name)) => format!("did you mean `{name}`?"),
        None if known.is_empty() => "there are none".to_owned(),
        None => format!("the choices are {}", list(known)),
    }
}

/// A size in the largest binary unit that shows it exactly, such as `256 MiB`.
pub fn bytes(size: u64) -> String {
    [(40, "TiB"), (30, "GiB"), (20, "MiB"), (10, "KiB")]
        .into_iter()
        .find(|&(shift, _)| size != 0 && size.trailing_zeros() >= shift)
        .map_or_else(|| format!("{size} bytes"), |(shift, unit)| format!("{} {unit}", size >> shift))
}

/// Whether `name` is a C identifier, and so safe in generated code, XML and file names.
pub fn is_identifier(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_escaped() {
        assert_eq!(printable("a\x1b[2J\n\u{202e}é"), "a\\u{1b}[2J\\n\\u{202e}é");
        assert_eq!(printable_lines("a\x07\n\tb"), "a\\u{7}\n\tb");
    }

    #[test]
    fn a_near_name_is_suggested() {
        assert_eq!(alternatives("vectormul", ["VectorMul", "factorial"]), "did you mean `VectorMul`?");
        assert_eq!(alternatives("x", ["in1", "out"]), "the choices are in1, out");
    }

    #[test]
    fn sizes_are_exact() {
        assert_eq!(bytes(256 << 20), "256 MiB");
        assert_eq!(bytes((1 << 20) + 1), "1048577 bytes");
        assert_eq!(bytes(0), "0 bytes");
    }
}
