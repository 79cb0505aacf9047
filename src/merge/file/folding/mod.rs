//! Spares a large YAML file most of its four parses.
//!
//! Long runs of keys that all three sides spell alike are each replaced by one stand-in key, and
//! the small texts are merged. The runs are chosen by indentation alone, which can be wrong, so the
//! choice is checked. The result is used only if each stand-in proves to be a key of a map, and
//! each run is, by itself, further keys of that map.

mod key_runs;
mod plain_yaml;
mod shared_text;

use std::collections::HashSet;

use memchr::memmem;
use rayon::prelude::*;

use crate::document::{DecodedText, Document, FileFormat, Node, NodeKind, NodeStyle, hash_of};
use crate::merge::model::Change;
use crate::tree::Sides;

const STAND_IN: &str = "agent-bundles-fold-";
const SMALLEST_FILE: usize = 64 << 10;

/// A run that is set aside.
struct FoldedRun<'a> {
    text: &'a [u8],
    indent: usize,
    /// The line that takes its place.
    stand_in: String,
}

/// Three texts, with the runs that they share set aside.
pub struct FoldedTexts<'a> {
    pub texts: Sides<Vec<u8>>,
    folds: Vec<FoldedRun<'a>>,
}

/// A map of the merged text that has stand-ins among its keys.
struct StandInMap<'n> {
    map: &'n Node<'n>,
    /// The number of maps that it lies in.
    depth: usize,
    /// The indices of its folds.
    folds: Vec<usize>,
}

impl<'a> FoldedTexts<'a> {
    /// Sets aside the runs that three texts share. Returns `None` if that would save little.
    pub fn of(texts: Sides<&'a [u8]>) -> Option<FoldedTexts<'a>> {
        let wholes = texts.into_array();
        if wholes.iter().any(|text| text.len() < SMALLEST_FILE) {
            return None;
        }
        let mut smalls = [const { Vec::new() }; 3];
        let mut copied = [0; 3];
        let mut folds = Vec::new();
        for region in shared_text::shared(wholes) {
            let shared = &wholes[0][region.starts[0]..][..region.length];
            for run in key_runs::find(shared) {
                let fold = FoldedRun::new(folds.len(), &shared[run.range.clone()], run.indent);
                for side in 0..3 {
                    let start = region.starts[side];
                    smalls[side].extend(&wholes[side][copied[side]..start + run.range.start]);
                    smalls[side].extend(fold.stand_in.as_bytes());
                    copied[side] = start + run.range.end;
                }
                folds.push(fold);
            }
        }
        for side in 0..3 {
            smalls[side].extend(&wholes[side][copied[side]..]);
            // A file could use the stand-ins' name itself.
            if memmem::find_iter(&smalls[side], STAND_IN).count() != folds.len() {
                return None;
            }
        }
        let smalls = Sides::from_array(smalls);
        if smalls.live.len() * 2 >= texts.live.len() {
            return None;
        }
        Some(FoldedTexts {
            texts: smalls,
            folds,
        })
    }

    /// The whole text. None unless every stand-in is there, in order, as a line that the merge left
    /// alone and that nothing below could be taken to continue.
    pub fn unfold(&self, mut small: &[u8]) -> Option<Vec<u8>> {
        let folded: usize = self.folds.iter().map(|fold| fold.text.len()).sum();
        let mut whole = Vec::with_capacity(small.len() + folded);
        for fold in &self.folds {
            let at = memmem::find(small, fold.stand_in.as_bytes())?;
            let before = &small[..at];
            small = &small[at + fold.stand_in.len()..];
            let starts_line = before.is_empty() || before.ends_with(b"\n");
            if !starts_line || !fold.is_ended_by(small) {
                return None;
            }
            whole.extend(before);
            whole.extend(fold.text);
        }
        whole.extend(small);
        Some(whole)
    }

    /// Whether a change is the same as it would be in the whole file.
    pub fn is_clear_of(change: &Change) -> bool {
        let mut values = change.values().present();
        !change.address().contains(STAND_IN)
            && values.all(|value| !value.to_json().contains(STAND_IN))
    }

    /// Whether `small`, once unfolded, is its own value with each run's entries in place of the
    /// stand-in.
    pub fn unfolds_soundly(&self, small: &[u8], nesting: usize) -> bool {
        let Some(text) = DecodedText::decode(small) else {
            return false;
        };
        let Ok(document) = Document::parse(FileFormat::Yaml, &text.body, nesting) else {
            return false;
        };
        let mut holders = Vec::new();
        find_holders(document.data(), 0, &mut holders);
        let found = holders.iter().flat_map(|holder| &holder.folds);
        found.copied().collect::<HashSet<_>>() == (0..self.folds.len()).collect()
            && holders
                .par_iter()
                .all(|holder| self.runs_are_valid(holder, nesting))
    }

    /// Whether a map's runs parse, and repeat none of its keys.
    fn runs_are_valid(&self, holder: &StandInMap<'_>, nesting: usize) -> bool {
        let room = nesting.saturating_sub(holder.depth);
        let folds = holder.folds.par_iter();
        let runs: Option<Vec<Vec<u64>>> = folds.map(|fold| self.folds[*fold].keys(room)).collect();
        let Some(runs) = runs else {
            return false;
        };
        let own = holder.map.entries().iter();
        let mut seen: HashSet<u64> = own.map(|entry| hash_of(entry.key())).collect();
        runs.into_iter().flatten().all(|key| seen.insert(key))
    }
}

impl<'a> FoldedRun<'a> {
    fn new(index: usize, text: &'a [u8], indent: usize) -> Self {
        let line_end = if text.ends_with(b"\r\n") {
            "\r\n"
        } else {
            "\n"
        };
        FoldedRun {
            text,
            indent,
            stand_in: format!("{:indent$}{STAND_IN}{index}: 0{line_end}", ""),
        }
    }

