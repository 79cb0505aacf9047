//! Whether a module that is in place is also the one that runs.

use std::path::PathBuf;

use crate::bundle::{self, FolderStamps};
use crate::catalog::Session;
use crate::config::ModuleSettings;
use crate::error::Result;
use crate::runtime::python::{self, VirtualEnv};
use crate::store::{ActiveModule, Homes, ModuleLocation, ModuleRecord, Record};
use crate::tree::{Digest, Listing};

/// One module of an agent, under that agent's settings.
pub struct Activation<'a> {
    session: &'a Session<'a>,
    record: &'a Record,
    module: &'a ModuleRecord,
    settings: ModuleSettings,
    files: PathBuf,
}

impl<'a> Activation<'a> {
    pub fn new(session: &'a Session<'a>, record: &'a Record, module: &'a ModuleRecord) -> Self {
        Activation {
            session,
            record,
            module,
            settings: ModuleSettings::of(&session.store.config, &record.slug),
            files: super::files_of(&session.store.homes, record, module),
        }
    }

    /// Whether the command has succeeded for the module as it is now, and its environment runs it.
    pub fn is_active(&self) -> bool {
        self.has_run() && self.is_in_environment()
    }

    /// Whether the command, if there is one, has succeeded for the module as it is now.
    pub fn has_run(&self) -> bool {
        if self.settings.activate.is_empty() {
            return true;
        }
        let recorded = self.record.local.activated.get(&self.module.id);
        recorded.is_some_and(|recorded| self.key().is_ok_and(|key| key == *recorded))
    }

    /// Whether the agent's environment, if it has one, has the module installed from its files.
    pub fn is_in_environment(&self) -> bool {
        match &self.settings.environment {
            Some(folder) => VirtualEnv(folder).runs(&self.files, &self.session.store.config.limits),
            None => true,
        }
    }

    /// The cache key of an activation: the command, and the module's location and content, but not its name.
    pub fn key(&self) -> Result<Digest> {
        let settings = &self.settings;
        let key = serde_json::json!([
            self.place(),
            self.own_files()?.id().to_string(),
            settings.activate,
            settings.env,
            settings
                .environment
                .as_ref()
                .map(|folder| folder.to_string_lossy()),
        ]);
        Ok(Digest::of(key.to_string()))
    }

    /// The module as it is listed once it is in use.
    pub fn listed(&self) -> ActiveModule {
        ActiveModule {
            slug: self.record.slug.to_string(),
            id: self.module.id.clone(),
            source: self.module.source.clone(),
            path: self.files.clone(),
            distribution: python::distribution_of(&self.files, &self.session.store.config.limits),
            scope: self.scope(),
        }
    }

    /// The modules that want another copy of this one's distribution in the same environment.
    pub fn rivals(&self) -> Vec<ActiveModule> {
        if self.settings.environment.is_none() {
            return Vec::new();
        }
        let own = self.listed();
        let ledger = &self.session.store.ledger;
        let mut all = ledger.active_modules(None).unwrap_or_default();
        all.retain(|other| {
            let is_itself = other.slug == own.slug && other.id == own.id;
            let is_package = other.distribution.is_some();
            is_package && !is_itself && other.shares_place_with(&own) && other.path != own.path
        });
        all
    }

    /// What to tell the operator about one of the [`rivals`](Self::rivals).
    pub fn describe_rivalry(&self, rival: &ActiveModule) -> String {
        let environment = self.settings.environment.clone().unwrap_or_default();
        let other_copy = if rival.source == self.module.source {
            "another copy of that".to_owned()
        } else {
            format!("it from {}", rival.source)
        };
        format!(
            "`{}` wants `{}` from {} and `{}` wants {other_copy}, but {} can hold only one",
            self.record.slug,
            rival.package(),
            self.module.source,
            rival.slug,
            environment.display()
        )
    }

    /// Files that any run has fetched again have lost whatever was built in them, so their edition counts.
    fn place(&self) -> String {
        let edition = match &self.module.location {
            ModuleLocation::Cache { entry, .. } => self.session.sources.cache.edition(entry),
            ModuleLocation::Live(_) | ModuleLocation::Path(_) => String::new(),
        };
        let source = &self.module.source;
        let revision = self.module.revision.as_deref().unwrap_or_default();
        format!("{source}\n{revision}{edition}\n{}", self.files.display())
    }

    /// The shipped files of a module inside the agent, as they are now. What a build adds beside them does not count.
    fn own_files(&self) -> Result<Listing> {
        let ModuleLocation::Live(folder) = &self.module.location else {
            return Ok(Listing::default());
        };
        let store = self.session.store;
        let mut shipped = store.ledger.listing(self.record.reconciled.installed)?;
        if !folder.is_empty() {
            shipped = Listing::from_sorted(shipped.under(folder).to_vec());
        }
        let wanted = bundle::wanted(&shipped, &shipped);
        let root = self.record.live(&store.homes);
        Ok(bundle::observe(&root, &wanted, &mut FolderStamps::default())?.files)
    }

    /// With no environment named, agents are taken to share a place if their commands cannot tell them apart.
    fn scope(&self) -> Digest {
        let settings = &self.settings;
        if let Some(folder) = &settings.environment {
            let folder: PathBuf = Homes::resolved(folder).components().collect();
            return Digest::of(folder.to_string_lossy().as_bytes());
        }
        let commands =
            serde_json::json!([settings.activate, settings.deactivate, settings.env]).to_string();
        let for_agent = commands.replace("{slug}", &self.record.slug);
        Digest::of(for_agent.replace("AGENT_SLUG", &self.record.slug))
    }
}
