//! Shows changes to a person: a line each, or each with its three values.

mod blocks;
mod detail;
mod difference;
mod folding;
mod list;
mod values;
mod words;

pub use blocks::{body, folded, in_full, one};
pub use detail::Detail;
pub use list::lines;
pub use values::risk_tags;
