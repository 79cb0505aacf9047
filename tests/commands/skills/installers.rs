//! `adopt --all`, on records as the other installers write them.

use serde_json::json;

use super::scene::{installed, publish, sections};
use crate::snapshot::assert_output;
use crate::support::{World, addresses, tree};

const PDF: &str = "skills/pdf/SKILL.md";

/// Publishes three releases of `pdf`, and returns the first one's commit and tree.
///
/// The operator's `Twenty` is in the second alone, so the closest commit to an edited copy is the
/// wrong base: from that one, the third would seem to take the edit back.
fn three_releases(w: &World) -> (String, String) {
    let commit = publish(w, "acme/skills", &[(PDF, &sections("pdf", "old", "Ten"))]);
    let tree = w.git("hub/acme/skills", "rev-parse HEAD:skills/pdf");
    publish(
        w,
        "acme/skills",
        &[(PDF, &sections("pdf", "old", "Twenty"))],
    );
    publish(w, "acme/skills", &[(PDF, &sections("pdf", "new", "Ten"))]);
    (commit, tree)
}

#[track_caller]
fn assert_edit_survives(w: &World, live: &str) {
    let edited = |way| sections("pdf", way, "Twenty") + "\n## Mine\n\nAsk.\n";
    w.write(live, edited("old"));
    let before = tree(&w.path("user"));
    w.ok("adopt --all");
    assert_eq!(tree(&w.path("user")), before);
    w.ok("upgrade --all");
    assert_eq!(w.read(live), edited("new"));
}

pub fn lock_for_user(w: &World, tree: &str) {
    let pdf = json!({
        "sourceType": "github",
        "sourceUrl": "https://github.com/acme/skills.git",
        "skillPath": PDF,
        "skillFolderHash": tree,
    });
    w.write(
        "user/.agents/.skill-lock.json",
        json!({"version": 3, "skills": {"pdf": pdf}}).to_string(),
    );
}

#[test]
fn a_skill_of_npx_skills_starts_from_its_tree() {
    let w = World::new();
    lock_for_user(&w, &three_releases(&w).1);
    assert_edit_survives(&w, "user/.agents/skills/pdf/SKILL.md");
}

#[test]
fn files_that_are_exactly_another_release_beat_the_record() {
    let w = World::new();
    lock_for_user(&w, &three_releases(&w).1);
    let live = "user/.agents/skills/pdf/SKILL.md";
    w.write(live, sections("pdf", "old", "Twenty"));
    w.ok("adopt --all");
    w.ok("upgrade --all");
    assert_eq!(w.read(live), sections("pdf", "new", "Ten"));
}

#[test]
fn a_key_of_gh_with_a_namespace_finds_its_folder() {
    let w = World::new();
    let (_, tree) = three_releases(&w);
    let pdf = json!({"source": "acme/skills", "skillPath": PDF, "skillFolderHash": tree});
    let lock = json!({"skills": {"office/pdf": pdf}});
    w.write("user/.agents/.skill-lock.json", lock.to_string());
    assert_edit_survives(&w, "user/.agents/skills/pdf/SKILL.md");
}

#[test]
fn a_projects_skill_starts_from_its_content_hash() {
    use sha2::Digest;
    let w = World::new();
    three_releases(&w);
    let hash = sha2::Sha256::digest(format!("SKILL.md{}", sections("pdf", "old", "Ten")));
    let hash: String = hash.iter().map(|byte| format!("{byte:02x}")).collect();
    let pdf = json!({"source": "acme/skills", "sourceType": "github", "computedHash": hash});
    w.write(
        "skills-lock.json",
        json!({"version": 1, "skills": {"pdf": pdf}}).to_string(),
    );
    assert_edit_survives(&w, ".claude/skills/pdf/SKILL.md");
}

