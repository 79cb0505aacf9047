//! Completes slugs and paths for a shell. The shell's script calls the program again, so it knows today's slugs.

use std::ffi::OsStr;

use anyhow::Context as _;
use clap_complete::engine::{CompletionCandidate, PathCompleter, ValueCompleter};
use clap_complete::env::{Bash, CompleteEnv, EnvCompleter, Fish, Zsh};

use super::{CliArgs, ShellName};
use crate::catalog::{RunSettings, Session, lookup};
use crate::error::Result;
use crate::progress::NoProgress;
use crate::store::{Homes, OpenMode, Store};

/// The environment variable that a shell's script sets when it calls the program for candidates.
const VARIABLE: &str = "AGENT_BUNDLES_COMPLETE";

/// If a shell's script has called, prints the candidates and ends the program.
pub fn complete_if_asked() {
    CompleteEnv::with_factory(CliArgs::as_called)
        .var(VARIABLE)
        .complete();
}

/// The script that a shell loads.
pub fn script(shell: ShellName) -> anyhow::Result<String> {
    let completer: &dyn EnvCompleter = match shell {
        ShellName::Bash => &Bash,
        ShellName::Zsh => &Zsh,
        ShellName::Fish => &Fish,
    };
    let (name, mut script) = (&super::name::called_name(), Vec::new());
    completer
        .write_registration(VARIABLE, name, name, name, &mut script)
        .context("cannot make the completion script")?;
    Ok(String::from_utf8_lossy(&script).into_owned())
}

/// The installed agents that start with what was typed.
pub fn complete_agent(typed: &OsStr) -> Vec<CompletionCandidate> {
    complete(typed, agent_slugs)
}

/// The registered bundles that start with what was typed.
pub fn complete_bundle(typed: &OsStr) -> Vec<CompletionCandidate> {
    complete(typed, |session| Ok(lookup::known_slugs(session)))
}

type SlugLookup = fn(&Session<'_>) -> Result<Vec<String>>;

fn complete(typed: &OsStr, slugs: SlugLookup) -> Vec<CompletionCandidate> {
    let text = typed.to_string_lossy();
    if text.contains('/') || text.starts_with(['.', '~']) {
        return PathCompleter::any().complete(typed);
    }
    // A message would land in the middle of the line that is being typed.
    let mut known = in_home(slugs).unwrap_or_default();
    known.retain(|slug| slug.starts_with(&*text));
    known.into_iter().map(CompletionCandidate::new).collect()
}

fn in_home(slugs: SlugLookup) -> Result<Vec<String>> {
    let homes = Homes::from_environment()?.in_current_project()?;
    let store = Store::open(homes, OpenMode::Read)?;
    slugs(&Session::new(&store, RunSettings::default(), &NoProgress)?)
}

fn agent_slugs(session: &Session<'_>) -> Result<Vec<String>> {
    let records = session.store.records.all()?;
    Ok(records
        .iter()
        .map(|record| record.slug.to_string())
        .collect())
}
