//! Git sources: from refs to commits, and from commits to cache entries.
//!
//! A folder of a repository costs its own size: its commit is fetched into a [mirror] shallow and
//! without files, and then the files of that folder are. A whole commit, which modules need, is
//! fetched in one call into a repository that is not kept.

pub mod closest;
mod command;
pub mod commits;
mod failure;
pub mod history;
mod log;
mod mirror;
pub mod moves;
mod parts;
pub mod patch;
mod project;
mod refs;
mod remote;
pub mod removals;
mod repository;
mod resolver;
mod submodules;
mod successor;
mod tree;
mod word_runs;

pub use command::GitCommand;
pub use parts::WantedFiles;
pub use project::ProjectGit;
pub use remote::{GitRemote, GitState};
pub use repository::Repository;
pub use tree::joined;
