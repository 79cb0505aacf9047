//! The places where `adopt --all` looks for copies: other installers' records, and the runtimes of `--for`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::base::BaseChoice;
use super::copy::CopyEvidence;
use super::taken::TakenNames;
use crate::bundle;
use crate::catalog::registry::installers::{
    self, Installer, InstallerCopy, SearchFolders, Upstream,
};
use crate::catalog::{BundleRequest, InstallCandidate, Session, fetch, installer, lookup};
use crate::config::RuntimeName;
use crate::error::{ErrorKind, IoContext, Result};
use crate::runtime;
use crate::store::Homes;
use crate::tree::Slug;
use crate::wording::listed;

/// Something that a finder takes for a copy.
pub(super) struct PossibleCopy {
    pub name: String,
    pub installer: Option<Installer>,
    /// Its directory, unless a runtime holds it.
    pub folder: Option<PathBuf>,
    /// Where it runs, if not in all the runtimes that `--for` names.
    pub runtimes: Option<Vec<RuntimeName>>,
    /// The bundle that it is a copy of, or `None` if no registered one fits.
    pub source: Result<Option<CopySource>>,
}

pub(super) struct CopySource {
    pub slug: Option<Slug>,
    pub request: BundleRequest,
    pub base: BaseChoice,
    pub evidence: CopyEvidence,
}

impl CopySource {
    fn by_name(slug: Option<Slug>, request: BundleRequest) -> CopySource {
        CopySource {
            slug,
            request,
            base: BaseChoice::Search,
            evidence: CopyEvidence::NameOnly,
        }
    }
}

/// Where other installers' records are looked for.
pub fn search_folders(session: &Session<'_>) -> Result<SearchFolders> {
    let holds_home =
        |project| std::env::home_dir().is_some_and(|it| Homes::resolved(&it).starts_with(project));
    Ok(match session.store.homes.project() {
        // A repository of dotfiles may be the user's home directory.
        Some(project) if holds_home(project) => SearchFolders::of_user(project),
        Some(project) => SearchFolders::of_project(project),
        None => SearchFolders::of_user(
            &std::env::current_dir().at("find", Path::new("the working directory"))?,
        ),
    })
}

/// The copies that other installers have recorded.
pub(super) fn recorded(session: &Session<'_>, taken: &mut TakenNames) -> Result<Vec<PossibleCopy>> {
    let mut found = installers::find(&search_folders(session)?, &session.store.config.limits);
    let mut left_alone: BTreeMap<String, Vec<String>> = BTreeMap::new();
    found.retain(|it| {
        let why = match (&it.copy, session.store.homes.project()) {
            (Err(error), _) if error.kind == ErrorKind::NotFound && was_ours(session, &it.name) => {
                return false;
            }
            (Err(why), _) if it.is_nothing_to_adopt() => why.to_string(),
            (_, Some(_)) if it.installer.is_tool() => {
                "a tool's own copy is no part of a project, and --global adopts it".to_owned()
            }
            (Ok(copy), _) => return taken.take_folder(&copy.folder),
            (Err(_), _) => return true,
        };
        left_alone.entry(why).or_default().push(it.name.clone());
        false
    });
    for (why, names) in left_alone {
        session.warn(format!("left alone: {}; {why}", listed(&names)));
    }
    for copy in found.iter().flat_map(|it| &it.copy) {
        if let Upstream::Bundle(source) = &copy.upstream {
            session.sources.announce(source);
        }
    }
    let copies = found.into_iter().map(|it| PossibleCopy {
        folder: it.copy.as_ref().ok().map(|copy| copy.folder.clone()),
        source: it
            .copy
            .and_then(|copy| recorded_source(session, &it.name, it.installer, &copy, taken))
            .map(Some),
        name: it.name,
        installer: Some(it.installer),
        runtimes: None,
    });
    Ok(copies.collect())
}

/// Whether an agent has had this name. Its installer's record outlasts our uninstalling or moving it.
fn was_ours(session: &Session<'_>, name: &str) -> bool {
    let history = Slug::new(name).and_then(|slug| session.store.ledger.history(&slug));
    history.is_ok_and(|entries| !entries.is_empty())
}

