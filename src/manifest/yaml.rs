//! YAML as a tree whose nodes know their line and column. This is the only module that uses `serde_yaml`.
//!
//! That crate lacks two things, and each is made up for by reading the text again:
//!
//! - It gives a position only with an error. So each node has a number, in reading order, and
//!   [`Location::position`] reads the text again and fails on purpose at that node. Only messages and `pin` need this.
//! - It turns `1e5`, or a hash that has only digits, into a float. So the first reading notes which scalars look like
//!   numbers or booleans, and a second asks for those as text.
//!
//! No other crate would do. `saphyr-parser` 0.4 (built and tried) gives positions, but refuses manifests that version 1
//! accepts, such as one with a list in brackets whose second line is not indented further than its key.
//! Of the others only the documentation was read. `marked-yaml` has no aliases. `libyaml-safer` gives positions, but
//! leaves aliases and every limit to its caller. `serde-saphyr` has positions and limits, but it too has a YAML 1.2
//! parser in place of libyaml, by which version 1 is defined.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::fmt::{self, Display};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use xclhost_base::{About, Cause, Error, ErrorKind, Result, text};

use super::error::ManifestError;

/// The largest file. Real manifests have a few KiB.
pub(super) const MAX_BYTES: u64 = 1 << 20;
/// The most nodes, and the most text, that a document may have once its aliases are expanded.
const MAX_NODES: usize = 100_000;
const MAX_EXPANDED_BYTES: usize = 16 << 20;
/// The most brackets that may be open at once. The parser's time grows with the square of that number.
const MAX_BRACKETS: usize = 128;

#[derive(Debug)]
struct Document {
    path: PathBuf,
    text: String,
}

/// Where a node is. It displays as `file:line:column`.
#[derive(Clone, Debug)]
pub(super) struct Location {
    document: Arc<Document>,
    /// How many nodes are read before it.
    index: usize,
}

#[derive(Clone, Debug)]
pub(super) struct Node {
    pub location: Location,
    pub value: Value,
}

#[derive(Clone, Debug)]
pub(super) enum Value {
    /// A null, or no value at all.
    Nothing,
    /// Any other scalar, as it was typed.
    Text(String),
    List(Vec<Node>),
    /// With `<<` merged in, and no key twice.
    Map(Vec<Entry>),
}

/// A key of a map, and its value.
#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub key: String,
    /// Where the key is.
    pub location: Location,
    pub node: Node,
}

/// `path` is only for messages.
pub(super) fn parse(path: &Path, text: &str) -> Result<Node> {
    if nests_too_deep(text) {
        return Err(YamlError::TooDeep.into_error().about(path.display()));
    }
    let document = Arc::new(Document { path: path.to_owned(), text: text.to_owned() });
    let first = Reader::new(&document);
    let root = first.read()?;
    let number_like = first.number_like.into_inner();
    if number_like.is_empty() { Ok(root) } else { Reader { as_text: number_like, ..Reader::new(&document) }.read() }
}

impl Location {
    /// The line and column, each from 1.
    pub fn position(&self) -> Option<(usize, usize)> {
        let reader = Reader { stop_at: Some(self.index), ..Reader::new(&self.document) };
        let stopped = reader.run().err()?.location()?;
        Some((stopped.line(), stopped.column()))
    }

    /// An error about what is here.
    pub fn error(&self, cause: impl Cause) -> Error {
        cause.into_error().about(self)
    }
}

impl Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.document.path.display())?;
        if let Some((line, column)) = self.position() {
            write!(f, ":{line}:{column}")?;
        }
        Ok(())
    }
}

fn nests_too_deep(text: &str) -> bool {
    let mut open: usize = 0;
    for byte in text.lines().filter(|line| !line.trim_start().starts_with('#')).flat_map(str::bytes) {
        match byte {
            b'[' | b'{' if open == MAX_BRACKETS => return true,
            b'[' | b'{' => open += 1,
            b']' | b'}' => open = open.saturating_sub(1),
            _ => {}
        }
    }
    false
}

