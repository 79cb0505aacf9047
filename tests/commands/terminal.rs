//! What the program asks and shows on a real pseudo-terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::process::{Child, Command};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use serde_json::json;

use crate::conflicts::in_conflict;
use crate::passages;
use crate::support::World;

/// Only a guard against a hang.
const PATIENCE: Duration = Duration::from_secs(120);

struct Terminal {
    child: Child,
    keyboard: File,
    screen: Receiver<Vec<u8>>,
    unread: String,
}

impl Terminal {
    fn start(mut command: Command) -> Terminal {
        let master = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
        // macOS has no flag for this when opening.
        rustix::io::fcntl_setfd(&master, rustix::io::FdFlags::CLOEXEC).unwrap();
        grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
        let name = ptsname(&master, Vec::new()).unwrap();
        let flags =
            rustix::fs::OFlags::RDWR | rustix::fs::OFlags::NOCTTY | rustix::fs::OFlags::CLOEXEC;
        let side = || rustix::fs::open(name.as_c_str(), flags, rustix::fs::Mode::empty()).unwrap();
        let child = command
            .env("TERM", "xterm")
            .stdin(side())
            .stdout(side())
            .stderr(side())
            .spawn()
            .unwrap();
        let (keyboard, (shown, screen)) = (File::from(master), channel());
        let mut reader = keyboard.try_clone().unwrap();
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = reader.read(&mut buffer) {
                let _ = shown.send(buffer[..length].to_vec());
            }
        });
        Terminal {
            child,
            keyboard,
            screen,
            unread: String::new(),
        }
    }

    /// Everything up to and including `words`.
    #[track_caller]
    fn read_until(&mut self, words: &str) -> String {
        loop {
            if let Some(at) = self.unread.find(words) {
                return self.unread.drain(..at + words.len()).collect();
            }
            let Ok(more) = self.screen.recv_timeout(PATIENCE) else {
                panic!("no `{words}` in:\n{}", self.unread)
            };
            self.unread += &String::from_utf8_lossy(&more);
        }
    }

    #[track_caller]
    fn answer(&mut self, question: &str, answer: &str) -> String {
        let shown = self.read_until(question);
        writeln!(self.keyboard, "{answer}").unwrap();
        anstream::adapter::strip_str(&shown).to_string()
    }

    fn code(mut self) -> Option<i32> {
        self.child.wait().unwrap().code()
    }
}

#[test]
fn the_walk_shows_three_values_and_settles_each_as_answered() {
    let w = in_conflict();
    let mut terminal = Terminal::start(w.command("resolve t"));
    let shown = terminal.answer("[q]uit?", "nonsense");
    for words in [
        "Conflict 1 of 2",
        "agent_config.a",
        "installed  1",
        "live       2",
        "target     3",
    ] {
        assert!(shown.contains(words), "no `{words}` in:\n{shown}");
    }
    terminal.answer("[q]uit?", "t");
    terminal.answer("[q]uit?", "v");
    terminal.answer("Value", "[5]");
    assert_eq!(
        (terminal.code(), w.config(), w.drift("t")),
        (Some(0), json!({"a": 3, "b": [5]}), "local".to_owned())
    );
}

#[test]
fn the_walk_asks_about_each_passage_of_every_agent() {
    let w = passages::two_clashes();
    let mut terminal = Terminal::start(w.command("resolve"));
    let shown = terminal.answer("[q]uit?", "t");
    assert!(
        shown.contains("passage 1 of 2") && !shown.contains("Wait"),
        "{shown}"
    );
    terminal.answer("[q]uit?", "k");
    assert_eq!(terminal.code(), Some(0));
    assert_eq!(
        w.read(passages::FILE),
        passages::plan("specs", "Never push.", 2)
    );
}

#[test]
fn quitting_the_walk_keeps_the_answers_so_far() {
    let w = in_conflict();
    let mut terminal = Terminal::start(w.command("resolve t"));
    terminal.answer("[q]uit?", "k");
    terminal.answer("[q]uit?", "q");
    terminal.read_until("1 conflict still open");
    assert_eq!(
        (terminal.code(), w.config()),
        (Some(0), json!({"a": 2, "b": 2}))
    );
}

#[test]
fn the_walk_opens_an_editor_for_one_conflict() {
    let w = in_conflict();
    w.write(
        "editor.sh",
        "sed '/^<<<<<<</,/^=======/d; /^>>>>>>>/d' \"$1\" > edited && cp edited \"$1\"",
    );
    let mut command = w.command("resolve t");
    command.env("VISUAL", "sh editor.sh");
    let mut terminal = Terminal::start(command);
    terminal.answer("[q]uit?", "k");
    terminal.answer("[q]uit?", "e");
    assert_eq!(
        (terminal.code(), w.config(), w.drift("t")),
        (Some(0), json!({"a": 2, "b": 3}), "local".to_owned())
    );
}

