//! From the address of a repository, archive or directory to all the agents that come from it.

use super::{bundles, collections, offers};
use crate::catalog::registry::EntryRank;
use crate::catalog::{BundleRequest, InstallCandidate, SelectedAgent, Session};
use crate::error::Result;
use crate::source::{GitRef, Source};
use crate::store::{Origin, Record};

/// The agents from the source that an argument names. Empty unless some come from inside it.
///
/// Each keeps the bundle that it follows, at the ref that the argument names if it names one.
pub fn agents_from(session: &Session<'_>, argument: &str) -> Result<Vec<SelectedAgent>> {
    if !Source::is_address(argument) {
        return Ok(Vec::new());
    }
    let request = bundles::addressed(session, argument)?;
    if request.origin.entry.is_some() {
        return Ok(Vec::new());
    }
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
            None => inside.extend(in_other_index(&whole, &source, record)),
        }
    }
    // What follows an `@` and is no ref can be a retired skill. A slip there must not name all agents.
    if let Some(written) = whole.reference().map(GitRef::to_string)
        && !inside.is_empty()
        && session.sources.resolve(&whole).is_err()
    {
        let name = written.rsplit('@').next().unwrap_or_default();
        let is_named = |record: &Record| {
            let own = Source::parse(&record.origin().address);
            record.identity().bundle_slug.as_str() == name
                || own.is_ok_and(|own| own.reference() == whole.reference())
        };
        let records = inside.into_iter().map(|agent| agent.record);
        return Ok(records.filter(is_named).map(SelectedAgent::from).collect());
    }
    // A directory that is one agent's bundle names only that agent.
    if inside.is_empty() || (!at_top.is_empty() && !whole.is_repository()) {
        return Ok(Vec::new());
    }
    inside.extend(at_top);
    inside.sort_by(|one, other| one.record.slug.cmp(&other.record.slug));
    Ok(inside)
}

/// Like [`agents_from`], for a command that compares with no bundle. A ref then names only the agents that follow it.
pub fn followers_of(session: &Session<'_>, argument: &str) -> Result<Vec<Record>> {
    let follows = |SelectedAgent { record, request }: &SelectedAgent| {
        let named = request.as_ref().map(|it| Source::parse(&it.origin.address));
        let (Some(Ok(named)), Ok(own)) = (named, Source::parse(&record.origin().address)) else {
            return true;
        };
        let usual = record.origin().branch.as_deref().unwrap_or_default();
        named.reference().is_none() || named.is_same_as(&own, usual)
    };
    let agents = agents_from(session, argument)?.into_iter();
    Ok(agents.filter(follows).map(|agent| agent.record).collect())
}

/// An agent from the index that a site had before `index`.
fn in_other_index(index: &Source, own: &Source, record: Record) -> Option<SelectedAgent> {
    let key = record
        .origin()
        .key()
        .filter(|_| own.is_of_same_site(index))?;
    let request = Some(BundleRequest::indexed(index, key, None));
    Some(SelectedAgent { record, request })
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
