//! The types that every phase shares: where a field is, what is reported about it, and the options of a merge.

mod address;
mod change;
mod hazard;
mod location;
mod options;
mod reason;

pub use address::{Address, AddressParts, AddressStep, AddressWord, ItemNames};
pub use change::{Change, ChangePayload};
pub use hazard::{Hazard, Risk, risks_of};
pub use location::{FieldLocation, LocationStep};
pub use options::{MergeOptions, TargetKind};
pub use reason::{Class, Reason};
