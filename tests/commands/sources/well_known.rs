//! A site's index of skills in both forms, and addresses that do not show what they are.

use serde_json::{Value, json};

use super::fixtures::{sha256, skill, tar_gz};
use super::server::Server;
use crate::support::{World, tree};

const OLD: &str = "www/.well-known/skills";
const NEW: &str = "www/.well-known/agent-skills";

fn site() -> (World, Server) {
    let w = World::new();
    let server = Server::of_folder(w.path("www"));
    (w, server)
}

fn list_files(w: &World, text: &str, files: &[&str]) {
    w.write(&format!("{OLD}/pdf/SKILL.md"), skill("pdf", text));
    w.write(&format!("{OLD}/pdf/refs/a.md"), "A.\n");
    let index = json!({"skills": [{"name": "pdf", "description": "Does it.", "files": files}]});
    w.write(&format!("{OLD}/index.json"), index.to_string());
}

/// Publishes `pdf` as an archive and `note` as one file, and returns the index.
fn list_artifacts(w: &World, text: &str) -> Value {
    let archive = tar_gz(&[("SKILL.md", &skill("pdf", text)), ("refs/a.md", "A.\n")]);
    let note = skill("note", text).into_bytes();
    let skills = [("pdf", "archive", archive), ("note", "skill-md", note)].map(|(name, kind, bytes)| {
        let digest = sha256(&bytes);
        w.write(&format!("{NEW}/files/{digest}"), bytes);
        json!({"name": name, "type": kind, "url": format!("files/{digest}"), "digest": format!("sha256:{digest}")})
    });
    let index = json!({"$schema": "https://schemas.agentskills.io/discovery/0.2.0/schema.json", "skills": skills});
    w.write(&format!("{NEW}/index.json"), index.to_string());
    index
}

#[test]
fn a_list_of_files_is_followed_although_the_index_does_not_change() {
    let (w, server) = site();
    list_files(&w, "One.", &["SKILL.md", "refs/a.md"]);
    w.ok(&format!("install {} --pick pdf", server.url("")));
    w.write("home/agents/pdf/refs/a.md", "Mine.\n");
    list_files(&w, "Two.", &["SKILL.md", "refs/a.md"]);
    w.ok("upgrade pdf");
    let upgraded = tree(&w.live("pdf"));
    assert_eq!(
        Vec::from_iter(upgraded.values()),
        [&skill("pdf", "Two."), "Mine.\n"]
    );
    server.requests();
    assert_eq!(w.drift("pdf"), "local");
    assert_eq!(server.requests().len(), 0);

    w.write(
        &format!("{OLD}/pdf/gone.md"),
        "<!DOCTYPE html><title>Docs</title>",
    );
    for (file, says) in [
        ("missing.md", "404"),
        ("gone.md", "web page"),
        ("../index.json", "leads outside"),
    ] {
        list_files(&w, "Three.", &["SKILL.md", file]);
        w.run("upgrade pdf").exits(1).says(says);
        assert_eq!(tree(&w.live("pdf")), upgraded);
    }
}

#[test]
fn no_error_page_replaces_a_file() {
    let (w, server) = site();
    list_files(&w, "One.", &["SKILL.md", "refs/a.md"]);
    w.ok(&format!("install {} --pick pdf", server.url("")));
    let before = tree(&w.live("pdf"));
    for (file, page) in [
        ("SKILL.md", "Not found"),
        ("refs/a.md", "<HTML><body>Not found</body></html>"),
        ("refs/a.md", "\u{feff}<!-- built -->\n<!DOCTYPE html>"),
    ] {
        list_files(&w, "Two.", &["SKILL.md", "refs/a.md"]);
        w.write(&format!("{OLD}/pdf/{file}"), page);
        w.run("upgrade pdf").exits(1).says("web page");
        assert_eq!(tree(&w.live("pdf")), before);
    }
}

