//! `agent setup`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::projects::team::{Checkout, skill};
use crate::support::{BINARY, Run, World, tree};

const CLAUDE: &str = "user/.claude/settings.json";

fn with_claude(settings: &str) -> World {
    let w = World::with_remotes();
    w.write(CLAUDE, settings);
    w
}

fn settings(w: &World, file: &str) -> Value {
    serde_json::from_str(&w.read(file)).unwrap()
}

fn start_hooks(w: &World) -> Vec<String> {
    let groups = settings(w, CLAUDE)["hooks"]["SessionStart"].take();
    let groups = groups.as_array().unwrap().iter();
    Vec::from_iter(groups.map(|it| it["hooks"][0]["command"].as_str().unwrap().to_owned()))
}

#[test]
fn it_adopts_and_gives_each_tool_the_hook_and_the_skill_once() {
    let w = with_claude("{}");
    for tool in [".codex", ".cursor", ".gemini", ".copilot", ".kiro"] {
        fs::create_dir(w.path("user").join(tool)).unwrap();
    }
    w.release_skill("pdf", "Old way.", "Ten.");
    w.write(
        "user/.agents/skills/pdf/SKILL.md",
        skill("pdf", "Old way.", "Twenty."),
    );
    let entry = json!({"sourceType": "git", "sourceUrl": "https://example.com/skills", "skillPath": "pdf/SKILL.md",
        "skillFolderHash": w.git("remotes/skills", "rev-parse HEAD:pdf")});
    w.write(
        "user/.agents/.skill-lock.json",
        json!({"version": 3, "skills": {"pdf": entry}}).to_string(),
    );

    let before = tree(&w.path("user"));
    w.run("setup")
        .exits(1)
        .prints("1 agent would be adopted")
        .says("--yes");
    assert_eq!(tree(&w.path("user")), before);

    w.ok("setup --yes").says("/hooks");
    assert_eq!(
        [w.drift("pdf"), w.drift("agent-bundles")],
        ["local", "none"]
    );
    assert!(!w.path("user/.claude/skills/pdf").exists());
    for folder in [".claude", ".agents", ".kiro"] {
        assert!(
            w.read(&format!("user/{folder}/skills/agent-bundles/SKILL.md"))
                .contains("--hold-risky")
        );
    }
    let command = json!(start_hooks(&w)[0]);
    for (file, place) in [
        (
            ".gemini/settings.json",
            "/hooks/SessionStart/0/hooks/0/command",
        ),
        (".cursor/hooks.json", "/hooks/sessionStart/0/command"),
        (
            ".copilot/hooks/agent-bundles.json",
            "/hooks/sessionStart/0/bash",
        ),
    ] {
        assert_eq!(
            settings(&w, &format!("user/{file}")).pointer(place),
            Some(&command),
            "{file}"
        );
    }
    assert!(
        w.read("user/.codex/hooks.json")
            .contains("--format notice --for codex")
    );
    w.write("new/SKILL.md", skill("new", "One.", "Two."));
    assert_eq!(
        w.agent("install ./new", 0)["runtimes"]
            .as_array()
            .unwrap()
            .len(),
        6
    );

    let (after, config) = (tree(&w.path("user")), w.read("home/config.yaml"));
    w.ok("setup");
    assert_eq!(
        (tree(&w.path("user")), w.read("home/config.yaml")),
        (after, config)
    );
}

