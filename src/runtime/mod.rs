//! Where an agent runs: in a runtime's folder, through a hand-off, or behind a pull and a push.

mod all;
mod amplifier;
mod batches;
pub mod command;
mod data_machine;
mod folder;
mod interface;
mod links;
pub mod mirror;
pub mod paths;
mod placement;
pub mod python;
mod settings_file;
mod table;
pub mod tools;

pub use all::Runtimes;
pub use interface::{
    AgentWriter, CopyRank, Delivery, FilesToPlace, Runtime, RuntimeSlot, RuntimeState, Withdrawal,
};
pub use placement::{PlacementPlan, WantedRuntimes};
pub use settings_file::SettingsFile;
pub use table::{is_site, named, usual_names};
