//! Reads the XML files of an RTL kernel, `kernel.xml` and `component.xml`, into a `roxmltree` document.
//!
//! `roxmltree` takes only well-formed XML, and people write a `kernel.xml` by hand: with a licence before the
//! declaration, `--` in a comment, `<` in a type's name, or an undeclared prefix. So [`Normalized`] first rewrites the
//! file with the tolerant reader of `quick-xml`. That step also enforces the limits, before any tree is built.

use std::collections::BTreeSet;

use quick_xml::escape::escape;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};
use roxmltree::{Document, Node};
use xclhost_base::{Cause, ErrorKind, Result, text};

pub(super) const MAX_DEPTH: usize = 64;
pub(super) const MAX_ELEMENTS: usize = 1 << 20;
/// The most attributes of one element. `roxmltree` compares each with all the earlier ones, which takes quadratic time.
const MAX_ATTRIBUTES: usize = 256;

#[derive(Debug, thiserror::Error)]
#[error("line {line}: this is not well-formed XML: {source}")]
struct XmlError {
    line: usize,
    source: Malformed,
}

#[derive(Debug, thiserror::Error)]
enum Malformed {
    #[error(transparent)]
    Syntax(#[from] quick_xml::Error),
    #[error(transparent)]
    Tree(#[from] roxmltree::Error),
    #[error("the limits are {MAX_ELEMENTS} elements, nested {MAX_DEPTH} deep")]
    TooLarge,
    #[error("an element can have up to {MAX_ATTRIBUTES} attributes")]
    TooManyAttributes,
    #[error("an element ends that never began")]
    UnmatchedEnd,
    #[error("the text ends inside <{element}>")]
    Unclosed { element: String },
}

impl Cause for XmlError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Input
    }
}

/// A file as well-formed XML, with only its elements, attributes and text, inside one extra root element. Names are in
/// lower case and have no prefix. Each element starts on the same line as in the file.
pub(super) struct Normalized(String);

impl Normalized {
    pub fn new(file: &str) -> Result<Self> {
        let mut output = "<document>".to_owned();
        match normalize(file, &mut output) {
            Ok(()) => Ok(Self(output + "</document>")),
            Err(source) => Err(XmlError { line: 1 + output.matches('\n').count(), source }.into_error()),
        }
    }

    pub fn parse(&self) -> Result<Document<'_>> {
        Document::parse(&self.0)
            .map_err(|source| XmlError { line: source.pos().row as usize, source: source.into() }.into_error())
    }
}

fn normalize(file: &str, output: &mut String) -> Result<(), Malformed> {
    let (mut reader, mut open, mut elements) = (Reader::from_str(file), Vec::new(), 0);
    loop {
        let start = reader.buffer_position() as usize;
        let event = reader.read_event()?;
        elements += usize::from(matches!(event, Event::Start(_) | Event::Empty(_)));
        if open.len() > MAX_DEPTH || elements > MAX_ELEMENTS {
            return Err(Malformed::TooLarge);
        }
        match event {
            Event::Start(tag) => {
                *output += &format!("<{}>", name_and_attributes(&tag)?);
                open.push(local_name(tag.name().0));
            }
            Event::Empty(tag) => *output += &format!("<{}/>", name_and_attributes(&tag)?),
            Event::End(_) => *output += &format!("</{}>", open.pop().ok_or(Malformed::UnmatchedEnd)?),
            Event::Text(content) => {
                *output += &escape(text::printable_lines(&content));
                continue;
            }
            Event::Eof => return open.pop().map_or(Ok(()), |element| Err(Malformed::Unclosed { element })),
            _ => {}
        }
        // The line breaks inside a tag or a comment are kept, so that line numbers stay right.
        let markup = &file.as_bytes()[start..reader.buffer_position() as usize];
        output.extend(markup.iter().filter(|&&byte| byte == b'\n').map(|_| '\n'));
    }
}

/// What goes between a tag's angle brackets. If several attributes have the same local name, the first is kept.
fn name_and_attributes(tag: &BytesStart<'_>) -> Result<String, Malformed> {
    let (mut written, mut seen) = (local_name(tag.name().0), BTreeSet::new());
    for attribute in tag.attributes() {
        let attribute = attribute.map_err(quick_xml::Error::from)?;
        let (name, value) = (local_name(attribute.key.0), attribute.normalized_value(XmlVersion::Implicit1_0)?);
        if name != "xmlns" && seen.insert(name.clone()) {
            written += &format!(" {name}=\"{}\"", escape(text::printable(value.trim())));
        }
        if seen.len() > MAX_ATTRIBUTES {
            return Err(Malformed::TooManyAttributes);
        }
    }
    Ok(written)
}

/// A name in lower case, without its prefix. Every name that we look for is an identifier, so any other becomes `_`.
fn local_name(name: &str) -> String {
    match name.rsplit(':').next() {
        Some(local) if text::is_identifier(local) => local.to_ascii_lowercase(),
        _ => "_".to_owned(),
    }
}

/// Searches in a [`Normalized`] document. Elements' names must be given in lower case.
pub(super) trait Element<'a>: Sized {
    /// The line of the file that this element starts on.
    fn line(self) -> u32;
    /// The value of an attribute, unless it is blank. `name` may be in any letter case.
    fn value(self, name: &str) -> Option<&'a str>;
    /// The elements of this name at any depth below this one, except those inside another of the same name.
    fn find_all(self, name: &str) -> Vec<Self>;
    /// The items of this element's own list, such as each `<port>` in its `<ports>`.
    fn list_items(self, name: &str) -> Vec<Self>;
    /// The text directly inside this element, trimmed.
    fn trimmed_text(self) -> &'a str;
    /// The trimmed text of the first child of this name, or an empty string.
    fn child_text(self, name: &str) -> &'a str;
}

impl<'a> Element<'a> for Node<'a, '_> {
    fn line(self) -> u32 {
        self.document().text_pos_at(self.range().start).row
    }

    fn value(self, name: &str) -> Option<&'a str> {
        self.attribute(name.to_ascii_lowercase().as_str()).filter(|value| !value.is_empty())
    }

    fn find_all(self, name: &str) -> Vec<Self> {
        self.children()
            .flat_map(|child| if child.has_tag_name(name) { vec![child] } else { child.find_all(name) })
            .collect()
    }

    fn list_items(self, name: &str) -> Vec<Self> {
        let lists = self.children().filter(|child| child.tag_name().name().strip_suffix('s') == Some(name));
        lists.flat_map(|list| list.find_all(name)).collect()
    }

    fn trimmed_text(self) -> &'a str {
        let texts = self.children().filter(Node::is_text).filter_map(|child| child.text());
        texts.map(str::trim).find(|text| !text.is_empty()).unwrap_or_default()
    }

    fn child_text(self, name: &str) -> &'a str {
        self.children().find(|child| child.has_tag_name(name)).map_or("", Self::trimmed_text)
    }
}
