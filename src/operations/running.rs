//! How operations are run: on several agents at once, and again if a file was saved meanwhile.

use crate::catalog::{BundleRequest, SelectedAgent, Session, fetch};
use crate::config::RuntimeName;
use crate::error::{ErrorKind, Result};
use crate::process::{computing_threads, in_parallel, most_threads};
use crate::runtime::is_site;
use crate::source::FreshnessPolicy;

/// How often an operation is planned when files keep changing between its plan and its write.
const ATTEMPTS: usize = 3;

/// Whether an operation is carried out.
#[derive(Clone, Copy, PartialEq)]
pub enum RunMode {
    Apply,
    /// It is only planned, and the outcome is what it would be.
    DryRun,
}

/// What the work on each agent mostly waits for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Bottleneck {
    Remotes,
    Disk,
    /// Each writes many files, and the cores need other work while those are flushed.
    Flushes,
    /// One call to a site serves all the agents that are being worked on.
    Site,
}

impl Bottleneck {
    /// What comparing these agents with their bundles will wait for.
    fn for_agents(session: &Session<'_>, agents: &[SelectedAgent]) -> Bottleneck {
        let may_ask = !matches!(session.settings.freshness, FreshnessPolicy::Never(_));
        let has_remote = |SelectedAgent { record, .. }: &SelectedAgent| {
            record.origin().path().is_none()
                || (!session.settings.no_modules && !record.cache_entries().is_empty())
        };
        let bottleneck = match may_ask && agents.iter().any(has_remote) {
            true => Bottleneck::Remotes,
            false => Bottleneck::Disk,
        };
        let runtimes = agents.iter().flat_map(|it| &it.record.placement.runtimes);
        bottleneck.unless_site(session, runtimes)
    }

    /// Returns `Site` if one of the runtimes is a site, and else `self`.
    pub(super) fn unless_site<'n>(
        self,
        session: &Session<'_>,
        runtimes: impl IntoIterator<Item = &'n RuntimeName>,
    ) -> Bottleneck {
        let mut names = runtimes.into_iter();
        match names.any(|name| is_site(session.store, name)) {
            true => Bottleneck::Site,
            false => self,
        }
    }

    /// How many agents to work on at once: many if they wait on remotes, else enough to keep the cores and the disk busy.
    fn width(self) -> usize {
        match self {
            Bottleneck::Site => 64,
            Bottleneck::Remotes => 32,
            Bottleneck::Disk => (computing_threads() + 2).min(16),
            Bottleneck::Flushes => (computing_threads() * 4).min(16),
        }
    }
}

/// Works on several items at once, and keeps their order.
pub(super) fn for_each<I: Sync, T: Send>(
    session: &Session<'_>,
    items: &[I],
    bottleneck: Bottleneck,
    work: impl Fn(&I) -> T + Sync,
) -> Vec<T> {
    session.progress.begin(items.len());
    let (batches, width) = (&session.runner.batches, bottleneck.width());
    batches.begin(width.min(most_threads().saturating_add(1)), items.len());
    in_parallel(items, width, |item| {
        let result = work(item);
        batches.finished_one();
        session.progress.finished_one();
        result
    })
}

/// Like [`for_each`], for work that compares installed agents with their bundles.
pub(super) fn for_each_agent<T: Send>(
    session: &Session<'_>,
    agents: &[SelectedAgent],
    work: impl Fn(&SelectedAgent) -> T + Sync,
) -> Vec<T> {
    for SelectedAgent { record, request } in agents {
        let own = BundleRequest::of(record.origin().clone());
        fetch::announce(session, request.as_ref().unwrap_or(&own), Some(record));
    }
    for_each(
        session,
        agents,
        Bottleneck::for_agents(session, agents),
        work,
    )
}

/// Tries again while the failure is that a file changed under it.
pub(super) fn retrying<T>(mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    for _ in 1..ATTEMPTS {
        match attempt() {
            Err(error) if error.kind == ErrorKind::Stale => {}
            result => return result,
        }
    }
    attempt()
}
