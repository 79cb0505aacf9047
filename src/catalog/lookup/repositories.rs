//! From the address of a repository, archive or directory to all the agents that come from it.

use super::{bundles, collections, offers};
use crate::catalog::registry::EntryRank;
use crate::catalog::{BundleRequest, InstallCandidate, SelectedAgent, Session};
use crate::error::Result;
use crate::source::Source;
use crate::store::{Origin, Record};

/// The agents from the source that an argument names. Empty unless some come from inside it.
///
/// Each keeps the bundle that it follows, at the ref that the argument names if it names one.
pub fn agents_from(session: &Session<'_>, argument: &str) -> Result<Vec<SelectedAgent>> {
    if !Source::is_address(argument) {
        return Ok(Vec::new());
    }
    let request = bundles::addressed(session, argument)?;
    let whole = Source::parse(&request.origin.address)?;
    let (mut inside, mut at_top) = (Vec::new(), Vec::new());
    for record in session.store.records.all()? {
        let Ok(source) = Source::parse(&record.origin().address) else {
            continue;
        };
        match source.path_in(&whole).as_deref() {
            Some("") if record.origin().entry.is_none() => at_top.push(SelectedAgent {
                record,
                request: Some(request.clone()),
            }),
            Some(_) => inside.push(at_ref_of(&whole, source, record)),
            None => {}
        }
    }
    // A directory that is one agent's bundle names only that agent.
    if inside.is_empty() || (!at_top.is_empty() && !whole.is_repository()) {
        return Ok(Vec::new());
    }
    inside.extend(at_top);
    inside.sort_by(|one, other| one.record.slug.cmp(&other.record.slug));
    Ok(inside)
}

fn at_ref_of(whole: &Source, source: Source, record: Record) -> SelectedAgent {
    let request = whole.reference().map(|reference| {
        let address = source.with_ref(reference.clone()).to_string();
        BundleRequest::of(Origin {
            entry: record.origin().entry.clone(),
            ..Origin::at(address)
        })
    });
    SelectedAgent { record, request }
}

/// What the source that an argument names offers beside the bundles of its `agents`.
pub fn new_in(
    session: &Session<'_>,
    argument: &str,
    agents: &[SelectedAgent],
) -> Result<Vec<InstallCandidate>> {
    let index = collections::collection(session, argument)?;
    // The skills of a plugin that is installed whole are there already.
    let is_installed_whole = index.principal().is_some_and(|root| {
        let mut identities = agents.iter().map(|agent| agent.record.identity());
        identities.any(|it| it.bundle_slug == root.slug && Some(it.kind) == root.kind)
    });
    if is_installed_whole {
        return Ok(Vec::new());
    }
    // Who has some of a plugin's skills one by one gets the others so too, and none twice.
    let offer = match index.outermost_entries()[..] {
        [only] if only.reach == EntryRank::Root && index.entries_below_root().next().is_some() => {
            collections::whole_offer(session, &index, &Vec::from_iter(index.entries_below_root()))?
        }
        _ => collections::pick(session, &index, &["*".to_owned()])?,
    };
    offers::without_installed(session, offer)
}
