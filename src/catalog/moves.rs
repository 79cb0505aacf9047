//! What has become of an agent's bundle that is no longer where it was: it has moved, or was retired.
//!
//! Only a source that has answered, and that still offers other bundles, can have retired one.

use std::sync::Arc;

use super::fetch;
use super::located::{index_at, on_its_branch};
use super::request::BundleRequest;
use super::session::Session;
use super::target::Target;
use crate::catalog::registry::{Index, IndexEntry, marketplace_root};
use crate::error::Result;
use crate::merge::edit::with_document;
use crate::merge::text::likeness::TextFingerprint;
use crate::source::{CommitId, FolderTrace, GitRef, ResolvedSource, Source};
use crate::store::Record;

/// The share of words that two descriptions of one bundle have in common, even after a rewrite.
const ALIKE_DESCRIPTIONS: f64 = 0.2;

pub(super) enum BundleFate {
    /// It is in another folder or entry, perhaps under a new name.
    Moved(Box<BundleRequest>),
    /// Its author has removed it. This is the source that says so.
    Retired(Box<ResolvedSource>),
}

/// Whether a request is for the bundle that the agent follows, at whatever ref.
fn is_own(request: &BundleRequest, record: &Record) -> Result<bool> {
    let source = Source::parse(&request.origin.address)?;
    let own = Source::parse(&record.origin().address)?;
    let is_at_other_ref = source.is_repository()
        && (source.publisher(), &source.inside) == (own.publisher(), &own.inside);
    Ok(request.origin.key() == record.origin().key() && (source == own || is_at_other_ref))
}

/// The place of the agent's bundle, if it has moved and `target` is another that has taken its folder since.
pub(super) fn displaced(
    session: &Session<'_>,
    request: &BundleRequest,
    record: &Record,
    target: &Target,
) -> Option<BundleRequest> {
    let (store, origin) = (session.store, &target.provenance.origin);
    let source = &target.provenance.source;
    let is_other_manifest = target.identity.manifest != record.identity().manifest;
    if !is_other_manifest || origin.entry.is_some() || source.inside.is_empty() {
        return None;
    }
    // History is costly, so it is read only if the bundle now has another purpose.
    let now = source.at(origin.revision.as_ref()?).ok()?;
    let commit = now.commit()?;
    let about = target
        .identity
        .description(target.root.as_ref()?, &store.config.limits)?;
    if is_alike(&released_description(session, record), Some(&about))
        || !is_own(request, record).ok()?
    {
        return None;
    }
    let moved = session
        .sources
        .moved_away(&now, record.origin().revision.as_ref()?);
    let moved = moved.inspect_err(|error| tracing::debug!("no history: {error}"));
    let folder = moved.ok()??.inside;
    let index = index_of_commit(session, source, commit).ok()?;
    index
        .find(&format!("./{folder}"))
        .filter(|it| !it.is_byproduct())?;
    let own = Source::parse(&request.origin.address).ok()?;
    Some(BundleRequest::of_source(&own.with_inside(folder)))
}

/// All that the repository of `source` holds at a commit.
fn index_of_commit(
    session: &Session<'_>,
    source: &Source,
    commit: &CommitId,
) -> Result<Arc<Index>> {
    let repository = source.root().with_ref(GitRef::Commit(commit.clone()));
    session.index(&repository.to_string())
}

/// The description of the agent's release, whatever the operator has made of it.
fn released_description(session: &Session<'_>, record: &Record) -> TextFingerprint {
    let (store, identity) = (session.store, record.identity());
    let own = || {
        let (path, digest) = identity.manifest.as_ref()?;
        let (bytes, nesting) = (
            store.ledger.content(*digest).ok()?,
            store.config.limits.nesting,
        );
        with_document(path, &bytes, nesting, |_, it| {
            Ok(identity.description_in(it))
        })
        .ok()?
    };
    TextFingerprint::of_words(&own().unwrap_or_default())
}

fn is_alike(own: &TextFingerprint, description: Option<&str>) -> bool {
    let other = TextFingerprint::of_words(description.unwrap_or_default());
    own.likeness(&other) >= ALIKE_DESCRIPTIONS
}

/// Whether the agent's bundle has become one that is installed under its own name, and so is not needed twice.
pub(super) fn is_absorbed(
    session: &Session<'_>,
    request: &BundleRequest,
    record: &Record,
    target: &Target,
) -> Result<bool> {
    let (slug, origin) = (&target.identity.bundle_slug, &target.provenance.origin);
    if *slug == record.identity().bundle_slug || *slug == record.slug || !is_own(request, record)? {
        return Ok(false);
    }
    let Some(other) = session.store.records.get(slug)? else {
        return Ok(false);
    };
    // The old folder may be a link to the other's, and then has the very same files.
    let has_its_files = || {
        let theirs = fetch::bundle(session, &BundleRequest::of(other.origin().clone()));
        theirs.is_ok_and(|it| it.snapshot.listing == target.listing)
    };
    Ok(other.identity().bundle_slug == *slug
        && (origin.is_same_source(other.origin()) || has_its_files()))
}

