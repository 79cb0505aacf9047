//! Reads versions and ranges as tags, indexes and manifests spell them. The semver crate orders and
//! matches them.

use std::fmt;

use semver::{BuildMetadata, Prerelease, Version, VersionReq};

/// Reads `1.2.3`, and also `v1.2.3`, `1.2` and `v1-rc.1`. Missing parts are zero. A date such as
/// `2024-01-01` is no version.
pub fn parse_version(text: &str) -> Option<Version> {
    let text = text.strip_prefix(['v', 'V']).unwrap_or(text);
    let (numbers, suffix) = text.split_at(text.find(['-', '+']).unwrap_or(text.len()));
    let missing = 2usize.saturating_sub(numbers.matches('.').count());
    if missing == 2 && matches!(suffix.as_bytes(), [b'-', b'0'..=b'9', ..]) {
        return None;
    }
    Version::parse(&format!("{numbers}{}{suffix}", ".0".repeat(missing))).ok()
}

/// Splits a tag into its prefix and version: `pdf--v1.2.0` has the prefix `pdf--v`, and `v1.2.0` has none.
pub fn split_tag(tag: &str) -> Option<(&str, Version)> {
    if let Some(version) = parse_version(tag) {
        return Some(("", version));
    }
    let mut starts = tag.match_indices(|letter: char| letter.is_ascii_digit());
    starts.find_map(|(at, _)| {
        let (prefix, version) = tag.split_at(at);
        // The last part of a date is no version.
        let is_version = prefix.ends_with('v')
            || (prefix.ends_with(['-', '_', '/', '@']) && version.contains('.'));
        Some((prefix, parse_version(version).filter(|_| is_version)?))
    })
}

/// A range such as `^1.2` or `>=1.2,<2`, which prints as it was written. It may have a prefix: `pdf--v^1.2` matches
/// only tags that start with `pdf--v`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VersionRange {
    written: String,
    tag_prefix: String,
    requirement: VersionReq,
}

impl VersionRange {
    /// Reads Cargo's syntax for ranges. The version may start with `v`, as tags do.
    pub fn parse(text: &str) -> Option<VersionRange> {
        let (before, range) = text.split_at(text.find(['^', '~', '<', '>']).unwrap_or_default());
        let (prefix, range) = match before.contains([',', ' ', '=']) {
            true => ("", text),
            false => (before, range),
        };
        let comparators: Vec<String> = range.split(',').map(without_v).collect();
        Some(VersionRange {
            written: text.to_owned(),
            tag_prefix: prefix.to_owned(),
            requirement: VersionReq::parse(&comparators.join(",")).ok()?,
        })
    }

    /// The range of this tag and the later ones with its prefix, as text. A tag with no version is returned as it is.
    pub fn from_tag_on(tag: &str) -> String {
        match split_tag(tag) {
            Some((prefix, version)) => format!(
                "{prefix}>={}",
                Version {
                    build: BuildMetadata::EMPTY,
                    ..version
                }
            ),
            None => tag.to_owned(),
        }
    }

    /// Whether `version` is in the range. A pre-release counts only if the range names one.
    pub fn contains(&self, version: &Version) -> bool {
        self.requirement.matches(version)
    }

    /// The newest of `tags` in the range. A pre-release is taken only if the range names one, or
    /// if nothing else is in it.
    pub fn newest<'t>(&self, tags: impl Iterator<Item = &'t str>) -> Option<&'t str> {
        let mut versions: Vec<(Version, &str)> = tags
            .filter_map(|tag| Some((parse_version(tag.strip_prefix(&self.tag_prefix)?)?, tag)))
            .collect();
        versions.sort();
        let released = versions.iter().rfind(|(version, _)| self.contains(version));
        let upcoming = versions
            .iter()
            .rfind(|(version, _)| self.contains(&release_of(version)));
        released.or(upcoming).map(|(_, tag)| *tag)
    }
}