#[test]
fn a_sites_address_names_its_skills_also_in_its_newer_index() {
    for choice in ["", " --slug pdf"] {
        let (w, server) = site();
        let upgrade = format!("upgrade {}{choice}", server.url(""));
        list_files(&w, "One.", &["SKILL.md"]);
        w.ok(&format!("install {} --pick pdf", server.url("")));
        list_files(&w, "Two.", &["SKILL.md"]);
        w.ok(&upgrade);
        assert_eq!(w.read("home/agents/pdf/SKILL.md"), skill("pdf", "Two."));
        list_artifacts(&w, "Three.");
        w.ok(&upgrade);
        assert_eq!(w.read("home/agents/pdf/SKILL.md"), skill("pdf", "Three."));
    }
}

#[test]
fn artifacts_are_taken_only_with_their_digests() {
    let (w, server) = site();
    list_artifacts(&w, "One.");
    w.ok(&format!("install {} --pick *", server.url("")));
    assert_eq!(w.read("home/agents/pdf/refs/a.md"), "A.\n");
    let before = tree(&w.path("home/agents"));

    let mut index = list_artifacts(&w, "Two.");
    for entry in index["skills"].as_array().unwrap() {
        w.write(
            &format!("{NEW}/{}", entry["url"].as_str().unwrap()),
            tar_gz(&[("SKILL.md", "Forged.")]),
        );
    }
    for name in ["pdf", "note"] {
        w.run(&format!("upgrade {name}")).exits(1).says("SHA-256");
        w.run(&format!(
            "install {} --pick {name} --slug other",
            server.url("")
        ))
        .exits(1)
        .says("SHA-256");
    }
    index["skills"][0]["url"] = format!("file://{}", w.path("local.tgz").display()).into();
    w.write(&format!("{NEW}/index.json"), index.to_string());
    w.run("upgrade pdf").exits(1).says("not on the web");
    index["$schema"] = "https://schemas.agentskills.io/discovery/9/schema.json".into();
    w.write(&format!("{NEW}/index.json"), index.to_string());
    w.run("upgrade note").exits(1).says("unknown form");
    assert_eq!(tree(&w.path("home/agents")), before);

    list_artifacts(&w, "Two.");
    w.ok("upgrade --all");
    assert_eq!(w.read("home/agents/note/SKILL.md"), skill("note", "Two."));
}

#[test]
fn a_copy_by_npx_skills_gets_its_base_from_the_recorded_digest() {
    for is_current in [true, false] {
        let (w, server) = site();
        let index = list_artifacts(&w, "One.");
        let mut skills = json!({});
        for entry in index["skills"].as_array().unwrap() {
            let name = entry["name"].as_str().unwrap();
            w.write(
                &format!("user/.agents/skills/{name}/SKILL.md"),
                skill(name, "One."),
            );
            let url = server.url(&format!(
                ".well-known/agent-skills/{}",
                entry["url"].as_str().unwrap()
            ));
            skills[name] = json!({"sourceType": "well-known", "sourceUrl": url, "sourceBaseUrl": server.url(""),
                "skillFolderHash": "", "wellKnownDigest": entry["digest"]});
        }
        w.write("user/.agents/skills/pdf/refs/a.md", "Mine.\n");
        w.write(
            "user/.agents/.skill-lock.json",
            json!({"version": 3, "skills": skills}).to_string(),
        );
        list_artifacts(&w, if is_current { "One." } else { "Two." });
        w.ok("adopt --all");
        list_artifacts(&w, "Two.");
        w.ok("upgrade --all");
        assert_eq!(
            w.read("user/.agents/skills/note/SKILL.md"),
            skill("note", "Two.")
        );
        assert_eq!(
            w.read("user/.agents/skills/pdf/SKILL.md"),
            skill("pdf", "Two.")
        );
        assert_eq!([w.drift("pdf"), w.drift("note")], ["local", "none"]);
    }
}