    /// Whether text that follows the run is certain to be no part of its last value.
    fn is_ended_by(&self, following: &[u8]) -> bool {
        let mut margin = following.iter().take(self.indent + 1);
        let first = margin.find(|byte| **byte != b' ');
        first.is_some_and(|first| !first.is_ascii_whitespace())
    }

    /// The hashes of the run's keys, if it is a block map that means the same wherever it stands.
    fn keys(&self, nesting: usize) -> Option<Vec<u64>> {
        let mut keys = Vec::new();
        let mut rest = self.text;
        while !rest.is_empty() {
            let (entry, after) = rest.split_at(key_runs::first_entry_length(rest, self.indent));
            match plain_yaml::key_of(entry, self.indent, nesting) {
                Some(key) => keys.push(hash_of(key)),
                None => keys.extend(self.parsed_keys(entry, nesting)?),
            }
            rest = after;
        }
        Some(keys)
    }

    fn parsed_keys(&self, entries: &[u8], nesting: usize) -> Option<Vec<u64>> {
        // With a key after it, as in the file, so that a quote or bracket left open is noticed.
        let bytes = [entries, self.stand_in.as_bytes()].concat();
        let text = DecodedText::decode(&bytes)?;
        let document = Document::parse(FileFormat::Yaml, &text.body, nesting).ok()?;
        let map = document.data();
        let (last, entries) = map.entries().split_last()?;
        let is_sound = map.is_map()
            && map.style == NodeStyle::Block
            && last.whole.trim() == self.stand_in.trim()
            && map.descendants().all(stands_alone);
        if !is_sound {
            return None;
        }
        Some(entries.iter().map(|entry| hash_of(entry.key())).collect())
    }
}

/// Collects the block maps with stand-ins that lie in block maps alone. In a list, a stand-in could
/// have changed how the items were matched.
fn find_holders<'n>(map: &'n Node<'n>, depth: usize, holders: &mut Vec<StandInMap<'n>>) {
    if !map.is_map() || map.style != NodeStyle::Block {
        return;
    }
    let mut folds = Vec::new();
    for entry in map.entries() {
        match entry.key().strip_prefix(STAND_IN).map(str::parse) {
            Some(Ok(index)) if entry.node.raw == "0" => folds.push(index),
            _ => find_holders(&entry.node, depth + 1, holders),
        }
    }
    if !folds.is_empty() {
        holders.push(StandInMap { map, depth, folds });
    }
}

