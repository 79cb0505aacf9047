//! What the fuzz targets in `fuzz/` check. Each function panics if its input breaks a promise.

use crate::document::{Document, Entry, Format, PlannedEntry, PlannedValue, Text};
use crate::limits::Limits;
use crate::merge::policy::{Behaviour, Rule, Rules};
use crate::merge::{Address, Policy, redact};
use crate::source::{Place, Source};
use crate::tree::{Side, Sides};
use crate::{Class, Merged, merge_file};

/// Cuts an input into its parts. NUL would not do, since UTF-16 is full of it.
const SEPARATOR: u8 = 0x1E;

/// An input's first byte picks the file's name: `0` is JSON, `1` YAML, `2` TOML, `3` Markdown and `4` plain text.
fn named(input: &[u8]) -> Option<(&'static str, &[u8])> {
    let (first, rest) = input.split_first()?;
    Some((
        ["a.json", "a.yaml", "a.toml", "a.md", "a.txt"][usize::from(first.wrapping_sub(b'0')) % 5],
        rest,
    ))
}

fn parses(name: &str, bytes: &[u8]) -> bool {
    let parses_as = |format, text: Text<'_>| {
        Document::parse(format, &text.body, Limits::default().nesting).is_ok()
    };
    Text::decode(bytes)
        .is_some_and(|text| Format::of(name).is_none_or(|format| parses_as(format, text)))
}

/// Any file is parsed or refused. If it is parsed, it can be put together again from its entries.
pub fn spans(input: &[u8]) {
    let Some((name, bytes)) = named(input) else {
        return;
    };
    let Some((format, text)) = Format::of(name).zip(Text::decode(bytes)) else {
        return;
    };
    assert!(
        text.encode(&text.body, false) == bytes,
        "saving a text in its own form changed it"
    );
    let Ok(document) = Document::parse(format, &text.body, Limits::default().nesting) else {
        return;
    };
    // With no target, the splicer's merge by lines gives nothing, and so cannot hide a wrong span.
    let documents = Sides {
        installed: Some(&document),
        live: Some(&document),
        target: None,
    };
    let spliced = crate::document::splice(documents, &taken_apart(&document.root));
    let body = spliced
        .expect("the entries add up to the document's value")
        .body;
    // The white space after a YAML anchor, tag or `?` is not recorded, and is written as one space.
    if matches!(format, Format::Json | Format::Toml) || !body.contains(['&', '!', '?']) {
        assert_eq!(body, text.body);
    }
}

fn taken_apart<'t>(entry: &'t Entry<'t>) -> PlannedEntry<'t> {
    let whole = PlannedEntry::only(Side::Live, entry);
    match entry.node.entries() {
        [] => whole,
        entries => PlannedEntry {
            value: Some(PlannedValue::Rebuilt(
                entries.iter().map(taken_apart).collect(),
            )),
            ..whole
        },
    }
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
    let Ok(first) = merge_file(
        name,
        Sides {
            installed,
            live,
            target,
        },
    ) else {
        return;
    };
    if parses(name, live) && parses(name, target) {
        assert!(parses(name, &first.live), "the merged file does not parse");
    }
    let second = merge_file(
        name,
        Sides {
            installed: &first.installed,
            live: &first.live,
            target,
        },
    )
    .expect("the target was accepted the first time");
    assert!(second.live == first.live, "a second merge wrote to live");
    assert_eq!(
        conflicts(&second),
        conflicts(&first),
        "a second merge has other conflicts"
    );
    for change in &first.changes {
        assert_eq!(
            change.address().parse::<Address>().ok().as_ref(),
            Some(&change.address)
        );
    }
}

fn conflicts(merged: &Merged) -> Vec<String> {
    let conflicts = merged
        .changes
        .iter()
        .filter(|change| change.class() == Class::Conflict);
    let mut addresses: Vec<String> = conflicts.map(|change| change.address()).collect();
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
    let Ok(rule) = Rule::new(pattern, Behaviour::Secret) else {
        return;
    };
    let policy = Policy::default().then("fuzzing", &Rules([rule].into()));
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
        if let Place::Git { url, reference } = &source.place {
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
