//! `doctor`: finds what is wrong with a home, each with its remedy. Only to finish an interrupted operation
//! does it write to a live file.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;

use super::commit::{counted, left_alone};
use super::report::{ModuleState, mask_urls, shell_word};
use super::{Engine, Settings, Store};
use crate::bundle;
use crate::error::{Error, ErrorKind, Result, did_you_mean};
use crate::progress::Progress;
use crate::registry::State;
use crate::source::{Place, Source, is_git_installed};
use crate::store::{Homes, Location, Record};
use crate::tree::{Digest, Listing};

#[derive(Debug, Serialize, JsonSchema)]
pub struct Problem {
    pub problem: String,
    pub remedy: String,
    /// `--repair` has put it right.
    pub repaired: bool,
}

fn problem(problem: impl ToString, remedy: impl ToString) -> Problem {
    Problem {
        problem: mask_urls(&problem.to_string()),
        remedy: mask_urls(&remedy.to_string()),
        repaired: false,
    }
}

impl From<&Error> for Problem {
    fn from(error: &Error) -> Problem {
        problem(
            error,
            error
                .hint()
                .unwrap_or("correct that, then run `agent doctor` again"),
        )
    }
}

pub fn examine(
    homes: Homes,
    settings: Settings,
    progress: &dyn Progress,
    repairs: bool,
) -> Vec<Problem> {
    let store = match Store::open(homes, false) {
        Ok(store) => store,
        Err(error) => return vec![Problem::from(&error)],
    };
    let ledger = &store.ledger;
    let examined = ledger
        .check_structure()
        .and_then(|()| ledger.all_history())
        .and_then(|_| {
            let engine = Engine::new(&store, settings, progress)?;
            let mut found = engine.interruptions(repairs)?;
            // Read only now, because a recovery changes them.
            let records = ledger.agents()?;
            found.extend(engine.home_problems(&records)?);
            // Halfway through an operation, neither the old record nor the new one describes an agent.
            let busy: HashSet<String> = ledger
                .journals()?
                .into_iter()
                .map(|journal| journal.slug)
                .collect();
            let at_rest = records.iter().filter(|record| !busy.contains(&record.slug));
            found.extend(at_rest.flat_map(|record| engine.agent_problems(record)));
            found.extend(engine.content_problems(&records, repairs)?);
            found.extend(engine.cache_problems(repairs)?);
            Ok(found)
        });
    examined.unwrap_or_else(|error| match error.kind {
        ErrorKind::Damaged => vec![problem(error, way_back(&store.homes))],
        _ => vec![Problem::from(&error)],
    })
}

fn way_back(homes: &Homes) -> String {
    let mut aside = homes.state().with_extension("damaged");
    for number in 2.. {
        if aside.symlink_metadata().is_err() {
            break;
        }
        aside.set_extension(format!("damaged-{number}"));
    }
    let [state, aside] = [homes.state(), aside].map(|path| shell_word(&path.to_string_lossy()));
    let names = std::fs::read_dir(homes.agents())
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.file_name());
    let slugs: BTreeSet<String> = names
        .filter_map(|name| name.into_string().ok())
        .filter(|name| bundle::slugify(name).is_ok_and(|slug| slug == *name))
        .collect();
    let adoptions: String = slugs
        .iter()
        .map(|slug| format!("\n  agent adopt SOURCE --slug {slug}"))
        .collect();
    format!(
        "restore {state} from a backup. Failing that, set it aside and track each agent again, which writes no live \
         file:\n  mv {state} {aside}{adoptions}\nAdd --into DIR for an agent that lives elsewhere, and --base RELEASE \
         if you know what it was last upgraded to. Register your directories again."
    )
}

