//! A runtime that is being edited while an upgrade runs loses none of those edits.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::json;

use super::database::{edit_row, file, installed, pushes, row, with_runtime, write_file};
use crate::support::{CONFIG, World, addresses};

/// Saves the edits in the next line of `edits`, each in a transaction of its own, and logs them to `saved`.
const EDITOR: &str = r##"
import json, sqlite3
line, *rest = open("edits").read().splitlines() or ["[]"]
open("edits", "w").write("\n".join(rest))
for path, heading, mark in json.loads(line):
    with sqlite3.connect("crm.sqlite") as db:
        if path == "manifest.json":
            db.execute("update agents set config = json_set(config, ?, 1)", ["$." + mark])
        elif heading:
            after = "# " + heading + "\n\n"
            db.execute("update files set content = replace(cast(content as text), ?, ?) where path = ?", [after, after + mark + "\n\n", path])
        else:
            db.execute("insert into files values ('t', ?, ?, 0)", [mark + ".md", mark])
    print(mark, file=open("saved", "a"))
"##;

const HEADINGS: [&str; 3] = ["Voice", "Limits", "Tools"];

/// Release `number` changes the model, and the last paragraph of two sections of each text.
fn ship(world: &World, number: usize) {
    world.ship(json!({"model_name": format!("m{number}")}));
    let section = |at: usize| {
        let (heading, rule) = (HEADINGS[at], if at == 1 { 0 } else { number });
        format!("# {heading}\n\nAbout {heading}, which stays.\n\nRule {rule} of {heading}.\n")
    };
    for name in ["a", "b"] {
        world.write(
            &format!("bundles/t/{name}.md"),
            [0, 1, 2].map(section).join("\n"),
        );
    }
}

#[test]
fn no_edit_is_lost_at_whichever_step_of_an_upgrade_it_is_saved() {
    let seeds = std::env::var("MODEL_SEEDS").map_or(2, |count| count.parse().unwrap());
    for seed in 0..seeds {
        let mut random = fastrand::Rng::with_seed(seed);
        let world = with_runtime(json!({}));
        ship(&world, 0);
        world.ok("install bundles/t --for crm");
        world.write("editor.py", EDITOR);
        for moment in ["before-pull", "after-pull", "before-push", "after-push"] {
            world.write(moment, "python3 -S -E editor.py");
        }
        for release in 1..=3 {
            let moments = (0..12).map(|moment| {
                let edits = (0..random.usize(..3)).map(|index| {
                    let path = ["manifest.json", "a.md", "b.md", ""][random.usize(..4)];
                    let heading = (!path.is_empty()).then(|| HEADINGS[random.usize(..3)]);
                    json!([path, heading, format!("mark_{release}_{moment}_{index}_")])
                });
                json!(Vec::from_iter(edits)).to_string()
            });
            world.write("edits", Vec::from_iter(moments).join("\n"));
            ship(&world, release);
            world.ok("upgrade t");
        }
        world.write("edits", "");
        // This push would overwrite any edit that the mirror has missed.
        ship(&world, 4);
        world.ok("upgrade t");

        let (config, texts) = (row(&world), ["a.md", "b.md"].map(|it| file(&world, it)));
        assert_eq!(config["model_name"], "m4", "seed {seed}");
        assert!(texts.iter().all(|it| it.matches("Rule 4").count() == 2));
        let held = format!("{config}{}", texts.concat());
        let saved = world.read("saved");
        let saved = BTreeSet::from_iter(saved.lines());
        assert!(saved.len() > 10, "seed {seed} hardly races");
        for mark in saved {
            let is_kept =
                held.matches(mark).count() == 1 || file(&world, &format!("{mark}.md")) == mark;
            assert!(is_kept, "seed {seed} lost {mark}");
        }
        assert_eq!(world.drift("t"), "local");
    }
}

/// Has the runtime run SQL at a moment of its wrapper: each time, or else once.
fn edit_at(world: &World, moment: &str, statement: &str, is_repeated: bool) {
    world.write("edit.sql", statement);
    let edit = "python3 -S -E -c \"import sqlite3; sqlite3.connect('crm.sqlite').executescript(open('edit.sql').read())\"";
    let end = if is_repeated { "true" } else { "rm" };
    world.write(moment, format!("{edit}; {end} {moment}"));
}

