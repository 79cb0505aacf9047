//! Shows everything that is not an agent's drift: lists, bundles, findings and the cache.

use std::fmt::Write;

use super::output::Paths;
use super::style::{
    self, BOLD, GREEN, RED, YELLOW, clipped, paint, safe, safe_lines, short, table,
};
use crate::bundle::Severity;
use crate::engine::doctor::Problem;
use crate::engine::inspect::{Inspection, Validation};
use crate::engine::upkeep::{Installed, RegistryReport};
use crate::engine::{PastOperation, counted};
use crate::registry::State;
use crate::source::cache::Entry;

fn or_dash(value: Option<&str>) -> String {
    safe(value.unwrap_or("-"))
}

pub fn installed(agents: &[Installed]) -> String {
    let row = |agent: &Installed| {
        let notes = [
            (agent.bundle_slug != agent.slug).then(|| format!("from {}", agent.bundle_slug)),
            agent.pinned.then(|| "pinned".to_owned()),
            (agent.open_conflicts > 0).then(|| counted(agent.open_conflicts, "conflict")),
        ];
        let notes: Vec<String> = notes.into_iter().flatten().collect();
        [
            safe(&agent.slug),
            agent.kind.traits().name.to_owned(),
            clipped(&or_dash(agent.version.as_deref()), 20),
            notes.join(", "),
        ]
    };
    if agents.is_empty() {
        "No agents are installed.\n".to_owned()
    } else {
        table(
            ["AGENT", "KIND", "VERSION", "NOTES"],
            agents.iter().map(row),
            true,
        )
    }
}

pub fn history(operations: &[PastOperation]) -> String {
    let row = |past: &PastOperation| {
        let at = jiff::Timestamp::from_second(past.at)
            .map(|at| at.to_string().replace('T', " ")[..16].to_owned());
        let undone = if past.undone { " (rolled back)" } else { "" };
        [
            past.id.to_string(),
            at.unwrap_or_default(),
            past.operation.to_string(),
            format!("{}{undone}", safe(&past.summary)),
        ]
    };
    if operations.is_empty() {
        "No history is kept.\n".to_owned()
    } else {
        table(
            ["ID", "WHEN (UTC)", "OPERATION", "WHAT"],
            operations.iter().map(row),
            false,
        )
    }
}

pub fn inspection(bundle: &Inspection) -> String {
    let facts = [
        (
            "bundle",
            Some(bundle.bundle_slug.clone()).filter(|slug| !slug.is_empty()),
        ),
        (
            "agent",
            Some(bundle.agent_slug.clone()).filter(|slug| *slug != bundle.bundle_slug),
        ),
        ("kind", Some(bundle.kind.traits().name.to_owned())),
        ("version", bundle.version.clone()),
        (
            "about",
            bundle
                .description
                .as_ref()
                .map(|text| clipped(text.lines().next().unwrap_or_default(), style::width() - 14)),
        ),
        ("source", Some(bundle.source.clone())),
        ("revision", bundle.revision.clone()),
        (
            "installed as",
            Some(bundle.installed_as.join(", ")).filter(|slugs| !slugs.is_empty()),
        ),
    ];
    let mut out = table(
        ["", ""],
        facts
            .into_iter()
            .filter_map(|(name, value)| Some([paint(BOLD, name), safe(value?)])),
        false,
    );
    let parts = bundle.contents.iter().map(|part| {
        [
            safe(&part.name),
            part.files.to_string(),
            style::bytes(part.bytes),
        ]
    });
    out = out + "\n" + &table(["CONTENTS", "FILES", "SIZE"], parts, false);
    if !bundle.modules.is_empty() {
        out = out
            + "\n"
            + &table(
                ["MODULE", "SOURCE"],
                bundle
                    .modules
                    .iter()
                    .map(|(id, source)| [safe(id), or_dash(source.as_deref())]),
                false,
            );
    }
    for (title, lines) in [("INCLUDES", &bundle.includes), ("POLICY", &bundle.policy)]
        .into_iter()
        .filter(|(_, lines)| !lines.is_empty())
    {
        out = out + "\n" + &table([title], lines.iter().map(|line| [safe(line)]), false);
    }
    out
}

