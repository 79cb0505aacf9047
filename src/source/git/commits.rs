//! Lists what the author said of a bundle's changes.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

use super::repository::Repository;
use crate::error::{Error, Result};
use crate::source::reference::CommitId;

/// A commit of a bundle's source. All but its id are whatever its author wrote.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct SourceCommit {
    pub commit: String,
    pub date: String,
    pub author: String,
    pub subject: String,
    /// The rest of its message.
    pub body: String,
}

/// The commits that `to` has and `from` lacks, and that touch one of `folders`, newest first.
pub fn between(
    repository: &Repository<'_>,
    from: &CommitId,
    to: &CommitId,
    folders: [&str; 2],
) -> Result<Vec<SourceCommit>> {
    let ancestors = repository.read(["rev-list", to.as_str(), "--"])?;
    if !ancestors.lines().any(|commit| commit == from.as_str()) {
        let error = Error::not_found(format!(
            "the installed commit {from} is not in the history of {to}"
        ));
        return Err(
            error.with_hint("its author has rewritten the history, or it is another branch")
        );
    }
    let range = format!("{from}..{to}");
    let format = "--format=%H%x00%cs%x00%an%x00%s%x00%b";
    // With `-z` a NUL ends each commit too, and no message can hold one.
    let flags = [
        "log",
        "-z",
        "--no-notes",
        "--encoding=UTF-8",
        format,
        &range,
        "--",
    ];
    // The bundle also changes with the submodule that it lies in, and with what its links lead to.
    let tree = repository.list_with_links(to, &[])?;
    let real = tree.follow(folders[1]).unwrap_or(folders[1].to_owned());
    let links = tree.under(&real).filter(|(_, _, item)| item.is_link());
    let mut paths = BTreeSet::from_iter(links.filter_map(|(path, ..)| tree.follow(path)));
    paths.extend(folders.map(str::to_owned));
    paths.insert(real.clone());
    let paths = paths.iter().map(|path| match tree.submodule_around(path) {
        _ if path.is_empty() => ".",
        submodule => submodule.unwrap_or(path),
    });
    let log = repository.read(flags.into_iter().chain(paths))?;
    let fields = Vec::from_iter(log.split('\0').map(|field| field.trim().to_owned()));
    let commits = fields.as_chunks().0.iter().cloned();
    let commits = commits.map(|[commit, date, author, subject, body]| SourceCommit {
        commit,
        date,
        author,
        subject,
        body,
    });
    Ok(commits.collect())
}
