//! The valid names that an error holds when the user gave an unknown one.

use xclhost_base::text;

#[derive(Debug)]
pub(crate) struct KnownNames(Vec<String>);

impl KnownNames {
    /// The end of a message: the known name that is nearest to `given`, or else all of them.
    pub fn suggest(&self, given: &str) -> String {
        text::alternatives(given, self.0.iter().map(String::as_str))
    }
}

impl<S: Into<String>> FromIterator<S> for KnownNames {
    fn from_iter<I: IntoIterator<Item = S>>(names: I) -> Self {
        Self(names.into_iter().map(Into::into).collect())
    }
}
