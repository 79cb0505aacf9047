//! `diff --format markdown`, for a pull request or a chat. All text from bundles is inside code, so none of it can
//! become a link, an image, a mention or HTML.

use std::fmt::Display;

use super::agents::{at_revision, is_remote, module_change, restraints, stat};
use super::changes::{self, Detail};
use super::risks::{self, Places};
use super::style::safe;
use crate::cli::report::{AgentReport, Drift, FolderSum};
use crate::merge::Change;

/// A table of all agents, and a section for each that there is something to say of.
pub fn diff(reports: &[AgentReport], detail: Detail) -> String {
    let detail = Detail {
        plain: true,
        ..detail
    };
    let mut out = "| Agent | Drift | To apply | Local | Conflicts | Risky |\n".to_owned();
    out += "| --- | --- | ---: | ---: | ---: | ---: |\n";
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
        "| {} | {} | {} | {} | {} | {} |\n",
        code_in_table(&report.slug),
        report.drift.name(),
        report.counts.clean_apply,
        report.counts.preserve_local,
        report.counts.conflict,
        report.risky()
    )
}

fn section(report: &AgentReport, detail: Detail) -> String {
    let mut notes = vec![report.drift.name().to_owned()];
    notes.extend(restraints(report));
    let mut out = format!("\n### {}: {}\n", code(&report.slug), notes.join(", "));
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
    out += &overview(report);
    match &report.folders {
        Some(sums) => out += &folders(sums),
        None => out += &change_blocks(&report.changes, detail),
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

fn overview(report: &AgentReport) -> String {
    if report.risks.is_empty() {
        return String::new();
    }
    let mut out = "\n**Read first:**\n\n".to_owned();
    for (hazard, places) in risks::by_hazard(&report.risks, Places::SummedUp) {
        let places: Vec<String> = places.iter().map(code).collect();
        out += &format!(
            "- **{}**, {}: {}\n",
            hazard.risk().name(),
            hazard.words(),
            places.join(", ")
        );
    }
    out
}

fn folders(sums: &[FolderSum]) -> String {
    let mut out = format!(
        "\n| {} |\n| --- | ---: | ---: | ---: | ---: | --- |\n",
        stat::COLUMNS.join(" | ")
    );
    for sum in sums {
        let mut cells = stat::cells(sum);
        cells[0] = code_in_table(&cells[0]);
        out += &format!("| {} |\n", cells.join(" | "));
    }
    out
}

fn change_blocks(changes: &[Change], detail: Detail) -> String {
    let (shown, rest) = changes::folded(changes, detail);
    let mut out: String = shown
        .into_iter()
        .map(|change| change_block(change, detail))
        .collect();
    if let Some(rest) = rest {
        out += &format!("\n{rest}\n");
    }
    out
}

fn change_block(change: &Change, detail: Detail) -> String {
    let mut out = format!(
        "\n**{}** {} ({}){}\n",
        change.class.name(),
        code(&change.address),
        change.reason.words(),
        changes::risk_tags(change)
    );
    let body = anstream::adapter::strip_str(&changes::body(change, detail)).to_string();
    if !body.is_empty() {
        let fence = "`".repeat(backticks_around(&body).max(3));
        out += &format!("\n{fence}diff\n{body}{fence}\n");
    }
    out
}

/// A bar ends a table's cell even inside code.
fn code_in_table(text: &str) -> String {
    code(text).replace('|', "\\|")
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
