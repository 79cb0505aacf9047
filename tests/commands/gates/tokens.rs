//! A source's token reaches no command that the operator has configured.

use serde_json::json;

use super::configure;
use crate::sources::fixtures::amplifier;
use crate::support::{Run, World};

#[test]
fn no_command_gets_a_token_under_any_name() {
    let w = World::new();
    let log = |name: &str| json!(["sh", "-c", format!("env > {}", w.path(name).display())]);
    let command = |name| json!({"command": log(name)});
    let settings = json!({
        "network": {"tokens": {"https://git.example.com": "FORGE_LOGIN"}},
        "check": command("check"),
        "reload": command("reload"),
        "health": command("health"),
        "modules": {"activate": log("activate")},
    });
    configure(&w, settings);
    w.write("m/code", "one");
    w.write("t/bundle.yaml", amplifier("t", &[], &[("m", "../m")]));
    for line in ["install ./t", "upgrade t"] {
        w.write("t/notes.txt", line);
        let mut command = w.command(&format!("{line} --token-env ASKED_FOR"));
        command.envs([
            ("FORGE_LOGIN", "hunter2"),
            ("A_COPY", "hunter2"),
            ("ASKED_FOR", "hunter3"),
            ("HARMLESS", "seen"),
        ]);
        Run::of(&mut command).exits(0);
    }
    for name in ["check", "reload", "health", "activate"] {
        let seen = w.read(name);
        assert!(
            seen.contains("HARMLESS=seen") && !seen.contains("hunter"),
            "{name}: {seen}"
        );
    }
}
