//! Shows agents to a person: their drift, their plans, and what was done to them.

use std::fmt::Write;

use super::changes::{self, Detail};
use super::style::{self, BOLD, DIM, YELLOW, clipped, paint, safe, safe_lines, short, table};
use crate::engine::counted;
use crate::engine::report::{Action, AgentReport, Drift, ModuleReport, ModuleState, shell_word};
use crate::merge::{Change, Class};

/// How many changes of each class are listed below an agent's row.
const MOST_IN_STATUS: usize = 200;
const MOST_LISTED: usize = 40;
const MOST_LISTED_AMONG_MANY: usize = 8;

fn is_moved(module: &&ModuleReport) -> bool {
    module.state.is_behind() || module.was.is_some()
}

/// `2 to apply, 1 local`, with `applied` as the first words.
pub fn tally(report: &AgentReport, applied: &str) -> Vec<String> {
    let counts = report.counts;
    let modules: Vec<&str> = report
        .modules
        .iter()
        .filter(is_moved)
        .map(|module| module.id.as_str())
        .collect();
    let includes = report.includes.iter().filter(is_moved).count();
    let parts = [
        (counts.conflict, counted(counts.conflict, "conflict")),
        (
            counts.clean_apply,
            format!("{} {applied}", counts.clean_apply),
        ),
        (
            counts.preserve_local,
            format!("{} local", counts.preserve_local),
        ),
        (
            modules.len(),
            if let [only] = modules.as_slice() {
                format!("module {}", safe(only))
            } else {
                counted(modules.len(), "module")
            },
        ),
        (includes, counted(includes, "include")),
    ];
    parts
        .into_iter()
        .filter(|(count, _)| *count > 0)
        .map(|(_, words)| words)
        .collect()
}

fn version(report: &AgentReport) -> String {
    let versions = &report.manifest.bundle_version;
    let shown = |version: &Option<String>| clipped(&safe(version.as_deref().unwrap_or("-")), 14);
    if versions.drift {
        format!(
            "{} -> {}",
            shown(&versions.installed),
            shown(&versions.manifest)
        )
    } else {
        shown(&versions.installed)
    }
}

/// The command to run next: one agent's own, or one that covers all.
fn next_step(reports: &[AgentReport], is_all: bool) -> String {
    let waiting = || {
        reports.iter().filter(|report| {
            report.error.is_none() && !(is_all && report.pinned && report.drift == Drift::Behind)
        })
    };
    let mut steps: Vec<&str> = waiting()
        .filter_map(|report| report.next.as_deref())
        .collect();
    if is_all
        && steps
            .iter()
            .filter(|step| step.starts_with("agent upgrade"))
            .count()
            > 1
    {
        steps.retain(|step| !step.starts_with("agent upgrade"));
        steps.insert(0, "agent upgrade --all");
    }
    if steps
        .iter()
        .filter(|step| step.starts_with("agent resolve"))
        .count()
        > 3
    {
        steps.retain(|step| !step.starts_with("agent resolve"));
        steps.push("agent conflicts");
    }
    let lines: String = steps
        .iter()
        .map(|step| format!("{} {}\n", paint(DIM, "next:"), safe(step)))
        .collect();
    if lines.is_empty() {
        lines
    } else {
        format!("\n{lines}")
    }
}

pub fn status(reports: &[AgentReport], is_all: bool) -> String {
    if reports.is_empty() {
        return "No agents are installed.\n".to_owned();
    }
    let row = |report: &AgentReport| {
        let waited = report
            .drift_since
            .and_then(|since| u64::try_from(crate::store::now() - since).ok())
            .filter(|seconds| *seconds >= 3600);
        let notes = [
            waited.map(|seconds| format!("for {}", style::age(seconds))),
            report.pinned.then(|| "pinned".to_owned()),
            report.interrupted.then(|| "interrupted".to_owned()),
            report.reload_due.then(|| "reload due".to_owned()),
            (report.error.is_some() || report.is_in_doubt || report.is_unchecked)
                .then(|| "not fully checked".to_owned()),
            report
                .answer_age
                .map(|seconds| format!("remotes asked {} ago", style::age(seconds))),
        ];
        let notes: Vec<String> = tally(report, "to apply")
            .into_iter()
            .chain(notes.into_iter().flatten())
            .collect();
        [
            safe(&report.slug),
            version(report),
            style::drift(report.drift),
            notes.join(", "),
        ]
    };
    let mut out = table(
        ["AGENT", "VERSION", "DRIFT", "CHANGES"],
        reports.iter().map(row),
        true,
    );
    for report in reports.iter().filter(|_| !is_all) {
        let listed = listed(
            report,
            &report.changes,
            MOST_IN_STATUS,
            &format!("`agent diff {} --full` shows all", report.slug),
        );
        out.extend((!listed.is_empty()).then(|| format!("\n{listed}")));
    }
    out + &next_step(reports, is_all)
}

