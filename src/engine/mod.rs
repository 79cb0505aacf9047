//! The operations: observe, plan, apply. `status`, `diff` and `upgrade` share one plan.

mod adopt;
mod commit;
mod conflicts;
pub mod doctor;
mod hooks;
pub mod inspect;
mod install;
mod modules;
mod naming;
mod overrides;
mod plan;
pub mod report;
mod saved;
pub mod standalone;
mod target;
mod undo;
mod upgrade;
pub mod upkeep;

use std::path::PathBuf;
use std::sync::{Mutex, OnceLock};

pub use commit::counted;
pub use conflicts::{Open, Resolution};
pub use install::Placement;
pub use naming::{Candidate, Named, Request};
pub use saved::{PlanFile, SavedPlan};
pub use undo::{PastOperation, Removal};

use crate::bundle::{POLICY_FILE, PolicyFile};
use crate::error::Result;
use crate::merge::{Options, Policy};
use crate::process::in_parallel;
use crate::progress::Progress;
use crate::registry::{Index, Registry};
use crate::source::{Cache, Credentials, FreshnessPolicy, Sources};
use crate::store::{Config, Homes, Ledger, Operation, Record, Scratch};
use target::Target;

/// What one run was asked for, whatever its command.
#[derive(Clone, Default)]
pub struct Settings {
    pub ask: FreshnessPolicy,
    pub token: Option<String>,
    pub no_modules: bool,
    pub show_secrets: bool,
    pub conservative: bool,
    pub reconcile_runtime: bool,
    /// Whether changes to whole files come with the files' text.
    pub explain_files: bool,
}

/// An opened home.
pub struct Store {
    pub homes: Homes,
    pub config: Config,
    pub ledger: Ledger,
    scratch: Scratch,
}

impl Store {
    /// Nothing is made on disk unless the run `writes`, or the home is already in use.
    pub fn open(homes: Homes, writes: bool) -> Result<Store> {
        homes.check()?;
        let (config, ledger) = (Config::load(&homes)?, Ledger::new(&homes));
        let scratch = Scratch::new(&homes, writes || ledger.exists());
        Ok(Store {
            homes,
            config,
            ledger,
            scratch,
        })
    }
}

/// One run. What it learns from the registry and from remotes holds until it ends.
pub struct Engine<'a> {
    pub store: &'a Store,
    settings: Settings,
    progress: &'a dyn Progress,
    sources: Sources<'a>,
    registry: OnceLock<Result<Registry>>,
    /// The agents that are not in the usual place.
    placed: OnceLock<Result<Vec<(String, PathBuf)>>>,
    indexes: Mutex<Vec<(String, Result<std::sync::Arc<Index>>)>>,
    /// The interrupted operations that this run finished.
    recovered: Mutex<Vec<(String, Operation)>>,
    /// Warnings that concern no one agent.
    warnings: Mutex<Vec<String>>,
}

impl<'a> Engine<'a> {
    pub fn new(
        store: &'a Store,
        mut settings: Settings,
        progress: &'a dyn Progress,
    ) -> Result<Engine<'a>> {
        let is_off =
            |value: String| matches!(value.to_lowercase().as_str(), "off" | "0" | "false" | "no");
        settings.no_modules |= std::env::var("AGENT_BUNDLES_MODULES").is_ok_and(is_off);
        let credentials = Credentials::new(settings.token.clone(), &store.config)?;
        let cache = Cache::new(&store.scratch, &store.config.limits, progress);
        let sources = Sources::new(cache, &store.config, settings.ask, credentials);
        let (registry, placed, indexes, recovered, warnings) = Default::default();
        Ok(Engine {
            store,
            settings,
            progress,
            sources,
            registry,
            placed,
            indexes,
            recovered,
            warnings,
        })
    }

    fn placed(&self) -> Result<&[(String, PathBuf)]> {
        self.placed
            .get_or_init(|| self.store.ledger.placed())
            .as_deref()
            .map_err(Clone::clone)
    }

    fn registry(&self) -> Result<&Registry> {
        let Store {
            homes,
            config,
            ledger,
            scratch,
        } = self.store;
        let load = || {
            let live: Vec<PathBuf> = self
                .placed()?
                .iter()
                .map(|(_, path)| path.clone())
                .collect();
            Ok(Registry::load(
                ledger.registrations()?,
                homes,
                scratch,
                &config.limits,
                &live,
            ))
        };
        self.registry
            .get_or_init(load)
            .as_ref()
            .map_err(Clone::clone)
    }

    fn index(&self, location: &str) -> Result<std::sync::Arc<Index>> {
        let mut loaded = crate::process::locked(&self.indexes);
        if let Some((_, index)) = loaded.iter().find(|(known, _)| known == location) {
            return index.clone();
        }
        let index = Index::load(location, &self.sources).map(Into::into);
        loaded.push((location.to_owned(), index.clone()));
        index
    }

    /// The run's own warnings, and the drop-in files that could not be read, if the registry was consulted.
    pub fn notices(&self) -> (Vec<String>, Vec<crate::Error>) {
        let faults = self
            .registry
            .get()
            .and_then(|registry| registry.as_ref().ok())
            .map(|registry| registry.faults.clone());
        (
            crate::process::locked(&self.warnings).clone(),
            faults.unwrap_or_default(),
        )
    }

    /// Later wins: the kind's defaults, the bundle's own file, the operator's rules for all agents, then for this one.
    fn policy(&self, slug: &str, target: &Target) -> Result<Policy> {
        let mut policy = target.identity.kind.policy();
        if let Some(state) = target.listing.get(POLICY_FILE) {
            let bytes = match &target.root {
                _ if state.size > 1 << 20 => vec![0],
                Some(root) if state.is_link() => {
                    crate::bundle::read_if_file(&root.join(POLICY_FILE), 1 << 20)?
                        .unwrap_or_default()
                }
                None if state.is_link() => Vec::new(),
                _ => target.load(POLICY_FILE, &state, &self.store.ledger)?,
            };
            policy = policy.then(POLICY_FILE, &PolicyFile::rules(&bytes)?);
        }
        let config = &self.store.config;
        policy = policy.then("config.yaml", &config.policy);
        Ok(match config.agents.get(slug) {
            Some(own) => policy.then(format!("config.yaml, agents.{slug}"), &own.policy),
            None => policy,
        })
    }

    fn options(&self, record: &Record, target: &Target) -> Result<Options> {
        let Settings {
            conservative,
            reconcile_runtime,
            explain_files,
            show_secrets,
            ..
        } = self.settings;
        Ok(Options {
            policy: self.policy(&record.slug, target)?,
            limits: self.store.config.limits,
            held: record
                .conflicts
                .iter()
                .map(|conflict| (conflict.address.clone(), conflict.reason))
                .collect(),
            conservative,
            reconcile_runtime,
            explain_files,
            show_secrets,
            ..Options::default()
        })
    }

    /// Works on several agents at once: many if they will wait on remotes, else enough to keep cores and disk busy.
    fn for_each<I: Sync, T: Send>(
        &self,
        items: &[I],
        asks_remotes: bool,
        work: impl Fn(&I) -> T + Sync,
    ) -> Vec<T> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        self.progress.begin(items.len());
        in_parallel(
            items,
            if asks_remotes {
                32
            } else {
                (cores + 2).min(16)
            },
            |item| {
                let result = work(item);
                self.progress.finished_one();
                result
            },
        )
    }
}
