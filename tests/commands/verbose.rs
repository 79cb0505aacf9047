//! `-v` and `-vv`: log lines on standard error.

use serde_json::json;

use crate::support::{Run, World};

fn with_two_agents() -> World {
    let w = World::new();
    w.ship(json!({}));
    w.ok("install bundles/t");
    w.ok("install bundles/t --slug u");
    w
}

#[test]
fn each_v_adds_a_level_and_leaves_the_output_alone() {
    let w = with_two_agents();
    let plain = w.ok("upgrade --all --format json");
    assert_eq!(plain.stderr, "");

    let debug = w.ok("-v upgrade --all --format json");
    assert_eq!(debug.json(), plain.json());
    assert!(!debug.stderr.contains("trace:"), "{}", debug.stderr);
    debug.says(&format!("debug: using the home data={:?}", w.path("home")));

    // Several agents are upgraded on worker threads.
    let trace = w.ok("upgrade --all --verbose --verbose --format json");
    assert_eq!(trace.json(), plain.json());
    trace
        .says("debug: using the home")
        .says("trace: working on t\n")
        .says("trace: working on u\n");
}

#[test]
fn the_log_names_the_project() {
    let w = World::new();
    w.write("team/README", "");
    let in_team = |line| Run::of(w.command(line).current_dir(w.path("team"))).exits(0);
    in_team("init");
    in_team("list -v").says(&format!("using the project root={:?}", w.path("team")));
    assert!(!in_team("list -v -g").stderr.contains("using the project"));
}

#[test]
fn log_lines_mask_secrets() {
    let w = World::new();
    let url = "https://me:hunter2@127.0.0.1:1/b.tar?token=hunter3";
    let run = w.run(&format!("install -vv --offline {url}")).exits(1);
    assert!(!run.stderr.contains("hunter"), "{}", run.stderr);
    run.says("trace: working on https://");
    w.run("install -vv ./API_TOKEN=hunter4")
        .says("/API_TOKEN=********\n");
}

#[test]
fn a_log_line_is_one_line_with_no_control_characters() {
    let w = World::new();
    let mut command = w.command("install -vv");
    let run = Run::of(command.arg("./a\u{1b}[2J\nerror: b")).exits(1);
    run.says("trace: working on ./a\\u001b[2J\\nerror: b\n");
}
