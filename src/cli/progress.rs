//! Shows progress on a terminal, once work has taken a second.

use std::io::IsTerminal;
use std::sync::Mutex;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::style::{Severity, safe, say};
use crate::process::locked;
use crate::progress::Progress;

const PATIENCE: Duration = Duration::from_secs(1);

pub struct Meter {
    bar: ProgressBar,
    /// The thread that draws; dropping the sender stops it.
    ticker: Mutex<Option<(Sender<()>, JoinHandle<()>)>>,
}

fn styled(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template)
        .unwrap_or_else(|_| ProgressStyle::default_spinner())
        .progress_chars("=> ")
}

impl Meter {
    pub fn start() -> Meter {
        let meter = Meter {
            bar: ProgressBar::hidden().with_style(styled("{spinner} {wide_msg}")),
            ticker: Mutex::default(),
        };
        meter.resume();
        meter
    }

    fn resume(&self) {
        let mut ticker = locked(&self.ticker);
        if ticker.is_some() || !std::io::stderr().is_terminal() {
            return;
        }
        let (bar, (stop, stopped)) = (self.bar.clone(), mpsc::channel());
        let draw = move || {
            if stopped.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout) {
                bar.set_draw_target(ProgressDrawTarget::stderr());
                while stopped.recv_timeout(Duration::from_millis(100))
                    == Err(RecvTimeoutError::Timeout)
                {
                    bar.tick();
                }
                bar.finish_and_clear();
                bar.set_draw_target(ProgressDrawTarget::hidden());
                bar.reset();
            }
        };
        *ticker = std::thread::Builder::new()
            .spawn(draw)
            .ok()
            .map(|thread| (stop, thread));
    }

    /// Clears the line, for a prompt or the result. The next run over agents draws again.
    pub fn pause(&self) {
        if let Some((stop, thread)) = locked(&self.ticker).take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        self.pause();
    }
}

impl Progress for Meter {
    fn waiting(&self, what: &str) {
        self.bar.suspend(|| {
            say(
                Severity::Warning,
                &format!("waiting for another process that is using {what}"),
            )
        });
    }

    fn begin(&self, agents: usize) {
        self.bar.set_style(styled(if agents > 1 {
            "{spinner} [{bar:24}] {pos}/{len} {wide_msg}"
        } else {
            "{spinner} {wide_msg}"
        }));
        self.bar.set_length(agents as u64);
        self.bar.set_position(0);
        self.resume();
    }

    fn working_on(&self, what: &str) {
        self.bar
            .set_message(safe(crate::merge::redact::mask_urls(what)));
    }

    fn finished_one(&self) {
        self.bar.inc(1);
    }
}
