//! Turns the flags of a command line into the settings of its run.

use crate::cli::args::{CliArgs, CliCommand, PolicyName};
use crate::error::{Error, Result};
use crate::plan::Settings;
use crate::runtime::Fit;
use crate::source::FreshnessPolicy;
use crate::store::RuntimeName;

pub(super) fn settings(cli: &CliArgs) -> Result<Settings> {
    let merging = cli.command.merging();
    let (runtimes, fit) = runtimes(&cli.command);
    let may_fetch_base = cli.command.is_local_edit() && !cli.remote.offline;
    Ok(Settings {
        runtimes,
        fit,
        freshness: freshness(cli),
        base_freshness: may_fetch_base.then_some(FreshnessPolicy::IfOlder(cli.remote.max_age)),
        token: token(cli)?,
        token_variable: cli.remote.token_env.clone(),
        no_modules: cli.remote.no_modules,
        show_secrets: cli.show_secrets,
        conservative: merging.policy == PolicyName::Conservative,
        reconcile_runtime: merging.reconcile_runtime,
        hold_risky: matches!(&cli.command, CliCommand::Upgrade(upgrade) if upgrade.hold_risky),
        retry: matches!(&cli.command, CliCommand::Upgrade(upgrade) if upgrade.retry),
        explain_files: matches!(
            cli.command,
            CliCommand::Diff(_) | CliCommand::Conflicts(_) | CliCommand::Resolve(_)
        ),
    })
}

fn freshness(cli: &CliArgs) -> FreshnessPolicy {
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

/// The runtimes of `--for`, and whether every agent must suit them, which is not asked of a whole group.
fn runtimes(command: &CliCommand) -> (Vec<RuntimeName>, Fit) {
    let (names, is_all) = match command {
        CliCommand::Install(install) => {
            let picks_all = install.pick.iter().any(|name| name == "*");
            (&install.runtimes.names, install.all || picks_all)
        }
        CliCommand::Upgrade(upgrade) => (&upgrade.runtimes, upgrade.selection.all),
        CliCommand::Adopt(adopt) => (&adopt.runtimes.names, adopt.all),
        _ => return Default::default(),
    };
    match is_all {
        true => (names.clone(), Fit::WhereItFits),
        false => (names.clone(), Fit::Required),
    }
}

fn token(cli: &CliArgs) -> Result<Option<String>> {
    let Some(variable) = &cli.remote.token_env else {
        return Ok(cli.remote.token.clone());
    };
    match std::env::var(variable) {
        Ok(token) if !token.is_empty() => Ok(Some(token)),
        _ => Err(Error::new("the variable that --token-env names is not set")
            .with_hint("give the variable's name, not its value, and export it")),
    }
}
