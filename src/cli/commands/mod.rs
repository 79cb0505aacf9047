//! Sends each command to its operation, and chooses its text and exit code.

mod adopt;
mod attach;
mod cache;
mod choose;
mod diff;
mod dispatch;
mod edit;
mod home;
mod install;
mod man;
mod merge;
mod needs;
mod notice;
mod pick;
mod project;
mod registry;
mod resolve;
mod review;
mod run;
mod schema;
mod settings;
mod setup;
mod undo;
mod upgrade;

pub use dispatch::run;
