//! `agent adopt`.

use super::run::{Run, done_with_conflicts};
use crate::cli::args;
use crate::cli::output::Output;
use crate::cli::report::AgentReport;
use crate::error::Result;
use crate::operations::Placement;
use crate::operations::adopt::{self, BaseChoice};
use crate::plan::lookup;

pub(super) fn adopt(run: &Run<'_>, arguments: &args::Adopt) -> Result<Output> {
    let context = run.context;
    let given = match &arguments.base {
        Some(base) => Some(lookup::bundle(context, base)?),
        None => None,
    };
    let base = match &given {
        Some(request) => BaseChoice::Given(request),
        None if arguments.no_base => BaseChoice::None,
        None => BaseChoice::Search,
    };
    let placement = Placement {
        slug: arguments.slug.as_deref(),
        into: arguments.into.as_deref(),
    };
    let request = lookup::bundle(context, &arguments.source)?;
    let report = AgentReport::from(adopt::adopt(context, &request, base, placement)?);

    let mut advice = None;
    if report.counts.conflict > 0 && given.is_none() && report.base.is_none() {
        advice = Some(format!(
            "with no base, old values and your edits look alike. If you have the release that it was \
             copied from:\nagent rollback {}, then adopt it again with --base RELEASE",
            report.slug
        ));
    }
    Ok(done_with_conflicts(report).advised(advice))
}