/// Whether `version` is in a range of npm's syntax, in which a space means "and" and a bare version only itself.
pub fn npm_range_contains(range: &str, version: &str) -> bool {
    let contains = |alternative: &str| {
        let alternative = match alternative.split_once(" - ") {
            Some((low, high)) => format!(">={} <={}", low.trim(), high.trim()),
            None => alternative.to_owned(),
        };
        let mut comparators = String::new();
        for word in alternative.split_whitespace() {
            let follows_operator = comparators.ends_with(['^', '~', '<', '>', '=']);
            if !follows_operator && !comparators.is_empty() {
                comparators.push(',');
            }
            if !follows_operator && word.starts_with(|it: char| it.is_ascii_digit() || it == 'v') {
                comparators.push('=');
            }
            comparators.push_str(word);
        }
        let range = VersionRange::parse(if comparators.is_empty() {
            "*"
        } else {
            &comparators
        });
        range
            .zip(parse_version(version))
            .is_some_and(|(range, version)| range.contains(&version))
    };
    range.split("||").any(contains)
}

impl fmt::Display for VersionRange {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.written)
    }
}

fn without_v(comparator: &str) -> String {
    let version = comparator.trim_start_matches([' ', '^', '~', '<', '>', '=']);
    let operator = &comparator[..comparator.len() - version.len()];
    format!("{operator}{}", version.strip_prefix('v').unwrap_or(version))
}

/// The release that a pre-release leads up to.
fn release_of(version: &Version) -> Version {
    Version {
        pre: Prerelease::EMPTY,
        ..version.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::{VersionRange, parse_version};

    #[test]
    fn a_short_version_is_padded_and_a_date_is_none() {
        for (text, expected) in [
            ("V1.2", Some("1.2.0")),
            ("v1-rc.1", Some("1.0.0-rc.1")),
            ("1.2-3", Some("1.2.0-3")),
            ("2024-01-01", None),
            ("10.0.0.1", None),
        ] {
            let parsed = parse_version(text).map(|version| version.to_string());
            assert_eq!(parsed.as_deref(), expected);
        }
    }

    #[test]
    fn a_tag_leads_on_to_those_that_are_named_like_it() {
        for (tag, reference) in [
            ("v1.2", ">=1.2.0"),
            ("s3-tools--v1.0.0", "s3-tools--v>=1.0.0"),
            ("release-2.1", "release->=2.1.0"),
            ("2026-01-15", "2026-01-15"),
            ("stable", "stable"),
        ] {
            assert_eq!(VersionRange::from_tag_on(tag), reference);
        }
    }

    #[test]
    fn a_range_takes_its_newest_release_and_a_pre_release_only_for_want_of_one() {
        let tags = "v1.2.0 1.9 v1.10.0 v1.11.0-rc.2 v1.11.0-rc.10 v2.0.0 v3.0.0-beta nightly pdf--v1.0.0 pdf--v1.1.0 doc--v1.2.0";
        for (range, expected) in [
            ("^1.2", Some("v1.10.0")),
            ("^v1.2", Some("v1.10.0")),
            ("~1.9", Some("1.9")),
            (">=1.2, <1.10", Some("1.9")),
            ("*", Some("v2.0.0")),
            ("^1.11.0-rc.1", Some("v1.11.0-rc.10")),
            ("^3", Some("v3.0.0-beta")),
            ("^4", None),
            ("pdf--v^1.0", Some("pdf--v1.1.0")),
        ] {
            let newest = VersionRange::parse(range).unwrap().newest(tags.split(' '));
            assert_eq!(newest, expected, "{range}");
        }
    }

    #[test]
    fn a_range_of_npm_is_read_as_npm_reads_it() {
        for (range, inside, outside) in [
            ("1.2.3", "1.2.3", "1.2.4"),
            ("1.x", "1.9.0", "2.0.0"),
            (">= 1.2 <2", "1.5.0", "2.0.0"),
            ("1.0.0 - 1.4", "1.4.9", "1.5.0"),
            ("~1.0.0 || ^3", "3.1.0", "1.1.0"),
            ("", "4.0.0", "4.0.0-beta"),
        ] {
            assert!(super::npm_range_contains(range, inside), "{range}");
            assert!(!super::npm_range_contains(range, outside), "{range}");
        }
    }
}
