//! AWARE's agents.

use super::traits::{Ending, FileList, Naming, Traits};

pub static TRAITS: Traits = Traits {
    name: "aware",
    manifests: &["manifest.yaml"],
    naming: Naming::String("agent"),
    version: Some("version"),
    description: Some("description"),
    listed: &[FileList {
        keys: "skills",
        folder: "skills",
        ending: Ending::Written,
    }],
    required: &["version"],
    ..Traits::PLAIN
};