#[test]
fn the_hook_outlives_the_program_that_set_it_up_and_needs_no_variable() {
    let w = with_claude("{}");
    let home = w.path("my home's");
    fs::create_dir(w.path("_npx")).unwrap();
    Run::of(w.program("cp").args([BINARY, "_npx/agent-bundles"])).exits(0);
    w.write("pdf/SKILL.md", skill("pdf", "Old way.", "Ten."));
    for line in ["setup --yes", "install ./pdf"] {
        let mut command = w.program(w.path("_npx/agent-bundles"));
        Run::of(
            command
                .args(line.split(' '))
                .env("AGENT_BUNDLES_HOME", &home),
        )
        .exits(0);
    }
    fs::remove_dir_all(w.path("_npx")).unwrap();
    w.write("pdf/SKILL.md", skill("pdf", "New way.", "Ten."));

    let shell = |line: &str| {
        Run::of(
            w.program("sh")
                .args(["-c", line])
                .env_remove("AGENT_BUNDLES_HOME"),
        )
        .exits(0)
    };
    let notice = shell(&start_hooks(&w)[0]).json();
    let message = notice["systemMessage"].as_str().unwrap();
    assert!(message.starts_with("Updates wait for pdf"), "{message}");
    assert!(message.contains("/built-in/bin/agent-bundles"), "{message}");
    let program = w.read("user/.claude/skills/agent-bundles/program.txt");
    shell(&format!("{} upgrade --all", program.trim())).prints("pdf: upgraded");
}

#[test]
fn the_users_settings_keep_every_byte_and_undo_gives_them_back() {
    for original in [
        "{\n    \"model\":   \"mine\"\n}\n",
        "\u{feff}{\r\n\t\"n\": 1.10\r\n}",
        "{\"hooks\": {\"SessionStart\": [ {\"hooks\": [{\"type\":  \"command\", \"command\": \"date\"}]} ]}}\n",
        "{\n  \"hooks\": {\n    \"Stop\": []\n  }\n}\n",
    ] {
        let w = with_claude(original);
        w.write("home/config.yaml", "# Mine.\nfor: codex\n");
        w.ok("setup --yes");
        let mut written = w.read(CLAUDE).into_bytes().into_iter();
        assert!(original.bytes().all(|byte| written.any(|it| it == byte)));
        assert_eq!(w.read(CLAUDE).matches("--format notice").count(), 1);
        w.ok("setup --undo --yes");
        assert_eq!(w.read(CLAUDE), original);
        assert_eq!(w.read("home/config.yaml"), "# Mine.\nfor: codex\n");
        assert!(!w.path("user/.claude/skills/agent-bundles").exists());
        w.ok("setup --undo").prints("Nothing to undo");
    }
}

#[test]
fn settings_that_do_not_parse_are_named_and_left_and_the_rest_is_done() {
    for broken in [
        "{\"model\": ",
        "[]",
        "{\"hooks\": {\"SessionStart\": \"date\"}}",
        "{\"hooks\": 1}",
        "{\n  // Mine.\n}",
        "{\"model\": \"mine\",}",
    ] {
        let w = with_claude(broken);
        w.write("user/.gemini/settings.json", "{\n  // Mine.\n}\n");
        w.run("setup --yes")
            .exits(1)
            .says(".claude/settings.json is left as it is");
        assert_eq!(w.read(CLAUDE), broken);
        let gemini = w.read("user/.gemini/settings.json");
        assert!(
            gemini.contains("// Mine.") && gemini.contains("SessionStart"),
            "{gemini}"
        );
    }
}

#[test]
fn the_hook_of_another_home_is_replaced_and_the_users_own_is_not() {
    let w = with_claude("{}");
    Run::of(
        w.command("setup --yes")
            .env("AGENT_BUNDLES_HOME", w.path("other")),
    )
    .exits(0);
    fs::remove_dir_all(w.path("user/.claude/skills")).unwrap();
    w.ok("setup --yes");
    let hooks = start_hooks(&w);
    assert!(hooks.len() == 1 && !hooks[0].contains("other"), "{hooks:?}");

    let own = json!({"hooks": {"SessionStart": [{"hooks": [{"command": "agent status --format notice"}]}]}});
    w.write(CLAUDE, own.to_string());
    for line in ["setup --yes", "setup --undo --yes"] {
        w.ok(line);
        assert_eq!(settings(&w, CLAUDE), own);
    }
}

#[test]
fn a_newer_program_replaces_the_hooks_copy_and_an_older_one_does_not() {
    let w = with_claude("{}");
    w.ok("setup --yes");
    for (version, is_replaced) in [("999.0.0", false), ("0.0.1", true)] {
        w.write("home/built-in/bin/version", version);
        w.write("home/built-in/bin/agent-bundles", "other");
        w.ok("list");
        let copy = fs::read(w.path("home/built-in/bin/agent-bundles")).unwrap();
        assert_eq!(copy == fs::read(BINARY).unwrap(), is_replaced);
    }
}

