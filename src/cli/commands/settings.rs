//! Turns the flags of a command line into the settings of its run.

use crate::catalog::RunSettings;
use crate::cli::args::{CliArgs, CliCommand, PolicyName};
use crate::error::{Error, Result};
use crate::source::FreshnessPolicy;

pub(super) fn settings(cli: &CliArgs) -> Result<RunSettings> {
    let merging = cli.command.merging();

    let may_fetch_base = cli.command.is_local_edit() && !cli.remote.offline;
    Ok(RunSettings {
        freshness: freshness(cli),
        base_freshness: may_fetch_base.then_some(FreshnessPolicy::IfOlder(cli.remote.max_age)),
        token: token(cli)?,
        // A module's ref moves upstream, and its files are on this machine only.
        no_modules: cli.remote.no_modules
            || matches!(cli.command, CliCommand::Sync { check: true, .. }),
        show_secrets: cli.show_secrets,
        conservative: merging.policy == PolicyName::Conservative,
        reconcile_runtime: merging.reconcile_runtime,
        explain_files: matches!(
            cli.command,
            CliCommand::Diff(_) | CliCommand::Conflicts { .. } | CliCommand::Resolve(_)
        ),
        tools: match &cli.command {
            CliCommand::Install(arguments) => arguments.runtimes.names.clone(),
            CliCommand::Adopt(arguments) => arguments.runtimes.names.clone(),
            CliCommand::Upgrade(arguments) => arguments.runtimes.clone(),
            _ => Vec::new(),
        },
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
