//! What each kind of rule does to one file, through the library.

use agent_bundles::{Class, ErrorKind, Merged, Policy, Reason, Sides, merge_file};

fn sides([installed, live, target]: [&str; 3]) -> Sides<&[u8]> {
    Sides {
        installed: installed.as_bytes(),
        live: live.as_bytes(),
        target: target.as_bytes(),
    }
}

/// `rules` is the inside of a YAML flow map.
fn merged(rules: &str, file: &str, versions: [&str; 3]) -> Merged {
    let policy: Policy = format!("policy: {{{rules}}}").parse().unwrap();
    policy.merge_file(file, sides(versions)).unwrap()
}

fn text(merged: &Merged) -> &str {
    std::str::from_utf8(&merged.live).unwrap()
}

fn listed(merged: &Merged, class: Class) -> Vec<String> {
    let changes = merged.changes.iter().filter(|it| it.class() == class);
    changes.map(|change| change.address()).collect()
}

#[test]
fn a_list_is_matched_by_the_key_that_a_rule_names_or_is_one_value() {
    let versions = [
        "l:\n- {t: a, v: 1}\n- {t: b, v: 1}\n",
        "l:\n- {t: a, v: 2}\n- {t: b, v: 1}\n",
        "l:\n- {t: b, v: 3}\n- {t: a, v: 1}\n",
    ];
    let by_key = merged("'a.yaml:l': {key: t}", "a.yaml", versions);
    assert_eq!(listed(&by_key, Class::PreserveLocal), ["a.yaml:l.a.v"]);
    assert!(listed(&by_key, Class::Conflict).is_empty());
    assert_eq!(text(&by_key), "l:\n- {t: b, v: 3}\n- {t: a, v: 2}\n");
    let whole = merged("'a.yaml:l': atomic", "a.yaml", versions);
    assert_eq!(listed(&whole, Class::Conflict), ["a.yaml:l"]);
}

#[test]
fn a_rule_reaches_a_markdown_section() {
    let versions = [
        "# A\n\nx\n\n# Notes\n\nnone\n",
        "# A\n\nx\n\n# Notes\n\nlearned\n",
        "# A\n\ny\n\n# Notes\n\nnone yet\n",
    ];
    let merged = merged("'a.md#notes': seed", "a.md", versions);
    assert_eq!(merged.changes.len(), 1);
    assert_eq!(listed(&merged, Class::CleanApply), ["a.md#a"]);
    assert_eq!(text(&merged), "# A\n\ny\n\n# Notes\n\nlearned\n");
}

#[test]
fn each_behaviour_decides_a_field_that_both_sides_changed() {
    let versions = ["k: 1\n", "k: 2\n", "k: 3\n"];
    for (behaviour, live, reason) in [
        ("three-way", "k: 2\n", Some(Reason::BothChanged)),
        ("preserve-local", "k: 2\n", Some(Reason::Protected)),
        ("take-target", "k: 3\n", Some(Reason::Enforced)),
        ("seed", "k: 2\n", None),
        ("ignore", "k: 2\n", None),
    ] {
        let merged = merged(&format!("'*:k': {behaviour}"), "a.yaml", versions);
        let found = merged.changes.first().map(|change| change.reason());
        assert_eq!((text(&merged), found), (live, reason), "{behaviour}");
    }
}

#[test]
fn a_rule_matches_an_item_by_its_identity_or_its_index_however_it_is_printed() {
    let installed = "l:\n- {name: a, v: 1}\n";
    for other in ["- {name: b}\n", "- {unnamed: b}\n"] {
        let target = format!("l:\n- {{name: a, v: 2}}\n{other}");
        for step in ["a", "0"] {
            let rule = format!("'a.yaml:l.{step}.v': ignore");
            let merged = merged(&rule, "a.yaml", [installed, installed, &target]);
            assert_eq!(text(&merged), format!("{installed}{other}"), "{rule}");
        }
    }
}

#[test]
fn an_edit_does_not_follow_a_renamed_key_out_from_under_a_rule() {
    let versions = [
        "a: {x: 1, y: 2}\n",
        "a: {x: 1, y: 9}\n",
        "b: {x: 1, y: 2}\n",
    ];
    assert_eq!(text(&merged("", "a.yaml", versions)), "b: {x: 1, y: 9}\n");
    let ruled = merged("'a.yaml:a.y': secret", "a.yaml", versions);
    assert_eq!(listed(&ruled, Class::Conflict), ["a.yaml:a"]);
}

#[test]
fn a_host_gets_masked_changes_and_a_whole_file() {
    let versions = ["dsn: a\n", "dsn: hunter2\ntoken: hunter2\n", "dsn: a\n"];
    let merged = merged("'*:dsn': secret", "a.yaml", versions);
    assert_eq!(text(&merged), versions[1]);
    assert_eq!(merged.changes.len(), 2);
    assert!(!format!("{:?}", merged.changes).contains("hunter2"));
}

#[test]
fn a_live_file_that_does_not_parse_is_never_taken_for_one_in_sync() {
    let merged = merge_file("a.json", sides(["{}\n", "{\n", "{}\n"])).unwrap();
    assert_eq!(merged.changes[0].reason(), Reason::LiveUnparsable);
    assert!(
        merged.warnings[0].contains("line 1"),
        "{:?}",
        merged.warnings
    );
    assert_eq!(text(&merged), "{\n");
}

#[test]
fn a_fault_in_a_rule_is_named_by_the_line_of_that_rule() {
    for (rule, words) in [
        (
            "b.md: sed",
            "line 3: policy: rule `b.md`: unknown behaviour `sed`",
        ),
        (
            "../b.md: seed",
            "line 3: policy: `../b.md` is not an address pattern",
        ),
        (
            "b.md: 7",
            "line 3: policy.b.md: rule `b.md`: a behaviour such as",
        ),
    ] {
        let text = format!("policy:\n  a.md: seed\n  {rule}\n  c.md: seed\n");
        let error = text.parse::<Policy>().unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn an_unknown_key_is_quoted_whole() {
    let error = "a`b: 1".parse::<Policy>().unwrap_err().to_string();
    assert!(error.contains("there is no setting `a`b`"), "{error}");
}

#[test]
fn both_rules_count_where_a_pattern_is_given_twice() {
    let policy: Policy = "policy: {'a.yaml:k': secret, 'a.yaml:k': preserve-local}"
        .parse()
        .unwrap();
    let sides = Sides {
        installed: &b"k: one\n"[..],
        live: b"k: two\n",
        target: b"k: three\n",
    };
    let change = &policy.merge_file("a.yaml", sides).unwrap().changes[0];
    assert_eq!(change.reason(), Reason::Protected);
    assert_eq!(change.json_values().live.unwrap(), "\"********\"");
}

#[test]
fn a_mistyped_policy_is_an_error_that_names_the_mistake() {
    let error = "policy: {a: sede}".parse::<Policy>().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Invalid);
    assert!(
        error.to_string().contains("unknown behaviour `sede`"),
        "{error}"
    );
}