#[test]
fn a_skill_of_apm_starts_from_its_commit() {
    let w = World::new();
    let (commit, _) = three_releases(&w);
    let lock = format!(
        "dependencies:\n- repo_url: acme/skills\n  host: github.com\n  resolved_commit: '{commit}'\n  \
         virtual_path: skills/pdf\n  deployed_files: [.github/skills/pdf/SKILL.md, ../skills/x]\n"
    );
    w.write("apm.lock.yaml", lock);
    assert_edit_survives(&w, ".github/skills/pdf/SKILL.md");
}

#[test]
fn what_gh_adds_to_the_front_matter_is_no_override() {
    let w = World::new();
    let (_, tree) = three_releases(&w);
    let front = format!(
        "---\ndescription: Does things.\nmetadata:\n    github-path: skills/pdf\n    \
         github-ref: refs/heads/main\n    github-repo: https://github.com/acme/skills\n    \
         github-tree-sha: {tree}\nname: pdf\n---\n"
    );
    let live = "user/.copilot/skills/pdf/SKILL.md";
    w.write(
        live,
        format!("{front}## Use\n\nThe old way.\n\n## Limit\n\nTen.\n"),
    );
    w.ok("adopt --all");
    w.ok("upgrade --all");
    assert_eq!(
        w.read(live),
        format!("{front}## Use\n\nThe new way.\n\n## Limit\n\nTen.\n")
    );
    assert_eq!(w.drift("pdf"), "none");
}

const LIVE_PDF: &str = "user/.agents/skills/pdf/SKILL.md";
const OWN: &str = "user/.agents/skills/pdf/rules/ours.md";

/// Publishes a release, and puts it in place as `npx skills update` does.
fn skills_update(w: &World, way: &str, limit: &str) {
    let text = sections("pdf", way, limit);
    publish(w, "acme/skills", &[(PDF, &text)]);
    let _ = std::fs::remove_dir_all(w.path("user/.agents/skills/pdf"));
    w.write(LIVE_PDF, text);
    lock_for_user(w, &w.git("hub/acme/skills", "rev-parse HEAD:skills/pdf"));
}

fn edited_skill() -> World {
    let w = World::new();
    skills_update(&w, "old", "Ten");
    w.write(LIVE_PDF, sections("pdf", "old", "Twenty"));
    w.write(OWN, "Ours.\n");
    w.ok("adopt --all");
    w
}

#[test]
fn an_upgrade_puts_back_what_an_installer_replaced_and_a_rollback_undoes_that() {
    let w = edited_skill();
    skills_update(&w, "new", "Ten");
    let replaced = tree(&w.path("user"));
    for _ in 0..2 {
        let status = w.agent("status --exit-code", 3);
        assert_eq!(
            status["restored"],
            json!(["SKILL.md#limit", "rules/ours.md"])
        );
        w.ok("upgrade --all").prints("2 restored");
        assert_eq!(w.read(LIVE_PDF), sections("pdf", "new", "Twenty"));
        assert_eq!(w.read(OWN), "Ours.\n");
        assert_eq!(w.agent("upgrade pdf", 0)["changed"], false);
        w.ok("rollback pdf");
        assert_eq!(tree(&w.path("user")), replaced);
    }
}

#[test]
fn what_the_operator_removes_after_an_installers_update_is_not_put_back() {
    for line in ["upgrade pdf", "restore pdf"] {
        let w = edited_skill();
        skills_update(&w, "new", "Ten");
        w.ok(line);
        std::fs::remove_file(w.path(OWN)).unwrap();
        assert_eq!(w.agent("upgrade pdf", 0)["lost"], json!(["rules/ours.md"]));
        assert!(!w.path(OWN).exists());
    }
}

#[test]
fn an_edit_that_clashes_with_the_installers_release_comes_back_as_a_conflict() {
    let w = edited_skill();
    for way in ["old", "new"] {
        skills_update(&w, way, "Five");
        let upgraded = w.agent("upgrade pdf", 3);
        assert_eq!(addresses(&upgraded, "conflict"), ["SKILL.md#limit"]);
        assert_eq!(w.read(LIVE_PDF), sections("pdf", way, "Twenty"));
    }
}

