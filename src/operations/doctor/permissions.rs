//! The folders that an upgrade would have to write in, and that this user cannot.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::problem::Problem;
use crate::catalog::Session;
use crate::platform::check_writable;
use crate::store::Record;
use crate::wording::{PROGRAM, shell_word};

/// One problem for the home and one for each agent: a run as root spoils many folders alike.
pub(super) fn problems(session: &Session<'_>, records: &[Record]) -> Vec<Problem> {
    let mut problems = Vec::from_iter(unwritable("the home", home_paths(session, records)));
    let agents = session.store.homes.agents();
    // The problem of the home then stands for the agents in it.
    let is_all_refused = check_writable(&agents).is_err();
    for record in records {
        if is_all_refused && record.live(&session.store.homes).starts_with(&agents) {
            continue;
        }
        let owner = format!("`{}`", record.slug);
        problems.extend(unwritable(&owner, live_folders(session, record)));
    }
    problems
}

fn home_paths(session: &Session<'_>, records: &[Record]) -> BTreeSet<PathBuf> {
    let homes = &session.store.homes;
    let mut paths = BTreeSet::from([homes.agents(), homes.modules(), homes.cache.clone()]);
    paths.extend(
        records
            .iter()
            .map(|record| homes.modules().join(&record.slug)),
    );
    // The cache's own folders and both sets of locks, but not the entries, which never change.
    let cache = walkdir::WalkDir::new(homes.cache_root()).max_depth(1);
    let cache_locks = walkdir::WalkDir::new(homes.cache_root().join("locks"));
    for walk in [walkdir::WalkDir::new(homes.state()), cache, cache_locks] {
        paths.extend(walk.into_iter().flatten().map(walkdir::DirEntry::into_path));
    }
    paths
}

/// The live directory, and each folder in it that holds a file of the bundle.
fn live_folders(session: &Session<'_>, record: &Record) -> BTreeSet<PathBuf> {
    let root = record.root(&session.store.homes);
    let mut folders = BTreeSet::from([root.clone()]);
    // A listing that the ledger has lost is another check's finding.
    if let Ok(listing) = session.store.ledger.listing(record.reconciled.installed) {
        let parents: BTreeSet<&Path> = listing
            .paths()
            .filter_map(|path| Path::new(path).parent())
            .collect();
        folders.extend(parents.into_iter().map(|parent| root.join(parent)));
    }
    folders
}

fn unwritable(owner: &str, paths: BTreeSet<PathBuf>) -> Option<Problem> {
    let mut refused = paths
        .into_iter()
        .filter_map(|path| match check_writable(&path) {
            Err(cause) if is_refusal(&cause) => Some((path, cause)),
            _ => None,
        });
    let (path, cause) = refused.next()?;
    let others = match refused.count() {
        0 => String::new(),
        count => format!(" (and {count} more)"),
    };
    let what = format!(
        "{}{others} of {owner} cannot be written: {cause}",
        path.display()
    );
    let remedy = if cause.kind() == std::io::ErrorKind::ReadOnlyFilesystem {
        "checks work as it is; to upgrade, mount it for writing".to_owned()
    } else {
        let path = shell_word(&path.to_string_lossy());
        format!(
            "run `{PROGRAM}` as the user that owns it, or correct its owner and mode: ls -ld {path}"
        )
    };
    Some(Problem::new(what, remedy))
}

fn is_refusal(cause: &std::io::Error) -> bool {
    use std::io::ErrorKind::{PermissionDenied, ReadOnlyFilesystem};
    matches!(cause.kind(), PermissionDenied | ReadOnlyFilesystem)
}
