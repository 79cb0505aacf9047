//! What every layer shares: slugs, paths, digests, listings of files, and the three sides.

mod digest;
mod junk;
mod listing;
mod names;
mod observed;
mod path;
mod sides;
mod slug;

pub use digest::Digest;
pub use junk::{is_junk, is_junk_name};
pub use listing::{FileKind, FileState, Listing};
pub use names::{folded_name, is_git_folder};
pub use observed::{Observed, Obstacle};
pub use path::BundlePath;
pub(crate) use sides::Side;
pub use sides::Sides;
pub use slug::Slug;
