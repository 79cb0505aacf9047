//! An agent's runtimes taken together, with the links that those with a folder share.

use std::path::Path;

use super::mirror::Connection;
use super::table::named;
use super::tools::observe_adopted;
use super::{
    AgentWriter, CopyRank, Delivery, FilesToPlace, Runtime, RuntimeState, Withdrawal, links,
};
use crate::error::{Error, Result};
use crate::store::{Placement, Record, Store};

/// The runtimes of one placement. One that config.yaml no longer describes is kept as its error.
pub struct Runtimes<'a> {
    store: &'a Store,
    placement: Placement,
    each: Vec<Result<Box<dyn Runtime + 'a>>>,
}

impl<'a> Runtimes<'a> {
    pub fn of(store: &'a Store, placement: &Placement) -> Runtimes<'a> {
        let names = placement.runtimes.iter();
        let mut each: Vec<_> = names.map(|name| named(store, name)).collect();
        // A push can fail, and the others should have the agent all the same.
        each.sort_by_key(|it| it.as_ref().map_or(true, |it| it.as_holder().is_some()));
        Runtimes {
            store,
            placement: placement.clone(),
            each,
        }
    }

    fn iter(&self) -> impl DoubleEndedIterator<Item = Result<&(dyn Runtime + 'a)>> {
        self.each
            .iter()
            .map(|it| it.as_deref().map_err(Error::clone))
    }

    /// The runtime that holds the agent's live state, if one does.
    pub fn holder(&self) -> Result<Option<&Connection<'_>>> {
        let all: Vec<_> = self.iter().collect::<Result<_>>()?;
        Ok(all.into_iter().find_map(|runtime| runtime.as_holder()))
    }

    /// Whether `path` stands in the folder of one of them. An unknown runtime counts as having it.
    pub fn has_in_folder(&self, path: &Path) -> bool {
        self.iter()
            .any(|runtime| runtime.map_or(true, |it| it.has_in_folder(path)))
    }

    /// The address at which one of them would load a bundle that is included by this name.
    pub fn address_of_bundle(&self, name: &str) -> Option<String> {
        self.iter().find_map(|it| it.ok()?.address_of_bundle(name))
    }

    /// Whether one of them has the agent's real copy at `path`, and would skip a link there.
    pub fn needs_real_copy_at(&self, agent: FilesToPlace<'_>, path: &Path) -> bool {
        let mut slots = self
            .iter()
            .flatten()
            .flat_map(|it| it.slots(agent))
            .flatten();
        slots.any(|slot| slot.rank == CopyRank::Required && slot.path == path)
    }

    /// How what they would load differs from live. An error in observing one is reported in `foreign`.
    pub fn observe(&self, record: &Record) -> RuntimeState {
        let mut state = RuntimeState::default();
        let live = record.live(&self.store.homes);
        links::observe(&self.placement.links, &live, &mut state);
        observe_adopted(self.store, record, &mut state);
        for runtime in self.iter() {
            if let Err(error) = runtime.and_then(|it| it.observe(record, &mut state)) {
                state.foreign.push(error.to_string());
            }
        }
        state
    }

    pub fn deliver(&self, agent: &mut dyn AgentWriter, delivery: &mut Delivery) -> Result<()> {
        let live = agent.record()?.live(&self.store.homes);
        delivery.has_changed |= links::restore(&self.placement.links, &live)?;
        self.iter().try_for_each(|it| it?.deliver(agent, delivery))
    }

    /// Takes the agent out of them. If this is cut short, the agent is `behind`, and an upgrade puts it back.
    pub fn withdraw(&self, agent: &mut dyn AgentWriter, extent: Withdrawal) -> Result<()> {
        // `uninstall --keep-files` is the way out of a runtime that config.yaml has lost.
        let is_whole = extent == Withdrawal::Everything;
        for runtime in self.iter().rev().filter(|it| is_whole || it.is_ok()) {
            runtime?.withdraw(agent, extent)?;
        }
        if is_whole {
            links::remove(
                &self.placement.links,
                &agent.record()?.live(&self.store.homes),
            )?;
        }
        Ok(())
    }
}
