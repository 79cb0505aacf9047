//! Hosts that follow a project.

use super::team::{Checkout, LOCK, PDF, skill, source};
use crate::snapshot::assert_output;
use crate::sources::fixtures::amplifier;
use crate::support::World;

fn at_ref(world: &World, name: &str) -> String {
    format!("git+file://{}@{name}", world.path("lead").display())
}

fn follow(world: &World, name: &str) {
    world.ok(&format!("registry add {}", at_ref(world, name)));
    world.ok("upgrade --all --install");
}

#[test]
fn a_host_gets_the_teams_edits_and_resolutions_and_keeps_its_own() {
    let world = World::with_remotes();
    let lead = Checkout::with_edited_skill(&world);
    follow(&world, "main");
    let hosted = || world.read("home/agents/pdf/SKILL.md");
    assert_eq!(hosted(), lead.read(PDF));
    assert_eq!(world.drift("pdf"), "none");
    world.ok("set pdf SKILL.md:description Local.");

    world.release_skill("pdf", "Second way.", "Fifteen.");
    world.ok("status --refresh --exit-code");
    lead.run("upgrade pdf").exits(3);
    lead.ok("resolve pdf --all --keep-local");
    lead.commit();
    world.ok("upgrade --all --install");
    let expected = skill("pdf", "Second way.", "Twenty.").replace("Does things.", "Local.");
    assert_eq!(hosted(), expected);
}

#[test]
fn a_host_gets_the_agents_of_the_lock_under_their_slugs_and_no_other_bundle() {
    let world = World::with_remotes();
    let lead = Checkout::with_edited_skill(&world);
    lead.ok(&format!(
        "install {} --slug second --for claude,codex",
        source("pdf")
    ));
    lead.write("drafts/idea/SKILL.md", skill("idea", "None.", "None."));
    lead.commit();
    assert_output!(world.run(&format!("registry add {}", at_ref(&world, "main"))), @r"
    exit: 0
    --- stdout
    Registered git+file://[ROOT]/lead@main (2 bundles; passed over: 1 that is not in the lock)
    ");
    world.ok("upgrade --all --install");
    let listed = world.ok("list --format json").json();
    let agents = listed["agents"].as_array().unwrap().iter();
    let slugs: Vec<_> = agents.map(|agent| &agent["slug"]).collect();
    assert_eq!(slugs, ["pdf", "second"]);
    world.ok(&format!("install {} --pick idea", at_ref(&world, "main")));
}

#[test]
fn registering_another_ref_moves_a_host_forwards_and_back() {
    let world = World::with_remotes();
    let lead = Checkout::with_edited_skill(&world);
    lead.git("tag v1");
    world.release_skill("pdf", "Second way.", "Ten.");
    lead.ok("upgrade pdf");
    lead.commit();
    lead.git("tag v2");
    follow(&world, "v1");
    assert_output!(world.run(&format!("registry add {}", at_ref(&world, "v2"))), @r"
    exit: 0
    --- stdout
    Registered git+file://[ROOT]/lead@v2 (1 bundle)
    --- stderr
    warning: this replaces git+file://[ROOT]/lead@v1; `agent upgrade --all` moves the project's agents
    ");
    assert_output!(world.run("upgrade --all --install"), @r"
    exit: 0
    --- stdout
    pdf: upgraded (1 applied)
      source changes  from pdf in git+file://[ROOT]/lead@v1
                      to pdf in git+file://[ROOT]/lead@v2
      clean-apply     SKILL.md#use  changed
    ");
    assert_eq!(world.read("home/agents/pdf/SKILL.md"), lead.read(PDF));
    follow(&world, "v1");
    assert!(world.read("home/agents/pdf/SKILL.md").contains("Old way."));
}

/// Its agent `t` includes a bundle that has the module `m`.
fn with_modules(world: &World) -> Checkout<'_> {
    world.commit("remotes/m", &[("code.py", "tested")]);
    let base = amplifier("base", &[], &[("m", "git+https://example.com/m@main")]);
    world.commit("remotes/base", &[("bundle.yaml", &base)]);
    let manifest = amplifier("t", &["git+https://example.com/base@main"], &[]);
    world.commit("remotes/t", &[("bundle.yaml", &manifest)]);
    let lead = Checkout::init(world, "lead");
    lead.ok("install git+https://example.com/t");
    lead.commit();
    lead
}

#[test]
fn a_host_has_exactly_the_locked_commits_of_modules_and_includes() {
    let world = World::with_remotes();
    let lead = with_modules(&world);
    world.commit("remotes/m", &[("code.py", "untested")]);
    let more = [
        ("m", "git+https://example.com/m@main"),
        ("extra", "git+https://example.com/m@main"),
    ];
    world.commit(
        "remotes/base",
        &[("bundle.yaml", &amplifier("base", &[], &more))],
    );
    follow(&world, "main");
    assert_eq!(world.code("t", "m"), "tested");
    assert!(!world.path("home/modules/t/extra").exists());
    world.ok("status --refresh --exit-code");

    // Nor does it move on while the project cannot be reached.
    world.rename("lead", "away");
    world.run("upgrade --all");
    assert_eq!(world.code("t", "m"), "tested");
    world.rename("away", "lead");

    lead.ok("upgrade t");
    lead.commit();
    world.ok("upgrade --all");
    assert_eq!(world.code("t", "extra"), "untested");
}

#[test]
fn a_checkout_can_be_followed_like_its_repository() {
    let world = World::with_remotes();
    with_modules(&world);
    world.commit("remotes/m", &[("code.py", "untested")]);
    world.ok("registry add lead");
    world.ok("upgrade --all --install");
    assert_eq!(world.code("t", "m"), "tested");
}

#[test]
fn a_module_that_the_lock_lacks_is_told() {
    let world = World::with_remotes();
    let lead = with_modules(&world);
    world.commit("remotes/n", &[("code.py", "new")]);
    let manifest = amplifier("t", &[], &[("n", "git+https://example.com/n@main")]);
    lead.write("agents/t/bundle.yaml", manifest);
    lead.commit();
    world.ok(&format!("registry add {}", at_ref(&world, "main")));
    world
        .ok("install t")
        .says("has no commit for git+https://example.com/n@main");
}

#[test]
fn a_damaged_lock_moves_no_host() {
    let world = World::with_remotes();
    let lead = Checkout::with_edited_skill(&world);
    follow(&world, "main");
    lead.replace(PDF, "Old way.", "Second way.");
    lead.replace(LOCK, "agents/pdf", "../pdf");
    lead.commit();
    world
        .run("upgrade --all --install")
        .exits(1)
        .says("is refused");
    assert!(world.read("home/agents/pdf/SKILL.md").contains("Old way."));
}
