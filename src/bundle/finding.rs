//! A fault that validation has found, and the parsed file that a check looks at.

use schemars::JsonSchema;
use serde::Serialize;

use crate::document::{Document, Node, TextPosition};
use crate::tree::Listing;

/// How bad a finding is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Severity {
    Error,
    /// It installs, but merges less well or may surprise its host.
    Warning,
}

/// One fault of a bundle.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Finding {
    pub severity: Severity,
    /// Relative to the bundle; empty for the bundle as a whole.
    pub file: String,
    pub line: Option<usize>,
    pub column: Option<usize>,
    pub message: String,
}

impl Finding {
    /// A fault of a whole file.
    pub fn new(severity: Severity, file: &str, message: impl ToString) -> Finding {
        Finding {
            severity,
            file: file.to_owned(),
            line: None,
            column: None,
            message: message.to_string(),
        }
    }

    /// An error of the bundle as a whole.
    pub fn of_bundle(message: impl ToString) -> Finding {
        Finding::new(Severity::Error, "", message)
    }

    /// The same fault, at a place in its file.
    pub fn at(self, position: TextPosition) -> Finding {
        Finding {
            line: Some(position.line),
            column: Some(position.column),
            ..self
        }
    }
}

/// A file of a bundle that has been parsed, for a kind's own checks.
pub struct ParsedFile<'a> {
    pub path: &'a str,
    /// As they are on disk.
    pub bytes: &'a [u8],
    pub document: &'a Document<'a>,
    /// Whether it is the manifest that the bundle was recognised by.
    pub is_manifest: bool,
    /// All the files of the bundle.
    pub listing: &'a Listing,
    /// The name of the bundle's folder, if it has one that its author chose.
    pub bundle_folder: Option<&'a str>,
}

impl ParsedFile<'_> {
    /// An error at a value of this file.
    pub fn error(&self, node: &Node<'_>, message: impl ToString) -> Finding {
        Finding::new(Severity::Error, self.path, message).at(self.document.position(node.raw))
    }

    /// A warning at a value of this file.
    pub fn warning(&self, node: &Node<'_>, message: impl ToString) -> Finding {
        Finding::new(Severity::Warning, self.path, message).at(self.document.position(node.raw))
    }

    /// The error for a field that this file must have.
    pub fn missing(&self, keys: &str) -> Finding {
        Finding::new(Severity::Error, self.path, format!("`{keys}` is missing"))
            .at(TextPosition { line: 1, column: 1 })
    }
}