/// Looks for the bundle of an agent, after `request` has failed. `None` if the source does not clearly tell.
pub(super) fn fate(
    session: &Session<'_>,
    request: &BundleRequest,
    record: &Record,
) -> Result<Option<BundleFate>> {
    if !is_own(request, record)? {
        return Ok(None);
    }
    let source = Source::parse(&request.origin.address)?;
    let source = match request.origin.key() {
        Some(_) => source,
        None => on_its_branch(source, request, record),
    };
    let now = session.sources.resolve(&source)?;
    let search = FateSearch {
        session,
        record,
        now,
    };
    match request.origin.key() {
        Some(key) => search.of_entry(request, key),
        None if search.now.commit().is_some() => search.of_folder(),
        None => search.of_directory(),
    }
}

struct FateSearch<'a> {
    session: &'a Session<'a>,
    record: &'a Record,
    /// The bundle's folder, or the index that listed it, as its source is now.
    now: ResolvedSource,
}

impl FateSearch<'_> {
    fn retired(&self) -> Option<BundleFate> {
        Some(BundleFate::Retired(self.now.clone().into()))
    }

    /// Whether an upgrade has found it retired at this very commit, so that history need not be read again.
    fn is_noted_as_retired(&self) -> bool {
        self.now.commit().is_some() && self.record.local.retired_at == self.now.revision_text()
    }

    fn of_directory(&self) -> Result<Option<BundleFate>> {
        let source = &self.now.source;
        if source.local_path().is_none_or(|path| path.exists()) {
            return Ok(None);
        }
        Ok(match self.session.sources.trace(&self.now)? {
            FolderTrace::MovedTo(folder) => {
                Some(BundleFate::Moved(BundleRequest::of_source(&folder).into()))
            }
            FolderTrace::Removed => self.retired(),
            FolderTrace::Unclear => None,
        })
    }

    fn of_folder(&self) -> Result<Option<BundleFate>> {
        let (sources, now) = (&self.session.sources, &self.now);
        if self.is_noted_as_retired() {
            return Ok(self.retired());
        }
        let (Some(commit), Some(revision)) = (now.commit(), &self.record.origin().revision) else {
            return Ok(None);
        };
        let index = index_of_commit(self.session, &now.source, commit)?;
        let installed = now.source.at(revision)?;
        let slug = &self.record.identity().bundle_slug;
        let at = |folder: &str| index.find(&format!("./{folder}"));
        let follow = |folder: &str| {
            let request = BundleRequest::of_source(&now.source.with_inside(folder.to_owned()));
            Ok(Some(BundleFate::Moved(request.into())))
        };

        // Only history can tell if the name has changed, or the installed commit is gone from the remote.
        if let Ok(Some(moved)) = sources.find_move(&installed, now)
            && match at(&moved.source.inside) {
                Some(entry) => entry.slug == *slug && !entry.is_byproduct(),
                None => {
                    moved.source.inside.rsplit('/').next() == now.source.inside.rsplit('/').next()
                }
            }
        {
            return follow(&moved.source.inside);
        }
        let trace = sources.trace(now)?;
        if let FolderTrace::MovedTo(moved) = &trace
            && !at(&moved.inside).is_some_and(IndexEntry::is_byproduct)
        {
            return follow(&moved.inside);
        }
        match self.rewritten_copies(&index, &installed)[..] {
            [only] => follow(only.folder()),
            [] if trace != FolderTrace::Unclear && !index.declares(&now.source.inside) => {
                Ok(self.retired())
            }
            _ => Ok(None),
        }
    }

    /// A bundle that was rewritten as it moved still has its name, kind and purpose, in a folder that is new.
    fn rewritten_copies<'i>(
        &self,
        index: &'i Index,
        installed: &ResolvedSource,
    ) -> Vec<&'i IndexEntry> {
        let identity = self.record.identity();
        let own = released_description(self.session, self.record);
        let mut copies = Vec::from_iter(index.all_of_kind(&identity.bundle_slug, identity.kind));
        copies.retain(|entry| {
            let before = installed.with_inside(entry.folder().to_owned());
            entry.path.is_some()
                && !entry.is_byproduct()
                && is_alike(&own, entry.description.as_deref())
                && self.session.sources.tree_id(&before).is_none()
        });
        let best = copies.iter().map(|entry| entry.precedence()).min();
        copies.retain(|entry| Some(entry.precedence()) == best);
        copies
    }

    fn of_entry(&self, request: &BundleRequest, key: &str) -> Result<Option<BundleFate>> {
        let (session, origin) = (self.session, self.record.origin());
        // The file itself may be gone, and its plugin still be offered.
        let listing = index_at(session, &request.origin.address).ok();
        match listing.as_deref() {
            Some(index) if index.listed(key).is_ok() => return Ok(None),
            Some(Index {
                outage: Some(outage),
                ..
            }) => return Err(outage.clone()),
            Some(index) if index.has_withdrawn(key) || self.is_noted_as_retired() => {
                return Ok(self.retired());
            }
            _ => {}
        }
        let is_project = origin.pins().is_some();
        let root = marketplace_root(&self.now.source).filter(|_| !is_project);
        let location = origin.location().map(Source::parse).transpose()?;
        let entries = || listing.iter().flat_map(|index| index.entries());
        let lists_others = entries().any(|it| it.listed_in.is_some());
        // An entry that has lost its name may be this one.
        let may_list_it = entries().any(|it| it.is_nameless);
        // A site has no history, so its index is all that it can say.
        if location.as_ref().is_some_and(Source::is_skill_of_site) {
            return Ok(self.retired().filter(|_| lists_others && !may_list_it));
        }
        let top = root.as_ref().unwrap_or(&self.now.source);
        let folder = location.and_then(|it| it.path_in(top));
        let trace = match folder.as_ref().and_then(|folder| top.join(folder)) {
            Some(there) => session.sources.trace(&session.sources.resolve(&there)?)?,
            None => FolderTrace::Unclear,
        };
        if may_list_it && trace == FolderTrace::Unclear {
            return Ok(None);
        }
        if let (Some(root), Some(folder)) = (&root, &folder) {
            let folder = match &trace {
                FolderTrace::MovedTo(moved) => moved.path_in(root).unwrap_or(folder.clone()),
                _ => folder.clone(),
            };
            let whole = session.index(&BundleRequest::address_of(root))?;
            if let Some(entry) = self.successor(&whole, &folder) {
                let mut renamed = BundleRequest::of_entry(entry, None)?;
                if let (Some(new), Some(old)) = (&mut renamed.origin.entry, &origin.entry) {
                    new.as_shipped = old.as_shipped;
                }
                return Ok(Some(BundleFate::Moved(renamed.into())));
            }
        }
        let is_in_history = match (self.now.commit(), &origin.revision) {
            _ if trace == FolderTrace::Removed => true,
            // A branch that was set back has not removed what came later.
            (Some(head), Some(installed)) if folder.is_some() => {
                session
                    .sources
                    .descends(&self.now, head.as_str(), installed)?
            }
            (head, _) => head.is_some(),
        };
        Ok(self.retired().filter(|_| lists_others && is_in_history))
    }

    /// The bundle that a collection now offers from the folder that an entry had.
    fn successor<'i>(&self, whole: &'i Index, folder: &str) -> Option<&'i IndexEntry> {
        let mut there = whole
            .own_entries()
            .filter(|it| it.path.as_deref() == Some(folder));
        // Plugins that have nothing to do with each other may share the root.
        let is_shared =
            folder.is_empty() && whole.entries().filter(|it| it.listed_in.is_some()).count() > 1;
        there.find(|entry| !is_shared || entry.slug == self.record.identity().bundle_slug)
    }
}

