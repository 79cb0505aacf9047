//! Turns addresses into directories: paths, archives and git refs, through a cache that all agents
//! share.
//!
//! A [`Source`] is what was requested. [`Sources::resolve`] asks what it stands for now and gives a
//! [`ResolvedSource`], whose files [`Sources::checkout`] or [`Sources::read_bundle`] then fetch.

// In the order that imports may go: each module uses only those after it.
mod authors;
mod composed;

mod discovery;
mod history;
mod well_known;

// A submodule is fetched as its repository is, so these two use each other.
mod checkout;
mod gaps;

mod lfs;
mod working_tree;

mod sources;

mod git;
mod http;
mod skill_index;

mod archive;
mod context;
mod credentials;
mod left_out;
mod network;
mod proxy;

pub mod cache;
mod resolved;
mod sharing;
mod unpack;

mod parse;

mod address;
mod pasted;
mod reference;

pub use address::{Source, SourcePlace, join_inside};
pub use archive::archive_top;
pub use cache::Cache;
pub use checkout::FetchedBundle;
pub use composed::Composition;
pub use credentials::Credentials;
pub use git::ProjectGit;
pub use git::closest::BaseCommit;
pub use git::commits::SourceCommit;
pub use git::patch::{BundleFiles, PatchedFile, RepositoryFile};
pub use git::removals::FolderTrace;
pub use left_out::LeftOut;
pub use network::{FreshnessPolicy, WIDTH};
pub use reference::{CommitId, GitRef};
pub use resolved::ResolvedSource;
pub use skill_index::SkillIndex;
pub use sources::Sources;
