//! Shows everything that is not an agent's drift: lists, bundles, findings and the cache.

mod bundle;
mod cache;
mod collection;
mod home;
mod registry;

pub use bundle::{inspection, validation};
pub use cache::{cache, cache_damage, cache_total};
pub use collection::{collection, contents, passed_over};
pub use home::{history, installed, paths, problems};
pub use registry::registry;
