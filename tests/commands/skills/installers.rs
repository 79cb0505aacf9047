//! `adopt --all`, on records as the other installers write them.

use serde_json::json;

use super::scene::{installed, publish, sections};
use crate::snapshot::assert_output;
use crate::support::{World, tree};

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
    w.write(live, sections("pdf", "old", "Twenty"));
    let before = tree(&w.path("user"));
    w.ok("adopt --all");
    assert_eq!(tree(&w.path("user")), before);
    w.ok("upgrade --all");
    assert_eq!(w.read(live), sections("pdf", "new", "Twenty"));
}

fn lock_for_user(w: &World, tree: &str) {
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

#[test]
fn a_plugin_that_claude_code_has_moved_on_from_is_followed_and_restored() {
    let w = World::new();
    let market = json!({"name": "shop", "plugins": [{"name": "p", "source": "./p"}]}).to_string();
    let known = json!({"shop": {"source": {"source": "github", "repo": "acme/market"}}});
    w.write(
        "user/.claude/plugins/known_marketplaces.json",
        known.to_string(),
    );
    let release = |way: &str| {
        let text = sections("go", way, "Ten");
        let files = [
            (".claude-plugin/marketplace.json", market.as_str()),
            ("p/commands/go.md", &text),
        ];
        let commit = publish(&w, "acme/market", &files);
        let folder = format!("user/.claude/plugins/cache/shop/p/{way}");
        let install = json!({"installPath": w.path(&folder), "gitCommitSha": commit});
        let record = json!({"version": 2, "plugins": {"p@shop": [install]}});
        w.write(
            "user/.claude/plugins/installed_plugins.json",
            record.to_string(),
        );
        let command = format!("{folder}/commands/go.md");
        w.write(&command, text);
        command
    };
    let old = release("old");
    w.ok("adopt --all");
    assert_eq!(w.drift("p"), "none");
    w.write(&old, sections("go", "old", "Twenty"));

    let new = release("new");
    assert_eq!(w.drift("p"), "unknown");
    w.run("upgrade p").exits(1).says("agent adopt --all");
    w.ok("adopt --all");
    w.ok("restore p");
    assert_eq!(w.read(&new), sections("go", "new", "Twenty"));
    assert_eq!(w.drift("p"), "local");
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

    1 agent adopted, 6 skipped

    next: agent upgrade pdf
    --- stderr
    error: git+https://github.com/acme/skills#subdirectory=skills/lost: it has no `skills/lost`
    hint: check the subdirectory in the address
    error: odd: the record in [ROOT]/user/.agents/.skill-lock.json cannot be read: invalid type: integer `7`, expected a map with a skill's source
    hint: correct the record, or adopt the copy by its source and folder
    error: packaged: its source is of the type `node_modules`, and only paths and git repositories are read
    error: removed: [ROOT]/user/.agents/.skill-lock.json lists it, but its folder is gone
    hint: install it again, or remove it with its installer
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
