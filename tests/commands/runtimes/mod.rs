//! Agents where they really run: in a runtime's folder, or behind a pull and a push.

mod amplifier;
mod crashes;
mod data_machine;
mod database;
mod folders;
mod gates;
mod loadable;
mod passed_over;
mod plugins;
mod pull_and_push;
mod races;
mod take_over;
mod tools;
mod unreliable;
