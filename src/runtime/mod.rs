//! Where an agent runs: in a runtime's folder, through a hand-off, or behind a pull and a push.

mod all;
mod amplifier;
pub mod command;
mod data_machine;
mod folder;
mod interface;
mod links;
pub mod mirror;
pub mod python;
mod seat;
mod table;

pub use all::Runtimes;
pub use folder::Placed;
pub use interface::{AgentWriter, Delivery, Runtime, RuntimeState, Withdrawal};
pub use seat::{Seat, Wanted};
pub use table::named;
