//! The runtimes that read agents from a folder.

use std::fs;

use serde_json::json;

use crate::snapshot::assert_output;
use crate::support::{AWARE_FIELDS, Run, World, tree};

pub const SKILL: &str =
    "---\nname: pdf\ndescription: Reads files.\n---\n# Use\n\nOld way.\n\n# Limit\n\nTen.\n";
const LINK: &str = "user/.claude/skills/pdf";

pub fn with_skill() -> World {
    let world = World::new();
    world.write("pdf/SKILL.md", SKILL);
    world
}

/// Each file and link below the user's home directory; a file by its name alone.
pub fn placed(world: &World) -> Vec<String> {
    let entries = tree(&world.path("user")).into_iter();
    entries
        .map(|(path, content)| {
            if content.starts_with("-> ") {
                format!("{path} {content}")
            } else {
                path
            }
        })
        .collect()
}

#[test]
fn a_skill_has_one_real_copy_and_relative_links_which_go_with_it() {
    let world = with_skill();
    assert_output!(world.run("install ./pdf --for claude,codex,cursor,gemini,copilot"), @r"
    exit: 0
    --- stdout
    pdf: installed (1 file, for claude, codex, copilot, cursor, gemini)
      [ROOT]/user/.agents/skills/pdf
    ");
    assert_eq!(
        placed(&world),
        [
            ".agents/skills/pdf/SKILL.md",
            ".claude/skills/pdf -> ../../.agents/skills/pdf",
            ".copilot/skills/pdf -> ../../.agents/skills/pdf",
            ".cursor/skills/pdf -> ../../.agents/skills/pdf",
        ]
    );
    let before = placed(&world);
    world.ok("uninstall pdf");
    assert_eq!(placed(&world), [] as [&str; 0]);
    world.ok("rollback pdf");
    assert_eq!(placed(&world), before);
}

#[test]
fn a_lost_link_is_behind_and_one_that_was_replaced_is_never_overwritten() {
    let world = with_skill();
    world.ok("install ./pdf --for claude,codex");
    fs::remove_file(world.path(LINK)).unwrap();
    assert_output!(world.run("status pdf --exit-code"), @r"
    exit: 3
    --- stdout
    AGENT  VERSION  DRIFT   CHANGES
    pdf    -        behind  runtime behind

      runtime         its link [ROOT]/user/.claude/skills/pdf is gone

    next: agent upgrade pdf
    ");
    world.run("doctor").exits(3).prints("is gone");
    world.ok("upgrade --all");
    assert_eq!(world.drift("pdf"), "none");

    fs::remove_file(world.path(LINK)).unwrap();
    world.write(&format!("{LINK}/SKILL.md"), "someone else's");
    assert_eq!(world.agent("status pdf", 1)["drift"], "unknown");
    world
        .run("upgrade pdf")
        .exits(1)
        .says("something else runs there");
    world.ok("uninstall pdf");
    assert_eq!(placed(&world), [".claude/skills/pdf/SKILL.md"]);
}

#[test]
fn with_no_runtime_a_skill_gets_a_hint_whose_command_attaches_it() {
    let world = with_skill();
    assert_output!(world.run("install ./pdf"), @r"
    exit: 0
    --- stdout
    pdf: installed (1 file)
      [ROOT]/home/agents/pdf
    --- stderr
    hint: no tool reads that folder; to place it where one does (also codex, cursor, gemini, copilot):
      agent install pdf --for claude
    ");
    world.write("home/agents/pdf/SKILL.md", SKILL.replace("Ten", "Twenty"));
    assert_output!(world.run("install pdf --for claude"), @r"
    exit: 0
    --- stdout
    pdf: attached (for claude)
    ");
    assert!(world.read(&format!("{LINK}/SKILL.md")).contains("Twenty"));

    // Gaining a runtime is an operation like any other, and is undone alone.
    world.write("pdf/SKILL.md", SKILL.replace("Old", "New"));
    world.ok("upgrade pdf");
    world
        .ok("upgrade --all --install --for cursor")
        .prints("now runs in claude, cursor");
    for (runtimes, usage) in [
        (json!(["claude"]), "New"),
        (json!(["claude"]), "Old"),
        (json!(null), "Old"),
    ] {
        world.ok("rollback pdf");
        assert_eq!(world.agent("list", 0)["runtimes"], runtimes);
        let live = world.read("home/agents/pdf/SKILL.md");
        assert!(live.contains(usage) && live.contains("Twenty"), "{live}");
    }
    assert_eq!(placed(&world), [] as [&str; 0]);
}

#[test]
fn the_default_in_the_settings_is_used_where_it_fits() {
    let world = with_skill();
    world.ship(json!({}));
    world.write("home/config.yaml", "for: Claude, aware\n");
    let mut install = world.command("install ./pdf bundles/t");
    let run = Run::of(install.env("CLAUDE_CONFIG_DIR", world.path("user/elsewhere"))).exits(0);
    assert_eq!(run.stderr, "");
    assert_eq!(placed(&world), ["elsewhere/skills/pdf/SKILL.md"]);
    assert!(world.live("t").is_dir());
}

#[test]
fn a_place_that_would_not_load_or_is_taken_is_refused() {
    let world = with_skill();
    world
        .run("install ./pdf --into user/.claude/skills")
        .exits(1)
        .says("--for claude");
    world
        .run("install ./pdf --into team/.agents/skills")
        .exits(1)
        .says("--for codex");
    world
        .run("install ./pdf --for cluade")
        .exits(1)
        .says("did you mean `claude`");
    world.write(&format!("{LINK}/SKILL.md"), SKILL);
    world
        .run("install ./pdf --for claude,codex")
        .exits(1)
        .says("agent adopt");
    assert_eq!(placed(&world), [".claude/skills/pdf/SKILL.md"]);
    world.ok("adopt ./pdf --for claude,codex");
    assert_eq!(
        placed(&world),
        [
            ".agents/skills/pdf -> ../../.claude/skills/pdf",
            ".claude/skills/pdf/SKILL.md"
        ]
    );
}

#[test]
fn two_runtimes_whose_folders_are_one_need_no_link() {
    let world = with_skill();
    fs::create_dir_all(world.path("user/.agents/skills")).unwrap();
    fs::create_dir(world.path("user/.claude")).unwrap();
    std::os::unix::fs::symlink("../.agents/skills", world.path("user/.claude/skills")).unwrap();
    world.ok("install ./pdf --for claude,codex");
    assert_eq!(
        placed(&world),
        [
            ".agents/skills/pdf/SKILL.md",
            ".claude/skills -> ../.agents/skills"
        ]
    );
}

#[test]
fn aware_gets_a_real_folder_under_the_id_as_it_is_spelled() {
    let world = World::new();
    world.write(
        "all/one/manifest.yaml",
        format!("agent: cad-2024.0\n{AWARE_FIELDS}"),
    );
    world.write(
        "all/two/manifest.yaml",
        format!("agent: Mail.v2\n{AWARE_FIELDS}"),
    );
    world.ok("registry add ./all");
    world.ok("install cad-2024-0");
    world.write("home/agents/cad-2024-0/own.txt", "mine\n");
    world.ok("upgrade --all --install --for aware");
    assert_eq!(
        placed(&world),
        [
            ".aware/agents/Mail.v2/manifest.yaml",
            ".aware/agents/cad-2024.0/manifest.yaml",
            ".aware/agents/cad-2024.0/own.txt"
        ]
    );
    world.ok("status --exit-code");

    world.write("bad/manifest.yaml", format!("agent: a/b\n{AWARE_FIELDS}"));
    world
        .run("install ./bad --for aware")
        .exits(1)
        .says("cannot be the name of a folder");
}

#[test]
fn a_runtime_of_ones_own_may_be_a_directory_and_its_settings_are_checked() {
    let world = with_skill();
    let runtimes =
        "{mine: {directory: ~/agents}, near: {directory: agents}, half: {pull: [x]}, bare: {}}";
    world.write("home/config.yaml", format!("runtimes: {runtimes}\n"));
    world
        .run("install ./pdf --for near")
        .exits(1)
        .says("runtimes.near")
        .says("relative path");
    world
        .run("install ./pdf --for half")
        .exits(1)
        .says("only one of `pull` and `push`");
    world
        .run("install ./pdf --for bare")
        .exits(1)
        .says("how to reach the runtime");
    world.ok("install ./pdf --for mine");
    assert_eq!(placed(&world), ["agents/pdf/SKILL.md"]);
}

#[test]
fn all_that_a_folder_holds_of_the_registered_bundles_is_adopted() {
    let world = World::new();
    world.write(
        "all/cad/manifest.yaml",
        format!("agent: cad-2024.0\n{AWARE_FIELDS}limit: 1\n"),
    );
    world.write(
        "all/mail/manifest.yaml",
        format!("agent: mail\n{AWARE_FIELDS}"),
    );
    world.write(
        "user/.aware/agents/cad-2024.0/manifest.yaml",
        format!("agent: cad-2024.0\n{AWARE_FIELDS}limit: 1\nmine: 2\n"),
    );
    world.write("user/.aware/agents/own/manifest.yaml", "agent: own\n");
    world.ok("registry add ./all");
    let before = tree(&world.path("user"));
    world
        .run("adopt --all --for aware --dry-run")
        .exits(3)
        .prints("1 agent would be adopted");
    world
        .run("adopt --all --for aware")
        .exits(3)
        .prints("1 agent adopted")
        .says("left alone in aware, as no copy of a registered bundle: own");
    assert_eq!(tree(&world.path("user")), before);
    assert_eq!(world.agent("list", 0)["runtimes"], json!(["aware"]));
    world.ok("resolve cad-2024-0 manifest.yaml:mine --keep-local");
    assert_eq!(world.drift("cad-2024-0"), "local");
    world
        .ok("adopt --all --for aware")
        .prints("1 tracked already");
}

#[test]
fn an_agent_can_leave_any_runtime_and_come_back_with_its_edits() {
    let world = with_skill();
    world.ok("install ./pdf --for claude,codex,gemini,kiro");
    world.write(&format!("{LINK}/SKILL.md"), SKILL.replace("Ten", "Twenty"));
    world.write(&format!("{LINK}/own.md"), "mine");
    let at_first = placed(&world);
    world
        .ok("uninstall pdf --for gemini-cli")
        .says("gemini still finds it");
    world
        .run("uninstall pdf --for cursor")
        .exits(1)
        .says("does not run in cursor");

    world
        .ok("uninstall pdf --for codex")
        .prints("taken out of codex");
    let moved = [
        ".claude/skills/pdf/SKILL.md",
        ".claude/skills/pdf/own.md",
        ".kiro/skills/pdf -> ../../.claude/skills/pdf",
    ];
    assert_eq!(placed(&world), moved);
    assert_eq!(world.drift("pdf"), "local");
    world.ok("rollback pdf");
    assert_eq!(placed(&world), at_first);

    world.ok("uninstall pdf --for codex,claude,kiro");
    assert_eq!(placed(&world), [] as [&str; 0]);
    world.write("pdf/SKILL.md", SKILL.replace("Old", "New"));
    world.ok("upgrade pdf");
    world.ok("install pdf --for claude");
    let live = world.read(&format!("{LINK}/SKILL.md"));
    assert_eq!(live, SKILL.replace("Old", "New").replace("Ten", "Twenty"));
    assert_eq!(world.read(&format!("{LINK}/own.md")), "mine");
}

#[test]
fn adopting_all_leaves_a_namesake_alone_and_makes_no_link() {
    let world = with_skill();
    world.ok("registry add ./pdf");
    let own = "---\nname: pdf\ndescription: Our invoices.\n---\nUse the billing system.\n";
    world.write("user/.cursor/skills/pdf/SKILL.md", own);
    world.write("user/.agents/skills/pdf/SKILL.md", SKILL);
    world.write("user/.claude/skills/pdf/SKILL.md", SKILL);
    let before = placed(&world);
    world
        .ok("adopt --all --for claude,codex,cursor,copilot")
        .prints("2 agents adopted")
        .prints("pdf-claude")
        .says("left alone in cursor");
    world.ok("upgrade --all");
    assert_eq!(placed(&world), before);
    assert_eq!(world.read("user/.cursor/skills/pdf/SKILL.md"), own);
}

#[test]
fn a_tilde_that_no_shell_filled_in_means_the_users_home() {
    let world = with_skill();
    world.ok("install ./pdf --into=~/mine");
    assert_eq!(placed(&world), ["mine/SKILL.md"]);
}

#[test]
fn a_runtime_is_never_given_to_the_agent_of_another_source() {
    let world = with_skill();
    world.ok("install ./pdf");
    world.write("other/pdf/SKILL.md", SKILL.replace("Old", "Another"));
    world
        .run("install ./other/pdf --for claude")
        .exits(1)
        .says("already installed");
    assert_eq!(placed(&world), [] as [&str; 0]);
}

#[test]
fn bytecode_does_not_block_a_second_install_but_a_file_of_the_users_does() {
    let world = with_skill();
    world.ok("install ./pdf --for claude");
    world.write(&format!("{LINK}/scripts/__pycache__/lib.pyc"), "bytes");
    world.ok("uninstall pdf");
    world.ok("install ./pdf --for claude");
    assert_eq!(world.drift("pdf"), "none");

    world.write(&format!("{LINK}/scripts/mine.py"), "mine");
    world.ok("uninstall pdf");
    let again = world.run("install ./pdf --for claude");
    again.exits(1).says("is already there");
}

#[test]
#[cfg(target_os = "linux")]
fn a_skill_that_the_tool_would_pass_over_is_not_placed() {
    let world = World::new();
    world.write("pdf/skill.md", SKILL);
    let install = world.run("install ./pdf --for claude");
    install.exits(1).says("it reads SKILL.md");
    assert!(!world.path(LINK).exists());
}
