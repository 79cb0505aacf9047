//! The lock on disk, as the threads of one run and other processes share it.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::check::{check_agent, check_inside};
use super::format::{LOCK_FILE, LockBlock};
use super::markers::MergeSide;
use super::text::LockText;
use crate::error::{Error, IoContext, Result};
use crate::platform::{self, FileAccess, FileStamp};
use crate::probe;
use crate::process::{SignalGuard, locked};
use crate::progress::NoProgress;
use crate::store::durable::{self, NewFile};
use crate::store::{FileLock, Homes};
use crate::tree::{FileKind, RESERVED_PREFIX, Slug};
use crate::wording::PROGRAM;

/// The size limit in bytes, which leaves room for some 50,000 agents.
pub const LARGEST_LOCK: u64 = 16 << 20;

/// A lock stops growing short of that, since git may add to it: CRLF line ends, or another branch's agents.
const LARGEST_WRITTEN: usize = 15 << 20;

/// One project's lock. It is read again only when it has changed.
pub struct LockFile {
    root: PathBuf,
    path: PathBuf,
    homes: Homes,
    /// Whether a lock with conflict markers is read as our side has it, while they are being settled.
    pub allows_markers: bool,
    last_read: Mutex<Option<CachedLock>>,
    /// Blocks that wait to be written, or with none to be removed. One write takes all that wait.
    waiting: Mutex<BTreeMap<Slug, Option<LockBlock>>>,
    writing: Mutex<()>,
    /// The bytes by which the commits that are under way will make the lock grow.
    reserved: Mutex<BTreeMap<Slug, usize>>,
}

struct CachedLock {
    stamp: FileStamp,
    bytes: Vec<u8>,
    text: Arc<LockText>,
}

impl LockFile {
    pub fn new(root: &Path, homes: &Homes) -> LockFile {
        LockFile {
            root: root.to_owned(),
            path: root.join(LOCK_FILE),
            homes: homes.clone(),
            allows_markers: false,
            last_read: Mutex::default(),
            waiting: Mutex::default(),
            writing: Mutex::default(),
            reserved: Mutex::default(),
        }
    }

    /// The top of the project.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Writes a lock with no agents.
    pub fn create(&self) -> Result<()> {
        let _unfinished = SignalGuard::begin()?;
        let _lock = self.lock_exclusively()?;
        if self.path.symlink_metadata().is_ok() {
            return self.read().map(drop);
        }
        self.write(LockText::default())
    }

    /// The lock as it is now.
    pub fn read(&self) -> Result<Arc<LockText>> {
        let stamp = FileStamp::of(&self.path).at("read", &self.path)?;
        if let Some(last) = &*locked(&self.last_read)
            && last.stamp == stamp
        {
            return Ok(Arc::clone(&last.text));
        }
        self.read_exactly()
    }

    /// Two writes in one tick of the clock can leave one stamp, so a writer compares the bytes.
    pub fn read_exactly(&self) -> Result<Arc<LockText>> {
        let mut last_read = locked(&self.last_read);
        let (stamp, bytes) = self.read_bytes()?;
        let text = match &*last_read {
            Some(last) if last.bytes == bytes => Arc::clone(&last.text),
            Some(last) => Arc::new(self.parse(&bytes, &last.text)?),
            None => Arc::new(self.parse(&bytes, &LockText::default())?),
        };
        *last_read = Some(CachedLock {
            stamp,
            bytes,
            text: Arc::clone(&text),
        });
        Ok(text)
    }

