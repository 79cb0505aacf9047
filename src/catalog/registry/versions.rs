//! Chooses among the versions of an index's entry, which need not be semantic ones.

use semver::Prerelease;

use crate::tree::{VersionRange, parse_version};

/// Orders versions. Every release comes after every pre-release, so that the greatest is the one to take.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct VersionRank {
    is_release: bool,
    numbers: Vec<u64>,
    pre_release: Prerelease,
}

/// The index of the version that is `wanted`, exactly or as a range; with none, of the newest.
pub fn choose(known: &[Option<&str>], wanted: Option<&str>) -> Option<usize> {
    let mut candidates: Vec<usize> = (0..known.len()).collect();
    if let Some(wanted) = wanted {
        if let Some(exact) = known.iter().position(|version| *version == Some(wanted)) {
            return Some(exact);
        }
        // To the semver crate a bare `1.2` is a range too, but here it asks for that very version.
        if !wanted.starts_with(['^', '~', '<', '>', '=', '*']) {
            return None;
        }
        let range = VersionRange::parse(wanted)?;
        candidates.retain(|index| {
            let version = known[*index].and_then(parse_version);
            version.is_some_and(|version| range.contains(&version))
        });
    }
    let candidates = candidates.into_iter();
    candidates.max_by_key(|index| known[*index].map(VersionRank::of))
}

impl VersionRank {
    fn of(version: &str) -> VersionRank {
        let Some(version) = parse_version(version) else {
            return VersionRank::of_free_form(version);
        };
        VersionRank {
            is_release: version.pre.is_empty(),
            numbers: vec![version.major, version.minor, version.patch],
            pre_release: version.pre,
        }
    }

    /// Reads such versions as `2025.0.2.419` and `1.0rc2`: numbers, and a suffix from the first letter on.
    fn of_free_form(version: &str) -> VersionRank {
        let version = version.trim_start_matches(|letter: char| !letter.is_ascii_digit());
        let version = version.split('+').next().unwrap_or(version);
        let suffix_start = version.find(char::is_alphabetic).unwrap_or(version.len());
        let (release, suffix) = version.split_at(suffix_start);
        let word = suffix
            .split(|letter: char| !letter.is_ascii_alphabetic())
            .next();
        let mut identifiers = Vec::from_iter(word.map(str::to_owned));
        identifiers.extend(numbers(suffix).iter().map(u64::to_string));
        VersionRank {
            is_release: suffix.is_empty(),
            numbers: numbers(release),
            pre_release: Prerelease::new(&identifiers.join(".")).unwrap_or_default(),
        }
    }
}

fn numbers(text: &str) -> Vec<u64> {
    let parts = text.split(|letter: char| !letter.is_ascii_digit());
    parts.filter_map(|part| part.parse().ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::choose;

    #[test]
    fn the_newest_release_is_taken_and_a_pre_release_only_when_there_is_none() {
        for (taken, other) in [
            ("1.10.0", "1.9.0"),
            ("1.0.0", "2.0.0-rc.1"),
            ("1.0.0", "1.0.0-1"),
            ("1.0.0", "1.0.0rc1"),
            ("1.0rc10", "1.0rc9"),
            ("1.0.0-rc.1", "1.0.0-beta.2"),
            ("1.0.0-beta", "1.0.0-alpha.1"),
            ("1.0.0+linux-gnu", "1.0.0-rc.1"),
            ("2025.0.2.419", "2025.0.2.42"),
            ("2025-10-01", "2025-09-30"),
            ("v2", "1.5.0"),
        ] {
            assert_eq!(
                choose(&[Some(taken), Some(other)], None),
                Some(0),
                "{taken}"
            );
            assert_eq!(
                choose(&[Some(other), Some(taken)], None),
                Some(1),
                "{taken}"
            );
        }
    }

    #[test]
    fn a_version_is_asked_for_exactly_or_by_a_range() {
        let known = ["1.2.0", "1.4.0", "1.5.0-rc.1", "2.0.0"].map(Some);
        assert_eq!(choose(&known, Some("1.5.0-rc.1")), Some(2));
        assert_eq!(choose(&known, Some("^1.2")), Some(1));
        assert_eq!(choose(&known, Some("1.2")), None);
        assert_eq!(
            choose(&["v1.2", "1.3", "2"].map(Some), Some("^v1")),
            Some(1)
        );
    }
}
