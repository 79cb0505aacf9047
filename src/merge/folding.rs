//! Spares a large YAML file three of its four parses.
//!
//! Long runs of keys that all three sides spell alike are each replaced by one stand-in key, and the small texts are
//! merged. The runs are chosen by indentation alone, which can be wrong, so nothing rests on that: the result is
//! unfolded, parsed whole, and used only if each run then proves to be just the entries of a map that it was taken for.

use std::ops::Range;

use memchr::memmem;

use super::Change;
use crate::document::{Document, Format, Kind, Node, Text};
use crate::tree::Sides;

const STAND_IN: &str = "agent-bundles-fold-";
const SMALLEST_FILE: usize = 64 << 10;
const SMALLEST_FOLD: usize = 4 << 10;
/// How much text must match for the three sides to count as back in step, and how far it is looked for.
const ANCHOR: usize = 512;
const WINDOW: usize = 256 << 10;

struct Fold<'a> {
    text: &'a [u8],
    stand_in: String,
    entries: usize,
}

pub struct Folded<'a> {
    pub texts: Sides<Vec<u8>>,
    folds: Vec<Fold<'a>>,
}

impl<'a> Folded<'a> {
    /// None where folding would save little.
    pub fn of(texts: Sides<&'a [u8]>) -> Option<Folded<'a>> {
        let is_fit = |text: &&[u8]| {
            text.len() >= SMALLEST_FILE && memmem::find(text, STAND_IN.as_bytes()).is_none()
        };
        if !texts.into_array().iter().all(is_fit) {
            return None;
        }
        let (mut small, mut copied, mut folds) = ([const { Vec::new() }; 3], [0; 3], Vec::new());
        for (starts, length) in shared_regions(texts.into_array()) {
            let region = &texts.installed[starts[0]..starts[0] + length];
            for Run {
                range,
                indent,
                entries,
            } in runs(region)
            {
                let text = &region[range.clone()];
                let line_end = if text.ends_with(b"\r\n") {
                    "\r\n"
                } else {
                    "\n"
                };
                let stand_in = format!("{:indent$}{STAND_IN}{}: 0{line_end}", "", folds.len());
                for (side, whole) in texts.into_array().into_iter().enumerate() {
                    small[side].extend_from_slice(&whole[copied[side]..starts[side] + range.start]);
                    small[side].extend_from_slice(stand_in.as_bytes());
                    copied[side] = starts[side] + range.end;
                }
                folds.push(Fold {
                    text,
                    stand_in,
                    entries,
                });
            }
        }
        for (side, whole) in texts.into_array().into_iter().enumerate() {
            small[side].extend_from_slice(&whole[copied[side]..]);
        }
        let [installed, live, target] = small;
        (live.len() * 2 < texts.live.len()).then_some(Folded {
            texts: Sides {
                installed,
                live,
                target,
            },
            folds,
        })
    }

    /// None unless every stand-in is there, in order, as a line that the merge left alone.
    pub fn unfold(&self, mut small: &[u8]) -> Option<Vec<u8>> {
        let mut whole = Vec::with_capacity(
            small.len() + self.folds.iter().map(|fold| fold.text.len()).sum::<usize>(),
        );
        for fold in &self.folds {
            let at = memmem::find(small, fold.stand_in.as_bytes())
                .filter(|at| *at == 0 || small[at - 1] == b'\n')?;
            whole.extend_from_slice(&small[..at]);
            whole.extend_from_slice(fold.text);
            small = &small[at + fold.stand_in.len()..];
        }
        whole.extend_from_slice(small);
        Some(whole)
    }

    /// Whether a change is the same as it would be in the whole file.
    pub fn is_clear_of(change: &Change) -> bool {
        !change.address().contains(STAND_IN)
            && change
                .values()
                .present()
                .all(|value| !value.to_json().contains(STAND_IN))
    }

    /// Whether `whole` parses to the value of `small` with each run's entries in place of its stand-in.
    pub fn holds(&self, small: &[u8], whole: &[u8], nesting: usize) -> bool {
        let check = || {
            let (small, whole) = (Text::decode(small)?, Text::decode(whole)?);
            let [small, whole] = [&small, &whole]
                .map(|text| Document::parse(Format::Yaml, &text.body, nesting).ok());
            Some(self.matches(small?.data(), whole?.data()))
        };
        check() == Some(true)
    }

    fn matches(&self, small: &Node<'_>, whole: &Node<'_>) -> bool {
        if small.hash == whole.hash || !small.is_map() || !whole.is_map() {
            return small.hash == whole.hash;
        }
        let mut rest = whole.entries();
        let all_match = small.entries().iter().all(|entry| {
            let fold = entry
                .key()
                .strip_prefix(STAND_IN)
                .and_then(|index| self.folds.get(index.parse::<usize>().ok()?));
            let Some(taken) = rest.split_off(..fold.map_or(1, |fold| fold.entries)) else {
                return false;
            };
            match (fold, taken) {
                (Some(_), _) => taken
                    .iter()
                    .all(|entry| entry.occurrence == 0 && stands_alone(&entry.node)),
                (None, [other]) => {
                    (entry.key(), entry.occurrence) == (other.key(), other.occurrence)
                        && self.matches(&entry.node, &other.node)
                }
                (None, _) => false,
            }
        });
        all_match && rest.is_empty()
    }
}

/// Whether a value means the same whatever is around it: it has no anchor and no alias.
fn stands_alone(node: &Node<'_>) -> bool {
    node.props().is_empty()
        && node.kind() != Kind::Alias
        && node.entries().iter().all(|entry| stands_alone(&entry.node))
}

fn shared_length(one: &[u8], other: &[u8]) -> usize {
    let blocks = one
        .chunks_exact(256)
        .zip(other.chunks_exact(256))
        .take_while(|(one, other)| one == other)
        .count()
        * 256;
    blocks
        + one[blocks..]
            .iter()
            .zip(&other[blocks..])
            .take_while(|(one, other)| one == other)
            .count()
}

/// Stretches of whole lines that all three texts have, in order: where each starts on each side, and its length.
fn shared_regions(texts: [&[u8]; 3]) -> Vec<([usize; 3], usize)> {
    let (mut regions, mut at) = (Vec::new(), [0; 3]);
    loop {
        let rests = [0, 1, 2].map(|side| &texts[side][at[side]..]);
        let shared = shared_length(rests[0], rests[1]).min(shared_length(rests[0], rests[2]));
        let length = memchr::memrchr(b'\n', &rests[0][..shared]).map_or(0, |end| end + 1);
        regions.push((at, length));
        let rests = rests.map(|rest| &rest[length..]);
        // Each failure doubles the distance, so a file that differs everywhere is given up after a few tries.
        let skips = std::iter::successors(Some(ANCHOR), |skip| skip.checked_mul(2))
            .take_while(|skip| *skip < rests[0].len());
        let back_in_step = |skip: usize| {
            let feed = skip + memchr::memchr(b'\n', &rests[0][skip..])?;
            let anchor = rests[0].get(feed..feed + ANCHOR)?;
            let [live, target] = [rests[1], rests[2]]
                .map(|rest| memmem::find(&rest[..rest.len().min(feed + WINDOW)], anchor));
            Some([feed, live?, target?])
        };
        let Some(feeds) = skips.into_iter().find_map(back_in_step) else {
            return regions;
        };
        at = [0, 1, 2].map(|side| at[side] + length + feeds[side] + 1);
    }
}

/// Neighbouring entries of one map, going by the look of their lines.
struct Run {
    range: Range<usize>,
    indent: usize,
    entries: usize,
}

/// Each run ends where another key of its map begins, since the last entry of a region may go on past it.
fn runs(region: &[u8]) -> Vec<Run> {
    let mut lines = Vec::new();
    let mut start = 0;
    for end in memchr::memchr_iter(b'\n', region) {
        let indent = region[start..end]
            .iter()
            .take_while(|byte| **byte == b' ')
            .count();
        match region[start + indent] {
            b'#' | b'\n' | b'\r' => {}
            first => lines.push((
                start,
                indent,
                first.is_ascii_alphanumeric() || matches!(first, b'_' | b'"' | b'\''),
            )),
        }
        start = end + 1;
    }
    let (mut runs, mut next) = (Vec::new(), 0);
    while let Some(&(start, indent, is_key)) = lines.get(next) {
        let inside = lines[next..]
            .iter()
            .enumerate()
            .take_while(|(_, (_, own, _))| is_key && *own >= indent);
        let keys = inside.filter(|(_, (_, own, is_key))| *own == indent && *is_key);
        let (entries, (last, _)) = keys.enumerate().last().unwrap_or((0, (0, &lines[next])));
        let range = start..lines[next + last].0;
        runs.extend((range.len() >= SMALLEST_FOLD).then_some(Run {
            range,
            indent,
            entries,
        }));
        next += last + 1;
    }
    runs
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::merge::{Options, merge_bytes};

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
                &Options::default(),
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
        let folded = Folded::of(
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
                && folded.holds(&folded.texts.live, live.as_bytes(), 128)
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
    fn a_change_around_a_run_is_merged_whole() {
        let live = file().replace("size: 1999\n", "size: 0\n");
        for (target, conflicts) in [
            (file().replace("commands:", "renamed:"), 1),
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
    }
}
