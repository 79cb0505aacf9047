//! Finds the modules that an agent will ask for once a merge is written.

use std::collections::BTreeSet;
use std::path::PathBuf;

use crate::bundle::read_if_file;
use crate::catalog::Session;
use crate::document::DecodedText;
use crate::error::Result;
use crate::merge::{TreeMerge, edit};
use crate::modules::discovery::{FoundModules, ModuleFiles, UpgradedAgent};
use crate::plan::comparison::Comparison;
use crate::runtime::Runtimes;
use crate::tree::{FileState, Slug};

pub(super) enum WantedModules {
    Found(FoundModules),
    /// The live manifest does not parse.
    Unreadable,
}

/// An agent's files as a merge will leave them.
pub(super) struct MergedAgent<'a> {
    pub session: &'a Session<'a>,
    pub comparison: &'a Comparison,
    pub merge: &'a TreeMerge,
}

impl MergedAgent<'_> {
    pub(super) fn wanted(
        &self,
        manifest: &str,
        module_files: ModuleFiles,
    ) -> Result<WantedModules> {
        let record = &self.comparison.record;
        let target = &self.comparison.target;
        let shipped = target.identity.manifest.as_ref().map(|(_, digest)| *digest);
        let is_pristine = self.state(manifest).map(|state| state.digest) == shipped;

        // Most agents have no modules, and their manifests are spared a parse.
        let may_have_none =
            !target.identity.kind.traits().modules.has_any() && record.modules().is_empty();
        if may_have_none && is_pristine && !target.identity.declares_modules {
            return Ok(WantedModules::Found(FoundModules::default()));
        }
        let bytes = self.read(manifest)?.unwrap_or_default();
        if may_have_none
            && !DecodedText::decode(&bytes).is_some_and(|text| text.body.contains("modules"))
        {
            return Ok(WantedModules::Found(FoundModules::default()));
        }
        if !is_pristine && !self.parses(manifest, &bytes) {
            return Ok(WantedModules::Unreadable);
        }

        let agent_files = self.agent_files();
        let runtimes = Runtimes::of(self.session.store, &record.placement);
        let subject = UpgradedAgent {
            slug: &record.slug,
            identity: &target.identity,
            source: &target.provenance.source,
            read: &|path| self.read(path),
            has: &|path| self.has(path),
            agent_files: agent_files.iter().map(String::as_str).collect(),
            recorded_modules: record.modules(),
            recorded_includes: &record.reconciled.includes,
            pins: target.provenance.origin.pins(),
            registered: &|name| self.registered(name),
            known_to_runtime: &|name| runtimes.address_of_bundle(name),
            module_files,
        };
        self.session
            .sources
            .modules(&subject)
            .map(WantedModules::Found)
    }

    fn parses(&self, manifest: &str, bytes: &[u8]) -> bool {
        let nesting = self.session.store.config.limits.nesting;
        !bytes.is_empty() && edit::with_document(manifest, bytes, nesting, |_, _| Ok(())).is_ok()
    }

    fn state(&self, path: &str) -> Option<FileState> {
        match self.merge.writes.get(path) {
            Some(write) => write.after,
            None => self.comparison.live.files.get(path),
        }
    }

    fn read(&self, path: &str) -> Result<Option<Vec<u8>>> {
        let store = self.session.store;
        let limit = store.config.limits.parsed_bytes;
        let Some(write) = self.merge.writes.get(path) else {
            // A file that the plan does not write may be the operator's own.
            return read_if_file(&self.comparison.root.join(path), limit);
        };
        match (write.after, &self.comparison.target.root) {
            (Some(state), Some(source)) if state.is_link() => {
                read_if_file(&source.join(path), limit)
            }
            (Some(state), _) if state.size > limit => {
                read_if_file(&self.comparison.root.join(path), limit)
            }
            _ => self.comparison.result(&store.ledger, self.merge, path),
        }
    }

    /// Whether it will have a file or folder.
    fn has(&self, path: &str) -> bool {
        if let Some(write) = self.merge.writes.get(path) {
            return write.after.is_some();
        }
        let shipped = self.comparison.target.listing.under(path);
        self.comparison.root.join(path).exists()
            || shipped.iter().any(|(file, _)| self.state(file).is_some())
    }

    /// The files that describe sub-agents, the operator's own included.
    fn agent_files(&self) -> BTreeSet<String> {
        let mut files = BTreeSet::new();
        let places = &self.comparison.target.identity.kind.traits().modules;
        if !places.has_any() {
            return files;
        }
        let folder = self.comparison.root.join("agents");
        for entry in crate::platform::read_folder(&folder)
            .into_iter()
            .flatten()
            .flatten()
        {
            files.insert(format!("agents/{}", entry.file_name().to_string_lossy()));
        }
        for (path, _) in self.comparison.target.listing.under("agents") {
            files.insert(path.to_string());
        }
        files.retain(|path| places.is_agent_file(path));
        files
    }

    /// The directory of a registered bundle.
    fn registered(&self, name: &str) -> Option<PathBuf> {
        let slug = Slug::new(name).ok()?;
        let claim = self.session.registry().ok()?.find(&slug).ok()??;
        Some(claim.path.clone())
    }
}
