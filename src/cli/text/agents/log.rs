//! `agent log`: what the author said of each change.

use super::summary::{remaining, title};
use crate::cli::escape::safe;
use crate::cli::text::style::{DIM, YELLOW, paint, short};
use crate::cli::view::AgentView;
use crate::wording::counted;

/// A line for each commit below its agent, and a count of the agents that have none.
pub fn log(views: &[AgentView]) -> String {
    let (mut out, mut current) = (String::new(), 0);
    for view in views {
        match view.commits.as_deref() {
            None => {}
            Some([]) if views.len() > 1 => current += 1,
            Some([]) => out += &format!("{}: no new commits\n", title(view)),
            Some(commits) => {
                out += &format!("{}: {}\n", title(view), counted(commits.len(), "commit"));
                for it in commits {
                    let id = paint(YELLOW, short(&it.commit));
                    let author = paint(DIM, format!("({})", safe(&it.author)));
                    out += &format!("  {id}  {}  {} {author}\n", it.date, safe(&it.subject));
                }
            }
        }
    }
    if current > 0 {
        out += &format!(
            "{} with no new commits.\n",
            remaining(current, !out.is_empty())
        );
    }
    out
}
