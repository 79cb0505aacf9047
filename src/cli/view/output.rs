//! The result of a command: one JSON object, its text for a person, and its exit code.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

use super::{AgentView, InstalledView, MergeView, PastOperation};
use crate::cli::escape::safe_json;
use crate::cli::exit::CommandExit;
use crate::document::DataValue;
use crate::error::{Error, ErrorKind};
use crate::operations::doctor::Problem;
use crate::operations::query::collection::CollectionReport;
use crate::operations::query::inspect::Inspection;
use crate::operations::query::validate::Validation;
use crate::operations::registry::RegistryReport;
use crate::operations::setup::SettingsChange;
use crate::redact::mask_urls;
use crate::source::cache::CacheEntry;

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
#[schemars(rename = "Agents")]
pub enum AgentsView {
    Checked(Vec<AgentView>),
    /// From `list`, which checks nothing.
    Listed(Vec<InstalledView>),
}

impl Default for AgentsView {
    fn default() -> Self {
        AgentsView::Checked(Vec::new())
    }
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Paths")]
pub struct PathsView {
    pub config: PathBuf,
    pub drop_ins: PathBuf,
    pub agents: PathBuf,
    pub modules: PathBuf,
    pub state: PathBuf,
    pub cache: PathBuf,
}

/// What `setup` has done, or with `--undo` taken back. Without `--yes` and a terminal, it is the plan.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Setup")]
pub struct SetupView {
    /// The tools that the user has.
    pub tools: Vec<&'static str>,
    pub settings: Vec<SettingsChange>,
    /// Whether a tool gains or loses our skill.
    pub skill: bool,
}

/// The output of any `agent` command with `--format json`. Later versions may add keys.
#[derive(Default, Serialize, JsonSchema)]
#[schemars(rename = "Output")]
pub struct CommandOutput {
    /// The version of this shape: 1.
    pub schema: u32,
    pub agents: AgentsView,
    /// The project that the command acted on. Without it, that was the home.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project: Option<PathBuf>,
    /// From `get`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<serde_json::Value>")]
    pub value: Option<DataValue>,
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
    pub merge: Option<MergeView>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub registry: Option<RegistryReport>,
    /// From `cache`; from `cache prune`, the entries that it removed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache: Option<Vec<CacheEntry>>,
    /// From `doctor`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problems: Option<Vec<Problem>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub paths: Option<PathsView>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub setup: Option<SetupView>,
    /// From `completions`, `man` and `schema`: what they print otherwise.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub generated: Option<String>,
    /// Warnings that concern no one agent.
    pub warnings: Vec<String>,
    /// The reason why the command as a whole failed. An agent's own failure is in its entry.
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
    pub exit: CommandExit,
}

impl CommandOutput {
    pub fn new(text: String) -> CommandOutput {
        CommandOutput {
            schema: 1,
            text,
            ..CommandOutput::default()
        }
    }

    /// The output of a command that worked on these agents. It is a failure if any of them failed.
    pub fn of_agents(text: String, views: Vec<AgentView>) -> CommandOutput {
        CommandOutput {
            exit: CommandExit::Failed.when(views.iter().any(AgentView::has_failed)),
            agents: AgentsView::Checked(views),
            ..CommandOutput::new(text)
        }
    }

    /// The output of a command that failed as a whole.
    pub fn failure(error: impl Into<anyhow::Error>) -> CommandOutput {
        let mut output = CommandOutput::new(String::new());
        output.fail(error);
        output
    }

    /// Adds a failure to the output so far. This is the one place where an error becomes a message, a hint and an exit code.
    pub fn fail(&mut self, error: impl Into<anyhow::Error>) {
        let error = error.into();
        let mut parts = Vec::new();
        for cause in error.chain() {
            parts.push(cause.to_string());
            // The library's message already tells its own causes.
            if cause.is::<Error>() {
                break;
            }
        }
        let known = error.downcast_ref::<Error>();
        let hint = known.and_then(Error::hint).map(mask_urls);
        self.add_error(&mask_urls(&parts.join(": ")), hint);
        self.exit = match known.map(Error::kind) {
            Some(ErrorKind::Usage) => CommandExit::Usage,
            _ => CommandExit::Failed,
        };
    }

    fn add_error(&mut self, message: &str, hint: Option<String>) {
        let earlier = self.error.take().map_or(String::new(), |text| text + "\n");
        self.error = Some(earlier + message);
        self.hint = hint;
    }

    /// Adds what the same command gave for another agent.
    pub fn append(&mut self, other: CommandOutput) {
        if let (AgentsView::Checked(views), AgentsView::Checked(more)) =
            (&mut self.agents, other.agents)
        {
            views.extend(more);
        }
        if let Some(history) = other.history {
            self.history.get_or_insert_default().extend(history);
        }
        if let Some(error) = &other.error {
            self.add_error(error, other.hint);
        }
        self.bundles.extend(other.bundle);
        self.collections.extend(other.collection);
        self.text += &other.text;
        self.warnings.extend(other.warnings);
        self.advice.extend(other.advice);
        if self.exit == CommandExit::Done || other.exit == CommandExit::Failed {
            self.exit = other.exit;
        }
    }

    pub fn views(&self) -> &[AgentView] {
        match &self.agents {
            AgentsView::Checked(views) => views,
            AgentsView::Listed(_) => &[],
        }
    }

    /// Sets the exit code, unless the command has one other than success already.
    pub fn or_exit(mut self, exit: CommandExit) -> CommandOutput {
        self.exit = self.exit.or(exit);
        self
    }

    /// Adds advice for a person, if there is any.
    pub fn advised(mut self, advice: Option<impl Into<String>>) -> CommandOutput {
        self.advice.extend(advice.map(Into::into));
        self
    }

    pub fn to_json(&self) -> String {
        let json = serde_json::to_string_pretty(self).unwrap_or_else(|cause| {
            serde_json::json!({"schema": 1, "agents": [], "warnings": [], "error": format!("the output cannot be made JSON: {cause}")}).to_string()
        });
        safe_json(&json) + "\n"
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_appended_failure_keeps_its_message_and_hint() {
        let mut all = CommandOutput::failure(Error::new("one"));
        all.append(CommandOutput::failure(Error::new("two").with_hint("retry")));
        assert_eq!(all.error.as_deref(), Some("one\ntwo"));
        assert_eq!(all.hint.as_deref(), Some("retry"));
    }

    #[test]
    fn context_comes_first_and_the_librarys_hint_and_kind_outlive_it() {
        let cause = std::io::Error::other("no such flag");
        let error = Error::usage("bad line: no such flag")
            .with_hint("see --help")
            .caused_by(cause);
        let failure = CommandOutput::failure(anyhow::Error::new(error).context("in the plan"));
        assert_eq!(
            failure.error.unwrap(),
            "in the plan: bad line: no such flag"
        );
        assert_eq!(
            (failure.hint.as_deref(), failure.exit),
            (Some("see --help"), CommandExit::Usage)
        );
    }
}
