//! `agent merge`, which needs no home.

use super::run::content;
use crate::cli::args::{self, Format};
use crate::cli::changes;
use crate::cli::output::{Exit, Output};
use crate::cli::report::{Counts, MergeReport};
use crate::document::Text;
use crate::error::Result;
use crate::merge::{Change, Options};
use crate::operations;
use crate::plan::Settings;
use crate::tree::Sides;

pub(super) fn merge(
    arguments: &args::Merge,
    format: Format,
    settings: &Settings,
) -> Result<Output> {
    let options = Options {
        conservative: settings.conservative,
        reconcile_runtime: settings.reconcile_runtime,
        explain_files: format == Format::Json,
        ..Options::default()
    };
    let paths = Sides {
        installed: &*arguments.installed,
        live: &*arguments.live,
        target: &*arguments.target,
    };
    let merged = operations::merge::merge(
        paths,
        arguments.path.as_deref(),
        arguments.output.as_deref(),
        options,
        settings,
    )?;
    let counts = Counts::of(&merged.changes);

    let mut output = Output::new(String::new());
    output.warnings = merged
        .changes
        .iter()
        .filter(|change| change.is_conflict())
        .map(conflict_warning)
        .collect();
    output.warnings.extend(merged.warnings);
    output.exit = Exit::Failed
        .when(merged.is_unchecked)
        .or(Exit::NeedsPerson.when(counts.conflict > 0));
    if paths.live.is_dir() {
        output.text = changes::lines(&merged.changes, usize::MAX, "");
        if arguments.output.is_none() {
            output
                .advice
                .push("nothing was written; -o DIR writes the merged directory".to_owned());
        }
    }
    let text = match (&merged.bytes, format) {
        (Some(bytes), Format::Json) => Text::decode(bytes).map(|text| text.body.into_owned()),
        _ => None,
    };
    output.raw = merged.bytes.map(content);
    output.merge = Some(MergeReport {
        counts,
        changes: merged.changes,
        content: text,
    });
    Ok(output)
}

fn conflict_warning(change: &Change) -> String {
    let why = change.detail.as_deref().unwrap_or(change.reason.words());
    format!(
        "conflict at {} ({why}); the live value is kept",
        change.address
    )
}
