//! A file that another process holds open for writing waits, so that nothing written to it is lost.

use std::fs::File;
use std::io::Write;

use crate::support::{World, addresses, tree};

const JOURNAL: &str = "home/agents/t/journal.md";

fn journal(rules: &str, log: &str) -> String {
    format!("# Rules\n{rules}\n\n# Log\n{log}")
}

/// The agent `t`, and its journal as its runtime holds it.
fn running() -> (World, File) {
    let w = World::new();
    w.write("t/journal.md", journal("Old.", ""));
    w.write("t/settings.yaml", "k: 1\n");
    w.ok("install ./t --slug t");
    let open = File::options().append(true).open(w.path(JOURNAL)).unwrap();
    (w, open)
}

#[test]
fn an_open_file_waits_alone_and_is_upgraded_once_it_is_closed() {
    let (w, mut open) = running();
    writeln!(open, "- before").unwrap();
    w.write("t/journal.md", journal("New.", ""));
    w.write("t/settings.yaml", "k: 2\n");
    w.run("upgrade t")
        .exits(3)
        .prints("journal.md")
        .prints("open for writing");
    assert_eq!(w.read("home/agents/t/settings.yaml"), "k: 2\n");

    let history = w.ok("history t").stdout;
    let again = w.agent("upgrade t", 3);
    assert_eq!(addresses(&again, "conflict"), ["journal.md"]);
    assert_eq!(again["changed"], false);
    assert_eq!(again["next"], "agent upgrade t");
    w.run("resolve t --all --keep-local")
        .exits(1)
        .says("open for writing");
    assert_eq!(w.ok("history t").stdout, history);

    writeln!(open, "- after").unwrap();
    drop(open);
    assert_eq!(w.drift("t"), "behind");
    w.ok("upgrade t");
    assert_eq!(w.read(JOURNAL), journal("New.", "- before\n- after\n"));
    assert_eq!(w.drift("t"), "local");
}

#[test]
fn a_file_that_is_only_read_or_that_does_not_change_holds_nothing_back() {
    let (w, _open) = running();
    let _reader = File::open(w.path("home/agents/t/settings.yaml")).unwrap();
    w.write("t/settings.yaml", "k: 2\n");
    w.ok("upgrade t");
    assert_eq!(w.drift("t"), "none");
}

#[test]
fn no_command_takes_an_open_file_from_its_writer() {
    type Prepare = fn(&World);
    let cases: [(Prepare, &str, i32); 6] = [
        (|w| w.remove("t/journal.md"), "upgrade t", 3),
        (|w| w.rename("t/journal.md", "t/diary.md"), "upgrade t", 3),
        (
            |w| super::machine::set_mode(w, "t/journal.md", 0o755),
            "upgrade t",
            3,
        ),
        (|_| (), "set t journal.md#rules Mine.", 1),
        (
            |w| w.write(JOURNAL, journal("Mine.", "")),
            "reset t --yes",
            1,
        ),
        (|_| (), "uninstall t", 0),
    ];
    for (prepare, line, code) in cases {
        let (w, mut open) = running();
        prepare(&w);
        let run = w.run(line).exits(code);
        let said = run.stdout + &run.stderr;
        assert!(said.contains("journal.md"), "{line}: {said}");
        assert!(code == 0 || said.contains("open for writing"), "{said}");
        writeln!(open, "- after").unwrap();
        assert!(
            tree(&w.live("t"))["journal.md"].ends_with("- after\n"),
            "{line}"
        );
    }
}

#[test]
fn a_rollback_leaves_an_open_file_and_can_be_completed() {
    let (w, open) = running();
    drop(open);
    w.write("t/journal.md", journal("New.", ""));
    w.ok("upgrade t");
    let mut open = File::options().append(true).open(w.path(JOURNAL)).unwrap();
    w.run("rollback t").exits(3).prints("journal.md");
    writeln!(open, "- after").unwrap();
    drop(open);
    assert_eq!(w.read(JOURNAL), journal("New.", "- after\n"));
    w.ok("conflicts t");
    w.ok("resolve t --all --take-target");
    assert_eq!(w.read(JOURNAL), journal("Old.", "- after\n"));
}
