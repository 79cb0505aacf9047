//! AWARE's agents.

use super::traits::{FileEnding, FileList, KindTraits, NameSource};

pub static TRAITS: KindTraits = KindTraits {
    name: "aware",
    manifests: &["manifest.yaml"],
    naming: NameSource::String("agent"),
    version: Some("version"),
    description: Some("description"),
    listed: &[FileList {
        keys: "skills",
        folder: "skills",
        ending: FileEnding::Written,
    }],
    required: &["version"],
    ..KindTraits::PLAIN
};
