//! The error for a file that does not parse.

use std::fmt;

/// A place in a file, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TextPosition {
    pub line: usize,
    pub column: usize,
}

impl TextPosition {
    pub(super) fn of(text: &str, offset: usize) -> TextPosition {
        // A fault at the very end belongs to the last line, not to one after it.
        let offset = offset.min(text.trim_end_matches('\n').len());
        let before = &text[..text.floor_char_boundary(offset)];
        let line = before.rsplit('\n').next().unwrap_or_default();
        TextPosition {
            line: before.matches('\n').count() + 1,
            column: line.chars().count() + 1,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum FaultCause {
    Malformed,
    /// Deeper than `limits.nesting`.
    TooDeep,
    /// Deeper than the parser can go.
    TooDeepForParser,
    /// The file's own reader may accept it. See [`ParseError::is_other_dialect`].
    OtherDialect,
}

/// A parser's complaint, at a byte offset.
#[derive(Clone, Debug)]
pub(super) struct ParseFault {
    pub offset: usize,
    message: String,
    cause: FaultCause,
}

impl ParseFault {
    pub fn new(offset: usize, message: impl Into<String>) -> ParseFault {
        ParseFault {
            offset,
            message: message.into(),
            cause: FaultCause::Malformed,
        }
    }

    pub fn too_deep(offset: usize, nesting: usize) -> ParseFault {
        let message = format!("nesting is deeper than the limit of {nesting}");
        ParseFault::new(offset, message).with_cause(FaultCause::TooDeep)
    }

    pub fn with_cause(self, cause: FaultCause) -> ParseFault {
        ParseFault { cause, ..self }
    }

    /// The same fault, for a text that was parsed apart from the `length` bytes before it.
    pub fn after(mut self, length: usize) -> ParseFault {
        self.offset += length;
        self
    }
}

/// The reason that a file does not parse, with its position. It never quotes the file, which may hold secrets.
#[derive(Clone, Debug)]
pub struct ParseError {
    pub position: TextPosition,
    fault: ParseFault,
}

impl ParseError {
    pub(super) fn new(text: &str, fault: ParseFault) -> ParseError {
        let position = TextPosition::of(text, fault.offset);
        ParseError { position, fault }
    }

    /// The message, without the position.
    pub fn message(&self) -> &str {
        &self.fault.message
    }

    /// The next step for whoever reads the message.
    pub fn hint(&self) -> &'static str {
        match self.fault.cause {
            FaultCause::Malformed => "correct the file there",
            FaultCause::TooDeep => "if you trust it, raise `limits.nesting` in config.yaml",
            FaultCause::TooDeepForParser => {
                "no setting lifts this bound; the file must be made flatter"
            }
            FaultCause::OtherDialect => "such a file is merged by lines; name the file alone",
        }
    }

    /// Whether the file is refused for its nesting alone.
    pub fn is_too_deep(&self) -> bool {
        matches!(
            self.fault.cause,
            FaultCause::TooDeep | FaultCause::TooDeepForParser
        )
    }

    /// Whether the file may be sound for its own reader, as a `.env` that holds shell commands is.
    /// Such a file is plain text to us, and not a broken one.
    pub fn is_other_dialect(&self) -> bool {
        self.fault.cause == FaultCause::OtherDialect
    }
}

impl fmt::Display for ParseError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let TextPosition { line, column } = self.position;
        write!(out, "line {line}, column {column}: {}", self.message())
    }
}
