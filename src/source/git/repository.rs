//! A local repository: fetches only what is asked of it, and gives files as they are stored, so no
//! attribute, filter or hook has a say.

use std::cell::Cell;
use std::collections::{BTreeSet, HashMap};
use std::io::{self, BufRead, Read};
use std::path::Path;

use super::command::{GitCommand, GitError};
use super::failure::FailureCause;
use super::remote::{GitRemote, GitState, KnownHistories};
use super::tree::{CommitTree, TreeItem, TreeLayout};
use crate::error::{Error, IoContext, Result};
use crate::process::locked;
use crate::source::address::Source;
use crate::source::context::FetchContext;
use crate::source::left_out::{LFS_POINTER, POINTER_NOTE, SUBMODULE_NOTE};
use crate::source::reference::CommitId;
use crate::source::unpack::{LONGEST_NAME, Unpacker};

const NO_FILTER: &str = "--no-filter";
const BRANCHES_AND_TAGS: [&str; 2] = ["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"];
/// How many bytes of blobs are kept in memory from one read.
const MOST_LOADED: u64 = 256 << 20;

/// The content of blobs, by their ids.
pub type LoadedBlobs = HashMap<String, Vec<u8>>;

/// How far back a fetch goes.
#[derive(Clone, Copy, PartialEq)]
pub enum FetchDepth {
    Commit,
    History,
}

impl FetchDepth {
    fn flag(self) -> &'static str {
        match self {
            FetchDepth::Commit => "--depth=1",
            // git's own number for no limit. Unlike --unshallow, it suits a whole repository too.
            FetchDepth::History => "--depth=2147483647",
        }
    }
}

/// Whether files come along with commits.
#[derive(Clone, Copy, PartialEq)]
pub enum BlobFilter {
    All,
    /// Only those that [`Repository::fetch_blobs`] is asked for, if the server has filters.
    OnDemand,
}

pub struct Repository<'c> {
    pub context: FetchContext<'c>,
    pub(super) folder: &'c Path,
    /// None for the operator's own checkout, which is only read.
    remote: Option<(&'c Source, BlobFilter)>,
    state: Option<&'c GitState>,
    /// The last commit that was asked for, and with how much history.
    wanted: Option<(CommitId, FetchDepth)>,
    is_suspect: Cell<bool>,
}

impl<'c> Repository<'c> {
    /// The operator's checkout whose top is `folder`.
    pub fn checkout(context: FetchContext<'c>, folder: &'c Path) -> Self {
        Repository {
            context,
            folder,
            remote: None,
            state: None,
            wanted: None,
            is_suspect: Cell::new(false),
        }
    }

    /// A bare repository of ours for `source`, made if `folder` has none. `sample` is any of its
    /// commits, which tells the hash function.
    pub fn bare(
        remote: GitRemote<'c>,
        folder: &'c Path,
        blobs: BlobFilter,
        sample: &CommitId,
    ) -> Result<Self> {
        if !folder.join("HEAD").exists() {
            let format = format!("--object-format={}", sample.object_format());
            GitCommand::local(remote.context, folder)
                .args(["init", "--quiet", "--bare", "--template=", &format])
                .output()?;
        }
        Ok(Repository {
            remote: Some((remote.source, blobs)),
            state: Some(remote.state),
            ..Repository::checkout(remote.context, folder)
        })
    }

    /// The histories that this run has read, and what the keys of this repository start with. A checkout keeps none.
    pub(super) fn known_histories(&self) -> Option<(&KnownHistories, String)> {
        Some((&self.state?.histories, self.remote?.0.key()))
    }

    /// The folders that this run is going to read at the source's ref, if `folder` is among them.
    pub(super) fn announced_with(&self, folder: &str) -> BTreeSet<String> {
        let Some((state, (own, _))) = self.state.zip(self.remote) else {
            return BTreeSet::new();
        };
        let announced = locked(&state.announced);
        let beside = announced.iter().filter(|it| it.place == own.place);
        let mut folders: BTreeSet<String> = beside.map(|it| it.inside.clone()).collect();
        folders.remove("");
        if !folders.contains(folder) {
            folders.clear();
        }
        folders
    }

    /// Whether git has failed in a way that damage to this repository would explain.
    pub fn is_suspect(&self) -> bool {
        self.is_suspect.get()
    }