fn listed<'c>(
    report: &AgentReport,
    changes: impl IntoIterator<Item = &'c Change> + Clone,
    most: usize,
    more: &str,
) -> String {
    let id_width = report
        .modules
        .iter()
        .filter(is_moved)
        .map(|module| module.id.chars().count())
        .max()
        .unwrap_or(0);
    let module = |module: &ModuleReport| {
        let what = if report
            .includes
            .iter()
            .any(|include| std::ptr::eq(include, module))
        {
            "include"
        } else {
            "module"
        };
        format!(
            "  {}  {:id_width$}  {}\n",
            paint(YELLOW, format!("{what:14}")),
            safe(&module.id),
            paint(DIM, module_change(module, "\n                  "))
        )
    };
    // A rollback lists what it moved, and not what an upgrade would.
    let is_listed =
        |module: &&ModuleReport| module.was.is_some() || report.action != Some(Action::RolledBack);
    let moved = report
        .modules
        .iter()
        .chain(&report.includes)
        .filter(is_moved)
        .filter(is_listed);
    changes::lines(changes, most, more) + &moved.map(module).collect::<String>()
}

/// How a module differs, with both commits. `line_break` goes before each of two sources.
pub fn module_change(module: &ModuleReport, line_break: &str) -> String {
    let state = module.was.unwrap_or(module.state);
    let commits = match module.was {
        Some(_) => [&module.previous_commit, &module.commit],
        None => [&module.commit, &module.target_commit],
    };
    let mut commits: Vec<&str> = commits
        .into_iter()
        .flatten()
        .map(|commit| short(commit))
        .collect();
    commits.dedup();
    let words = match (state, module.was) {
        (ModuleState::Missing, Some(_)) => "restored".to_owned(),
        (ModuleState::Inactive, Some(_)) if module.state == ModuleState::Current => {
            "activated".to_owned()
        }
        (ModuleState::Moved | ModuleState::Repointed | ModuleState::Added, _) => {
            format!("{} {}", state.name(), commits.join(" -> "))
        }
        _ => state.name(),
    };
    let sources = module.previous_source.as_ref().map(|old| {
        format!(
            "{line_break}from {}{line_break}to   {}",
            safe(old),
            safe(&module.source)
        )
    });
    words.trim_end().to_owned() + &sources.unwrap_or_default()
}

pub fn diff(reports: &[AgentReport], detail: Detail) -> String {
    let mut blocks = Vec::new();
    let mut current = 0;
    for report in reports.iter().filter(|report| report.error.is_none()) {
        let tally = tally(report, "to apply");
        if tally.is_empty() && report.drift == Drift::None {
            current += 1;
            continue;
        }
        let notes: String = tally
            .iter()
            .map(String::as_str)
            .chain(report.pinned.then_some("pinned"))
            .map(|note| format!(", {note}"))
            .collect();
        let modules = listed(report, &[], 0, "");
        blocks.push(format!(
            "{}: {}{notes}\n{}\n{}{}{modules}",
            paint(BOLD, safe(&report.slug)),
            style::drift(report.drift),
            paint(DIM, format!("target: {}", safe(&report.source))),
            changes::in_full(&report.changes, detail),
            if modules.is_empty() { "" } else { "\n" },
        ));
    }
    match reports {
        [] => blocks.push("No agents are installed.\n".to_owned()),
        [only] if current == 1 => blocks.push(format!("{}: no changes\n", safe(&only.slug))),
        _ if current > 0 => {
            blocks.push(format!("{} with no changes.\n", counted(current, "agent")))
        }
        _ => {}
    }
    blocks.join("\n")
}

