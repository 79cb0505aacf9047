//! The message of `status --format notice`. It reaches a model, so it has no text of a bundle but a few slugs.

use std::collections::BTreeSet;

use serde_json::json;

use crate::cli::escape::{safe, safe_json};
use crate::cli::text::style::clipped;
use crate::operations::query::notice::WaitingAgents;
use crate::tree::Slug;
use crate::wording::{PROGRAM, listed_up_to};

const MOST_NAMED: usize = 5;
const SLUG_COLUMNS: usize = 40;

/// Whose agents a part of the notice is about.
#[derive(Clone, Copy, PartialEq)]
pub enum NoticeScope {
    Home,
    /// The home's, in a folder where commands act on a project.
    HomeFromProject,
    Project,
}

/// A sentence for each thing that waits, with its command. `None` if nothing does.
pub fn message(found: &[(NoticeScope, Option<WaitingAgents>)]) -> Option<String> {
    let mut sentences = Vec::new();
    for (scope, waiting) in found {
        let (place, flag) = match scope {
            NoticeScope::Home => ("", ""),
            NoticeScope::HomeFromProject => ("", " --global"),
            NoticeScope::Project => (" in this project", ""),
        };
        let Some(waiting) = waiting else {
            sentences.push(format!(
                "Your skills{place} could not be checked: `{PROGRAM} doctor{flag}`."
            ));
            continue;
        };
        for (slugs, what, command) in [
            (&waiting.updates, "Updates wait for", "upgrade --all"),
            (&waiting.conflicts, "Conflicts wait in", "resolve"),
            (&waiting.damaged, "Files or edits are gone from", "status"),
        ] {
            if !slugs.is_empty() {
                let names = named(slugs);
                sentences.push(format!(
                    "{what} {names}{place}: `{PROGRAM} {command}{flag}`."
                ));
            }
        }
    }
    (!sentences.is_empty()).then(|| sentences.join(" "))
}

fn named(slugs: &BTreeSet<Slug>) -> String {
    let names = slugs.iter().map(|slug| clipped(&safe(slug), SLUG_COLUMNS));
    listed_up_to(MOST_NAMED, &Vec::from_iter(names))
}

/// One line of JSON, with the message under the key that each tool reads. `is_strict` leaves out Copilot's and Cursor's.
pub fn for_hooks(message: &str, is_strict: bool) -> String {
    let context = format!(
        "From agent-bundles, which updates the user's skills: {message} Tell the user, and act only if asked."
    );
    let mut output = json!({
        "systemMessage": message,
        "hookSpecificOutput": {"hookEventName": "SessionStart", "additionalContext": context},
    });
    if !is_strict {
        output["additionalContext"] = json!(context);
        output["additional_context"] = json!(context);
    }
    safe_json(&output.to_string()) + "\n"
}
