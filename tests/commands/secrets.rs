//! A planted secret is in no output of any command, whatever happens around it. `SECRET_SEEDS=N` tries N seeds.

use std::fs;

use fastrand::Rng;
use serde_json::json;

use crate::support::{Run, World};

const PLANTED: &str = "hunter";

/// A file with a secret at `@`, the rules that make it one, and edits that either side may make around it.
struct Carrier {
    file: &'static str,
    text: &'static str,
    rules: &'static str,
    edits: &'static [(&'static str, &'static str)],
}

const CARRIERS: [Carrier; 9] = [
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
];

/// Each is run as text and as JSON, in this order. `get` and `merge` print what was asked for, by design.
const COMMANDS: [&str; 14] = [
    "status t",
    "diff t --full --explain",
    "diff t --out plan.json",
    "rebase t",
    "inspect bundles/t",
    "validate bundles/t",
    "upgrade t --dry-run",
    "upgrade t",
    "conflicts t",
    "resolve t --all --take-target",
    "rollback t",
    "reset t --yes",
    "history t",
    "doctor",
];

impl Carrier {
    fn planted(text: &str, number: usize) -> String {
        let secret = format!("{PLANTED}{number}");
        text.replace("@@", "\0")
            .replace('@', &secret)
            .replace('\0', &format!("{secret}@"))
    }

    /// Changes the secret, what is around it, or the whole file.
    fn disturb(&self, w: &World, folder: &str, rng: &mut Rng) {
        let path = format!("{folder}/{}", self.file);
        let (from, to) = self.edits[rng.usize(..self.edits.len())];
        let text = Carrier::planted(&self.text.replacen(from, to, 1), rng.usize(..3));
        match rng.usize(..8) {
            0 => fs::remove_file(w.path(&path)).unwrap(),
            1 => w.write(&path, text + "]\n"),
            _ => w.write(&path, text),
        }
    }
}

fn world(seed: u64) -> World {
    let w = World::new();
    let rules = CARRIERS.iter().flat_map(|carrier| carrier.rules.lines());
    let rules: String = rules.flat_map(|rule| ["  ", rule, "\n"]).collect();
    w.ship(json!({}));
    w.write("bundles/t/agent-policy.yaml", format!("policy:\n{rules}"));
    for carrier in &CARRIERS {
        w.write(
            &format!("bundles/t/{}", carrier.file),
            Carrier::planted(carrier.text, 0),
        );
    }
    assert_hidden("install", &w.ok("install bundles/t"));
    let mut rng = Rng::with_seed(seed);
    for carrier in &CARRIERS {
        carrier.disturb(&w, "home/agents/t", &mut rng);
        carrier.disturb(&w, "bundles/t", &mut rng);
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
        for format in ["", " --format json"] {
            let w = world(seed);
            w.run("diff t --show-secrets").prints(PLANTED);
            for command in COMMANDS {
                let command = format!("{command}{format}");
                assert_hidden(&command, &w.run(&command));
            }
            assert!(!w.read("plan.json").contains(PLANTED));
        }
    }
}
