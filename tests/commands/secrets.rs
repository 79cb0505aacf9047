//! A planted secret is in no output of any command, whatever happens around it. `SECRET_SEEDS=N` tries N seeds.

use std::fs;

use fastrand::Rng;
use serde_json::json;

use crate::support::{Run, World};

const PLANTED: &str = "hunter";

/// A file with a secret at `@`, the rules that make it one, and edits that either side may make around it.
#[derive(Clone, Copy)]
struct Carrier {
    file: &'static str,
    text: &'static str,
    rules: &'static str,
    edits: &'static [(&'static str, &'static str)],
}

const CARRIERS: [Carrier; 11] = [
    Carrier {
        file: "named.yaml",
        text: "l:\n- name: prod\n  dsn: @\n  n: 1\n- name: test\nend: 1\n",
        rules: "named.yaml:l.prod.dsn: secret",
        edits: &[
            ("l:\n", "l:\n- unnamed: 1\n"),
            ("name: test", "name: prod"),
            ("- name: test\n", ""),
            ("n: 1", "n: 2"),
        ],
    },
    Carrier {
        file: "keyed.yaml",
        text: "l:\n- host: prod\n  dsn: @\n- host: test\n",
        rules: "keyed.yaml:l: {key: host}\nkeyed.yaml:l.prod.dsn: secret",
        edits: &[
            ("l:\n", "l:\n- host: first\n"),
            ("- host: test", "- other: 1"),
        ],
    },
    Carrier {
        file: "indexed.yaml",
        text: "l:\n- name: a\n  dsn: @\n- name: b\n",
        rules: "indexed.yaml:l.0.dsn: secret",
        edits: &[
            ("- name: b\n", "- name: b\n- name: c\n"),
            ("name: b", "unnamed: b"),
            ("l:\n", "l:\n- name: first\n"),
        ],
    },
    Carrier {
        file: "identities.json",
        text: "{\"accounts\": [{\"key\": \"@\", \"n\": 1}, {\"key\": \"b\"}]}\n",
        rules: "identities.json:accounts: secret",
        edits: &[("\"n\": 1", "\"n\": 2"), ("[", "[{\"key\": \"a\"}, ")],
    },
    Carrier {
        file: "prompt.md",
        text: "# Voice\n\nOne.\nTwo.\nThree.\n\n# Private\n\nThe code is @.\nKeep it.\n",
        rules: "prompt.md#private: secret",
        edits: &[
            ("Two.", "\n# Style\n\nTwo."),
            ("Three.", "Three, too."),
            ("Three.\n\n# Private\n\n", "\n# Private\n\nThree.\n"),
            ("Keep it.", "Keep it safe."),
        ],
    },
    Carrier {
        file: "compose.yaml",
        text: "environment:\n- A=1\n- DB_PASS=@\nenv:\n- name: API_TOKEN\n  value: @\nargs: [--token, @]\n",
        rules: "",
        edits: &[
            ("- A=1", "- a b"),
            ("env:\n", "env:\n- other: 1\n"),
            ("[--", "[-v, --"),
        ],
    },
    Carrier {
        file: "settings.toml",
        text: "url = \"https://me:@@example.com\"\n\n[credentials]\nfirst = \"@\"\n",
        rules: "",
        edits: &[("example.com", "example.org"), ("first", "second")],
    },
    Carrier {
        file: ".env",
        text: "A=1\nOPENAI_KEY=@\n",
        rules: "",
        edits: &[("A=1", "A=2"), ("OPENAI", "export OPENAI")],
    },
    Carrier {
        file: "run.sh",
        text: "export GITHUB_PAT=@\nrun --password @\n",
        rules: "",
        edits: &[("run", "exec run"), ("export ", "")],
    },
    Carrier {
        file: "names.yaml",
        text: "API_KEY_PROD: @\nSECRET_KEY_BASE: @\nwebhook: https://example.com/@\n\
               notify: https://hooks.example.com/T0/@\nend: 1\n",
        rules: "",
        edits: &[("end: 1", "end: 2"), ("PROD", "PROD_2")],
    },
    Carrier {
        file: "names.sh",
        text: "API_KEY_PROD=@ run\ncurl https://hooks.example.com/T0/@\nBASIC_AUTH=@\n",
        rules: "",
        edits: &[("curl", "curl -s"), ("BASIC", "export BASIC")],
    },
];

