//! The checks of the fuzz targets in `fuzz/`. Each function panics if its input breaks a promise.

use crate::Change;
use crate::Class;
use crate::Merged;
use crate::document::{
    self, DecodedText, Document, FileFormat, FinalNewline, NodeEntry, ParseError, PlannedEntry,
    PlannedValue, Syntax,
};
use crate::limits::Limits;
use crate::merge::policy::{PolicyRule, PolicyRules, RuleBehaviour};
use crate::merge::{Address, MergePolicy};
use crate::merge_file;
use crate::redact;
use crate::source::{Source, SourcePlace};
use crate::tree::{Side, Sides};

/// Cuts an input into its parts. NUL would not do, since UTF-16 is full of it.
const SEPARATOR: u8 = 0x1E;

/// An input's first byte picks the file's name, counting from `0`.
const NAMES: [&str; 8] = [
    "a.json", "a.yaml", "a.toml", "a.md", "a.txt", ".env", "a.ini", "a.jsonl",
];

fn named(input: &[u8]) -> Option<(&'static str, &[u8])> {
    let (first, content) = input.split_first()?;
    let index = usize::from(first.wrapping_sub(b'0')) % NAMES.len();
    Some((NAMES[index], content))
}

fn parse(format: FileFormat, text: &str) -> Result<Document<'_>, ParseError> {
    Document::parse(format, text, Limits::default().nesting)
}

/// Whether a file is text, and has no fault in its format.
fn is_sound(name: &str, bytes: &[u8]) -> bool {
    let Some(text) = DecodedText::decode(bytes) else {
        return false;
    };
    match FileFormat::of(name).map(|format| parse(format, &text.body)) {
        Some(Err(error)) => error.is_other_dialect(),
        _ => true,
    }
}

/// Any file is parsed or refused. If it is parsed, it can be put together again from its entries.
pub fn spans(input: &[u8]) {
    let Some((name, bytes)) = named(input) else {
        return;
    };
    let (Some(format), Some(text)) = (FileFormat::of(name), DecodedText::decode(bytes)) else {
        return;
    };
    let saved = text.encode(&text.body, FinalNewline::AsBefore);
    assert!(saved == bytes, "saving a text in its own form changed it");
    let Ok(document) = parse(format, &text.body) else {
        return;
    };
    // With no target, the splicer's merge by lines gives nothing, and so cannot hide a wrong span.
    let documents = Sides {
        installed: Some(&document),
        live: Some(&document),
        target: None,
    };
    let spliced = document::splice(documents, &taken_apart(&document.root));
    let spliced = spliced.expect("the entries add up to the document's value");
    // The white space after a YAML anchor, tag or `?` is not recorded, and is written as one space.
    if document.syntax != Syntax::Yaml || !spliced.body.contains(['&', '!', '?']) {
        assert_eq!(spliced.body, text.body);
    }
}

fn taken_apart<'t>(entry: &'t NodeEntry<'t>) -> PlannedEntry<'t> {
    let mut planned = PlannedEntry::only(Side::Live, entry);
    if !entry.node.entries().is_empty() {
        let children = entry.node.entries().iter().map(taken_apart);
        planned.value = Some(PlannedValue::Rebuilt(children.collect()));
    }
    planned
}

/// Any three files merge to one that parses if they did, and a second merge changes nothing.
pub fn splice(input: &[u8]) {
    let Some((name, bytes)) = named(input) else {
        return;
    };
    let parts: Vec<&[u8]> = bytes.splitn(3, |byte| *byte == SEPARATOR).collect();
    let [installed, live, target] = parts[..] else {
        return;
    };
    let before = Sides {
        installed,
        live,
        target,
    };
    let Ok(first) = merge_file(name, before) else {
        return;
    };
    if is_sound(name, live) && is_sound(name, target) {
        assert!(
            is_sound(name, &first.live),
            "the merged file does not parse"
        );
    }
    let after = Sides {
        installed: first.installed.as_slice(),
        live: first.live.as_slice(),
        target,
    };
    let second = merge_file(name, after).expect("the target was accepted the first time");
    assert!(second.live == first.live, "a second merge wrote to live");
    assert_eq!(
        conflicts(&second),
        conflicts(&first),
        "a second merge has other conflicts"
    );
    for change in &first.changes {
        let read_back = change.address().parse::<Address>().ok();
        assert_eq!(read_back.as_ref(), Some(&change.address));
    }
}

fn conflicts(merged: &Merged) -> Vec<String> {
    let changes = merged.changes.iter();
    let conflicts = changes.filter(|change| change.class() == Class::Conflict);
    let mut addresses: Vec<String> = conflicts.map(Change::address).collect();
    addresses.sort();
    addresses
}

/// Any address prints as text that parses back to it, any pattern is matched or refused, and any text can be masked.
pub fn addresses(input: &[u8]) {
    let Ok(text) = std::str::from_utf8(input) else {
        return;
    };
    assert!(redact::mask_text(text) == text || redact::mask_text(text).contains(redact::MASK));
    let (address, pattern) = text
        .split_once(char::from(SEPARATOR))
        .unwrap_or((text, text));
    let Ok(address) = address.parse::<Address>() else {
        return;
    };
    assert_eq!(
        address.to_string().parse::<Address>().ok().as_ref(),
        Some(&address)
    );
    assert!(address.covers(&address));
    let Ok(rule) = PolicyRule::new(pattern, RuleBehaviour::Secret) else {
        return;
    };
    let policy = MergePolicy::default().then("fuzzing", &PolicyRules([rule].into()));
    let rules = policy.for_file(&address.file);
    assert!(
        rules.is_secret(&address) || !rules.is_secret(&Address::of_file(&address.file)),
        "a rule covers a subtree"
    );
}

