//! Child processes with a time limit, threads, and an orderly end on a signal.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, Write};
use std::process::{ChildStdout, Command, Stdio};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard, PoisonError, mpsc};
use std::thread;
use std::time::Duration;

use crate::error::{Error, Result};
use crate::platform;

/// Enough for the deepest nesting that can be allowed, in a debug build too. Untouched pages cost nothing.
pub const STACK_SIZE: usize = 16 << 20;

static INTERRUPTED: AtomicBool = AtomicBool::new(false);
static UNFINISHED: AtomicUsize = AtomicUsize::new(0);
static HELPERS: AtomicUsize = AtomicUsize::new(0);
static CHILDREN: Mutex<BTreeSet<u32>> = Mutex::new(BTreeSet::new());

/// Locks a mutex whose data stays valid even if a holder panicked.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Makes a signal end the process only when no child is left and no write is half done.
pub fn handle_signals() {
    let _ = platform::on_termination(|| {
        INTERRUPTED.store(true, SeqCst);
        while UNFINISHED.load(SeqCst) > 0 {
            locked(&CHILDREN)
                .iter()
                .copied()
                .for_each(platform::kill_group);
            thread::sleep(Duration::from_millis(2));
        }
    });
}

pub fn check_interrupt() -> Result<()> {
    if INTERRUPTED.load(SeqCst) {
        Err(Error::new("interrupted"))
    } else {
        Ok(())
    }
}

/// Holds off the end of the process on a signal, for as long as it lives.
pub struct Unfinished(());

impl Unfinished {
    pub fn begin() -> Result<Unfinished> {
        UNFINISHED.fetch_add(1, SeqCst);
        let guard = Unfinished(());
        check_interrupt().map(|()| guard)
    }
}

impl Drop for Unfinished {
    fn drop(&mut self) {
        UNFINISHED.fetch_sub(1, SeqCst);
    }
}

/// How many threads a pool may have. Each reserves a stack and a malloc arena, and may need a watchdog with another,
/// so under a cap on address space a wide pool would leave no room for the work.
pub fn most_threads() -> usize {
    const ROOM_PER_THREAD: u64 = 768 << 20;
    platform::address_space_limit().map_or(usize::MAX, |limit| (limit / ROOM_PER_THREAD) as usize)
}

/// Applies `work` to each item on up to `width` threads, for work that waits on disks or remotes. Keeps the order.
pub fn in_parallel<I: Sync, T: Send>(
    items: &[I],
    width: usize,
    work: impl Fn(&I) -> T + Sync,
) -> Vec<T> {
    let (next, results) = (
        AtomicUsize::new(0),
        Mutex::new(Vec::with_capacity(items.len())),
    );
    let drain = || {
        loop {
            let index = next.fetch_add(1, SeqCst);
            let Some(item) = items.get(index) else { break };
            let result = work(item);
            locked(&results).push((index, result));
        }
    };
    // Calls nest, so all share one allowance.
    let (wanted, mut helpers) = (width.min(items.len()).saturating_sub(1), 0);
    if wanted > 0 {
        let most = most_threads();
        let _ = HELPERS.fetch_update(SeqCst, SeqCst, |busy| {
            helpers = wanted.min(most.saturating_sub(busy));
            Some(busy + helpers)
        });
    }
    thread::scope(|scope| {
        for _ in 0..helpers {
            // If no more threads can be had, the others do the work.
            let _ = thread::Builder::new()
                .stack_size(STACK_SIZE)
                .spawn_scoped(scope, drain);
        }
        drain();
    });
    HELPERS.fetch_sub(helpers, SeqCst);
    let mut results = results.into_inner().unwrap_or_else(PoisonError::into_inner);
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

/// Why a command gave no result.
pub enum Failure {
    NotStarted(io::Error),
    TimedOut(Duration),
    /// With its exit status and the end of what it printed.
    Failed(String, String),
}

impl std::fmt::Display for Failure {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Failure::NotStarted(cause) => write!(out, "it could not be started ({cause})"),
            Failure::TimedOut(limit) => write!(
                out,
                "it was stopped after {}",
                humantime::format_duration(*limit)
            ),
            Failure::Failed(status, said) if said.is_empty() => {
                write!(out, "it ended with {status}")
            }
            Failure::Failed(status, said) => write!(out, "it ended with {status}: {said}"),
        }
    }
}

/// Reads a command's standard output while it runs.
pub type Reader<'r> = &'r mut dyn FnMut(&mut BufReader<ChildStdout>);

/// Runs a command to its end, or ends it and all that it started at `limit`.
///
/// Input and messages go through files, so that neither a full pipe nor a daemon that keeps one open can stall us.
pub fn run(
    command: &mut Command,
    limit: Duration,
    input: &[u8],
    reader: Option<Reader<'_>>,
) -> Result<(), Failure> {
    let _unfinished =
        Unfinished::begin().map_err(|_| Failure::NotStarted(io::ErrorKind::Interrupted.into()))?;
    let mut messages = tempfile::tempfile().map_err(Failure::NotStarted)?;
    let mut child =
        start(command, input, &messages, reader.is_some()).map_err(Failure::NotStarted)?;
    let leader = child.id();
    locked(&CHILDREN).insert(leader);
    let (done, wait) = mpsc::channel::<()>();
    let watchdog = thread::Builder::new().stack_size(128 << 10).spawn(move || {
        let is_late = wait.recv_timeout(limit) == Err(mpsc::RecvTimeoutError::Timeout);
        if is_late {
            platform::kill_group(leader);
        }
        is_late
    });
    if watchdog.is_err() {
        platform::kill_group(leader);
    }
    if let Some((reader, output)) = reader.zip(child.stdout.take()) {
        reader(&mut BufReader::new(output));
    }
    let status = child.wait();
    drop(done);
    locked(&CHILDREN).remove(&leader);
    match (
        watchdog.map_err(Failure::NotStarted)?.join(),
        status.map_err(Failure::NotStarted)?,
    ) {
        (_, status) if status.success() => Ok(()),
        (Ok(true), _) => Err(Failure::TimedOut(limit)),
        (_, status) => Err(Failure::Failed(
            status.to_string(),
            last_words(&mut messages),
        )),
    }
}

fn start(
    command: &mut Command,
    input: &[u8],
    messages: &File,
    is_read: bool,
) -> io::Result<std::process::Child> {
    command.stdin(Stdio::null());
    if !input.is_empty() {
        let mut file = tempfile::tempfile()?;
        file.write_all(input)?;
        file.rewind()?;
        command.stdin(file);
    }
    command
        .stdout(if is_read {
            Stdio::piped()
        } else {
            messages.try_clone()?.into()
        })
        .stderr(messages.try_clone()?);
    platform::lead_group(command);
    let words: Vec<&std::path::Path> = std::iter::once(command.get_program())
        .chain(command.get_args())
        .map(AsRef::as_ref)
        .collect();
    crate::probe::count("spawn", &words);
    command.spawn()
}

fn last_words(messages: &mut File) -> String {
    let mut bytes = Vec::new();
    let length = messages.metadata().map_or(0, |metadata| metadata.len());
    let _ = messages
        .seek(io::SeekFrom::Start(length.saturating_sub(800)))
        .and_then(|_| messages.read_to_end(&mut bytes));
    String::from_utf8_lossy(&bytes).trim().to_owned()
}
