//! What an argument names: a bundle, an installed agent, or both.

mod agents;
mod bundles;
mod collections;

pub use agents::{agent, all_agents, bundle, installed_and_new, past_agent};
pub use bundles::{
    OfferedBundle, all_bundles, bundles, known_slugs, not_installed, offered_bundles, usual_request,
};
pub use collections::{SourceContent, collection, content, marketplace, pick};
