//! The operator's `config.yaml`. An unknown key is an error, so that a typo never passes for a setting.

mod modules;
mod runtimes;
mod values;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;

use crate::bundle::{read_if_file, read_settings};
use crate::error::{Error, Result};
use crate::limits::{Limits, NESTING_CEILING};
use crate::merge::policy::PolicyRules;
use crate::tree::Slug;
pub use modules::ModuleSettings;
use runtimes::DefaultRuntimes;
pub use runtimes::{RuntimeConfig, RuntimeName};
use values::seconds;
pub use values::{EnvVariables, TimeSpan, parse_duration};

/// The operator's settings. Every key is optional.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// Address patterns and their behaviours, for every agent. They win over a bundle's own.
    pub policy: PolicyRules,
    /// Where new agents run, unless `--for` says so. A runtime that would not load an agent is passed over.
    #[serde(rename = "for")]
    pub default_runtimes: DefaultRuntimes,
    /// Your own runtimes, and settings for built-in ones, by name.
    pub runtimes: BTreeMap<RuntimeName, RuntimeConfig>,
    pub sources: SourcesConfig,
    pub modules: ModulesConfig,
    /// Tells the runtime that an agent has changed.
    pub reload: Option<AgentCommand>,
    /// Whether an upgrade with risky changes waits for approval.
    pub hold_risky: bool,
    /// Gets a copy of the merged agent in `{dir}` before anything is written, and refuses it by failing.
    pub check: Option<AgentCommand>,
    /// Is tried after an upgrade until it passes. If it has not by its timeout, the upgrade is rolled back.
    pub health: Option<AgentCommand>,
    /// Programs for `resolve --with`, by name. Each gets a prompt on standard input, and prints its answer.
    pub resolvers: BTreeMap<String, AgentCommand>,
    /// Settings for single agents, by slug. They win over the others.
    pub agents: BTreeMap<String, AgentConfig>,
    pub history: HistoryConfig,
    pub network: NetworkConfig,
    pub cache: CacheConfig,
    pub limits: Limits,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct AgentConfig {
    pub policy: PolicyRules,
    pub sources: SourcesConfig,
    pub modules: ModulesConfig,
    pub reload: Option<AgentCommand>,
    pub hold_risky: Option<bool>,
    pub check: Option<AgentCommand>,
    pub health: Option<AgentCommand>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SourcesConfig {
    /// Module ids, each with the source to use in place of the bundle's.
    pub modules: BTreeMap<String, String>,
}

/// What is done with a module beyond linking it. In a command, `{path}`, `{id}`, `{slug}`, `{distribution}` and
/// `{environment}` are filled in, and no shell is used.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ModulesConfig {
    /// A program and its arguments, run for a module that has come or changed.
    pub activate: Option<Vec<String>>,
    /// A program and its arguments, run for a module that has gone.
    pub deactivate: Option<Vec<String>>,
    /// The Python virtual environment in which each module must be installed.
    pub environment: Option<FullPath>,
    pub env: EnvVariables,
    pub timeout: Option<TimeSpan>,
}

/// Fills in a leading `~`, which no shell does in a settings file or after `--flag=`.
pub fn below_user_home(written: PathBuf) -> PathBuf {
    match (written.strip_prefix("~"), std::env::home_dir()) {
        (Ok(below), Some(home)) => home.join(below),
        _ => written,
    }
}

/// A path that starts with `/` or `~/`, so that it means the same in every working directory.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(try_from = "PathBuf")]
pub struct FullPath(pub PathBuf);

impl TryFrom<PathBuf> for FullPath {
    type Error = String;

    fn try_from(written: PathBuf) -> Result<FullPath, String> {
        let path = below_user_home(written);
        if path.is_relative() {
            return Err(format!(
                "`{}` is a relative path; start it with / or ~/",
                path.display()
            ));
        }
        Ok(FullPath(path))
    }
}

