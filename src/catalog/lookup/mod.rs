//! What an argument names: a bundle, an installed agent, or both.

mod agents;
mod bundles;
mod collections;
mod offers;
mod repositories;

pub use agents::{agent, agents, all_agents, bundle, installed_and_new, past_agent};
pub use bundles::{bundles, known_slugs, registered_like, usual_request};
pub use collections::{
    SourceContent, collection, content, inside, marketplace, pick, principal, published, with_files,
};
pub use offers::{OfferedBundle, all_bundles, not_installed, offered_bundles};
pub use repositories::{agents_from, followers_of, new_in};
