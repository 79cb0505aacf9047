//! From another installer's record to what an adoption needs: the bundle to follow, and the base.

use super::located::LocatedSource;
use super::moves;
use super::request::BundleRequest;
use super::session::Session;
use crate::bundle::BundleKind;
use crate::catalog::registry::EntryRank;
use crate::catalog::registry::installers::{self, RecordedBase, Upstream, content_hash};
use crate::error::{Error, ErrorKind, Result};
use crate::source::{GitRef, ResolvedSource, Source};
use crate::store::{Homes, Installer, Record};
use crate::tree::Slug;
use crate::wording::PROGRAM;

/// The bundle that a copy named `name` is to follow.
pub fn request(session: &Session<'_>, name: &str, upstream: &Upstream) -> Result<BundleRequest> {
    // In a project, the installer's record came with the clone.
    if session.store.homes.project().is_none() {
        session.sources.credentials.trust(upstream.source());
    }
    match upstream {
        Upstream::Bundle(source) => at_or_moved(session, name, source),
        Upstream::OnSite { site, name } => {
            let index = session.sources.index_of_site(site)?;
            Ok(BundleRequest::indexed(&index, name, None))
        }
        Upstream::InCollection {
            collection,
            name,
            kind,
        } => find(session, collection, name, *kind).or_else(|error| {
            let removed = (*kind == BundleKind::Skill)
                .then(|| moves::removed_skill(session, collection, name));
            removed.flatten().ok_or(error)
        }),
        Upstream::Listed { marketplace, name } => Ok(as_shipped(marketplace, name)),
        Upstream::ListedBelow {
            repository,
            files,
            name,
        } => {
            let files = Vec::from_iter(files.iter().filter_map(
                |file| match repository.local_path() {
                    Some(folder) => Some(Source::path(folder.join(file))),
                    None => repository.join(file),
                },
            ));
            let lists_it = |file: &&Source| {
                let index = session.index(&BundleRequest::address_of(file));
                index.is_ok_and(|index| index.listed(name).is_ok())
            };
            // If none does, reading the first says why.
            let file = files.iter().find(lists_it).or(files.first());
            Ok(as_shipped(file.unwrap_or(repository), name))
        }
    }
}

/// The tool reads the marketplace itself, so its copy has no manifest from there.
fn as_shipped(marketplace: &Source, name: &str) -> BundleRequest {
    let mut request = BundleRequest::indexed(marketplace, name, None);
    if let Some(entry) = &mut request.origin.entry {
        entry.as_shipped = true;
    }
    request
}

/// A record has the folder that a skill was in, and its repository may have moved or removed it since.
fn at_or_moved(session: &Session<'_>, name: &str, source: &Source) -> Result<BundleRequest> {
    let resolved = session.sources.resolve(source)?;
    let recorded = BundleRequest::of_source(source);
    match session.sources.checkout(&resolved) {
        Err(gone) if gone.kind == ErrorKind::NotFound && resolved.commit().is_some() => {
            find(session, &source.root(), name, BundleKind::Skill)
                .or_else(|_| moves::last_release(session, &recorded).ok_or(gone))
        }
        _ => Ok(recorded),
    }
}

/// The bundle that an installer has copied under this name, which is the bundle's own or that of its folder.
fn find(
    session: &Session<'_>,
    collection: &Source,
    name: &str,
    kind: BundleKind,
) -> Result<BundleRequest> {
    let address = BundleRequest::address_of(collection);
    let index = match kind.is_one_file() {
        true => session.index_with_files(&address)?,
        false => session.index(&address)?,
    };
    // APM respells `Deep_Dir` and `deepDir` as `deep-dir`.
    let letters = |text: &str| {
        text.to_lowercase()
            .replace(|it: char| !it.is_alphanumeric(), "")
    };
    let of_kind = || {
        index
            .entries()
            .chain(index.named_by_path())
            .filter(|it| it.kind == Some(kind) && !it.is_byproduct())
    };
    let entry = index
        .find_of_kind(&Slug::new(name)?, kind)
        .filter(|it| !it.is_byproduct())
        .or_else(|| {
            of_kind().find(|it| it.folder().rsplit('/').next().map(letters) == Some(letters(name)))
        })
        // A package that is one skill is deployed under the package's name.
        .or_else(|| of_kind().find(|it| it.reach == EntryRank::Root));
    BundleRequest::of_entry(entry.ok_or_else(|| index.lacks(name))?, None)
}