/// One reading of a document. serde shares it between nested calls, so what changes is in cells.
struct Reader<'a> {
    document: &'a Arc<Document>,
    /// The node to fail at, to learn its position.
    stop_at: Option<usize>,
    /// The scalars to ask for as text: the `number_like` of an earlier reading.
    as_text: BTreeSet<usize>,
    /// The scalars that looked like numbers or booleans, whose text this reading therefore lacks.
    number_like: RefCell<BTreeSet<usize>>,
    nodes_read: Cell<usize>,
    bytes_read: Cell<usize>,
    has_read_root: Cell<bool>,
    /// Why this module, and not the parser, ended the reading. serde's own error can carry only text.
    refusal: Cell<Option<Refusal>>,
}

enum Refusal {
    TooLarge,
    Mistake(Location, ManifestError),
}

impl<'a> Reader<'a> {
    fn new(document: &'a Arc<Document>) -> Self {
        Self {
            document,
            stop_at: None,
            as_text: BTreeSet::new(),
            number_like: RefCell::default(),
            nodes_read: Cell::default(),
            bytes_read: Cell::default(),
            has_read_root: Cell::default(),
            refusal: Cell::default(),
        }
    }

    fn run(&self) -> Result<Node, serde_yaml::Error> {
        self.deserialize(serde_yaml::Deserializer::from_str(&self.document.text))
    }

    fn read(&self) -> Result<Node> {
        self.run().map_err(|source| self.explain(source))
    }

    /// Turns the error that ended the reading into ours.
    fn explain(&self, source: serde_yaml::Error) -> Error {
        let path = self.document.path.display();
        match (self.refusal.take(), source.location()) {
            (Some(Refusal::Mistake(location, mistake)), _) => location.error(mistake),
            (Some(Refusal::TooLarge), _) => YamlError::TooLarge.into_error().about(path),
            (None, Some(at)) => {
                let line = self.document.text.lines().nth(at.line().saturating_sub(1)).unwrap_or_default();
                let subject = format!("{path}:{}:{}", at.line(), at.column());
                YamlError::Syntax { source, hint: hint_for(line) }.into_error().about(subject)
            }
            // Only two errors of the parser have no position. A second document is found after the first is read,
            // and the parser's own limit on aliases is met in the middle of it.
            (None, None) if self.has_read_root.get() => YamlError::SeveralDocuments(source).into_error().about(path),
            (None, None) => YamlError::TooLarge.into_error().about(path),
        }
    }

    /// Ends the reading.
    fn refuse<T, E: de::Error>(&self, refusal: Refusal) -> Result<T, E> {
        self.refusal.set(Some(refusal));
        Err(E::custom("refused"))
    }
}

/// Reads one node.
impl<'de> DeserializeSeed<'de> for &Reader<'_> {
    type Value = Node;

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<Node, D::Error> {
        let index = self.nodes_read.replace(self.nodes_read.get() + 1);
        if index > MAX_NODES || self.bytes_read.get() > MAX_EXPANDED_BYTES {
            return self.refuse(Refusal::TooLarge);
        }
        let visitor = NodeVisitor { reader: self, index };
        let value = if self.as_text.contains(&index) {
            deserializer.deserialize_str(visitor)?
        } else {
            deserializer.deserialize_any(visitor)?
        };
        Ok(Node { location: Location { document: self.document.clone(), index }, value })
    }
}

/// Makes the value of the node with this index.
#[derive(Clone, Copy)]
struct NodeVisitor<'a> {
    reader: &'a Reader<'a>,
    index: usize,
}

impl NodeVisitor<'_> {
    /// Fails if this is the node whose position is wanted. The parser then adds the position to the error.
    fn stop_if_wanted<E: de::Error>(self) -> Result<(), E> {
        if self.reader.stop_at == Some(self.index) { Err(E::custom("here")) } else { Ok(()) }
    }

    fn finish<E: de::Error>(self, value: Value) -> Result<Value, E> {
        self.stop_if_wanted()?;
        if self.index == 0 {
            self.reader.has_read_root.set(true);
        }
        Ok(value)
    }

    /// Notes a scalar whose text is lost. The empty text stands in for it until the second reading.
    fn number_like<E: de::Error>(self) -> Result<Value, E> {
        self.reader.number_like.borrow_mut().insert(self.index);
        self.finish(Value::Text(String::new()))
    }
}