    fn error(&self, failure: GitError) -> Error {
        if failure.cause == FailureCause::Unknown {
            self.is_suspect.set(true);
        }
        failure.error
    }

    /// No remote is configured for these commands, so git fetches no missing blob behind our back.
    fn git(&self) -> GitCommand<'c> {
        let git = GitCommand::local(self.context, self.folder);
        match self.remote {
            Some(_) => git.args(["--git-dir=."]),
            None => git,
        }
    }

    /// What a command that only reads prints.
    pub fn read<'a>(&self, args: impl IntoIterator<Item = &'a str>) -> Result<String> {
        let output = self.git().args(args).text();
        output.map_err(|failure| self.error(failure))
    }

    /// Gives a line for each of `objects`: `ID TYPE SIZE`, or `NAME missing`.
    fn describe<'a>(&self, objects: impl IntoIterator<Item = &'a str>) -> Result<String> {
        let git = self.git().args(["cat-file", "--batch-check"]);
        git.input(objects)
            .text()
            .map_err(|failure| self.error(failure))
    }

    /// Runs one `git fetch`. `wants` are refspecs or object ids.
    fn fetch<'a>(
        &self,
        setting: Option<&str>,
        flags: &[&str],
        wants: impl IntoIterator<Item = &'a str>,
    ) -> Result<(), GitError> {
        let Some((source, blobs)) = self.remote else {
            return Ok(());
        };
        let mut git = GitCommand::remote(self.context, self.folder, source)
            .setting(&format!("remote.agent-source.url={}", source.location()));
        // Over plain-file HTTP, git would ask a promisor for each object that it is about to fetch,
        // by running this same fetch again, without end.
        if blobs == BlobFilter::OnDemand && !flags.contains(&NO_FILTER) {
            git = git
                .setting("remote.agent-source.promisor=true")
                .setting("remote.agent-source.partialclonefilter=blob:none");
        }
        if let Some(setting) = setting {
            git = git.setting(setting);
        }
        git.args(["--git-dir=.", "fetch", "--quiet", "--no-tags"])
            .args(flags.iter().copied())
            .args(["--no-write-fetch-head", "--stdin", "agent-source"])
            .input(wants)
            .output()
            .map(drop)
    }

    /// Makes sure that `commit` and its trees are here.
    pub fn fetch_commit(&mut self, commit: &CommitId, depth: FetchDepth) -> Result<()> {
        self.wanted = Some((commit.clone(), depth));
        let is_deep_enough = depth == FetchDepth::Commit || !self.folder.join("shallow").exists();
        if has_commit(self.folder, commit) && is_deep_enough {
            return Ok(());
        }
        let refspec = format!("+{commit}:{}", ref_of(commit));
        let mut fetched = self.fetch(None, &[depth.flag()], [refspec.as_str()]);
        // A server of plain files has no shallow history.
        if is_unsupported(&fetched) {
            fetched = self.fetch(None, &[NO_FILTER], [refspec.as_str()]);
        }
        // An old server hands out only what a ref leads to.
        if is_unsupported(&fetched) {
            self.fetch_branches_and_tags()?;
            let kept = self.read(["update-ref", &ref_of(commit), commit.as_str()]);
            return kept.map(drop).map_err(|_| self.no_such_commit(commit));
        }
        fetched.map_err(|failure| match failure.cause {
            FailureCause::NoSuchObject => self.no_such_commit(commit),
            _ => self.error(failure),
        })
    }

    /// Fetches the history of every branch and tag, and none of a forge's other refs.
    pub fn fetch_branches_and_tags(&self) -> Result<()> {
        let mut fetched = self.fetch(None, &[FetchDepth::History.flag()], BRANCHES_AND_TAGS);
        if is_unsupported(&fetched) {
            fetched = self.fetch(None, &[NO_FILTER], BRANCHES_AND_TAGS);
        }
        fetched.map_err(|failure| self.error(failure))
    }

    fn no_such_commit(&self, commit: &CommitId) -> Error {
        let url = self.remote.and_then(|(source, _)| source.url());
        let url = url.unwrap_or("the repository");
        Error::new(format!("{url} has no commit {commit}"))
            .with_hint("it may have been force-pushed away; name another ref")
    }

    /// Fetches those of `blobs` that are not here, in one call.
    pub fn fetch_blobs<'a>(&self, blobs: impl IntoIterator<Item = &'a str>) -> Result<()> {
        let blobs: BTreeSet<&str> = blobs.into_iter().collect();
        if blobs.is_empty() || !matches!(self.remote, Some((_, BlobFilter::OnDemand))) {
            return Ok(());
        }
        let report = self.describe(blobs)?;
        let missing: Vec<&str> = report
            .lines()
            .filter_map(|line| line.strip_suffix(" missing"))
            .collect();
        if missing.is_empty() {
            return Ok(());
        }
        // If we named the commits that we have, the server would think that we have their blobs.
        let claim_nothing = Some("fetch.negotiationAlgorithm=noop");
        let mut fetched = self.fetch(claim_nothing, &[], missing);
        // A server may have filters and still hand out no blob by its id.
        if is_unsupported(&fetched)
            && let Some((commit, depth)) = &self.wanted
        {
            let flags = [NO_FILTER, depth.flag()];
            fetched = self.fetch(claim_nothing, &flags, [commit.as_str()]);
            if is_unsupported(&fetched) {
                let flags = [NO_FILTER, FetchDepth::History.flag()];
                fetched = self.fetch(claim_nothing, &flags, BRANCHES_AND_TAGS);
            }
        }
        fetched.map_err(|failure| self.error(failure))
    }

    /// The files of `commit` at or below `paths`, or all of them if there are none.
    pub fn list(&self, commit: &CommitId, paths: &[&str]) -> Result<CommitTree> {
        let mut git = self.git();
        git = git.args(["ls-tree", "-r", "-z", "--full-tree", commit.as_str(), "--"]);
        if !paths.contains(&"") {
            git = git.args(paths.iter().copied());
        }
        let listing = git.output().map_err(|failure| self.error(failure))?;
        Ok(CommitTree::parse(&listing))
    }

    /// git's id for a folder of `commit`. That there is none is an answer, not a failure.
    pub fn tree_id(&self, commit: &CommitId, folder: &str) -> Result<Option<String>> {
        let answer = self.describe([format!("{commit}:{folder}").as_str()])?;
        match answer.split_whitespace().collect::<Vec<_>>().as_slice() {
            [id, "tree", _size] => Ok(Some((*id).to_owned())),
            _ => Ok(None),
        }
    }

    /// Like [`Repository::list`], and also reads where the links lead.
    pub fn list_with_links(&self, commit: &CommitId, paths: &[&str]) -> Result<CommitTree> {
        let CommitTree { items, mut links } = self.list(commit, paths)?;
        let blobs: Vec<(&str, &String)> = items
            .iter()
            .filter(|(_, item)| item.is_link())
            .filter_map(|(path, item)| Some((item.blob()?, path)))
            .collect();
        self.fetch_blobs(blobs.iter().map(|(blob, _)| *blob))?;
        self.read_blobs(&blobs, |path, _, content| {
            let bytes = read_start(content, LONGEST_NAME as u64)?;
            let destination = String::from_utf8_lossy(&bytes).into_owned();
            links.insert((*path).clone(), destination);
            Ok(())
        })?;
        Ok(CommitTree { items, links })
    }

    /// As much of `commit` as it takes to lay out `folders`.
    pub fn tree_for(&self, commit: &CommitId, folders: &[&str]) -> Result<CommitTree> {
        let tree = self.list_with_links(commit, folders)?;
        if folders.iter().all(|folder| tree.is_self_contained(folder)) {
            return Ok(tree);
        }
        self.list_with_links(commit, &[])
    }

    /// Writes the files of `layout`, whose blobs must be here.
    pub fn export(
        &self,
        layout: &TreeLayout,
        loaded: &LoadedBlobs,
        unpacker: &mut Unpacker<'_>,
    ) -> Result<()> {
        let mut files = Vec::new();
        for (path, item) in &layout.0 {
            match item {
                TreeItem::File { kind, blob } => files.push((blob.as_str(), (path, *kind))),
                TreeItem::Submodule => unpacker.note(path, SUBMODULE_NOTE),
                TreeItem::Misnamed => {
                    let message = format!("the name of its file `{path}` is not UTF-8");
                    return Err(Error::new(message).with_hint("ask its author to rename it"));
                }
            }
        }
        self.context.config.limits.check_size(files.len(), 0)?;
        self.read_loaded(loaded, &files, |(path, kind), size, content| {
            // An error here comes again when the unpacker reads.
            if content
                .fill_buf()
                .is_ok_and(|start| start.starts_with(LFS_POINTER))
            {
                unpacker.note(path, POINTER_NOTE);
            }
            unpacker.add(path, *kind, size, content)
        })
    }

    /// Fetches `blobs`, and reads as many as fit in memory with one process.
    pub fn load_blobs<'a>(&self, blobs: impl IntoIterator<Item = &'a str>) -> Result<LoadedBlobs> {
        let blobs: BTreeSet<&str> = blobs.into_iter().collect();
        self.fetch_blobs(blobs.iter().copied())?;
        let blobs = Vec::from_iter(blobs.into_iter().map(|blob| (blob, blob)));
        let (mut loaded, mut room) = (LoadedBlobs::new(), MOST_LOADED);
        self.read_blobs(&blobs, |blob, size, content| {
            if size <= room {
                room -= size;
                loaded.insert((*blob).to_owned(), read_start(content, size)?);
            }
            Ok(())
        })?;
        Ok(loaded)
    }

    /// Like [`Repository::read_blobs`], with no process if `loaded` has them all.
    pub fn read_loaded<T>(
        &self,
        loaded: &LoadedBlobs,
        blobs: &[(&str, T)],
        mut each: impl FnMut(&T, u64, &mut dyn BufRead) -> Result<()>,
    ) -> Result<()> {
        if !blobs.iter().all(|(id, _)| loaded.contains_key(*id)) {
            return self.read_blobs(blobs, each);
        }
        blobs.iter().try_for_each(|(id, label)| {
            let mut content = loaded[*id].as_slice();
            each(label, content.len() as u64, &mut content)
        })
    }

    /// Passes each blob's label, size and content to `each`, from one process.
    pub fn read_blobs<T>(
        &self,
        blobs: &[(&str, T)],
        mut each: impl FnMut(&T, u64, &mut dyn BufRead) -> Result<()>,
    ) -> Result<()> {
        if blobs.is_empty() {
            return Ok(());
        }
        let mut git = self.git().args(["cat-file", "--batch"]);
        git = git.input(blobs.iter().map(|(id, _)| *id));
        let mut outcome = Ok(());
        let finished = git.stream(&mut |stream| {
            outcome = blobs.iter().try_for_each(|(id, label)| {
                let size = self.read_header(stream, id)?;
                let mut content = stream.by_ref().take(size);
                each(label, size, &mut content)?;
                // A line feed follows each blob.
                let unread = content.limit() + 1;
                let skipped = io::copy(&mut stream.by_ref().take(unread), &mut io::sink());
                skipped.at("read from", self.folder).map(drop)
            });
        });
        outcome.and(finished.map_err(|failure| self.error(failure)))
    }

    /// Reads `ID blob SIZE`, and gives the size.
    fn read_header(&self, stream: &mut impl BufRead, id: &str) -> Result<u64> {
        let mut header = String::new();
        stream.read_line(&mut header).at("read from", self.folder)?;
        let last_word = header.trim_end().rsplit(' ').next().unwrap_or_default();
        last_word.parse().map_err(|_| {
            self.is_suspect.set(true);
            Error::unreachable(format!("git did not deliver the object {id}"))
        })
    }
}

/// The ref that keeps a commit. git writes it last, so it also marks a fetch as complete.
fn ref_of(commit: &CommitId) -> String {
    format!("refs/fetched/{commit}")
}

/// Whether an earlier fetch brought `commit` to our repository in `folder`.
pub fn has_commit(folder: &Path, commit: &CommitId) -> bool {
    folder.join(ref_of(commit)).is_file()
}

/// The first `most` bytes of a blob.
pub fn read_start(content: &mut dyn BufRead, most: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    match content.take(most).read_to_end(&mut bytes) {
        Ok(_) => Ok(bytes),
        Err(cause) => Err(Error::unreachable(format!("git broke off: {cause}"))),
    }
}

fn is_unsupported(fetched: &Result<(), GitError>) -> bool {
    matches!(fetched, Err(failure) if failure.cause == FailureCause::Unsupported)
}
