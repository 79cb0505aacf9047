//! Repeats, in the target's text, the replacement of a path or name that the operator made everywhere.

use crate::document::lines;
use crate::tree::Sides;

/// The target's passage with live's replacements, if those are all that live did to it and `live_file` has none of the
/// old names left.
pub fn repeated(texts: Sides<&str>, live_file: &str) -> Option<String> {
    let (old, new) = (tokens(texts.installed), tokens(texts.live));
    let (mut installed, mut target) = (texts.installed.to_owned(), texts.target.to_owned());
    let mut done = Vec::new();
    for hunk in lines::hunks(&old, &new) {
        let (&[from], &[to]) = (&old[hunk.old], &new[hunk.new]) else {
            return None;
        };
        let (from, to) = without_shared_end(from, to);
        if done.contains(&from) {
            continue;
        }
        if live_file.replace(to, "").contains(from) {
            return None;
        }
        (installed, target) = (replaced(&installed, from, to), replaced(&target, from, to));
        done.push(from);
    }
    (installed == texts.live && target != texts.target).then_some(target)
}

fn is_in_name(letter: char) -> bool {
    letter.is_alphanumeric() || "_-./:@~".contains(letter)
}

/// The names in a text, and each character between them.
fn tokens(text: &str) -> Vec<&str> {
    let pieces = text.split_inclusive(|letter| !is_in_name(letter));
    let pairs =
        pieces.map(|piece| piece.split_at(piece.trim_end_matches(|it| !is_in_name(it)).len()));
    pairs
        .flat_map(<[&str; 2]>::from)
        .filter(|it| !it.is_empty())
        .collect()
}

/// Two names without the full stop and the last parts of a path that they share, so that a folder is what is replaced.
fn without_shared_end<'t>(from: &'t str, to: &'t str) -> (&'t str, &'t str) {
    let (mut from, mut to) = (
        from.trim_end_matches(['.', ':']),
        to.trim_end_matches(['.', ':']),
    );
    while let Some((old, new)) = from.rsplit_once('/').zip(to.rsplit_once('/'))
        && old.1 == new.1
    {
        (from, to) = (old.0, new.0);
    }
    (from, to)
}

/// Replaces a name wherever it is not part of a longer word.
fn replaced(text: &str, from: &str, to: &str) -> String {
    let (mut out, mut copied) = (String::new(), 0);
    for (at, _) in text.match_indices(from) {
        let end = at + from.len();
        if !text[..at].ends_with(char::is_alphanumeric)
            && !text[end..].starts_with(char::is_alphanumeric)
        {
            out += &text[copied..at];
            out += to;
            copied = end;
        }
    }
    out + &text[copied..]
}
