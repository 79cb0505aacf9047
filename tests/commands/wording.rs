//! What each command says on an ordinary day, whole, so that a change of wording is reviewed like code.

use serde_json::json;

use crate::snapshot::assert_output;
use crate::support::{CONFIG, World, manifest};

/// Agent `t` with a change of each class waiting, and agent `u`, which is up to date.
fn drifted() -> World {
    let w = World::new();
    w.ship(json!({"default_model": "small", "tone": "plain", "turns": 10}));
    w.write("bundles/t/guide.md", "# Guide\n\nBe brief.\n\nBe kind.\n");
    w.write("bundles/t/old.txt", "old\n");
    w.write("bundles/u/manifest.json", manifest("u", json!({})));
    w.ok("install bundles/t");
    w.ok("install bundles/u");
    w.edit(json!({"default_model": "small", "tone": "warm", "turns": 20}));
    w.ship(json!({"default_model": "large", "tone": "plain", "turns": 30}));
    w.write("bundles/t/guide.md", "# Guide\n\nBe exact.\n\nBe kind.\n");
    std::fs::remove_file(w.path("bundles/t/old.txt")).unwrap();
    w
}

/// Agent `t` with one module, whose branch has moved since the install.
fn with_moved_module() -> World {
    let w = World::new();
    w.commit("tool", &[("code.py", "1")]);
    let source = format!("git+file://{}@main", w.path("tool").display());
    let fields = json!({"bundle_slug": "t", "modules": [{"module": "tool", "source": source}]});
    w.write("bundles/t/manifest.json", fields.to_string());
    w.ok("install bundles/t");
    w.commit("tool", &[("code.py", "2")]);
    w
}

