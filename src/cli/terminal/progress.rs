//! Shows progress on a terminal, once work has taken a second.

use std::io::IsTerminal;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{LazyLock, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::{MessageKind, say};
use crate::cli::escape::safe;
use crate::process::locked;
use crate::progress::Progress;

const DELAY: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_millis(100);
const SPINNER: &str = "{spinner} {wide_msg}";
const COUNTER: &str = "{spinner} [{bar:24}] {pos}/{len} {wide_msg}";

/// The progress line. It is global, as standard error is, so that every message can clear it first.
static BAR: LazyLock<ProgressBar> =
    LazyLock::new(|| ProgressBar::hidden().with_style(styled(SPINNER)));
/// The thread that draws; dropping the sender stops it.
static TICKER: Mutex<Option<(Sender<()>, JoinHandle<()>)>> = Mutex::new(None);

fn styled(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template)
        .unwrap_or_else(|_| ProgressStyle::default_spinner())
        .progress_chars("=> ")
}

/// Starts the delay after which the line is drawn.
pub fn start() {
    let mut ticker = locked(&TICKER);
    if ticker.is_some() || !std::io::stderr().is_terminal() {
        return;
    }
    let (stop, stopped) = mpsc::channel();
    let outlasts = move |time| stopped.recv_timeout(time) == Err(RecvTimeoutError::Timeout);
    let thread = std::thread::Builder::new().spawn(move || {
        if outlasts(DELAY) {
            BAR.set_draw_target(ProgressDrawTarget::stderr());
            while outlasts(TICK) {
                BAR.tick();
            }
            BAR.finish_and_clear();
            BAR.set_draw_target(ProgressDrawTarget::hidden());
            BAR.reset();
        }
    });
    *ticker = thread.ok().map(|thread| (stop, thread));
}

/// Clears the line, for a prompt, an editor or the result. The next run over agents draws it again.
pub fn stop() {
    if let Some((stop, thread)) = locked(&TICKER).take() {
        drop(stop);
        let _ = thread.join();
    }
}

/// Takes the line away while `write` runs.
pub(super) fn suspend<T>(write: impl FnOnce() -> T) -> T {
    BAR.suspend(write)
}

/// Shows the library's progress on the line.
pub struct TerminalProgress;

impl Progress for TerminalProgress {
    fn waiting(&self, what: &str) {
        let warning = format!("waiting for another process that is using {what}");
        say(MessageKind::Warning, &warning);
    }

    fn begin(&self, agents: usize) {
        BAR.set_style(styled(if agents > 1 { COUNTER } else { SPINNER }));
        BAR.set_length(agents as u64);
        BAR.set_position(0);
        start();
    }

    fn working_on(&self, what: &str) {
        tracing::trace!("working on {what}");
        BAR.set_message(safe(crate::redact::mask_urls(what)));
    }

    fn finished_one(&self) {
        BAR.inc(1);
    }
}