fn recorded_source(
    session: &Session<'_>,
    name: &str,
    installer: Installer,
    copy: &InstallerCopy,
    taken: &mut TakenNames,
) -> Result<CopySource> {
    session.progress.working_on(name);
    let request = installer::request(session, name, &copy.upstream)?;
    if !matches!(copy.upstream, Upstream::Bundle(_)) {
        fetch::announce(session, &request, None);
    }
    let slug = taken.take_slug(name, &copy.folder)?;
    let evidence = match installer.names_folders() {
        true => CopyEvidence::Stated,
        false => CopyEvidence::NameOnly,
    };
    let base = match &copy.base {
        Some(base) => BaseChoice::Recorded(name.to_owned(), base.clone()),
        None => BaseChoice::Search,
    };
    Ok(CopySource {
        slug: Some(slug),
        request,
        base,
        evidence,
    })
}

/// What these runtimes have of the registered bundles.
pub(super) fn in_runtimes(
    session: &Session<'_>,
    names: &[RuntimeName],
    taken: &mut TakenNames,
) -> Result<Vec<PossibleCopy>> {
    let mut copies = Vec::new();
    // Each real folder, with the runtimes that hold it or link to it. No other gets a link.
    let mut folders: BTreeMap<PathBuf, Vec<RuntimeName>> = BTreeMap::new();
    for name in &runtime::usual_names(session.store, names) {
        let runtime = runtime::named(session.store, name)?;
        for path in runtime.folders().iter().flat_map(|it| copies_in(it)) {
            folders.entry(path).or_default().push(name.clone());
        }
        // A runtime behind pull and push cannot list its agents, so it is asked for that of each bundle.
        if runtime.as_holder().is_some() {
            for candidate in lookup::not_installed(session)? {
                let source = |request| Some(CopySource::by_name(None, request));
                copies.push(PossibleCopy {
                    name: candidate.name,
                    installer: None,
                    folder: None,
                    runtimes: None,
                    source: candidate.request.map(source),
                });
            }
        }
    }
    folders.retain(|path, _| taken.take_folder(path));
    if folders.is_empty() {
        return Ok(copies);
    }
    let candidates = lookup::all_bundles(session)?;
    for (path, runtimes) in folders {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let source = source_of(session, &path, &candidates).and_then(|request| {
            let Some(request) = request else {
                return Ok(None);
            };
            fetch::announce(session, &request, None);
            let slug = taken.take_slug(&name, &path)?;
            Ok(Some(CopySource::by_name(Some(slug), request)))
        });
        copies.push(PossibleCopy {
            name: name.into_owned(),
            installer: None,
            folder: Some(path),
            runtimes: Some(runtimes),
            source,
        });
    }
    Ok(copies)
}

/// The real folders that a runtime's folder holds or links to, in order.
fn copies_in(folder: &Path) -> Vec<PathBuf> {
    let folders = runtime::paths::visible_entries(folder).filter(|it| it.is_dir());
    let mut copies = Vec::from_iter(folders.map(|it| Homes::resolved(&it)));
    copies.sort();
    copies
}

/// The registered bundle that has the name of a copy.
fn source_of(
    session: &Session<'_>,
    path: &Path,
    candidates: &[InstallCandidate],
) -> Result<Option<BundleRequest>> {
    let limits = &session.store.config.limits;
    let Some(copy) = bundle::BundleCandidate::new(path, limits).identify()? else {
        return Ok(None);
    };
    if copy.kind.traits().may_hold_skills
        && let Some(request) = lookup::registered_like(session, &copy)?
    {
        return Ok(Some(request));
    }
    if let Some(named) = candidates
        .iter()
        .find(|candidate| candidate.name == copy.bundle_slug.as_str())
    {
        return named.request.clone().map(Some);
    }
    // AWARE's index lists some agents under another name than their manifests have.
    for candidate in candidates {
        if let Ok(request) = &candidate.request
            && request.origin.entry.is_some()
            && copy.kind == bundle::BundleKind::Aware
            && let Ok(fetched) = fetch::bundle(session, request)
            && fetched
                .identity
                .is_some_and(|shipped| shipped.bundle_slug == copy.bundle_slug)
        {
            return Ok(Some(request.clone()));
        }
    }
    Ok(None)
}