#[test]
fn an_edited_file_that_the_installers_release_dropped_outlasts_a_rollback() {
    let w = edited_skill();
    publish(&w, "acme/skills", &[("skills/pdf/forms.md", "Shipped.\n")]);
    w.ok("upgrade pdf");
    let forms = "user/.agents/skills/pdf/forms.md";
    w.write(forms, "Edited.\n");
    w.ok("status");
    std::fs::remove_file(w.path("hub/acme/skills/skills/pdf/forms.md")).unwrap();
    skills_update(&w, "new", "Ten");
    for _ in 0..2 {
        assert_eq!(
            addresses(&w.agent("upgrade pdf", 3), "conflict"),
            ["forms.md"]
        );
        assert_eq!(w.read(forms), "Edited.\n");
        w.run("rollback pdf");
        assert!(!w.path(forms).exists());
    }
}

/// Publishes a release of the plugin `p`, and puts it in a new folder of Claude Code's, which is returned.
fn cached_plugin(w: &World, way: &str) -> String {
    let market = json!({"name": "shop", "plugins": [{"name": "p", "source": "./p"}]}).to_string();
    let known = json!({"shop": {"source": {"source": "github", "repo": "acme/market"}}});
    w.write(
        "user/.claude/plugins/known_marketplaces.json",
        known.to_string(),
    );
    let text = sections("go", way, "Ten");
    let files = [
        (".claude-plugin/marketplace.json", market.as_str()),
        ("p/commands/go.md", &text),
    ];
    publish(w, "acme/market", &files);
    let folder = format!("user/.claude/plugins/cache/shop/p/{way}");
    w.write(&format!("{folder}/commands/go.md"), text);
    folder
}

fn load_plugin(w: &World, scopes: &[(&str, &str)]) {
    let installs = scopes
        .iter()
        .map(|(scope, folder)| json!({"scope": scope, "installPath": w.path(folder)}));
    let record = json!({"version": 2, "plugins": {"p@shop": Vec::from_iter(installs)}});
    w.write(
        "user/.claude/plugins/installed_plugins.json",
        record.to_string(),
    );
}

#[test]
fn edits_and_own_files_follow_a_plugin_to_its_new_folder() {
    for (line, is_old_kept) in [
        ("upgrade p", true),
        ("upgrade p", false),
        ("restore p", true),
    ] {
        let w = World::new();
        let old = cached_plugin(&w, "old");
        load_plugin(&w, &[("user", &old)]);
        w.ok("adopt --all");
        // No command sees these before the move.
        w.write(
            &format!("{old}/commands/go.md"),
            sections("go", "old", "Twenty"),
        );
        w.write(&format!("{old}/commands/own.md"), "Ours.\n");
        w.write(&format!("{old}/.orphaned_at"), "1");
        let new = cached_plugin(&w, "new");
        load_plugin(&w, &[("user", &new)]);
        w.ok("adopt --all").prints("0 agents adopted");
        assert_eq!(w.agent("status --exit-code", 3)["drift"], "behind");
        if !is_old_kept {
            std::fs::remove_dir_all(w.path(&old)).unwrap();
        }
        w.ok(line);
        let texts = Vec::from_iter(tree(&w.path(&new)).into_values());
        assert_eq!(texts, [&sections("go", "new", "Twenty"), "Ours.\n"]);
        assert_eq!(w.drift("p"), "local");

        w.ok("rollback p");
        assert_eq!(tree(&w.path(&new)).len(), 1);
        w.ok("upgrade p");
        assert_eq!(Vec::from_iter(tree(&w.path(&new)).into_values()), texts);
    }
}

#[test]
fn a_plugin_follows_the_users_scope_and_a_project_keeps_its_folder() {
    let w = World::new();
    let old = cached_plugin(&w, "old");
    load_plugin(&w, &[("project", &old), ("user", &old)]);
    w.ok("adopt --all");
    w.write(
        &format!("{old}/commands/go.md"),
        sections("go", "old", "Twenty"),
    );
    for way in ["new", "newer"] {
        let new = cached_plugin(&w, way);
        load_plugin(&w, &[("project", &old), ("user", &new)]);
        w.ok("upgrade --all");
        assert_eq!(
            w.read(&format!("{new}/commands/go.md")),
            sections("go", way, "Twenty")
        );
        w.ok("adopt --all");
        assert_eq!(installed(&w), ["p", "p-claude"]);
    }
    assert_eq!(w.agent("status p-claude", 0)["path"], json!(w.path(&old)));
}