#[test]
fn it_acts_on_the_home_in_a_project_too_and_status_points_to_it() {
    let w = with_claude("{}");
    w.ok("status").says("agent setup");
    let project = Checkout::init(&w, "team");
    let before = tree(&w.path("team"));
    project.ok("setup --yes");
    assert_eq!(tree(&w.path("team")), before);
    project.ok("list --global").prints("agent-bundles");
}

#[test]
fn an_edited_skill_leaves_the_tools_and_comes_back_with_its_edit() {
    let w = with_claude("{}");
    let file = "user/.claude/skills/agent-bundles/SKILL.md";
    w.ok("setup --yes");
    super::replace(&w, file, "nothing is urgent", "nothing is pressing");
    w.ok("setup --undo --yes");
    assert!(!w.path(file).exists());
    w.ok("setup --yes");
    assert!(w.read(file).contains("nothing is pressing"));
}

#[test]
fn a_tool_whose_hooks_are_off_is_named() {
    let w = with_claude("{\"disableAllHooks\": true}");
    w.ok("setup --yes")
        .says("Claude Code shows no notice, since `disableAllHooks`");
}

#[test]
fn read_only_settings_are_named_and_left() {
    let w = with_claude("{}");
    fs::set_permissions(w.path(CLAUDE), PermissionsExt::from_mode(0o444)).unwrap();
    let run = w.run("setup --yes").exits(1).says("read-only");
    assert_eq!(w.read(CLAUDE), "{}");
    assert!(!run.stdout.contains("adopted"), "{}", run.stdout);
}

#[test]
fn undo_keeps_the_users_comments() {
    let file = "user/.gemini/settings.json";
    for original in [
        "{\n  \"hooks\": {\n    // Mine.\n  }\n}\n",
        "{\n  // Mine.\n  \"hooks\": {}\n}\n",
        "{\n  \"hooks\": {\n    \"SessionStart\": [\n      /* Mine. */\n    ]\n  }\n}\n",
    ] {
        let w = World::new();
        w.write(file, original);
        w.ok("setup --yes");
        w.ok("setup --undo --yes");
        assert_eq!(w.read(file), original);

        w.ok("setup --yes");
        super::replace(
            &w,
            file,
            "\"SessionStart\": [",
            "\"SessionStart\": [\n// Above ours.\n",
        );
        w.ok("setup --undo --yes");
        assert!(w.read(file).contains("// Above ours."));
    }
}

#[test]
fn one_hook_serves_two_machines_without_the_shells_variables() {
    let w = with_claude("{}");
    w.write("pdf/SKILL.md", skill("pdf", "Old way.", "Ten."));
    for line in ["setup --yes", "install ./pdf --into live"] {
        let mut command = w.command(line);
        command.env_remove("AGENT_BUNDLES_HOME");
        Run::of(command.env("XDG_DATA_HOME", w.path("user/my data"))).exits(0);
    }
    w.write("pdf/SKILL.md", skill("pdf", "New way.", "Ten."));
    let hook = start_hooks(&w).remove(0);
    let start = |home: &str| {
        let mut shell = w.program("sh");
        shell.args(["-c", &hook]).env_remove("AGENT_BUNDLES_HOME");
        Run::of(shell.env("HOME", w.path(home))).exits(0)
    };
    start("user").prints("Updates wait for pdf");
    let lacking = start("server");
    assert_eq!(lacking.stdout + &lacking.stderr, "");
    fs::rename(w.path("user"), w.path("server")).unwrap();
    start("server").prints("Updates wait for pdf");
}

#[test]
fn a_hook_that_the_user_has_added_to_is_theirs() {
    let w = with_claude("{}");
    w.ok("setup --yes");
    super::replace(&w, CLAUDE, "--format notice", "--format notice; date");
    let edited = w.read(CLAUDE);
    for line in ["setup --yes", "setup --undo --yes"] {
        w.ok(line);
        assert_eq!(w.read(CLAUDE), edited);
    }
}
