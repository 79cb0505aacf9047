//! The release that a site's own installer put there, as far as its records tell: a base for adoption.

use std::path::Path;

use super::rules::with_rules;
use super::{Connection, Mirror, PullResult};
use crate::bundle::Identity;
use crate::error::Result;
use crate::merge::policy::Handling;
use crate::merge::{Address, AddressStep};
use crate::runtime::command::CommandRunner;
use crate::runtime::data_machine::SiteVerb;
use crate::store::{Record, TemporaryFolder};
use crate::tree::{Listing, Sides};

impl Connection<'_> {
    /// The target, which lies in `root`, with the recorded values in it. `None` if the runtime has no records.
    ///
    /// What no pull shows stays as the target has it, since nothing could tell otherwise.
    pub fn recorded_release(
        &self,
        record: &Record,
        (root, target): (&Path, &Listing),
        runner: &CommandRunner<'_>,
    ) -> Result<Option<TemporaryFolder>> {
        let Some(site) = self.site() else {
            return Ok(None);
        };
        let response = site.ask(SiteVerb::Installed, &record.slug, runner)?;
        let recorded = PullResult::of_site(self, &site, response)?;
        if recorded.is_empty() {
            return Ok(None);
        }
        let mut mirror = Mirror::unsynced(self, record.identity());
        mirror.trees.add(root, target);
        mirror.trees.add(recorded.root(), recorded.listing());
        let listings = Sides {
            installed: target,
            live: target,
            target: recorded.listing(),
        };
        let version = Vec::from_iter(version_field(record.identity()));
        let options = with_rules(&mirror.reported, Handling::ThreeWay, &version);
        let release = mirror.trees.merge(listings, &options)?.listing;
        mirror.trees.copy(&release).map(Some)
    }
}

fn version_field(identity: &Identity) -> Option<Address> {
    let key = AddressStep::named(identity.kind.traits().version?);
    Some(Address::of_file(identity.manifest_path()?).child(key))
}
