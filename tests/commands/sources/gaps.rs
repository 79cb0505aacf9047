//! Submodules and Git LFS files arrive, and are as untrusted as the bundle.

use serde_json::{Value, json};

use super::fixtures::{sha256, skill};
use super::server::{Reply, Request, Server};
use crate::support::{World, tree};

const HOST: &str = "https://example.com";
const FONT: &str = "the real font\n";

/// A world whose repositories are reached as remote ones.
fn hosted() -> World {
    let w = World::new();
    let here = format!("file://{}/", w.root.display());
    w.git(
        ".",
        &format!("config --global url.{here}.insteadOf {HOST}/"),
    );
    w
}

/// Commits the present commit of `library` to `repository` as its submodule at `path`.
fn record(w: &World, repository: &str, path: &str, library: &str, url: &str) {
    w.write(
        &format!("{repository}/.gitmodules"),
        format!("[submodule \"a.b\"]\n\tpath = {path}\n\turl = {url}\n"),
    );
    w.commit(repository, &[]);
    let commit = w.git(library, "rev-parse HEAD");
    w.git(
        repository,
        &format!("update-index --add --cacheinfo 160000,{commit},{path}"),
    );
    w.git(repository, "commit -q --allow-empty -m submodule");
}

#[test]
fn a_submodule_comes_at_its_recorded_commit_with_its_own_and_is_merged() {
    let w = hosted();
    w.commit("deep", &[("deep.txt", "deep\n")]);
    w.commit("lib", &[("a.yaml", "a: 1\nb: 1\n")]);
    record(&w, "lib", "deep", "deep", "../deep");
    w.commit("repo", &[("t/SKILL.md", &skill("t", "Text."))]);
    record(&w, "repo", "t/lib", "lib", &format!("{HOST}/lib"));
    w.write("lib/a.yaml", "a: 2\nb: 1\n");
    record(&w, "lib", "deep", "deep", "../deep");
    w.ok(&format!("install git+{HOST}/repo#subdirectory=t"));
    assert_eq!(w.read("home/agents/t/lib/a.yaml"), "a: 1\nb: 1\n");
    assert_eq!(w.read("home/agents/t/lib/deep/deep.txt"), "deep\n");

    w.write("home/agents/t/lib/a.yaml", "a: 1\nb: mine\n");
    record(&w, "repo", "t/lib", "lib", &format!("{HOST}/lib"));
    w.ok("upgrade t");
    assert_eq!(w.read("home/agents/t/lib/a.yaml"), "a: 2\nb: mine\n");
    assert_eq!(w.drift("t"), "local");
}

#[test]
fn skills_in_a_submodule_are_picked_and_links_lead_into_one() {
    let w = hosted();
    w.commit(
        "lib",
        &[
            ("skills/pdf/SKILL.md", &skill("pdf", "One.")),
            ("shared/a.md", "A.\n"),
        ],
    );
    w.write("repo/skills/own/SKILL.md", skill("own", "Own."));
    std::os::unix::fs::symlink("../../more/shared", w.path("repo/skills/own/shared")).unwrap();
    record(&w, "repo", "more", "lib", "../lib");
    w.ok(&format!("install git+{HOST}/repo --pick pdf,own"));
    assert_eq!(w.read("home/agents/own/shared/a.md"), "A.\n");
    w.commit("lib", &[("skills/pdf/SKILL.md", &skill("pdf", "Two."))]);
    record(&w, "repo", "more", "lib", "../lib");

    // A submodule that gives no answer has retired nothing.
    w.rename("lib", "away");
    let unanswered = w.agent("upgrade pdf", 1);
    assert!(unanswered["drift"] == "unknown" && unanswered["retired"] != true);
    w.rename("away", "lib");
    w.ok("upgrade --all");
    assert_eq!(w.read("home/agents/pdf/SKILL.md"), skill("pdf", "Two."));
}

#[test]
fn a_submodule_that_could_not_be_had_is_named_and_comes_later_at_the_same_commit() {
    let w = hosted();
    w.commit("lib", &[("a.py", "x = 1\n")]);
    w.commit("repo", &[("SKILL.md", &skill("t", "Text."))]);
    record(&w, "repo", "lib", "lib", "../lib");
    w.rename("lib", "away");
    w.run(&format!("install git+{HOST}/repo"))
        .exits(1)
        .says("cannot fetch lib");
    assert_eq!(w.drift("t"), "unknown");
    w.rename("away", "lib");
    w.ok("upgrade t");
    assert_eq!(
        [w.read("home/agents/t/lib/a.py"), w.drift("t")],
        ["x = 1\n", "none"]
    );
}

