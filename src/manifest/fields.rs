//! Takes values of the expected shapes out of the YAML tree, or says what is wrong and where.

use std::path::{Path, PathBuf};

use xclhost_base::{Result, files};

use super::error::ManifestError;
use super::yaml::{Entry, Location, Node, Value};

/// A map whose keys are all known.
pub(super) struct Fields<'a> {
    location: &'a Location,
    entries: &'a [Entry],
}

impl<'a> Fields<'a> {
    pub fn entry(&self, key: &str) -> Option<&'a Entry> {
        self.entries.iter().find(|entry| entry.key == key)
    }

    pub fn required(&self, key: &'static str) -> Result<&'a Entry> {
        self.entry(key).ok_or_else(|| self.location.error(ManifestError::MissingKey { key }))
    }

    /// Reads a key's value with `read`, if the key is there.
    pub fn optional<T>(&self, key: &str, read: impl FnOnce(&'a Entry) -> Result<T>) -> Result<Option<T>> {
        self.entry(key).map(read).transpose()
    }
}

impl Node {
    /// The node as a map with only `known` keys, and the user's own, which start with `x-`. If it is not a map, the
    /// error shows `example`.
    pub fn fields(&self, known: &'static [&'static str], example: &'static str) -> Result<Fields<'_>> {
        let Value::Map(entries) = &self.value else {
            return Err(self.location.error(ManifestError::NotAMap { example }));
        };
        match entries.iter().find(|entry| !known.contains(&entry.key.as_str()) && !entry.key.starts_with("x-")) {
            Some(unknown) => Err(unknown.location.error(ManifestError::UnknownKey { key: unknown.key.clone(), known })),
            None => Ok(Fields { location: &self.location, entries }),
        }
    }
}

impl Entry {
    /// The value, which must be a scalar that is not blank.
    pub fn text(&self) -> Result<&str> {
        match &self.node.value {
            Value::Text(text) if !text.trim().is_empty() => Ok(text.trim()),
            Value::Text(_) | Value::Nothing => {
                Err(self.location.error(ManifestError::NoValue { key: self.key.clone() }))
            }
            _ => Err(self.node.location.error(ManifestError::NotAScalar { key: self.key.clone() })),
        }
    }

    /// Reads the value with `parse`. `expected` completes the sentence "it is not ...".
    pub fn parsed<T>(&self, expected: &str, parse: impl FnOnce(&str) -> Option<T>) -> Result<T> {
        let text = self.text()?;
        parse(text).ok_or_else(|| {
            let (key, value, expected) = (self.key.clone(), text.to_owned(), expected.to_owned());
            self.node.location.error(ManifestError::BadValue { key, value, expected })
        })
    }

    /// Each item of a list as if it were the key's whole value. One value is a list of one.
    pub fn items(&self) -> Vec<Self> {
        match &self.node.value {
            Value::Nothing => Vec::new(),
            Value::List(nodes) => nodes
                .iter()
                .map(|node| Self { key: self.key.clone(), location: node.location.clone(), node: node.clone() })
                .collect(),
            _ => vec![self.clone()],
        }
    }

    /// The value as a path: the directory that it starts from, which is the manifest's or HOME, and the rest of it.
    pub fn path(&self, manifest: &Path) -> Result<(PathBuf, &str)> {
        let text = self.text()?;
        let Some(rest) = text.strip_prefix("~/") else {
            return Ok((manifest.parent().unwrap_or(Path::new("")).to_owned(), text));
        };
        let home = files::path_from_env("HOME").ok_or_else(|| self.node.location.error(ManifestError::NoHome))?;
        Ok((home, rest))
    }
}
