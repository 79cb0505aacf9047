//! Small files of settings: a bundle's policy, the operator's config and drop-in files.

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::document::{Document, Format, Text};
use crate::error::{Error, Result};
use crate::merge::policy::Rules;

/// The file in which a bundle gives its own rules.
pub const POLICY_FILE: &str = "agent-policy.yaml";

/// A bundle's `agent-policy.yaml`.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PolicyFile {
    /// Address patterns and their behaviours; later ones win. Only the operator may use `take-target`.
    policy: Rules,
}

impl PolicyFile {
    pub fn rules(bytes: &[u8]) -> Result<Rules> {
        let PolicyFile { policy } = read_settings(POLICY_FILE, bytes)?;
        policy
            .check_from_bundle()
            .map_err(|error| error.about(POLICY_FILE))?;
        Ok(policy)
    }
}

/// Reads a small YAML or JSON file of settings, in any form that it was saved in. An empty one is the default.
pub fn read_settings<T: DeserializeOwned + Default>(name: &str, bytes: &[u8]) -> Result<T> {
    if bytes.is_empty() {
        return Ok(T::default());
    }
    let fault = |what: String| {
        Error::new(format!("{name}{what}"))
            .with_hint("correct the file; nothing in it is used until then")
    };
    let text = Text::decode(bytes)
        .filter(|_| bytes.len() <= 1 << 20)
        .ok_or_else(|| fault(" is not a small text file".into()))?;
    // Our own parser goes first, for its bounds on nesting and its positions.
    let format = Format::of(name)
        .filter(|format| *format == Format::Json)
        .unwrap_or(Format::Yaml);
    let document =
        Document::parse(format, &text.body, 32).map_err(|error| fault(format!(", {error}")))?;
    if document.data().is_map() && document.data().entries().is_empty() {
        return Ok(T::default());
    }
    let plain_json =
        (format == Format::Json).then(|| crate::document::Data::from(document.data()).to_json());
    serde_yaml::from_str(plain_json.as_deref().unwrap_or(&text.body)).map_err(|error| {
        let message = error.to_string();
        let words: Vec<&str> = message.split('`').skip(1).step_by(2).collect();
        let near = words
            .split_first()
            .filter(|_| message.contains("unknown field"))
            .and_then(|(typo, known)| crate::error::did_you_mean(typo, known.iter().copied()));
        let error = fault(format!(": {message}"));
        near.map_or(error.clone(), |hint| error.with_hint(hint))
    })
}
