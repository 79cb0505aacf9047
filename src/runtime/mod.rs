//! Where an agent runs: in a runtime's folder, through a hand-off, or behind a pull and a push.

pub mod amplifier;
pub mod command;
mod data_machine;
mod folder;
pub mod links;
pub mod mirror;
pub mod python;
mod seat;
mod state;
mod table;

pub use folder::Placed;
pub use seat::{Fit, Seat, Wanted};
pub use state::RuntimeState;
pub use table::{Reach, Runtime, connection_of, hand_offs_of};
