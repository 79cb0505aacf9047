//! The way to a runtime that holds its agents itself, and the running of one push.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::PullResult;
use crate::config::{RuntimeConfig, RuntimeName};
use crate::document::DataValue;
use crate::error::{Error, Result};
use crate::merge::Change;
use crate::merge::policy::{Handling, PolicyRule, PolicyRules, RuleBehaviour};
use crate::runtime::command::{CommandRunner, TemporaryFailure};
use crate::runtime::data_machine::{self, Site};
use crate::store::{Store, TemporaryFolder};
use crate::tree::Slug;

/// The way to one runtime that holds its agents itself.
pub struct Connection<'a> {
    pub name: RuntimeName,
    pub(super) store: &'a Store,
    pub(super) settings: &'a RuntimeConfig,
    /// A built-in runtime's rules for what a pull carries.
    pub(super) reported: PolicyRules,
    /// The operator's rules that ignore what a pull does not carry faithfully.
    pub(super) unreported: PolicyRules,
}

/// One push.
pub(super) struct PushRequest<'a> {
    /// The whole agent.
    pub folder: TemporaryFolder,
    pub changes: &'a [Change],
    pub changed_files: BTreeSet<String>,
    /// The SHA-256 of each file in the last pull.
    pub pulled: BTreeMap<String, String>,
}

/// What a push that did not fail has done. A site answers with a pull.
pub(super) enum PushAnswer {
    Stored(Option<PullResult>),
    /// The runtime had changed one of the files, and wrote nothing.
    Stale(Option<PullResult>),
}

/// What a push reads on standard input. This is a released format: only add to it.
#[derive(Serialize)]
struct PushMessage<'a> {
    slug: &'a Slug,
    changes: Vec<PushedChange<'a>>,
    /// For each file that changes, its SHA-256 as last pulled. Null if the pull did not have it.
    expected: BTreeMap<&'a String, Option<&'a String>>,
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
        let built_in = match (&settings.pull[..], &settings.push[..]) {
            ([], []) => data_machine::REPORTED,
            ([], _) | (_, []) => {
                let error = Error::invalid("it has only one of `pull` and `push`");
                return Err(error.with_hint("give both: a push is checked by a pull"));
            }
            _ => &[],
        };
        let unreported = settings.unreported.iter();
        Ok(Connection {
            name: name.clone(),
            store,
            settings,
            reported: rules(built_in.iter().copied())?,
            unreported: rules(unreported.map(|pattern| (pattern.as_str(), Handling::Ignore)))?,
        })
    }

    /// Whether it is a Data Machine site, and not the operator's own `pull` and `push`.
    pub fn is_site(&self) -> bool {
        self.settings.pull.is_empty()
    }

    pub(super) fn site(&self) -> Option<Site<'_>> {
        self.is_site().then_some(Site {
            name: &self.name,
            settings: self.settings,
            store: self.store,
        })
    }

    /// Has the runtime store an agent. An empty folder removes the agent.
    pub(super) fn push(
        &self,
        slug: &Slug,
        request: PushRequest<'_>,
        runner: &CommandRunner<'_>,
    ) -> Result<PushAnswer> {
        let (folder, changes) = (request.folder.path(), request.changes);
        if let Some(site) = self.site() {
            let response = site.push(slug, folder, changes, &request.pulled, runner)?;
            let answer = match response.is_stale {
                true => PushAnswer::Stale,
                false => PushAnswer::Stored,
            };
            return Ok(answer(Some(PullResult::of_site(self, &site, response)?)));
        }
        let changed = request.changed_files.iter();
        let message = PushMessage {
            slug,
            changes: changes.iter().map(pushed).collect(),
            expected: changed.map(|it| (it, request.pulled.get(it))).collect(),
        };
        let input = serde_json::to_vec(&message).map_err(|cause| {
            Error::new(format!("the changes cannot be made JSON: {cause}")).caused_by(cause)
        })?;
        let what = format!("the push to {}", self.name);
        let values = [("slug", slug.as_str()), ("dir", &folder.to_string_lossy())];
        let push = runner.command(&what, &self.settings.push, self.settings.timeout());
        let push = push.values(&values).env(&self.settings.env);
        match push.input(&input).tethered().run() {
            Ok(()) => Ok(PushAnswer::Stored(None)),
            Err(error) if error.is_caused_by::<TemporaryFailure>() => Ok(PushAnswer::Stale(None)),
            Err(error) => Err(error),
        }
    }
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

fn rules<'p>(patterns: impl Iterator<Item = (&'p str, Handling)>) -> Result<PolicyRules> {
    let mut rules = Vec::new();
    for (pattern, handling) in patterns {
        let rule = PolicyRule::new(pattern, RuleBehaviour::Handle(handling));
        rules.push(rule.map_err(|why| Error::invalid(why).with_hint("correct `unreported`"))?);
    }
    Ok(PolicyRules(rules.into()))
}
