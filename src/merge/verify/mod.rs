//! Checks a rendered document before it is written. A file that fails is left as it is, as one conflict.

pub mod entries;
pub mod env_order;