impl Engine<'_> {
    /// The operations that were cut short, and that no other process is at work on.
    fn interruptions(&self, repairs: bool) -> Result<Vec<Problem>> {
        let (ledger, mut found) = (&self.store.ledger, Vec::new());
        for journal in ledger
            .journals()?
            .iter()
            .filter(|journal| !ledger.is_locked(&journal.slug))
        {
            let slug = &journal.slug;
            let what = format!(
                "the last {} of `{slug}` was interrupted",
                journal.entry.operation
            );
            let Some(_lock) = repairs.then(|| ledger.lock_if_free(slug)).flatten() else {
                found.push(problem(what, "agent doctor --repair"));
                continue;
            };
            found.push(match ledger.recover(slug, self.store.config.history.keep) {
                Ok(recovered) => {
                    let left = recovered.iter().flat_map(|recovered| &recovered.left);
                    let left: String = left.map(|path| format!("; {}", left_alone(path))).collect();
                    Problem {
                        repaired: true,
                        ..problem(what + &left, format!("agent status {slug}"))
                    }
                }
                Err(error) => Problem::from(&error.about(what)),
            });
        }
        if repairs {
            self.sources.cache.sweep();
        }
        Ok(found)
    }

    fn home_problems(&self, records: &[Record]) -> Result<Vec<Problem>> {
        let (registry, homes) = (self.registry()?, &self.store.homes);
        let mut found: Vec<Problem> = registry.faults.iter().map(Problem::from).collect();
        for gone in registry
            .registrations
            .iter()
            .filter(|registration| registration.state == State::Missing)
        {
            let remedy = match gone.registered_by.as_str() {
                "registry add" => format!("agent registry remove {}", shell_word(&gone.location)),
                other => format!("take it out of {other}"),
            };
            found.push(problem(
                format!("{} is registered, but is gone", gone.location),
                remedy,
            ));
        }
        let unusable = |slug| {
            registry
                .find(slug)
                .and_then(|claim| claim.map(|claim| claim.identity.clone()).transpose())
                .err()
        };
        found.extend(
            registry
                .slugs()
                .filter_map(unusable)
                .map(|error| Problem::from(&error)),
        );
        // Settings for an agent that is yet to come are fine, unless its name is nearly one that is here.
        let known = self.known_slugs();
        for slug in self
            .store
            .config
            .agents
            .keys()
            .filter(|slug| !known.contains(slug))
        {
            let near = did_you_mean(slug, known.iter().map(String::as_str));
            found.extend(near.map(|near| {
                problem(
                    format!("config.yaml has `agents.{slug}`, which is no agent"),
                    near,
                )
            }));
        }
        for (slug, path) in self.placed()? {
            let others = records
                .iter()
                .filter(|other| other.slug != *slug && (other.into.is_none() || other.slug > *slug))
                .map(|other| other.live(homes));
            if let Some(other) = others
                .chain([homes.state(), homes.cache.clone()])
                .find(|other| Homes::overlap(path, other))
            {
                let remedy = format!(
                    "`agent uninstall {slug} --keep-files`, move the directory, and `agent adopt` it there"
                );
                found.push(problem(
                    format!(
                        "the live directory of `{slug}`, {}, overlaps {}",
                        path.display(),
                        other.display()
                    ),
                    remedy,
                ));
            }
        }
        let is_git = |source: &str| {
            Source::parse(source).is_ok_and(|source| matches!(source.place, Place::Git { .. }))
        };
        let uses_git = |record: &&Record| {
            is_git(&record.origin.address)
                || record
                    .modules
                    .iter()
                    .chain(&record.includes)
                    .any(|module| is_git(&module.source))
        };
        if let Some(record) = records
            .iter()
            .find(uses_git)
            .filter(|_| !is_git_installed())
        {
            found.push(problem(
                format!("git cannot be run, and `{}` has git sources", record.slug),
                "install git, or put it on PATH",
            ));
        }
        Ok(found)
    }

    fn agent_problems(&self, record: &Record) -> Vec<Problem> {
        let (slug, live) = (&record.slug, record.live(&self.store.homes));
        // Upgrading a pinned agent by name would also move it on.
        let upgrade = format!(
            "agent upgrade {}",
            if record.pinned { "--all" } else { slug }
        );
        let mut found = Vec::new();
        if !live.is_dir() {
            found.push(Problem::from(
                &super::plan::missing(record, &live).about(format!("`{slug}`")),
            ));
        }
        let source = self
            .usual_request(record)
            .ok()
            .filter(|request| !request.origin.is_url())
            .map(|request| request.origin.address);
        if let Some(source) = source.filter(|source| {
            Source::parse(source)
                .is_ok_and(|source| matches!(&source.place, Place::Path(path) if !path.exists()))
        }) {
            found.push(problem(
                format!("the source of `{slug}`, {source}, is gone"),
                format!("register where the bundle is now, or: agent upgrade PATH --slug {slug}"),
            ));
        }
        // A deleted cache ails every module alike, and that is one finding.
        let mut ailing: BTreeMap<String, Vec<&str>> = BTreeMap::new();
        for module in record.modules.iter().filter(|_| !self.settings.no_modules) {
            let link = self.link_of(record, module);
            let what = match (self.local_state(record, module), link.read_link()) {
                (ModuleState::Missing, Err(_)) if link.is_dir() => {
                    let what = format!(
                        "module `{}` of `{slug}` has a directory in place of its link",
                        module.id
                    );
                    let remedy = format!(
                        "move {} away, then: {upgrade}\nTo use a copy of your own, set `sources.modules.{}` in config.yaml",
                        link.display(),
                        module.id
                    );
                    found.push(problem(what, remedy));
                    continue;
                }
                (ModuleState::Missing, _) if matches!(&module.location, Location::Path(path) if !path.exists()) =>
                {
                    let what = format!(
                        "module `{}` of `{slug}` comes from {}, which is gone",
                        module.id, module.source
                    );
                    let remedy = format!(
                        "put it back, or correct its source in the manifest or config.yaml, then: {upgrade}"
                    );
                    found.push(problem(what, remedy));
                    continue;
                }
                (ModuleState::Missing, Err(_)) => "has no link".to_owned(),
                (ModuleState::Missing, Ok(to)) if to != self.files_of(record, module) => {
                    format!("has a link to the wrong place, {}", to.display())
                }
                (ModuleState::Missing, Ok(_)) => {
                    "has a dangling link: its files are gone".to_owned()
                }
                (ModuleState::Inactive, _) => "has not been activated".to_owned(),
                _ => continue,
            };
            ailing.entry(what).or_default().push(&module.id);
        }
        for (what, ids) in ailing {
            let others = if ids.len() > 1 {
                format!(" (and {} more)", ids.len() - 1)
            } else {
                String::new()
            };
            found.push(problem(
                format!("module `{}` of `{slug}`{others} {what}", ids[0]),
                &upgrade,
            ));
        }
        if record.reload_due {
            found.push(problem(
                format!("`{slug}` has changed, and its reload command has not succeeded since"),
                &upgrade,
            ));
        }
        found
    }

    fn cache_problems(&self, repairs: bool) -> Result<Vec<Problem>> {
        let entries = self.cache_entries(true)?;
        if repairs {
            self.evict_damaged(&entries)?;
        }
        let damaged = entries.iter().filter_map(|entry| {
            Some(format!(
                "the cached copy of {} is damaged: {}",
                entry.source,
                entry.damage.as_ref()?
            ))
        });
        let remedy = if repairs {
            "agent upgrade --all"
        } else {
            "agent cache verify --repair && agent upgrade --all"
        };
        Ok(damaged
            .map(|what| Problem {
                repaired: repairs,
                ..problem(what, remedy)
            })
            .collect())
    }

    /// Checks all stored content against its digests, and that nothing which is referred to is lost.
    fn content_problems(&self, records: &[Record], repairs: bool) -> Result<Vec<Problem>> {
        let ledger = &self.store.ledger;
        let (mut sound, damaged) = ledger.verify_content()?;
        if repairs && !damaged.is_empty() {
            ledger.discard(&damaged)?;
        }
        let mut found = Vec::new();
        for record in records {
            let (slug, lost) = (
                &record.slug,
                self.lost(record.listings().into_iter(), &sound),
            );
            if lost > 0 {
                let is_repaired = repairs && self.recover_content(record, &mut sound)?;
                let address = record
                    .origin
                    .entry
                    .as_ref()
                    .map_or(&record.origin.address, |(key, _)| key);
                let (source, live) = (
                    shell_word(address),
                    shell_word(&record.live(&self.store.homes).to_string_lossy()),
                );
                let again = format!(
                    "track it afresh, which writes no live file:\n  agent uninstall {slug} --keep-files\n  agent adopt {source} --into {live} --slug {slug}"
                );
                let remedy = if repairs {
                    again
                } else {
                    format!(
                        "`agent doctor --repair` restores what live or the bundle still has. For the rest, {again}"
                    )
                };
                found.push(Problem {
                    repaired: is_repaired,
                    ..problem(
                        format!(
                            "the ledger's copy of {} of `{slug}` is lost or damaged",
                            counted(lost, "file")
                        ),
                        remedy,
                    )
                });
            }
        }
        let mut reported = BTreeSet::new();
        for (slug, entry) in ledger.all_history()?.into_iter().rev() {
            if !reported.contains(&slug) && self.lost(entry.listings(), &sound) > 0 {
                if repairs {
                    ledger.forget_history(&slug, entry.id)?;
                }
                let what = format!(
                    "operation {} of `{slug}` and those before it cannot be rolled back: their content is damaged",
                    entry.id
                );
                found.push(Problem {
                    repaired: repairs,
                    ..problem(what, "`agent doctor --repair` drops them from the history")
                });
                reported.insert(slug);
            }
        }
        Ok(found)
    }

    /// How many of these listings, and of the files in them, are not stored soundly.
    fn lost(&self, listings: impl Iterator<Item = Digest>, sound: &HashSet<Digest>) -> usize {
        let ledger = &self.store.ledger;
        // Another process may have stored it since the check began.
        let is_lost = |digest: &Digest| {
            !sound.contains(digest) && ledger.stream(*digest, |_| Ok(())).is_err()
        };
        let digests = |id: Digest| {
            ledger.listing(id).map_or(vec![id], |listing| {
                listing
                    .files()
                    .iter()
                    .map(|(_, state)| state.digest)
                    .collect()
            })
        };
        listings
            .flat_map(digests)
            .filter(is_lost)
            .collect::<HashSet<_>>()
            .len()
    }

    /// Stores again what the bundle or live still has with the same digest. Returns whether nothing stays lost.
    fn recover_content(&self, record: &Record, sound: &mut HashSet<Digest>) -> Result<bool> {
        let ledger = &self.store.ledger;
        let target = self
            .usual_request(record)
            .and_then(|request| self.open_target(&request, None))
            .ok();
        if let Some(target) = target
            .as_ref()
            .filter(|target| record.listings().contains(&target.id))
        {
            ledger.restore([target.listing.encode()].into_iter())?;
        }
        let live = record.live(&self.store.homes);
        let roots: Vec<&Path> = target
            .iter()
            .filter_map(|target| target.root.as_deref())
            .chain([live.as_path()])
            .collect();
        let listings: Vec<Listing> = record
            .listings()
            .into_iter()
            .filter_map(|id| ledger.listing(id).ok())
            .collect();
        let lost = listings
            .iter()
            .flat_map(Listing::files)
            .filter(|(_, state)| !sound.contains(&state.digest));
        sound.extend(ledger.restore(lost.filter_map(|(path, state)| {
            roots
                .iter()
                .find_map(|root| bundle::read_file(&root.join(path), state).ok())
        }))?);
        Ok(self.lost(record.listings().into_iter(), sound) == 0)
    }
}