/// Whether a value means the same whatever is around it.
fn stands_alone(node: &Node<'_>) -> bool {
    node.props().is_empty() && node.kind() != NodeKind::Alias
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use super::*;
    use crate::merge::{MergeOptions, merge_bytes};

    fn commands(range: Range<usize>) -> String {
        range
            .map(|n| format!("  command-{n}:\n    # note {n}\n    size: {n}\n    text: |\n      Does thing: {n}.\n"))
            .collect()
    }

    fn file() -> String {
        format!("name: big\ncommands:\n{}tail: 1\n", commands(0..2000))
    }

    /// Merges with folding, and checks the result against the same merge without it. Returns the conflicts.
    fn merged(installed: &str, live: &str, target: &str) -> (String, Vec<String>) {
        let results = ["", &format!("# {STAND_IN}\n")].map(|header| {
            let texts = Sides {
                installed,
                live,
                target,
            }
            .map(|text| format!("{header}{text}"));
            let merged = merge_bytes(
                "a.yaml",
                texts.as_ref().map(String::as_bytes),
                &MergeOptions::default(),
            )
            .unwrap();
            let [live, installed] = [merged.live, merged.installed]
                .map(|bytes| String::from_utf8(bytes).unwrap().replacen(header, "", 1));
            (
                live,
                installed,
                merged
                    .changes
                    .iter()
                    .map(|change| (change.address(), change.class))
                    .collect::<Vec<_>>(),
            )
        });
        assert!(
            results[0] == results[1],
            "{:?} against {:?}",
            results[0].2,
            results[1].2
        );
        let [(live, _, changes), _] = results;
        (
            live,
            changes
                .into_iter()
                .filter(|(_, class)| *class == crate::Class::Conflict)
                .map(|(address, _)| address)
                .collect(),
        )
    }

    #[test]
    fn scattered_edits_leave_little_to_merge() {
        let ours = |text: &str| {
            text.replace("size: 100\n", "size: 7  # ours\n")
                .replace("size: 1900\n", "size: 8\n")
        };
        let target = file()
            .replace("size: 900\n", "size: 9\n    more: 1\n")
            .replace("size: 1900\n", "size: 9\n");
        let (installed, live) = (file(), ours(&file()));
        let folded = FoldedTexts::of(
            Sides {
                installed: &installed,
                live: &live,
                target: &target,
            }
            .map(String::as_bytes),
        )
        .unwrap();
        assert!(
            folded.texts.live.len() < live.len() / 20
                && folded.unfolds_soundly(&folded.texts.live, 128)
        );
        assert_eq!(
            folded.unfold(&folded.texts.target).unwrap(),
            target.as_bytes()
        );
        let wanted = ours(&file().replace("size: 900\n", "size: 9\n    more: 1\n"));
        assert_eq!(
            merged(&installed, &live, &target),
            (wanted, vec!["a.yaml:commands.command-1900.size".to_owned()])
        );
    }

    #[test]
    fn what_only_looks_like_a_run_of_keys_is_merged_whole() {
        let edits = |text: String| {
            [
                text.clone(),
                text.replace("tail: 1", "tail: 2"),
                text.replace("size: 1000\n", "size: 0\n"),
            ]
        };
        for text in [
            file().replace("commands:\n", "commands: |\n"),
            file().replace("commands:\n", "commands:\n-\n"),
            file()
                .replace("size: 5\n", "size: &five 5\n")
                .replace("size: 1500\n", "size: *five\n"),
            file().replace("command-1500:", "command-5:"),
            file().replace("size: 500\n", "size: [\n"),
        ] {
            let [installed, live, target] = edits(text);
            assert!(merged(&installed, &live, &target).0 == target.replace("tail: 1", "tail: 2"));
        }
    }

    #[test]
    fn a_fault_inside_any_run_is_found() {
        for (sound, broken) in [
            ("size: 700\n", "size: \"700\n"),
            ("size: 1300\n", "size: [\n"),
            ("command-1500:", "command-5:"),
            ("command-5:", "command-1999:"),
            ("size: 900\n", "size: &nine 9\n"),
            ("  command-900:", "---\n  command-900:"),
        ] {
            let text = file().replace(sound, broken);
            let folded = FoldedTexts::of(Sides::from_fn(|_| text.as_bytes())).unwrap();
            assert!(folded.folds.len() > 1);
            assert!(!folded.unfolds_soundly(&folded.texts.live, 128), "{broken}");
        }
    }

    #[test]
    fn a_change_around_a_run_is_merged_whole() {
        let live = file().replace("size: 1999\n", "size: 0\n");
        for (target, conflicts) in [
            (
                file().replace("  command-1000:", "others:\n  command-1000:"),
                1,
            ),
            (
                format!(
                    "name: big\ncommands:\n{}{}tail: 1\n",
                    commands(1000..2000),
                    commands(0..1000)
                ),
                0,
            ),
            (file().replace("tail: 1", "  command-5: again\ntail: 1"), 0),
        ] {
            assert_eq!(merged(&file(), &live, &target).1.len(), conflicts);
        }
        let renamed = file().replace("commands:", "renamed:");
        let followed = live.replace("commands:", "renamed:");
        assert!(merged(&file(), &live, &renamed) == (followed, Vec::new()));
    }
}
