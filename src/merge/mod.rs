//! The three-way rule, for fields, files and whole trees. Pure: no disk, clock or network.

mod address;
mod align;
mod change;
pub mod derived;
pub mod edit;
mod fields;
mod file;
mod folding;
mod headings;
mod likeness;
mod lists;
mod order;
mod ownership;
pub mod policy;
pub mod redact;
mod renames;
mod replacements;
pub mod secrets;
mod sections;
mod text;
mod trees;

use std::collections::BTreeMap;

pub use address::Address;
pub use change::{Change, Class, Reason};
pub use file::merge_bytes;
pub use policy::Policy;
pub use trees::{Contents, TreeMerge, Write, merge_trees};

use crate::document::Data;
use crate::limits::Limits;

/// What a person decided about one address.
#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    KeepLocal,
    TakeTarget,
    Value(Data),
    /// The target's value, whether or not there is a conflict.
    Reset,
}

/// How to merge.
#[derive(Clone, Default)]
pub struct Options {
    pub policy: Policy,
    pub limits: Limits,
    /// Carry out these verdicts and nothing else, in live or in installed.
    pub only: Option<BTreeMap<Address, Verdict>>,
    /// Open conflicts. Some have a reason that the three values alone would not show again.
    pub held: BTreeMap<Address, Reason>,
    /// Nothing is known of installed, so what live lacks may have been removed on purpose.
    pub baseless: bool,
    pub conservative: bool,
    pub reconcile_runtime: bool,
    /// Load files that were only added or removed, to show their text.
    pub explain_files: bool,
    pub show_secrets: bool,
}

impl Options {
    fn verdict(&self, address: &Address) -> Option<&Verdict> {
        self.only.as_ref()?.get(address)
    }

    fn lacks_base(&self, address: &Address) -> bool {
        self.baseless || self.held.get(address) == Some(&Reason::NoBase)
    }
}
