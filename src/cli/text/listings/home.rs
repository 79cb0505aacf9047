//! A home's contents: `list`, `history`, `doctor` and `paths`.

use crate::cli::escape::{safe, safe_lines};
use crate::cli::text::agents::{at_revision, is_remote, runtimes_note};
use crate::cli::text::style::{BOLD, GREEN, RED, clipped, or_dash, paint, table};
use crate::cli::view::{InstalledView, PastOperation, PathsView};
use crate::operations::doctor::Problem;
use crate::wording::counted;

const VERSION_COLUMNS: usize = 20;

/// A row for each installed agent.
pub fn installed(agents: &[InstalledView]) -> String {
    if agents.is_empty() {
        return "No agents are installed.\n".to_owned();
    }
    let header = ["AGENT", "KIND", "VERSION", "NOTES", "SOURCE"];
    table(header, agents.iter().map(agent_row))
}

fn agent_row(agent: &InstalledView) -> [String; 5] {
    let mut notes = Vec::new();
    if agent.bundle_slug != agent.slug {
        notes.push(format!("from {}", agent.bundle_slug));
    }
    notes.extend(runtimes_note(&agent.runtimes));
    if agent.pinned {
        notes.push("pinned".to_owned());
    }
    if agent.retired {
        notes.push("retired".to_owned());
    }
    if agent.open_conflicts > 0 {
        notes.push(counted(agent.open_conflicts, "conflict"));
    }
    let version = clipped(&or_dash(agent.version.as_deref()), VERSION_COLUMNS);
    [
        safe(&agent.slug),
        agent.kind.traits().name.to_owned(),
        version,
        notes.join(", "),
        safe(at_revision(&agent.source, Some(&agent.revision))),
    ]
}

/// A row for each past operation.
pub fn history(operations: &[PastOperation]) -> String {
    if operations.is_empty() {
        return "No history is kept.\n".to_owned();
    }
    let header = ["ID", "WHEN (UTC)", "OPERATION", "WHAT"];
    table(header, operations.iter().map(operation_row))
}

fn operation_row(past: &PastOperation) -> [String; 4] {
    let when = match jiff::Timestamp::from_second(past.at) {
        Ok(time) => time.strftime("%Y-%m-%d %H:%M").to_string(),
        Err(_) => "-".to_owned(),
    };
    let mut what = safe(&past.summary);
    if let Some(source) = &past.source
        && is_remote(source)
    {
        let whole = safe(at_revision(source, past.revision.as_deref()));
        // A change of source has named it already.
        what = match what.strip_suffix(source.as_str()) {
            Some(start) => format!("{start}{whole}"),
            None => format!("{what}; {whole}"),
        };
    }
    if past.undone {
        what += " (rolled back)";
    }
    [past.id.to_string(), when, past.operation.to_string(), what]
}

/// Each problem that `doctor` found, with its remedy unless it was repaired.
pub fn problems(problems: &[Problem]) -> String {
    if problems.is_empty() {
        return "No problems found.\n".to_owned();
    }
    let blocks: Vec<String> = problems.iter().map(problem_block).collect();
    blocks.join("\n")
}

fn problem_block(problem: &Problem) -> String {
    let what = safe(&problem.problem);
    if problem.repaired {
        return format!("{} {what}\n", paint(GREEN, "repaired:"));
    }
    let remedy = safe_lines(&problem.remedy).replace('\n', "\n         ");
    format!("{} {what}\n remedy: {remedy}\n", paint(RED, "problem:"))
}

/// A row for the path of each part of the home.
pub fn paths(paths: &PathsView) -> String {
    let named = [
        ("config", &paths.config),
        ("drop-ins", &paths.drop_ins),
        ("agents", &paths.agents),
        ("modules", &paths.modules),
        ("state", &paths.state),
        ("cache", &paths.cache),
    ];
    let rows = named.map(|(name, path)| [paint(BOLD, name), safe(path.display())]);
    table(["", ""], rows)
}
