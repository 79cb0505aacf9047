//! What one run shares among its agents: the opened home, its settings, and what it has learned so far.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use super::plugin_ranges::NeededRange;
use crate::catalog::registry::{ExcludedFolders, Index, IndexLoader, Registry, SurveyRules};
use crate::config::RuntimeName;
use crate::error::{Error, Result};
use crate::merge::{MergeOptions, Redactor, SecretDisplay};
use crate::process::locked;
use crate::progress::Progress;
use crate::runtime::command::CommandRunner;
use crate::runtime::tools::all_load_plugins;
use crate::source::{Cache, Credentials, FreshnessPolicy, Source, Sources};
use crate::store::{Operation, Record, Store};
use crate::tree::Slug;

/// What one run was asked for, whatever its command.
#[derive(Clone, Default)]
pub struct RunSettings {
    pub freshness: FreshnessPolicy,
    /// Replaces `freshness` for fetching the release that a project's lock names. Even a local edit needs that release.
    pub base_freshness: Option<FreshnessPolicy>,
    pub token: Option<String>,
    pub no_modules: bool,
    pub show_secrets: bool,
    pub conservative: bool,
    pub reconcile_runtime: bool,
    /// Whether changes to whole files come with the files' text.
    pub explain_files: bool,
    /// The runtimes that `--for` names, whose builds are taken from a collection.
    pub tools: Vec<RuntimeName>,
}

impl RunSettings {
    /// What makes the result of a merge with these options fit to be shown.
    pub fn redactor(&self, options: &MergeOptions) -> Redactor {
        let secrets = if self.show_secrets {
            SecretDisplay::Shown
        } else {
            SecretDisplay::Masked
        };
        Redactor::new(&options.policy, options.limits, secrets)
    }
}

/// One run. What it learns from the registry and from remotes holds until it ends.
pub struct Session<'a> {
    pub store: &'a Store,
    pub settings: RunSettings,
    pub progress: &'a dyn Progress,
    pub sources: Sources<'a>,
    pub runner: CommandRunner<'a>,
    registry: OnceLock<Result<Registry>>,
    agents: OnceLock<Result<Vec<Record>>>,
    placed: OnceLock<Result<Vec<(Slug, PathBuf)>>>,
    pub(super) needed_ranges: Mutex<Option<Arc<[NeededRange]>>>,
    indexes: Mutex<Vec<(IndexKey, Result<Arc<Index>>)>>,
    /// The interrupted operations that this run finished as it began. Asked for again, they are not done twice.
    pub recovered: OnceLock<HashMap<Slug, Operation>>,
    warnings: Mutex<Vec<String>>,
}

