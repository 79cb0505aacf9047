//! The three-way merge of fields, files and whole trees. Pure: no disk, clock or network.
//!
//! Two folders hold what every phase uses: `model` (addresses, changes and options) and `policy` (the rules that say
//! whose each field is). A merge then passes through these, in order:
//!
//! 1. `trees` finds the files that differ, follows those that the bundle moved, and gathers the results.
//! 2. `file` chooses how one file is merged: by digest, by fields, by lines or as one value.
//! 3. `fields` walks the three parsed documents, and calls the next three at each map, list, section and string.
//! 4. `align` works out which entries of installed, live and target are the same entry.
//! 5. `decide` applies the three-way rule to each. A person's verdict may then replace a decision.
//! 6. `text` combines the edits to a string, section or plain file that both sides changed.
//! 7. `render` turns the decisions into a new live and a new installed.
//! 8. `verify` refuses a result that drops or doubles an entry.
//!
//! `thresholds` has every similarity score that these phases go by.
//! Beside the merge, `edit` reads and sets one field, and `redactor` masks the secrets in what is reported.

mod align;
mod decide;
pub mod edit;
mod fields;
mod file;
mod model;
pub mod policy;
mod redactor;
mod render;
pub mod text;
mod thresholds;
mod trees;
mod verify;

pub use decide::{DeletionLog, UserVerdict, UserVerdicts};
pub use file::{merge_bytes, merge_later_edit};
pub use model::{
    Address, AddressStep, Change, ChangePayload, Class, Hazard, MergeOptions, Reason, Risk,
    risks_of,
};
pub use policy::MergePolicy;
pub use redactor::{Redactor, SecretDisplay, is_env_file};
pub use thresholds::{Thresholds, dice_score};
pub use trees::{ContentLoader, FileWrite, TreeMerge, derived, merge_trees, settle};
