//! Runs a runtime's pull and push.

use std::path::Path;
use std::time::Duration;

use serde::Serialize;

use crate::bundle::Identity;
use crate::config::{RuntimeConfig, RuntimeName};
use crate::document::DataValue;
use crate::error::{Error, Result};
use crate::merge::Change;
use crate::merge::policy::{Handling, PolicyRule, PolicyRules, RuleBehaviour};
use crate::runtime::command::CommandRunner;
use crate::runtime::data_machine::{self, Site};
use crate::store::Store;
use crate::tree::Slug;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);

/// The way to one runtime that holds its agents itself.
pub struct Connection<'a> {
    pub name: RuntimeName,
    pub(super) store: &'a Store,
    /// Rules that ignore what a pull does not carry faithfully.
    pub(super) unreported: PolicyRules,
    transport: Transport<'a>,
}

enum Transport<'a> {
    /// The operator's own `pull` and `push`.
    Commands(&'a RuntimeConfig),
    DataMachine(Site<'a>),
}

/// What a push reads on standard input. This is a released format: only add to it.
#[derive(Serialize)]
struct PushMessage<'a> {
    slug: &'a Slug,
    changes: Vec<PushedChange<'a>>,
}

#[derive(Serialize)]
struct PushedChange<'a> {
    address: String,
    file: &'a str,
    /// The keys that lead to the field; none for a whole file or a section.
    path: Vec<&'a str>,
    /// Null where the field is absent.
    old: Option<&'a DataValue>,
    new: Option<&'a DataValue>,
    /// Tells a field that goes from one that becomes null.
    removed: bool,
}

impl<'a> Connection<'a> {
    /// Connects through the operator's own commands or, if the settings have none, to Data Machine.
    pub(in crate::runtime) fn new(
        name: &RuntimeName,
        settings: &'a RuntimeConfig,
        store: &'a Store,
    ) -> Result<Self> {
        let (transport, built_in) = match (&settings.pull[..], &settings.push[..]) {
            ([], []) => {
                let site = Site {
                    wp: &settings.wp,
                    env: &settings.env,
                    timeout: timeout(settings),
                    limits: &store.config.limits,
                };
                (Transport::DataMachine(site), data_machine::REPORTED)
            }
            ([], _) | (_, []) => {
                let error = Error::invalid("it has only one of `pull` and `push`");
                return Err(error.with_hint("give both: a push is checked by a pull"));
            }
            _ => (Transport::Commands(settings), &[][..]),
        };
        Ok(Connection {
            name: name.clone(),
            store,
            unreported: unreported(built_in, settings)?,
            transport,
        })
    }

    /// Refuses a bundle that the runtime would not load.
    pub(super) fn check_kind(&self, bundle: &Identity) -> Result<()> {
        match self.transport {
            _ if bundle.file.is_some() => {
                Err(Error::invalid("it holds directories, and not one file"))
            }
            Transport::Commands(_) => Ok(()),
            Transport::DataMachine(_) => data_machine::check_kind(bundle),
        }
    }

    /// Has the runtime write an agent into an empty folder.
    pub(super) fn pull_into(
        &self,
        slug: &Slug,
        folder: &Path,
        runner: &CommandRunner<'_>,
    ) -> Result<()> {
        let what = format!("the pull from {}", self.name);
        let dir = folder.to_string_lossy();
        let values = [("slug", slug.as_str()), ("dir", &dir)];
        match &self.transport {
            Transport::DataMachine(site) => site.pull(&what, slug, folder, runner),
            Transport::Commands(settings) => {
                let pull = runner.command(&what, &settings.pull, timeout(settings));
                pull.values(&values).env(&settings.env).run()
            }
        }
    }

    /// Has the runtime store the agent in `folder`; an empty one removes the agent. Returns its warnings.
    pub(super) fn push(
        &self,
        slug: &Slug,
        folder: &Path,
        changes: &[Change],
        runner: &CommandRunner<'_>,
    ) -> Result<Vec<String>> {
        let message = PushMessage {
            slug,
            changes: changes.iter().map(pushed).collect(),
        };
        let input = serde_json::to_vec(&message).map_err(|cause| {
            Error::new(format!("the changes cannot be made JSON: {cause}")).caused_by(cause)
        })?;
        let what = format!("the push to {}", self.name);
        let dir = folder.to_string_lossy();
        let values = [("slug", slug.as_str()), ("dir", &dir)];
        match &self.transport {
            Transport::DataMachine(site) => site.push(&what, slug, folder, changes, runner),
            Transport::Commands(settings) => {
                let push = runner.command(&what, &settings.push, timeout(settings));
                push.values(&values)
                    .env(&settings.env)
                    .input(&input)
                    .run()?;
                Ok(Vec::new())
            }
        }
    }
}

fn timeout(settings: &RuntimeConfig) -> Duration {
    settings.timeout.map_or(DEFAULT_TIMEOUT, |span| span.0)
}

fn pushed(change: &Change) -> PushedChange<'_> {
    PushedChange {
        address: change.address(),
        file: &change.address.file,
        path: data_machine::keys_of(change),
        old: change.installed.as_ref(),
        new: change.target.as_ref(),
        removed: change.target.is_none(),
    }
}

/// A built-in runtime's own rules, and then the operator's `unreported`.
fn unreported(built_in: &[(&str, Handling)], settings: &RuntimeConfig) -> Result<PolicyRules> {
    let own = settings
        .unreported
        .iter()
        .map(|pattern| (pattern.as_str(), Handling::Ignore));
    let mut rules = Vec::new();
    for (pattern, handling) in built_in.iter().copied().chain(own) {
        let rule = PolicyRule::new(pattern, RuleBehaviour::Handle(handling));
        rules.push(rule.map_err(|why| Error::invalid(why).with_hint("correct `unreported`"))?);
    }
    Ok(PolicyRules(rules.into()))
}
