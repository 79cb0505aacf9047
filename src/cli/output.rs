//! What a command gives back: one JSON object, its text for a person, and its exit code.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

use super::escape::safe_json;
pub use super::failure::Exit;
use super::failure::Failure;
use super::style::{Severity, say};
use crate::cli::report::AgentReport;
use crate::cli::report::Installed;
use crate::cli::report::MergeReport;
use crate::cli::report::PastOperation;
use crate::document::Data;
use crate::operations::collection::CollectionReport;
use crate::operations::doctor::Problem;
use crate::operations::inspect::Inspection;
use crate::operations::registry::RegistryReport;
use crate::operations::validate::Validation;
use crate::source::cache::Entry;

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Agents {
    Checked(Vec<AgentReport>),
    /// From `list`, which checks nothing.
    Listed(Vec<Installed>),
}

impl Default for Agents {
    fn default() -> Self {
        Agents::Checked(Vec::new())
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Paths {
    pub config: PathBuf,
    pub drop_ins: PathBuf,
    pub agents: PathBuf,
    pub modules: PathBuf,
    pub state: PathBuf,
    pub cache: PathBuf,
}

/// The output of any `agent` command with `--format json`. Later versions may add keys.
#[derive(Default, Serialize, JsonSchema)]
pub struct Output {
    /// The version of this shape: 1.
    pub schema: u32,
    pub agents: Agents,
    /// The project that the command acted on. Without it, that was the home.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project: Option<PathBuf>,
    /// From `get`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<serde_json::Value>")]
    pub value: Option<Data>,
    /// From `history`, the latest first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub history: Option<Vec<PastOperation>>,
    /// From `inspect`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bundle: Option<Inspection>,
    /// From `inspect`, of a collection.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub collection: Option<CollectionReport>,
    /// From `inspect` with several arguments, in place of `bundle`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub bundles: Vec<Inspection>,
    /// From `inspect` with several arguments, in place of `collection`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub collections: Vec<CollectionReport>,
    /// From `validate`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub validations: Option<Vec<Validation>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub merge: Option<MergeReport>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub registry: Option<RegistryReport>,
    /// From `cache`; from `cache prune`, the entries that it removed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache: Option<Vec<Entry>>,
    /// From `doctor`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problems: Option<Vec<Problem>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub paths: Option<Paths>,
    /// From `completions`, `man` and `schema`: what they print otherwise.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub generated: Option<String>,
    /// Warnings that concern no one agent.
    pub warnings: Vec<String>,
    /// Why the command as a whole failed. An agent's own failure is in its entry.
    pub error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
    #[serde(skip)]
    pub text: String,
    /// Content that was asked for, printed as it is in place of the text.
    #[serde(skip)]
    pub raw: Option<Vec<u8>>,
    /// Advice for a person, which goes to standard error.
    #[serde(skip)]
    pub advice: Vec<String>,
    #[serde(skip)]
    pub exit: Exit,
}

impl Output {
    pub fn new(text: String) -> Output {
        Output {
            schema: 1,
            text,
            ..Output::default()
        }
    }

    pub fn of_agents(reports: Vec<AgentReport>, text: String, exit: Exit) -> Output {
        Output {
            agents: Agents::Checked(reports),
            exit,
            ..Output::new(text)
        }
    }

    /// The output of a command that failed as a whole.
    pub fn failure(error: impl Into<anyhow::Error>) -> Output {
        let mut output = Output::new(String::new());
        output.fail(error);
        output
    }

    /// Adds a failure to whatever the command has given so far.
    pub fn fail(&mut self, error: impl Into<anyhow::Error>) {
        let Failure {
            message,
            hint,
            exit,
        } = Failure::of(&error.into());
        self.error = match self.error.take() {
            Some(earlier) => Some(format!("{earlier}\n{message}")),
            None => Some(message),
        };
        self.hint = hint;
        self.exit = exit;
    }

    /// Adds what the same command gave for another agent.
    pub fn append(&mut self, other: Output) {
        if let (Agents::Checked(reports), Agents::Checked(more)) = (&mut self.agents, other.agents)
        {
            reports.extend(more);
        }
        if let Some(history) = other.history {
            self.history.get_or_insert_default().extend(history);
        }
        self.bundles.extend(other.bundle);
        self.collections.extend(other.collection);
        self.text += &other.text;
        self.warnings.extend(other.warnings);
        self.advice.extend(other.advice);
        if self.exit == Exit::Done || other.exit == Exit::Failed {
            self.exit = other.exit;
        }
    }

    /// Adds advice for a person, if there is any.
    pub fn advised(mut self, advice: Option<impl Into<String>>) -> Output {
        self.advice.extend(advice.map(Into::into));
        self
    }

    pub fn to_json(&self) -> String {
        let json = serde_json::to_string_pretty(self).unwrap_or_else(|cause| {
            serde_json::json!({"schema": 1, "agents": [], "warnings": [], "error": format!("the output cannot be made JSON: {cause}")}).to_string()
        });
        safe_json(&json) + "\n"
    }

    /// Says the warnings, errors and their hints on standard error.
    pub fn say_diagnostics(&self) {
        for warning in &self.warnings {
            say(Severity::Warning, warning);
        }
        if let Agents::Checked(reports) = &self.agents {
            for report in reports {
                say_of_agent(report);
            }
        }
        if let Some(error) = &self.error {
            say(Severity::Error, error);
        }
        if let Some(hint) = &self.hint {
            say(Severity::Hint, hint);
        }
    }
}

fn say_of_agent(report: &AgentReport) {
    let slug = &report.slug;
    for warning in &report.warnings {
        say(Severity::Warning, &format!("{slug}: {warning}"));
    }
    let Some(error) = &report.error else {
        return;
    };
    let names_it_already =
        error.contains(slug) && (report.bundle_slug.is_empty() || error.starts_with('`'));
    if names_it_already {
        say(Severity::Error, error);
    } else {
        say(Severity::Error, &format!("{slug}: {error}"));
    }
    if let Some(hint) = &report.hint {
        say(Severity::Hint, hint);
    }
}
