//! What every layer shares: slugs, paths, digests, versions, listings of files, and the three sides.

/// Lets a wrapper around checked text be read as a `str` or a path, and printed.
macro_rules! text_newtype {
    ($name:ident) => {
        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl std::ops::Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl std::borrow::Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl AsRef<std::path::Path> for $name {
            fn as_ref(&self) -> &std::path::Path {
                self.as_str().as_ref()
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.0.fmt(out)
            }
        }
    };
}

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
pub use observed::{ObservedLive, Obstacle};
pub use path::{BundlePath, PathFault, RESERVED_PREFIX, covers_path, folders_above};
pub(crate) use sides::Side;
pub use sides::Sides;
pub use slug::Slug;
pub use version::{VersionRange, npm_range_contains, parse_version, split_tag};
