//! The three-way merge of fields, files and whole trees. Pure: no disk, clock or network.
//!
//! A merge has three steps. It **aligns** the entries of installed, live and target (`align`, `headings`),
//! **decides** each by one rule (`decide`), and **renders** the decisions as a new live and a new installed
//! (`draft`). A person's verdict replaces a decision between the last two (`ruling`).

mod address;
mod align;
mod anchors;
mod change;
mod check;
mod command_lines;
mod decide;
mod deletions;
pub mod derived;
mod draft;
pub mod edit;
mod fields;
mod file;
mod folding;
mod headings;
mod identity;
mod key_renames;
mod likeness;
mod lists;
mod options;
mod order;
mod pairs;
mod place;
pub mod policy;
pub mod redact;
mod redactor;
mod renames;
mod replacements;
mod risks;
mod rows;
mod ruling;
mod sections;
mod strings;
pub mod text;
mod tied;
mod tool_names;
mod trees;
mod variables;
mod versions;

pub use address::{Address, Step};
pub use change::{Change, Class, Reason};
pub use deletions::Deletions;
pub use file::{merge_bytes, merge_later_edit};
pub use options::Options;
pub use policy::Policy;
pub use redactor::{Redactor, Secrets};
pub use risks::{Hazard, Risk, risks_of};
pub use ruling::{Verdict, Verdicts};
pub use trees::{Contents, TreeMerge, Write, merge_trees, settle};
