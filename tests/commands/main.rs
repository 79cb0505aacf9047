//! The built program, run as a user would run it, in private homes. One binary, so that it links once.

mod daily;
mod data_machine;
mod deploy;
mod faults;
mod gates;
mod projects;
mod sections;
mod settings;
mod skills;
mod snapshot;
mod sources;
mod support;

mod conflicts;
mod cost;
mod deletions;
mod files;
mod formats;
mod install;
mod life_cycle;
mod merge_command;
mod other_releases;
mod output;
mod passages;
mod policy;
mod registry;
mod resolvers;
mod rollback_conflicts;
mod runtimes;
mod secrets;
mod terminal;
mod upgrade;
mod verbose;
mod wording;
