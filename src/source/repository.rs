//! Copies a commit's files out of a repository, as they are stored: no attribute, filter or hook has a say.

use std::io::{self, BufRead, Read};
use std::path::Path;

use super::unpack::Unpacker;
use super::{Source, Sources};
use crate::error::{Error, ErrorKind, IoContext, Result};
use crate::tree::FileKind;

const LFS_POINTER: &[u8] = b"version https://git-lfs.github.com/spec/";

pub(super) fn kind_of_mode(mode: &str) -> Option<FileKind> {
    match mode {
        "100755" => Some(FileKind::Executable),
        "120000" => Some(FileKind::Link),
        _ => mode.starts_with("100").then_some(FileKind::Plain),
    }
}

impl Sources<'_> {
    pub(super) fn fetch_commit(&self, source: &Source, url: &str, commit: &str) -> Result<()> {
        self.check_online(url)?;
        // Only HTTP can tell a stalled fetch from a long one. Otherwise a silent host would hold us for the time that
        // a whole download may take, so it must first answer a short question.
        if source.is_remote() && super::credentials::origin(url).is_none() {
            self.fresh_refs(source, url)?;
        }
        let _turn = self.turns.take();
        self.cache.build(
            &source.entry(commit),
            &source.with_inside(String::new()),
            |unpacker, workspace| {
                self.fetch_into(workspace, url, commit, Some("--depth=1"))?;
                self.export(workspace, commit, "", unpacker)
                    .map_err(|error| error.about(url))
            },
        )
    }

    /// Makes `folder` a bare repository that has `commit`.
    pub(super) fn fetch_into(
        &self,
        folder: &Path,
        url: &str,
        commit: &str,
        depth: Option<&str>,
    ) -> Result<()> {
        let format = if commit.len() == 64 {
            "--object-format=sha256"
        } else {
            "--object-format=sha1"
        };
        self.git(folder, None)
            .args(["init", "--quiet", "--bare", "--template=", format])
            .output()?;
        let fetch = |depth: Option<&str>, what: &str| {
            let arguments = ["--git-dir=.", "fetch", "--quiet", "--no-tags"]
                .into_iter()
                .chain(depth)
                .chain(["--", url, what]);
            self.git(folder, Some(url)).args(arguments)
        };
        // Some servers hand out neither single commits nor shallow histories.
        if !fetch(depth, commit).succeeds()? {
            fetch(None, "+refs/*:refs/all/*").output()?;
        }
        Ok(())
    }

    /// Unpacks the files below `prefix`, which is empty or ends in `/`, of a commit in `repository`.
    pub(super) fn export(
        &self,
        repository: &Path,
        commit: &str,
        prefix: &str,
        unpacker: &mut Unpacker<'_>,
    ) -> Result<()> {
        let tree = format!("{commit}:{prefix}");
        let listing = self
            .in_repository(repository)
            .args(["ls-tree", "-r", "-z", "--full-tree", &tree])
            .output()
            .map_err(|error| {
                if error.kind != ErrorKind::Unreachable {
                    error
                } else {
                    Error::new(format!("it has no commit {commit}"))
                        .with_hint("it may have been force-pushed away; name another ref")
                }
            })?;
        let mut files = Vec::new();
        for record in listing
            .split(|byte| *byte == 0)
            .filter(|record| !record.is_empty())
        {
            let record = std::str::from_utf8(record)
                .map_err(|_| Error::new("a file's name is not UTF-8"))?;
            let (facts, path) = record.split_once('\t').unwrap_or_default();
            match (
                facts.split(' ').next().and_then(kind_of_mode),
                facts.rsplit(' ').next(),
            ) {
                (Some(kind), Some(id)) => files.push((id, (path, kind))),
                _ => unpacker.note(path, "is a submodule, which is not fetched"),
            }
        }
        self.config.limits.check_size(files.len(), 0)?;
        self.read_blobs(repository, &files, |(path, kind), size, content| {
            if content
                .fill_buf()
                .is_ok_and(|start| start.starts_with(LFS_POINTER))
            {
                unpacker.note(
                    path,
                    "is a Git LFS pointer; the file that it stands for is not fetched",
                );
            }
            unpacker.add(path, *kind, size, content)
        })
    }

    /// A command in a bare repository of ours, or in a checkout.
    pub(super) fn in_repository(&self, folder: &Path) -> super::git::Git<'_> {
        let is_bare = folder.starts_with(&self.cache.scratch.root);
        self.git(folder, None)
            .args(is_bare.then_some("--git-dir=."))
    }

    /// Passes each blob, with its size, to `each`, from one process.
    pub(super) fn read_blobs<T>(
        &self,
        repository: &Path,
        blobs: &[(&str, T)],
        mut each: impl FnMut(&T, u64, &mut dyn BufRead) -> Result<()>,
    ) -> Result<()> {
        let input: String = blobs.iter().flat_map(|(id, _)| [*id, "\n"]).collect();
        let mut outcome = Ok(());
        let finished = self
            .in_repository(repository)
            .args(["cat-file", "--batch"])
            .run(input.as_bytes(), &mut |stream| {
                outcome = blobs.iter().try_for_each(|(id, purpose)| {
                    let mut header = String::new();
                    stream.read_line(&mut header).at("read from", repository)?;
                    let size = header
                        .trim_end()
                        .rsplit(' ')
                        .next()
                        .and_then(|size| size.parse().ok());
                    let size: u64 = size.ok_or_else(|| {
                        Error::unreachable(format!("git did not deliver the object {id}"))
                    })?;
                    let mut content = stream.by_ref().take(size);
                    each(purpose, size, &mut content)?;
                    let unread = content.limit();
                    io::copy(&mut stream.by_ref().take(unread + 1), &mut io::sink())
                        .at("read from", repository)
                        .map(drop)
                });
            });
        outcome.and(finished)
    }
}
