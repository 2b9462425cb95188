//! YAML as a tree whose nodes know their place. This is the only module that touches `serde_yaml`.
//!
//! That crate gives a position only with an error, and turns `1e5` and a hash of digits into floats.
//! So the text is read again: to stop at a node whose place is wanted, and to take numbers as text.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::fmt::{self, Display};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use xclhost_base::{About, Error, Result, error, text};

/// Real manifests have a few KiB.
pub(super) const MAX_BYTES: u64 = 1 << 20;
/// What aliases may expand to.
const MAX_NODES: usize = 100_000;
const MAX_EXPANDED_BYTES: usize = 16 << 20;
/// The YAML parser takes quadratic time over brackets that are open at once.
const MAX_BRACKETS: usize = 128;

#[derive(Debug)]
struct Document {
    path: PathBuf,
    text: String,
}

/// Where a node is. It displays as `file:line:column`.
#[derive(Clone, Debug)]
pub(super) struct Place {
    document: Arc<Document>,
    /// How many nodes come before it.
    number: usize,
}

#[derive(Clone, Debug)]
pub(super) struct Node {
    pub place: Place,
    pub value: Value,
}

#[derive(Clone, Debug)]
pub(super) enum Value {
    Nothing,
    /// Any scalar, as it was typed.
    Text(String),
    List(Vec<Node>),
    /// With `<<` merged in, and no key twice.
    Map(Vec<Entry>),
}

#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub key: String,
    pub place: Place,
    pub node: Node,
}

pub(super) fn parse(path: &Path, text: &str) -> Result<Node> {
    check_brackets(text).map_err(|e| e.about(path.display()))?;
    let document = Arc::new(Document { path: path.to_owned(), text: text.to_owned() });
    let reader = Reader::new(&document, None);
    let mut root = reader.read()?;
    if !reader.numbers.borrow().is_empty() {
        root = reader.read()?;
    }
    Ok(root)
}

impl Place {
    /// The line and column, each from 1.
    pub fn position(&self) -> Option<(usize, usize)> {
        let reader = Reader::new(&self.document, Some(self.number));
        let found = reader.deserialize(serde_yaml::Deserializer::from_str(&self.document.text)).err()?.location()?;
        Some((found.line(), found.column()))
    }

    pub fn error(&self, message: impl Display) -> Error {
        error!(Input, "{self}: {message}")
    }
}

impl Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.document.path.display())?;
        self.position().into_iter().try_for_each(|(line, column)| write!(f, ":{line}:{column}"))
    }
}

fn check_brackets(text: &str) -> Result<()> {
    let mut open: usize = 0;
    for byte in text.lines().filter(|line| !line.trim_start().starts_with('#')).flat_map(str::bytes) {
        match byte {
            b'[' | b'{' if open == MAX_BRACKETS => {
                return Err(error!(Input, "brackets nest over {MAX_BRACKETS} deep; is this the right file?"));
            }
            b'[' | b'{' => open += 1,
            b']' | b'}' => open = open.saturating_sub(1),
            _ => {}
        }
    }
    Ok(())
}

struct Reader<'a> {
    document: &'a Arc<Document>,
    stop_at: Option<usize>,
    nodes: Cell<usize>,
    bytes: Cell<usize>,
    /// The scalars that an earlier reading found to look like numbers or booleans.
    numbers: RefCell<BTreeSet<usize>>,
    /// A mistake that we found, and not the parser.
    refusal: Cell<Option<Error>>,
}

impl<'a> Reader<'a> {
    fn new(document: &'a Arc<Document>, stop_at: Option<usize>) -> Self {
        Self { document, stop_at, nodes: 0.into(), bytes: 0.into(), numbers: RefCell::default(), refusal: None.into() }
    }

    fn read(&self) -> Result<Node> {
        self.nodes.set(0);
        self.bytes.set(0);
        let read = self.deserialize(serde_yaml::Deserializer::from_str(&self.document.text));
        read.map_err(|cause| self.refusal.take().unwrap_or_else(|| self.explain(&cause)))
    }

