//! Agents where they really run: in a runtime's folder, or behind a pull and a push.

mod amplifier;
mod crashes;
mod data_machine;
mod database;
mod folders;
mod gates;
mod loadable;
mod pull_and_push;
mod tools;
mod unreliable;
