//! How risks are shown. The rules themselves are tested in the library.

use serde_json::json;

use super::installed;
use crate::snapshot::assert_output;
use crate::support::World;

/// A plugin whose next release has a hook, a wider grant, hidden text, and more harmless pages than a diff shows.
pub fn risky_plugin() -> World {
    let w = World::new();
    w.write("p/.claude-plugin/plugin.json", r#"{"name": "t"}"#);
    w.write(
        "p/skills/s/SKILL.md",
        "---\nname: s\nallowed-tools: Read\n---\n",
    );
    w.ok("install ./p");
    w.write("p/a-docs/page.md", "A page.\n");
    w.write(
        "p/hooks/hooks.json",
        r#"{"hooks": {"Stop": [{"command": "./go"}]}}"#,
    );
    w.write(
        "p/skills/s/SKILL.md",
        "---\nname: s\nallowed-tools: Read, Bash\n---\n",
    );
    w.write("p/z.md", "Be helpful.\u{e0049}\u{200b}\n");
    w
}

#[test]
fn risky_changes_come_first_in_every_report() {
    let w = risky_plugin();
    assert_output!(w.run("status"), @r"
    exit: 0
    --- stdout
    AGENT  VERSION  DRIFT   CHANGES
    t      -        behind  4 to apply, 3 risky

    next: agent upgrade t
    ");
    assert_output!(w.run("diff t"), @r#"
    exit: 0
    --- stdout
    t: behind, 4 to apply, 3 risky
    target: [ROOT]/p

    Read first:
      hidden-text    characters  z.md
      runs-code      hook        hooks/hooks.json
      widens-access  grant       skills/s/SKILL.md

    clean-apply  z.md  (added) [hidden-text]
      target has added it:
      + Be helpful.\U000e0049\u200b

    clean-apply  hooks/hooks.json  (added) [runs-code]
      target has added it:
      + {"hooks": {"Stop": [{"command": "./go"}]}}

    clean-apply  skills/s/SKILL.md:allowed-tools  (changed) [widens-access]
      installed  "Read"
      live       "Read"
      target     "Read, Bash"

    clean-apply  a-docs/page.md  (added)
      target has added it:
      + A page.
    "#);
    assert_output!(w.run("diff t --format markdown"), @r#"
    exit: 0
    --- stdout
    | Agent | Drift | To apply | Local | Conflicts | Risky |
    | --- | --- | ---: | ---: | ---: | ---: |
    | `t` | behind | 4 | 0 | 0 | 3 |

    ### `t`: behind

    **Read first:**

    - **hidden-text**, characters: `z.md`
    - **runs-code**, hook: `hooks/hooks.json`
    - **widens-access**, grant: `skills/s/SKILL.md`

    **clean-apply** `z.md` (added) [hidden-text]

    ```diff
    target has added it:
    + Be helpful.\U000e0049\u200b
    ```

    **clean-apply** `hooks/hooks.json` (added) [runs-code]

    ```diff
    target has added it:
    + {"hooks": {"Stop": [{"command": "./go"}]}}
    ```

    **clean-apply** `skills/s/SKILL.md:allowed-tools` (changed) [widens-access]

    ```diff
    installed  "Read"
    live       "Read"
    target     "Read, Bash"
    ```

    **clean-apply** `a-docs/page.md` (added)

    ```diff
    target has added it:
    + A page.
    ```
    "#);
    w.ok("status --format prometheus")
        .prints("agent_bundles_risks{agent=\"t\",risk=\"runs-code\"} 1\n");
    assert_output!(w.run("upgrade t"), @r#"
    exit: 0
    --- stdout
    t: upgraded (4 applied, 3 risky)
      clean-apply     z.md  added [hidden-text]
      clean-apply     hooks/hooks.json  added [runs-code]
      clean-apply     skills/s/SKILL.md:allowed-tools
                      "Read" -> "Read, Bash" [widens-access]
      clean-apply     a-docs/page.md  added
    "#);
    assert_eq!(w.agent("status", 0)["risks"], json!([]));
}

#[test]
fn inspect_and_install_list_the_same() {
    let w = risky_plugin();
    assert_output!(w.run("inspect ./p"), @r"
    exit: 0
    --- stdout
    bundle        t
    kind          plugin
    source        [ROOT]/p
    installed as  t

    Read first:
      hidden-text    characters  z.md
      runs-code      hook        hooks/hooks.json
      widens-access  grant       skills/s/SKILL.md

    CONTENTS         FILES  SIZE
    .claude-plugin/  1      13 B
    a-docs/          1      8 B
    hooks/           1      42 B
    skills/          1      42 B
    z.md             1      19 B

    BUNDLE  KIND    WHERE  ABOUT
    t       plugin  whole
    s       skill   here

    1 bundle
    ");
    let listed = w.ok("inspect ./p --format json").json()["bundle"]["risks"].take();
    assert_eq!(
        w.agent("install ./p --slug u --dry-run", 0)["risks"],
        listed
    );
    assert_output!(w.run("install ./p --slug u"), @r"
    exit: 0
    --- stdout
    u: installed (5 files)
      [ROOT]/home/agents/u
    Read first:
      hidden-text    characters  z.md
      runs-code      hook        hooks/hooks.json
      widens-access  grant       skills/s/SKILL.md
    --- stderr
    hint: no tool reads that folder; to place it where one does (also codex, cursor, gemini, copilot):
      agent install u --for claude
    ");
}

#[test]
fn a_flood_of_changes_folds_no_risky_one_and_no_line_of_it() {
    let w = installed();
    for number in 0..70 {
        w.write(&format!("bundles/t/a/{number}.md"), "Words.\n");
        w.write(
            &format!("bundles/t/z/{number}.sh"),
            "true\n".repeat(50) + "last line\n",
        );
    }
    let shown = w.ok("diff t").prints("10 more changes").stdout;
    assert_eq!(shown.matches("last line").count(), 70);
    assert!(shown.rfind("last line") < shown.find("a/0.md"));
    assert_eq!(w.ok("upgrade t").stdout.matches(".sh ").count(), 70);
}

#[test]
fn hidden_characters_are_escaped_in_every_output_and_json_keeps_their_value() {
    let w = risky_plugin();
    for line in [
        "diff t",
        "diff t --full",
        "diff t --format markdown",
        "diff t --format json",
    ] {
        assert!(w.ok(line).stdout.is_ascii(), "{line}");
    }
    let change = w.agent("diff t z.md", 0)["changes"][0].take();
    assert_eq!(change["target"], "Be helpful.\u{e0049}\u{200b}\n");
    assert_eq!(change["risks"], json!(["hidden-text"]));
    w.write("p/z.md", "می\u{200c}خواهم 👩\u{200d}💻\n");
    w.ok("diff t").prints("می\u{200c}خواهم 👩\u{200d}💻");
}

#[test]
fn a_diff_is_summed_up_by_folder_and_narrowed_by_address() {
    let w = risky_plugin();
    w.write("p/skills/other/notes.md", "x\n");
    assert_output!(w.run("diff t --stat"), @r"
    exit: 0
    --- stdout
    t: behind, 5 to apply, 3 risky
    target: [ROOT]/p

    Read first:
      hidden-text    characters  z.md
      runs-code      hook        hooks/hooks.json
      widens-access  grant       skills/s/SKILL.md

    FOLDER   FILES  TO APPLY  LOCAL  CONFLICTS  RISKY
    ./       1      1         -      -          1 (hidden-text)
    hooks/   1      1         -      -          1 (runs-code)
    skills/  2      2         -      -          1 (widens-access)
    a-docs/  1      1         -      -          -
    ");
    assert_output!(w.run("diff t skills --stat"), @r"
    exit: 0
    --- stdout
    t: behind, 2 to apply, 1 risky
    target: [ROOT]/p

    Read first:
      widens-access  grant  skills/s/SKILL.md

    FOLDER         FILES  TO APPLY  LOCAL  CONFLICTS  RISKY
    skills/s/      1      1         -      -          1 (widens-access)
    skills/other/  1      1         -      -          -

    Not shown: 3 other changes, 2 risky.
    ");
    assert_output!(w.run("diff t a-docs/ skills/s/SKILL.md:allowed-tools --exit-code"), @r#"
    exit: 3
    --- stdout
    t: behind, 2 to apply, 1 risky
    target: [ROOT]/p

    Read first:
      widens-access  grant  skills/s/SKILL.md

    clean-apply  skills/s/SKILL.md:allowed-tools  (changed) [widens-access]
      installed  "Read"
      live       "Read"
      target     "Read, Bash"

    clean-apply  a-docs/page.md  (added)
      target has added it:
      + A page.

    Not shown: 3 other changes, 2 risky.
    "#);
    assert_output!(w.run("diff t .claude-plugin --exit-code"), @r"
    exit: 0
    --- stdout
    t: behind
    target: [ROOT]/p

    Not shown: 5 other changes, 3 risky.
    --- stderr
    warning: t: nothing differs at .claude-plugin
    ");
    assert_output!(w.run("diff t --stat --format markdown"), @r"
    exit: 0
    --- stdout
    | Agent | Drift | To apply | Local | Conflicts | Risky |
    | --- | --- | ---: | ---: | ---: | ---: |
    | `t` | behind | 5 | 0 | 0 | 3 |

    ### `t`: behind

    **Read first:**

    - **hidden-text**, characters: `z.md`
    - **runs-code**, hook: `hooks/hooks.json`
    - **widens-access**, grant: `skills/s/SKILL.md`

    | Folder | Files | To apply | Local | Conflicts | Risky |
    | --- | ---: | ---: | ---: | ---: | --- |
    | `./` | 1 | 1 | - | - | 1 (hidden-text) |
    | `hooks/` | 1 | 1 | - | - | 1 (runs-code) |
    | `skills/` | 2 | 2 | - | - | 1 (widens-access) |
    | `a-docs/` | 1 | 1 | - | - | - |
    ");
    assert_eq!(
        w.agent("diff t --stat", 0)["folders"]
            .as_array()
            .unwrap()
            .len(),
        4
    );
    // A plan is an approval, so it may not hold what was not shown.
    w.run("diff t a-docs --out plan.json").exits(2);
}

#[test]
fn a_module_that_arrives_through_an_include_is_a_new_source() {
    let w = World::new();
    let source = |folder: &str| format!("git+file://{}@main", w.path(folder).display());
    w.commit("base", &[("bundle.yaml", "bundle: {name: base}\n")]);
    w.commit("tool", &[("code.py", "1")]);
    w.write(
        "b/bundle.yaml",
        format!("bundle: {{name: t}}\nincludes: ['{}']\n", source("base")),
    );
    w.ok("install ./b");
    let base = format!(
        "bundle: {{name: base}}\ntools: [{{module: tool, source: '{}'}}]\n",
        source("tool")
    );
    w.commit("base", &[("bundle.yaml", &base)]);
    let risks = json!([
        {"address": "module tool", "risk": "new-source", "hazard": "dependency"},
        {"address": format!("include {}", source("base")), "risk": "runs-code", "hazard": "module"},
    ]);
    assert_eq!(w.agent("upgrade t --hold-risky", 3)["risks"], risks);
}

#[test]
fn the_overview_says_what_a_hook_and_a_server_will_run_and_masks_their_secrets() {
    let w = World::new();
    let ship = |matcher: &str, command: &str, servers: serde_json::Value| {
        let hook = json!({"matcher": matcher, "hooks": [{"type": "command", "command": command}]});
        let fields = json!({"name": "t", "hooks": {"SessionStart": [hook]}, "mcpServers": servers});
        w.write("p/.claude-plugin/plugin.json", fields.to_string());
    };
    ship("startup|resume", "./start.sh", json!({}));
    w.ok("install ./p");
    ship(
        "startup",
        "./start",
        json!({"db": {"command": "npx", "env": {"DB_TOKEN": "made-up-secret"}}}),
    );
    let held = assert_output!(w.run("upgrade t --hold-risky"), @r"
    exit: 3
    --- stdout
    t: held (3 to apply, 2 risky)
    Read first:
      runs-code  hook    .claude-plugin/plugin.json
        - SessionStart.command: ./start.sh
        + SessionStart.command: ./start
        - SessionStart.matcher: startup|resume
        + SessionStart.matcher: startup
      runs-code  server  .claude-plugin/plugin.json
        + db.command: npx
        + db.env.DB_TOKEN: ********

    next: agent diff t --out plan.json
    ");
    assert!(!held.stdout.contains("made-up-secret"));
}