#[test]
fn each_real_copy_is_adopted_once_and_a_link_is_none() {
    let w = World::new();
    lock_for_user(&w, &three_releases(&w).1);
    for runtime in [".agents", ".cursor"] {
        w.write(
            &format!("user/{runtime}/{PDF}"),
            sections("pdf", "old", "Ten"),
        );
    }
    std::fs::create_dir_all(w.path("user/.claude/skills")).unwrap();
    std::os::unix::fs::symlink(
        "../../.agents/skills/pdf",
        w.path("user/.claude/skills/pdf"),
    )
    .unwrap();
    assert_output!(w.run("adopt --all --dry-run"), @r"
    exit: 0
    --- stdout
    AGENT       INSTALLER   BASE      DRIFT   FOLDER
    pdf         npx skills  [COMMIT]  behind  [ROOT]/user/.agents/skills/pdf
    pdf-cursor  npx skills  [COMMIT]  behind  [ROOT]/user/.cursor/skills/pdf

    2 agents would be adopted
    --- stderr
    hint: `npx skills update` replaces a skill, and your edits with it
    hint: `agent upgrade --all` keeps your edits, and `agent restore SLUG` brings back any that are lost
    ");
    assert!(installed(&w).is_empty());
    w.ok("adopt --all");
    assert_output!(w.run("adopt --all"), @r"
    exit: 0
    --- stdout
    0 agents adopted, 2 tracked already
    ");
    assert_eq!(installed(&w), ["pdf", "pdf-cursor"]);
}

#[test]
fn a_faulty_record_or_a_lost_source_is_named_and_the_rest_go_on() {
    let w = World::new();
    let (_, tree) = three_releases(&w);
    let skills = json!({
        "pdf": {"source": "acme/skills", "skillPath": PDF, "skillFolderHash": tree},
        "lost": {"source": "acme/skills", "skillPath": "skills/lost/SKILL.md"},
        "removed": {"source": "acme/skills"},
        "packaged": {"source": "x", "sourceType": "node_modules"},
        "odd": 7,
    });
    w.write(
        "user/.agents/.skill-lock.json",
        json!({"skills": skills}).to_string(),
    );
    for name in ["pdf", "lost"] {
        w.write(
            &format!("user/.agents/skills/{name}/SKILL.md"),
            sections(name, "old", "Ten"),
        );
    }
    w.write("apm.lock.yaml", "dependencies: [\n");
    w.write("user/.claude/plugins/installed_plugins.json", "{");
    assert_output!(w.run("adopt --all"), @r"
    exit: 1
    --- stdout
    AGENT  INSTALLER   BASE      DRIFT   FOLDER
    pdf    npx skills  [COMMIT]  behind  [ROOT]/user/.agents/skills/pdf

    1 agent adopted, 5 skipped

    next: agent upgrade pdf
    --- stderr
    warning: left alone: removed; [ROOT]/user/.agents/.skill-lock.json lists it, and it is removed or in a project
    error: git+https://github.com/acme/skills#subdirectory=skills/lost: it has no `skills/lost`
    hint: check the subdirectory in the address
    error: odd: the record in [ROOT]/user/.agents/.skill-lock.json cannot be read: invalid type: integer `7`, expected a map with a skill's source
    hint: correct the record, or adopt the copy by its source and folder
    error: packaged: its source is of the type `node_modules`, and only paths, git repositories and archives are read
    error: the record in [ROOT]/user/.claude/plugins/installed_plugins.json cannot be read: EOF while parsing an object at line 2 column 0
    hint: correct the record, or adopt the copy by its source and folder
    error: the record in [ROOT]/apm.lock.yaml cannot be read: did not find expected node content at line 2 column 1, while parsing a flow node
    hint: correct the record, or adopt the copy by its source and folder
    hint: `npx skills update` replaces a skill, and your edits with it
    hint: `agent upgrade --all` keeps your edits, and `agent restore SLUG` brings back any that are lost
    ");
    assert_eq!(installed(&w), ["pdf"]);
}

#[test]
fn a_record_does_not_claim_ones_own_skill_of_the_same_name() {
    let w = World::new();
    lock_for_user(&w, &three_releases(&w).1);
    let own =
        "---\nname: pdf\ndescription: My month-end list.\n---\n# Invoices\n\nCheck each total.\n";
    w.write("user/.claude/skills/pdf/SKILL.md", own);
    w.write(
        "user/.agents/skills/pdf/SKILL.md",
        sections("pdf", "old", "Ten"),
    );
    w.run("adopt --all");
    w.ok("upgrade --all");
    assert_eq!(
        w.read("user/.agents/skills/pdf/SKILL.md"),
        sections("pdf", "new", "Ten")
    );
    assert_eq!(w.read("user/.claude/skills/pdf/SKILL.md"), own);
    assert_eq!(
        w.ok("list --format json").json()["agents"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
}

#[test]
fn what_an_installers_update_does_to_a_release_is_no_edit_and_a_persons_deletion_is() {
    const LIVE: &str = "user/.agents/skills/pdf";
    let w = World::new();
    let release = |way: &str| {
        let files = [
            (PDF, &*sections("pdf", way, "Ten")),
            ("skills/pdf/metadata.json", &format!("\"{way}\"")),
        ];
        publish(&w, "acme/skills", &files);
    };
    let install = |way: &str| {
        let _ = std::fs::remove_dir_all(w.path(LIVE));
        w.write(&format!("{LIVE}/SKILL.md"), sections("pdf", way, "Ten"));
        lock_for_user(&w, &w.git("hub/acme/skills", "rev-parse HEAD:skills/pdf"));
    };
    release("first");
    install("first");
    w.ok("adopt --all");
    w.ok("upgrade --all");
    release("second");
    install("second");
    release("third");
    assert_eq!(w.agent("upgrade pdf", 0)["drift"], "none");
    assert_eq!(
        tree(&w.path(LIVE)),
        tree(&w.path("hub/acme/skills/skills/pdf"))
    );

    w.remove(&format!("{LIVE}/metadata.json"));
    assert_eq!(w.agent("upgrade pdf", 0)["drift"], "local");
}

#[test]
fn apms_range_follows_the_tags_that_are_named_like_its_own() {
    for (tag, constraint) in [
        ("v", ">=1.0.0 <2.0.0"),
        ("kit--v", "^1.0.0"),
        ("kit-v", "1.0.x"),
    ] {
        let w = World::new();
        let mut commits = Vec::new();
        for (version, way) in [("1.0.0", "old"), ("1.0.1", "new"), ("2.0.0", "next")] {
            let files = [("skills/Pdf_Tools/SKILL.md", &*sections("pdf", way, "Ten"))];
            commits.push(publish(&w, "acme/skills", &files));
            w.git("hub/acme/skills", &format!("tag {tag}{version}"));
        }
        let lock = format!(
            "dependencies:\n- repo_url: _local/empty\n  local_path: ./empty\n- repo_url: acme/skills\n  \
             resolved_commit: '{}'\n  resolved_ref: {tag}1.0.0\n  constraint: '{constraint}'\n  \
             deployed_files: [.claude/skills/pdf-tools]\n",
            commits[0]
        );
        w.write("apm.lock.yaml", lock);
        assert_edit_survives(&w, ".claude/skills/pdf-tools/SKILL.md");
    }
}

#[test]
fn a_skill_from_a_release_of_gh_never_gets_unreleased_work() {
    for (first, second, way) in [
        ("pdf-v1.2", "pdf-v1.3", "new"),
        ("stable", "nightly", "old"),
    ] {
        let w = World::new();
        for (way, tag) in [
            ("old", first),
            ("new", second),
            ("unfinished", "other-v9.0"),
        ] {
            publish(&w, "acme/skills", &[(PDF, &sections("pdf", way, "Ten"))]);
            w.git("hub/acme/skills", &format!("tag {tag}"));
        }
        let stamp = format!(
            "metadata:\n    github-path: skills/pdf\n    github-ref: refs/tags/{first}\n    \
             github-repo: https://github.com/acme/skills\nname:"
        );
        let live = format!(".agents/{PDF}");
        w.write(
            &live,
            sections("pdf", "old", "Ten").replace("name:", &stamp),
        );
        // gh notes a project's skill in the user's lock.
        lock_for_user(&w, "");
        assert!(!w.ok("adopt --all").stderr.contains("left alone"));
        w.ok("upgrade --all");
        assert!(w.read(&live).contains(&format!("The {way} way")), "{first}");
    }
}

#[test]
fn a_skill_in_a_deeper_folder_is_found_and_so_is_one_in_a_project_at_home() {
    let w = World::new();
    lock_for_user(&w, &three_releases(&w).1);
    w.write(
        "user/.gemini/antigravity/skills/pdf/SKILL.md",
        sections("pdf", "old", "Ten"),
    );
    for line in ["init", "adopt --all"] {
        crate::support::Run::of(w.command(line).current_dir(w.path("user"))).exits(0);
    }
    assert!(
        w.read("user/agent-bundles.lock")
            .contains(".gemini/antigravity/skills/pdf")
    );
}

#[test]
fn the_skill_that_a_project_writes_is_no_copy_of_itself() {
    let w = World::new();
    three_releases(&w);
    let lock = json!({"skills": {"pdf": {"source": "acme/skills", "skillPath": PDF}}});
    w.write("skills-lock.json", lock.to_string());
    for folder in [".", ".agents"] {
        w.write(&format!("{folder}/{PDF}"), sections("pdf", "old", "Ten"));
    }
    w.ok("adopt --all");
    w.ok("upgrade --all");
    assert_eq!(installed(&w), ["pdf"]);
    assert_eq!(w.read(PDF), sections("pdf", "old", "Ten"));
}

#[test]
fn a_record_of_plugins_beside_the_users_home_is_not_claude_codes() {
    let w = World::new();
    w.write("pdf/SKILL.md", super::scene::skill("pdf", "Use it.\n"));
    w.ok("install ./pdf --for claude");
    w.write(
        "user/.claude/skills/other/SKILL.md",
        super::scene::skill("other", "Use it.\n"),
    );
    let install = json!([{"scope": "user", "installPath": w.path("user/.claude/skills/other")}]);
    w.write(
        "installed_plugins.json",
        json!({"version": 2, "plugins": {"pdf@shop": install}}).to_string(),
    );
    let status = w.agent("status", 0);
    assert_eq!(
        (&status["drift"], &status["path"]),
        (&json!("none"), &json!(w.path("user/.claude/skills/pdf")))
    );
}

#[test]
fn gaining_and_leaving_a_tool_leaves_the_installers_folder_and_links_as_they_were() {
    let w = World::new();
    lock_for_user(&w, &three_releases(&w).1);
    w.write(
        "user/.agents/skills/pdf/SKILL.md",
        sections("pdf", "old", "Ten"),
    );
    std::fs::create_dir_all(w.path("user/.claude/skills")).unwrap();
    let link = w.path("user/.claude/skills/pdf");
    std::os::unix::fs::symlink("../../.agents/skills/pdf", &link).unwrap();
    w.ok("adopt --all");
    for (tool, undo) in [
        ("claude", "rollback pdf"),
        ("gemini", "uninstall pdf --for gemini"),
    ] {
        w.ok(&format!("install pdf --for {tool}"));
        w.ok(undo);
        assert!(
            link.is_symlink() && link.join("SKILL.md").is_file(),
            "{tool}"
        );
    }
}