#[test]
fn a_remote_repository_reaches_no_local_submodule_and_the_limits_hold() {
    for (is_local, limits, says) in [
        (true, "{}", "may not name the local"),
        (false, "{unpacked_bytes: 3000}", "limit"),
        (false, "{files: 4}", "limit"),
    ] {
        let w = hosted();
        w.configure(&format!("limits: {limits}"));
        let big = "x".repeat(2000);
        w.commit("lib", &[("a.txt", &big), ("b.txt", "")]);
        w.commit(
            "repo",
            &[("SKILL.md", &skill("t", "Text.")), ("own.txt", &big)],
        );
        let url = if is_local {
            w.path("lib").display().to_string()
        } else {
            "../lib".to_owned()
        };
        record(&w, "repo", "lib", "lib", &url);
        w.run(&format!("install git+{HOST}/repo"))
            .exits(1)
            .says(says);
        assert!(!w.live("t").join("lib").exists());
    }
}

fn pointer(content: &str) -> String {
    format!(
        "version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize {}\n",
        sha256(content),
        content.len()
    )
}

fn batch_answer(request: &Request, href: &str) -> Reply {
    let mut answer: Value = serde_json::from_slice(&request.body).unwrap();
    answer["objects"][0]["actions"] =
        json!({"download": {"href": href, "header": {"X-Ticket": "1"}}});
    Reply::ok(answer.to_string())
}

/// Serves `www/repo.git` as plain files, and sends its LFS objects from `storage` to those who log in.
fn lfs_host(w: &World, storage: &Server) -> Server {
    w.commit(
        "repo",
        &[
            ("SKILL.md", &skill("t", "Text.")),
            ("font.bin", &pointer(FONT)),
        ],
    );
    w.git(".", "clone -q --bare repo www/repo.git");
    w.git("www/repo.git", "update-server-info");
    let (root, href) = (w.path("www"), storage.url("object?signature=hush"));
    Server::start(move |request| match request.path.as_str() {
        "/repo.git/info/lfs/objects/batch" if request.header("authorization").is_none() => {
            Reply::status(401)
        }
        "/repo.git/info/lfs/objects/batch" => batch_answer(request, &href),
        _ => Reply::file(root.clone(), request),
    })
}

const OVER_HTTP: [(&str, &str); 2] = [("GIT_ALLOW_PROTOCOL", "http"), ("TOKEN", "a-secret-token")];

#[test]
fn an_lfs_file_is_checked_against_its_pointer_and_the_token_stays_with_its_origin() {
    let w = World::new();
    let storage = Server::of(Reply::ok("a forged font\n"));
    let host = lfs_host(&w, &storage);
    let install = format!("install {} --token-env TOKEN", host.url("repo.git"));
    w.run_with(&OVER_HTTP, &install).exits(1).says("SHA-256");
    storage.always(Reply::ok(FONT.repeat(2)));
    let run = w
        .run_with(&OVER_HTTP, "upgrade t --token-env TOKEN")
        .exits(1)
        .says("sends more than");
    assert!(!run.stderr.contains("hush"));
    assert_eq!(Vec::from_iter(tree(&w.live("t")).into_keys()), ["SKILL.md"]);

    storage.always(Reply::ok(FONT));
    w.run_with(&OVER_HTTP, "upgrade t --token-env TOKEN")
        .exits(0);
    assert_eq!(
        [w.read("home/agents/t/font.bin"), w.drift("t")],
        [FONT, "none"]
    );
    let requests = storage.requests();
    assert_eq!(requests.len(), 3);
    for request in requests {
        assert_eq!(
            [request.header("authorization"), request.header("x-ticket")],
            [None, Some("1")]
        );
    }
}

#[test]
fn gits_credential_helper_serves_for_lfs_too() {
    let w = World::new();
    let storage = Server::of(Reply::ok(FONT));
    let host = lfs_host(&w, &storage);
    w.git(".", "config --global credential.helper store");
    w.write(
        "user/.git-credentials",
        format!("http://me:password@{}\n", host.address),
    );
    w.run_with(&OVER_HTTP, &format!("install {}", host.url("repo.git")))
        .exits(0);
    assert_eq!(w.read("home/agents/t/font.bin"), FONT);
}

