//! `diff --format markdown`, for a pull request or a chat. All text from bundles is inside code, so none of it can
//! become a link, an image, a mention or HTML.

use std::fmt::Write;

use super::agents::module_change;
use super::changes::{self, Detail};
use super::style::safe;
use crate::engine::report::{AgentReport, Drift};

/// More backticks than any run of them in `text`.
fn fence(text: &str, least: usize) -> String {
    "`".repeat(
        text.split(|letter| letter != '`')
            .map(|run| run.len() + 1)
            .max()
            .unwrap_or(0)
            .max(least),
    )
}

fn code(text: impl std::fmt::Display) -> String {
    let text = safe(text);
    let (fence, pad) = (
        fence(&text, 1),
        if text.contains('`') || text.is_empty() {
            " "
        } else {
            ""
        },
    );
    format!("{fence}{pad}{text}{pad}{fence}")
}

pub fn diff(reports: &[AgentReport], detail: Detail) -> String {
    let mut out =
        "| Agent | Drift | To apply | Local | Conflicts |\n| --- | --- | ---: | ---: | ---: |\n"
            .to_owned();
    for AgentReport {
        slug,
        drift,
        counts,
        ..
    } in reports
    {
        let slug = code(slug).replace('|', "\\|");
        let _ = writeln!(
            out,
            "| {slug} | {} | {} | {} | {} |",
            drift.name(),
            counts.clean_apply,
            counts.preserve_local,
            counts.conflict
        );
    }
    for report in reports
        .iter()
        .filter(|report| report.drift != Drift::None || !report.warnings.is_empty())
    {
        let _ = writeln!(out, "\n### {}: {}", code(&report.slug), report.drift.name());
        let notes = report
            .error
            .iter()
            .map(|error| ("Error", error))
            .chain(report.warnings.iter().map(|warning| ("Warning", warning)));
        out.extend(notes.map(|(label, note)| format!("\n**{label}:** {}\n", code(note))));
        let (shown, rest) = changes::folded(&report.changes, detail);
        for change in shown {
            let body = anstream::adapter::strip_str(&changes::body(
                change,
                Detail {
                    plain: true,
                    ..detail
                },
            ))
            .to_string();
            let _ = writeln!(
                out,
                "\n**{}** {} ({})",
                change.class.name(),
                code(&change.address),
                change.reason.words()
            );
            out.extend(
                (!body.is_empty()).then(|| format!("\n{0}diff\n{body}{0}\n", fence(&body, 3))),
            );
        }
        out.extend(rest.map(|rest| format!("\n{rest}\n")));
        for module in report
            .modules
            .iter()
            .chain(&report.includes)
            .filter(|module| module.state.is_behind())
        {
            let _ = writeln!(
                out,
                "\n**module** {}: {}",
                code(&module.id),
                code(module_change(module, " "))
            );
        }
    }
    out
}