/// A request for the last release of a bundle whose repository has removed its folder.
pub fn last_release(session: &Session<'_>, request: &BundleRequest) -> Option<BundleRequest> {
    let source = Source::parse(&request.origin.address).ok()?;
    if request.origin.entry.is_some() || source.inside.is_empty() {
        return None;
    }
    let now = session.sources.resolve(&source).ok()?;
    Some(BundleRequest {
        last_release: Some(session.sources.last_release(&now).ok()??),
        ..request.clone()
    })
}

/// The folder from which a repository has last removed a skill of this name.
pub(super) fn removed_skill(
    session: &Session<'_>,
    collection: &Source,
    name: &str,
) -> Option<BundleRequest> {
    if !collection.is_repository() {
        return None;
    }
    let now = session.sources.resolve(collection).ok()?;
    let removed = session.sources.removed_files(&now).ok()?;
    let folders = removed
        .iter()
        .filter_map(|path| path.strip_suffix("/SKILL.md"));
    let named = folders.filter(|folder| folder.rsplit('/').next() == Some(name));
    let inside =
        named.filter(|folder| std::path::Path::new(folder).starts_with(&collection.inside));
    // Its translations and the author's own copies may have gone with it.
    let folder = inside.min_by_key(|it| (it.starts_with('.'), it.starts_with("docs/")))?;
    Some(BundleRequest::of_source(
        &collection.with_inside(folder.to_owned()),
    ))
}
