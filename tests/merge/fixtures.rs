//! Runs each case of `fixtures/merge/` as a test of its own, named by its path.

mod case;
mod twice;

use std::env;
use std::path::Path;
use std::process::ExitCode;

use agent_bundles::Sides;
use libtest_mimic::{Arguments, Failed, Trial};
use similar::TextDiff;
use walkdir::WalkDir;

use crate::case::Case;
use crate::twice::{conflicts, merge_twice};

fn main() -> ExitCode {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/merge");
    let mut trials = Vec::new();
    // Every entry of a topic's folder is a case, so that a misnamed one fails rather than being passed over.
    let cases = WalkDir::new(&root).min_depth(3).max_depth(3);
    for entry in cases.sort_by_file_name() {
        let path = entry.unwrap().into_path();
        let name = path.strip_prefix(&root).unwrap().with_extension("");
        trials.push(Trial::test(name.display().to_string(), move || run(&path)));
    }
    assert!(!trials.is_empty(), "{} holds no case", root.display());
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn run(path: &Path) -> Result<(), Failed> {
    let mut case = Case::read(path)?;
    let contents = Sides {
        installed: case.required("installed")?,
        live: case.required("live")?,
        target: case.required("target")?,
    };
    let merged = merge_twice(&case.file, contents)?;
    let found = conflicts(&merged);

    if env::var_os("UPDATE_FIXTURES").is_some() {
        let listed = found.join("\n") + "\n";
        let conflicts = (!found.is_empty()).then_some(listed.as_bytes());
        let recorded = (merged.installed != contents.target).then_some(merged.installed.as_slice());
        case.store("expected", Some(&merged.live))?;
        case.store("conflicts", conflicts)?;
        case.store("recorded", recorded)?;
    }

    let listed = str::from_utf8(case.optional("conflicts").unwrap_or_default())?;
    let mut listed: Vec<&str> = listed.lines().collect();
    listed.sort_unstable();
    if found != listed {
        return Err(format!("the conflicts are {found:?}, not {listed:?}").into());
    }
    compare("live", case.required("expected")?, &merged.live)?;
    let recorded = case
        .optional("recorded")
        .unwrap_or(case.required("target")?);
    compare("the new installed", recorded, &merged.installed)
}

fn compare(what: &str, expected: &[u8], got: &[u8]) -> Result<(), Failed> {
    if expected == got {
        return Ok(());
    }
    let (expected, got) = (escaped(expected), escaped(got));
    let diff = TextDiff::from_lines(&expected, &got);
    let diff = diff.unified_diff().header("expected", "got").to_string();
    Err(format!("{what} is not as expected:\n{diff}").into())
}

/// A text in which a carriage return, a tab or a BOM can be seen.
fn escaped(bytes: &[u8]) -> String {
    let lines = bytes.split(|byte| *byte == b'\n');
    let lines: Vec<String> = lines.map(|line| line.escape_ascii().to_string()).collect();
    lines.join("\n")
}