#[test]
fn an_empty_home() {
    let w = World::new();
    assert_output!(w.run("status"), @r"
    exit: 0
    --- stdout
    No agents are installed.
    --- stderr
    hint: `agent setup` takes over the skills that you have, and `agent install SOURCE` adds one
    ");
    assert_output!(w.run("diff --all"), @r"
    exit: 0
    --- stdout
    No agents are installed.
    ");
    assert_output!(w.run("upgrade --all"), @r"
    exit: 0
    --- stdout
    Nothing to do.
    ");
    assert_output!(w.run("list"), @r"
    exit: 0
    --- stdout
    No agents are installed.
    ");
    assert_output!(w.run("registry list"), @r"
    exit: 0
    --- stdout
    Nothing is registered.
    ");
    assert_output!(w.run("cache list"), @r"
    exit: 0
    --- stdout
    0 entries, 0 B
    ");
    assert_output!(w.run("doctor"), @r"
    exit: 0
    --- stdout
    No problems found.
    ");
    assert_output!(w.run("paths"), @r"
    exit: 0
    --- stdout
    config    [ROOT]/home/config.yaml
    drop-ins  [ROOT]/home/registry.d
    agents    [ROOT]/home/agents
    modules   [ROOT]/home/modules
    state     [ROOT]/home/state
    cache     [ROOT]/home/cache
    ");
    assert_output!(w.run("status nobody"), @r"
    exit: 1
    --- stderr
    error: no agent is called `nobody`
    hint: give a bundle's path, or register a directory of bundles: agent registry add DIR
    ");
}

#[test]
fn finding_and_installing() {
    let w = World::new();
    w.ship(json!({}));
    w.write("bundles/t/prompts/a.txt", "abc");
    w.write("bundles/u/manifest.json", manifest("u", json!({})));
    assert_output!(w.run("registry add bundles"), @r"
    exit: 0
    --- stdout
    Registered [ROOT]/bundles (2 bundles)
    ");
    assert_output!(w.run("registry list"), @r"
    exit: 0
    --- stdout
    TYPE  REGISTERED BY  LOCATION
    root  registry add   [ROOT]/bundles

    BUNDLE  KIND          VERSION
    t       data-machine  1
    u       data-machine  1
    ");
    assert_output!(w.run("inspect t"), @r"
    exit: 0
    --- stdout
    bundle   t
    kind     data-machine
    version  1
    source   [ROOT]/bundles/t

    CONTENTS       FILES  SIZE
    manifest.json  1      149 B
    prompts/       1      3 B

    POLICY
    preserve-local for manifest.{json,yaml}:agent.agent_config.{model,provider,allowed_redirect_uris} (data-machine default)
    seed for manifest.{json,yaml}:agent.agent_config.datamachine_bundle (data-machine default)
    seed for manifest.{json,yaml}:agent.agent_config.intelligence.{context_servers,auth_refs} (data-machine default)
    seed for flows/*.json:schedule (data-machine default)
    seed for flows/*.json:max_items (data-machine default)
    seed for flows/*.json:steps.*.{prompt_queue,config_patch_queue} (data-machine default)
    seed for flows/*.json:steps.*.{queue_mode,_queue_consume_revision} (data-machine default)
    seed for flows/*.json:steps.*.handler_configs.*.max_items (data-machine default)
    seed for memory/USER.md (data-machine default)
    seed for memory/agent/MEMORY.md (data-machine default)
    seed for memory/agent/WAKE.md (data-machine default)
    seed for memory/agent/daily (data-machine default)
    derived for prompts/**/*.json:content_hash (data-machine default)
    derived for manifest.{json,yaml}:agent.{skills,references}.*.sha256 (data-machine default)
    derived for manifest.{json,yaml}:subagents.*.{skills,references}.*.sha256 (data-machine default)
    ");
    assert_output!(w.run("install t"), @r"
    exit: 0
    --- stdout
    t: installed (version 1, 2 files)
      [ROOT]/home/agents/t
    ");
    assert_output!(w.run("install --all"), @r"
    exit: 0
    --- stdout
    u: installed (version 1, 1 file)
      [ROOT]/home/agents/u
    ");
    assert_output!(w.run("install --all"), @r"
    exit: 0
    --- stdout
    Nothing to do.
    --- stderr
    hint: every registered bundle is installed; `agent registry add DIR` registers more
    ");
    assert_output!(w.run("list"), @r"
    exit: 0
    --- stdout
    AGENT  KIND          VERSION  NOTES  SOURCE
    t      data-machine  1               [ROOT]/bundles/t
    u      data-machine  1               [ROOT]/bundles/u
    ");
    assert_output!(w.run("registry remove bundles"), @r"
    exit: 0
    --- stdout
    Removed [ROOT]/bundles
    ");
}

#[test]
fn looking_at_drift() {
    let w = drifted();
    assert_output!(w.run("status"), @r"
    exit: 0
    --- stdout
    AGENT  VERSION  DRIFT     CHANGES
    t      1        conflict  1 conflict, 3 to apply, 1 local
    u      1        none

    next: agent upgrade t
    ");
    assert_output!(w.run("status t --exit-code"), @r#"
    exit: 3
    --- stdout
    AGENT  VERSION  DRIFT     CHANGES
    t      1        conflict  1 conflict, 3 to apply, 1 local

      conflict        manifest.json:agent.agent_config.turns  yours 20, bundle 30
      clean-apply     guide.md#guide  changed
      clean-apply     manifest.json:agent.agent_config.default_model
                      "small" -> "large"
      clean-apply     old.txt  removed
      preserve-local  manifest.json:agent.agent_config.tone
                      "warm" (bundle: "plain")

    next: agent upgrade t
    "#);
    assert_output!(w.run("diff --all"), @r#"
    exit: 0
    --- stdout
    t: conflict, 1 conflict, 3 to apply, 1 local
    target: [ROOT]/bundles/t

    conflict  manifest.json:agent.agent_config.turns  (changed on both sides)
      installed  10
      live       20
      target     30

    clean-apply  guide.md#guide  (changed)
      target, against installed:
        # Guide

      - Be brief.
      + Be exact.

        Be kind.

    clean-apply  manifest.json:agent.agent_config.default_model  (changed)
      installed  "small"
      live       "small"
      target     "large"

    clean-apply  old.txt  (removed)
      target has removed it:
      - old

    preserve-local  manifest.json:agent.agent_config.tone  (changed)
      installed  "plain"
      live       "warm"
      target     "plain"

    1 agent with no changes.
    "#);
    assert_output!(w.run("diff u"), @r"
    exit: 0
    --- stdout
    u: no changes
    ");
    assert_output!(w.run("rebase t"), @r#"
    exit: 0
    --- stdout
    ==> manifest.json (merged; your side is kept in 1 conflict)
    {
      "schema_version": 1,
      "bundle_slug": "t",
      "bundle_version": "1",
      "agent": {
        "slug": "t",
        "agent_config": {
          "default_model": "large",
          "tone": "warm",
          "turns": 20
        }
      },
      "included": {}
    }
    "#);
    assert_output!(w.run("conflicts"), @r"
    exit: 0
    --- stdout
    t: 1 conflict

    conflict  manifest.json:agent.agent_config.turns  (changed on both sides)
      installed  10
      live       20
      target     30
      agent upgrade t; agent resolve t --take-target manifest.json:agent.agent_config.turns

    In place of --take-target: --keep-local, --value V or --edit.
    ");
}

#[test]
fn reports_for_programs() {
    let w = drifted();
    assert_output!(w.run("diff --all --format markdown"), @r#"
    exit: 0
    --- stdout
    | Agent | Drift | To apply | Local | Conflicts | Risky |
    | --- | --- | ---: | ---: | ---: | ---: |
    | `t` | conflict | 3 | 1 | 1 | 0 |
    | `u` | none | 0 | 0 | 0 | 0 |

    ### `t`: conflict

    **conflict** `manifest.json:agent.agent_config.turns` (changed on both sides)

    ```diff
    installed  10
    live       20
    target     30
    ```

    **clean-apply** `guide.md#guide` (changed)

    ```diff
    target, against installed:
      # Guide

    - Be brief.
    + Be exact.

      Be kind.
    ```

    **clean-apply** `manifest.json:agent.agent_config.default_model` (changed)

    ```diff
    installed  "small"
    live       "small"
    target     "large"
    ```

    **clean-apply** `old.txt` (removed)

    ```diff
    target has removed it:
    - old
    ```

    **preserve-local** `manifest.json:agent.agent_config.tone` (changed)

    ```diff
    installed  "plain"
    live       "warm"
    target     "plain"
    ```
    "#);
    assert_output!(w.run("status t --format prometheus"), @r#"
    exit: 0
    --- stdout
    # HELP agent_bundles_info An agent's bundle and versions.
    # TYPE agent_bundles_info gauge
    agent_bundles_info{agent="t",bundle="t",installed_version="1",target_version="1"} 1
    # HELP agent_bundles_source_info An agent's source, and the commit or digest that it is at.
    # TYPE agent_bundles_source_info gauge
    agent_bundles_source_info{agent="t",source="[ROOT]/bundles/t",revision="[HASH]"} 1
    # HELP agent_bundles_drift 1 for the drift that an agent has, 0 for the others.
    # TYPE agent_bundles_drift gauge
    agent_bundles_drift{agent="t",state="missing"} 0
    agent_bundles_drift{agent="t",state="conflict"} 1
    agent_bundles_drift{agent="t",state="behind"} 0
    agent_bundles_drift{agent="t",state="unknown"} 0
    agent_bundles_drift{agent="t",state="local"} 0
    agent_bundles_drift{agent="t",state="none"} 0
    # HELP agent_bundles_drift_since_timestamp_seconds When an agent was first seen to be missing, in conflict or behind.
    # TYPE agent_bundles_drift_since_timestamp_seconds gauge
    agent_bundles_drift_since_timestamp_seconds{agent="t"} [TIME]
    # HELP agent_bundles_changes Fields that are not in sync, by class.
    # TYPE agent_bundles_changes gauge
    agent_bundles_changes{agent="t",class="clean-apply"} 3
    agent_bundles_changes{agent="t",class="preserve-local"} 1
    agent_bundles_changes{agent="t",class="conflict"} 1
    # HELP agent_bundles_open_conflicts Conflicts that wait for a person.
    # TYPE agent_bundles_open_conflicts gauge
    agent_bundles_open_conflicts{agent="t"} 1
    # HELP agent_bundles_conflict_since_timestamp_seconds When an agent's oldest conflict was opened, or first seen.
    # TYPE agent_bundles_conflict_since_timestamp_seconds gauge
    agent_bundles_conflict_since_timestamp_seconds{agent="t"} [TIME]
    # HELP agent_bundles_check_success 0 if something about an agent could not be checked.
    # TYPE agent_bundles_check_success gauge
    agent_bundles_check_success{agent="t"} 1
    # HELP agent_bundles_pinned 1 if upgrade --all skips an agent.
    # TYPE agent_bundles_pinned gauge
    agent_bundles_pinned{agent="t"} 0
    # HELP agent_bundles_reload_due 1 if an agent has changed and its reload command has not succeeded since.
    # TYPE agent_bundles_reload_due gauge
    agent_bundles_reload_due{agent="t"} 0
    # HELP agent_bundles_risks Risky changes that an upgrade would bring, by risk.
    # TYPE agent_bundles_risks gauge
    agent_bundles_risks{agent="t",risk="runs-code"} 0
    agent_bundles_risks{agent="t",risk="widens-access"} 0
    agent_bundles_risks{agent="t",risk="new-source"} 0
    agent_bundles_risks{agent="t",risk="hidden-text"} 0
    agent_bundles_risks{agent="t",risk="unknown-setting"} 0
    # HELP agent_bundles_held 1 if a risky upgrade waits for approval.
    # TYPE agent_bundles_held gauge
    agent_bundles_held{agent="t"} 0
    # HELP agent_bundles_rejected 1 if the target is a release that was rolled back and is not tried again.
    # TYPE agent_bundles_rejected gauge
    agent_bundles_rejected{agent="t"} 0
    # HELP agent_bundles_health_due 1 if the last upgrade has neither passed the health command nor been rolled back.
    # TYPE agent_bundles_health_due gauge
    agent_bundles_health_due{agent="t"} 0
    # HELP agent_bundles_lost_overrides Overrides and own files that were seen before, and are gone.
    # TYPE agent_bundles_lost_overrides gauge
    agent_bundles_lost_overrides{agent="t"} 0
    # HELP agent_bundles_undelivered 1 for each change that has not arrived in the runtime that holds an agent.
    # TYPE agent_bundles_undelivered gauge
    # HELP agent_bundles_last_check_timestamp_seconds When these figures were taken.
    # TYPE agent_bundles_last_check_timestamp_seconds gauge
    agent_bundles_last_check_timestamp_seconds [TIME]
    "#);
    assert_output!(w.run("upgrade t --format json"), @r##"
    exit: 3
    --- stdout
    {
      "schema": 1,
      "agents": [
        {
          "slug": "t",
          "bundle_slug": "t",
          "path": "[ROOT]/home/agents/t",
          "source": "[ROOT]/bundles/t",
          "revision": "[HASH]",
          "target_revision": "[HASH]",
          "drift": "conflict",
          "has_manifest_drift": true,
          "counts": {
            "clean-apply": 3,
            "preserve-local": 1,
            "conflict": 1
          },
          "manifest": {
            "bundle_version": {
              "installed": "1",
              "manifest": "1",
              "drift": false
            },
            "config_drift": [
              {
                "key": "default_model",
                "class": "clean-apply",
                "installed": "small",
                "live": "small",
                "manifest": "large"
              },
              {
                "key": "turns",
                "class": "conflict",
                "installed": 10,
                "live": 20,
                "manifest": 30
              }
            ]
          },
          "changes": [
            {
              "address": "guide.md#guide",
              "class": "clean-apply",
              "reason": "changed",
              "installed": "# Guide\n\nBe brief.\n\nBe kind.\n",
              "live": "# Guide\n\nBe brief.\n\nBe kind.\n",
              "target": "# Guide\n\nBe exact.\n\nBe kind.\n"
            },
            {
              "address": "manifest.json:agent.agent_config.default_model",
              "class": "clean-apply",
              "reason": "changed",
              "installed": "small",
              "live": "small",
              "target": "large"
            },
            {
              "address": "manifest.json:agent.agent_config.tone",
              "class": "preserve-local",
              "reason": "changed",
              "installed": "plain",
              "live": "warm",
              "target": "plain"
            },
            {
              "address": "manifest.json:agent.agent_config.turns",
              "class": "conflict",
              "reason": "both-changed",
              "installed": 10,
              "live": 20,
              "target": 30
            },
            {
              "address": "old.txt",
              "class": "clean-apply",
              "reason": "removed",
              "installed": "(file, 4 bytes, [COMMIT])",
              "live": "(file, 4 bytes, [COMMIT])"
            }
          ],
          "risks": [],
          "modules": [],
          "includes": [],
          "pinned": false,
          "retired": false,
          "interrupted": false,
          "reload_due": false,
          "held": false,
          "rejected": false,
          "health_due": false,
          "drift_since": [TIME],
          "conflicts": [
            {
              "address": "manifest.json:agent.agent_config.turns",
              "since": [TIME],
              "command": "agent resolve t --take-target manifest.json:agent.agent_config.turns"
            }
          ],
          "action": "upgraded",
          "changed": true,
          "files": {
            "written": 2,
            "removed": 1
          },
          "summary": "3 applied, 1 conflict",
          "next": "agent resolve t",
          "warnings": [],
          "error": null
        }
      ],
      "warnings": [],
      "error": null
    }
    "##);
}

#[test]
fn upgrading_and_going_back() {
    let w = drifted();
    assert_output!(w.run("upgrade --all --dry-run"), @r#"
    exit: 3
    --- stdout
    t: would upgrade (1 conflict, 3 to apply, 1 local)
      conflict        manifest.json:agent.agent_config.turns  yours 20, bundle 30
      clean-apply     guide.md#guide  changed
      clean-apply     manifest.json:agent.agent_config.default_model
                      "small" -> "large"
      clean-apply     old.txt  removed
    1 other agent is up to date.
    "#);
    assert_output!(w.run("upgrade --all"), @r#"
    exit: 3
    --- stdout
    t: upgraded (1 conflict, 3 applied, 1 local)
      conflict        manifest.json:agent.agent_config.turns  yours 20, bundle 30
      clean-apply     guide.md#guide  changed
      clean-apply     manifest.json:agent.agent_config.default_model
                      "small" -> "large"
      clean-apply     old.txt  removed
    1 other agent is up to date.

    next: agent resolve t
    "#);
    assert_output!(w.run("upgrade t"), @r"
    exit: 3
    --- stdout
    t: unchanged (1 conflict, 1 local)
      conflict        manifest.json:agent.agent_config.turns  yours 20, bundle 30

    next: agent resolve t
    ");
    assert_output!(w.run("resolve t --all --keep-local"), @r"
    exit: 0
    --- stdout
    t: kept local at manifest.json:agent.agent_config.turns
    ");
    assert_output!(w.run("upgrade --all"), @r"
    exit: 0
    --- stdout
    2 agents are up to date.
    ");
    assert_output!(w.run("rollback t"), @r"
    exit: 0
    --- stdout
    t: undid resolve 4: kept local at manifest.json:agent.agent_config.turns
      1 conflict open: agent conflicts t
    ");
    assert_output!(w.run("rollback t"), @r#"
    exit: 0
    --- stdout
    t: undid upgrade 3: 3 applied, 1 conflict
      clean-apply     guide.md#guide  changed
      clean-apply     manifest.json:agent.agent_config.default_model
                      "large" -> "small"
      clean-apply     old.txt  added
    "#);
    assert_output!(w.run("history t"), @r"
    exit: 0
    --- stdout
    ID  WHEN (UTC)        OPERATION  WHAT
    6   [DATE AND TIME ]  rollback   undid upgrade 3: 3 applied, 1 conflict
    5   [DATE AND TIME ]  rollback   undid resolve 4: kept local at manifest.json:agent.agent_config.turns
    4   [DATE AND TIME ]  resolve    kept local at manifest.json:agent.agent_config.turns (rolled back)
    3   [DATE AND TIME ]  upgrade    3 applied, 1 conflict (rolled back)
    1   [DATE AND TIME ]  install    version 1, 3 files
    ");
}

#[test]
fn overriding_pinning_and_removing() {
    let w = drifted();
    assert_output!(w.run(&format!("set u {CONFIG}turns 5")), @r"
    exit: 0
    --- stdout
    u: set manifest.json:agent.agent_config.turns
    ");
    assert_output!(w.run(&format!("reset u {CONFIG}turns")), @r"
    exit: 0
    --- stdout
    u: reset manifest.json:agent.agent_config.turns
    ");
    assert_output!(w.run("pin t"), @r"
    exit: 0
    --- stdout
    t: pinned; `agent upgrade --all` will skip it
    ");
    assert_output!(w.run("upgrade --all"), @r"
    exit: 0
    --- stdout
    t: skipped (pinned; its drift is conflict)
    1 other agent is up to date.

    next: agent upgrade t
    ");
    assert_output!(w.run("unpin t"), @r"
    exit: 0
    --- stdout
    t: unpinned

    next: agent upgrade t
    ");
    assert_output!(w.run("uninstall t"), @r"
    exit: 0
    --- stdout
    t: uninstalled; removed 2 files
    Left in [ROOT]/home/agents/t, because they are yours or you edited them:
      manifest.json
    ");
    assert_output!(w.run("adopt bundles/t"), @r"
    exit: 3
    --- stdout
    t: adopted [ROOT]/home/agents/t, with no base
      drift: conflict, 4 conflicts

    next: agent resolve t
    --- stderr
    hint: with no base, old values and your edits look alike. If you have the release that it was copied from:
      agent rollback t, then adopt it again with --base RELEASE
    ");
}

#[test]
fn a_module_that_moves() {
    let w = with_moved_module();
    assert_output!(w.run("status t --refresh"), @r"
    exit: 0
    --- stdout
    AGENT  VERSION  DRIFT   CHANGES
    t      -        behind  1 risky, module tool

      module          tool  moved [COMMIT] -> [COMMIT]

    next: agent upgrade t
    ");
    assert_output!(w.run("status"), @r"
    exit: 0
    --- stdout
    AGENT  VERSION  DRIFT   CHANGES
    t      -        behind  1 risky, module tool

    remotes asked up to [AGE] ago; --refresh asks now

    next: agent upgrade t
    ");
    assert_output!(w.run("modules"), @r"
    exit: 0
    --- stdout
    t (remotes asked [AGE] ago)
    MODULE  COMMIT    STATE                       SOURCE
    tool    [COMMIT]  moved [COMMIT] -> [COMMIT]  git+file://[ROOT]/tool@main
    ");
    assert_output!(w.run("diff t"), @r"
    exit: 0
    --- stdout
    t: behind, 1 risky, module tool
    target: [ROOT]/bundles/t

    Read first:
      runs-code  module  module tool

      module          tool  moved [COMMIT] -> [COMMIT]
    ");
    assert_output!(w.run("upgrade t"), @r"
    exit: 0
    --- stdout
    t: upgraded (1 risky, module tool)
      module          tool  moved [COMMIT] -> [COMMIT]
    ");
    assert_output!(w.run("rollback t"), @r"
    exit: 0
    --- stdout
    t: undid upgrade 2: 0 applied, 1 module
      module          tool  moved [COMMIT] -> [COMMIT]
    --- stderr
    hint: `agent pin t` keeps the next `upgrade --all` from upgrading it again
    ");
}