    /// Adds a remedy for the mistakes whose YAML errors say least.
    fn explain(&self, cause: &serde_yaml::Error) -> Error {
        let (path, words) = (self.document.path.display(), cause.to_string());
        if words.contains("repetition limit") {
            return self.too_large();
        }
        let Some(at) = cause.location() else { return error!(Input, "{path}: {words}") };
        let line = self.document.text.lines().nth(at.line().saturating_sub(1)).unwrap_or_default();
        let hint = if line.contains("{target}") && !line.contains(['"', '\'']) {
            "; put a path with {target} in quotes"
        } else if line.trim_start_matches(' ').starts_with('\t') {
            "; indent with spaces, not tabs"
        } else if line.contains(": *") {
            "; put a pattern that starts with * in quotes"
        } else {
            ""
        };
        let words = words.replacen(&format!(" at line {} column {}", at.line(), at.column()), "", 1);
        error!(Input, "{path}:{}:{}: this is not valid YAML: {words}{hint}", at.line(), at.column())
    }

    fn too_large(&self) -> Error {
        let (path, size) = (self.document.path.display(), text::bytes(MAX_EXPANDED_BYTES as u64));
        error!(Input, "{path}: with its aliases written out it is over the limit of {MAX_NODES} values or {size}")
    }

    fn refuse<T, E: de::Error>(&self, refusal: impl FnOnce() -> Error) -> Result<T, E> {
        // Wording a refusal finds a place, which must not in turn word one.
        self.refusal.set(self.stop_at.is_none().then(refusal));
        Err(E::custom("refused"))
    }
}

impl<'de> DeserializeSeed<'de> for &Reader<'_> {
    type Value = Node;

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<Node, D::Error> {
        let number = self.nodes.replace(self.nodes.get() + 1);
        if number > MAX_NODES || self.bytes.get() > MAX_EXPANDED_BYTES {
            return self.refuse(|| self.too_large());
        }
        let (visit, is_number) = (Visit { reader: self, number }, self.numbers.borrow().contains(&number));
        let value = if is_number { deserializer.deserialize_str(visit) } else { deserializer.deserialize_any(visit) }?;
        Ok(Node { place: Place { document: self.document.clone(), number }, value })
    }
}

#[derive(Clone, Copy)]
struct Visit<'a> {
    reader: &'a Reader<'a>,
    number: usize,
}

impl Visit<'_> {
    fn arrive<E: de::Error>(self) -> Result<(), E> {
        if self.reader.stop_at == Some(self.number) { Err(E::custom("here")) } else { Ok(()) }
    }

    fn number<E: de::Error>(self) -> Result<Value, E> {
        self.reader.numbers.borrow_mut().insert(self.number);
        self.arrive().map(|()| Value::Text(String::new()))
    }
}

macro_rules! numbers {
    ($($method:ident: $type:ty),+) => {$(
        fn $method<E: de::Error>(self, _: $type) -> Result<Value, E> {
            self.number()
        }
    )+};
}

impl<'de> Visitor<'de> for Visit<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value without a `!` tag")
    }

    numbers!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_i128: i128, visit_u128: u128, visit_f64: f64);

    fn visit_unit<E: de::Error>(self) -> Result<Value, E> {
        self.arrive().map(|()| Value::Nothing)
    }

    fn visit_none<E: de::Error>(self) -> Result<Value, E> {
        self.visit_unit()
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Value, E> {
        self.reader.bytes.set(self.reader.bytes.get() + text.len());
        self.arrive().map(|()| Value::Text(text.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Value, A::Error> {
        self.arrive()?;
        std::iter::from_fn(|| list.next_element_seed(self.reader).transpose())
            .collect::<Result<_, _>>()
            .map(Value::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        self.arrive()?;
        let (mut entries, mut merged, mut seen) = (Vec::new(), Vec::new(), BTreeSet::new());
        while let Some((Node { place, value }, node)) = map.next_entry_seed(self.reader, self.reader)? {
            let Value::Text(key) = value else {
                return self.reader.refuse(|| place.error("a key must be a plain name"));
            };
            // The first reading does not have the text of a key that looks like a number.
            if !seen.insert(key.clone()) && !key.is_empty() {
                return self.reader.refuse(|| place.error(format_args!("`{key}` is given twice here; keep one")));
            }
            if key != "<<" {
                entries.push(Entry { key, place, node });
                continue;
            }
            for source in if let Value::List(sources) = node.value { sources } else { vec![node] } {
                let Value::Map(more) = source.value else {
                    return self.reader.refuse(|| place.error("`<<` takes a map, such as `*name`, or a list of them"));
                };
                merged.extend(more);
            }
        }
        entries.extend(merged.into_iter().filter(|entry| seen.insert(entry.key.clone())));
        Ok(Value::Map(entries))
    }
}
