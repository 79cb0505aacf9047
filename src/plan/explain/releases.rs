//! Finds the other releases that live may have come from.

use std::collections::BTreeMap;

use super::habits::is_left_out;
use crate::bundle::{ADDED_MANIFESTS, BundleKind, Snapshot};
use crate::catalog::{Session, Target};
use crate::error::Result;
use crate::merge::ContentLoader;
use crate::plan::{Comparison, base};
use crate::source::Source;
use crate::store::project::{LOCK_FILE, LockText, portable_path};
use crate::store::{Operation, Record};
use crate::tree::{FileKind, FileState, Listing, Side};
use crate::{bundle, platform};

/// How many upgrades back the ledger is searched.
const MOST_EARLIER: usize = 5;

/// A release in the history of an agent's source.
pub(super) struct ClosestRelease {
    pub release: Target,
    pub commit: String,
    /// When it was committed, in seconds since the Unix epoch.
    pub committed: i64,
    /// Whether it came after the installed one.
    pub is_later: bool,
}

/// The release of a git source that is most like live, unless that is the installed one. It is looked for only when
/// the source has moved on, since no later one can be there otherwise.
pub(super) fn closest(
    session: &Session<'_>,
    comparison: &Comparison,
) -> Result<Option<ClosestRelease>> {
    let Comparison {
        record,
        target,
        root,
        ..
    } = comparison;
    let (old, new) = (record.origin(), &target.provenance.origin);
    let (Some(installed_commit), Some(head)) = (&old.revision, &new.revision) else {
        return Ok(None);
    };
    if !old.is_same_source(new)
        || head == installed_commit
        || record.reconciled.adopted_from.is_some()
    {
        return Ok(None);
    }
    let head = target.provenance.source.at(head)?;
    if head.commit().is_none() {
        return Ok(None);
    }
    let Some(closest) = session.sources.find_base(&head, &comparison.place())? else {
        return Ok(None);
    };
    let snapshot = session.sources.read_directory(&closest.path)?;
    let snapshot = session
        .sources
        .named_for(record.identity(), &head.source, snapshot)?;
    let installed = comparison.installed();
    // A marketplace's entry may select some of a folder's files, and give them a manifest.
    let is_taken = |path: &str, _| {
        let is_left_out = record
            .placement
            .installer
            .is_some_and(|it| is_left_out(it, path));
        installed.has(path)
            || (target.listing.has(path) && !is_left_out)
            || root.join(path).exists()
    };
    let is_added = |path: &str| {
        record.identity().manifest_path() == Some(path)
            || (record.identity().kind == BundleKind::Plugin && ADDED_MANIFESTS.contains(&path))
    };
    let files = installed.files().iter();
    let manifest = files.filter(|(path, _)| is_added(path) && !snapshot.listing.has(path));
    let made = BTreeMap::from_iter(manifest.map(|(path, state)| (path.clone(), Some(*state))));
    let listing = snapshot.listing.filtered(is_taken).with(&made);
    if listing.id() == record.reconciled.release {
        return Ok(None);
    }
    let mut release = Target::stored(record, listing.clone(), listing.id());
    let mut files = Snapshot {
        listing,
        ..snapshot
    };
    // The commit lacks those manifests, so the release is read from a copy that has them.
    if !made.is_empty() {
        let contents = comparison.contents(&session.store.ledger);
        let load = |path: &str, state: &FileState| {
            let is_made = made.contains_key(path);
            is_made.then(|| contents.load(Side::Installed, path, state))
        };
        files = session.sources.completed(&head.source, files, load)?;
    }
    release.root = Some(files.root);
    release.provenance.origin.revision = Some(closest.commit.clone());
    release.provenance.source = head.source.with_inside(closest.inside);
    Ok(Some(ClosestRelease {
        is_later: session
            .sources
            .descends(&head, &closest.commit, installed_commit)?,
        commit: closest.commit,
        committed: closest.committed,
        release,
    }))
}

/// The releases that the agent has had before, and that live could be. The ledger and git can tell.
pub(super) fn earlier(session: &Session<'_>, comparison: &Comparison) -> Result<Vec<Target>> {
    let (ledger, record) = (&session.store.ledger, &comparison.record);
    let history = ledger.history(&record.slug)?.into_iter();
    let upgrades = history.filter(|entry| entry.operation == Operation::Upgrade && !entry.undone);
    let mut past = Vec::from_iter(upgrades.filter_map(|entry| entry.before).take(MOST_EARLIER));
    past.extend(before_lock_moved(session, comparison));
    // A file that the agent was before it got another name is a neighbour now.
    past.retain(|it| it.identity().file == record.identity().file);

    let mut releases = Vec::new();
    for record in past {
        let mut release = Target::release(ledger, &record)?;
        if let Some(location) = record.origin().location() {
            release.provenance.source = Source::parse(location)?;
        }
        if could_be(comparison, &release.listing) {
            releases.push(release);
        }
    }
    Ok(releases)
}

/// Whether live differs from installed in each file that `release` has otherwise, and there is one.
fn could_be(comparison: &Comparison, release: &Listing) -> bool {
    let installed = comparison.installed();
    let differing = release.filtered(|path, state| {
        installed
            .get(path)
            .is_some_and(|it| it.digest != state.digest)
    });
    let is_edited = |path: &str| comparison.live.files.get(path) != installed.get(path);
    let has_removed_file = || {
        release
            .paths()
            .any(|path| !installed.has(path) && comparison.root.join(path).exists())
    };
    (!differing.files().is_empty() || has_removed_file()) && differing.paths().all(is_edited)
}

/// The agent before a commit moved the lock, if the agent's files did not move with it or have gone back.
fn before_lock_moved(session: &Session<'_>, comparison: &Comparison) -> Option<Record> {
    let (project, record) = (session.store.records.as_project()?, &comparison.record);
    let git = session.sources.project_git(project.root());
    let folder = portable_path(project.root(), &comparison.place())?;
    let moved = git.commit_that_brought(LOCK_FILE, &record.reconciled.release.to_string())?;
    let before = format!("{moved}^");
    let lock = LockText::parse(
        git.text_at(&before, LOCK_FILE)?.as_bytes(),
        &LockText::default(),
    );
    let block = lock.ok()?.agent(&record.slug)?.clone();
    let ends = [moved.as_str(), "HEAD"];
    if !ends
        .iter()
        .any(|end| git.has_kept_files(&folder, &before, end))
    {
        return None;
    }
    let earlier = base::of_other_block(session, project, &record.slug, &block);
    let earlier = earlier.inspect_err(|error| tracing::debug!("no earlier release: {error}"));
    earlier.ok()
}

/// The text that the release most like a noted file has for it. A note that was taken on an old answer of the remote
/// may hold a later release's text, which is nobody's override.
pub fn closest_text(
    session: &Session<'_>,
    target: &Target,
    path: &str,
    noted: &[u8],
) -> Option<Vec<u8>> {
    let head = target
        .provenance
        .source
        .at(target.provenance.origin.revision.as_ref()?)
        .ok()?;
    head.commit()?;
    let copy = platform::private_temporary_folder(&std::env::temp_dir()).ok()?;
    bundle::write_copy(&copy.path().join(path), FileKind::Plain, noted).ok()?;
    let (sources, identity) = (&session.sources, &target.identity);
    let closest = sources
        .find_base(&head, &identity.place_in(copy.path()))
        .ok()??;
    let file = match identity.file {
        Some(_) => closest.path,
        None => closest.path.join(path),
    };
    bundle::read_if_file(&file, session.store.config.limits.parsed_bytes).ok()?
}
