//! The `runtimes` and `for` settings.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::values::{EnvVariables, TimeSpan};

/// The name of a runtime, such as `claude` or one from `runtimes:` in config.yaml.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct RuntimeName(String);

impl RuntimeName {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for RuntimeName {
    type Err = String;

    fn from_str(text: &str) -> Result<RuntimeName, String> {
        let name = text.trim().to_lowercase();
        let is_plain = |letter: char| letter.is_alphanumeric() || "-_.".contains(letter);
        if name.is_empty() || !name.chars().all(is_plain) {
            return Err(format!(
                "`{text}` is not a runtime's name, which has letters, digits, `-`, `_` and `.`"
            ));
        }
        Ok(RuntimeName(name))
    }
}

impl TryFrom<String> for RuntimeName {
    type Error = String;

    fn try_from(text: String) -> Result<RuntimeName, String> {
        text.parse()
    }
}

impl fmt::Display for RuntimeName {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}

/// The runtimes of a new agent for which `--for` names none.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(try_from = "WrittenNames")]
#[schemars(with = "WrittenNames")]
pub struct DefaultRuntimes(pub Vec<RuntimeName>);

/// A list of names, or names with commas between them.
#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a runtime's name, or a list of names")]
enum WrittenNames {
    Text(String),
    List(Vec<String>),
}

impl TryFrom<WrittenNames> for DefaultRuntimes {
    type Error = String;

    fn try_from(written: WrittenNames) -> Result<DefaultRuntimes, String> {
        let names: Result<Vec<RuntimeName>, String> = match written {
            WrittenNames::Text(text) => text.split(',').map(str::parse).collect(),
            WrittenNames::List(names) => names.iter().map(|name| name.parse()).collect(),
        };
        names.map(DefaultRuntimes)
    }
}

/// A runtime of your own, with `directory` or with `pull` and `push`; or settings for a built-in one.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RuntimeConfig {
    /// The folder in which the runtime looks for agents, one folder for each.
    pub directory: Option<String>,
    /// The folder in which it looks in a project, from the project's root.
    pub project: Option<String>,
    /// A program and its arguments that fill the empty `{dir}` with the agent `{slug}`, or leave it
    /// empty if there is no such agent.
    pub pull: Vec<String>,
    /// A program and its arguments that store the agent in `{dir}`. The changes are on standard input.
    pub push: Vec<String>,
    /// For a Data Machine site: WP-CLI, with the arguments that pick the site.
    pub wp: Vec<String>,
    /// For an Amplifier: its settings.yaml.
    pub settings: Option<String>,
    /// Address patterns of what a pull does not carry faithfully.
    pub unreported: Vec<String>,
    /// How long one pull or push may take. Two minutes if not given.
    pub timeout: Option<TimeSpan>,
    /// Environment variables for its commands. Null removes one.
    pub env: EnvVariables,
}

impl RuntimeConfig {
    pub fn timeout(&self) -> Duration {
        self.timeout.map_or(Duration::from_secs(120), |span| span.0)
    }
}
