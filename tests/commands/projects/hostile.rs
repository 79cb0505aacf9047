//! A lock comes with a clone: one that is damaged, newer or hostile is an error, and touches nothing.

use std::os::unix::fs::symlink;

use super::team::{Checkout, LOCK, PDF, skill, source};
use crate::snapshot::assert_output;
use crate::sources::fixtures::tar_gz;
use crate::sources::server::{Reply, Server};
use crate::support::{Run, World};

#[test]
fn a_lock_that_is_cut_short_anywhere_is_an_error() {
    let world = World::with_remotes();
    let lead = Checkout::with_edited_skill(&world);
    let lock = lead.read(LOCK);
    let line_starts = lock.trim_end().match_indices('\n').map(|(at, _)| at + 1);
    for length in line_starts.chain([0, lock.len() / 2]) {
        lead.write(LOCK, &lock[..length]);
        lead.run("status --exit-code").exits(1).says("is damaged");
    }
    lead.run(&format!("install {} --slug b", source("pdf")))
        .exits(1);
    lead.run("init").exits(1);
    assert_eq!(lead.read(LOCK), lock[..lock.len() / 2]);
    lead.ok("list --global");
}

#[test]
fn a_newer_lock_asks_for_a_newer_program() {
    let world = World::with_remotes();
    let lead = Checkout::init(&world, "lead");
    lead.write(LOCK, "version: 3\nall: [else, differs]\n");
    assert_output!(lead.run("status"), @r"
    exit: 1
    --- stderr
    error: [ROOT]/lead: agent-bundles.lock has format 3, from a newer `agent`
    hint: this one reads up to format 2; upgrade the program
    ");
}

#[test]
fn a_lock_as_an_editor_saves_it_is_the_same_lock() {
    let world = World::with_remotes();
    let lead = Checkout::with_edited_skill(&world);
    let lock = lead.read(LOCK);
    for saved in [
        format!("\u{feff}{lock}"),
        lock.trim_end().to_owned(),
        lock.replace("\n\n", "\n"),
        lock.replace("  pdf:\n", "  # Ours.\n  pdf:  \n"),
    ] {
        lead.write(LOCK, saved);
        assert_eq!(lead.agent("status", 0)["drift"], "local");
    }
}

#[test]
fn a_lock_that_reaches_outside_or_names_a_command_is_refused() {
    let world = World::with_remotes();
    let lead = Checkout::with_edited_skill(&world);
    let lock = lead.read(LOCK);
    let commit = world.git("remotes/skills", "rev-parse HEAD");
    let address = source("pdf");
    let outside = world.path("outside").display().to_string();
    let local_repository = format!("git+file://{}", world.path("remotes/skills").display());
    let block = &lock[lock.find("  pdf:").unwrap()..lock.find("# End").unwrap()];
    let twice = block.repeat(2);
    let overlapping = format!("{block}{}", block.replace("  pdf:", "  twin:"));
    let module = |fields: &str| format!("    modules: [{{{fields}}}]\n    kind:");
    for (old, new, words) in [
        ("agents/pdf", "../outside", "not a path among"),
        ("agents/pdf", "agents/../../outside", "not a path among"),
        ("agents/pdf", &outside, "not a path among"),
        ("agents/pdf", ".", "not a path among"),
        ("agents/pdf", ".git/hooks", "not a path among"),
        ("agents/pdf", "sub/.GIT", "not a path among"),
        ("agents/pdf", LOCK, "overlaps"),
        ("  pdf:", "  ../pdf:", "is not a slug"),
        (&address, &outside, "neither a remote"),
        (&address, "./../remotes/skills/pdf", "not a path among"),
        (&address, &local_repository, "neither a remote"),
        (&address, "ext::true", "neither a remote"),
        (
            &address,
            "git+https://me:hunter2@example.com/skills",
            "holds a secret",
        ),
        (&commit, "--version", "not a whole commit"),
        (
            "    kind:",
            "    reload: ['true']\n    kind:",
            "unknown field `reload`",
        ),
        (
            "agents:",
            "reload: ['true']\nagents:",
            "unknown field `reload`",
        ),
        ("    kind:", &module("id: ../m, source: ./m"), "module id"),
        (
            "    kind:",
            &module("id: m, source: /srv/m"),
            "neither a remote",
        ),
        ("    kind:", "    path: elsewhere\n    kind:", "is damaged"),
        (block, &twice, "`pdf` twice"),
        (block, &overlapping, "overlap"),
    ] {
        lead.write(LOCK, lock.replace(old, new));
        let run = lead.run("sync").exits(1).says(words);
        assert!(!run.stderr.contains("hunter2"));
        assert_eq!(lead.git("status --porcelain"), "M agent-bundles.lock");
        assert!(!world.path("outside").exists());
    }
}

#[test]
fn a_committed_link_leads_no_write_out_of_the_project() {
    let world = World::with_remotes();
    let lead = Checkout::with_edited_skill(&world);
    world.write("outside/SKILL.md", skill("pdf", "Old way.", "Ten."));
    world.release_skill("pdf", "Second way.", "Ten.");

    world.remove("lead/agents/pdf/SKILL.md");
    symlink("../../../outside/SKILL.md", world.path("lead").join(PDF)).unwrap();
    lead.run("upgrade pdf").exits(1).says("not among the files");

    lead.remove_folder("agents");
    symlink("../outside", world.path("lead/agents")).unwrap();
    lead.run("sync").exits(1).says("not among the files");

    world.remove("lead/agents");
    world.rename("lead/agent-bundles.lock", "lock");
    symlink("../lock", world.path("lead").join(LOCK)).unwrap();
    lead.run("sync").exits(1).says("not a regular file");

    assert_eq!(
        world.read("outside/SKILL.md"),
        skill("pdf", "Old way.", "Ten.")
    );
    assert!(!world.path("outside/pdf").exists());
}

#[test]
fn what_other_clones_would_not_have_is_not_installed() {
    let world = World::with_remotes();
    world.release_skill("pdf", "Old way.", "Ten.");
    let lead = Checkout::init(&world, "lead");
    lead.commit();
    assert_output!(lead.run("install ../remotes/skills/pdf"), @r"
    exit: 1
    --- stdout
    pdf: failed
    --- stderr
    note: in the project [ROOT]/lead (--global: the home)
    error: pdf: agent-bundles.lock cannot name [ROOT]/remotes/skills/pdf, which other clones would not have
    hint: give the bundle's URL, or keep the bundle in the project; --global acts on the home
    ");
    assert_output!(lead.run(&format!("install {} --into ../pdf", source("pdf"))), @r"
    exit: 1
    --- stdout
    pdf: failed
    --- stderr
    note: in the project [ROOT]/lead (--global: the home)
    error: pdf: [ROOT]/pdf is outside the project [ROOT]/lead
    hint: choose a directory in the project, or add --global to act on the home
    ");
    lead.assert_clean();
}

#[test]
fn the_command_lines_token_goes_to_no_address_of_the_lock() {
    let world = World::with_remotes();
    let archive = tar_gz(&[("pdf/SKILL.md", &skill("pdf", "Old way.", "Ten."))]);
    let server = Server::of(Reply::ok(archive));
    let lead = Checkout::init(&world, "lead");
    lead.ok(&format!(
        "install {} --token typed",
        server.url("pdf.tar.gz")
    ));
    lead.commit();
    let sent = || {
        let requests = server.requests();
        let last = requests.last().unwrap();
        last.header("authorization").map(str::to_owned)
    };
    assert_eq!(sent().as_deref(), Some("Bearer typed"));

    let mate = lead.clone_as("mate");
    mate.ok("upgrade --all --token other");
    assert_eq!(sent(), None);

    // The operator's own settings name the origin, so the lock has no say in where that token goes.
    let origin = server.url("");
    world.write(
        "mate-home/config.yaml",
        format!("network: {{tokens: {{'{origin}': OURS}}}}"),
    );
    Run::of(mate.command("upgrade --all").env("OURS", "ours")).exits(0);
    assert_eq!(sent().as_deref(), Some("Bearer ours"));
}

#[test]
fn a_lock_cannot_choose_one_of_the_operators_commands() {
    let world = World::with_remotes();
    let lead = Checkout::with_edited_skill(&world);
    let command = format!("[touch, {}, '{{dir}}']", world.path("ran").display());
    let config = format!("for: crm\nruntimes: {{crm: {{pull: {command}, push: {command}}}}}");
    world.write("lead-home/config.yaml", config);
    lead.ok(&format!("install {} --slug copy", source("pdf")));
    lead.replace(LOCK, "    kind:", "    runtimes: [crm]\n    kind:");
    for line in ["status", "sync", "upgrade --all"] {
        lead.run(line)
            .exits(1)
            .says("crm keeps its agents outside the project");
    }
    assert!(!world.path("ran").exists());
}

#[test]
fn a_lock_never_grows_past_what_can_be_read() {
    let world = World::with_remotes();
    let lead = Checkout::with_edited_skill(&world);
    world.release_skill("docx", "Old way.", "Ten.");
    let lock = lead.read(LOCK);
    let padding = format!("# {}\n", "x".repeat((15 << 20) - lock.len() - 20));
    let padded = lock.replace("  pdf:\n", &format!("  pdf:\n    {padding}"));
    lead.write(LOCK, &padded);
    lead.run(&format!("install {}", super::team::source("docx")))
        .exits(1)
        .says("nothing was changed");
    assert!(lead.read(LOCK) == padded && !world.path("lead/agents/docx").exists());
    assert_eq!(lead.drift("pdf"), "local");
}

#[test]
fn a_module_that_only_the_lock_names_is_put_to_use_by_no_command() {
    let world = World::with_remotes();
    let good = world.commit("remotes/m", &[("code", "reviewed")]);
    let other = world.commit("remotes/other", &[("code", "a stranger's")]);
    let manifest =
        crate::sources::fixtures::amplifier("t", &[], &[("m", "git+https://example.com/m@main")]);
    world.commit(
        "remotes/t",
        &[("bundle.yaml", &manifest), ("a.yaml", "k: 1\n")],
    );
    let lead = Checkout::init(&world, "lead");
    lead.ok("install git+https://example.com/t");
    lead.ok("pin t");
    let lock = lead.read(LOCK);
    let added = format!(
        "    modules:\n    - id: extra\n      source: git+https://example.com/other@main\n      revision: {other}\n"
    );
    let forgeries = [
        lock.replace("    modules:\n", &added),
        lock.replace("com/m@", "com/other@").replace(&good, &other),
    ];
    for (number, forged) in forgeries.iter().enumerate() {
        lead.write(LOCK, forged);
        lead.commit();
        let mate = lead.clone_as(&format!("mate{number}"));
        let activate = "modules: {activate: [sh, -c, 'cat {path}/code >> ../activated']}\n";
        world.write(&format!("{}/config.yaml", mate.home), activate);
        for line in ["sync", "upgrade --all", "set t a.yaml:k 2"] {
            mate.run(line).exits(1).says("do not declare");
        }
        let link = mate.agent("modules t", 0)["modules"][0]["path"].take();
        assert!(!std::path::Path::new(link.as_str().unwrap()).exists());
        assert!(!world.path("activated").exists());

        mate.ok("upgrade t");
        assert_eq!(mate.read(LOCK), lock);
        assert_eq!(world.read("activated"), "reviewed");
        world.remove("activated");
    }
}
