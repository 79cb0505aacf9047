//! Where an agent runs, and the operator's commands that reach it there.

pub mod command;
