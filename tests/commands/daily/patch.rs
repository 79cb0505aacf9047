//! `diff --local --format patch`, as `git apply` takes it.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::{PDF, replace, with_pdf};
use crate::projects::team::{skill, source};
use crate::support::{Run, World, tree};

/// Applies the patch of `line` in the author's repository.
fn send(w: &World, line: &str) -> Run {
    let run = w.ok(&format!("{line} --local --format patch"));
    w.write("mine.patch", &run.stdout);
    w.git("remotes/skills", "apply --3way ../../mine.patch");
    run
}

#[test]
fn it_has_edits_own_files_deletions_and_modes() {
    let w = with_pdf();
    w.commit(
        "remotes/skills",
        &[("pdf/gone.md", "Gone.\n"), ("pdf/run.sh", "true\n")],
    );
    w.ok("upgrade pdf");
    replace(&w, PDF, "Ten.", "Twenty.");
    w.write("home/agents/pdf/my notes/é \"x\".md", "No line end");
    w.write("home/agents/pdf/.gitattributes", "* text eol=crlf\n");
    w.write("home/agents/pdf/.gitignore", "*.png\n");
    w.write("home/agents/pdf/logo.png", b"\x89PNG\0\x01");
    fs::remove_file(w.path("home/agents/pdf/gone.md")).unwrap();
    fs::set_permissions(
        w.path("home/agents/pdf/run.sh"),
        PermissionsExt::from_mode(0o755),
    )
    .unwrap();
    send(&w, "diff pdf");
    let without_returns = |folder| {
        Vec::from_iter(
            tree(&w.path(folder))
                .into_iter()
                .map(|(path, text)| (path, text.replace('\r', ""))),
        )
    };
    assert_eq!(
        without_returns("remotes/skills/pdf"),
        without_returns("home/agents/pdf")
    );
    assert!(
        w.git("remotes/skills", "ls-files -s pdf/run.sh")
            .starts_with("100755")
    );
}

#[test]
fn it_applies_after_the_author_has_moved_on_and_keeps_their_line_ends() {
    let w = with_pdf();
    w.write(
        PDF,
        skill("pdf", "Old way.", "Twenty.").replace('\n', "\r\n"),
    );
    w.release_skill("pdf", "New way.", "Ten.");
    send(&w, "diff");
    assert_eq!(
        w.read("remotes/skills/pdf/SKILL.md"),
        skill("pdf", "New way.", "Twenty.")
    );
}

#[test]
fn it_leaves_out_a_file_with_a_secret_and_names_it() {
    let w = with_pdf();
    replace(&w, PDF, "Ten.", "Twenty.");
    w.write("home/agents/pdf/.env", "REGION=hidden-one\n");
    w.write(
        "home/agents/pdf/login.json",
        "{\"api_key\": \"hidden-two\"}\n",
    );
    w.write("home/agents/pdf/diary.md", "hidden-three\n");
    fs::set_permissions(
        w.path("home/agents/pdf/diary.md"),
        PermissionsExt::from_mode(0o600),
    )
    .unwrap();
    let run = send(&w, "diff pdf")
        .says(".env, diary.md, login.json")
        .prints("+Twenty.");
    assert!(!run.stdout.contains("hidden"), "{}", run.stdout);
    w.ok("diff pdf --local --format patch --show-secrets")
        .prints("hidden-two");
}

#[test]
fn it_can_be_narrowed_and_knows_the_folder_in_a_checkout() {
    let w = World::new();
    w.release_skill("pdf", "Old way.", "Ten.");
    w.ok("install remotes/skills/pdf");
    replace(&w, PDF, "Ten.", "Twenty.");
    w.write("home/agents/pdf/notes/a.md", "A.\n");
    send(&w, "diff pdf notes/");
    assert_eq!(
        w.git("remotes/skills", "status --short"),
        "A  pdf/notes/a.md"
    );
}

#[test]
fn agents_of_two_repositories_get_no_common_patch() {
    let w = with_pdf();
    w.write("plain/SKILL.md", skill("plain", "One.", "Ten."));
    w.ok("install ./plain");
    assert_eq!(w.ok("diff --local --format patch").stdout, "");
    replace(&w, PDF, "Ten.", "Twenty.");
    replace(&w, "home/agents/plain/SKILL.md", "Ten.", "Twenty.");
    w.run("diff --local --format patch")
        .exits(2)
        .says("several repositories");
    w.run("diff pdf --format patch").exits(2).says("--local");
}

