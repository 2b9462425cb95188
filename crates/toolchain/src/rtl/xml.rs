//! Reads a small XML file into a tree. Names lose their prefix and their letter case.

use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};
use xclhost_base::{Result, error};

pub(super) const MAX_DEPTH: usize = 64;
pub(super) const MAX_ELEMENTS: usize = 1 << 20;

#[derive(Debug, Default)]
pub(super) struct Element {
    pub name: String,
    pub line: usize,
    pub text: String,
    attributes: Vec<(String, String)>,
    children: Vec<Element>,
}

impl Element {
    /// An attribute that is not blank. `name` is matched in any letter case.
    pub fn get(&self, name: &str) -> Option<&str> {
        let found = self.attributes.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        found.map(|(_, value)| value.trim()).filter(|value| !value.is_empty())
    }

    /// The outermost elements of this name below this one. `name` is in lower case.
    pub fn all(&self, name: &str) -> Vec<&Self> {
        self.children.iter().flat_map(|child| if child.name == name { vec![child] } else { child.all(name) }).collect()
    }

    /// The `<name>` elements in this one's own `<names>`.
    pub fn listed(&self, name: &str) -> Vec<&Self> {
        let lists = self.children.iter().filter(|child| child.name.strip_suffix('s') == Some(name));
        lists.flat_map(|list| list.all(name)).collect()
    }

    /// The text of a child.
    pub fn field(&self, name: &str) -> &str {
        self.children.iter().find(|child| child.name == name).map_or("", |child| child.text.trim())
    }
}

/// Gives an element that has the file's root as its child.
pub(super) fn parse(text: &str) -> Result<Element> {
    let mut line = 1;
    read(text, &mut line).map_err(|cause| error!(Input, "line {line}: this is not well-formed XML: {cause}"))
}

fn read(text: &str, line: &mut usize) -> Result<Element, Box<dyn std::error::Error>> {
    let (mut reader, mut open, mut current) = (Reader::from_str(text), Vec::new(), Element::default());
    let (mut counted, mut elements) = (0, 0);
    loop {
        let position = (reader.buffer_position() as usize).clamp(counted, text.len());
        *line += text.as_bytes()[counted..position].iter().filter(|&&byte| byte == b'\n').count();
        counted = position;
        let event = reader.read_event()?;
        elements += usize::from(matches!(event, Event::Start(_) | Event::Empty(_)));
        if open.len() > MAX_DEPTH || elements > MAX_ELEMENTS {
            return Err(format!("the limits are {MAX_ELEMENTS} elements, nested {MAX_DEPTH} deep").into());
        }
        match event {
            Event::Start(start) => open.push(std::mem::replace(&mut current, element(&start, *line)?)),
            Event::Empty(start) => current.children.push(element(&start, *line)?),
            Event::End(_) => {
                let closed = std::mem::replace(&mut current, open.pop().ok_or("an element ends that never began")?);
                current.children.push(closed);
            }
            Event::Text(more) => current.text.push_str(&more),
            Event::Eof if open.is_empty() => return Ok(current),
            Event::Eof => return Err(format!("the text ends inside <{}>", current.name).into()),
            _ => {}
        }
    }
}

fn element(start: &BytesStart<'_>, line: usize) -> quick_xml::Result<Element> {
    let local = |name: &str| name.rsplit(':').next().unwrap_or_default().to_ascii_lowercase();
    let mut attributes = Vec::new();
    for attribute in start.attributes() {
        let attribute = attribute?;
        attributes.push((local(attribute.key.0), attribute.normalized_value(XmlVersion::Implicit1_0)?.into_owned()));
    }
    Ok(Element { name: local(start.name().0), line, attributes, ..Element::default() })
}
