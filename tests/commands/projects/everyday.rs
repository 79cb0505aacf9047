//! What one person and a teammate do in a project.

use super::team::{Checkout, LOCK, PDF, skill, source};
use crate::snapshot::assert_output;
use crate::sources::fixtures::amplifier;
use crate::support::{World, addresses};

#[test]
fn a_project_is_made_used_and_told_apart_from_the_home() {
    let world = World::with_remotes();
    world.release_skill("pdf", "Old way.", "Ten.");
    world.write("shop/docs/index.md", "");
    let shop = Checkout::at(&world, "shop");
    assert_output!(shop.run("init"), @r"
    exit: 0
    --- stdout
    Wrote agent-bundles.lock. In [ROOT]/shop and below, commands now act on this project's agents.
    --- stderr
    hint: add agents with `agent install`, or `agent adopt` for copies that are here already; then commit
    ");
    assert_output!(shop.run("init"), @r"
    exit: 0
    --- stdout
    [ROOT]/shop is a project already.
    ");
    assert_output!(shop.run(&format!("install {}", source("pdf"))), @r"
    exit: 0
    --- stdout
    pdf: installed (1 file)
      [ROOT]/shop/agents/pdf
    --- stderr
    note: in the project [ROOT]/shop (--global: the home)
    hint: no tool reads that folder; to place it where one does (also codex, cursor, gemini, copilot):
      agent install pdf --for claude
    ");
    assert_output!(shop.beside("shop/docs").run("status --refresh"), @r"
    exit: 0
    --- stdout
    AGENT  VERSION  DRIFT  CHANGES
    pdf    -        none

    pdf: git+https://example.com/skills#subdirectory=pdf at [COMMIT]
    --- stderr
    note: in the project [ROOT]/shop (--global: the home)
    ");
    assert_output!(shop.run("status --global"), @r"
    exit: 0
    --- stdout
    No agents are installed.
    --- stderr
    hint: `agent setup` takes over the skills that you have, and `agent install SOURCE` adds one
    ");
    let report = shop.ok("list --format json").json();
    assert_eq!(report["project"], world.path("shop").to_str().unwrap());
    assert!(shop.ok("list --global --format json").json()["project"].is_null());
}

#[test]
fn a_fresh_clone_is_checked_and_nothing_is_written_in_it() {
    let world = World::with_remotes();
    let mate = Checkout::with_edited_skill(&world).clone_as("mate");
    assert_eq!(mate.agent("status --exit-code", 0)["drift"], "local");
    world.release_skill("pdf", "New way.", "Fifteen.");
    for line in [
        "list",
        "status --refresh",
        "diff --all",
        "conflicts",
        "rebase pdf",
        "history pdf",
        "get pdf SKILL.md#use",
        "upgrade --all --dry-run",
        "doctor",
    ] {
        assert!(matches!(mate.run(line).code, Some(0 | 3)), "{line}");
        mate.assert_clean();
    }
}

#[test]
fn after_a_teammates_upgrade_mine_starts_from_theirs() {
    let world = World::with_remotes();
    let lead = Checkout::with_edited_skill(&world);
    let mate = lead.clone_as("mate");
    world.release_skill("pdf", "Second way.", "Ten.");
    mate.ok("upgrade --all");
    mate.commit();
    lead.pull(&mate);
    // The remote's last answer here is older than that upgrade.
    assert!(!lead.ok("status").stdout.contains("behind"));
    world.release_skill("pdf", "Third way.", "Ten.");
    lead.ok("upgrade --all");
    assert_eq!(lead.read(PDF), skill("pdf", "Third way.", "Twenty."));
    lead.commit();
    lead.ok("upgrade --all");
    lead.assert_clean();
}

#[test]
fn a_conflict_outlasts_releases_in_other_clones_and_is_settled_once() {
    let world = World::with_remotes();
    let lead = Checkout::with_edited_skill(&world);
    world.release_skill("pdf", "Second way.", "Fifteen.");
    lead.run("upgrade --all").exits(3);
    lead.commit();
    let mate = lead.clone_as("mate");
    world.release_skill("pdf", "Third way.", "Fifteen.");
    mate.run("upgrade --all").exits(3);
    mate.commit();

    let third = mate.clone_as("third");
    let plan = third.agent("diff pdf", 0);
    assert_eq!(addresses(&plan, "conflict"), ["SKILL.md#limit"]);
    assert!(plan["changes"][0]["installed"].to_string().contains("Ten."));
    third.ok("resolve pdf --all --take-target");
    third.commit();
    lead.pull(&third);
    assert_eq!(lead.drift("pdf"), "none");
    assert!(!lead.read(LOCK).contains("installed"));
}

#[test]
fn the_lock_has_none_of_a_conflicts_values() {
    let world = World::with_remotes();
    world.release_skill("pdf", "Use.", "Ten.");
    let settings = |key: &str| format!("api_key: {key}\nturns: 1\n");
    world.commit("remotes/skills", &[("pdf/a.yaml", &settings("first-key"))]);
    let lead = Checkout::init(&world, "lead");
    lead.ok(&format!("install {}", source("pdf")));
    lead.ok("set pdf a.yaml:api_key own-key");
    world.commit("remotes/skills", &[("pdf/a.yaml", &settings("next-key"))]);
    lead.run("upgrade pdf").exits(3);
    let lock = lead.read(LOCK);
    assert!(lock.contains("a.yaml:api_key"), "{lock}");
    assert!(!lock.contains("-key") && !lock.contains(world.root.to_str().unwrap()));
}

#[test]
fn a_pin_and_an_uninstall_travel() {
    let world = World::with_remotes();
    let lead = Checkout::with_edited_skill(&world);
    lead.ok("pin pdf");
    lead.commit();
    let mate = lead.clone_as("mate");
    world.release_skill("pdf", "Second way.", "Ten.");
    assert_eq!(mate.agent("upgrade --all", 0)["action"], "skipped");
    mate.assert_clean();
    mate.ok("uninstall pdf");
    mate.commit();
    lead.pull(&mate);
    lead.ok("list").prints("No agents");
}

#[test]
fn a_rollback_takes_the_lock_back_too() {
    let world = World::with_remotes();
    let mate = Checkout::with_edited_skill(&world).clone_as("mate");
    world.release_skill("pdf", "Second way.", "Fifteen.");
    mate.run("upgrade pdf").exits(3);
    mate.commit();
    mate.ok("resolve pdf --all --take-target");
    mate.run("rollback pdf");
    mate.assert_clean();
    mate.ok("rollback pdf");
    assert_eq!(mate.git("diff HEAD~"), "");
}

#[test]
fn one_slug_in_two_projects_and_the_home_is_three_agents() {
    let world = World::with_remotes();
    let one = Checkout::with_edited_skill(&world);
    one.ok(&format!("install {} --global", source("pdf")));
    world.release_skill("pdf", "Second way.", "Ten.");
    world.write("other/README.md", "");
    let other = one.beside("other");
    other.ok("init");
    other.ok(&format!("install {}", source("pdf")));
    assert_eq!(other.drift("pdf"), "none");
    other.ok("uninstall pdf --purge");

    one.ok("upgrade pdf --global");
    assert_eq!(one.read(PDF), skill("pdf", "Old way.", "Twenty."));
    assert_eq!(one.drift("pdf"), "behind");
    assert_eq!(
        one.ok("history pdf --format json").json()["history"][0]["operation"],
        "install"
    );
}

#[test]
fn a_moved_project_keeps_its_history_and_its_old_place_starts_afresh() {
    let world = World::with_remotes();
    let lead = Checkout::with_edited_skill(&world);
    world.release_skill("pdf", "Second way.", "Ten.");
    lead.ok("upgrade pdf");
    world.rename("lead", "renamed");
    let renamed = lead.beside("renamed");
    assert_eq!(renamed.drift("pdf"), "local");
    // Only where the disk keeps a directory's time of birth can its history follow it.
    if world.path("renamed").metadata().unwrap().created().is_ok() {
        renamed.ok("rollback pdf");
        renamed.assert_clean();
    }
    assert!(!world.path("lead").exists());
    world.git(".", "clone -q renamed lead");
    lead.run("rollback pdf").exits(1).says("no operation left");
}

#[test]
fn a_checkout_with_crlf_has_no_drift_and_keeps_its_line_ends() {
    let world = World::with_remotes();
    Checkout::with_edited_skill(&world);
    world.git(".", "clone -q -c core.autocrlf=true lead windows");
    let windows = Checkout::at(&world, "windows");
    let status = windows.agent("status --exit-code", 0);
    assert_eq!(addresses(&status, "preserve-local"), ["SKILL.md#limit"]);
    world.release_skill("pdf", "Second way.", "Fifteen.");
    windows.run("upgrade --all").exits(3);
    for file in [LOCK, PDF] {
        let text = windows.read(file);
        assert_eq!(text.matches('\n').count(), text.matches("\r\n").count());
    }
    windows.commit();
    let plan = windows.clone_as("linux").agent("diff pdf", 0);
    assert_eq!(addresses(&plan, "conflict"), ["SKILL.md#limit"]);
    assert_eq!(addresses(&plan, "clean-apply"), [""; 0]);
}

#[test]
fn sync_restores_a_missing_agent_at_its_locked_commit_and_touches_no_other() {
    let world = World::with_remotes();
    let lead = Checkout::with_edited_skill(&world);
    world.release_skill("docx", "Old way.", "Ten.");
    lead.ok(&format!("install {}", source("docx")));
    lead.commit();
    world.release_skill("docx", "Second way.", "Ten.");
    let mate = lead.clone_as("mate");
    mate.remove_folder("agents/docx");
    assert_eq!(mate.agent("status docx --exit-code", 3)["drift"], "missing");
    assert_output!(mate.run("sync"), @r"
    exit: 0
    --- stdout
    docx: restored 1 file as committed
    1 other agent lacked nothing.
    --- stderr
    note: in the project [ROOT]/mate (--global: the home)
    ");
    mate.assert_clean();
    assert_output!(mate.run("sync"), @r"
    exit: 0
    --- stdout
    2 agents lacked nothing.
    --- stderr
    note: in the project [ROOT]/mate (--global: the home)
    ");
}

#[test]
fn sync_links_the_locked_commit_of_a_module_and_drops_those_of_an_agent_that_left() {
    let world = World::with_remotes();
    world.commit("remotes/m", &[("code", "tested")]);
    let manifest = amplifier("t", &[], &[("m", "git+https://example.com/m@main")]);
    world.commit("remotes/t", &[("bundle.yaml", &manifest)]);
    let lead = Checkout::init(&world, "lead");
    lead.ok("install git+https://example.com/t");
    lead.commit();
    world.commit("remotes/m", &[("code", "untested")]);

    let mate = lead.clone_as("mate");
    let report = mate.agent("sync", 0);
    let link = std::path::Path::new(report["modules"][0]["path"].as_str().unwrap());
    assert_eq!(
        std::fs::read_to_string(link.join("code")).unwrap(),
        "tested"
    );
    mate.assert_clean();

    lead.ok("uninstall t");
    lead.commit();
    mate.pull(&lead);
    mate.ok("sync");
    assert!(!link.is_symlink());
}

#[test]
fn a_module_that_one_machine_takes_from_its_own_disk_stays_out_of_the_lock() {
    let world = World::with_remotes();
    world.commit("remotes/m", &[("code", "shared")]);
    let manifest = amplifier("t", &[], &[("m", "git+https://example.com/m@main")]);
    world.commit("remotes/t", &[("bundle.yaml", &manifest)]);
    let lead = Checkout::init(&world, "lead");
    lead.ok("install git+https://example.com/t");
    lead.commit();
    world.write("mine/code", "mine");
    let config = format!(
        "sources: {{modules: {{m: {}}}}}",
        world.path("mine").display()
    );
    world.write("lead-home/config.yaml", config);
    assert_eq!(lead.agent("upgrade t", 0)["changed"], true);
    assert_eq!(lead.drift("t"), "none");
    lead.assert_clean();
}

#[test]
fn a_skill_goes_to_the_projects_own_folders_and_sync_restores_its_link() {
    let world = World::with_remotes();
    world.release_skill("pdf", "Old way.", "Ten.");
    let lead = Checkout::init(&world, "lead");
    lead.ok(&format!("install {} --for claude,codex", source("pdf")));
    lead.commit();
    assert!(!world.path("user/.claude").exists() && !world.path("user/.agents").exists());

    let mate = lead.clone_as("mate");
    let link = world.path("mate/.claude/skills/pdf").read_link().unwrap();
    assert_eq!(link.to_str(), Some("../../.agents/skills/pdf"));
    assert_eq!(mate.drift("pdf"), "none");
    mate.remove_folder(".claude");
    assert_eq!(mate.drift("pdf"), "behind");
    mate.ok("sync").prints("restored its links");
    mate.assert_clean();
}

#[test]
fn a_commit_elsewhere_in_the_source_leaves_the_lock_alone() {
    let world = World::with_remotes();
    let lead = Checkout::with_edited_skill(&world);
    world.release_skill("docx", "Old way.", "Ten.");
    lead.ok("upgrade --all");
    lead.assert_clean();
}

#[test]
fn a_runtime_is_added_in_a_clone_that_has_fetched_nothing_yet() {
    let world = World::with_remotes();
    let mate = Checkout::with_edited_skill(&world).clone_as("mate");
    mate.ok(&format!("install {} --for claude", source("pdf")));
    assert_eq!(mate.read(".claude/skills/pdf/SKILL.md"), mate.read(PDF));
    assert_eq!(mate.drift("pdf"), "local");
}

#[test]
fn an_edit_may_be_a_clones_first_command_unless_it_is_told_to_stay_offline() {
    let world = World::with_remotes();
    let lead = Checkout::with_edited_skill(&world);
    world.release_skill("pdf", "Old way.", "Fifteen.");
    lead.run("upgrade pdf").exits(3);
    lead.commit();
    let mate = lead.clone_as("mate");
    mate.run("pin pdf --offline").exits(1).says("--offline");
    mate.ok("resolve pdf --all --take-target");
    assert_eq!(mate.read(PDF), skill("pdf", "Old way.", "Fifteen."));
}

#[test]
fn what_is_lost_in_a_project_is_sent_to_git_which_has_the_teams_edits() {
    let world = World::with_remotes();
    let lead = Checkout::with_edited_skill(&world);
    lead.run("restore pdf").exits(1).says("git restore");
    std::fs::remove_file(world.path("lead").join(PDF)).unwrap();
    lead.write("agents/pdf/notes.md", "Ours.\n");
    lead.run("status").prints("next: git restore");
    lead.remove_folder("agents/pdf");
    lead.run("status").prints("next: git restore");
}

#[test]
fn sync_fails_where_a_clone_has_a_file_in_place_of_a_link() {
    let world = World::with_remotes();
    let lead = Checkout::with_edited_skill(&world);
    lead.ok("install pdf --for claude");
    std::fs::remove_file(world.path("lead/.claude/skills/pdf")).unwrap();
    lead.write(".claude/skills/pdf", "../../agents/another");
    lead.run("sync").exits(1).says("is no longer a link to it");
}

#[test]
fn a_project_in_the_users_home_directory_gets_a_warning() {
    let world = World::new();
    std::fs::create_dir_all(world.path("user")).unwrap();
    Checkout::at(&world, "user")
        .ok("init")
        .says("your home directory");
}
