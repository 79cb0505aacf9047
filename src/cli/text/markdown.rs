//! `diff --format markdown`, for a pull request or a chat. All text from bundles is inside code, so none of it can
//! become a link, an image, a mention or HTML.

use std::fmt::Display;

use super::agents::{at_revision, blockers, is_remote, module_change, stat};
use super::changes::{self, ChangeDetail};
use super::risks::{self, PlaceListing};
use crate::cli::escape::safe;
use crate::cli::view::{AgentView, FolderSum};
use crate::merge::Change;
use crate::plan::Drift;

/// A table of all agents, and a section for each that there is something to say of.
pub fn diff(views: &[AgentView], detail: ChangeDetail) -> String {
    let detail = ChangeDetail {
        plain: true,
        ..detail
    };
    let mut out = "| Agent | Drift | To apply | Local | Conflicts | Risky |\n".to_owned();
    out += "| --- | --- | ---: | ---: | ---: | ---: |\n";
    out.extend(views.iter().map(row));
    for view in views {
        if view.drift != Drift::None || view.source_change.is_some() || !view.warnings.is_empty() {
            out += &section(view, detail);
        }
    }
    out
}

fn row(view: &AgentView) -> String {
    format!(
        "| {} | {} | {} | {} | {} | {} |\n",
        code_in_table(&view.slug),
        view.drift.name(),
        view.counts.clean_apply,
        view.counts.preserve_local,
        view.counts.conflict,
        view.risky()
    )
}

fn section(view: &AgentView, detail: ChangeDetail) -> String {
    let mut notes = vec![view.drift.name().to_owned()];
    notes.extend(blockers(view));
    let mut out = format!("\n### {}: {}\n", code(&view.slug), notes.join(", "));
    if is_remote(&view.source) {
        let target = at_revision(&view.source, view.target_revision.as_deref());
        out += &format!("\nTarget: {}\n", code(target));
    }
    if let Some(change) = &view.source_change {
        let (from, to) = (code(&change.from), code(&change.to));
        out += &format!("\n**The source changes** from {from} to {to}\n");
    }
    if let Some(error) = &view.error {
        out += &format!("\n**Error:** {}\n", code(error));
    }
    for warning in &view.warnings {
        out += &format!("\n**Warning:** {}\n", code(warning));
    }
    out += &overview(view);
    match &view.folders {
        Some(sums) => out += &folders(sums),
        None => out += &change_blocks(&view.changes, detail),
    }
    for module in view.modules_and_includes() {
        if module.state.is_behind() {
            let change = code(module_change(module, " "));
            out += &format!("\n**module** {}: {change}\n", code(&module.id));
        }
    }
    out
}

fn overview(view: &AgentView) -> String {
    if view.risks.is_empty() {
        return String::new();
    }
    let mut out = "\n**Read first:**\n\n".to_owned();
    for (hazard, places) in risks::by_hazard(&view.risks, PlaceListing::SummedUp) {
        let places: Vec<String> = places.iter().map(code).collect();
        let (risk, words) = (hazard.risk().name(), hazard.words());
        out += &format!("- **{risk}**, {words}: {}\n", places.join(", "));
    }
    out
}

fn folders(sums: &[FolderSum]) -> String {
    let titles = stat::COLUMNS.join(" | ");
    let mut out = format!("\n| {titles} |\n| --- | ---: | ---: | ---: | ---: | --- |\n");
    for sum in sums {
        let mut cells = stat::cells(sum);
        cells[0] = code_in_table(&cells[0]);
        out += &format!("| {} |\n", cells.join(" | "));
    }
    out
}

fn change_blocks(changes: &[Change], detail: ChangeDetail) -> String {
    let (shown, rest) = changes::folded(changes, detail);
    let blocks = shown.into_iter().map(|it| change_block(it, detail));
    blocks.chain(rest.map(|it| format!("\n{it}\n"))).collect()
}

fn change_block(change: &Change, detail: ChangeDetail) -> String {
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

/// Like [`code`], but escapes bars, which end a table's cell even inside code.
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

/// The number of backticks that enclose `text`: one more than its longest run of them.
fn backticks_around(text: &str) -> usize {
    let runs = text.split(|letter| letter != '`');
    runs.map(str::len).max().unwrap_or(0) + 1
}