#[test]
fn a_push_expects_the_last_pull_of_each_file_that_changes() {
    let world = installed();
    world.write("before-push", "cat > message; exec < message");
    write_file(&world, "prompt.md", "abc");
    world.ok("status t");
    world.write("home/agents/t/prompt.md", "abcd");
    world.write("bundles/t/new.md", "New.\n");
    world.ok("upgrade t");
    let message: serde_json::Value = serde_json::from_str(&world.read("message")).unwrap();
    let abc = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
    assert_eq!(
        message["expected"],
        json!({"new.md": null, "prompt.md": abc})
    );
}

#[test]
fn an_edit_of_the_field_that_is_being_pushed_is_a_conflict_and_the_rest_arrives() {
    for moment in ["before-push", "after-push"] {
        let world = installed();
        let edit = "update agents set config = json_set(config, '$.model_name', 'mine')";
        edit_at(&world, moment, edit, false);
        world.ship(json!({"model_name": "large", "turns": 2}));
        let upgraded = world.agent("upgrade t", 3);
        assert_eq!(
            addresses(&upgraded, "conflict"),
            [format!("{CONFIG}model_name")]
        );
        assert_eq!(row(&world), json!({"model_name": "mine", "turns": 2}));
        world.ok("resolve t --all --take-target");
        assert_eq!(row(&world)["model_name"], "large");
    }
}

#[test]
fn writes_elsewhere_in_the_agent_never_block_a_push_or_its_rollback() {
    let world = installed();
    write_file(&world, "diary.md", "x");
    let write = "update files set content = content || 'x' where path = 'diary.md'";
    for moment in ["after-pull", "before-push"] {
        edit_at(&world, moment, write, true);
    }
    world.ship(json!({"model_name": "large", "turns": 1}));
    world.ok("upgrade t");
    assert_eq!(pushes(&world), 2);
    world.ok("rollback t");
    assert_eq!(row(&world)["model_name"], "small");
}

#[test]
fn a_file_that_never_stands_still_is_behind_and_keeps_its_edits() {
    let world = installed();
    let count = "update agents set config = json_set(config, '$.turns', json_extract(config, '$.turns') + 1)";
    edit_at(&world, "before-push", count, true);
    world.ship(json!({"model_name": "large", "turns": 1}));
    world.run("upgrade t").exits(1).says("keep changing");
    assert_eq!(world.drift("t"), "behind");
    world.remove("before-push");
    world.ok("upgrade t");
    assert_eq!(row(&world), json!({"model_name": "large", "turns": 9}));
}

#[test]
fn an_edit_just_before_an_uninstall_comes_back_with_its_rollback() {
    let world = installed();
    edit_row(&world, "turns", json!(30));
    let add = "insert into files values ('t', 'late.md', 'Late.', 0)";
    edit_at(&world, "before-push", add, false);
    world.ok("uninstall t");
    world.ok("rollback t");
    assert_eq!(file(&world, "late.md"), "Late.");
}

#[test]
fn a_push_dies_with_a_run_that_is_killed() {
    let world = installed();
    world.ship(json!({"model_name": "large", "turns": 1}));
    // The lock is free again only when the push and all that it started have ended.
    let hold = "import fcntl, time; held = open('held', 'w'); fcntl.flock(held, fcntl.LOCK_EX); open('started', 'w'); time.sleep(120)";
    world.write("before-push", format!("python3 -S -E -c \"{hold}\""));
    let mut run = world.command("upgrade t").spawn().unwrap();
    while !world.path("started").exists() {
        assert!(run.try_wait().unwrap().is_none());
        std::thread::sleep(Duration::from_millis(10));
    }
    run.kill().and_then(|()| run.wait()).unwrap();
    let held = std::fs::File::open(world.path("held")).unwrap();
    let has_ended = (0..6000).any(|_| {
        std::thread::sleep(Duration::from_millis(10));
        held.try_lock().is_ok()
    });
    assert!(has_ended);
    assert_eq!(row(&world)["model_name"], "small");
}
