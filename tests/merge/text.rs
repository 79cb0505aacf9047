//! What a merge never does to text, however the two sides move, split, adopt and repeat it.

use agent_bundles::{Merged, Sides};

use crate::drafts::{Author, Rework};
use crate::twice::{UNVERIFIED, conflicts, merge_twice};

const FILES: [&str; 3] = ["a.md", "a.txt", "a.sh"];

/// Any rework on both sides, of which the target sometimes adopts some.
fn diverged(author: &mut Author) -> Sides<String> {
    let installed = author.draft();
    let live = author.revise(&installed, &Rework::ALL);
    let mut target = author.revise(&installed, &Rework::ALL);
    if author.rng.usize(..3) == 0 {
        author.adopt(&mut target, &live, &installed);
    }
    Sides {
        installed: installed.text(),
        live: live.text(),
        target: target.text(),
    }
}

fn merge(file: &str, texts: &Sides<String>) -> Result<(Merged, String), String> {
    let contents = Sides {
        installed: texts.installed.as_bytes(),
        live: texts.live.as_bytes(),
        target: texts.target.as_bytes(),
    };
    let merged = merge_twice(file, contents)?;
    let text = String::from_utf8(merged.live.clone()).unwrap();
    Ok((merged, text))
}

/// Checks the texts of every seed as each kind of file, and shows the smallest failure.
fn for_all(
    generate: fn(&mut Author) -> Sides<String>,
    check: fn(&str, &Sides<String>) -> Result<(), String>,
) {
    let count = std::env::var("MERGE_CASES")
        .map_or(60, |count| count.parse().expect("MERGE_CASES is a number"));
    let mut failures = Vec::new();
    for seed in 0..count {
        let texts = generate(&mut Author::new(seed));
        for file in FILES {
            if let Err(why) = check(file, &texts) {
                let Sides {
                    installed,
                    live,
                    target,
                } = &texts;
                failures.push(format!(
                    "{file}, seed {seed}\n--- installed\n{installed}--- live\n{live}--- target\n{target}--- {why}"
                ));
            }
        }
    }
    if let Some(smallest) = failures.iter().min_by_key(|failure| failure.len()) {
        panic!("{} merges fail, such as {smallest}", failures.len());
    }
}

fn count(text: &str, wanted: &str) -> usize {
    text.lines().filter(|line| *line == wanted).count()
}

/// Fails if `merged` has lost or doubled a line, or has a line back that the operator deleted.
fn keeps_every_line(texts: &Sides<String>, merged: &str) -> Result<(), String> {
    let lines = texts.live.lines().chain(texts.target.lines());
    for line in lines.filter(|line| !line.is_empty()) {
        let sides = [&texts.installed, &texts.live, &texts.target].map(|text| count(text, line));
        let is_unique = line.contains("Word");
        let fault = match (sides, count(merged, line)) {
            (_, 0) if !sides.contains(&0) => "is lost",
            (_, 2..) if is_unique => "is doubled",
            ([1, 0, _], 1..) if is_unique => "is back",
            _ => continue,
        };
        return Err(format!("{line:?} {fault}, in\n{merged}"));
    }
    Ok(())
}

/// Fails if `merged` lacks a word that `side` has added.
fn keeps_new_words(side: &str, installed: &str, merged: &str) -> Result<(), String> {
    let known = words(installed);
    let kept = words(merged);
    let mut new = words(side).into_iter().filter(|word| !known.contains(word));
    match new.find(|word| !kept.contains(word)) {
        Some(word) => Err(format!("{word} is lost, in\n{merged}")),
        None => Ok(()),
    }
}

fn words(text: &str) -> Vec<&str> {
    text.split(|letter: char| !letter.is_alphanumeric())
        .collect()
}

#[test]
fn no_line_is_lost_doubled_or_brought_back() {
    for_all(diverged, |file, texts| {
        let (merged, text) = merge(file, texts)?;
        keeps_every_line(texts, &text)?;
        keeps_new_words(&texts.live, &texts.installed, &text)?;
        let conflicts = conflicts(&merged);
        if conflicts.is_empty() {
            keeps_new_words(&texts.target, &texts.installed, &text)?;
        }
        if conflicts
            .iter()
            .any(|conflict| conflict.ends_with(UNVERIFIED))
        {
            return Err("the merged text failed its check".to_owned());
        }
        Ok(())
    });
}

/// The target starts from live, and adds to it.
fn adopted(author: &mut Author) -> Sides<String> {
    let additions = [Rework::Add, Rework::Repeat, Rework::AddSection];
    let installed = author.draft();
    let live = author.revise(&installed, &additions);
    let target = author.revise(&live, &additions);
    Sides {
        installed: installed.text(),
        live: live.text(),
        target: target.text(),
    }
}

#[test]
fn a_target_that_holds_all_of_lives_changes_is_the_result() {
    for_all(adopted, |file, texts| {
        let (merged, text) = merge(file, texts)?;
        if text != texts.target || !conflicts(&merged).is_empty() {
            return Err(format!("{:?}, in\n{text}", conflicts(&merged)));
        }
        Ok(())
    });
}

/// Both sides make the same changes, and each makes one of its own far from them.
fn shared(author: &mut Author) -> Sides<String> {
    let installed = author.draft();
    let both = author.revise(&installed, &Rework::ALL).text();
    let installed = installed.text();
    Sides {
        installed: format!("# Top\n\nFirst.\n\n# Middle\n\n{installed}\n# End\n\nLast.\n"),
        live: format!("# Top\n\nOurs.\n\n# Middle\n\n{both}\n# End\n\nLast.\n"),
        target: format!("# Top\n\nFirst.\n\n# Middle\n\n{both}\n# End\n\nTheirs.\n"),
    }
}

#[test]
fn a_change_that_both_sides_made_is_made_once() {
    for_all(shared, |file, texts| {
        let (merged, text) = merge(file, texts)?;
        if text != texts.live.replace("Last.", "Theirs.") || !conflicts(&merged).is_empty() {
            return Err(format!("{:?}, in\n{text}", conflicts(&merged)));
        }
        Ok(())
    });
}
