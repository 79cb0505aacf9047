//! The name of an agent or a bundle.

use std::borrow::Borrow;
use std::fmt;
use std::ops::Deref;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

/// Leaves room in a file name for what is added to a slug.
const LONGEST: usize = 200;

/// A name that is safe as a folder's name and as a word of a command line.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Slug(String);

impl Slug {
    /// Makes `name` lower case, with each run of other characters than `a-z0-9` as one `-`.
    pub fn new(name: &str) -> Result<Slug> {
        let lower = name.to_lowercase();
        let words: Vec<&str> = lower
            .split(|letter: char| !letter.is_ascii_alphanumeric())
            .filter(|word| !word.is_empty())
            .collect();
        let slug = words.join("-");
        if slug.is_empty() || slug.len() > LONGEST {
            let start = &name[..name.floor_char_boundary(60)];
            let hint = format!(
                "a slug needs a letter or digit of a-z and 0-9, and has at most {LONGEST} characters"
            );
            let error = Error::invalid(format!("`{start}` cannot be made a slug"));
            return Err(error.with_hint(hint));
        }
        Ok(Slug(slug))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl Deref for Slug {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for Slug {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl AsRef<Path> for Slug {
    fn as_ref(&self) -> &Path {
        Path::new(self.as_str())
    }
}

impl fmt::Display for Slug {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}
