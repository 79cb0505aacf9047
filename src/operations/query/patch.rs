//! `diff --local --format patch`: the operator's edits and own files, for the repository that the bundle comes from.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use super::local::OperatorChanges;
use super::log::installed_source;
use crate::bundle::read_if_file;
use crate::catalog::{SelectedAgent, Session};
use crate::document::{DecodedText, FinalNewline};
use crate::error::{Error, IoContext, Result};
use crate::merge::{Address, ContentLoader};
use crate::operations::running::retrying;
use crate::plan::Comparison;
use crate::platform::{self, FileStamp};
use crate::source::PatchedFile;
use crate::store::Record;
use crate::tree::{FileKind, Side};
use crate::wording::{PROGRAM, listed};

/// One patch for all the agents, of the files and folders in `only` if it names any.
///
/// A file that would give a secret away is left out, with a warning.
pub fn patch(session: &Session<'_>, agents: &[SelectedAgent], only: &[Address]) -> Result<Vec<u8>> {
    if let Some(field) = only.iter().find(|address| !address.is_file()) {
        let error = Error::usage(format!(
            "a patch has whole files, and {field} is a part of one"
        ));
        return Err(error.with_hint("name the file"));
    }
    let (mut files, mut publishers) = (Vec::new(), BTreeSet::new());
    for SelectedAgent { record, .. } in agents {
        let of_agent =
            retrying(|| of_agent(session, record, only)).map_err(|it| it.about(&record.slug))?;
        if !of_agent.is_empty() {
            publishers.insert(installed_source(record)?.publisher());
        }
        files.extend(of_agent);
    }
    let paths = HashSet::<_>::from_iter(files.iter().map(|file| &file.path));
    if publishers.len() > 1 || paths.len() < files.len() {
        let error = Error::usage(
            "no one patch fits these agents: they are from several repositories, or copies of one bundle",
        );
        return Err(error.with_hint(format!(
            "name one: {PROGRAM} diff SLUG --local --format patch"
        )));
    }
    session.sources.patch(&files)
}

fn of_agent(session: &Session<'_>, record: &Record, only: &[Address]) -> Result<Vec<PatchedFile>> {
    let found = OperatorChanges::of(session, record)?;
    let comparison = &found.comparison;
    let contents = comparison.contents(&session.store.ledger);
    let folder = session
        .sources
        .folder_in_repository(&installed_source(record)?)?;
    let edited = found.edits.iter().map(|it| it.address.file.as_str());
    let mut paths = BTreeSet::from_iter(edited.chain(found.own_files.iter().map(|it| it.as_str())));
    paths.retain(|path| {
        only.is_empty() || only.iter().any(|it| Path::new(path).starts_with(&it.file))
    });

    let (mut files, mut secret) = (Vec::new(), Vec::new());
    for path in paths {
        let before = comparison.installed().get(path);
        let before = before.map(|it| {
            contents
                .load(Side::Installed, path, &it)
                .map(|bytes| (it.kind, bytes))
        });
        let mut file = PatchedFile {
            path: [&folder, path].join("/").trim_start_matches('/').to_owned(),
            before: before.transpose()?,
            after: read_live(comparison, path)?,
        };
        keep_the_authors_line_ends(&mut file);
        match !session.settings.show_secrets && gives_secret(session, comparison, path, &file) {
            true => secret.push(path),
            false => files.push(file),
        }
    }
    if !secret.is_empty() {
        session.warn(format!(
            "{}: left out of the patch, as they hold a secret or only you may read them: {}. --show-secrets includes them",
            record.slug,
            listed(&secret)
        ));
    }
    Ok(files)
}

fn read_live(comparison: &Comparison, path: &str) -> Result<Option<(FileKind, Vec<u8>)>> {
    let place = comparison.root.join(path);
    if place.is_symlink() {
        let destination = platform::read_link(&place).at("read", &place)?;
        return Ok(Some((FileKind::Link, destination)));
    }
    let kind = match FileStamp::of(&place).is_ok_and(|stamp| stamp.is_executable()) {
        true => FileKind::Executable,
        false => FileKind::Plain,
    };
    let bytes = read_if_file(&place, comparison.options.limits.parsed_bytes)?;
    Ok(bytes.map(|bytes| (kind, bytes)))
}

/// An editor that saves other line ends or another encoding would otherwise have changed every line.
fn keep_the_authors_line_ends(file: &mut PatchedFile) {
    if let (Some((_, before)), Some((kind, after))) = (&file.before, &mut file.after)
        && *kind != FileKind::Link
        && let (Some(form), Some(text)) = (DecodedText::decode(before), DecodedText::decode(after))
    {
        *after = form.encode(&text.body, FinalNewline::AsBefore);
    }
}

/// Whether the file is a private one of the operator's, or masking would change a line that the operator wrote.
fn gives_secret(
    session: &Session<'_>,
    comparison: &Comparison,
    path: &str,
    file: &PatchedFile,
) -> bool {
    let Some((_, after)) = &file.after else {
        return false;
    };
    let stamp = FileStamp::of(&comparison.root.join(path));
    if file.before.is_none() && stamp.is_ok_and(|it| it.is_private()) {
        return true;
    }
    let Some(live) = DecodedText::decode(after) else {
        let rules = comparison.options.policy.for_file(path);
        return rules.has_secrets();
    };
    let shipped = file
        .before
        .as_ref()
        .and_then(|it| DecodedText::decode(&it.1));
    let masked = comparison.masked_file(session, path, &live.body);
    let shipped_lines = shipped.iter().flat_map(|text| text.body.lines());
    let shown = HashSet::<_>::from_iter(masked.lines().chain(shipped_lines));
    live.body.lines().any(|line| !shown.contains(line))
}