/// Any text is a source or is refused. What a source prints means the same place, and no password is ever printed.
pub fn sources(input: &[u8]) {
    const PASSWORD: &str = "hunter2";
    let text = String::from_utf8_lossy(input).replace(PASSWORD, "other");
    if let Ok(source) = Source::parse(&text) {
        let again = Source::parse(&source.to_string()).expect("what a source prints is a source");
        assert_eq!(
            (&again.place, &again.inside),
            (&source.place, &source.inside)
        );
        assert!(
            source.inside.is_empty()
                || source
                    .inside
                    .split('/')
                    .all(|step| !matches!(step, "" | "." | ".."))
        );
        if let SourcePlace::Git { url, reference } = &source.place {
            assert!(
                !url.starts_with('-')
                    && !reference
                        .iter()
                        .any(|name| name.to_string().starts_with('-'))
            );
        }
    }
    for scheme in ["https", "git+http", "git+ssh", "zip+https"] {
        let parsed = Source::parse(&format!("{scheme}://me:{PASSWORD}@{text}"));
        let said = parsed.map_or_else(|error| error.to_string(), |source| source.to_string());
        assert!(!said.contains(PASSWORD), "{said}");
    }
}

/// These keep the checks compiling and true between runs of the fuzzer.
#[cfg(test)]
mod tests {
    use super::*;

    /// A file of each of [`NAMES`], where `@` and `%` stand for two values.
    const SAMPLES: [&str; 8] = [
        "{\"a\": @, /* c */ \"b\": [%,]}\n",
        "# c\n\na: @\nb:\n- {k: %, p: {{ x }}}\n",
        "a = { b.c = @ }\n[[t]] # c\nk = %\n",
        "+++\na = @\n+++\n# H\n%\n",
        "@\n\nsame\n\n%\n",
        "export A = '@' # c\nHOME\nB=%\n",
        "top: @\n[s] ; c\n  k = %\n    more\n",
        "{\"id\": 1, \"a\": @}\n\n {\"id\": 2, \"a\": %}\n",
    ];

    #[test]
    fn the_checks_pass_on_a_sample_of_each_format() {
        for (index, sample) in SAMPLES.iter().enumerate() {
            let [installed, live, target] = [("1", "1"), ("2", "1"), ("1", "2")]
                .map(|(first, second)| sample.replace('@', first).replace('%', second));
            assert!(is_sound(NAMES[index], live.as_bytes()), "{live}");
            spans(format!("{index}{live}").as_bytes());
            splice(format!("{index}{installed}\x1e{live}\x1e{target}").as_bytes());
        }
        addresses(b"a.yaml:tools.\"a.b\"[2]\x1e*.yaml:tools");
        sources(b"git+https://example.com/a/b@main#subdirectory=c");
    }

    #[test]
    fn a_json_file_that_the_bundle_emptied_is_not_later_taken_for_a_new_one() {
        splice(b"0 \x1e \t\x1e");
        splice(b"0\t\x1e\"\t\x1e");
    }

    /// Changes a text in one small way: a piece of syntax comes in, or some letters or a line go or move.
    fn mutated(text: &str, random: &mut fastrand::Rng) -> String {
        const PIECES: &str = "\n|\n|\n  | |\t|#| # c|;|=|:|: |- |,|\"|'|\\|$|`|[|]|{|}|{{ y }}|k|7|no|é|\
            \nk=1|\nk: 1|\n[s]|\n[u]\n|\n{}|export |+++\n|---\n|\r\n";
        let at = text.floor_char_boundary(random.usize(..=text.len()));
        let mut lines: Vec<&str> = text.split_inclusive('\n').collect();
        match random.u8(..6) {
            0 => [
                &text[..at],
                &text[text.ceil_char_boundary(at + random.usize(1..4))..],
            ]
            .concat(),
            1 if !lines.is_empty() => {
                lines.remove(random.usize(..lines.len()));
                lines.concat()
            }
            2 if !lines.is_empty() => {
                let line = lines.remove(random.usize(..lines.len()));
                lines.insert(random.usize(..=lines.len()), line);
                lines.concat()
            }
            _ => {
                let pieces: Vec<&str> = PIECES.split('|').collect();
                [
                    &text[..at],
                    pieces[random.usize(..pieces.len())],
                    &text[at..],
                ]
                .concat()
            }
        }
    }

    /// `FUZZ_CASES=100000 cargo test --lib fuzzing` tries more.
    #[test]
    fn the_checks_pass_on_damaged_samples() {
        let cases = std::env::var("FUZZ_CASES").map_or(800, |cases| cases.parse().unwrap());
        let mut failed = Vec::new();
        for seed in 0..cases {
            let mut random = fastrand::Rng::with_seed(seed);
            let index = random.usize(..SAMPLES.len());
            let mut base = SAMPLES[index].to_owned();
            for _ in 0..random.u8(..3) {
                base = mutated(&base, &mut random);
            }
            let installed = base.replace(['@', '%'], "1");
            let live = mutated(&base.replace('@', "2").replace('%', "1"), &mut random);
            let target = mutated(&base.replace('@', "1").replace('%', "2"), &mut random);
            let input = format!("{index}{installed}\x1e{live}\x1e{target}");
            let checked = std::panic::catch_unwind(|| {
                spans(format!("{index}{live}").as_bytes());
                splice(input.as_bytes());
            });
            if checked.is_err() {
                failed.push(input);
            }
        }
        assert!(failed.is_empty(), "{failed:#?}");
    }
}
