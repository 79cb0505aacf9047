//! What an argument names: a bundle, an installed agent, or both.

mod agents;
mod bundles;

pub use agents::{agent, all_agents, bundle, installed_and_new, past_agent};
pub use bundles::{all_bundles, bundles, known_slugs, not_installed, usual_request};
