//! Promises that hold for every generated document. `MERGE_CASES=20000` runs more seeds of each format.

use agent_bundles::{Class, Merged, Sides};
use serde::Deserialize;
use serde_json::Value;

use crate::forms::Form;
use crate::model::{Authors, Edits, Format, Model, OPERATORS_MARK};
use crate::twice::{UNVERIFIED, conflicts, merge_twice};

struct Case {
    model: Model,
    texts: Sides<String>,
}

impl Case {
    /// Merges with other bytes for live. No generated file may need the whole-file fall-back.
    fn merge_with(&self, live: &[u8], target: &str) -> Result<Merged, String> {
        let contents = Sides {
            installed: self.texts.installed.as_bytes(),
            live,
            target: target.as_bytes(),
        };
        let merged = merge_twice(self.model.name(), contents)?;
        let fell_back = conflicts(&merged)
            .iter()
            .any(|conflict| conflict.ends_with(UNVERIFIED));
        if fell_back {
            Err("the merged text failed its check".to_owned())
        } else {
            Ok(merged)
        }
    }

    fn merge(&self) -> Result<Merged, String> {
        self.merge_with(self.texts.live.as_bytes(), &self.texts.target)
    }

    /// What a parser that the merge does not go through makes of a text.
    fn load(&self, text: &str) -> Result<Value, String> {
        let yaml = |text| -> Result<Value, String> {
            let documents = serde_yaml::Deserializer::from_str(text);
            documents
                .map(|document| Value::deserialize(document).map_err(|error| error.to_string()))
                .collect()
        };
        let loaded = match self.model.format {
            Format::Json => {
                serde_json::from_str(&strict_json(text)).map_err(|error| error.to_string())
            }
            Format::Yaml => yaml(text),
            Format::Toml => toml::from_str(text).map_err(|error| error.to_string()),
            Format::Markdown => {
                let (front, body) = text
                    .split_once("\n---\n")
                    .ok_or("the front matter is not closed")?;
                yaml(&format!("{front}\n")).map(|front| Value::from(vec![front, body.into()]))
            }
        };
        loaded.map_err(|error| format!("{error}, in\n{text}"))
    }

    fn keeps_the_operators_comments(&self, merged: &str) -> Result<(), String> {
        let mut comments = self
            .texts
            .live
            .split_whitespace()
            .filter(|word| word.starts_with(OPERATORS_MARK));
        match comments.find(|comment| merged.matches(comment).count() != 1) {
            Some(comment) => Err(format!("{comment} is not there exactly once, in\n{merged}")),
            None => Ok(()),
        }
    }
}

/// Takes out comments and trailing commas, which no generated string looks like.
fn strict_json(text: &str) -> String {
    let lines = text
        .lines()
        .map(|line| line.split("// ").next().unwrap_or_default().trim());
    lines
        .collect::<String>()
        .replace(",]", "]")
        .replace(",}", "}")
}

fn text(merged: &Merged) -> &str {
    std::str::from_utf8(&merged.live).unwrap()
}

fn same<T: PartialEq + std::fmt::Display>(merged: T, expected: T) -> Result<(), String> {
    if merged == expected {
        Ok(())
    } else {
        Err(format!("--- merged\n{merged}\n--- expected\n{expected}"))
    }
}

/// Checks every seed of every format, and shows the smallest failure of each format.
fn for_all(edits: Edits, check: impl Fn(&Case) -> Result<(), String>) {
    let count = std::env::var("MERGE_CASES")
        .map_or(100, |count| count.parse().expect("MERGE_CASES is a number"));
    let mut report = String::new();
    for format in [Format::Json, Format::Yaml, Format::Toml, Format::Markdown] {
        let failure = |seed| {
            let model = Model::generate(seed, format, edits);
            let [installed, live, target] =
                [Authors::NEITHER, Authors::LIVE, Authors::TARGET].map(|shown| model.render(shown));
            let case = Case {
                model,
                texts: Sides {
                    installed,
                    live,
                    target,
                },
            };
            let (
                why,
                Sides {
                    installed,
                    live,
                    target,
                },
            ) = (check(&case).err()?, &case.texts);
            Some(format!(
                "seed {seed}\n--- installed\n{installed}--- live\n{live}--- target\n{target}{why}\n"
            ))
        };
        let failures: Vec<String> = (0..count).filter_map(failure).collect();
        if let Some(smallest) = failures.iter().min_by_key(|failure| failure.len()) {
            report += &format!(
                "\n=== {format:?}: {} of {count} fail, such as {smallest}",
                failures.len()
            );
        }
    }
    assert!(report.is_empty(), "{report}");
}

#[test]
fn untouched_live_becomes_the_target() {
    for_all(Edits::Clashing, |case| {
        let merged = case.merge_with(case.texts.installed.as_bytes(), &case.texts.target)?;
        same(
            merged
                .changes
                .iter()
                .all(|change| change.class() == Class::CleanApply),
            true,
        )?;
        same(text(&merged), &case.texts.target)
    });
}

#[test]
fn unchanged_target_leaves_live_alone() {
    for_all(Edits::Clashing, |case| {
        let merged = case.merge_with(case.texts.live.as_bytes(), &case.texts.installed)?;
        same(
            merged
                .changes
                .iter()
                .all(|change| change.class() == Class::PreserveLocal),
            true,
        )?;
        same(text(&merged), &case.texts.live)
    });
}

#[test]
fn edits_to_different_fields_both_survive_to_the_byte() {
    for_all(Edits::Apart, |case| {
        let merged = case.merge()?;
        same(conflicts(&merged).join(" "), String::new())?;
        same(merged.installed == case.texts.target.as_bytes(), true)?;
        same(text(&merged), &case.model.render(Authors::BOTH))
    });
}

#[test]
fn restyling_loses_no_value_and_no_comment_of_the_operators() {
    for_all(Edits::Restyled, |case| {
        let merged = case.merge()?;
        same(conflicts(&merged).join(" "), String::new())?;
        same(
            case.load(text(&merged))?,
            case.load(&case.model.render(Authors::BOTH))?,
        )?;
        case.keeps_the_operators_comments(text(&merged))
    });
}

#[test]
fn clashing_edits_leave_files_that_load_and_conflicts_that_stay() {
    for_all(Edits::Clashing, |case| {
        let merged = case.merge()?;
        case.load(text(&merged))?;
        case.load(std::str::from_utf8(&merged.installed).unwrap())?;
        case.keeps_the_operators_comments(text(&merged))
    });
}

#[test]
fn every_saved_form_gives_the_same_changes_and_is_kept() {
    for_all(Edits::Clashing, |case| {
        let clean = case.merge()?;
        let listed = |merged: &Merged| serde_json::to_string(&merged.changes).unwrap();
        Form::ALL.into_iter().try_for_each(|form| {
            let merged = case.merge_with(&form.save(&case.texts.live), &case.texts.target)?;
            same(listed(&merged), listed(&clean))?;
            if merged.live == form.save(text(&clean)) {
                Ok(())
            } else {
                Err(format!("{form:?} was not kept"))
            }
        })
    });
}