#[test]
fn a_marketplaces_archive_is_checked_against_its_sha256() {
    let (w, server) = site();
    let archive = tar_gz(&[(".claude-plugin/plugin.json", r#"{"name": "p"}"#)]);
    w.write("www/p.tgz", &archive);
    for (digest, code) in [(sha256("other"), 1), (sha256(&archive), 0)] {
        let source = json!({"source": "archive", "url": server.url("p.tgz"), "sha256": digest});
        let market = json!({"name": "m", "plugins": [{"name": "p", "source": source}]});
        w.write("m/.claude-plugin/marketplace.json", market.to_string());
        w.run("install ./m --pick p").exits(code);
        assert_eq!(w.live("p").exists(), code == 0);
    }
}

#[test]
fn a_repository_on_a_companys_server_needs_no_ending() {
    let (w, server) = site();
    w.commit("repo", &[("skills/pdf/SKILL.md", &skill("pdf", "One."))]);
    for (repository, page) in [
        ("group/sub/repo", " --pick pdf"),
        ("org/repo", "/tree/main/skills/pdf"),
    ] {
        w.git(".", &format!("clone -q --bare repo www/{repository}"));
        w.git(&format!("www/{repository}"), "update-server-info");
        let line = format!("install {}{page}", server.url(repository));
        w.run_with(&[("GIT_ALLOW_PROTOCOL", "http")], &line)
            .exits(0);
        let source = w.agent("list", 0)["source"].take();
        assert!(
            source
                .as_str()
                .unwrap()
                .starts_with(&format!("git+{}", server.url(repository)))
        );
        w.remove("home");
    }
    w.run(&format!("install {}", server.url("nothing")))
        .exits(1)
        .says("no git repository answers");
    w.write(&format!("{OLD}/index.json"), "{\"skills\": [");
    w.run(&format!("install {}", server.url("")))
        .exits(1)
        .says("index.json, line 1");
}

#[test]
fn a_name_after_the_at_sign_is_a_ref_and_else_a_skill() {
    let w = World::new();
    let publish = |text| {
        w.commit(
            "up",
            &[
                ("skills/pdf/SKILL.md", &skill("pdf", text)),
                ("skills/v1/SKILL.md", &skill("v1", text)),
            ],
        )
    };
    publish("One.");
    w.git("up", "tag v1");
    publish("Two.");
    w.git(
        ".",
        &format!(
            "config --global url.file://{}/.insteadOf https://github.com/o/",
            w.root.display()
        ),
    );
    for (argument, text) in [
        ("o/up@pdf", "Two."),
        ("o/up#v1@pdf", "One."),
        ("o/up#^1@pdf", "One."),
        ("o/up@v1 --pick pdf", "One."),
    ] {
        w.ok(&format!("install {argument}"));
        assert_eq!(w.read("home/agents/pdf/SKILL.md"), skill("pdf", text));
        w.ok("uninstall pdf --yes");
    }
    w.run("install o/up@other")
        .exits(1)
        .says("no branch or tag `other`");
}

#[test]
fn only_an_index_that_answers_and_lists_others_retires_a_skill() {
    let (w, server) = site();
    let mut index = list_artifacts(&w, "One.");
    w.ok(&format!(
        "install {}",
        server.url(".well-known/agent-skills/pdf")
    ));
    let file = format!("{NEW}/index.json");
    for broken in [r#"{"skills": []}"#, "<html>"] {
        w.write(&file, broken);
        assert_ne!(w.agent("upgrade pdf", 1)["retired"], true);
    }
    index["skills"][0].as_object_mut().unwrap().remove("name");
    w.write(&file, index.to_string());
    assert_eq!(w.agent("upgrade pdf", 1)["drift"], "unknown");
    index["skills"].as_array_mut().unwrap().remove(0);
    w.write(&file, index.to_string());
    assert_eq!(w.agent("upgrade pdf", 0)["retired"], true);
    assert_eq!(w.read("home/agents/pdf/SKILL.md"), skill("pdf", "One."));

    list_artifacts(&w, "One.");
    w.ok("status --refresh");
    assert_eq!(w.agent("list", 0)["retired"], false);
    w.write(&file, index.to_string());
    w.ok("upgrade pdf");
    assert_eq!(w.agent("list", 0)["retired"], true);
}
