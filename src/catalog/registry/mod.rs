//! From names to sources: registered directories, indexes of every kind, and other installers' records.

mod builds;
mod collection;
mod content;
mod definition;
mod entry;
mod entry_parts;
mod evidence;
mod index;
mod index_file;
pub mod installers;
mod load;
mod manifests;
mod marketplace;
mod one_files;
mod project;
mod registered;
mod registration;
mod releases;
mod search;
mod survey;
mod versions;
mod walk;
mod written_source;

pub use content::PassedOver;
pub use definition::PluginDefinition;
pub use entry::{EntryRank, IndexEntry};
pub use index::Index;
pub use load::{IndexLoader, manifest_endings};
pub use marketplace::root_of as marketplace_root;
pub use project::is_same_project;
pub use registered::Registry;
pub use registration::{Registration, RegistrationState};
pub use search::{SlugClaim, split_pattern};
pub use survey::SurveyRules;
pub use walk::ExcludedFolders;