#[test]
fn an_edit_made_while_the_question_is_open_is_not_settled() {
    let w = in_conflict();
    let mut terminal = Terminal::start(w.command("resolve t"));
    terminal.answer("[q]uit?", "t");
    w.edit(json!({"a": 7, "b": 2}));
    terminal.answer("[q]uit?", "t");
    terminal.read_until("has changed since the conflict was shown");
    assert_eq!(
        (terminal.code(), w.config()),
        (Some(1), json!({"a": 7, "b": 2}))
    );
}

#[test]
fn upgrade_and_a_whole_reset_ask_first() {
    let w = World::new();
    w.ship(json!({"a": 1, "b": 1}));
    w.ok("install bundles/t");
    w.edit(json!({"a": 1, "b": 2}));
    w.ship(json!({"a": 2, "b": 1}));
    for (line, answer, code, config) in [
        ("upgrade t", "", 1, json!({"a": 1, "b": 2})),
        ("upgrade t", "y", 0, json!({"a": 2, "b": 2})),
        ("reset t", "n", 1, json!({"a": 2, "b": 2})),
        ("reset t", "yes", 0, json!({"a": 2, "b": 1})),
    ] {
        let mut terminal = Terminal::start(w.command(line));
        assert!(terminal.answer("[y/N]", answer).contains("manifest.json"));
        assert_eq!((terminal.code(), w.config()), (Some(code), config));
    }
}

#[test]
fn a_change_of_source_is_confirmed_even_if_no_file_changes() {
    let w = World::new();
    w.ship(json!({}));
    w.write("copy/manifest.json", w.read("bundles/t/manifest.json"));
    w.ok("install bundles/t");
    for (answer, code, source) in [("n", 1, "bundles/t"), ("y", 0, "copy")] {
        let mut terminal = Terminal::start(w.command("upgrade ./copy"));
        let question = terminal.answer("[y/N]", answer);
        assert!(question.contains("/bundles/t") && question.contains("/copy"));
        assert_eq!(terminal.code(), Some(code));
        assert_eq!(w.agent("list", 0)["source"], json!(w.path(source)));
    }
}

#[test]
fn colour_is_for_terminals_unless_no_color_is_set() {
    let w = in_conflict();
    assert!(!w.ok("status").stdout.contains('\x1b'));
    for (no_color, is_coloured) in [("", true), ("1", false)] {
        let mut command = w.command("status");
        command.env("NO_COLOR", no_color);
        let mut terminal = Terminal::start(command);
        assert_eq!(
            terminal.read_until("agent resolve t").contains('\x1b'),
            is_coloured
        );
        assert_eq!(terminal.code(), Some(0));
    }
}

#[test]
fn long_work_shows_its_progress() {
    let w = World::new();
    w.write(
        "home/config.yaml",
        "reload:\n  command: [sh, -c, 'until test -e seen; do sleep 0.05; done']\n",
    );
    w.ship(json!({}));
    let mut terminal = Terminal::start(w.command("install bundles/t"));
    terminal.read_until("the reload command of t");
    w.write("seen", "");
    assert_eq!(terminal.code(), Some(0));
}

#[test]
fn a_log_line_clears_the_progress_line_first() {
    let w = World::new();
    w.ship(json!({"k": 1}));
    w.ok("install bundles/t");
    w.ship(json!({"k": 2}));
    let reload = "[sh, -c, 'until test -e seen; do sleep 0.05; done']";
    w.write(
        "home/config.yaml",
        format!("reload:\n  command: {reload}\nhealth:\n  command: ['true']\n"),
    );
    let mut terminal = Terminal::start(w.command("upgrade t -vv --yes"));
    terminal.read_until("working on the reload command of t");
    terminal.read_until("the reload command of t");
    w.write("seen", "");
    let shown = terminal.read_until("working on the health command of t");
    let (_, after_clearing) = shown.rsplit_once("\u{1b}[2K").unwrap();
    let line = anstream::adapter::strip_str(after_clearing).to_string();
    let is_log = |line: &str| line.starts_with("trace: ") || line.starts_with("debug: ");
    assert!(line.lines().all(is_log), "{shown:?}");
    assert_eq!(terminal.code(), Some(0));
}

