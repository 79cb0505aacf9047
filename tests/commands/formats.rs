//! `get` and `set` in the formats where quoting and types need care.

use crate::support::World;

const LIVE: &str = "home/agents/t";

fn installed(file: &str, text: &str) -> World {
    let world = World::new();
    world.write(&format!("src/{file}"), text);
    world.ok("install ./src --slug t");
    world
}

/// Sets each key to a value as an operator types it, and returns the file.
fn after_setting(file: &str, text: &str, values: &[(&str, &str)]) -> String {
    let world = installed(file, text);
    for (key, value) in values {
        let address = format!("{file}:{key}");
        let mut command = world.program(env!("CARGO_BIN_EXE_agent"));
        let done = command
            .args(["set", "t", &address, value])
            .output()
            .unwrap();
        assert!(done.status.success(), "{done:?}");
    }
    world.read(&format!("{LIVE}/{file}"))
}

#[test]
fn set_writes_what_both_versions_of_yaml_read_alike() {
    let values = [("eps", "1e-5"), ("big", "2E3"), ("country", "\"NO\"")];
    assert_eq!(
        after_setting("c.yaml", "eps: 0.1\nbig: 1\ncountry: NO\n", &values),
        "eps: 1.0e-5\nbig: 2.0e+3\ncountry: \"NO\"\n"
    );
}

#[test]
fn quoting_a_yaml_boolean_is_drift_that_shows_the_quotes() {
    let world = installed("c.yaml", "mode: off\n");
    world.write(&format!("{LIVE}/c.yaml"), "mode: \"off\"\n");
    let shown = world.ok("status t").stdout;
    assert!(
        shown.contains(" off") && shown.contains("\"off\""),
        "{shown}"
    );
}

#[test]
fn text_set_in_an_env_file_stays_text() {
    let values = [
        ("A", "30"),
        ("B", "two words"),
        ("C", "$(reboot) #1"),
        ("D", "it's $5\nEVIL=1"),
    ];
    assert_eq!(
        after_setting(".env", "export A=1 # turns\nexport B='b'\n", &values),
        "export A=30 # turns\nexport B='two words'\nexport C='$(reboot) #1'\n\
         export D=\"it's \\$5\\nEVIL=1\"\n"
    );
}

#[test]
fn set_in_an_ini_file_adds_keys_and_sections_in_its_style() {
    let values = [("a.x", "true"), ("a.y", "one\n[evil]"), ("b.z", "2")];
    assert_eq!(
        after_setting("c.ini", "[a]\nx=1\n", &values),
        "[a]\nx=true\ny=one\n    [evil]\n\n[b]\nz = 2\n"
    );
}

#[test]
fn set_reaches_a_record_and_toml_front_matter() {
    assert_eq!(
        after_setting("a.jsonl", "{\"id\":\"x\"}\n", &[("x.n", "[1, 2]")]),
        "{\"id\":\"x\",\"n\":[1,2]}\n"
    );
    assert_eq!(
        after_setting("a.md", "+++\na = 1\n+++\nx\n", &[("b", "1.50")]),
        "+++\na = 1\nb = 1.5\n+++\nx\n"
    );
}

#[test]
fn a_number_that_json_lacks_is_named() {
    let world = installed("a.json", "{\"n\": 1}\n");
    world.write(&format!("{LIVE}/a.json"), "{\"n\": NaN}\n");
    world.run("get t a.json:n").exits(1).says("no NaN");
}

#[test]
fn a_list_cannot_be_set_in_an_env_file() {
    let world = installed(".env", "A=1\n");
    assert_eq!(world.run("set t .env:A [1]").code, Some(1));
    assert_eq!(world.read(&format!("{LIVE}/.env")), "A=1\n");
}
