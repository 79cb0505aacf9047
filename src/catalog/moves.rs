//! Finds an agent's bundle after it has moved within its repository.

use super::request::BundleRequest;
use super::session::Session;
use crate::catalog::registry::IndexEntry;
use crate::merge::text::likeness::TextFingerprint;
use crate::source::{GitRef, ResolvedSource};
use crate::store::Record;

/// The share of words that two descriptions of one bundle have in common, even after a rewrite.
const ALIKE_DESCRIPTIONS: f64 = 0.2;

/// Where the agent's bundle is in its repository now, if it has clearly moved there.
pub(super) fn find(
    session: &Session<'_>,
    request: &BundleRequest,
    record: &Record,
    resolved: &ResolvedSource,
) -> Option<ResolvedSource> {
    if !request.origin.is_same_source(record.origin()) || request.origin.entry.is_some() {
        return None;
    }
    let installed = resolved
        .source
        .at(record.origin().revision.as_ref()?)
        .ok()?;
    // With the old commit gone there is no telling, and the first error stands.
    let by_content = session.sources.find_move(&installed, resolved).ok()?;
    by_content.or_else(|| find_by_name(session, record, &installed, resolved))
}

/// A bundle that was rewritten as it moved still has its name, kind and purpose, in a folder that is new.
fn find_by_name(
    session: &Session<'_>,
    record: &Record,
    installed: &ResolvedSource,
    resolved: &ResolvedSource,
) -> Option<ResolvedSource> {
    let commit = GitRef::Commit(resolved.commit()?.clone());
    let repository = resolved.source.with_inside(String::new()).with_ref(commit);
    let index = session.index(&repository.to_string()).ok()?;
    let entry = index.find(&record.identity().bundle_slug)?;
    if entry.kind != Some(record.identity().kind) || entry.source().is_err() {
        return None;
    }
    // Of several copies, none is clearly the one to follow.
    if index.passed_over().copies > 0 || !is_described_alike(session, record, entry) {
        return None;
    }
    let folder = entry.path.clone()?;
    let before = installed.with_inside(folder.clone());
    if session.sources.tree_id(&before).is_some() {
        return None;
    }
    Some(resolved.with_inside(folder))
}

fn is_described_alike(session: &Session<'_>, record: &Record, entry: &IndexEntry) -> bool {
    let store = session.store;
    let live = record.live(&store.homes);
    let own = record.identity().description(&live, &store.config.limits);
    let (Some(own), Some(other)) = (own, &entry.description) else {
        return false;
    };
    TextFingerprint::of_words(&own).likeness(&TextFingerprint::of_words(other))
        >= ALIKE_DESCRIPTIONS
}
