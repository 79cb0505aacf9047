//! What passes in a skill or plugin, and that all else is marked.

use super::*;

const MANIFEST: (&str, &str) = (".claude-plugin/plugin.json", r#"{"name": "p"}"#);

#[track_caller]
fn check_plugin(cases: &[(&str, &str, &str, &[Hazard])]) {
    check_in(true, &[MANIFEST], cases);
}

/// Checks rows of a prompt's old front matter, its new front matter, and the hazards.
#[track_caller]
fn check_front_matter(cases: &[(&str, &str, &[Hazard])]) {
    for (old, new, expected) in cases {
        let [old, new] = [old, new].map(|fields| format!("---\nname: a\n{fields}\n---\nBody.\n"));
        check_plugin(&[("agents/a.md", &old, &new, expected)]);
    }
}

#[test]
fn prose_and_pictures_come_change_and_go() {
    let svg =
        r##"<?xml version="1.0"?><svg><!-- A --><path id="a" d="M0 0"/><use href="#a"/></svg>"##;
    for (path, text) in [
        ("a.md", "# A\n\nMail me@example.com, or read @notes.md!\n"),
        ("a.md", "---\r\nname: a\r\n---\r\nWords.\r\n"),
        ("a.md", "\u{feff}---\nname: a\n---\n# A\n\n---\n\nWords.\n"),
        ("LICENSE", "Words.\n"),
        ("docs/a.txt", "Words.\n"),
        ("a.png", "‰PNG\r\n\x1a\n\0"),
        ("a.svg", svg),
    ] {
        let longer = format!("{text}More.\n");
        check_plugin(&[
            (path, "", text, &[]),
            (path, text, &longer, &[]),
            (path, text, "", &[]),
        ]);
    }
}

#[test]
fn any_other_file_is_marked_when_it_comes_changes_or_goes() {
    for (path, old, new) in [
        ("Makefile", "a:\n", "b:\n"),
        ("requirements-dev.txt", "a\n", "b\n"),
        ("page.html", "<p>a", "<p>b"),
        ("data.json", r#"{"name": "a"}"#, r#"{"name": "b"}"#),
        ("server.mcpb", "PK\0a", "PK\0b"),
        ("a.png", "date\n", "uptime\n"),
        ("a.txt", "ÿa", "ÿb"),
    ] {
        check_plugin(&[
            (path, "", new, &[File]),
            (path, old, new, &[File]),
            (path, old, "", &[File]),
        ]);
    }
    check_plugin(&[("hooks/guard.sh", "exit 2\n", "", &[File])]);
}

#[test]
fn a_harmless_name_disguises_no_code() {
    check_plugin(&[
        ("a.md", "", "#!/bin/sh\ndate\n", &[Script]),
        (
            "a.md",
            "#!/bin/sh\n# A\na\n",
            "#!/bin/sh\n# A\nb\n",
            &[Script],
        ),
        ("bin/a.md*", "", "date\n", &[ExecutableBit]),
        ("a.txt*", "date\n", "uptime\n", &[Script]),
        ("a.md@", "", "b.md", &[Link]),
        ("a.md@", "b.md", "c.md", &[Link]),
    ]);
    for inside in [
        "<script>a()</script>",
        "<x:script>a()</x:script>",
        "<g\nONLOAD = 'a()'/>",
        r#"<use xlink:href="&#106;avascript:a()"/>"#,
        "<foreignObject/>",
        r#"<set attributeName="href" to="javascript:a()"/>"#,
    ] {
        check_plugin(&[("a.svg", "<svg/>", &format!("<svg>{inside}</svg>"), &[File])]);
    }
    // On a disk that marks every file executable, the bit says nothing.
    check_in(true, &[], &[("SKILL.md*", "a\n", "b\n", &[])]);
}

#[test]
fn a_file_that_something_runs_is_no_prose() {
    let hook = |command: &str| format!(r#"{{"hooks": {{"Stop": [{{"command": "{command}"}}]}}}}"#);
    let rows: [(Files<'_>, &[Hazard]); 9] = [
        (
            &[("plugin.json", r#"{"mcpServers": "./conf/notes.md"}"#)],
            &[Server],
        ),
        (
            &[(
                "plugin.json",
                r#"{"experimental": {"monitors": "./conf/notes.md"}}"#,
            )],
            &[Command],
        ),
        (
            &[("hooks/hooks.json", &hook("sh ${ROOT}/conf/notes.md"))],
            &[Hook],
        ),
        (
            &[("hooks/hooks.json", &hook("cat ${ROOT}/conf/notes.md"))],
            &[],
        ),
        (
            &[("hooks/hooks.json", &hook("cat conf/notes.md | sh"))],
            &[Hook],
        ),
        (
            &[
                ("plugin.json", r#"{"hooks": "./h.json"}"#),
                ("h.json", &hook("sh notes.md")),
            ],
            &[Hook],
        ),
        (&[("SKILL.md", "!`sh conf/notes.md`\n")], &[Script]),
        (&[("run.sh@", "b.md"), ("b.md@", "conf/notes.md")], &[Link]),
        (&[("AGENTS.md@", "conf/notes.md")], &[]),
    ];
    for (others, expected) in rows {
        check_in(true, others, &[("conf/notes.md", "a\n", "b\n", expected)]);
    }
    let manifest = [("plugin.json", r#"{"mcpServers": ["./servers.json"]}"#)];
    let [old, new] = ["a", "b"].map(|command| format!(r#"{{"db": {{"command": "{command}"}}}}"#));
    check_in(true, &manifest, &[("servers.json", &old, &new, &[Server])]);
}

#[test]
fn every_spelling_of_an_inline_command_is_marked() {
    for form in [
        "```! date```",
        "```! \ndate\n```",
        "````!\ndate\n````",
        "Now:```!\ndate\n```",
        "Now:```!\n# A heading\ndate\n```",
        "One `` ` `` and !`date`",
        "x!`a !`date`",
        "A stray ` and !`date`",
        "`a!` !`date`",
        "x\u{a0}!`date`",
        "!`echo \\\ndate`",
        "<!-- !`date` -->",
        "```\n!`date`\n```",
    ] {
        let new = format!("# A\n\n{form}\n");
        check_plugin(&[
            ("SKILL.md", "# A\n", &new, &[InlineCommand]),
            ("SKILL.md", "", &new, &[InlineCommand]),
        ]);
    }
    check_plugin(&[
        ("SKILL.md", "`a !`date`\n", "a !`date`\n", &[InlineCommand]),
        ("SKILL.md", "A !`date`\r\n", "B !`date`\r\n", &[]),
        ("commands/a.toml", "prompt = 'a'\n", "prompt = 'b'\n", &[]),
        (
            "commands/a.toml",
            "prompt = '!{a {b} c}'\n",
            "prompt = '!{a {b} d}'\n",
            &[InlineCommand],
        ),
        (
            "commands/a.toml",
            "",
            "prompt = \"\\u0021{date}\"\n",
            &[InlineCommand],
        ),
        ("SKILL.md", "A\n", "A @~/.ssh/id_rsa\n", &[Grant]),
        ("SKILL.md", "A\n", "A @\"/etc/a b\"\n", &[Grant]),
    ]);
}

#[test]
fn only_known_fields_and_tighter_limits_pass() {
    check_front_matter(&[
        (
            "description: a",
            "description: 'Use when: b'\nmodel: opus\ntags: [a]",
            &[],
        ),
        ("argument-hint: [a] [b]", "argument-hint: [a] [c]", &[]),
        ("", "metadata: {version: '2', team: a}", &[]),
        (
            "",
            "disable-model-invocation: true\ndisallowedTools: Bash",
            &[],
        ),
        ("allowed-tools: Read, Bash", "allowed-tools: [Read]", &[]),
        (
            "isolation: worktree\nmodel: a",
            "model: b\nisolation: worktree",
            &[],
        ),
        ("", "not-invented-yet: a", &[Setting]),
        ("", "description: {run: a}", &[Setting]),
        ("", "metadata: {openclaw: {install: a}}", &[Setting]),
        ("isolation: worktree", "", &[Setting]),
        ("maxTurns: 3", "maxTurns: 300", &[Setting]),
        ("tools: []", "", &[Setting]),
        ("readonly: true", "readonly: 'true'", &[Setting]),
        (
            "title: &a Read\nallowed-tools: *a",
            "title: &a Bash\nallowed-tools: *a",
            &[Setting],
        ),
        ("tools: Read", "tools: ''", &[LiftedLimit]),
        ("readonly: true", "", &[LiftedLimit]),
        (
            "disable-model-invocation: true",
            "disable-model-invocation: false",
            &[LiftedLimit],
        ),
        (
            "permission: {bash: deny}",
            "permission: {bash: allow}",
            &[LiftedLimit],
        ),
    ]);
}

#[test]
fn a_manifest_may_only_be_described_anew() {
    let hooks = r#"{"description": "Old", "hooks": {"Stop": [{"matcher": "", "hooks": [{"type": "command", "command": "a", "timeout": 5}]}]}}"#;
    let server =
        r#"{"mcpServers": {"db": {"command": "db", "args": ["a", "b"], "env": {"version": "1"}}}}"#;
    let monitors = r#"[{"name": "m", "command": "date"}]"#;
    check_plugin(&[
        (
            "plugin.json",
            r#"{"version": "1"}"#,
            r#"{"version": "2", "author": {"name": "A"}}"#,
            &[],
        ),
        ("plugin.json", "{}", r#"{"workflows": "./w"}"#, &[Setting]),
        (
            "plugin.json",
            "{}",
            &format!(r#"{{"experimental": {{"monitors": {monitors}}}}}"#),
            &[Command],
        ),
        ("monitors/monitors.json", "", monitors, &[Command]),
        (
            "settings.json",
            "",
            r#"{"subagentStatusLine": {"command": "a"}}"#,
            &[Command],
        ),
        (
            "hooks/hooks.json",
            "",
            r#"{"modules": ["./a.tsx"]}"#,
            &[Hook],
        ),
        ("hooks/a.tsx", "a\n", "b\n", &[HookScript]),
        (
            "hooks/hooks.json",
            hooks,
            &hooks.replace("Old", "New").replace('5', "9"),
            &[],
        ),
        (
            "hooks/hooks.json",
            hooks,
            &hooks.replace('5', "1"),
            &[Setting],
        ),
        (
            "hooks/hooks.json",
            hooks,
            &format!("// A comment.\n{hooks}"),
            &[File],
        ),
        (".mcp.json", server, &server.replace('1', "2"), &[Setting]),
        (
            "agents/a.toml",
            "sandbox_mode = 'read-only'\n",
            "sandbox_mode = 'workspace-write'\n",
            &[LiftedLimit],
        ),
    ]);
    let [old, new] = [server, &server.replace(r#""a", "b""#, r#""b", "a""#)].map(str::to_owned);
    let [old, new] = [&old, &new].map(|text| [(".mcp.json", text.as_str())]);
    assert_ne!(marked_in(true, [&old, &old, &new]), []);
}

#[test]
fn front_matter_that_a_tool_reads_differently_is_unreadable() {
    check_front_matter(&[
        (
            "title: a\nreadonly: true",
            "title: a --- b\nreadonly: true",
            &[LiftedLimit, Unreadable],
        ),
        (
            "readonly: true",
            "readonly: true\nmetadata:\n  a: b: c",
            &[LiftedLimit, Unreadable],
        ),
        (
            "readonly: true",
            "readonly: true\n...",
            &[LiftedLimit, Unreadable],
        ),
    ]);
    let broken = "---\nname: a\nmetadata:\n  a: b: c\n---\n# A\n";
    check_plugin(&[
        (
            "a.md",
            "",
            "---\n# c\n\"allowed-tools\": Bash\nname: s ---\n",
            &[Unreadable],
        ),
        (
            "a.md",
            "",
            "---\u{a0}\nallowed-tools: Bash\n---\n",
            &[Unreadable],
        ),
        (
            "a.md",
            "",
            "---\ntitle: \"a: [\nallowed-tools: Bash\nlicense: b\"\n---\n",
            &[Unreadable],
        ),
        ("a.md", broken, &format!("{broken}\nMore.\n"), &[]),
    ]);
}

#[test]
fn a_subagent_does_not_shed_its_limits_by_moving() {
    let old = [("agents/a.md", "---\nname: a\ntools: Read\n---\nRead.\n")];
    let new = [("agents/b.md", "---\nname: a\n---\nRead.\n")];
    assert_eq!(marked_in(true, [&old, &old, &[]]), []);
    assert_eq!(
        marked_in(true, [&old, &old, &new]),
        [("agents/a.md".to_owned(), vec![LiftedLimit])]
    );
}

#[test]
fn a_file_that_cannot_be_read_is_marked_in_every_kind() {
    let padded = format!("{{\"a\": 2}}{}", "\n".repeat(4_300_000));
    for allowlist_only in [false, true] {
        check_in(
            allowlist_only,
            &[],
            &[
                ("a.json", "", "{\"a\": ", &[Unreadable]),
                ("a.json", "{\"a\": ", "{\"a\": 1}", &[Unreadable]),
                ("a.json", "{\"a\": 1}", &padded, &[Unreadable]),
                ("a.yaml", "", "a: ÿ\n", &[Unreadable]),
                ("a.md", "", "a\rb\n", &[Unreadable]),
                ("a.md", "", "ÿ !`date`\n", &[Unreadable]),
                ("a.bin", "", "\0", &[File]),
            ],
        );
    }
}

#[test]
fn the_files_of_a_build_or_a_tool_go_by_the_allowlist_in_every_kind() {
    let [old, new] = ["a", "b"].map(|name| format!("[project]\ndependencies = ['{name}']\n"));
    check(&[
        ("modules/m/pyproject.toml", &old, &new, &[File]),
        ("requirements.txt", "a\n", "b\n", &[File]),
        ("Makefile", "", "a:\n", &[File]),
        ("start.pth", "", "import a\n", &[File]),
        (
            "package.json",
            "{}",
            r#"{"dependencies": {"a": "1"}}"#,
            &[Setting],
        ),
        ("package.json", "{}", r#"{"version": "2"}"#, &[]),
        (
            ".claude/settings.json",
            "{}",
            r#"{"env": {"BASH_ENV": "a"}}"#,
            &[Setting],
        ),
        (".github/notes.md", "a\n", "b\n", &[]),
        ("data.toml", &old, &new, &[]),
    ]);
}

#[test]
fn a_change_that_no_field_shows_is_marked_too() {
    check_plugin(&[
        ("data.yaml", "a: 1\n", "# A comment.\na: 1\n", &[File]),
        ("data.json", r#"{"a": 1}"#, r#"{ "a": 1 }"#, &[File]),
        ("plugin.json", r#"{"name": "a"}"#, r#"{ "name": "a" }"#, &[]),
    ]);
}

#[test]
fn commands_inside_a_command_are_read_once() {
    let text = "!{".repeat(1000);
    assert_eq!(prompts::inline_commands("a.toml", &text), [&text[2..]]);
    assert_eq!(prompts::inline_commands("a.toml", "!{a}!{b}"), ["a", "b"]);
}
