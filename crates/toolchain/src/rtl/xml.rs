//! Reads the XML files of an RTL kernel, `kernel.xml` and `component.xml`, into a tree.
//!
//! People write a `kernel.xml` by hand: with a licence before the declaration, `--` in a comment, `<` in a type's name,
//! or an undeclared prefix. Parsers that build a tree refuse those, so this takes events from `quick-xml`, which does
//! not, and enforces the limits as it goes.

use quick_xml::escape::resolve_predefined_entity;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};
use xclhost_base::{Cause, ErrorKind, Result, text};

pub(super) const MAX_DEPTH: usize = 64;
pub(super) const MAX_ELEMENTS: usize = 1 << 20;
/// The most attributes of one element. Each is compared with all the earlier ones, which takes quadratic time.
const MAX_ATTRIBUTES: usize = 256;

#[derive(Debug, thiserror::Error)]
#[error("line {line}: this is not well-formed XML: {source}")]
struct XmlError {
    line: u32,
    source: Malformed,
}

#[derive(Debug, thiserror::Error)]
enum Malformed {
    #[error(transparent)]
    Syntax(#[from] quick_xml::Error),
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

/// An element. Its name and its attributes' names are in lower case and have no prefix, and it is searched by such
/// names. Its values and text are trimmed, and safe to print.
#[derive(Default)]
pub(super) struct Element {
    pub name: String,
    /// The line of the file that it starts on.
    pub line: u32,
    /// The text directly inside it.
    pub text: String,
    attributes: Vec<(String, String)>,
    children: Vec<Element>,
}

/// Gives an element with no name, which holds those at the top of the file.
pub(super) fn parse(file: &str) -> Result<Element> {
    let mut line = 1;
    read_tree(file, &mut line).map_err(|source| XmlError { line, source }.into_error())
}

/// After a failure, `line` is that of the markup that failed.
fn read_tree(file: &str, line: &mut u32) -> Result<Element, Malformed> {
    let (mut reader, mut elements) = (Reader::from_str(file), 0);
    // The element that is being read, and those that enclose it.
    let (mut current, mut enclosing) = (Element::default(), Vec::new());
    loop {
        let start = reader.buffer_position() as usize;
        let event = reader.read_event()?;
        elements += usize::from(matches!(event, Event::Start(_) | Event::Empty(_)));
        if enclosing.len() > MAX_DEPTH || elements > MAX_ELEMENTS {
            return Err(Malformed::TooLarge);
        }
        match event {
            Event::Start(tag) => enclosing.push(std::mem::replace(&mut current, Element::new(&tag, *line)?)),
            Event::Empty(tag) => current.children.push(Element::new(&tag, *line)?),
            Event::End(_) => {
                current.text = text::printable_lines(current.text.trim());
                let ended = std::mem::replace(&mut current, enclosing.pop().ok_or(Malformed::UnmatchedEnd)?);
                current.children.push(ended);
            }
            Event::Text(content) => current.text += &content,
            Event::GeneralRef(name) => current.text += resolve_predefined_entity(&name).unwrap_or_default(),
            Event::Eof if enclosing.is_empty() => return Ok(current),
            Event::Eof => return Err(Malformed::Unclosed { element: current.name }),
            _ => {}
        }
        let read = &file.as_bytes()[start..reader.buffer_position() as usize];
        *line += read.iter().filter(|&&byte| byte == b'\n').count() as u32;
    }
}

/// A name in lower case, without its prefix. Every name that we look for is an identifier, so any other becomes `_`.
fn local_name(name: &str) -> String {
    match name.rsplit(':').next() {
        Some(local) if text::is_identifier(local) => local.to_ascii_lowercase(),
        _ => "_".to_owned(),
    }
}

impl Element {
    fn new(tag: &BytesStart<'_>, line: u32) -> Result<Self, Malformed> {
        let mut attributes = Vec::new();
        for attribute in tag.attributes() {
            if attributes.len() == MAX_ATTRIBUTES {
                return Err(Malformed::TooManyAttributes);
            }
            let attribute = attribute.map_err(quick_xml::Error::from)?;
            let value = attribute.normalized_value(XmlVersion::Implicit1_0)?;
            attributes.push((local_name(attribute.key.0), text::printable(value.trim())));
        }
        Ok(Self { name: local_name(tag.name().0), line, attributes, ..Self::default() })
    }

    /// The value of the first attribute of this name, unless it is blank. `name` may be in any letter case.
    pub fn value(&self, name: &str) -> Option<&str> {
        let (_, value) = self.attributes.iter().find(|(known, _)| known.eq_ignore_ascii_case(name))?;
        Some(value.as_str()).filter(|value| !value.is_empty())
    }

    /// The elements of this name at any depth below this one, except those inside another of the same name.
    pub fn find_all(&self, name: &str) -> Vec<&Self> {
        self.children
            .iter()
            .flat_map(|child| if child.name == name { vec![child] } else { child.find_all(name) })
            .collect()
    }

    /// The items of this element's own list, such as each `<port>` in its `<ports>`.
    pub fn list_items(&self, name: &str) -> Vec<&Self> {
        let lists = self.children.iter().filter(|child| child.name.strip_suffix('s') == Some(name));
        lists.flat_map(|list| list.find_all(name)).collect()
    }

    /// The text of the first child of this name, or an empty string.
    pub fn child_text(&self, name: &str) -> &str {
        self.children.iter().find(|child| child.name == name).map_or("", |child| &child.text)
    }
}