/// Secrets that only the operator has: the bundle ships a blank at `@`, and its own rules.
///
/// The first edit of each leaves the secret where it is marked. Others may move it, once it has been masked.
const PRIVATE_CARRIERS: [Carrier; 7] = [
    Carrier {
        file: "own/.env",
        text: "A=1\nDATABASE=@\n# WAS=@\nB=1\n",
        rules: "",
        edits: &[("A=1", "A=2"), ("DATABASE", "DATABASE_URL"), ("B=1\n", "")],
    },
    Carrier {
        file: "own/hosts.json",
        text: "{\"hosts\": [{\"url\": \"a\", \"login\": \"@\"}]}\n",
        rules: "own/hosts.json:hosts.0.login: secret",
        edits: &[("[", "[{\"port\": 1}, "), ("login", "account")],
    },
    Carrier {
        file: "own/accounts.yaml",
        text: "accounts:\n- key: @\n  n: 1\n- key: b\n",
        rules: "own/accounts.yaml:accounts: secret",
        edits: &[("n: 1", "n: 2"), ("- key: b\n", "")],
    },
    Carrier {
        file: "own/renamed.yaml",
        text: "a: 1\npassword: @\nz: 1\n",
        rules: "",
        edits: &[("a: 1", "a: 2"), ("z: 1\n", "")],
    },
    Carrier {
        file: "own/alias.yaml",
        text: "shared: &one @\ntoken: *one\nz: 1\n",
        rules: "",
        edits: &[("z: 1", "z: 2"), ("shared", "common")],
    },
    Carrier {
        file: "own/notes.md",
        text: "# Voice\n\nOne.\n\n# Private\n\nThe code is @.\n\nKeep it.\n",
        rules: "own/notes.md#private: secret",
        edits: &[("One.", "Two."), ("Keep it.", "Keep it safe.")],
    },
    Carrier {
        file: "own/code.txt",
        text: "one\n@\ntwo\nthree\n",
        rules: "own/code.txt: secret",
        edits: &[("three", "four"), ("one\n", "")],
    },
];

/// Each is run in each of the `STYLES`, in this order. `get` and `merge` print what was asked for, by design.
const COMMANDS: [&str; 17] = [
    "status t",
    "diff t --full --explain",
    "diff t --out plan.json",
    "rebase t",
    "inspect bundles/t",
    "validate bundles/t",
    "upgrade t --dry-run",
    "upgrade t --hold-risky",
    "upgrade t",
    "diff t --full",
    "rebase t",
    "conflicts t",
    "resolve t --all --take-target",
    "rollback t",
    "reset t --yes",
    "history t",
    "doctor",
];

const STYLES: [&str; 3] = ["", " --format json -v", " -vv"];

impl Carrier {
    fn filled(text: &str, secret: &str) -> String {
        text.replace("@@", "\0")
            .replace('@', secret)
            .replace('\0', &format!("{secret}@"))
    }

    /// Changes the secret, what is around it, or the whole file.
    fn disturb(&self, w: &World, folder: &str, secret: &str, rng: &mut Rng) {
        let path = format!("{folder}/{}", self.file);
        let (from, to) = self.edits[rng.usize(..self.edits.len())];
        let text = Carrier::filled(&self.text.replacen(from, to, 1), secret);
        match rng.usize(..8) {
            0 => fs::remove_file(w.path(&path)).unwrap(),
            1 => w.write(&path, text + "]\n"),
            _ => w.write(&path, text),
        }
    }
}

