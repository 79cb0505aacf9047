//! What a merge never does to text, however the two sides move, split, adopt and repeat it.

use std::fs;

use agent_bundles::{Change, Choice, Class, Home, Merged, Report, Sides};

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

type Check = fn(&str, &Sides<String>) -> Result<(), String>;

/// Checks the texts of every seed as each of `files`, and shows the smallest failure.
fn for_all(files: &[&str], generate: fn(&mut Author) -> Sides<String>, check: Check) {
    let count = std::env::var("MERGE_CASES")
        .map_or(100, |count| count.parse().expect("MERGE_CASES is a number"));
    let mut failures = Vec::new();
    for seed in 0..count {
        let texts = generate(&mut Author::new(seed));
        for file in files {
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

/// Fails if `merged` has lost or doubled a line.
fn keeps_every_line(texts: &Sides<String>, merged: &str) -> Result<(), String> {
    let lines = texts.live.lines().chain(texts.target.lines());
    for line in lines.filter(|line| !line.is_empty()) {
        let sides = [&texts.installed, &texts.live, &texts.target].map(|text| count(text, line));
        let is_unique = line.contains("Word");
        let fault = match (sides, count(merged, line)) {
            (_, 0) if !sides.contains(&0) => "is lost",
            (_, 2..) if is_unique => "is doubled",
            _ => continue,
        };
        return Err(format!("{line:?} {fault}, in\n{merged}"));
    }
    Ok(())
}

/// Fails if `merged` has a line that the operator deleted.
fn keeps_deletions(texts: &Sides<String>, merged: &str) -> Result<(), String> {
    let mut unique = texts.installed.lines().filter(|line| line.contains("Word"));
    match unique.find(|line| count(&texts.live, line) == 0 && count(merged, line) > 0) {
        Some(line) => Err(format!("{line:?} is back, in\n{merged}")),
        None => Ok(()),
    }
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
    for_all(&FILES, diverged, |file, texts| {
        let (merged, text) = merge(file, texts)?;
        keeps_every_line(texts, &text)?;
        keeps_deletions(texts, &text)?;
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

/// Upgrades an edited skill, and settles its conflicts one by one, with each choice in turn. Returns the file after
/// each step. Fails if an upgrade after a step writes anything.
fn upgrade_and_resolve(
    file: &str,
    texts: &Sides<String>,
) -> Result<Vec<String>, Box<dyn std::error::Error>> {
    let root = tempfile::tempdir()?;
    let bundle = root.path().join("notes");
    fs::create_dir(&bundle)?;
    fs::write(
        bundle.join("SKILL.md"),
        "---\nname: notes\ndescription: Takes notes.\n---\n",
    )?;
    fs::write(bundle.join(file), &texts.installed)?;
    let home = Home::at(root.path().join("home"))?;
    let live = home.install(&bundle.to_string_lossy())?.path().join(file);
    fs::write(&live, &texts.live)?;
    fs::write(bundle.join(file), &texts.target)?;

    let mut open = open_conflicts(&home.apply(&home.plan("notes")?)?);
    let mut steps = vec![fs::read_to_string(&live)?];
    let choices = [Choice::TakeTarget, Choice::KeepLocal].into_iter().cycle();
    for choice in choices.skip(texts.live.len() % 2).take(open.len()) {
        // A conflict on the file holds those of its sections, so it is taken last.
        let Some(address) = open.into_iter().max() else {
            return Ok(steps);
        };
        home.resolve("notes", &address, choice)?;
        let resolved = fs::read_to_string(&live)?;
        open = open_conflicts(&home.apply(&home.plan("notes")?)?);
        let upgraded = fs::read_to_string(&live)?;
        if upgraded != resolved {
            return Err(format!("an upgrade turned\n{resolved}into\n{upgraded}").into());
        }
        steps.push(resolved);
    }
    if !open.is_empty() {
        return Err(format!("{open:?} are still open").into());
    }
    Ok(steps)
}

fn open_conflicts(report: &Report) -> Vec<String> {
    let changes = report.changes().iter();
    let conflicts = changes.filter(|change| change.class() == Class::Conflict);
    conflicts.map(Change::address).collect()
}

#[test]
fn no_verdict_loses_or_doubles_a_line_or_leaves_work_for_the_next_upgrade() {
    for_all(&["a.md"], diverged, |file, texts| {
        if conflicts(&merge(file, texts)?.0).is_empty() {
            return Ok(());
        }
        let steps = upgrade_and_resolve(file, texts).map_err(|error| error.to_string())?;
        steps
            .iter()
            .try_for_each(|text| keeps_every_line(texts, text))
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
    for_all(&FILES, adopted, |file, texts| {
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
    for_all(&FILES, shared, |file, texts| {
        let (merged, text) = merge(file, texts)?;
        if text != texts.live.replace("Last.", "Theirs.") || !conflicts(&merged).is_empty() {
            return Err(format!("{:?}, in\n{text}", conflicts(&merged)));
        }
        Ok(())
    });
}

/// Each side wraps a paragraph in its own way, and adds a word to a sentence of its own.
fn rewrapped(author: &mut Author) -> Sides<String> {
    let installed = author.paragraph();
    let mut sentences: Vec<usize> = (0..installed.len()).collect();
    author.rng.shuffle(&mut sentences);
    let (mut live, mut target) = (installed.clone(), installed.clone());
    live[sentences[0]] = installed[sentences[0]].replacen(' ', " ours ", 1);
    target[sentences[1]] = installed[sentences[1]].replacen(' ', " theirs ", 1);
    Sides {
        installed: author.wrap(&installed),
        live: author.wrap(&live),
        target: author.wrap(&target),
    }
}

#[test]
fn changes_to_different_sentences_merge_however_they_are_wrapped() {
    for_all(&["a.md", "a.txt"], rewrapped, |file, texts| {
        let (_, text) = merge(file, texts)?;
        let words: Vec<&str> = text.split_whitespace().collect();
        for (side, other_word) in [(&texts.live, "theirs"), (&texts.target, "ours")] {
            let rest = words.iter().filter(|word| **word != other_word);
            if !rest.copied().eq(side.split_whitespace()) {
                return Err(format!("the words differ, in\n{text}"));
            }
        }
        Ok(())
    });
}
