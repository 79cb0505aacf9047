//! Small files of settings: a bundle's policy, the operator's config and drop-in files.

mod fault;
mod reader;

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::document::{DecodedText, Document, FileFormat};
use crate::error::{Error, Result};
use crate::merge::policy::PolicyRules;
use fault::Fault;
use reader::Reader;

const MOST_BYTES: usize = 1 << 20;
const MOST_NESTING: usize = 32;

/// The file in which a bundle gives its own rules.
pub const POLICY_FILE: &str = "agent-policy.yaml";

/// A bundle's `agent-policy.yaml`.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PolicyFile {
    /// Address patterns and their behaviours; later ones win. Only the operator may use `take-target`.
    policy: PolicyRules,
}

impl PolicyFile {
    /// The most bytes that it may have.
    pub const LARGEST: u64 = 1 << 20;

    pub fn rules(bytes: &[u8]) -> Result<PolicyRules> {
        let PolicyFile { policy } = read_settings(POLICY_FILE, bytes)?;
        policy
            .check_from_bundle()
            .map_err(|error| error.about(POLICY_FILE))?;
        Ok(policy)
    }
}

/// Reads a small YAML or JSON file of settings, in any form that it was saved in. An empty one is the default.
pub fn read_settings<T: DeserializeOwned + Default>(name: &str, bytes: &[u8]) -> Result<T> {
    let text = match DecodedText::decode(bytes) {
        _ if bytes.is_empty() => return Ok(T::default()),
        Some(text) if bytes.len() <= MOST_BYTES => text,
        _ => return Err(unusable(format!("{name} is not a small text file"))),
    };
    let format = match FileFormat::of(name) {
        Some(FileFormat::Json) => FileFormat::Json,
        _ => FileFormat::Yaml,
    };
    let document = Document::parse(format, &text.body, MOST_NESTING)
        .map_err(|error| unusable(format!("{name}, {error}")))?;
    let reader = Reader::new(&document);
    serde_path_to_error::deserialize(reader.root()).map_err(|error| describe(name, &error))
}

fn describe(name: &str, error: &serde_path_to_error::Error<Fault>) -> Error {
    let fault = error.inner();
    let mut place = name.to_owned();
    if let Some(position) = fault.position {
        place += &format!(", line {}", position.line);
    }
    if error.path().iter().next().is_some() {
        place += &format!(": {}", error.path());
    }
    let described = unusable(format!("{place}: {fault}"));
    match &fault.hint {
        Some(hint) => described.with_hint(hint),
        None => described,
    }
}

fn unusable(message: String) -> Error {
    Error::invalid(message).with_hint("correct the file; nothing in it is used until then")
}