impl<'a> Session<'a> {
    pub fn new(
        store: &'a Store,
        mut settings: RunSettings,
        progress: &'a dyn Progress,
    ) -> Result<Session<'a>> {
        settings.no_modules |= environment_turns_modules_off();
        let credentials = Credentials::new(settings.token.clone(), &store.config)?;
        // A project's records came with its clone.
        if settings.token.is_some() && store.records.as_project().is_none() {
            let records = store.records.all()?;
            mark_named(&credentials, records.iter().map(|it| &*it.origin().address));
        }
        let cache = Cache::new(&store.scratch, &store.config.limits, progress);
        let sources = Sources::new(cache, &store.config, settings.freshness, credentials);
        Ok(Session {
            runner: CommandRunner::new(sources.credentials.token_variables(), progress),
            store,
            settings,
            progress,
            sources,
            registry: OnceLock::new(),
            agents: OnceLock::new(),
            placed: OnceLock::new(),
            needed_ranges: Mutex::default(),
            indexes: Mutex::default(),
            recovered: OnceLock::new(),
            warnings: Mutex::default(),
        })
    }

    /// Every agent as it was when this was first asked, for work on one that looks at all others.
    pub fn agents_as_first_seen(&self) -> Result<&[Record]> {
        let agents = self.agents.get_or_init(|| self.store.records.all());
        agents.as_deref().map_err(Error::clone)
    }

    /// The agents that were not in the usual place when this was first asked, with their directories.
    pub fn placed(&self) -> Result<&[(Slug, PathBuf)]> {
        let placed = self.placed.get_or_init(|| self.store.records.placed());
        placed.as_deref().map_err(Error::clone)
    }

    /// The registry, which is searched on first use.
    pub fn registry(&self) -> Result<&Registry> {
        let registry = self.registry.get_or_init(|| self.load_registry());
        registry.as_ref().map_err(Error::clone)
    }

    /// The registry, if this run has had need of it.
    pub fn loaded_registry(&self) -> Option<&Registry> {
        self.registry.get()?.as_ref().ok()
    }

    fn load_registry(&self) -> Result<Registry> {
        let store = self.store;
        let rules = self.survey_rules()?;
        let added = store.ledger.registrations()?;
        let limits = &store.config.limits;
        let registry = Registry::load(added, &store.homes, &store.scratch, limits, &rules);
        mark_named(&self.sources.credentials, registry.indexes());
        Ok(registry)
    }

    fn survey_rules(&self) -> Result<SurveyRules> {
        let live = Vec::from_iter(self.placed()?.iter().map(|(_, path)| path.clone()));
        let tools = match self.settings.tools.is_empty() {
            true => &self.store.config.default_runtimes.0,
            false => &self.settings.tools,
        };
        Ok(SurveyRules {
            excluded: ExcludedFolders::new(&self.store.homes, &live),
            tools: tools.clone(),
            loads_plugins: all_load_plugins(self.store, tools),
        })
    }

    fn load_index(&self, &(ref location, lists_files): &IndexKey) -> Result<Index> {
        let source = Source::parse(location)?;
        self.sources.credentials.offer(&source);
        let (sources, rules) = (&self.sources, &self.survey_rules()?);
        IndexLoader {
            sources,
            rules,
            lists_files,
        }
        .load(&source)
    }

    /// An index, which is fetched on first use.
    pub fn index(&self, location: &str) -> Result<Arc<Index>> {
        self.index_once((location.to_owned(), false))
    }

    /// Like [`Session::index`], with the subagents, commands and rules of a collection.
    pub fn index_with_files(&self, location: &str) -> Result<Arc<Index>> {
        self.index_once((location.to_owned(), true))
    }

    fn index_once(&self, key: IndexKey) -> Result<Arc<Index>> {
        let mut loaded = locked(&self.indexes);
        if let Some((_, index)) = loaded.iter().find(|(known, _)| *known == key) {
            return index.clone();
        }
        let index = self.load_index(&key).map(Arc::new);
        loaded.push((key, index.clone()));
        index
    }

    /// The indexes that this run has read.
    pub fn loaded_indexes(&self) -> Vec<Arc<Index>> {
        let loaded = locked(&self.indexes);
        loaded
            .iter()
            .filter_map(|(_, index)| index.clone().ok())
            .collect()
    }

    pub fn recovered(&self, slug: &Slug) -> Option<Operation> {
        self.recovered.get()?.get(slug).copied()
    }

    /// Adds a warning that concerns no one agent.
    pub fn warn(&self, warning: String) {
        locked(&self.warnings).push(warning);
    }

    pub fn forget_warnings(&self) {
        locked(&self.warnings).clear();
    }

    /// The warnings that concern no one agent.
    pub fn warnings(&self) -> Vec<String> {
        [locked(&self.warnings).clone(), self.sources.warnings()].concat()
    }

    /// The drop-in files that could not be read, if the registry was consulted.
    pub fn registry_faults(&self) -> &[Error] {
        self.loaded_registry()
            .map_or(&[], |registry| &registry.faults)
    }
}

/// An index's location, and whether it lists single files.
type IndexKey = (String, bool);

/// An address that does not parse is reported where it is read.
fn mark_named<'a>(credentials: &Credentials, addresses: impl Iterator<Item = &'a str>) {
    for source in addresses.flat_map(Source::parse) {
        credentials.mark_named(&source);
    }
}

fn environment_turns_modules_off() -> bool {
    let value = std::env::var("AGENT_BUNDLES_MODULES").unwrap_or_default();
    matches!(value.to_lowercase().as_str(), "off" | "0" | "false" | "no")
}
