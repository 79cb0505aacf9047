//! The checks that every merge in these tests goes through.

use agent_bundles::{Class, Merged, Sides, merge_file};

/// Merges, and checks that a second merge writes nothing and has the same conflicts.
pub fn merge_twice(name: &str, contents: Sides<&[u8]>) -> Result<Merged, String> {
    let first = merge_file(name, contents).map_err(|error| error.to_string())?;
    let again = Sides {
        installed: first.installed.as_slice(),
        live: &first.live,
        ..contents
    };
    let second = merge_file(name, again).map_err(|error| error.to_string())?;
    let (before, after) = (conflicts(&first), conflicts(&second));
    if second.live != first.live {
        let [first, second] =
            [&first.live, &second.live].map(|bytes| String::from_utf8_lossy(bytes));
        Err(format!("a second merge turned\n{first}\ninto\n{second}"))
    } else if before != after {
        Err(format!(
            "the conflicts {before:?} became {after:?} in a second merge"
        ))
    } else {
        Ok(first)
    }
}

/// The addresses in conflict, sorted. The whole-file fall-back is marked, so that it never passes for another conflict.
pub fn conflicts(merged: &Merged) -> Vec<String> {
    let conflicts = merged
        .changes
        .iter()
        .filter(|change| change.class() == Class::Conflict);
    let mut addresses: Vec<String> = conflicts
        .map(|change| {
            let is_unverified = serde_json::to_value(change).unwrap()["reason"] == "unverified";
            change.address() + if is_unverified { UNVERIFIED } else { "" }
        })
        .collect();
    addresses.sort();
    addresses
}

pub const UNVERIFIED: &str = " (unverified)";