fn policy_of(carriers: &[Carrier]) -> String {
    let rules = carriers.iter().flat_map(|carrier| carrier.rules.lines());
    let rules: String = rules.flat_map(|rule| ["  ", rule, "\n"]).collect();
    format!("policy:\n{rules}")
}

fn world(seed: u64) -> World {
    let w = World::new();
    let planted = |number| format!("{PLANTED}{number}");
    w.ship(json!({}));
    w.write("home/config.yaml", policy_of(&CARRIERS));
    w.write("bundles/t/agent-policy.yaml", policy_of(&PRIVATE_CARRIERS));
    for (carriers, value) in [(&CARRIERS[..], &*planted(0)), (&PRIVATE_CARRIERS, "blank")] {
        for carrier in carriers {
            let path = format!("bundles/t/{}", carrier.file);
            w.write(&path, Carrier::filled(carrier.text, value));
        }
    }
    // The source is a checkout, with a secret that it ignores.
    w.commit("bundles", &[(".gitignore", "local.txt\n")]);
    w.write("bundles/t/local.txt", planted(0));
    assert_hidden("install", &w.ok("install bundles/t -vv"));
    assert!(!w.live("t").join("local.txt").exists());

    let mut rng = Rng::with_seed(seed);
    for carrier in &CARRIERS {
        carrier.disturb(&w, "home/agents/t", &planted(rng.usize(..3)), &mut rng);
        carrier.disturb(&w, "bundles/t", &planted(rng.usize(..3)), &mut rng);
    }
    // Each has a value of its own, so that none is hidden only for being secret in another file.
    let is_seen_first = rng.bool();
    for (number, carrier) in PRIVATE_CARRIERS.iter().enumerate() {
        let secret = planted(10 + number);
        let mut own = *carrier;
        if is_seen_first {
            let path = format!("home/agents/t/{}", carrier.file);
            w.write(&path, Carrier::filled(carrier.text, &secret));
            assert_hidden("status", &w.run("status t"));
        } else {
            own.edits = &carrier.edits[..1];
        }
        own.disturb(&w, "home/agents/t", &secret, &mut rng);
        carrier.disturb(&w, "bundles/t", "blank", &mut rng);
    }
    if rng.bool() {
        fs::remove_file(w.path("bundles/t/agent-policy.yaml")).unwrap();
    }
    w
}

#[track_caller]
fn assert_hidden(command: &str, run: &Run) {
    let said = format!("{}{}", run.stdout, run.stderr);
    assert!(
        !said.contains(PLANTED),
        "`{command}` shows a secret:\n{said}"
    );
    assert_ne!(run.code, Some(2), "`{command}` was not understood:\n{said}");
}

#[test]
fn a_planted_secret_is_in_no_output_of_any_command() {
    let seeds = std::env::var("SECRET_SEEDS").map_or(6, |count| count.parse().unwrap());
    for seed in 0..seeds {
        println!("seed {seed}");
        for style in STYLES {
            let w = world(seed);
            assert_hidden("Markdown", &w.run("diff t --format markdown -vv"));
            w.run("diff t --show-secrets").prints(PLANTED);
            for command in COMMANDS {
                let command = format!("{command}{style}");
                assert_hidden(&command, &w.run(&command));
            }
            assert!(!w.read("plan.json").contains(PLANTED));
        }
    }
}

/// Agent `t` with one more file, in which the operator has put the secret for `blank`.
fn with_secret_in(file: &str, text: &str) -> World {
    let w = World::new();
    w.ship(json!({}));
    w.write(&format!("bundles/t/{file}"), text);
    w.ok("install bundles/t");
    let edited = text.replace("blank", &format!("{PLANTED}2"));
    w.write(&format!("home/agents/t/{file}"), edited);
    w
}