macro_rules! visit_number_like {
    ($($method:ident: $type:ty),+) => {$(
        fn $method<E: de::Error>(self, _: $type) -> Result<Value, E> {
            self.number_like()
        }
    )+};
}

impl<'de> Visitor<'de> for NodeVisitor<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value without a `!` tag")
    }

    visit_number_like!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_i128: i128, visit_u128: u128, visit_f64: f64);

    fn visit_unit<E: de::Error>(self) -> Result<Value, E> {
        self.finish(Value::Nothing)
    }

    fn visit_none<E: de::Error>(self) -> Result<Value, E> {
        self.finish(Value::Nothing)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Value, E> {
        self.reader.bytes_read.set(self.reader.bytes_read.get() + text.len());
        self.finish(Value::Text(text.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Value, A::Error> {
        self.stop_if_wanted()?;
        let mut nodes = Vec::new();
        while let Some(node) = list.next_element_seed(self.reader)? {
            nodes.push(node);
        }
        self.finish(Value::List(nodes))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        self.stop_if_wanted()?;
        let (mut entries, mut merged, mut seen) = (Vec::new(), Vec::new(), BTreeSet::new());
        while let Some((Node { location, value }, node)) = map.next_entry_seed(self.reader, self.reader)? {
            let Value::Text(key) = value else {
                return self.reader.refuse(Refusal::Mistake(location, ManifestError::KeyIsNotText));
            };
            // In the first reading, every key that looks like a number is empty.
            if !seen.insert(key.clone()) && !key.is_empty() {
                return self.reader.refuse(Refusal::Mistake(location, ManifestError::RepeatedKey { key }));
            }
            if key != "<<" {
                entries.push(Entry { key, location, node });
                continue;
            }
            let sources = if let Value::List(sources) = node.value { sources } else { vec![node] };
            for source in sources {
                let Value::Map(more) = source.value else {
                    return self.reader.refuse(Refusal::Mistake(location, ManifestError::BadMerge));
                };
                merged.extend(more);
            }
        }
        // The map's own keys win over merged ones, and an earlier merged map wins over a later one.
        entries.extend(merged.into_iter().filter(|entry| seen.insert(entry.key.clone())));
        self.finish(Value::Map(entries))
    }
}

/// The text is not one YAML document within the limits.
#[derive(Debug, thiserror::Error)]
enum YamlError {
    #[error("this is not valid YAML: {}{hint}", without_position(.source))]
    Syntax { source: serde_yaml::Error, hint: &'static str },
    #[error("{0}")]
    SeveralDocuments(#[source] serde_yaml::Error),
    #[error("brackets nest over {MAX_BRACKETS} deep; is this the right file?")]
    TooDeep,
    #[error(
        "with its aliases written out it is over the limit of {MAX_NODES} values or {}",
        text::bytes(MAX_EXPANDED_BYTES as u64)
    )]
    TooLarge,
}

impl Cause for YamlError {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Input
    }
}

/// The parser's message without the position, which ours has at its start.
fn without_position(error: &serde_yaml::Error) -> String {
    match error.location() {
        Some(at) => error.to_string().replacen(&format!(" at line {} column {}", at.line(), at.column()), "", 1),
        None => error.to_string(),
    }
}

/// A remedy, to follow the message, for the common mistakes that the parser explains worst.
fn hint_for(line: &str) -> &'static str {
    if line.contains("{target}") && !line.contains(['"', '\'']) {
        "; put a path with {target} in quotes"
    } else if line.trim_start_matches(' ').starts_with('\t') {
        "; indent with spaces, not tabs"
    } else if line.contains(": *") {
        "; put a pattern that starts with * in quotes"
    } else {
        ""
    }
}
