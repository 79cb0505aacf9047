//! Reads directories into listings, and recognises the kinds of bundle.

mod declarations;
mod identity;
mod kinds;
mod observe;
mod scan;
mod stamps;
mod validate;

use std::io::Read;
use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;

pub use declarations::{Declarations, check_module_id, is_agent_file};
pub use identity::{Identity, check_complete, identify, identify_as, slugify};
pub use kinds::{Kind, manifest_names};
pub use observe::{Wanted, case_twins, observe, observe_one, wanted};
pub use scan::{RESERVED_PREFIX, Snapshot, link_stays_inside};
pub use stamps::{Clock, Stamps};
pub use validate::{Finding, Severity, validate};

use crate::document::{Document, Format, Text};
use crate::error::{Error, IoContext, Result};
use crate::merge::policy::Rules;
use crate::platform;
use crate::tree::{Digest, FileState};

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

/// Reads a file that a listing describes, and makes sure that it is still that file.
pub fn read_file(path: &Path, state: &FileState) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(usize::try_from(state.size).unwrap_or(0) + 1);
    open_file(path, state)?
        .read_to_end(&mut bytes)
        .at("read", path)?;
    if Digest::of(&bytes) == state.digest {
        Ok(bytes)
    } else {
        Err(changed_meanwhile(path))
    }
}

/// Opens a file that a listing describes. The caller checks the digest.
pub fn open_file(path: &Path, state: &FileState) -> Result<Box<dyn Read>> {
    crate::probe::count("read", &[path]);
    let opened: std::io::Result<Box<dyn Read>> = match state.is_link() {
        true => platform::read_link(path).map(|link| Box::new(std::io::Cursor::new(link)) as _),
        false => platform::open_file(path).map(|file| Box::new(file.take(state.size + 1)) as _),
    };
    match opened {
        Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => Err(changed_meanwhile(path)),
        opened => opened.at("read", path),
    }
}

/// Reads a regular file of at most `limit` bytes, if there is one at `path`.
pub fn read_if_file(path: &Path, limit: u64) -> Result<Option<Vec<u8>>> {
    match std::fs::metadata(path) {
        Ok(metadata) if metadata.is_file() && metadata.len() > limit => Err(Error::new(format!(
            "{} is larger than the limit of {limit} bytes for a parsed file",
            path.display()
        ))
        .with_hint("if you trust it, raise `limits.parsed_bytes` in config.yaml")),
        Ok(metadata) if metadata.is_file() => {
            crate::probe::count("read", &[path]);
            let bytes = std::fs::read(path).at("read", path)?;
            if crate::limits::is_too_dense(&bytes, limit) {
                return Err(Error::new(format!(
                    "{} holds too many values to be parsed",
                    path.display()
                ))
                .with_hint("if you trust it, raise `limits.parsed_bytes` in config.yaml"));
            }
            Ok(Some(bytes))
        }
        _ => Ok(None),
    }
}

pub fn changed_meanwhile(path: &Path) -> Error {
    Error::stale(format!(
        "{} changed while it was being used",
        path.display()
    ))
}
