//! From the flags of a command line to the settings of its run.

use crate::cli::args::{Cli, Command, Policy};
use crate::error::{Error, Result};
use crate::plan::Settings;
use crate::runtime::Fit;
use crate::source::FreshnessPolicy;
use crate::store::RuntimeName;

pub(super) fn settings(cli: &Cli) -> Result<Settings> {
    let merging = cli.command.merging();
    let (runtimes, fit) = runtimes(&cli.command);
    Ok(Settings {
        runtimes,
        fit,
        freshness: freshness(cli),
        base_freshness: base_freshness(cli),
        token: token(cli)?,
        token_variable: cli.remote.token_env.clone(),
        no_modules: cli.remote.no_modules,
        show_secrets: cli.show_secrets,
        conservative: merging.policy == Policy::Conservative,
        reconcile_runtime: merging.reconcile_runtime,
        hold_risky: matches!(&cli.command, Command::Upgrade(upgrade) if upgrade.hold_risky),
        retry: matches!(&cli.command, Command::Upgrade(upgrade) if upgrade.retry),
        explain_files: matches!(
            cli.command,
            Command::Diff(_) | Command::Conflicts(_) | Command::Resolve(_)
        ),
    })
}

fn base_freshness(cli: &Cli) -> Option<FreshnessPolicy> {
    if cli.command.is_local_edit() && !cli.remote.offline {
        return Some(FreshnessPolicy::IfOlder(cli.remote.max_age));
    }
    None
}

fn freshness(cli: &Cli) -> FreshnessPolicy {
    let remote = &cli.remote;
    if remote.offline || cli.command.is_local_edit() {
        FreshnessPolicy::Never(remote.max_age)
    } else if remote.refresh {
        FreshnessPolicy::Required
    } else if remote.max_age.is_none() && cli.command.needs_fresh_answers() {
        FreshnessPolicy::Always
    } else {
        FreshnessPolicy::IfOlder(remote.max_age)
    }
}

/// Among all agents, one that a runtime would not load is no failure.
fn runtimes(command: &Command) -> (Vec<RuntimeName>, Fit) {
    let (names, is_all) = match command {
        Command::Install(install) => {
            let picks_all = install.pick.iter().any(|name| name == "*");
            (&install.runtimes.names, install.all || picks_all)
        }
        Command::Upgrade(upgrade) => (&upgrade.runtimes, upgrade.selection.all),
        Command::Adopt(adopt) => (&adopt.runtimes.names, adopt.all),
        _ => return Default::default(),
    };
    (
        names.clone(),
        if is_all {
            Fit::WhereItFits
        } else {
            Fit::Required
        },
    )
}

fn token(cli: &Cli) -> Result<Option<String>> {
    let Some(variable) = &cli.remote.token_env else {
        return Ok(cli.remote.token.clone());
    };
    match std::env::var(variable) {
        Ok(token) if !token.is_empty() => Ok(Some(token)),
        _ => Err(Error::new("the variable that --token-env names is not set")
            .with_hint("give the variable's name, not its value, and export it")),
    }
}
