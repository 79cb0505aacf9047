//! `diff --local`: the operator's edits and own files. The source is asked only to tell them from a later release.

use crate::agent::{override_notes, with_live_current};
use crate::catalog::{SelectedAgent, Session, Target};
use crate::document::DataValue;
use crate::error::Result;
use crate::merge::{Address, Change, ChangePayload, Class, Reason};
use crate::operations::outcome::{AgentFailure, Attempt};
use crate::operations::running::{for_each_agent, retrying};
use crate::plan::explain::Explainer;
use crate::plan::overrides::OperatorFiles;
use crate::plan::upgrade::usual_target;
use crate::plan::{Comparison, ComparisonState, Status, base, require_live};
use crate::store::Record;
use crate::tree::{BundlePath, Sides};

/// What is the operator's in one agent.
pub struct LocalChanges {
    pub status: Status,
    /// With their secrets masked.
    pub changes: Vec<Change>,
}

/// How each agent differs from what was installed.
pub fn local_changes(
    session: &Session<'_>,
    agents: &[SelectedAgent],
) -> Vec<Attempt<LocalChanges>> {
    for_each_agent(session, agents, |agent| {
        retrying(|| of_agent(session, &agent.record))
            .map_err(|error| AgentFailure::of(session, &agent.record, error))
    })
}

/// An agent's edits and own files, with nothing masked.
pub(super) struct OperatorChanges {
    pub comparison: Comparison,
    pub edits: Vec<Change>,
    pub own_files: Vec<BundlePath>,
    /// The release that live was made from, if that is not the recorded one.
    pub passed: Option<Target>,
    warnings: Vec<String>,
}

impl OperatorChanges {
    pub fn of(session: &Session<'_>, record: &Record) -> Result<OperatorChanges> {
        let record = &with_live_current(session, record.clone())?;
        require_live(&session.store.homes, record)?;
        let (ledger, record) = (&session.store.ledger, &base::complete(session, record)?);
        let id = record.reconciled.installed;
        let installed = Target::stored(record, ledger.listing(id)?, id);
        let comparison = Comparison::with_target(session, record, installed)?;
        let found = OperatorChanges::between(session, comparison)?;
        if found.edits.is_empty() && found.own_files.is_empty() {
            return Ok(found);
        }

        let target = usual_target(session, record).or_else(|error| -> Result<Target> {
            let mut release = Target::release(ledger, record)?;
            release.provenance.stale_because = Some(error);
            Ok(release)
        })?;
        if let Some(error) = &target.provenance.stale_because {
            session.warn(format!(
                "{}: a later release that came by another way would count as your edit, since {error}",
                record.slug
            ));
        }
        let comparison = Comparison::with_target(session, record, target)?;
        let mut explainer = Explainer::new(session, comparison)?;
        explainer.examine_edits()?;
        let (comparison, passed) = explainer.without_target(found.comparison.options)?;
        Ok(OperatorChanges {
            passed,
            ..OperatorChanges::between(session, comparison)?
        })
    }

    /// Takes a comparison that has installed as its target too, so that only live can differ.
    fn between(session: &Session<'_>, mut comparison: Comparison) -> Result<OperatorChanges> {
        comparison.options.held.clear();
        let merge = comparison.merge(&session.store.ledger)?;
        // With no room, own files are named and not read.
        let mut own_files = OperatorFiles::own(session, &comparison, 0)?.unread;
        own_files.sort();
        Ok(OperatorChanges {
            comparison,
            edits: merge.changes,
            own_files,
            passed: None,
            warnings: merge.warnings,
        })
    }
}

fn of_agent(session: &Session<'_>, record: &Record) -> Result<LocalChanges> {
    let found = OperatorChanges::of(session, record)?;
    let (comparison, mut changes) = (&found.comparison, found.edits);
    let record = &comparison.record;
    // Own files are not shown: they may hold secrets that no rule knows of.
    changes.extend(found.own_files.iter().map(|path| {
        let live = Some(DataValue::String("your own file".to_owned()));
        let values = Sides {
            installed: None,
            live,
            target: None,
        };
        let mut change = Change::new(
            Address::of_file(path),
            Class::PreserveLocal,
            Reason::Added,
            values,
        );
        change.holds = ChangePayload::Description;
        change
    }));
    Ok(LocalChanges {
        changes: comparison.masked_changes(session, &changes),
        status: Status {
            warnings: [found.warnings, override_notes::note(session, record)?].concat(),
            ..Status::recorded(session, record, ComparisonState::RecordOnly)
        },
    })
}