#[test]
fn a_collection_asks_which_bundles_to_install() {
    let w = World::new();
    for name in ["pdf", "sheets", "slides"] {
        w.write(
            &format!("all/{name}/SKILL.md"),
            "---\ndescription: Helps.\n---\n",
        );
    }
    let mut terminal = Terminal::start(w.command("install ./all"));
    terminal.answer("* for all]", "");
    assert_eq!(terminal.code(), Some(1));

    let mut terminal = Terminal::start(w.command("install ./all"));
    let shown = terminal.answer("* for all]", "pdf, slides");
    assert!(
        shown.contains("sheets") && shown.contains("Helps."),
        "{shown}"
    );
    assert_eq!(terminal.code(), Some(0));
    let installed = ["pdf", "sheets", "slides"].map(|slug| w.live(slug).exists());
    assert_eq!(installed, [true, false, true]);
}

#[test]
fn the_walk_offers_a_suggestion_where_there_is_one() {
    let w = crate::conflicts::with_suggestions();
    let mut terminal = Terminal::start(w.command("resolve t"));
    assert!(
        terminal
            .answer("[q]uit?", "a")
            .contains("suggested  \"1.10.0\"")
    );
    assert!(!terminal.answer("[q]uit?", "t").contains("[a]ccept"));
    terminal.answer("[a]ccept suggestion", "a");
    assert_eq!(
        (terminal.code(), w.drift("t")),
        (Some(0), "local".to_owned())
    );
    assert!(
        w.read("home/agents/t/a.md")
            .contains("French, in plain words, in 200")
    );
}

#[test]
fn confirming_on_a_terminal_approves_the_risks_that_were_shown() {
    let w = World::new();
    w.ship(json!({}));
    w.ok("install bundles/t");
    w.write("bundles/t/setup.sh", "true\n");
    for (answer, code, drift) in [("n", 1, "behind"), ("y", 0, "none")] {
        let mut terminal = Terminal::start(w.command("upgrade t --hold-risky"));
        let shown = terminal.answer("[y/N]", answer);
        assert!(shown.contains("setup.sh  added [runs-code]"), "{shown}");
        assert_eq!(
            (terminal.code(), w.drift("t").as_str()),
            (Some(code), drift)
        );
    }
}

#[test]
fn upgrading_all_shows_a_line_for_each_and_lets_the_user_choose() {
    let w = World::new();
    let ship = |name: &str, text: &str| {
        w.write(
            &format!("all/{name}/SKILL.md"),
            format!("---\ndescription: Helps.\n---\n{text}\n"),
        );
    };
    let names = ["pdf", "sheets", "slides", "words"];
    names[..3].iter().for_each(|name| ship(name, "Old."));
    w.ok("registry add all");
    w.ok("install --all");
    names.iter().for_each(|name| ship(name, "New."));
    w.write("all/slides/setup.sh", "true\n");

    let mut terminal = Terminal::start(w.command("upgrade --all --install"));
    let list = terminal.answer("[y/N]", "?2");
    assert!(
        list.contains("2  sheets") && list.contains("setup.sh") && !list.contains("New."),
        "{list}"
    );
    assert!(terminal.answer("[y/N]", "9").contains("New."));
    assert!(
        terminal
            .answer("[y/N]", "1, slides")
            .contains("`9` is none")
    );
    assert_eq!(terminal.code(), Some(0));
    assert_eq!(
        ["pdf", "sheets", "slides"].map(|it| w.drift(it)),
        ["none", "behind", "none"]
    );
    assert!(!w.live("words").exists());
}

#[test]
fn install_offers_the_tools_that_the_user_has() {
    let w = World::new();
    w.write("user/.claude/settings.json", "{}");
    w.write("user/.gemini/settings.json", "{}");
    for (name, answer, runtimes) in [
        ("a", "2", json!(["gemini"])),
        ("b", "", json!(["claude", "gemini"])),
        ("c", "none", json!(null)),
    ] {
        w.write(
            &format!("{name}/SKILL.md"),
            format!("---\nname: {name}\ndescription: Helps.\n---\n"),
        );
        let mut terminal = Terminal::start(w.command(&format!("install ./{name}")));
        assert!(terminal.answer("or names]", answer).contains("2  gemini"));
        assert_eq!(terminal.code(), Some(0));
        assert_eq!(w.agent(&format!("status {name}"), 0)["runtimes"], runtimes);
    }
}

#[test]
fn setup_shows_its_plan_and_asks() {
    let w = World::new();
    w.write("user/.claude/settings.json", "{}");
    for (answer, code) in [("n", 1), ("y", 0)] {
        let mut terminal = Terminal::start(w.command("setup"));
        assert!(
            terminal
                .answer("[y/N]", answer)
                .contains("would add a notice of updates to Claude Code")
        );
        assert_eq!(terminal.code(), Some(code));
        assert_eq!(w.read("user/.claude/settings.json") == "{}", answer == "n");
    }
}
