//! `resolve --edit`. Markers go in a temporary copy only, and what comes back must parse before it is written.

use similar::DiffOp;

use super::prompts;
use super::style::{Severity, say};
use crate::document::{FinalNewline, Format, Text, lines};
use crate::error::{Error, IoContext, Result};
use crate::merge::{Address, Change, Verdict, edit};
use crate::operations::Outcome;
use crate::operations::resolve::{self, Resolution, Seen};
use crate::plan::Context;
use crate::plan::conflicts::OpenConflicts;

const MARKERS: [&str; 3] = ["<<<<<<< live\n", "=======\n", ">>>>>>> target\n"];

pub fn resolve(
    context: &Context<'_>,
    open: &OpenConflicts,
    addresses: &[Address],
) -> Result<Outcome> {
    let conflicts: Vec<&Change> = open
        .conflicts
        .iter()
        .filter(|change| addresses.contains(&change.address))
        .collect();
    let mut resolution = Resolution {
        seen: Seen::JustNow,
        ..Resolution::default()
    };
    for in_file in conflicts.chunk_by(|one, other| one.address.file == other.address.file) {
        let file = &in_file[0].address.file;
        let [live, taken] =
            resolve::variants(context, open, file, in_file)?.map(Option::unwrap_or_default);
        let (Some(live), Some(taken)) = (Text::decode(&live), Text::decode(&taken)) else {
            return Err(
                Error::new(format!("{file} is not text, so it cannot be edited"))
                    .with_hint("use --keep-local or --take-target"),
            );
        };
        let body = edited(
            file,
            [&live.body, &taken.body],
            open.comparison.options.limits.nesting,
        )?;
        resolution
            .edited
            .insert(file.clone(), live.encode(&body, FinalNewline::AsBefore));
        resolution.verdicts.extend(
            in_file
                .iter()
                .map(|change| (change.address.clone(), Verdict::KeepLocal)),
        );
    }
    resolve::resolve(context, open, resolution)
}

fn with_markers(live: &str, target: &str) -> String {
    let (live, target) = (lines::split(live), lines::split(target));
    let ops = lines::diff(&live, &target);
    let is_equal = |op: &DiffOp| matches!(op, DiffOp::Equal { .. });
    let run = |run: &[DiffOp]| {
        let ours: String = run
            .iter()
            .flat_map(|op| &live[op.old_range()])
            .copied()
            .collect();
        let theirs: String = run
            .iter()
            .flat_map(|op| &target[op.new_range()])
            .copied()
            .collect();
        if is_equal(&run[0]) {
            ours
        } else {
            [MARKERS[0], &ours, MARKERS[1], &theirs, MARKERS[2]].concat()
        }
    };
    ops.chunk_by(|one, other| is_equal(one) == is_equal(other))
        .map(run)
        .collect()
}

/// Runs the editor until the text is fit to be written, or the person gives up.
fn edited(file: &str, sides: [&str; 2], nesting: usize) -> Result<String> {
    let text = &with_markers(sides[0], sides[1]);
    let editor = ["VISUAL", "EDITOR"]
        .into_iter()
        .find_map(|name| std::env::var(name).ok().filter(|editor| !editor.is_empty()));
    let editor = editor.or_else(|| prompts::is_interactive().then(|| "vi".to_owned()));
    let editor = editor.ok_or_else(|| {
        Error::new("there is no terminal and no editor")
            .with_hint("set EDITOR, or use --keep-local, --take-target or --value")
    })?;
    let folder =
        crate::platform::private_temporary_folder().at("write in", &std::env::temp_dir())?;
    let path = folder.path().join(file.rsplit('/').next().unwrap_or(file));
    std::fs::write(&path, text).at("write", &path)?;
    loop {
        let status = crate::platform::shell_command(&editor, &path)
            .status()
            .at("run", editor.as_ref())?;
        if !status.success() {
            return Err(Error::new(format!(
                "the editor ended with {status}; nothing was changed"
            ))
            .with_hint("check $VISUAL and $EDITOR"));
        }
        let bytes = std::fs::read(&path).at("read", &path)?;
        let error = match checked(file, &bytes, sides, nesting) {
            Ok(body) => return Ok(body),
            Err(error) => error,
        };
        if prompts::is_interactive() {
            say(Severity::Error, &error.to_string());
            if prompts::confirm("Edit it again?") {
                continue;
            }
        }
        let kept = (bytes != text.as_bytes())
            .then(|| folder.keep())
            .map(|_| format!("your text is kept in {}", path.display()));
        return Err(error
            .leaving("nothing was changed")
            .with_hint(kept.unwrap_or_else(|| {
                "keep one side of each pair of markers, and remove the markers".to_owned()
            })));
    }
}

fn checked(file: &str, bytes: &[u8], sides: [&str; 2], nesting: usize) -> Result<String> {
    let body = Text::decode(bytes)
        .ok_or_else(|| Error::new(format!("the edited {file} is not text")))?
        .body;
    if let Some(line) = body
        .lines()
        .position(|line| line.starts_with("<<<<<<<") || line.starts_with(">>>>>>>"))
    {
        return Err(Error::new(format!(
            "the edited {file} still has a conflict marker on line {}",
            line + 1
        )));
    }
    if body.trim().is_empty() {
        return Err(Error::new(format!("the edited {file} is empty")));
    }
    if Format::of(file).is_some() {
        let repeated = |bytes: &[u8]| {
            edit::with_document(file, bytes, nesting, |_, document| {
                Ok(document
                    .data()
                    .repeated_keys()
                    .iter()
                    .map(|entry| entry.key().to_string())
                    .collect::<Vec<_>>())
            })
        };
        // Removing the markers alone keeps both sides of a key.
        let known = sides
            .map(|side| repeated(side.as_bytes()).unwrap_or_default())
            .concat();
        if let Some(key) = repeated(bytes)?
            .into_iter()
            .find(|key| !known.contains(key))
        {
            return Err(Error::new(format!(
                "the edited {file} has the key `{key}` twice"
            )));
        }
    }
    Ok(body.into_owned())
}
