//! AWARE's agents.

mod loader;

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
    check: loader::check,
    refusals: loader::check,
    ..KindTraits::PLAIN
};