/// The very release that a record names, if its source still has it.
pub fn base(
    session: &Session<'_>,
    name: &str,
    kind: BundleKind,
    request: &BundleRequest,
    recorded: &RecordedBase,
    copy: &std::path::Path,
) -> Option<BundleRequest> {
    let sources = &session.sources;
    let source = LocatedSource::of(session, request).ok()?.source;
    let found = match recorded {
        RecordedBase::Package(folder) => {
            return find(session, &Source::path(folder), name, kind).ok();
        }
        RecordedBase::Commit(id) | RecordedBase::ReleaseTag(id) => {
            in_repository(&source)?.with_ref(GitRef::parse(id)?)
        }
        RecordedBase::Published { digest, url } => {
            let found = sources.find_published(&source, digest, url.as_deref(), copy);
            // A project's other clones could not fetch a base that only this cache has.
            found.filter(|it| it.is_remote() || session.store.homes.project().is_none())?
        }
        RecordedBase::Tree(id) => {
            let newest = sources.resolve(&in_repository(&source)?).ok()?;
            at_its_commit(sources.find_tree(&newest, id).ok()??)?
        }
        RecordedBase::ContentHash(hash) if has_hash(session, &source, hash) => source,
        RecordedBase::ContentHash(hash) => {
            let newest = sources.resolve(&in_repository(&source)?).ok()?;
            let found = sources.find_content(&newest, &|files| content_hash(files) == *hash);
            at_its_commit(found.ok()??)?
        }
    };
    sources.checkout(&sources.resolve(&found).ok()?).ok()?;
    Some(BundleRequest::of_source(&found))
}

/// The address that names a resolved commit, and not the branch that it was found on.
fn at_its_commit(resolved: ResolvedSource) -> Option<Source> {
    let commit = GitRef::Commit(resolved.commit()?.clone());
    Some(resolved.source.with_ref(commit))
}

/// Whether a source that may have no history is still what it was. A repository is searched instead.
fn has_hash(session: &Session<'_>, source: &Source, hash: &str) -> bool {
    let Some(Ok(snapshot)) = source
        .local_path()
        .map(|path| session.sources.read_directory(&path))
    else {
        return false;
    };
    let mut files = Vec::new();
    let regular = snapshot.listing.filtered(|_, state| !state.is_link());
    for path in regular.paths() {
        match snapshot.load(path) {
            Ok(Some(bytes)) => files.push((path, bytes)),
            _ => return false,
        }
    }
    let files = files.iter().map(|(path, bytes)| (*path, bytes.as_slice()));
    content_hash(files.collect()) == hash
}

/// A source as a git address; for a directory, that of the checkout around it.
fn in_repository(source: &Source) -> Option<Source> {
    let Some(folder) = source.local_path() else {
        return Some(source.clone());
    };
    let folder = Homes::resolved(&folder);
    let top = folder
        .ancestors()
        .find(|above| above.join(".git").exists())?;
    let url = url::Url::from_file_path(top).ok()?;
    let inside = folder.strip_prefix(top).ok()?.to_str()?;
    Some(
        Source::parse(&format!("git+{url}"))
            .ok()?
            .with_inside(inside.to_owned()),
    )
}

/// The agent in the folder that Claude Code or Codex loads now, if it has moved on from the one in `record`.
pub fn in_new_folder(session: &Session<'_>, record: &Record) -> Result<Option<Record>> {
    let root = record.live(&session.store.homes);
    let moved_to = |folder| {
        let mut moved = record.clone();
        moved.placement.directory = Some(folder);
        moved
    };
    if record.placement.installer == Some(Installer::Codex) {
        let loaded = root.parent().filter(|it| {
            it.ancestors()
                .nth(2)
                .is_some_and(|it| it.ends_with("plugins/cache"))
        });
        return Ok(loaded
            .and_then(installers::loaded_by_codex)
            .filter(|it| *it != root)
            .map(moved_to));
    }
    let Some(plugin) = installers::plugin_folders(&root)? else {
        return Ok(None);
    };
    let others = session
        .placed()?
        .iter()
        .filter(|(slug, _)| *slug != record.slug);
    let others = Vec::from_iter(others.map(|(_, place)| Homes::resolved(place)));
    let Some(folder) = plugin.successor(&others) else {
        if plugin.is_loaded() {
            return Ok(None);
        }
        let error = Error::new(format!(
            "Claude Code no longer loads the plugin from {}",
            root.display()
        ));
        let slug = &record.slug;
        return Err(error.with_hint(format!(
            "`{PROGRAM} diff {slug} --local` shows your edits, and `{PROGRAM} uninstall {slug} --keep-files` stops tracking it"
        )));
    };
    Ok(Some(moved_to(folder)))
}