/// What `install`, `upgrade` or `apply` did, or in a dry run would do.
pub fn outcome(reports: &[AgentReport], is_dry: bool, is_all: bool) -> String {
    let is_quiet = |report: &&AgentReport| {
        reports.len() > 1
            && !report.changed
            && report.error.is_none()
            && report.action != Some(Action::Skipped)
            && matches!(report.drift, Drift::None | Drift::Local)
    };
    let quiet = reports.iter().filter(is_quiet).count();
    let mut out = String::new();
    for report in reports.iter().filter(|report| !is_quiet(report)) {
        let tally = tally(report, if is_dry { "to apply" } else { "applied" });
        let (verb, notes) = match report.action {
            None if report.error.is_some() => ("failed", Vec::new()),
            Some(Action::Skipped) => (
                "skipped",
                vec![format!("pinned; its drift is {}", report.drift.name())],
            ),
            Some(Action::Installed) => {
                let version = report
                    .manifest
                    .bundle_version
                    .manifest
                    .as_ref()
                    .map(|version| format!("version {}", safe(version)));
                let modules =
                    (!report.modules.is_empty()).then(|| counted(report.modules.len(), "module"));
                let notes = [
                    version,
                    Some(counted(report.files.written, "file")),
                    modules,
                ];
                (
                    if is_dry { "would install" } else { "installed" },
                    notes.into_iter().flatten().collect(),
                )
            }
            _ if report.changed => {
                let bump = report
                    .manifest
                    .bundle_version
                    .drift
                    .then(|| version(report));
                (
                    if is_dry { "would upgrade" } else { "upgraded" },
                    bump.into_iter().chain(tally).collect(),
                )
            }
            _ if report.drift == Drift::Unknown => {
                ("unchanged", vec!["not fully checked".to_owned()])
            }
            _ if report.counts.conflict > 0 => ("unchanged", tally),
            _ => ("up to date", tally),
        };
        let notes = notes.join(", ");
        let gap = if report.slug.len() + verb.len() + notes.len() + 5 > style::width() {
            "\n  "
        } else {
            " "
        };
        let notes = if notes.is_empty() {
            notes
        } else {
            format!("{gap}({notes})")
        };
        let _ = writeln!(out, "{}: {verb}{notes}", paint(BOLD, safe(&report.slug)));
        match report.action {
            Some(Action::Installed) if reports.len() == 1 => {
                _ = writeln!(out, "  {}", safe(report.path.display()))
            }
            Some(Action::Installed | Action::Skipped) => {}
            _ => {
                out += &acted_on(
                    report,
                    if reports.len() - quiet > 1 {
                        MOST_LISTED_AMONG_MANY
                    } else {
                        MOST_LISTED
                    },
                )
            }
        }
    }
    match reports.len() {
        0 => out += "Nothing to do.\n",
        all if quiet > 0 => {
            _ = writeln!(
                out,
                "{} {} up to date.",
                counted(quiet, if quiet < all { "other agent" } else { "agent" }),
                if quiet == 1 { "is" } else { "are" }
            )
        }
        _ => {}
    }
    if is_dry {
        out
    } else {
        out + &next_step(reports, is_all)
    }
}

fn acted_on(report: &AgentReport, most: usize) -> String {
    listed(
        report,
        report
            .changes
            .iter()
            .filter(|change| change.class != Class::PreserveLocal),
        most,
        "--format json lists all",
    )
}

/// What a command that works on one agent did.
pub fn done(report: &AgentReport) -> String {
    let summary = safe(report.summary.as_deref().unwrap_or_default());
    let words = match report.action {
        Some(Action::Adopted) => format!("adopted {}, with {summary}", safe(report.path.display())),
        Some(Action::Set) => format!("set {summary}"),
        Some(Action::Reset) => format!("reset {summary}"),
        Some(Action::Uninstalled) if !summary.is_empty() => format!("uninstalled; {summary}"),
        Some(Action::Uninstalled) => "uninstalled".to_owned(),
        Some(Action::RolledBack) if summary.is_empty() => "rolled back".to_owned(),
        Some(Action::Pinned) => "pinned; `agent upgrade --all` will skip it".to_owned(),
        Some(Action::Unpinned) => "unpinned".to_owned(),
        Some(Action::Resolved | Action::RolledBack) => summary,
        _ => "nothing to change".to_owned(),
    };
    let mut out = format!("{}: {words}\n", paint(BOLD, safe(&report.slug)));
    if let Some(base) = &report.base {
        let (percent, files) = ((base.likeness * 100.0).floor(), counted(base.files, "file"));
        let _ = writeln!(
            out,
            "  the closest of {}: {percent}% of lines match, and {} of {files} are identical",
            counted(base.candidates, "commit"),
            base.identical_files
        );
    }
    match report.action {
        Some(Action::RolledBack) => {
            out += &listed(
                report,
                &report.changes,
                MOST_LISTED,
                "--format json lists all",
            )
        }
        Some(Action::Adopted) => {
            _ = writeln!(
                out,
                "  drift: {}",
                [vec![style::drift(report.drift)], tally(report, "to apply")]
                    .concat()
                    .join(", ")
            )
        }
        Some(Action::Resolved) if !report.conflicts.is_empty() => {
            _ = writeln!(
                out,
                "  {} still open",
                counted(report.conflicts.len(), "conflict")
            )
        }
        _ => {}
    }
    if report.action == Some(Action::RolledBack) && !report.conflicts.is_empty() {
        let _ = writeln!(
            out,
            "  {} open: agent conflicts {}",
            counted(report.conflicts.len(), "conflict"),
            report.slug
        );
    }
    if !report.left.is_empty() {
        let _ = writeln!(
            out,
            "Left in {}, because they are yours or you edited them:",
            safe(report.path.display())
        );
        out.extend(
            report
                .left
                .iter()
                .take(MOST_LISTED)
                .map(|file| format!("  {}\n", safe(file))),
        );
        out.extend(
            (report.left.len() > MOST_LISTED)
                .then(|| format!("  ... and {} more\n", report.left.len() - MOST_LISTED)),
        );
    }
    // After a rollback the agent is behind on purpose.
    if matches!(report.action, Some(Action::RolledBack | Action::Pinned)) {
        out
    } else {
        out + &next_step(std::slice::from_ref(report), false)
    }
}

