//! Fetches the files that Git LFS pointers stand for, by the batch API. git-lfs need not be installed.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::json;

use super::address::Source;
use super::credentials::{Credential, origin};
use super::git::GitCommand;
use super::http::{FileRequest, LoginNeeded, authorization, check_sha256};
use super::left_out::LfsPointer;
use super::reference::CommitId;
use super::sources::Sources;
use crate::error::{Error, IoContext, Result};
use crate::process::in_parallel;
use crate::tree::FileKind;

/// The name of the one file in an object's cache entry.
pub const OBJECT: &str = "object";
const MEDIA_TYPE: &str = "application/vnd.git-lfs+json";
/// As many as git-lfs asks for, and downloads, at a time.
const BATCH: usize = 100;
const DOWNLOADS: usize = 8;
const MOST_ANSWER_BYTES: u64 = 16 << 20;

type Headers = Vec<(String, String)>;

/// Where a repository keeps its objects.
enum LfsStore {
    Server(String),
    Repository(PathBuf),
}

#[derive(Deserialize)]
struct BatchAnswer {
    objects: Vec<OfferedObject>,
}

#[derive(Deserialize)]
struct OfferedObject {
    oid: String,
    actions: Option<BTreeMap<String, ObjectAddress>>,
    error: Option<ObjectFault>,
}

#[derive(Deserialize)]
struct ObjectAddress {
    href: String,
    header: Option<BTreeMap<String, String>>,
}

#[derive(Deserialize)]
struct ObjectFault {
    message: String,
}

impl LfsPointer {
    /// The cache entry of its file.
    pub fn entry(&self) -> String {
        format!("archives/lfs-{}-{}", self.oid, self.size)
    }
}

