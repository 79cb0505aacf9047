//! A write between a file's last check and its replacement is kept.

use std::fs;

use super::probe::Paused;
use super::state::assert_tidy;
use crate::support::{Run, World};

const LIVE: &str = "home/agents/t/a.yaml";

fn installed() -> World {
    let w = World::new();
    w.write("t/a.yaml", "theirs: 1\nmine: 1\n");
    w.write("t/other.txt", "stays\n");
    w.ok("install ./t --slug t");
    w
}

/// Saves as most editors do, by a rename.
fn save(w: &World, path: &str, text: &str) {
    w.write("saved", text);
    fs::rename(w.path("saved"), w.path(path)).unwrap();
}

#[test]
fn a_save_just_before_the_rename_is_kept_and_merged_next_time() {
    let w = installed();
    w.write("t/a.yaml", "theirs: 2\nmine: 1\n");
    let paused = Paused::at(&w, "upgrade t", "rename");
    save(&w, LIVE, "theirs: 1\nmine: 2\n");
    Run::from(paused.resume()).says("a.yaml");
    assert_tidy(&w);
    w.ok("upgrade t");
    assert_eq!(w.read(LIVE), "theirs: 2\nmine: 2\n");
}

#[test]
fn a_file_made_just_before_the_release_adds_its_own_is_kept() {
    let w = installed();
    w.write("t/new.txt", "theirs\n");
    let paused = Paused::at(&w, "upgrade t", "rename");
    w.write("home/agents/t/new.txt", "mine\n");
    Run::from(paused.resume()).says("new.txt");
    assert_eq!(w.read("home/agents/t/new.txt"), "mine\n");
    assert_tidy(&w);
}

#[test]
fn a_save_just_before_the_removal_is_kept() {
    let w = installed();
    w.remove("t/a.yaml");
    let paused = Paused::at(&w, "upgrade t", "remove");
    save(&w, LIVE, "mine: 2\n");
    Run::from(paused.resume()).says("a.yaml");
    assert_eq!(w.read(LIVE), "mine: 2\n");
    assert_tidy(&w);
}

#[cfg(target_os = "linux")]
#[test]
fn a_writer_that_arrives_just_before_the_rename_gets_the_live_file() {
    use std::io::Write;
    use std::os::unix::fs::OpenOptionsExt;

    let w = installed();
    w.write("t/a.yaml", "theirs: 2\nmine: 1\n");
    let paused = Paused::at(&w, "upgrade t", "rename");
    // Without blocking, the open tells that it would have waited, and so needs no thread.
    let mut append = fs::File::options();
    append.append(true);
    let waiting = append
        .clone()
        .custom_flags(libc::O_NONBLOCK)
        .open(w.path(LIVE));
    assert_eq!(waiting.unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
    Run::from(paused.resume()).says("a.yaml");
    assert_eq!(w.read(LIVE), "theirs: 1\nmine: 1\n");
    writeln!(append.open(w.path(LIVE)).unwrap(), "later: 1").unwrap();
    w.ok("upgrade t");
    assert_eq!(w.read(LIVE), "theirs: 2\nmine: 1\nlater: 1\n");
}
