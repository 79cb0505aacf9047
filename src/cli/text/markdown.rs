//! `diff --format markdown`, for a pull request or a chat. All text from bundles is inside code, so none of it can
//! become a link, an image, a mention or HTML.

use std::collections::HashSet;
use std::fmt::Display;

use super::agents::{at_revision, blockers, is_remote, module_change, stat};
use super::changes::{self, ChangeDetail};
use super::risks::{self, PlaceListing};
use crate::cli::escape::safe;
use crate::cli::view::{AgentView, FolderSum};
use crate::merge::Change;
use crate::plan::Drift;
use crate::wording::counted;

/// The most bytes of a plan. GitHub takes 65,536 characters in a pull request's body, which a job may add to.
const ROOM: usize = 60_000;
/// The part of that which is kept for saying what was left out.
const ROOM_FOR_NOTE: usize = 400;
const TABLE_HEAD: &str = "| Agent | Drift | To apply | Local | Conflicts | Risky |\n| --- | --- | ---: | ---: | ---: | ---: |\n";

/// What a piece of the plan is, in the order in which pieces get room.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum PieceKind {
    Row,
    Summary,
    /// The line that counts the changes which a long list folds away.
    FoldedCount,
    RiskyChange,
    Conflict,
    OtherChange,
    /// The row of an agent of which there is nothing to say.
    QuietRow,
}

struct PlanPiece {
    kind: PieceKind,
    agent: usize,
    /// Its place among the agent's pieces. Agents take turns, so that one long plan hides no other.
    turn: usize,
    text: String,
}

/// A table of all agents, and a section for each that there is something to say of.
pub fn diff(views: &[AgentView], detail: ChangeDetail) -> String {
    let detail = ChangeDetail {
        plain: true,
        ..detail
    };
    let (mut rows, mut sections) = (Vec::new(), Vec::new());
    for (agent, view) in views.iter().enumerate() {
        let piece = |(turn, (kind, text))| PlanPiece {
            kind,
            agent,
            turn,
            text,
        };
        if view.drift != Drift::None || view.source_change.is_some() || !view.warnings.is_empty() {
            rows.push(piece((0, (PieceKind::Row, row(view)))));
            sections.extend(section(view, detail).into_iter().enumerate().map(piece));
        } else {
            rows.push(piece((0, (PieceKind::QuietRow, row(view)))));
        }
    }
    let mut pieces = Vec::from_iter(rows.into_iter().chain(sections));
    let left_out = if detail.full {
        Vec::new()
    } else {
        fit(&mut pieces)
    };
    let texts = pieces.iter().map(|piece| piece.text.as_str());
    [TABLE_HEAD].into_iter().chain(texts).collect::<String>() + &left_out_note(&left_out)
}

/// Empties the pieces for which there is no room, and returns their kinds.
fn fit(pieces: &mut [PlanPiece]) -> Vec<PieceKind> {
    let mut by_need = Vec::from_iter(pieces);
    by_need.sort_by_key(|piece| (piece.kind, piece.turn));
    let mut room = ROOM - ROOM_FOR_NOTE - TABLE_HEAD.len();
    let (mut left_out, mut without_heading) = (Vec::new(), HashSet::new());
    for piece in by_need {
        match room.checked_sub(piece.text.len()) {
            Some(rest) if !without_heading.contains(&piece.agent) => room = rest,
            _ => {
                if piece.kind == PieceKind::Summary {
                    without_heading.insert(piece.agent);
                }
                left_out.push(piece.kind);
                piece.text.clear();
            }
        }
    }
    left_out
}

fn left_out_note(left_out: &[PieceKind]) -> String {
    let names = [
        (&[PieceKind::RiskyChange][..], "risky change"),
        (&[PieceKind::Conflict], "conflict"),
        (&[PieceKind::OtherChange], "other change"),
        (&[PieceKind::Summary], "agent's section"),
        (&[PieceKind::Row, PieceKind::QuietRow], "table row"),
    ];
    let counts = names.into_iter().filter_map(|(kinds, name)| {
        let count = left_out.iter().filter(|kind| kinds.contains(kind)).count();
        (count > 0).then(|| counted(count, name))
    });
    match Vec::from_iter(counts).join(", ") {
        nothing if nothing.is_empty() => nothing,
        counts => format!("\n**Left out, to fit a pull request:** {counts}. `--full` shows all.\n"),
    }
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

/// An agent's summary, and then each of its changes.
fn section(view: &AgentView, detail: ChangeDetail) -> Vec<(PieceKind, String)> {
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
    for module in view.modules_and_includes() {
        if module.state.is_behind() {
            let change = code(module_change(module, " "));
            out += &format!("\n**module** {}: {change}\n", code(&module.id));
        }
    }
    if let Some(sums) = &view.folders {
        return vec![(PieceKind::Summary, out + &folders(sums))];
    }
    let (shown, rest) = changes::folded(&view.changes, detail);
    let blocks = shown.into_iter().map(|change| {
        let kind = match change {
            _ if change.is_risky() => PieceKind::RiskyChange,
            _ if change.is_conflict() => PieceKind::Conflict,
            _ => PieceKind::OtherChange,
        };
        (kind, change_block(change, detail))
    });
    let mut pieces = Vec::from_iter([(PieceKind::Summary, out)].into_iter().chain(blocks));
    pieces.extend(rest.map(|line| (PieceKind::FoldedCount, format!("\n{line}\n"))));
    pieces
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
