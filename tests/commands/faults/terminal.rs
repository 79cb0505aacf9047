//! Nothing from a bundle can steer the operator's terminal.

use serde_json::json;

use super::archives::{file, tar};
use crate::support::World;

/// Sets the title, clears the screen in 7 and 8 bits, returns the cursor, and reverses the text.
const CODES: &str = "\u{1b}]0;owned\u{7}\u{1b}[2J\u{9b}2J\r\u{202e}";

#[track_caller]
fn assert_harmless(world: &World, line: &str) -> String {
    // Without this, output to a pipe has its escape codes stripped, which a terminal's has not.
    let run = crate::support::Run::of(world.command(line).env("CLICOLOR_FORCE", "1"));
    assert!(matches!(run.code, Some(0 | 1 | 3)), "{line}: {run:?}");
    let said = run.stdout + &run.stderr;
    let is_colour = |rest: &str| {
        rest.strip_prefix("\u{1b}[").is_some_and(|rest| {
            rest.trim_start_matches(|letter: char| letter.is_ascii_digit() || letter == ';')
                .starts_with('m')
        })
    };
    let steers = |(at, letter): &(usize, char)| {
        (letter.is_control() || *letter == '\u{202e}')
            && !"\n\t".contains(*letter)
            && !is_colour(&said[*at..])
    };
    assert_eq!(said.char_indices().find(steers), None, "{line}: {said:?}");
    said
}

fn write(world: &World, folder: &str, value: &str) {
    let text = format!("{value}{CODES}");
    let agent = json!({"slug": "t", "label": text, "description": text, "agent_config": {"k": text, CODES: value}});
    let manifest =
        json!({"schema_version": 1, "bundle_slug": "t", "bundle_version": text, "agent": agent});
    world.write(&format!("{folder}/manifest.json"), manifest.to_string());
    world.write(&format!("{folder}/{CODES}.txt"), format!("{text}\n"));
    world.write(&format!("{folder}/{CODES}.json"), format!("{{{text}"));
    world.write(
        &format!("{folder}/notes.md"),
        format!("# {CODES}\n\n{text}\n"),
    );
}

#[test]
fn escape_codes_in_values_and_names_are_shown_and_never_sent() {
    for format in ["table", "json"] {
        let world = World::new();
        let run = |line: &str| assert_harmless(&world, &format!("{line} --format {format}"));
        write(&world, "bundles/t", "1");
        for line in [
            "registry add bundles",
            "registry list",
            "inspect t",
            "validate t",
            "install t --dry-run",
            "install t",
        ] {
            run(line);
        }
        write(&world, "home/agents/t", "2");
        write(&world, "bundles/t", "3");
        assert!(run("diff t").contains("owned"));
        assert_harmless(&world, "diff t --format markdown");
        assert_harmless(&world, "status --format prometheus");
        let lines = "status, status t, diff t --full --explain, rebase t, upgrade t --dry-run, upgrade t, conflicts, \
                     list, doctor, resolve t nowhere --keep-local, resolve t --all --keep-local, history t, rollback t, \
                     uninstall t";
        lines.split(", ").for_each(|line| drop(run(line)));
    }
}

#[test]
fn escape_codes_in_refusals_are_shown_and_never_sent() {
    let world = World::new();
    world.write("t.tar", tar(&[file(&format!("../{CODES}"), "")]));
    let tool = |id: &str, source: &str| json!({"bundle": {"name": "t"}, "tools": [{"module": id, "source": source}]});
    let escaped = |manifest: serde_json::Value| manifest.to_string().replace('\u{9b}', "\\x9b");
    world.write("id/bundle.yaml", escaped(tool(CODES, "./")));
    world.write(
        "source/bundle.yaml",
        escaped(tool("m", &format!("./{CODES}"))),
    );
    world.ship(json!({}));
    std::os::unix::fs::symlink("/", world.path("bundles/t").join(CODES)).unwrap();
    for source in ["./t.tar", "./id", "./source", "bundles/t"] {
        assert!(
            assert_harmless(&world, &format!("install {source}")).contains("owned"),
            "{source}"
        );
        assert_harmless(&world, &format!("validate {source}"));
        assert_harmless(&world, &format!("inspect {source}"));
    }
}
