//! `agent log`: what the author said of each change.

use super::summary::{remaining, title};
use crate::cli::escape::safe;
use crate::cli::text::style::{DIM, YELLOW, paint, short};
use crate::cli::view::AgentView;
use crate::wording::counted;

const RETIRED: &str = "retired, since its author has removed it";

/// A line for each commit below its agent, and a count of the agents that have none.
pub fn log(views: &[AgentView]) -> String {
    let (mut out, mut current) = (String::new(), 0);
    for view in views {
        let Some(commits) = &view.commits else {
            continue;
        };
        let summary = match (commits.len(), view.retired) {
            (0, true) => RETIRED.to_owned(),
            (count, true) => format!("{}; {RETIRED}", counted(count, "commit")),
            (0, false) if views.len() > 1 => {
                current += 1;
                continue;
            }
            (0, false) => "no new commits".to_owned(),
            (count, false) => counted(count, "commit"),
        };
        out += &format!("{}: {summary}\n", title(view));
        for it in commits {
            let id = paint(YELLOW, short(&it.commit));
            let author = paint(DIM, format!("({})", safe(&it.author)));
            out += &format!("  {id}  {}  {} {author}\n", it.date, safe(&it.subject));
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
