//! The lines about the sources of agents.

use crate::cli::escape::safe;
use crate::cli::text::style::{DIM, YELLOW, paint, short};
use crate::cli::view::AgentView;
use crate::wording::counted;

/// More agents of one repository than this are counted, not named.
const MOST_NAMED: usize = 3;

/// Whether a source is remote, and not a path on this machine. The digest of a local directory tells a person
/// nothing, so tables show only the revisions of the others.
pub fn is_remote(source: &str) -> bool {
    !source.is_empty() && !source.starts_with('/')
}

/// A source, with its revision if it is remote.
pub fn at_revision(source: &str, revision: Option<&str>) -> String {
    match revision {
        Some(revision) if is_remote(source) => format!("{source} at {}", short(revision)),
        _ => source.to_owned(),
    }
}

/// The lines that state a change of source; none if there is no change.
pub(super) fn change_lines(view: &AgentView) -> String {
    let Some(change) = &view.source_change else {
        return String::new();
    };
    format!(
        "  {}  from {}\n                  to {}\n",
        paint(YELLOW, "source changes"),
        safe(&change.from),
        safe(&change.to)
    )
}

/// A line for each remote and revision that some of the agents are at.
pub(super) fn installed_from(views: &[AgentView]) -> String {
    let mut groups: Vec<(String, Vec<&str>)> = Vec::new();
    for view in views.iter().filter(|view| is_remote(&view.source)) {
        let source = match view.source.split_once("#subdirectory=") {
            Some((repository, _)) if views.len() > 1 => repository,
            _ => &view.source,
        };
        let source = at_revision(source, view.revision.as_deref());
        match groups.iter_mut().find(|(known, _)| *known == source) {
            Some((_, slugs)) => slugs.push(&view.slug),
            None => groups.push((source, vec![&view.slug])),
        }
    }
    let mut out = String::new();
    for (source, slugs) in groups {
        let who = if slugs.len() > MOST_NAMED {
            counted(slugs.len(), "agent")
        } else {
            slugs.join(", ")
        };
        out += &format!("{}\n", paint(DIM, safe(format!("{who}: {source}"))));
    }
    out
}