impl Sources<'_> {
    /// Brings the files of `pointers` into the cache. Returns why, for each that could not be had.
    pub(super) fn fetch_lfs(
        &self,
        source: &Source,
        commit: &CommitId,
        pointers: BTreeSet<&LfsPointer>,
    ) -> BTreeMap<LfsPointer, Error> {
        let is_missing = |it: &&LfsPointer| !matches!(self.cache.has_sound(&it.entry()), Ok(true));
        let missing = Vec::from_iter(pointers.into_iter().filter(is_missing));
        let mut faults = BTreeMap::new();
        if missing.is_empty() {
            return faults;
        }
        let store = self.lfs_store(source, commit);
        for batch in missing.chunks(BATCH) {
            let offers = match &store {
                Ok(LfsStore::Server(url)) => self.ask_lfs_server(source, url, batch),
                _ => Ok(Vec::new()),
            };
            let fetched = in_parallel(batch, DOWNLOADS, |pointer| {
                let file = match store.as_ref().map_err(Error::clone)? {
                    LfsStore::Repository(top) => local_object(top, pointer)?,
                    LfsStore::Server(_) => self.download_object(
                        source,
                        offers.as_ref().map_err(Error::clone)?,
                        pointer,
                    )?,
                };
                self.config
                    .limits
                    .check_size(0, file.metadata().map_or(0, |it| it.len()))?;
                check_sha256(&file, &pointer.oid)?;
                let root = source.root();
                self.cache
                    .build(&pointer.entry(), &root, &pointer.oid, |unpacker, _| {
                        unpacker.add(OBJECT, FileKind::Plain, pointer.size, &mut &file)
                    })
            });
            let results = batch.iter().zip(fetched);
            faults.extend(
                results.filter_map(|(&pointer, result)| Some((pointer.clone(), result.err()?))),
            );
        }
        faults
    }

    /// As for git-lfs, the operator's `insteadOf` rules apply. Only they lead a remote repository to this machine.
    fn lfs_store(&self, source: &Source, commit: &CommitId) -> Result<LfsStore> {
        let named = self.git(source).lfs_url(commit)?;
        if let Some(url) = named.as_ref().filter(|url| origin(url).is_some()) {
            return Ok(LfsStore::Server(url.trim_end_matches('/').to_owned()));
        }
        let repository = match &named {
            Some(url) if url.starts_with('/') => format!("file://{url}"),
            Some(url) => url.clone(),
            None => {
                let git = GitCommand::local(self.context(), Path::new("/"));
                let url = git.args([
                    "ls-remote",
                    "--get-url",
                    "--",
                    source.url().unwrap_or_default(),
                ]);
                url.text()?.trim().to_owned()
            }
        };
        let path = repository.strip_prefix("file://").unwrap_or(&repository);
        if path.starts_with('/') && named.is_some() && source.is_remote() {
            return Err(Error::new(format!(
                "a remote repository may not name the local {path} in .lfsconfig"
            )));
        } else if path.starts_with('/') {
            return Ok(LfsStore::Repository(path.into()));
        }
        let url = Source::parse(&format!("git+{repository}"))?
            .web_url()
            .unwrap_or_default();
        let url = url.trim_end_matches('/').trim_end_matches(".git");
        Ok(LfsStore::Server(format!("{url}.git/info/lfs")))
    }

    /// Asks where the objects are. A login that the server needed is added for those that it holds itself.
    fn ask_lfs_server(
        &self,
        source: &Source,
        server: &str,
        pointers: &[&LfsPointer],
    ) -> Result<Vec<OfferedObject>> {
        let url = format!("{server}/objects/batch");
        let body = json!({"operation": "download", "transfers": ["basic"], "objects": pointers})
            .to_string();
        let header = |(user, password)| {
            (
                "authorization".to_owned(),
                authorization(Credential::Login { user, password }),
            )
        };
        let ask = |login: &Option<(String, String)>| {
            let mut headers: Headers = ["accept", "content-type"]
                .map(|name| (name.to_owned(), MEDIA_TYPE.to_owned()))
                .into();
            headers.extend(login.clone());
            let request = FileRequest {
                url: &url,
                headers: &headers,
                body: Some(body.as_bytes()),
                most_bytes: MOST_ANSWER_BYTES,
            };
            self.download_file(source, request)
        };
        let mut login = self
            .credentials
            .for_request(source, &url)
            .map(|it| header(it.into_login()));
        let answer = match ask(&login) {
            Err(refusal) if login.is_none() && refusal.is_caused_by::<LoginNeeded>() => {
                login = Some(header(
                    self.ask_credential_helpers(source, server).ok_or(refusal)?,
                ));
                ask(&login)?
            }
            answer => answer?,
        };
        let mut answer: BatchAnswer = serde_json::from_reader(BufReader::new(answer))
            .map_err(|cause| Error::unreachable(format!("{url} is no Git LFS server: {cause}")))?;
        let addresses = answer
            .objects
            .iter_mut()
            .filter_map(|it| it.actions.as_mut()?.get_mut("download"));
        for address in addresses.filter(|it| origin(&it.href) == origin(server)) {
            let headers = address.header.get_or_insert_default();
            if !headers
                .keys()
                .any(|name| name.eq_ignore_ascii_case("authorization"))
            {
                headers.extend(login.clone());
            }
        }
        Ok(answer.objects)
    }

    /// The user and password that git has for the origin of `url`.
    fn ask_credential_helpers(&self, source: &Source, url: &str) -> Option<(String, String)> {
        let is_own = source.url().and_then(origin) == origin(url);
        let url = if is_own {
            source.location()
        } else {
            url::Url::parse(url).ok()?.into()
        };
        let git = GitCommand::local(self.context(), Path::new("/")).args(["credential", "fill"]);
        let git = git.input([format!("url={url}").as_str()]);
        let answer = git.within(self.config.network.timeout.0).text().ok()?;
        let field = |start| {
            answer
                .lines()
                .find_map(|line| line.strip_prefix(start))
                .map(str::to_owned)
        };
        field("username=").zip(field("password="))
    }

    fn download_object(
        &self,
        source: &Source,
        offers: &[OfferedObject],
        pointer: &LfsPointer,
    ) -> Result<File> {
        let offer = offers.iter().find(|it| it.oid == pointer.oid);
        let address = offer.and_then(|it| it.actions.as_ref()?.get("download"));
        let Some(ObjectAddress { href, header }) = address.filter(|it| origin(&it.href).is_some())
        else {
            let said = offer
                .and_then(|it| it.error.as_ref())
                .map_or("no address on the web", |it| &it.message);
            return Err(Error::new(
                self.credentials
                    .scrub(&format!("its server does not give it: {said}")),
            ));
        };
        let headers: Headers = header.clone().into_iter().flatten().collect();
        let request = FileRequest {
            headers: &headers,
            most_bytes: pointer.size,
            ..FileRequest::get(href)
        };
        self.download_file(source, request)
    }
}

fn local_object(repository: &Path, LfsPointer { oid, .. }: &LfsPointer) -> Result<File> {
    let inside = format!("lfs/objects/{}/{}/{oid}", &oid[..2], &oid[2..4]);
    let places = [
        repository.join(".git").join(&inside),
        repository.join(&inside),
    ];
    let Some(path) = places.iter().find(|path| path.is_file()) else {
        return Err(Error::new(format!(
            "{} does not have it",
            repository.display()
        )));
    };
    crate::platform::open_file(path).at("open", path)
}
