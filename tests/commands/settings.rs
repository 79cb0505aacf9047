//! `config.yaml` as people write it, and what they are told when it is wrong.

use serde_json::json;

use crate::support::World;

#[test]
fn a_number_may_be_quoted_and_a_section_empty() {
    let world = World::new();
    world.ship(json!({}));
    world.write("bundles/t/notes.md", "notes");
    world.write(
        "home/config.yaml",
        "policy:\nnetwork:\n  # timeout: 5s\n  tokens: ~\nhistory: null\nagents:\n  t:\nlimits: {files: \"1\"}\n",
    );
    world
        .run("install bundles/t")
        .exits(1)
        .says("limit of 1 files");
}

#[test]
fn an_alias_stands_for_its_value_and_a_number_in_a_command_keeps_its_digits() {
    let world = World::new();
    world.ship(json!({}));
    let command = "[sh, -c, 'echo $0 > \"$1\"', 1.10, SAID]";
    let command = command.replace("SAID", world.path("said").to_str().unwrap());
    let settings =
        format!("agents:\n  u: &shared {{reload: {{command: {command}}}}}\n  t: *shared\n");
    world.write("home/config.yaml", settings);
    world.ok("install bundles/t");
    assert_eq!(world.read("said"), "1.10\n");
}

#[test]
fn a_fault_is_named_by_line_and_key_in_plain_words() {
    let world = World::new();
    for (settings, words) in [
        (
            "history:\n  keep: many\n",
            "line 2: history.keep: expected a whole number, 0 or more, but found `many`",
        ),
        ("history: {keep: -1}\n", "but found `-1`"),
        ("history:\n  keep:\n", "but found nothing"),
        (
            "history: 3\n",
            "history: expected a section of `key: value` lines, but found `3`",
        ),
        ("- history\n", "but found a list"),
        (
            "reload: {command: make reload}\n",
            "reload.command: expected a list such as",
        ),
        (
            "reload: {command: [a, [b]]}\n",
            "reload.command[1]: expected text, but found a list",
        ),
        ("reload: {timeout: 5}\n", "reload: `command` is missing"),
        (
            "cache: {}\n\nlimits: {nestng: 3}\n",
            "line 3: limits.nestng: there is no setting `nestng`",
        ),
        ("cache: {}\ncache: {}\n", "`cache` is given twice"),
    ] {
        world.write("home/config.yaml", settings);
        world.run("list").exits(1).says("config.yaml").says(words);
    }
}

#[test]
fn aliases_of_aliases_are_refused_before_they_fill_memory() {
    let world = World::new();
    let mut bomb = "policy:\n  a:\n    - &l0 [seed, seed, seed, seed]\n".to_owned();
    for level in 1..30 {
        let below = format!("*l{}", level - 1);
        bomb += &format!("    - &l{level} [{below}, {below}, {below}, {below}]\n");
    }
    world.write("home/config.yaml", bomb);
    world.run("list").exits(1).says("aliases repeat too much");
}
