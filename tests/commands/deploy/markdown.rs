//! `diff --format markdown`, as a CommonMark parser reads it.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use serde_json::json;

use crate::snapshot::assert_output;
use crate::support::World;

const MARKUP: &str = "``` ` @MARK | [MARK](https://example.com) <img src=MARK> *MARK*";

/// The text outside code, and the text inside it.
fn prose_and_code(markdown: &str) -> (String, String) {
    let (mut prose, mut code, mut is_in_block) = (String::new(), String::new(), false);
    for event in Parser::new_ext(markdown, Options::ENABLE_TABLES) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => is_in_block = true,
            Event::End(TagEnd::CodeBlock) => is_in_block = false,
            Event::Text(text) if !is_in_block => prose += &text,
            Event::Text(text) | Event::Code(text) => code += &text,
            Event::Html(_)
            | Event::InlineHtml(_)
            | Event::Start(Tag::Link { .. } | Tag::Image { .. }) => {
                panic!("{event:?} in:\n{markdown}")
            }
            _ => {}
        }
    }
    (prose, code)
}

#[test]
fn has_a_row_for_each_agent_and_the_values_of_each_change() {
    let world = World::new();
    world.ship(json!({"turns": 1}));
    world.ok("install bundles/t");
    world.edit(json!({"turns": 2}));
    world.ship(json!({"turns": 3}));
    assert_output!(world.run("diff --all --format markdown"), @r"
    exit: 0
    --- stdout
    | Agent | Drift | To apply | Local | Conflicts | Risky |
    | --- | --- | ---: | ---: | ---: | ---: |
    | `t` | conflict | 0 | 0 | 1 | 0 |

    ### `t`: conflict

    **conflict** `manifest.json:agent.agent_config.turns` (changed on both sides)

    ```diff
    installed  1
    live       2
    target     3
    ```
    ");
}

#[test]
fn keys_values_file_names_and_lines_stay_inside_code() {
    let world = World::new();
    world.ship(json!({"text": "a"}));
    world.write("bundles/t/notes.txt", "```\nkept\n");
    world.ok("install bundles/t");
    world.ship(json!({"text": MARKUP, format!("{MARKUP}\n\n# MARK`"): 1}));
    world.write(
        "bundles/t/notes.txt",
        format!("```\nkept\n````\n\r```\r{MARKUP}\n"),
    );
    world.write("bundles/t/`<b>MARK` @MARK.txt", "new\n");
    let (prose, code) = prose_and_code(&world.ok("diff t --format markdown").stdout);
    assert!(!prose.contains("MARK"), "{prose}");
    assert!(
        code.matches(MARKUP).count() >= 3 && code.contains("`<b>MARK` @MARK.txt"),
        "{code}"
    );
}

#[test]
fn an_error_that_quotes_a_bundle_stays_inside_code() {
    let world = World::new();
    world.ship(json!({}));
    world.ok("install bundles/t");
    world.write(
        "bundles/t/agent-policy.yaml",
        json!({"policy": {"a.json": format!("\n\n{MARKUP}")}}).to_string(),
    );
    let (prose, code) = prose_and_code(&world.run("diff t --format markdown").exits(1).stdout);
    assert!(
        prose.contains("Error:") && !prose.contains("MARK"),
        "{prose}"
    );
    assert!(code.contains(MARKUP), "{code}");
}

#[test]
fn secrets_are_masked() {
    let world = World::new();
    world.ship(json!({"api_key": "old-value"}));
    world.ok("install bundles/t");
    world.edit(json!({"api_key": "new-value"}));
    let report = assert_output!(world.run("diff t --format markdown"), @r#"
    exit: 0
    --- stdout
    | Agent | Drift | To apply | Local | Conflicts | Risky |
    | --- | --- | ---: | ---: | ---: | ---: |
    | `t` | local | 0 | 1 | 0 | 0 |

    ### `t`: local

    **preserve-local** `manifest.json:agent.agent_config.api_key` (changed)

    ```diff
    installed  "********"
    live       "********"
    target     "********"
    the difference is in a secret; --show-secrets shows it
    ```
    "#);
    assert!(!report.stdout.contains("-value"), "{}", report.stdout);
}

#[test]
fn a_long_plan_fits_a_pull_request_and_says_what_it_left_out() {
    let world = World::new();
    let page = |word: &str| format!("{}\n", word.repeat(12)).repeat(15);
    let ship = |word: &str| {
        for (agent, file) in (0..4).flat_map(|agent| (0..30).map(move |file| (agent, file))) {
            world.write(
                &format!("all/s{agent}/SKILL.md"),
                "---\ndescription: Helps.\n---\n",
            );
            world.write(&format!("all/s{agent}/{file}.md"), page(word));
        }
    };
    ship("old ");
    world.ok("install ./all --pick *");
    ship("new ");
    world.write("all/s3/z.sh", "true\n");
    let whole = world.ok("diff --all --format markdown --full").stdout;
    let fitted = world.ok("diff --all --format markdown").stdout;
    assert!(whole.len() > 65_536 && fitted.len() <= 60_000);
    let blocks = |plan: &str| plan.matches("**clean-apply**").count();
    let (prose, code) = prose_and_code(&fitted);
    let left_out = format!(
        "request: {} other changes.",
        blocks(&whole) - blocks(&fitted)
    );
    assert!(
        prose.contains(&left_out) && code.contains("z.sh"),
        "{prose}"
    );
    assert!(
        fitted
            .split("### ")
            .skip(1)
            .all(|section| blocks(section) > 1)
    );
}
