//! An agent never changes its source unannounced, and says which revision it is at.

use serde_json::json;

use super::fixtures::{column, release};
use crate::snapshot::assert_output;
use crate::support::{World, manifest, tree};

fn skill(description: &str, body: &str) -> String {
    format!("---\nname: t\ndescription: {description}\n---\n{body}\n")
}

/// The skill `mine`, and `other/t`, which shares its name and licence and nothing else.
fn namesakes() -> World {
    let world = World::new();
    world.write("mine/SKILL.md", skill("Checks invoices.", "Add them up."));
    world.write("other/t/SKILL.md", skill("Draws maps.", "Use a compass."));
    for folder in ["mine", "other/t"] {
        world.write(&format!("{folder}/LICENSE.txt"), "The usual terms.\n");
    }
    world
}

#[test]
fn a_registered_namesake_replaces_no_agent_whatever_its_slug() {
    let world = namesakes();
    world.ok("install ./mine");
    world.ok("install ./mine --slug ours");
    world.ok("registry add other");
    world.write("mine/new.md", "new");
    world.ok("upgrade --all").says("other/t").says("/mine");
    for slug in ["t", "ours"] {
        assert_eq!(tree(&world.live(slug)), tree(&world.path("mine")));
    }
    assert_output!(world.run("status t"), @r"
    exit: 0
    --- stdout
    AGENT  VERSION  DRIFT  CHANGES
    t      -        none
    --- stderr
    warning: t: the registered [ROOT]/other/t is another bundle of the same name, so the agent keeps its source [ROOT]/mine; to switch: agent upgrade [ROOT]/other/t --slug t
    ");
}

#[test]
fn an_agent_under_another_slug_leaves_its_name_to_a_namesake() {
    for lines in [
        &["upgrade ./other/t --install"][..],
        &["registry add other", "upgrade --all --install"],
    ] {
        let world = namesakes();
        world.ok("install ./mine --slug ours");
        for line in lines {
            world.ok(line);
        }
        assert_eq!(tree(&world.live("ours")), tree(&world.path("mine")));
        assert_eq!(tree(&world.live("t")), tree(&world.path("other/t")));
    }
}

#[test]
fn a_library_that_both_carry_does_not_hide_a_namesake() {
    let world = namesakes();
    for folder in ["mine", "other/t"] {
        for number in 0..9 {
            world.write(&format!("{folder}/library/{number}.py"), "shared");
        }
        world.write(&format!("{folder}/own.py"), folder);
    }
    world.ok("install ./mine");
    world.ok("registry add other");
    world.ok("upgrade t").says("another bundle");
    assert_eq!(tree(&world.live("t")), tree(&world.path("mine")));
}

#[test]
fn a_namesake_is_no_stand_in_for_a_source_that_is_gone() {
    let world = namesakes();
    world.ok("install ./mine");
    let before = tree(&world.live("t"));
    world.ok("registry add other");
    world.remove("mine");
    world
        .run("upgrade --all")
        .exits(1)
        .says("it is gone")
        .says("other/t");
    assert_eq!(tree(&world.live("t")), before);
}

#[test]
fn a_fork_under_another_slug_keeps_its_own_source() {
    let world = World::new();
    world.write("original/manifest.json", release("one"));
    world.write("fork/manifest.json", release("forked"));
    world.ok("install ./original");
    world.ok("install ./fork --slug u");
    world.ok("registry add original");
    world.ok("upgrade --all").says("/fork");
    assert_eq!(tree(&world.live("u")), tree(&world.path("fork")));
}

#[test]
fn two_agents_of_one_bundle_both_follow_it_to_its_next_directory() {
    let world = World::new();
    world.write("one/manifest.json", release("one"));
    world.write("two/manifest.json", release("two"));
    world.ok("install ./one");
    world.ok("install ./one --slug u");
    world.ok("registry add two");
    assert_output!(world.run("upgrade t"), @r#"
    exit: 0
    --- stdout
    t: upgraded (1 applied)
      source changes  from [ROOT]/one
                      to [ROOT]/two
      clean-apply     manifest.json:agent.agent_config.default_model  "one" -> "two"
    "#);
    world.ok("upgrade u").prints("source changes");
    assert_eq!(tree(&world.live("u")), tree(&world.path("two")));
}

#[test]
fn a_change_of_source_with_the_same_files_is_stated_kept_in_history_and_undone() {
    let world = World::new();
    for folder in ["first", "second"] {
        world.write(&format!("{folder}/manifest.json"), release("one"));
    }
    world.ok("install ./first");
    let change = json!({"from": world.path("first"), "to": world.path("second")});
    assert_eq!(world.agent("diff ./second", 0)["source_change"], change);
    for line in [
        "diff ./second",
        "diff ./second --format markdown",
        "upgrade ./second",
        "history t",
    ] {
        world.ok(line).prints("/first").prints("/second");
    }
    assert!(world.agent("upgrade t", 0)["source_change"].is_null());
    world.ok("rollback t");
    assert_eq!(world.agent("list", 0)["source"], json!(world.path("first")));
}

#[test]
fn an_agent_keeps_its_branch_until_that_is_gone() {
    let world = World::new();
    world.publish("main");
    world.git("repo", "checkout -q -b trunk");
    world.publish("trunk");
    world.ok(&format!("install {}", world.address("repo", "")));
    world.git("repo", "checkout -q -b next");
    world.publish("next");
    assert_eq!(world.remote_calls("upgrade t"), (1, 0));
    assert_eq!(world.model(), "trunk");
    world.git("repo", "branch -D trunk");
    world
        .ok("upgrade t")
        .prints("repo@trunk")
        .prints("repo@next");
    assert_eq!(world.model(), "next");
}

#[test]
fn a_bundle_that_moves_in_its_repository_is_followed() {
    let world = World::new();
    let text = skill("Checks invoices.", "Add them up.");
    world.commit(
        "repo",
        &[("t/SKILL.md", &text), ("examples/t/SKILL.md", &text)],
    );
    world.git("repo", "config uploadpack.allowFilter true");
    world.ok(&format!(
        "install {}",
        world.address("repo", "#subdirectory=t")
    ));
    world.remove("repo/t");
    world.remove("home/cache");
    world.commit(
        "repo",
        &[
            ("skills/t/SKILL.md", &format!("{text}More.\n")),
            ("t/README.md", "Moved."),
        ],
    );
    world.ok("upgrade t").prints("#subdirectory=skills/t");
    assert!(world.read("home/agents/t/SKILL.md").ends_with("More.\n"));
    assert_eq!(world.remote_calls("upgrade t"), (1, 0));
}

#[test]
fn a_bundle_that_is_rewritten_as_it_moves_is_followed_if_its_folder_keeps_its_name() {
    let world = World::new();
    world.commit(
        "repo",
        &[("t/SKILL.md", &skill("Checks invoices.", "A.\nB.\nC.\nD."))],
    );
    world.ok(&format!(
        "install {}",
        world.address("repo", "#subdirectory=t")
    ));
    world.remove("repo/t");
    let rewritten = skill("Checks invoices.", "E.\nF.\nG.\nH.");
    world.commit("repo", &[("skills/t/SKILL.md", &rewritten)]);
    world.ok("upgrade t");
    assert_eq!(world.read("home/agents/t/SKILL.md"), rewritten);
}

#[test]
fn a_move_that_is_not_clear_is_not_followed() {
    let text = skill("Checks invoices.", "Add them up.\nThen file them.");
    let unrelated = skill("Draws maps.", "Use a compass.");
    for (added, code) in [
        (&[("a/t/SKILL.md", &*text), ("b/t/SKILL.md", &text)][..], 1),
        (&[("skills/t/SKILL.md", &unrelated)], 0),
    ] {
        let world = World::new();
        world.commit("repo", &[("t/SKILL.md", &text)]);
        world.ok(&format!(
            "install {}",
            world.address("repo", "#subdirectory=t")
        ));
        world.remove("repo/t");
        world.commit("repo", added);
        assert_eq!(world.agent("upgrade t", code)["retired"], json!(code == 0));
        assert_eq!(world.read("home/agents/t/SKILL.md"), text);
    }
}

#[test]
fn the_bundles_of_one_repository_share_one_question_and_one_fetch_of_files() {
    let world = World::new();
    let publish = |number: u32| {
        for slug in ["a", "b", "c"] {
            world.write(
                &format!("repo/{slug}/manifest.json"),
                manifest(slug, json!({"k": number})),
            );
        }
        world.commit("repo", &[])
    };
    publish(1);
    world.git("repo", "config uploadpack.allowFilter true");
    let addresses =
        ["a", "b", "c"].map(|slug| world.address("repo", &format!("#subdirectory={slug}")));
    // One fetch brings the commit, and one the files.
    assert_eq!(
        world.remote_calls(&format!("install {}", addresses.join(" "))),
        (1, 2)
    );
    let commit = publish(2);
    assert_eq!(world.remote_calls("upgrade --all"), (1, 2));
    let listed = world.ok("list --format json").json();
    assert_eq!(column(&listed["agents"], "revision"), [&commit; 3]);
    assert_output!(world.run("status"), @r"
    exit: 0
    --- stdout
    AGENT  VERSION  DRIFT  CHANGES
    a      1        none
    b      1        none
    c      1        none

    a, b, c: git+file://[ROOT]/repo at [COMMIT]

    remotes asked up to [AGE] ago; --refresh asks now
    ");
}

#[test]
fn every_report_has_the_revision_and_the_source() {
    let world = World::new();
    let source = world.address("repo", "");
    let old = world.publish("one");
    world.ok(&format!("install {source}"));
    let new = world.publish("two");
    let planned = world.agent("diff t --out plan.json", 0);
    assert_eq!(
        [&planned["revision"], &planned["target_revision"]],
        [&json!(old), &json!(new)]
    );
    assert!(world.read("plan.json").contains(&new));
    for line in ["diff t", "diff t --format markdown"] {
        world.ok(line).prints(&source).prints(&new[..8]);
    }
    world.ok("apply plan.json");
    for line in [
        "list",
        "status",
        "status t",
        "history t",
        "status --format prometheus",
    ] {
        world.ok(line).prints(&source).prints(&new[..8]);
    }
    let history = world.ok("history t --format json").json();
    assert_eq!(column(&history["history"], "revision"), [new, old]);
}

#[test]
fn an_adopted_copy_is_at_its_base_until_it_is_upgraded() {
    let world = World::new();
    let old = world.publish("one");
    let new = world.publish("two");
    world.write("copy/manifest.json", release("one"));
    world.ok(&format!("adopt {} --into copy", world.address("repo", "")));
    assert_eq!(world.agent("list", 0)["revision"], old);
    assert_eq!(world.agent("upgrade t", 0)["revision"], new);
}
