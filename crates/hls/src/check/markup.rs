//! Puts users' text into HTML and SVG.

use xclhost_base::text::printable_lines;

/// Text that stays text, in an element or in a quoted attribute.
pub fn escaped(text: &str) -> String {
    quick_xml::escape::escape(printable_lines(text)).into_owned()
}

/// A message, with what it has between backticks as code.
pub fn message(text: &str) -> String {
    let part = |(position, part): (usize, &str)| {
        if position % 2 == 1 { format!("<code>{}</code>", escaped(part)) } else { escaped(part) }
    };
    text.split('`').enumerate().map(part).collect()
}