#[test]
fn it_names_each_file_as_the_repository_does() {
    let w = World::with_remotes();
    let files = [
        ("agents/rev.md", &*skill("rev", "One.", "Ten.")),
        ("shared/ref.md", "Ten.\n"),
    ];
    w.release_skill("pdf", "Old way.", "Ten.");
    std::os::unix::fs::symlink("../shared/ref.md", w.path("remotes/skills/pdf/ref.md")).unwrap();
    w.commit("remotes/skills", &files);
    w.ok(&format!("install {}", source("pdf")));
    w.ok(&format!(
        "install {} --into mine.md",
        source("agents/rev.md")
    ));
    replace(&w, "mine.md", "Ten.", "Twenty.");
    replace(&w, "home/agents/pdf/ref.md", "Ten.", "Twenty.");
    send(&w, "diff");
    assert_eq!(
        w.git("remotes/skills", "diff --cached --name-only"),
        "agents/rev.md\nshared/ref.md"
    );
    w.run("diff pdf nothing.md --local --format patch")
        .exits(1)
        .says("nothing.md");
}

#[test]
fn what_a_marketplace_added_to_a_plugin_is_no_part_of_it() {
    let w = World::with_remotes();
    let plugins = json!([
        {"name": "bare", "source": "./bare", "strict": false, "description": "Ten."},
        {"name": "kit", "source": "./kit", "lspServers": {"go": {"command": "gopls"}}},
    ]);
    let own = "{\n  \"name\": \"kit\",\n  \"description\": \"Ten.\"\n}\n";
    w.commit(
        "remotes/skills",
        &[
            (
                ".claude-plugin/marketplace.json",
                &json!({"name": "shop", "plugins": plugins}).to_string(),
            ),
            ("bare/skills/a/SKILL.md", &skill("a", "One.", "Ten.")),
            ("kit/.claude-plugin/plugin.json", own),
        ],
    );
    w.ok("install git+https://example.com/skills --pick bare,kit");
    for plugin in ["bare", "kit"] {
        replace(
            &w,
            &format!("home/agents/{plugin}/.claude-plugin/plugin.json"),
            "Ten.",
            "Twenty.",
        );
    }
    send(&w, "diff").says("bare: left out of the patch: .claude-plugin/plugin.json");
    assert_eq!(
        w.read("remotes/skills/kit/.claude-plugin/plugin.json"),
        own.replace("Ten.", "Twenty.")
    );
}

#[test]
fn an_open_conflict_in_code_does_not_undo_the_authors_other_changes() {
    let w = with_pdf();
    let script = |wait, verify| format!("wait={wait}\n\n\n\n\n\n\nverify={verify}\n");
    w.commit("remotes/skills", &[("pdf/s.py", &script(1, "False"))]);
    w.ok("upgrade pdf");
    w.write("home/agents/pdf/s.py", script(5, "False"));
    w.commit("remotes/skills", &[("pdf/s.py", &script(2, "True"))]);
    w.run("upgrade pdf").exits(3);
    send(&w, "diff pdf");
    assert_eq!(w.read("remotes/skills/pdf/s.py"), script(5, "True"));
}

#[test]
fn a_release_that_came_by_another_way_is_no_edit() {
    let w = with_pdf();
    w.write("remotes/skills/pdf/new.md", "New.\n");
    w.release_skill("pdf", "New way.", "Ten.");
    w.write("home/agents/pdf/new.md", "New.\n");
    replace(&w, PDF, "Old way.", "New way.");
    w.ok("diff --local --refresh").prints("No local changes");

    replace(&w, PDF, "Ten.", "Twenty.");
    w.ok("diff --local").prints("pdf: 1 local change\n");
    let patch = send(&w, "diff pdf").prints("+Twenty.").stdout;
    assert!(!patch.contains("+New"), "{patch}");

    fs::remove_dir_all(w.path("remotes")).unwrap();
    w.ok("diff --local --refresh")
        .prints("Twenty.")
        .says("would count as your edit");
}

#[test]
fn a_secret_is_left_out_in_any_encoding_and_by_the_name_of_its_file() {
    let w = with_pdf();
    w.commit("remotes/skills", &[("pdf/auth.md", "Sign in.\n")]);
    w.ok("upgrade pdf");
    w.write("home/agents/pdf/auth.md", "Sign in first.\n");
    for (name, bytes) in [
        (".env", &b"# cl\xe9\nREGION=hidden\n"[..]),
        ("notes.txt", b"cl\xe9\npassword: hidden\n"),
        (".netrc", b"machine x login me password hidden\n"),
        (".token", b"hidden\n"),
        ("api_key.txt", b"hidden\n"),
        ("secrets/prod", b"hidden\n"),
    ] {
        w.write(&format!("home/agents/pdf/{name}"), bytes);
    }
    let run = w
        .ok("diff pdf --local --format patch")
        .says(".env, .netrc, .token, api_key.txt, notes.txt, secrets/prod")
        .prints("+Sign in first.");
    assert!(!run.stdout.contains("hidden"), "{}", run.stdout);
}

#[test]
fn it_has_none_of_a_formatters_changes() {
    let w = with_pdf();
    w.release_skill("pdf", "- a\n- b", "Ten.");
    w.ok("upgrade pdf");
    w.write(PDF, skill("pdf", "* a\n* b", "Twenty."));
    send(&w, "diff pdf");
    assert_eq!(
        w.read("remotes/skills/pdf/SKILL.md"),
        skill("pdf", "- a\n- b", "Twenty.")
    );
}
