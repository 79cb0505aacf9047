//! `diff --format markdown`, for a pull request or a chat. All text from bundles is inside code, so none of it can
//! become a link, an image, a mention or HTML.

use std::fmt::Display;

use super::agents::{at_revision, is_remote, module_change};
use super::changes::{self, Detail};
use super::style::safe;
use crate::cli::report::{AgentReport, Drift};
use crate::merge::Change;

/// A table of all agents, and a section for each that there is something to say of.
pub fn diff(reports: &[AgentReport], detail: Detail) -> String {
    let detail = Detail {
        plain: true,
        ..detail
    };
    let mut out = "| Agent | Drift | To apply | Local | Conflicts |\n".to_owned();
    out += "| --- | --- | ---: | ---: | ---: |\n";
    out.extend(reports.iter().map(row));
    for report in reports {
        if report.drift != Drift::None
            || report.source_change.is_some()
            || !report.warnings.is_empty()
        {
            out += &section(report, detail);
        }
    }
    out
}

fn row(report: &AgentReport) -> String {
    format!(
        "| {} | {} | {} | {} | {} |\n",
        code(&report.slug).replace('|', "\\|"),
        report.drift.name(),
        report.counts.clean_apply,
        report.counts.preserve_local,
        report.counts.conflict
    )
}

fn section(report: &AgentReport, detail: Detail) -> String {
    let mut out = format!("\n### {}: {}\n", code(&report.slug), report.drift.name());
    if is_remote(&report.source) {
        let target = at_revision(&report.source, report.target_revision.as_deref());
        out += &format!("\nTarget: {}\n", code(target));
    }
    if let Some(change) = &report.source_change {
        let (from, to) = (code(&change.from), code(&change.to));
        out += &format!("\n**The source changes** from {from} to {to}\n");
    }
    if let Some(error) = &report.error {
        out += &format!("\n**Error:** {}\n", code(error));
    }
    for warning in &report.warnings {
        out += &format!("\n**Warning:** {}\n", code(warning));
    }
    let (shown, rest) = changes::folded(&report.changes, detail);
    for change in shown {
        out += &change_block(change, detail);
    }
    if let Some(rest) = rest {
        out += &format!("\n{rest}\n");
    }
    for module in report.modules.iter().chain(&report.includes) {
        if module.state.is_behind() {
            out += &format!(
                "\n**module** {}: {}\n",
                code(&module.id),
                code(module_change(module, " "))
            );
        }
    }
    out
}

fn change_block(change: &Change, detail: Detail) -> String {
    let mut out = format!(
        "\n**{}** {} ({})\n",
        change.class.name(),
        code(&change.address),
        change.reason.words()
    );
    let body = anstream::adapter::strip_str(&changes::body(change, detail)).to_string();
    if !body.is_empty() {
        let fence = "`".repeat(backticks_around(&body).max(3));
        out += &format!("\n{fence}diff\n{body}{fence}\n");
    }
    out
}

/// Text as a code span.
fn code(text: impl Display) -> String {
    let text = safe(text);
    let ticks = "`".repeat(backticks_around(&text));
    let padding = if text.contains('`') || text.is_empty() {
        " "
    } else {
        ""
    };
    format!("{ticks}{padding}{text}{padding}{ticks}")
}

/// How many backticks it takes to enclose `text`: one more than its longest run of them.
fn backticks_around(text: &str) -> usize {
    let runs = text.split(|letter| letter != '`');
    runs.map(str::len).max().unwrap_or(0) + 1
}
