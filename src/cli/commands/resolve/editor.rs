//! `resolve --edit`. Markers go in a temporary copy only, and what comes back must parse before it is written.

use std::path::Path;

use super::markers::ConflictSides;
use crate::catalog::Session;
use crate::cli::terminal::{MessageKind, prompts, say};
use crate::document::{DecodedText, FinalNewline};
use crate::error::{Error, IoContext, Result};
use crate::merge::{Address, Change, UserVerdict};
use crate::operations::Outcome;
use crate::operations::edit::resolve::{self, Resolution, ReviewTime};
use crate::plan::conflicts::OpenConflicts;
use crate::platform;

/// Opens each file that has one of these conflicts in the editor, and writes what comes back.
pub fn resolve(
    session: &Session<'_>,
    open: &OpenConflicts,
    addresses: &[Address],
) -> Result<Outcome> {
    let conflicts: Vec<&Change> = open
        .conflicts
        .iter()
        .filter(|change| addresses.contains(&change.address))
        .collect();
    let mut resolution = Resolution {
        seen: ReviewTime::JustNow,
        ..Resolution::default()
    };
    for in_file in conflicts.chunk_by(|one, other| one.address.file == other.address.file) {
        let file = &in_file[0].address.file;
        let [live, taken] =
            resolve::variants(session, open, file, in_file)?.map(Option::unwrap_or_default);
        let (Some(live), Some(taken)) = (DecodedText::decode(&live), DecodedText::decode(&taken))
        else {
            return Err(
                Error::new(format!("{file} is not text, so it cannot be edited"))
                    .with_hint("use --keep-local or --take-target"),
            );
        };
        // A model's answer is a better start than markers.
        let mut suggested = None;
        if in_file.iter().all(|change| change.suggested_by.is_some()) {
            let verdicts = in_file
                .iter()
                .map(|it| (it.address.clone(), UserVerdict::Suggested));
            suggested = resolve::file_after(session, open, &verdicts.collect(), file)?;
        }
        let suggested = suggested.as_deref().and_then(DecodedText::decode);
        let body = edited(
            session,
            suggested.map(|text| text.body.into_owned()),
            ConflictSides {
                file,
                live: &live.body,
                target: &taken.body,
                nesting: open.comparison.options.limits.nesting,
            },
        )?;
        resolution
            .edited
            .insert(file.clone(), live.encode(&body, FinalNewline::AsBefore));
        resolution.verdicts.extend(
            in_file
                .iter()
                .map(|change| (change.address.clone(), UserVerdict::KeepLocal)),
        );
    }
    resolve::resolve(session, open, resolution)
}

/// Runs the editor until the text is fit to be written, or the person gives up.
fn edited(
    session: &Session<'_>,
    start: Option<String>,
    sides: ConflictSides<'_>,
) -> Result<String> {
    let editor = editor_command()?;
    // Not among the home's temporary folders, since a text that cannot be written is kept for its author.
    let parent = std::env::temp_dir();
    let folder = platform::private_temporary_folder(&parent).at("write in", &parent)?;
    // The file's own name tells the editor its syntax.
    let path = folder
        .path()
        .join(Path::new(sides.file).file_name().unwrap_or_default());
    let marked = start.unwrap_or_else(|| sides.with_markers());
    std::fs::write(&path, &marked).at("write", &path)?;
    loop {
        run_editor(session, &editor, &path)?;
        let saved = std::fs::read(&path).at("read", &path)?;
        let error = match sides.accept(&saved) {
            Ok(body) => return Ok(body),
            Err(error) => error,
        };
        if prompts::is_interactive() {
            say(MessageKind::Error, &error.to_string());
            if prompts::confirm("Edit it again?") {
                continue;
            }
        }
        let error = error.leaving("nothing was changed");
        if saved == marked.as_bytes() {
            return Err(
                error.with_hint("keep one side of each pair of markers, and remove the markers")
            );
        }
        let _kept = folder.keep();
        return Err(error.with_hint(format!("your text is kept in {}", path.display())));
    }
}

fn editor_command() -> Result<String> {
    let set = |name| std::env::var(name).ok().filter(|it| !it.is_empty());
    if let Some(command) = set("VISUAL").or_else(|| set("EDITOR")) {
        return Ok(command);
    }
    if prompts::is_interactive() {
        return Ok("vi".to_owned());
    }
    let error = Error::new("there is no terminal and no editor");
    Err(error.with_hint("set EDITOR, or use --keep-local, --take-target or --value"))
}

fn run_editor(session: &Session<'_>, editor: &str, path: &Path) -> Result<()> {
    let status = session
        .runner
        .shell_command(editor, path)
        .status()
        .at("run", editor.as_ref())?;
    if status.success() {
        return Ok(());
    }
    let error = Error::new(format!(
        "the editor ended with {status}; nothing was changed"
    ));
    Err(error.with_hint("check $VISUAL and $EDITOR"))
}
