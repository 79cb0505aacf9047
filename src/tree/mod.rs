//! What every layer shares: slugs, paths, digests, versions, listings of files, and the three sides.

mod digest;
mod junk;
mod listing;
mod names;
mod observed;
mod path;
mod sides;
mod slug;
mod version;

pub use digest::Digest;
pub use junk::{is_junk, is_junk_name};
pub use listing::{FileKind, FileState, Listing};
pub use names::folded_name;
pub use observed::{Observed, Obstacle};
pub use path::{BundlePath, PathFault, RESERVED_PREFIX};
pub(crate) use sides::Side;
pub use sides::Sides;
pub use slug::Slug;
pub use version::{VersionRange, parse_version};
