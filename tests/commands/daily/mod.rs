//! The commands of every day: setup, the notice, the author's log, one's own patch, and checking a project.

mod lock_check;
mod log;
mod notice;
mod patch;
mod setup;

use crate::projects::team::source;
use crate::support::World;

const PDF: &str = "home/agents/pdf/SKILL.md";

/// A home with the skill `pdf`, from a repository that git reaches as a remote.
fn with_pdf() -> World {
    let w = World::with_remotes();
    w.release_skill("pdf", "Old way.", "Ten.");
    w.ok(&format!("install {}", source("pdf")));
    w
}

#[track_caller]
fn replace(w: &World, file: &str, old: &str, new: &str) {
    let text = w.read(file);
    assert!(text.contains(old), "no `{old}` in:\n{text}");
    w.write(file, text.replace(old, new));
}
