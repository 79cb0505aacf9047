//! Runs each directory of `fixtures/merge/`, whose README says what one holds.

use std::fs;
use std::path::Path;

use agent_bundles::Sides;

use crate::{conflicts, merge_twice};

fn run(case: &Path) -> Result<(), String> {
    let mut files = fs::read_dir(case).unwrap().map(|file| file.unwrap().path());
    let live = files
        .find(|file| file.file_stem().is_some_and(|stem| stem == "live"))
        .ok_or("it has no live file")?;
    let extension = live
        .extension()
        .ok_or("live has no extension")?
        .to_string_lossy();
    let read = |stem| {
        fs::read(case.join(format!("{stem}.{extension}")))
            .map_err(|error| format!("{stem}: {error}"))
    };
    let (installed, live, target, expected) = (
        read("installed")?,
        read("live")?,
        read("target")?,
        read("expected")?,
    );

    let merged = merge_twice(
        &format!("a.{extension}"),
        Sides {
            installed: &installed,
            live: &live,
            target: &target,
        },
    )?;
    let listed = fs::read_to_string(case.join("conflicts")).unwrap_or_default();
    let mut listed: Vec<&str> = listed.lines().collect();
    listed.sort_unstable();
    if conflicts(&merged) != listed {
        return Err(format!(
            "the conflicts are {:?}, not {listed:?}",
            conflicts(&merged)
        ));
    }
    if merged.live != expected {
        let [expected, merged] =
            [&expected, &merged.live].map(|bytes| String::from_utf8_lossy(bytes));
        return Err(format!("expected {expected:?}\n but got {merged:?}"));
    }
    Ok(())
}

#[test]
fn every_fixture_merges_to_its_expected_bytes() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/merge");
    let mut cases: Vec<_> = fs::read_dir(root)
        .unwrap()
        .map(|case| case.unwrap().path())
        .collect();
    cases.retain(|case| case.is_dir());
    cases.sort();
    assert!(!cases.is_empty());
    let failure = |case: &Path| {
        run(case)
            .err()
            .map(|why| format!("{}:\n{why}\n", case.file_name().unwrap().display()))
    };
    let failures: Vec<String> = cases.iter().filter_map(|case| failure(case)).collect();
    assert!(
        failures.is_empty(),
        "{} of {} fixtures fail\n\n{}",
        failures.len(),
        cases.len(),
        failures.join("\n")
    );
}
