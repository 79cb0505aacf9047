//! The path of a file inside a bundle.

use std::borrow::Borrow;
use std::fmt;
use std::ops::Deref;
use std::path::Path;

use serde::{Deserialize, Serialize};

/// A file's path from the top of its bundle, with `/` between the parts.
///
/// It is a name, not a place on disk: join it to a root to open the file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct BundlePath(Box<str>);

impl BundlePath {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<&str> for BundlePath {
    fn from(path: &str) -> BundlePath {
        BundlePath(path.into())
    }
}

impl From<String> for BundlePath {
    fn from(path: String) -> BundlePath {
        BundlePath(path.into())
    }
}

impl Deref for BundlePath {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for BundlePath {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl AsRef<Path> for BundlePath {
    fn as_ref(&self) -> &Path {
        Path::new(self.as_str())
    }
}

impl fmt::Display for BundlePath {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}
