//! `agent status --format notice`, which a tool runs as its session starts. It never fails, and hardly waits.

use std::process::Command;
use std::sync::mpsc;
use std::time::Duration;

use crate::catalog::{RunSettings, Session};
use crate::cli::args::CliArgs;
use crate::cli::text::notice::{self, NoticeScope};
use crate::cli::view::CommandOutput;
use crate::config::RuntimeName;
use crate::error::Result;
use crate::operations::query::notice::{WaitingAgents, claim_renewal};
use crate::progress::NoProgress;
use crate::runtime::tools::Tool;
use crate::source::FreshnessPolicy;
use crate::store::{Homes, Ledger, OpenMode, Store};
use crate::{platform, process};

/// Another process may hold a lock while it waits for a remote. After this long, the last findings are given.
const PATIENCE: Duration = Duration::from_secs(2);

pub(super) fn notice(cli: &CliArgs, reader: Option<&RuntimeName>) -> CommandOutput {
    let message = notice::message(&findings(cli));
    let hook = reader.and_then(|name| Tool::named(name.as_str())?.start_hook.as_ref());
    let is_strict = hook.is_some_and(|it| it.refuses_other_keys);
    CommandOutput::new(message.map_or(String::new(), |it| notice::for_hooks(&it, is_strict)))
}

/// A tool loads the user's skills and the project's, so both are looked at. `None` is one that cannot be checked.
fn findings(cli: &CliArgs) -> Vec<(NoticeScope, Option<WaitingAgents>)> {
    let Ok(here) = super::project::homes(cli).or_else(|_| Homes::from_environment()) else {
        return vec![(NoticeScope::Home, None)];
    };
    let mut scopes = vec![(NoticeScope::Home, here.outside_project())];
    if here.project().is_some() {
        scopes[0].0 = NoticeScope::HomeFromProject;
        scopes.push((NoticeScope::Project, here));
    }
    // Opening a stranger's repository must not make us call the remotes in its lock, or repeat its names.
    scopes.retain(|(_, homes)| Ledger::new(homes).exists());
    let found = scopes.into_iter().map(|(scope, homes)| {
        let waiting =
            look(cli, scope, homes).inspect_err(|error| tracing::debug!("no notice: {error}"));
        (scope, waiting.ok())
    });
    found.collect()
}

fn look(cli: &CliArgs, scope: NoticeScope, homes: Homes) -> Result<WaitingAgents> {
    let store = Store::open(homes.clone(), OpenMode::Read)?;
    let max_age = cli.remote.max_age.unwrap_or(store.config.network.max_age.0);
    let found = find_in_time(homes, cli.remote.no_modules, max_age);
    let waiting = found.unwrap_or_else(|| WaitingAgents::as_last_seen(&store))?;
    if waiting.needs_renewal && !cli.remote.offline && claim_renewal(&store, max_age) {
        renew(scope, max_age);
    }
    Ok(waiting)
}

fn find_in_time(
    homes: Homes,
    no_modules: bool,
    max_age: Duration,
) -> Option<Result<WaitingAgents>> {
    let find = move || {
        let settings = RunSettings {
            freshness: FreshnessPolicy::Never(Some(Duration::MAX)),
            no_modules,
            ..RunSettings::default()
        };
        let store = Store::open(homes, OpenMode::Read)?;
        WaitingAgents::find(&Session::new(&store, settings, &NoProgress)?, max_age)
    };
    let (sender, receiver) = mpsc::channel();
    let worker = std::thread::Builder::new().stack_size(process::STACK_SIZE);
    worker.spawn(move || sender.send(find())).ok()?;
    receiver.recv_timeout(PATIENCE).ok()
}

/// Starts a `status` that asks the remotes, and leaves their answers for the next notice.
fn renew(scope: NoticeScope, max_age: Duration) {
    let started = std::env::current_exe().and_then(|program| {
        let mut status = Command::new(program);
        status.args(["status", "--max-age", &format!("{}s", max_age.as_secs())]);
        status.args((scope != NoticeScope::Project).then_some("--global"));
        platform::start_detached(&mut status)
    });
    if let Err(cause) = started {
        tracing::debug!("the renewal did not start: {cause}");
    }
}