#[test]
fn lfs_objects_of_a_local_repository_are_read_but_a_remote_one_cannot_name_them() {
    let w = hosted();
    let id = sha256(FONT);
    w.commit(
        "repo",
        &[
            ("SKILL.md", &skill("t", "Text.")),
            ("font.bin", &pointer(FONT)),
        ],
    );
    w.write(
        &format!("repo/.git/lfs/objects/{}/{}/{id}", &id[..2], &id[2..4]),
        FONT,
    );
    w.ok(&format!("install {}", w.address("repo", "")));
    assert_eq!(w.read("home/agents/t/font.bin"), FONT);

    w.remove("home");
    let config = format!("[lfs]\n\turl = file://{}\n", w.path("repo").display());
    w.commit("repo", &[(".lfsconfig", &config)]);
    w.run(&format!("install git+{HOST}/repo"))
        .exits(1)
        .says("may not name the local");
}

#[test]
fn a_skill_is_followed_or_retired_by_the_history_of_its_submodule() {
    let w = hosted();
    for name in ["gone", "moved", "kept"] {
        let text = format!("All about {name}.\n").repeat(20);
        w.commit(
            "lib",
            &[(&format!("skills/{name}/SKILL.md"), &skill(name, &text))],
        );
    }
    w.write("repo/own/SKILL.md", skill("own", "Own."));
    record(&w, "repo", "more", "lib", "../lib");
    w.ok(&format!("install git+{HOST}/repo --pick gone,moved,kept"));
    w.git("lib", "rm -rq skills/gone");
    w.git("lib", "mv skills/moved moved");
    w.commit("lib", &[]);
    record(&w, "repo", "more", "lib", "../lib");
    w.ok("upgrade --all");
    assert_eq!(w.agent("status gone", 0)["retired"], true);
    assert!(
        w.agent("status moved", 0)["source"]
            .as_str()
            .unwrap()
            .ends_with("=more/moved")
    );

    w.git("repo", "rm -q --cached more .gitmodules");
    w.git("repo", "commit -qm dropped");
    assert_eq!(w.agent("upgrade kept", 0)["retired"], true);
}

#[test]
fn taking_all_of_a_collection_fails_if_a_submodule_with_some_of_it_is_missing() {
    for (path, manifest, code) in [
        ("more", None, 1),
        ("tests/more", None, 0),
        ("more", Some(json!(["./skills", "./more/skills"])), 1),
        ("more", Some(json!(["./skills"])), 0),
    ] {
        let w = hosted();
        w.commit("lib", &[("skills/pdf/SKILL.md", &skill("pdf", "One."))]);
        w.write("repo/skills/own/SKILL.md", skill("own", "Own."));
        if let Some(skills) = manifest {
            let manifest = json!({"name": "kit", "skills": skills});
            w.write("repo/plugin.json", manifest.to_string());
        }
        record(&w, "repo", path, "lib", "../lib");
        w.rename("lib", "away");
        let line = format!("install git+{HOST}/repo --pick *");
        w.run(&line).exits(code);
        assert!(w.live("own").exists());
        w.rename("away", "lib");
        w.ok(&line);
        assert_eq!(w.live("pdf").exists(), code == 1);
    }
}

#[test]
fn what_the_released_program_left_out_comes_with_the_next_upgrade() {
    let w = hosted();
    w.commit("lib", &[("a.py", "x = 1\n")]);
    w.commit("repo", &[("t/SKILL.md", &skill("t", "Text."))]);
    record(&w, "repo", "t/lib", "lib", "../lib");
    w.rename("lib", "away");
    w.commit("project", &[("README.md", "")]);
    w.ok("-C project init");
    for place in ["", "-C project "] {
        let line = format!("{place}install git+{HOST}/repo#subdirectory=t --for claude");
        w.run(&line).exits(1);
    }
    w.rename("away", "lib");

    // That program noted no gap, in its ledger or in a lock.
    let ledger = rusqlite::Connection::open(w.path("home/state/ledger.sqlite")).unwrap();
    let as_migrated =
        "UPDATE agents SET record = json_set(record, '$.reconciled.origin.unfetched', json('[]'),
        '$.reconciled.origin.may_have_gaps', json('true'))";
    ledger.execute(as_migrated, []).unwrap();
    let lock = w.read("project/agent-bundles.lock");
    let lock = lock.replace("    unfetched:\n    - lib\n", "");
    assert!(!lock.contains("unfetched"), "{lock}");
    w.commit("project", &[("agent-bundles.lock", &lock)]);
    w.git(".", "clone -q project clone");

    assert_eq!(w.drift("t"), "behind");
    for (line, top) in [("upgrade t", "user"), ("-C clone upgrade t", "clone")] {
        w.ok(line);
        assert_eq!(
            w.read(&format!("{top}/.claude/skills/t/lib/a.py")),
            "x = 1\n"
        );
    }
    assert_eq!(w.drift("t"), "none");
}