pub fn conflicts(reports: &[AgentReport]) -> String {
    let mut out = String::new();
    for report in reports.iter().filter(|report| !report.changes.is_empty()) {
        let gap = if out.is_empty() { "" } else { "\n" };
        let _ = writeln!(
            out,
            "{gap}{}: {}",
            paint(BOLD, safe(&report.slug)),
            counted(report.changes.len(), "conflict")
        );
        for (change, conflict) in report.changes.iter().zip(&report.conflicts) {
            let _ = writeln!(
                out,
                "\n{}  {}",
                changes::one(change, Detail::default()),
                safe(&conflict.command)
            );
        }
    }
    match out.is_empty() {
        true if reports.iter().any(|report| report.error.is_some()) => out,
        true => "No conflicts.\n".to_owned(),
        false => out + "\nIn place of --take-target: --keep-local, --value V or --edit.\n",
    }
}

pub fn previews(report: &AgentReport, only_content: bool) -> String {
    if report.previews.is_empty() && report.error.is_none() {
        return format!("{}: no file has local edits\n", safe(&report.slug));
    }
    let preview = |preview: &crate::engine::report::Preview| {
        let content = safe_lines(
            preview
                .content
                .as_deref()
                .unwrap_or("(removed, or not text)\n"),
        );
        let held = (preview.conflicts > 0).then(|| {
            format!(
                "; your side is kept in {}",
                counted(preview.conflicts, "conflict")
            )
        });
        let title = format!(
            "==> {} ({}{})",
            safe(shell_word(&preview.file)),
            if preview.changes {
                "merged"
            } else {
                "unchanged"
            },
            held.unwrap_or_default()
        );
        if only_content {
            content
        } else {
            format!("{}\n{content}", paint(BOLD, title))
        }
    };
    report
        .previews
        .iter()
        .map(preview)
        .collect::<Vec<_>>()
        .join("\n")
}

pub fn modules(reports: &[AgentReport]) -> String {
    let block = |report: &AgentReport| {
        let row = |module: &ModuleReport| {
            let commit = module.commit.as_deref().map_or("-", short).to_owned();
            let state = if module.state == ModuleState::Current {
                module.state.name()
            } else {
                paint(
                    YELLOW,
                    module_change(
                        &ModuleReport {
                            previous_source: None,
                            ..module.clone()
                        },
                        "",
                    ),
                )
            };
            // An include is known by its source alone.
            let name = if module.id == module.source {
                "(include)".to_owned()
            } else {
                safe(&module.id)
            };
            [name, commit, state, safe(&module.source)]
        };
        let age = report
            .answer_age
            .map(|seconds| format!(" (remotes asked {} ago)", style::age(seconds)))
            .unwrap_or_default();
        let rows: Vec<_> = report
            .modules
            .iter()
            .chain(&report.includes)
            .map(row)
            .collect();
        (!rows.is_empty()).then(|| {
            let rows = table(["MODULE", "COMMIT", "STATE", "SOURCE"], rows, false);
            format!("{}{age}\n{rows}", paint(BOLD, safe(&report.slug)))
        })
    };
    let blocks: Vec<String> = reports.iter().filter_map(block).collect();
    if blocks.is_empty() {
        "No modules.\n".to_owned()
    } else {
        blocks.join("\n")
    }
}
