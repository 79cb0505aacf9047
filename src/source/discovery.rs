//! Finds out what a URL is that does not show it: an archive, a site with an index of skills, or a repository.

use super::address::{Source, SourcePlace, has_archive_ending, without_query};
use super::archive::NoArchive;
use super::cache::ANSWERS;
use super::pasted;
use super::skill_index::FOLDERS;
use super::sources::Sources;
use crate::bundle::SKILL_MANIFEST;
use crate::document::FileFormat;
use crate::error::{Error, ErrorKind, Result};

impl Sources<'_> {
    /// The source that a URL from the operator or an installer's record stands for. The address of the result shows
    /// its kind, so an agent that records it never needs this search again.
    pub fn discover(&self, source: Source) -> Result<Source> {
        let SourcePlace::Http(url) = &source.place else {
            return Ok(source);
        };
        let path = url::Url::parse(url)
            .map(|it| it.path().to_owned())
            .unwrap_or_default();
        if has_archive_ending(path.as_ref()) || path.ends_with(".json") {
            return Ok(source);
        }
        if let Some((index, rest)) = source.in_well_known_folder() {
            let name = rest.strip_suffix(SKILL_MANIFEST).unwrap_or(rest);
            return Ok(index.join(&pasted::decoded(name)).unwrap_or(index));
        }
        let is_document = FileFormat::of(&path).is_some() && !path.contains("/blob/");
        if is_document || self.last_resolved(&source).is_some() {
            return Ok(source);
        }
        let Err(error) = self.resolve(&source) else {
            return Ok(source);
        };
        let key = format!("found at {source}");
        let with_login = |address: &str| {
            let found = Source::parse(address).ok()?.join(&source.inside)?;
            Some(Source {
                login: source.login.clone(),
                ..found
            })
        };
        if error.kind == ErrorKind::Unreachable && !error.is_caused_by::<NoArchive>() {
            let earlier: Option<String> = self.cache.scratch.load(ANSWERS, &key);
            return Ok(earlier.and_then(|it| with_login(&it)).unwrap_or(source));
        }
        let mut broken_index = None;
        for address in candidates(url) {
            let Some(found) = with_login(&address) else {
                continue;
            };
            match self.probe(&found) {
                Ok(()) => {
                    self.cache.scratch.save(ANSWERS, &key, &address);
                    return Ok(found);
                }
                Err(fault) if fault.kind == ErrorKind::Unreachable && !found.is_repository() => {
                    broken_index.get_or_insert(format!(" ({fault})"));
                }
                Err(_) => {}
            }
        }
        let broken_index = broken_index.unwrap_or_default();
        let hint = format!(
            "check the address. A private one needs --token-env, or `network.tokens` in config.yaml; \
             git+{url} shows what git says"
        );
        Err(error
            .leaving(&format!(
                "no index of skills{broken_index} and no git repository answers there either"
            ))
            .with_hint(hint))
    }

    /// The index of the site at a URL, or of the well-known folder that the URL is in.
    pub fn index_of_site(&self, site: &Source) -> Result<Source> {
        let index = match site.in_well_known_folder() {
            Some((index, _)) => index,
            None => self.discover(site.clone())?,
        };
        if matches!(index.place, SourcePlace::Http(_)) {
            return Ok(index);
        }
        Err(Error::not_found(format!("{site} has no index of skills")))
    }

    fn probe(&self, source: &Source) -> Result<()> {
        if !source.is_repository() {
            return self.resolve(&source.root()).map(drop);
        }
        match self.git(source).list_refs()?.tips().next() {
            Some(_) => Ok(()),
            None => Err(Error::not_found("it has no refs")),
        }
    }
}

/// What may be meant by `url`, all on its own origin.
fn candidates(url: &str) -> Vec<String> {
    let url = without_query(url).trim_end_matches('/');
    let mut addresses = Vec::from(FOLDERS.map(|folder| format!("{url}{folder}/index.json")));
    let (origin, path) = url.split_at(
        url.match_indices('/')
            .nth(2)
            .map_or(url.len(), |(at, _)| at),
    );
    // A company's own GitHub or Gitea has the pages that the public ones have.
    let pages = ["github.com", "codeberg.org"].map(|like| pasted::page(like, path));
    for page in pages.into_iter().flatten() {
        addresses.push(format!(
            "git+{origin}{}#subdirectory={}",
            page.repository, page.inside
        ));
    }
    if !path.is_empty() && addresses.len() == FOLDERS.len() {
        addresses.push(format!("git+{url}"));
    }
    addresses.dedup();
    addresses
}
