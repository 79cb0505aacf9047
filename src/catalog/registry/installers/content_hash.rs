//! The hash by which `npx skills` knows a folder when it has no git tree id for it.

use std::cmp::Ordering;

use crate::merge::derived::sha256;

/// ASCII punctuation in the order of the Unicode collation that JavaScript's `localeCompare` uses.
const PUNCTUATION: &str = " _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$";

/// SHA-256 over the path and the content of each file, in the installer's order.
///
/// Letters outside ASCII are ordered by their code points, so a folder with several such names may
/// get another hash than the installer's. It then matches no release, and the closest is taken.
pub fn content_hash(mut files: Vec<(&str, &[u8])>) -> String {
    files.retain(|(path, _)| !path.split('/').any(|step| step == "node_modules"));
    files.sort_by(|(one, _), (other, _)| collate(one, other));
    let parts = files
        .iter()
        .flat_map(|(path, content)| [path.as_bytes(), content]);
    sha256(&parts.collect::<Vec<_>>().concat())
}

/// Case counts only between paths that are otherwise equal, and then lower case comes first.
fn collate(one: &str, other: &str) -> Ordering {
    let by_letters = one.chars().map(weight).cmp(other.chars().map(weight));
    by_letters.then_with(|| other.cmp(one))
}

fn weight(letter: char) -> (usize, char) {
    let rank = PUNCTUATION.find(letter).unwrap_or(PUNCTUATION.len());
    (rank, letter.to_ascii_lowercase())
}

#[cfg(test)]
mod tests {
    use super::collate;

    #[test]
    fn paths_are_ordered_as_locale_compare_orders_them() {
        let expected = [
            "a_b",
            "a-b",
            "a.md",
            "a/b",
            "a1",
            "ab",
            "aB",
            "LICENSE",
            "scripts/a",
            "SKILL.md",
        ];
        let mut sorted = expected;
        sorted.sort_unstable();
        sorted.sort_by(|one, other| collate(one, other));
        assert_eq!(sorted, expected);
    }
}
