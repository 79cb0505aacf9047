//! Where an agent runs: in a runtime's folder, or behind a pull and a push.

pub mod command;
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
pub use table::connection_of;