pub fn validation(validation: &Validation) -> String {
    let mut out = String::new();
    for finding in &validation.findings {
        let place: Vec<String> = [
            Some(safe(&finding.file)).filter(|file| !file.is_empty()),
            finding.line.map(|line| line.to_string()),
            finding.column.map(|column| column.to_string()),
        ]
        .into_iter()
        .flatten()
        .map(|part| part + ":")
        .collect();
        let label = if finding.severity == Severity::Error {
            paint(RED, "error:")
        } else {
            paint(YELLOW, "warning:")
        };
        let _ = writeln!(
            out,
            "{}",
            format!("{} {label} {}", place.concat(), safe(&finding.message)).trim_start()
        );
    }
    let errors = validation
        .findings
        .iter()
        .filter(|finding| finding.severity == Severity::Error)
        .count();
    let verdict = match validation.findings.len() {
        0 => paint(GREEN, "valid"),
        all => format!(
            "{}, {}",
            counted(errors, "error"),
            counted(all - errors, "warning")
        ),
    };
    format!(
        "{out}{}: {verdict}\n",
        paint(
            BOLD,
            safe(
                validation
                    .bundle_slug
                    .as_ref()
                    .unwrap_or(&validation.source)
            )
        )
    )
}

pub fn registry(report: &RegistryReport) -> String {
    if report.registrations.is_empty() {
        return "Nothing is registered.\n".to_owned();
    }
    let registrations = report.registrations.iter().map(|registration| {
        let state = format!("{:?}", registration.state).to_lowercase();
        let by = registration
            .registered_by
            .rsplit('/')
            .next()
            .unwrap_or_default();
        [
            if registration.state == State::Missing {
                paint(RED, state)
            } else {
                state
            },
            safe(by),
            safe(&registration.location),
        ]
    });
    let mut out = table(["TYPE", "REGISTERED BY", "LOCATION"], registrations, false) + "\n";
    let bundles = report.bundles.iter().map(|bundle| match &bundle.error {
        Some(error) => [safe(&bundle.slug), paint(RED, "error"), safe(error)],
        None => [
            safe(&bundle.slug),
            bundle
                .kind
                .map_or("in an index", |kind| kind.traits().name)
                .to_owned(),
            or_dash(bundle.version.as_deref()),
        ],
    });
    out += &if report.bundles.is_empty() {
        "No bundles are found there.\n".to_owned()
    } else {
        table(["BUNDLE", "KIND", "VERSION"], bundles, false)
    };
    out
}

pub fn cache(entries: &[Entry]) -> String {
    let row = |entry: &Entry| {
        let users = match entry.used_by.as_slice() {
            [] => format!("nobody for {}", style::age(entry.idle)),
            [only] => safe(only),
            many => counted(many.len(), "agent"),
        };
        [
            short(&entry.revision).to_owned(),
            style::bytes(entry.bytes),
            users,
            safe(&entry.source),
        ]
    };
    if entries.is_empty() {
        String::new()
    } else {
        table(
            ["REVISION", "SIZE", "USED BY", "SOURCE"],
            entries.iter().map(row),
            false,
        )
    }
}

/// `3 entries, 1.20 MB`.
pub fn cache_total(entries: &[Entry]) -> String {
    let bytes = style::bytes(entries.iter().map(|entry| entry.bytes).sum());
    format!(
        "{} {}, {bytes}",
        entries.len(),
        if entries.len() == 1 {
            "entry"
        } else {
            "entries"
        }
    )
}

pub fn cache_damage(entries: &[Entry]) -> String {
    let line = |entry: &Entry| {
        Some(format!(
            "{} {} at {}: {}\n",
            paint(RED, "damaged:"),
            safe(&entry.source),
            short(&entry.revision),
            safe(entry.damage.as_ref()?)
        ))
    };
    let damaged: Vec<String> = entries.iter().filter_map(line).collect();
    format!(
        "{}Checked {}: {} damaged.\n",
        damaged.concat(),
        cache_total(entries),
        damaged.len()
    )
}

pub fn problems(problems: &[Problem]) -> String {
    let block = |problem: &Problem| match problem.repaired {
        true => format!("{} {}\n", paint(GREEN, "repaired:"), safe(&problem.problem)),
        false => format!(
            "{} {}\n remedy: {}\n",
            paint(RED, "problem:"),
            safe(&problem.problem),
            safe_lines(&problem.remedy).replace('\n', "\n         ")
        ),
    };
    if problems.is_empty() {
        "No problems found.\n".to_owned()
    } else {
        problems.iter().map(block).collect::<Vec<_>>().join("\n")
    }
}

pub fn paths(paths: &Paths) -> String {
    let Paths {
        config,
        drop_ins,
        agents,
        modules,
        state,
        cache,
    } = paths;
    let rows = [
        ("config", config),
        ("drop-ins", drop_ins),
        ("agents", agents),
        ("modules", modules),
        ("state", state),
        ("cache", cache),
    ];
    table(
        ["", ""],
        rows.map(|(name, path)| [paint(BOLD, name), safe(path.display())]),
        false,
    )
}