    fn read_bytes(&self) -> Result<(FileStamp, Vec<u8>)> {
        let path = &self.path;
        let metadata = path.symlink_metadata().at("read", path)?;
        if !metadata.is_file() || metadata.len() > LARGEST_LOCK {
            let message = format!(
                "{} is not a regular file of at most {LARGEST_LOCK} bytes",
                path.display()
            );
            return Err(Error::invalid(message).with_hint("put the lock itself there"));
        }
        let mut file = platform::open_file(path).at("read", path)?;
        let stamp = FileStamp::of_file(&file).at("read", path)?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).at("read", path)?;
        Ok((stamp, bytes))
    }

    fn parse(&self, bytes: &[u8], earlier: &LockText) -> Result<LockText> {
        probe::count("parse-lock", &[&self.path]);
        let text = match self.allows_markers {
            true => LockText::settle(bytes, |_| Some(MergeSide::Ours)),
            false => LockText::parse(bytes, earlier),
        };
        let text = text.map_err(|error| error.about(self.root.display()))?;
        let own_places = self.own_places();
        for (slug, agent) in text.agents() {
            if earlier.agent(slug) != Some(agent) {
                self.check_places(agent, &own_places).map_err(|error| {
                    let refusal = format!("{} is refused: `{slug}`", self.path.display());
                    error.about(refusal)
                })?;
            }
        }
        Ok(text)
    }

    /// Refuses a block that could not be read back.
    pub fn check(&self, slug: &Slug, agent: &LockBlock) -> Result<()> {
        check_agent(slug, agent)?;
        self.check_places(agent, &self.own_places())
    }

    /// Our own files may lie in the project, and `config.yaml` names commands.
    fn own_places(&self) -> Vec<PathBuf> {
        let homes = &self.homes;
        let places = [
            self.path.clone(),
            homes.config_file(),
            homes.drop_ins(),
            homes.projects(),
            homes.outside_project().state(),
            homes.cache.clone(),
        ];
        places.iter().map(|path| Homes::resolved(path)).collect()
    }

    fn check_places(&self, agent: &LockBlock, own_places: &[PathBuf]) -> Result<()> {
        let hint = "a project's agents and local sources must be its own files, so that every clone has them";
        let check =
            |path: &Path| check_inside(&self.root, path).map_err(|error| error.with_hint(hint));
        let live = self.root.join(&agent.path);
        check(&live)?;
        for source in agent.sources() {
            if let Some(path) = source.strip_prefix("./")
                && !path.is_empty()
            {
                let file = path.split('#').next().unwrap_or(path);
                check(&self.root.join(file))?;
            }
        }
        for link in &agent.links {
            // What is at the link's own place is looked at when the link is.
            let link = self.root.join(link);
            let folder = Homes::resolved(link.parent().unwrap_or(&link));
            if folder != self.root {
                check(&folder)?;
            }
        }
        let live = Homes::resolved(&live);
        let mut places = own_places.iter();
        match places.find(|place| place.starts_with(&live) || live.starts_with(place)) {
            Some(place) => Err(Error::invalid(format!(
                "its directory {} overlaps {}",
                agent.path,
                place.display()
            ))),
            None => Ok(()),
        }
    }

    /// Keeps room for a block that is about to be committed, or refuses it.
    pub fn reserve(&self, slug: &Slug, agent: &LockBlock) -> Result<()> {
        let growth = self.read()?.growth(slug, agent)?;
        let mut reserved = locked(&self.reserved);
        let size = self.read()?.size() + reserved.values().sum::<usize>() + growth;
        if growth > 0 && size > LARGEST_WRITTEN {
            return Err(too_large(size));
        }
        reserved.insert(slug.clone(), growth);
        Ok(())
    }

    /// Writes one agent's block, or with none removes it. It is on disk when this returns.
    pub fn put(&self, slug: &Slug, agent: Option<LockBlock>) -> Result<()> {
        locked(&self.waiting).insert(slug.clone(), agent);
        let _writing = locked(&self.writing);
        let mut batch = {
            let mut waiting = locked(&self.waiting);
            if !waiting.contains_key(slug) {
                // Another thread has written it along with its own.
                return Ok(());
            }
            std::mem::take(&mut *waiting)
        };
        let written = self.write_batch(&batch);
        locked(&self.reserved).retain(|slug, _| !batch.contains_key(slug));
        if written.is_err() {
            // The other threads try for themselves, and so learn of the failure.
            batch.remove(slug);
            locked(&self.waiting).append(&mut batch);
        }
        written
    }

    fn write_batch(&self, batch: &BTreeMap<Slug, Option<LockBlock>>) -> Result<()> {
        let _lock = self.lock_exclusively()?;
        let current = self.read_exactly()?;
        let mut changes = batch.iter();
        if changes.all(|(slug, agent)| current.agent(slug) == agent.as_ref()) {
            // A run that crashed may have renamed the file and not flushed its name.
            return durable::flush(&self.root);
        }
        let mut text = LockText::clone(&current);
        for (slug, agent) in batch {
            text.set(slug, agent.as_ref())?;
        }
        self.write(text)
    }

    /// Takes git's conflict markers out. `choose` decides for each agent that both sides changed.
    pub fn settle(&self, choose: impl Fn(&Slug) -> Option<MergeSide>) -> Result<()> {
        let _unfinished = SignalGuard::begin()?;
        let _lock = self.lock_exclusively()?;
        let (_, bytes) = self.read_bytes()?;
        let text =
            LockText::settle(&bytes, choose).map_err(|error| error.about(self.root.display()))?;
        if text.render() != bytes {
            self.write(text)?;
            // What a merge has brought has not been checked against the disk yet.
            *locked(&self.last_read) = None;
        }
        Ok(())
    }

    /// Our and their lock, if git has left conflict markers in it.
    pub fn sides(&self) -> Result<Option<[LockText; 2]>> {
        LockText::sides_of(&self.read_bytes()?.1)
    }

    fn lock_exclusively(&self) -> Result<FileLock> {
        let path = self.homes.state().join("locks").join(".project");
        FileLock::exclusive(&path, LOCK_FILE, &NoProgress)
    }

    /// The staged file has a fixed name, so that the next write clears away one that a crash left.
    fn write(&self, text: LockText) -> Result<()> {
        let bytes = text.render();
        if bytes.len() as u64 > LARGEST_LOCK {
            return Err(too_large(bytes.len()));
        }
        let staged = self.root.join(format!("{RESERVED_PREFIX}lock"));
        durable::remove(&staged)?;
        self.stage(&staged, &bytes).inspect_err(|_| {
            let _ = std::fs::remove_file(&staged);
        })?;
        let mut last_read = locked(&self.last_read);
        durable::rename(&staged, &self.path)?;
        *last_read = Some(CachedLock {
            stamp: FileStamp::of(&self.path).at("read", &self.path)?,
            bytes,
            text: Arc::new(text),
        });
        drop(last_read);
        durable::flush(&self.root)
    }

    fn stage(&self, staged: &Path, bytes: &[u8]) -> Result<()> {
        NewFile::create(staged, FileKind::Plain, FileAccess::of(&self.path))?.write(bytes)?;
        durable::flush(staged)
    }
}

fn too_large(size: usize) -> Error {
    let message = format!("{LOCK_FILE} would have {size} bytes, and may grow to {LARGEST_WRITTEN}");
    Error::invalid(message).with_hint(
        format!("it lists every open conflict; `{PROGRAM} diff` shows them, and a `preserve-local` or `take-target` rule settles a whole file"),
    )
}
