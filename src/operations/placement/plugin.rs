//! What gaining a tool means for a plugin: a manifest that the tool reads, and for Claude Code leaving its cache.

use crate::agent::LockedAgent;
use crate::bundle::{BundleKind, PluginManifest, plugin};
use crate::catalog::fetch::LocatedSource;
use crate::catalog::{BundleRequest, Session, Target, plugin_form};
use crate::error::Result;
use crate::plan::{Comparison, conflicts};
use crate::runtime::tools::{CLAUDE, manager_of};
use crate::runtime::{self, WantedRuntimes};
use crate::store::{Operation, Record};
use crate::tree::Listing;

/// Whether `wanted` asks to take the agent out of Claude Code's cache. Only an agent that is named is taken.
pub(super) fn is_take_over(
    session: &Session<'_>,
    record: &Record,
    wanted: WantedRuntimes<'_>,
) -> bool {
    let (store, live) = (session.store, record.live(&session.store.homes));
    !wanted.is_optional
        && runtime::usual_names(store, wanted.names)
            .iter()
            .any(|it| it.as_str() == CLAUDE.name)
        && manager_of(store, &live).is_some_and(|it| it.name == CLAUDE.name)
}

/// What is left for the operator to do after a take-over.
pub(super) fn take_over_warning(session: &Session<'_>, record: &Record) -> String {
    let (live, limits) = (
        record.live(&session.store.homes),
        &session.store.config.limits,
    );
    let manifest = PluginManifest::read(&live, &[plugin::MANIFEST], limits)
        .ok()
        .flatten();
    let mut options = manifest
        .iter()
        .flat_map(|it| it.0["userConfig"].as_object())
        .flatten();
    // Claude Code keeps secret options with its credentials, which we leave alone.
    let secrets = match options.any(|(_, option)| option["sensitive"] == true) {
        true => ", and enter its secret options again under /plugin",
        false => "",
    };
    format!("it leaves Claude Code's cache: restart the sessions that are open{secrets}")
}

/// An agent's installed files and its release, in the form that its new runtimes need.
pub(super) struct ReformedPlugin {
    installed: Listing,
    release: Listing,
}

impl ReformedPlugin {
    /// Returns `None` if they are in that form already. The caller keeps the ledger's content in use until it is applied.
    pub fn of(
        session: &Session<'_>,
        before: &Record,
        attached: &Record,
    ) -> Result<Option<ReformedPlugin>> {
        let reconciled = &attached.reconciled;
        if attached.identity().kind != BundleKind::Plugin {
            return Ok(None);
        }
        let mut definition = None;
        // After a take-over Claude Code no longer reads the marketplace's entry, so the manifest must say what that did.
        if attached.placement.taken_from != before.placement.taken_from {
            let request = BundleRequest::of(attached.origin().clone());
            definition = LocatedSource::of(session, &request)?.definition();
        }
        let reform = |id| {
            let files = session.store.ledger.listing(id)?;
            plugin_form::reform_stored(session, attached, files, definition.as_ref())
        };
        let (installed, release) = (reform(reconciled.installed)?, reform(reconciled.release)?);
        let is_same = installed.id() == reconciled.installed && release.id() == reconciled.release;
        Ok((!is_same).then_some(ReformedPlugin { installed, release }))
    }

    /// Merges the new manifests into live, and brings nothing else of the release.
    ///
    /// A commit cannot both move a directory and write in it, so this is one of its own. A rollback undoes the two together.
    pub fn apply(self, agent: &mut LockedAgent<'_>) -> Result<()> {
        let (session, record) = (agent.session, agent.record()?.clone());
        let target = Target::stored(&record, self.installed.clone(), self.installed.id());
        let comparison = Comparison::with_target(session, &record, target)?;
        let merge = comparison.merge(&session.store.ledger)?;
        let mut commit = comparison.commit(
            Operation::Attach,
            "the manifests that its tools read",
            &merge,
        );
        if let Some(after) = &mut commit.after {
            after.reconciled.release = self.release.id();
            let opened = conflicts::to_record(&record, &merge.changes).into_iter();
            let is_new = |address: &_| {
                record
                    .reconciled
                    .conflicts
                    .iter()
                    .all(|it| it.address != *address)
            };
            after
                .reconciled
                .conflicts
                .extend(opened.filter(|it| is_new(&it.address)));
        }
        commit.listings.extend([self.installed, self.release]);
        agent.apply(commit)
    }
}
