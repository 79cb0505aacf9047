//! Tells which of two values is the higher version of one thing.

use semver::Version;

use crate::document::Node;
use crate::merge::model::Address;
use crate::tree::parse_version;

/// The higher of two values that are the same but for a version at their end, such as `^1.2` or `app:v3`.
pub fn higher<'n, 'a>(
    address: &Address,
    one: &'n Node<'a>,
    other: &'n Node<'a>,
) -> Option<&'n Node<'a>> {
    let key = address.steps.last()?.name.to_lowercase();
    let (one_text, other_text) = (
        VersionedText::parse(one.text()?)?,
        VersionedText::parse(other.text()?)?,
    );
    let are_versions = key.contains("version") || (one_text.is_marked && other_text.is_marked);
    if !are_versions || one_text.prefix != other_text.prefix {
        return None;
    }
    match one_text.version.cmp_precedence(&other_text.version) {
        std::cmp::Ordering::Greater => Some(one),
        std::cmp::Ordering::Less => Some(other),
        std::cmp::Ordering::Equal => None,
    }
}

/// A text that ends in a version.
struct VersionedText<'t> {
    prefix: &'t str,
    version: Version,
    /// Whether its form alone shows that it is a version, and no quantity such as `0.7`.
    is_marked: bool,
}

impl<'t> VersionedText<'t> {
    fn parse(text: &'t str) -> Option<Self> {
        let start = text.rfind(['@', ':', '=', '^', '~']).map_or(0, |at| at + 1);
        let digits = text[start..].strip_prefix('v').unwrap_or(&text[start..]);
        let prefix = &text[..text.len() - digits.len()];
        let version = parse_version(digits)?;
        let numbers = digits.split(['-', '+']).next()?;
        let is_marked = numbers.matches('.').count() == 2
            || prefix.ends_with(['v', '@', '^', '~'])
            || (!prefix.is_empty() && numbers.contains('.'));
        Some(VersionedText {
            prefix,
            version,
            is_marked,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_two_versions_of_one_thing_have_a_higher() {
        for (key, one, other, expected) in [
            ("x", "1.9.0", "1.10.0", Some("1.10.0")),
            ("x", "2.0.0", "2.0.0-rc.1", Some("2.0.0")),
            ("x", "^1.4", "^1.2", Some("^1.4")),
            ("uses", "a/b@v3", "a/b@v4", Some("a/b@v4")),
            ("image", "nginx:1.27", "nginx:1.25", Some("nginx:1.27")),
            ("appVersion", "2", "10", Some("10")),
            ("temperature", "0.2", "0.7", None),
            ("host", "db:5432", "db:5433", None),
            ("host", "10.0.0.1", "10.0.0.2", None),
            ("x", "a@1.0.0", "b@2.0.0", None),
            ("version", "2024-01-01", "2024-02-01", None),
            ("version", "1.0", "1.0.0", None),
        ] {
            let address = format!("a.yaml:{key}").parse().unwrap();
            let [one, other] = [one, other].map(|text| Node::string(text.to_owned()));
            let found = higher(&address, &one, &other);
            assert_eq!(found.and_then(Node::text), expected, "{:?}", one.text());
        }
    }
}
