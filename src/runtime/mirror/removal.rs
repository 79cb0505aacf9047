//! Uninstalling from a site, which keeps more of an agent than a pull shows: uploads, ids and pauses.
//!
//! So the agent is only switched off there, and nothing is deleted but by a purge.

use super::{Connection, PullResult};
use crate::error::Result;
use crate::runtime::AgentWriter;
use crate::runtime::command::CommandRunner;
use crate::runtime::data_machine::{Site, SiteVerb};
use crate::tree::Slug;

/// What a purge would delete on a site.
#[derive(Default)]
pub struct SiteInventory {
    pub items: Vec<String>,
    pub is_off: bool,
}

impl Connection<'_> {
    pub(super) fn switch_off(&self, site: &Site<'_>, agent: &mut dyn AgentWriter) -> Result<()> {
        let response = site.ask(SiteVerb::SwitchOff, &agent.record()?.slug, agent.runner())?;
        let pull = PullResult::of_site(self, site, response)?;
        match pull.is_empty() {
            true => agent.set_sync_point(None),
            false => self.take_edits(agent, &pull).map(drop),
        }
    }

    /// Empty unless this is a site that has the agent.
    pub fn inventory(&self, slug: &Slug, runner: &CommandRunner<'_>) -> Result<SiteInventory> {
        let Some(site) = self.site() else {
            return Ok(SiteInventory::default());
        };
        let response = site.ask(SiteVerb::Inventory, slug, runner)?;
        Ok(SiteInventory {
            items: response.inventory,
            is_off: response.is_off,
        })
    }

    /// Deletes an agent that is switched off, and returns the site's warnings. One that runs is left alone.
    pub fn purge(&self, slug: &Slug, runner: &CommandRunner<'_>) -> Result<Vec<String>> {
        match self.site() {
            Some(site) => Ok(site.ask(SiteVerb::Purge, slug, runner)?.warnings),
            None => Ok(Vec::new()),
        }
    }
}
