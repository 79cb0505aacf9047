//! `agent merge`, which needs no home.

use super::run::content;
use crate::catalog::RunSettings;
use crate::cli::args::{MergeArgs, OutputFormat};
use crate::cli::exit::CommandExit;
use crate::cli::text::changes;
use crate::cli::view::{ChangeCounts, CommandOutput, MergeView};
use crate::document::DecodedText;
use crate::error::Result;
use crate::merge::{Change, MergeOptions};
use crate::operations;
use crate::tree::Sides;

pub(super) fn merge(
    arguments: &MergeArgs,
    format: OutputFormat,
    settings: &RunSettings,
) -> Result<CommandOutput> {
    let options = MergeOptions {
        conservative: settings.conservative,
        reconcile_runtime: settings.reconcile_runtime,
        explain_files: format == OutputFormat::Json,
        ..MergeOptions::default()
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
    let counts = ChangeCounts::of(&merged.changes);

    let mut output = CommandOutput::new(String::new());
    output.warnings = merged
        .changes
        .iter()
        .filter(|change| change.is_conflict())
        .map(conflict_warning)
        .collect();
    output.warnings.extend(merged.warnings);
    output.exit = CommandExit::Failed
        .when(merged.is_unchecked)
        .or(CommandExit::NeedsPerson.when(counts.conflict > 0));
    if paths.live.is_dir() {
        output.text = changes::lines(&merged.changes, usize::MAX, "");
        if arguments.output.is_none() {
            output
                .advice
                .push("nothing was written; -o DIR writes the merged directory".to_owned());
        }
    }
    let text = match (&merged.bytes, format) {
        (Some(bytes), OutputFormat::Json) => {
            DecodedText::decode(bytes).map(|text| text.body.into_owned())
        }
        _ => None,
    };
    output.raw = merged.bytes.map(content);
    output.merge = Some(MergeView {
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
