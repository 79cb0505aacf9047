//! Where an agent runs: in a runtime's folder, through a hand-off, or behind a pull and a push.

mod all;
mod amplifier;
pub mod command;
mod data_machine;
mod folder;
mod interface;
mod links;
pub mod mirror;
mod placement;
mod table;

pub use all::Runtimes;
pub use folder::FilesToPlace;
pub use interface::{AgentWriter, Delivery, Runtime, RuntimeState, Withdrawal};
pub use placement::{PlacementPlan, WantedRuntimes};
pub use table::named;
