//! Data Machine refuses an agent whose hashes are wrong, so no merge or edit may leave one so.

use serde_json::json;

use super::{SKILL, SUBAGENT_SKILL, read_json, sha256, ship_crew};
use crate::support::{World, addresses, tree};

fn installed() -> World {
    let w = World::new();
    ship_crew(&w, "# A\n\none\n\n# B\n\ntwo\n");
    w.ok("install ./b");
    w
}

#[test]
fn a_subagents_merged_skill_gets_its_own_hash() {
    let w = installed();
    let live = format!("home/agents/t/{SUBAGENT_SKILL}");
    w.write(&live, "# A\n\nmine\n\n# B\n\ntwo\n");
    ship_crew(&w, "# A\n\none\n\n# B\n\nTWO\n");
    w.ok("upgrade t");
    let manifest = read_json(&w, "home/agents/t/manifest.json");
    assert_eq!(
        manifest["subagents"][0]["skills"][0]["sha256"],
        sha256("# A\n\nmine\n\n# B\n\nTWO\n")
    );
    w.ok("validate home/agents/t");
}

#[test]
fn a_hand_edit_that_breaks_a_hash_is_reported_and_mended_once() {
    for file in [SKILL, SUBAGENT_SKILL] {
        let w = installed();
        w.write(&format!("home/agents/t/{file}"), "mine\n");
        let status = w.agent("status t --exit-code", 3);
        assert_eq!(status["drift"], "behind");
        assert!(addresses(&w.agent("diff t", 0), "clean-apply")[0].ends_with(".sha256"));
        w.ok("upgrade t");
        w.ok("validate home/agents/t");
        assert_eq!(w.drift("t"), "local");
        assert_eq!(w.agent("upgrade t", 0)["changed"], false);
        w.ok(&format!("reset t {file}"));
        assert_eq!(tree(&w.live("t")), tree(&w.path("b")));
    }
}

#[test]
fn a_hand_edit_of_a_prompt_gets_its_hash() {
    let w = installed();
    let prompt = json!({"content": "one", "content_hash": sha256("one")});
    w.write("b/prompts/p.json", prompt.to_string());
    w.ok("upgrade t");
    let live = "home/agents/t/prompts/p.json";
    w.write(live, prompt.to_string().replace("\"one\"", "\"mine\""));
    w.ok("upgrade t");
    assert_eq!(read_json(&w, live)["content_hash"], sha256("mine"));
}

#[test]
fn a_deleted_skill_that_is_still_listed_is_named() {
    let w = installed();
    std::fs::remove_file(w.live("t").join(SKILL)).unwrap();
    w.ok("status t").says("skills/a.md is gone");
}

#[test]
fn a_hash_that_was_shipped_wrong_is_left_to_the_bundle() {
    let w = installed();
    w.write(&format!("b/{SKILL}"), "new, with the old hash\n");
    w.ok("upgrade t");
    assert_eq!(tree(&w.live("t")), tree(&w.path("b")));
}
