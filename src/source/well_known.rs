//! Fetches the skills that a site's well-known index lists.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::address::{Source, SourcePlace, without_query};
use super::archive::archive_top;
use super::cache::ANSWERS;
use super::http::{FileRequest, check_sha256};
use super::resolved::{Freshness, archive_entry};
use super::skill_index::{PublishedFiles, SkillIndex};
use super::sources::Sources;
use crate::bundle::{SKILL_MANIFEST, open_file, read_if_file};
use crate::document::DecodedText;
use crate::error::{Error, IoContext, Result};
use crate::merge::derived::sha256;
use crate::store::{durable, now};
use crate::tree::{BundlePath, Digest, FileKind, FileState, Listing};

const ESCAPED_IN_PATH: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'.')
    .remove(b'-')
    .remove(b'_');

impl Sources<'_> {
    /// The index that a download is, if `source` names something inside it.
    pub(super) fn skill_index_around(
        &self,
        source: &Source,
        download: Digest,
    ) -> Option<SkillIndex> {
        let entry = archive_entry(download);
        let name = archive_top(&self.cache.files(&entry)).filter(|_| source.is_skill_of_site())?;
        let bytes = read_if_file(
            &self.cache.files(&entry).join(name),
            self.config.limits.parsed_bytes,
        )
        .ok()??;
        let json = serde_json::from_str(&DecodedText::decode(&bytes)?.body).ok()?;
        SkillIndex::parse(&json, &source.root())?.ok()
    }

    /// Brings the skill that `source` names into the cache. `freshness` is that of its index.
    pub(super) fn fetch_listed_skill(
        &self,
        source: &Source,
        index: &SkillIndex,
        freshness: Freshness,
    ) -> Result<(Digest, Freshness)> {
        let (name, files) = index.files_of(source)?;
        let (url, sha256, is_archive) = match files {
            PublishedFiles::Listed(paths) => return self.fetch_file_by_file(source, name, paths),
            PublishedFiles::Artifact {
                url,
                sha256,
                is_archive,
            } => (url, sha256, *is_archive),
        };
        let revision = Digest::of(format!("{name} {sha256} {is_archive}"));
        // The login that the index was given with stays with the index.
        let artifact = Source::of(SourcePlace::Http(url.clone()));
        self.cache.build(
            &archive_entry(revision),
            source,
            &revision.to_string(),
            |unpacker, _| {
                if is_archive {
                    let entry = archive_entry(self.fetch_checked(&artifact, sha256)?);
                    let top = archive_top(&self.cache.files(&entry)).unwrap_or_default();
                    self.cache
                        .open(&entry, &top)
                        .map_err(|error| error.about(&artifact))?;
                    return self
                        .cache
                        .copy(&entry, &top, name, &BTreeSet::new(), unpacker);
                }
                let mut file = self.download_file(&artifact, FileRequest::get(url))?;
                check_sha256(&file, sha256).map_err(|error| error.about(&artifact))?;
                let size = file.metadata().map_or(0, |it| it.len());
                unpacker.add(
                    &format!("{name}/{SKILL_MANIFEST}"),
                    FileKind::Plain,
                    size,
                    &mut file,
                )
            },
        )?;
        Ok((revision, freshness))
    }

    /// This form has no digests, so only the files themselves tell whether the skill has changed.
    fn fetch_file_by_file(
        &self,
        source: &Source,
        name: &str,
        paths: &[BundlePath],
    ) -> Result<(Digest, Freshness)> {
        let key = format!("skill {name} of {} with {paths:?}", source.key());
        if let Some((at, revision)) = self.cache.scratch.load(ANSWERS, &key)
            && self.cache.has(&archive_entry(revision))
            && let Some(age) = self.network.trusted_age(&source.key(), at)
        {
            return Ok((revision, Freshness::Remembered(age)));
        }
        self.config
            .limits
            .check_size(paths.len(), 0)
            .map_err(|error| error.about(source))?;
        let revision = self.cache.in_workspace(&durable::unique_name(), |folder| {
            let (mut files, mut bytes) = (Vec::new(), 0);
            for (number, path) in paths.iter().enumerate() {
                let path = BundlePath::new(&format!("{name}/{path}"))?;
                let state =
                    self.download_listed(source, &path, &folder.join(number.to_string()))?;
                bytes += state.size;
                self.config
                    .limits
                    .check_size(0, bytes)
                    .map_err(|error| error.about(source))?;
                files.push((path, state));
            }
            let revision = Listing::from_iter(files.clone()).id();
            self.cache.build(
                &archive_entry(revision),
                source,
                &revision.to_string(),
                |unpacker, _| {
                    files
                        .iter()
                        .enumerate()
                        .try_for_each(|(number, (path, state))| {
                            let mut content = open_file(&folder.join(number.to_string()), state)?;
                            unpacker.add(path, state.kind, state.size, &mut content)
                        })
                },
            )?;
            Ok(revision)
        })?;
        self.cache.scratch.save(ANSWERS, &key, &(now(), revision));
        Ok((revision, Freshness::Current))
    }

    /// Saves the file at `path` beside the index as `copy`.
    fn download_listed(&self, index: &Source, path: &str, copy: &Path) -> Result<FileState> {
        let key = index.key();
        let (beside, _) = without_query(&key).rsplit_once('/').unwrap_or_default();
        let url = format!("{beside}/{}", utf8_percent_encode(path, ESCAPED_IN_PATH));
        let mut file = self.download_file(index, FileRequest::get(&url))?;
        let (mut start, mut hasher) = (Vec::new(), blake3::Hasher::new());
        let mut save = || -> io::Result<u64> {
            (&file).take(1024).read_to_end(&mut start)?;
            hasher.update(&start).update_reader(&file)?;
            file.rewind()?;
            io::copy(&mut file, &mut File::create(copy)?)
        };
        let size = save().at("write", copy)?;
        if is_error_page(path, &String::from_utf8_lossy(&start)) {
            let error =
                Error::unreachable(format!("{url} answers with a web page or an error message"));
            return Err(error.with_hint("the site may be half deployed; try again later"));
        }
        Ok(FileState {
            digest: hasher.finalize().into(),
            size,
            kind: FileKind::Plain,
        })
    }

    /// The release of `skill` for which `npx skills` has recorded `digest`. An index has no history, so that can only be
    /// the present one, a `copy` that has no edits, or an archive that is still at its `url`.
    pub fn find_published(
        &self,
        skill: &Source,
        digest: &str,
        url: Option<&str>,
        copy: &Path,
    ) -> Option<Source> {
        let digest = digest.strip_prefix("sha256:")?;
        let download = self.resolve(&skill.root()).ok()?;
        let index =
            self.skill_index_around(skill, Digest::try_from(download.revision_text()?).ok()?)?;
        let is_present = match index.files_of(skill).ok()?.1 {
            PublishedFiles::Artifact { sha256, .. } => sha256 == digest,
            PublishedFiles::Listed(_) => {
                let present = self.checkout(&self.resolve(skill).ok()?).ok()?;
                self.has_recorded_digest(&present.path, digest)
            }
        };
        if is_present {
            return Some(skill.clone());
        }
        let entry = if self.has_recorded_digest(copy, digest) {
            let files = self.read_directory(copy).ok()?;
            let open = |path: &str, state: &FileState| open_file(&files.root.join(path), state);
            self.store_derived("", skill, &files.listing, open).ok()?
        } else {
            let archive = Source::parse(url?).ok().filter(Source::is_remote)?;
            archive_entry(self.fetch_checked(&archive, digest).ok()?)
        };
        let top = archive_top(&self.cache.files(&entry)).unwrap_or_default();
        self.cache.open(&entry, &top).ok().map(Source::path)
    }

    /// The digest is that of a lone SKILL.md, or of each path and content.
    fn has_recorded_digest(&self, folder: &Path, digest: &str) -> bool {
        let Ok(files) = self.read_directory(folder) else {
            return false;
        };
        let content = |path| files.load(path).ok().flatten().unwrap_or_default();
        let parts = files
            .listing
            .paths()
            .map(|path| [path.as_bytes(), b"\0", &content(path), b"\0"].concat());
        let is_alone = files.listing.files().len() == 1;
        (is_alone && sha256(&content(SKILL_MANIFEST)) == digest)
            || sha256(&Vec::from_iter(parts).concat()) == digest
    }
}

/// Whether a download that starts like this is what a site answers, with status 200, for a file that it lacks.
fn is_error_page(path: &str, start: &str) -> bool {
    let start = start.trim_start_matches('\u{feff}').trim_start();
    // An index may list only skills that have front matter.
    if path
        .split_once('/')
        .is_some_and(|(_, it)| it == SKILL_MANIFEST)
    {
        return !start.starts_with("---");
    }
    let mut markup = start;
    while let Some((_, rest)) = markup
        .split_once("-->")
        .filter(|_| markup.starts_with("<!--"))
    {
        markup = rest.trim_start();
    }
    let markup = markup.to_ascii_lowercase();
    (markup.starts_with("<!doctype html") || markup.starts_with("<html")) && !path.contains(".htm")
}
