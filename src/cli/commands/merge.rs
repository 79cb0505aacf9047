//! `agent merge`, which needs no home.

use super::content;
use crate::cli::args::{self, Format};
use crate::cli::changes::{self};
use crate::cli::output::{Exit, Output};
use crate::document::Text;
use crate::engine::{Settings, standalone};
use crate::error::Result;
use crate::merge::Options;
use crate::tree::Sides;

pub(super) fn merge(
    arguments: &args::Merge,
    format: Format,
    settings: &Settings,
) -> Result<Output> {
    let Settings {
        conservative,
        reconcile_runtime,
        show_secrets,
        ..
    } = *settings;
    let options = Options {
        conservative,
        reconcile_runtime,
        show_secrets,
        explain_files: format == Format::Json,
        ..Options::default()
    };
    let paths = Sides {
        installed: &*arguments.installed,
        live: &*arguments.live,
        target: &*arguments.target,
    };
    let mut report = standalone::merge(
        paths,
        arguments.path.as_deref(),
        arguments.output.as_deref(),
        options,
    )?;
    let conflict = |change: &crate::merge::Change| {
        format!(
            "conflict at {} ({}); the live value is kept",
            change.address,
            change.detail.as_deref().unwrap_or(change.reason.words())
        )
    };
    let mut output = Output::new(String::new());
    output.warnings = report
        .changes
        .iter()
        .filter(|change| change.is_conflict())
        .map(conflict)
        .chain(report.warnings.drain(..))
        .collect();
    output.exit = Exit::of(report.is_unchecked, report.counts.conflict > 0);
    if paths.live.is_dir() {
        output.text = changes::lines(&report.changes, usize::MAX, "");
        output.advice.extend(
            arguments
                .output
                .is_none()
                .then(|| "nothing was written; -o DIR writes the merged directory".to_owned()),
        );
    }
    report.content = report
        .bytes
        .as_deref()
        .filter(|_| format == Format::Json)
        .and_then(Text::decode)
        .map(|text| text.body.into_owned());
    Ok(Output {
        raw: report.bytes.take().map(content),
        merge: Some(report),
        ..output
    })
}
