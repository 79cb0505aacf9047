//! The lines about an agent's runtimes.

use crate::cli::escape::safe;
use crate::cli::text::style::{YELLOW, paint};
use crate::cli::view::AgentView;
use crate::config::RuntimeName;
use crate::wording::listed;

/// A note such as `for claude, codex`, or `None` if no runtime is recorded.
pub fn runtimes_note(runtimes: &[RuntimeName]) -> Option<String> {
    (!runtimes.is_empty()).then(|| format!("for {}", listed(runtimes)))
}

/// The words for an agent that has gained a runtime.
pub fn runs_in(view: &AgentView) -> String {
    format!("now runs in {}", listed(&view.runtimes))
}

/// Lists the pushed addresses, for an upgrade that had nothing else to do.
pub fn pushed_line(view: &AgentView) -> String {
    if view.pushed.is_empty() {
        return String::new();
    }
    format!("  {:14}  {}\n", "pushed", safe(listed(&view.pushed)))
}

/// A line for each thing that an upgrade would give a runtime, and for each change that it leaves to one.
pub fn lacking_lines(view: &AgentView) -> String {
    let mut out = String::new();
    for (noun, things) in [
        ("runtime", &view.runtimes_lack),
        ("withheld", &view.withheld),
    ] {
        let noun = paint(YELLOW, format!("{noun:14}"));
        out.extend(things.iter().map(|it| format!("  {noun}  {}\n", safe(it))));
    }
    out
}