/// One of the operator's commands, which is run for one agent at a time.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AgentCommand {
    /// A program and its arguments. No shell is used. `{slug}` and `{path}` are filled in. Empty for none.
    pub command: Vec<String>,
    #[serde(default)]
    pub env: EnvVariables,
    #[serde(default = "AgentCommand::default_timeout")]
    pub timeout: TimeSpan,
}

impl AgentCommand {
    /// An agent's own setting wins over the general one, and turns it off by being empty.
    fn in_force<'c>(own: Option<&'c Self>, general: Option<&'c Self>) -> Option<&'c Self> {
        own.or(general)
            .filter(|setting| !setting.command.is_empty())
    }

    fn default_timeout() -> TimeSpan {
        seconds(60)
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct HistoryConfig {
    /// How many operations of each agent can be rolled back.
    pub keep: usize,
}

impl Default for HistoryConfig {
    fn default() -> Self {
        HistoryConfig { keep: 20 }
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct NetworkConfig {
    /// How long a remote may take to answer, or may stall.
    pub timeout: TimeSpan,
    /// How long one download may take in all.
    pub download_timeout: TimeSpan,
    /// How long `status` trusts a remote's last answer.
    pub max_age: TimeSpan,
    /// Origins such as `https://github.com`, each with the environment variable that holds its token.
    pub tokens: BTreeMap<String, String>,
}

impl Default for NetworkConfig {
    fn default() -> Self {
        NetworkConfig {
            timeout: seconds(30),
            download_timeout: seconds(600),
            max_age: seconds(3600),
            tokens: BTreeMap::new(),
        }
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct CacheConfig {
    /// How long `cache prune` spares an entry that no agent uses.
    pub grace: TimeSpan,
}

impl Default for CacheConfig {
    fn default() -> Self {
        CacheConfig {
            grace: seconds(7 * 24 * 3600),
        }
    }
}

impl Config {
    pub fn load(path: &Path) -> Result<Config> {
        let name = path.display().to_string();
        let mut config: Config =
            read_settings(&name, &read_if_file(path, 1 << 20)?.unwrap_or_default())?;
        if config.limits.nesting > NESTING_CEILING {
            return Err(Error::new(format!(
                "{name}: `limits.nesting` cannot be above {NESTING_CEILING}"
            ))
            .with_hint("lower it"));
        }
        let agents = std::mem::take(&mut config.agents)
            .into_iter()
            .map(|(slug, agent)| Ok((Slug::new(&slug)?.to_string(), agent)));
        config.agents = agents
            .collect::<Result<_>>()
            .map_err(|error| error.about(name))?;
        Ok(config)
    }

    /// The agent's reload command, if it has one.
    pub fn reload_for(&self, slug: &str) -> Option<&AgentCommand> {
        let own = self
            .agents
            .get(slug)
            .and_then(|agent| agent.reload.as_ref());
        AgentCommand::in_force(own, self.reload.as_ref())
    }

    /// The agent's check command, if it has one.
    pub fn check_for(&self, slug: &str) -> Option<&AgentCommand> {
        let own = self.agents.get(slug).and_then(|agent| agent.check.as_ref());
        AgentCommand::in_force(own, self.check.as_ref())
    }

    /// The agent's health command, if it has one.
    pub fn health_for(&self, slug: &str) -> Option<&AgentCommand> {
        let own = self
            .agents
            .get(slug)
            .and_then(|agent| agent.health.as_ref());
        AgentCommand::in_force(own, self.health.as_ref())
    }

    /// Whether the agent's risky upgrades wait for approval.
    pub fn holds_risky(&self, slug: &str) -> bool {
        let own = self.agents.get(slug).and_then(|agent| agent.hold_risky);
        own.unwrap_or(self.hold_risky)
    }

    pub fn module_source(&self, slug: &str, id: &str) -> Option<&str> {
        let own = self
            .agents
            .get(slug)
            .and_then(|agent| agent.sources.modules.get(id));
        own.or(self.sources.modules.get(id)).map(String::as_str)
    }
}
