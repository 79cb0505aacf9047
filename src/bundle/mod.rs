//! Reads directories into listings, and recognises the kinds of bundle.

mod aliases;
mod complete;
mod declarations;
mod export;
mod files;
mod finding;
mod identity;
mod kinds;
mod loading;
mod observe;
mod own_files;
mod plugin_manifest;
mod recognition;
mod scan;
mod settings;
mod stamps;
mod validate;

pub use complete::{check_complete, check_new_paths};
pub use declarations::{Declarations, DeclaredInclude, check_module_id};
pub use export::read_export;
pub use files::{changed_meanwhile, has_entries, open_file, read_file, read_if_file, write_copy};
pub use finding::{Finding, Severity};
pub use identity::Identity;
pub use kinds::{BundleKind, SKILL_MANIFEST, manifest_names, one_file, plugin, skill};
pub use observe::{WantedPath, case_twins, observe, observe_live, observe_one, wanted};
pub use own_files::UnshippedNames;
pub use plugin_manifest::{
    ADDED_MANIFESTS, PluginDependency, PluginManifest, PluginPart, items_of, part_paths,
};
pub use recognition::{BundleCandidate, Recognition};
pub use scan::{BundleBounds, Snapshot, have_same_files, link_stays_inside};
pub use settings::{POLICY_FILE, PolicyFile, read_settings};
pub use stamps::{FolderStamps, ScanClock};
pub use validate::validate;
