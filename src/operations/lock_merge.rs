//! Settles git's conflict markers in a project's lock, by the release that each agent's files have.

use std::collections::BTreeMap;

use crate::bundle::has_entries;
use crate::catalog::{Session, Target};
use crate::error::Result;
use crate::merge::Reason;
use crate::plan::explain::Arrival;
use crate::plan::{Comparison, base};
use crate::store::project::{LockBlock, LockText, MergeSide, ProjectRecords};
use crate::tree::Slug;

/// The side whose block an agent gets.
pub struct SideChoice {
    pub side: MergeSide,
    /// Whether the agent's files decided, and not the operator.
    pub is_by_files: bool,
}

/// Writes the lock without markers, and says what was chosen for each agent that both sides changed. `keep` decides
/// where the files do not tell. Returns `None` if the lock is left as it is.
pub fn settle(
    session: &Session<'_>,
    keep: Option<MergeSide>,
) -> Result<Option<BTreeMap<Slug, SideChoice>>> {
    let Some(project) = session.store.records.as_project() else {
        return Ok(None);
    };
    let Some([ours, theirs]) = project.lock().sides()? else {
        return Ok(None);
    };
    // An agent that one side has, and that has no files, may have been uninstalled by the other.
    let may_be_uninstalled = |one: &LockText, other: &LockText| {
        let mut own = one.agents().filter(|(slug, _)| other.agent(slug).is_none());
        own.any(|(_, block)| !has_entries(&project.root().join(&block.path)))
    };
    if keep.is_none() && (may_be_uninstalled(&ours, &theirs) || may_be_uninstalled(&theirs, &ours))
    {
        return Ok(None);
    }
    let (mut choices, mut mixed) = (BTreeMap::new(), Vec::new());
    for (slug, our_block) in ours.agents() {
        let Some(their_block) = theirs.agent(slug).filter(|it| *it != our_block) else {
            continue;
        };
        // If a release cannot be fetched, the files decide nothing, and `keep` does.
        let arrivals = arrivals(session, project, slug, [our_block, their_block])
            .inspect_err(|error| tracing::debug!("the files of {slug} cannot be judged: {error}"))
            .unwrap_or_default();
        let told = arrivals.iter().find(|(_, it)| it.is_whole()).map(|it| it.0);
        let Some(side) = told.or(keep) else {
            continue;
        };
        let is_by_files = told.is_some();
        choices.insert(slug.clone(), SideChoice { side, is_by_files });
        // git has merged two releases: what is left of the other one must not pass for the team's edit.
        if let Some((_, other)) = arrivals.into_iter().find(|it| it.0 != side && !is_by_files) {
            let mut block = match side {
                MergeSide::Ours => our_block.clone(),
                MergeSide::Theirs => their_block.clone(),
            };
            let doubts = other
                .present
                .into_iter()
                .map(|it| (it, Reason::OlderRelease));
            block.conflicts = doubts.chain(block.conflicts).collect();
            mixed.push((slug, block));
        }
    }
    project
        .lock()
        .settle(|slug| Some(choices.get(slug)?.side))?;
    for (slug, block) in mixed {
        project.lock().put(slug, Some(block))?;
    }
    Ok(Some(choices))
}

/// For each side, how much the files have of what its release differs in from the other's.
fn arrivals(
    session: &Session<'_>,
    project: &ProjectRecords,
    slug: &Slug,
    blocks: [&LockBlock; 2],
) -> Result<Vec<(MergeSide, Arrival)>> {
    let [ours, theirs] = blocks.map(|block| base::of_other_block(session, project, slug, block));
    let (ours, theirs) = (ours?, theirs?);
    let arrival = |own, other| {
        let release = Target::release(&session.store.ledger, own)?;
        Arrival::of(session, &Comparison::of_live(session, other)?, release)
    };
    Ok(vec![
        (MergeSide::Ours, arrival(&ours, &theirs)?),
        (MergeSide::Theirs, arrival(&theirs, &ours)?),
    ])
}
