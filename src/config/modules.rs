//! The `modules` settings as they hold for one agent.

use std::path::PathBuf;
use std::time::Duration;

use super::{Config, EnvVariables, ModulesConfig};

const USUAL_TIMEOUT: Duration = Duration::from_secs(600);

/// An agent's own settings, key by key, over those for all agents.
pub struct ModuleSettings {
    /// Empty for none.
    pub activate: Vec<String>,
    /// Empty for none.
    pub deactivate: Vec<String>,
    pub environment: Option<PathBuf>,
    pub env: EnvVariables,
    pub timeout: Duration,
}

impl ModuleSettings {
    /// The settings of the agent `slug`.
    pub fn of(config: &Config, slug: &str) -> ModuleSettings {
        let none = ModulesConfig::default();
        let own = config
            .agents
            .get(slug)
            .map_or(&none, |agent| &agent.modules);
        let all = &config.modules;
        let activate = own.activate.as_ref().or(all.activate.as_ref());
        let deactivate = own.deactivate.as_ref().or(all.deactivate.as_ref());
        let environment = own.environment.as_ref().or(all.environment.as_ref());
        let timeout = own.timeout.or(all.timeout);
        let mut env = all.env.clone();
        env.extend(own.env.clone());
        ModuleSettings {
            activate: activate.cloned().unwrap_or_default(),
            deactivate: deactivate.cloned().unwrap_or_default(),
            environment: environment.map(|environment| environment.0.clone()),
            env,
            timeout: timeout.map_or(USUAL_TIMEOUT, |span| span.0),
        }
    }

    /// Whether modules need anything beyond their links.
    pub fn has_any(&self) -> bool {
        !self.activate.is_empty() || !self.deactivate.is_empty() || self.environment.is_some()
    }
}
