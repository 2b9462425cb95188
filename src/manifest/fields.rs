//! Takes values of the expected shapes out of the YAML tree, or says what is wrong and where.

use std::path::{Path, PathBuf};

use xclhost_base::{Result, files, text};

use super::yaml::{Entry, Node, Value};

/// A map whose keys are all known.
pub(super) struct Fields<'a>(&'a Node, &'a [Entry]);

impl<'a> Fields<'a> {
    pub fn entry(&self, key: &str) -> Option<&'a Entry> {
        self.1.iter().find(|entry| entry.key == key)
    }

    pub fn required(&self, key: &str) -> Result<&'a Entry> {
        self.entry(key).ok_or_else(|| self.0.place.error(format_args!("`{key}` is missing here")))
    }

    /// Reads a key's value with `read`, if the key is there.
    pub fn optional<T>(&self, key: &str, read: impl FnOnce(&'a Entry) -> Result<T>) -> Result<Option<T>> {
        self.entry(key).map(read).transpose()
    }
}

impl Node {
    /// `example` shows the shape that is wanted. Keys that start with `x-` are the user's own.
    pub fn fields(&self, known: &[&str], example: &str) -> Result<Fields<'_>> {
        let Value::Map(entries) = &self.value else {
            return Err(self.place.error(format_args!("this should be a map, such as `{example}`")));
        };
        match entries.iter().find(|entry| !known.contains(&entry.key.as_str()) && !entry.key.starts_with("x-")) {
            Some(Entry { key, place, .. }) => Err(place.error(format_args!(
                "there is no key `{key}` here; {}",
                text::alternatives(key, known.iter().copied())
            ))),
            None => Ok(Fields(self, entries)),
        }
    }
}

impl Entry {
    pub fn text(&self) -> Result<&str> {
        match &self.node.value {
            Value::Text(text) if !text.trim().is_empty() => Ok(text.trim()),
            Value::Text(_) | Value::Nothing => {
                Err(self.place.error(format_args!("`{}` has no value; give one, or remove it", self.key)))
            }
            _ => Err(self
                .node
                .place
                .error(format_args!("`{}` takes one plain value; put it in quotes if it has brackets", self.key))),
        }
    }

    /// Reads the value with `parse`. `wanted` completes the sentence "it is not ...".
    pub fn parsed<T>(&self, wanted: &str, parse: impl FnOnce(&str) -> Option<T>) -> Result<T> {
        let text = self.text()?;
        parse(text).ok_or_else(|| self.node.place.error(format_args!("`{}: {text}` is not {wanted}", self.key)))
    }

    /// Each item of a list as if it were the key's whole value. One value is a list of one.
    pub fn items(&self) -> Vec<Self> {
        match &self.node.value {
            Value::Nothing => Vec::new(),
            Value::List(nodes) => nodes
                .iter()
                .map(|node| Self { key: self.key.clone(), place: node.place.clone(), node: node.clone() })
                .collect(),
            _ => vec![self.clone()],
        }
    }

    /// The directory that the path starts from, and the rest of it.
    pub fn path(&self, manifest: &Path) -> Result<(PathBuf, &str)> {
        let text = self.text()?;
        let Some(rest) = text.strip_prefix("~/") else {
            return Ok((manifest.parent().unwrap_or(Path::new("")).to_owned(), text));
        };
        let home =
            files::path_from_env("HOME").ok_or_else(|| self.node.place.error("`~` needs HOME, which is not set"))?;
        Ok((home, rest))
    }
}
