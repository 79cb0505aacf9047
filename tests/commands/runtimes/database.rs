//! The example runtime on a real SQLite database, behind a wrapper that a test can make misbehave.

use rusqlite::Connection;
use serde_json::{Value, json};

use crate::support::{PROJECT, World};

/// Runs `before-VERB` first if there is one, which may end the command, and `after-VERB` last.
const WRAPPER: &str = r#"
verb=$2 folder=$4
echo "$verb" >> calls
if [ -f "before-$verb" ]; then . "./before-$verb"; fi
if [ "$verb" = push ] && [ -f expect-anything ]; then python3 -S -E expect-anything "$0"; exec < message; fi
python3 -S -E "$0" "$@" || exit
if [ -f "after-$verb" ]; then . "./after-$verb"; fi
"#;

/// A world whose config.yaml has the runtime `crm`, with these further settings.
pub fn with_runtime(mut settings: Value) -> World {
    let world = World::new();
    let program = format!("{PROJECT}/examples/sqlite-runtime.py");
    for verb in ["pull", "push"] {
        settings[verb] = json!([
            "sh",
            "-c",
            WRAPPER,
            program,
            world.path("crm.sqlite"),
            verb,
            "{slug}",
            "{dir}"
        ]);
    }
    world.write(
        "home/config.yaml",
        json!({"runtimes": {"crm": settings}}).to_string(),
    );
    world
}

/// Runs this script after each pull. The push then expects what the database has, which the script has not seen.
pub fn alter_pulls(world: &World, script: &str) {
    world.write("after-pull", script);
    let expect_anything = r#"
import hashlib, json, runpy, sqlite3, sys
message = json.load(sys.stdin)
files = runpy.run_path(sys.argv[1])["export"](sqlite3.connect("crm.sqlite"), message["slug"])
for path in message["expected"]:
    message["expected"][path] = hashlib.sha256(files[path][0]).hexdigest() if path in files else None
json.dump(message, open("message", "w"))
"#;
    world.write("expect-anything", expect_anything);
}

/// Agent `t` runs in `crm`, with a model and a number of turns.
pub fn installed() -> World {
    let world = with_runtime(json!({}));
    world.ship(json!({"model_name": "small", "turns": 1}));
    world.write(
        "bundles/t/prompt.md",
        "# Voice\n\nBe brief.\n\n# Limits\n\nTen.\n",
    );
    world.ok("install bundles/t --for crm");
    world
}

pub fn open(world: &World) -> Connection {
    Connection::open(world.path("crm.sqlite")).unwrap()
}

/// The settings in the row of agent `t`; null if there is no such row.
pub fn row(world: &World) -> Value {
    let config = open(world).query_row("select config from agents where slug = 't'", [], |row| {
        row.get::<_, String>(0)
    });
    config.map_or(Value::Null, |text| serde_json::from_str(&text).unwrap())
}

/// Edits the row, as the runtime's own interface would.
pub fn edit_row(world: &World, key: &str, value: Value) {
    let sql = "update agents set config = json_set(config, ?, json(?)) where slug = 't'";
    assert_eq!(
        open(world)
            .execute(sql, [format!("$.{key}"), value.to_string()])
            .unwrap(),
        1
    );
}

pub fn file(world: &World, path: &str) -> String {
    let sql = "select cast(content as text) from files where slug = 't' and path = ?";
    open(world)
        .query_row(sql, [path], |row| row.get(0))
        .unwrap()
}

pub fn write_file(world: &World, path: &str, content: &str) {
    let sql = "insert or replace into files values ('t', ?, ?, 0)";
    open(world).execute(sql, [path, content]).unwrap();
}

pub fn pushes(world: &World) -> usize {
    world
        .read("calls")
        .lines()
        .filter(|verb| *verb == "push")
        .count()
}

pub fn remove(world: &World, name: &str) {
    std::fs::remove_file(world.path(name)).unwrap();
}
