//! The two kinds of text. `census.rs` tells which of them a text is.

/// Which rules a text is merged by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TextGenre {
    /// Read as Markdown. What stands in its code blocks is still code.
    Prose,
    Code,
}
