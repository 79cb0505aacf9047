//! Everything that is worded for a person. It is made from the views, and nothing here prints.

pub mod agents;
pub mod changes;
pub mod listings;
pub mod markdown;
pub mod notice;
mod risks;
pub mod setup;
pub mod style;
