//! Says when an agent comes to follow another source than it did.

use schemars::JsonSchema;
use serde::Serialize;

use crate::source::Source;
use crate::store::{Homes, Origin};

/// The source that an agent had, and the one that it has after an upgrade.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct SourceChange {
    pub from: String,
    pub to: String,
}

impl SourceChange {
    /// None if `new` is only a later state of the source `old`.
    pub fn between(old: &Origin, new: &Origin) -> Option<SourceChange> {
        if !old.is_same_source(new) && !is_same_directory(old, new) {
            return SourceChange::of(describe(old), describe(new));
        }
        if let (Some(from), Some(to)) = (old.publisher(), new.publisher()) {
            return SourceChange::of(from.to_owned(), to.to_owned());
        }
        let (from, to) = (old.branch.as_ref()?, new.branch.as_ref()?);
        let source = Source::parse(&new.address).ok()?;
        SourceChange::of(
            source.on_branch(from).to_string(),
            source.on_branch(to).to_string(),
        )
    }

    fn of(from: String, to: String) -> Option<SourceChange> {
        (from != to).then_some(SourceChange { from, to })
    }
}

fn describe(origin: &Origin) -> String {
    match origin.key() {
        Some(key) => format!("{key} in {}", origin.address),
        None => origin.address.to_string(),
    }
}

/// Whether two paths are spellings of one.
fn is_same_directory(old: &Origin, new: &Origin) -> bool {
    old.path()
        .zip(new.path())
        .is_some_and(|(old, new)| Homes::resolved(old) == Homes::resolved(new))
}
