//! `diff --local --format patch`: the operator's edits and own files, for the repository that the bundle comes from.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use super::local::OperatorChanges;
use super::log::installed_source;
use crate::bundle::read_if_file;
use crate::catalog::{SelectedAgent, Session};
use crate::document::{DecodedText, FileFormat, FinalNewline, split_front_matter};
use crate::error::{Error, IoContext, Result};
use crate::merge::text::{layout, with_live_at_clashes};
use crate::merge::{Address, Change, ContentLoader, is_env_file, merge_bytes};
use crate::operations::running::retrying;
use crate::plan::Comparison;
use crate::platform::{self, FileStamp};
use crate::redact::is_secret_file;
use crate::source::{BundleFiles, PatchedFile, RepositoryFile};
use crate::store::Record;
use crate::tree::{FileKind, Side, Sides};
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
    let edited = found.edits.iter().map(|it| it.address.file.as_str());
    let mut paths = BTreeSet::from_iter(edited.chain(found.own_files.iter().map(|it| it.as_str())));
    let covers = |named: &Address, path: &str| Path::new(path).starts_with(&named.file);
    paths.retain(|path| only.is_empty() || only.iter().any(|it| covers(it, path)));
    let is_edited = |named: &Address| paths.iter().any(|path| covers(named, path));
    if let Some(unedited) = only.iter().find(|it| !is_edited(it)) {
        return Err(Error::not_found(format!(
            "you have changed nothing at {unedited}"
        )));
    }
    // A bundle of one file is that file at its source, whatever the live one is called.
    let is_one_file = record.identity().file.is_some();
    let asked = Vec::from_iter(paths.iter().map(|path| if is_one_file { "" } else { path }));
    if asked.is_empty() {
        return Ok(Vec::new());
    }
    let (source, revision) = match &found.passed {
        Some(it) => (it.provenance.source.clone(), it.provenance.revision(it.id)),
        None => (installed_source(record)?, record.revision()),
    };
    let upstream = session.sources.in_repository(&source, &revision, &asked)?;

    let (mut files, mut secret, mut foreign) = (Vec::new(), Vec::new(), Vec::new());
    for (index, path) in paths.into_iter().enumerate() {
        let before = comparison.installed().get(path);
        let before = before.map(|it| {
            contents
                .load(Side::Installed, path, &it)
                .map(|bytes| (it.kind, bytes))
        });
        let mut file = PatchedFile {
            path: path.to_owned(),
            before: before.transpose()?,
            after: read_live(comparison, path)?,
        };
        if !session.settings.show_secrets && gives_secret(session, comparison, path, &file) {
            secret.push(path);
            continue;
        }
        match &upstream {
            BundleFiles::Unread(folder) if folder.is_empty() => {}
            BundleFiles::Unread(folder) => {
                file.path = [folder, asked[index]]
                    .join("/")
                    .trim_end_matches('/')
                    .to_owned()
            }
            BundleFiles::Read(found) => match &found[index] {
                Some(shipped) if carry_over(comparison, &mut file, shipped)? => {}
                _ => {
                    foreign.push(path);
                    continue;
                }
            },
        }
        keep_the_authors_form(&mut file);
        files.push(file);
    }
    for (paths, why) in [
        (
            secret,
            "they may hold a secret or only you may read them; --show-secrets includes them",
        ),
        (
            foreign,
            "the bundle's repository does not have them as files of its own, or has changed them past merging",
        ),
    ] {
        if !paths.is_empty() {
            session.warn(format!(
                "{}: left out of the patch: {}, since {why}",
                record.slug,
                listed(&paths)
            ));
        }
    }
    Ok(files)
}

/// Makes `file` a change to what the repository has, and says whether that can be done.
///
/// That need not be what was installed, which may have an installer's stamps or a marketplace's keys.
fn carry_over(
    comparison: &Comparison,
    file: &mut PatchedFile,
    shipped: &RepositoryFile,
) -> Result<bool> {
    // What was found for a shipped link is the file that it leads to.
    if file
        .before
        .as_ref()
        .is_some_and(|it| it.0 == FileKind::Link)
    {
        return Ok(false);
    }
    let Some(bytes) = &shipped.bytes else {
        file.path.clone_from(&shipped.path);
        return Ok(file.before.is_none());
    };
    if let (Some((_, installed)), Some((_, live))) = (&file.before, &mut file.after) {
        let sides = Sides {
            installed: &installed[..],
            live,
            target: bytes,
        };
        let merged = merge_bytes(&file.path, sides, &comparison.options)?;
        *live = merged.live;
        if merged.changes.iter().any(Change::is_conflict) {
            let Some(settled) = with_all_but_clashes(&merged.installed, live, bytes) else {
                return Ok(false);
            };
            *live = settled;
        }
    }
    let kind = file.before.as_ref().map_or(FileKind::Plain, |it| it.0);
    (file.path, file.before) = (shipped.path.clone(), Some((kind, bytes.clone())));
    Ok(true)
}

/// A conflict in code holds back the author's other changes to it too, which the patch would then undo.
fn with_all_but_clashes(installed: &[u8], live: &[u8], target: &[u8]) -> Option<Vec<u8>> {
    let live = DecodedText::decode(live)?;
    let body = with_live_at_clashes(Sides {
        installed: &DecodedText::decode(installed)?.body,
        live: &live.body,
        target: &DecodedText::decode(target)?.body,
    })?;
    Some(live.encode(&body, FinalNewline::AsBefore))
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

/// Other line ends, another encoding and what a formatter did to Markdown are no edits.
fn keep_the_authors_form(file: &mut PatchedFile) {
    if let (Some((_, before)), Some((kind, after))) = (&file.before, &mut file.after)
        && *kind != FileKind::Link
        && let (Some(form), Some(text)) = (DecodedText::decode(before), DecodedText::decode(after))
    {
        let mut text = text.body.into_owned();
        if FileFormat::of(&file.path) == Some(FileFormat::Markdown) {
            let (front, body) = split_front_matter(&text);
            let model = split_front_matter(&form.body).1;
            text = format!("{front}{}", layout::spelled_like(body, model, ""));
        }
        *after = form.encode(&text, FinalNewline::AsBefore);
    }
}

/// Whether the file is secret by its name or permissions, or masking would change a line that the operator wrote.
fn gives_secret(
    session: &Session<'_>,
    comparison: &Comparison,
    path: &str,
    file: &PatchedFile,
) -> bool {
    let Some((_, after)) = &file.after else {
        return false;
    };
    let (is_own, stamp) = (
        file.before.is_none(),
        FileStamp::of(&comparison.root.join(path)),
    );
    if is_secret_file(path, is_own) || (is_own && stamp.is_ok_and(|it| it.is_private())) {
        return true;
    }
    let is_marked = is_env_file(path) || comparison.options.policy.for_file(path).has_secrets();
    if is_marked && DecodedText::decode(after).is_none() {
        return true;
    }
    let (live, shipped) = (
        legible(after),
        file.before.as_ref().map(|it| legible(&it.1)),
    );
    let masked = comparison.masked_file(session, path, &live);
    let shipped_lines = shipped.iter().flat_map(|text| text.lines());
    let shown = HashSet::<_>::from_iter(masked.lines().chain(shipped_lines));
    live.lines().any(|line| !shown.contains(line))
}

/// A file's text, or else whatever a person could read in it.
fn legible(bytes: &[u8]) -> Cow<'_, str> {
    match DecodedText::decode(bytes) {
        Some(text) => text.body,
        None => String::from_utf8_lossy(bytes).replace('\0', "").into(),
    }
}