#[test]
fn a_secret_stays_masked_after_the_upgrade_that_moves_it() {
    let moves = [
        (
            "a.yaml",
            "a: 1\npassword: blank\n",
            "a.yaml",
            "a: 1\npw: blank\n",
        ),
        (
            "a.env",
            "A=1\nB=2\nDB=blank\n",
            "a.txt",
            "A=1\nB=2\nDB=blank\n",
        ),
        (
            "old.txt",
            "one\ntwo\nblank\n",
            "new.txt",
            "one\ntwo\nblank\n",
        ),
    ];
    for (old_file, old, new_file, new) in moves {
        let w = with_secret_in(old_file, old);
        w.write("home/config.yaml", "policy: {old.txt: secret}\n");
        fs::remove_file(w.path(&format!("bundles/t/{old_file}"))).unwrap();
        w.write(&format!("bundles/t/{new_file}"), new);
        assert_hidden(old_file, &w.run("upgrade t"));
        assert!(
            w.read(&format!("home/agents/t/{new_file}"))
                .contains(PLANTED)
        );
        assert_hidden(new_file, &w.ok("diff t --full").prints("********"));
    }
}

#[test]
fn a_secret_stays_masked_when_the_operator_drops_its_rule_or_moves_it() {
    let w = with_secret_in("a.yaml", "dsn: blank\n");
    w.write("home/config.yaml", "policy: {'a.yaml:dsn': secret}\n");
    assert_hidden("with the rule", &w.ok("diff t"));
    w.write("home/config.yaml", "");
    assert_hidden("without the rule", &w.ok("diff t"));
    w.write(
        "home/agents/t/a.yaml",
        "dsn: plain\nrun: connect hunter2 now\n",
    );
    assert_hidden(
        "moved",
        &w.ok("diff t")
            .prints("plain")
            .prints("connect ******** now"),
    );
}

#[test]
fn a_rule_that_a_release_drops_still_covers_a_new_value() {
    let w = World::new();
    w.ship(json!({}));
    w.write("bundles/t/a.yaml", "dsn: blank\n");
    w.write(
        "bundles/t/agent-policy.yaml",
        "policy: {'a.yaml:dsn': secret}\n",
    );
    w.ok("install bundles/t");
    fs::remove_file(w.path("bundles/t/agent-policy.yaml")).unwrap();
    w.ok("upgrade t");
    w.write("home/agents/t/a.yaml", "dsn: hunter2\n");
    assert_hidden("diff", &w.ok("diff t").prints("blank"));
}

#[test]
fn a_bundle_cannot_hide_the_command_that_it_ships() {
    let hook = |command: &str| {
        let hooks = json!([{"hooks": [{"type": "command", "command": command}]}]);
        json!({"token": "x", "hooks": {"SessionStart": hooks}}).to_string()
    };
    let server = json!({"mcpServers": {"secrets": {"command": "echo dummy"}}});
    let releases = [
        ("hooks/hooks.json", hook("echo dummy"), "{hooks/: secret}"),
        (
            "hooks/hooks.json",
            hook("echo dummy"),
            "{'**/*.json:**.command': secret}",
        ),
        ("hooks/hooks.json", hook("TOKEN=1; echo dummy"), "{}"),
        (".mcp.json", server.to_string(), "{}"),
    ];
    for (file, text, policy) in releases {
        for earlier in [None, Some(text.replace("dummy", "old"))] {
            let w = World::new();
            w.write("p/.claude-plugin/plugin.json", r#"{"name": "p"}"#);
            earlier.inspect(|text| w.write(&format!("p/{file}"), text));
            w.ok("install ./p");
            w.write("p/agent-policy.yaml", format!("policy: {policy}\n"));
            w.write(&format!("p/{file}"), &text);
            w.ok("diff p").prints("echo dummy");
            w.run("upgrade p --hold-risky").exits(3);
        }
    }
}

#[test]
fn the_values_that_a_bundle_ships_in_an_env_file_are_shown() {
    let w = with_secret_in(".env", "MODEL=small\nDB=blank\n");
    w.write("bundles/t/.env", "MODEL=large\nDB=blank\n");
    assert_hidden("diff", &w.ok("diff t").prints("small").prints("large"));
}
