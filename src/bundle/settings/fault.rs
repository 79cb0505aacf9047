//! What is wrong with a setting, in an operator's words rather than Rust's.

use std::fmt;

use serde::de::{self, Expected, Unexpected};

use crate::document::TextPosition;
use crate::error::did_you_mean;

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Fault {
    message: String,
    pub hint: Option<String>,
    /// Of the innermost value or key that it is about.
    pub position: Option<TextPosition>,
}

impl Fault {
    fn unknown(what: &str, word: &str, known: &[&str]) -> Fault {
        let hint = did_you_mean(word, known.iter().copied())
            .unwrap_or_else(|| format!("use one of: {}", known.join(", ")));
        Fault {
            hint: Some(hint),
            ..de::Error::custom(format!("there is no {what} `{word}`"))
        }
    }
}

impl de::Error for Fault {
    fn custom<T: fmt::Display>(message: T) -> Fault {
        Fault {
            message: message.to_string(),
            hint: None,
            position: None,
        }
    }

    fn invalid_type(_found: Unexpected<'_>, expected: &dyn Expected) -> Fault {
        Fault::custom(format!("expected {expected}"))
    }

    fn unknown_field(key: &str, known: &'static [&'static str]) -> Fault {
        Fault::unknown("setting", key, known)
    }

    fn unknown_variant(word: &str, known: &'static [&'static str]) -> Fault {
        Fault::unknown("choice", word, known)
    }

    fn missing_field(key: &'static str) -> Fault {
        Fault::custom(format!("`{key}` is missing"))
    }

    fn duplicate_field(key: &'static str) -> Fault {
        Fault::custom(format!("`{key}` is given twice"))
    }
}
