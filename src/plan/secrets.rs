//! Masks what is shown of an agent, and remembers the values that were secret.

use std::collections::BTreeSet;

use super::comparison::Comparison;
use crate::catalog::Session;
use crate::document::{DecodedText, FileFormat};
use crate::limits::is_too_dense;
use crate::merge::{Change, ContentLoader, Redactor, is_env_file};
use crate::store::{Ledger, SecretNote};
use crate::tree::{Digest, Side};

impl Comparison {
    /// The changes of this comparison, fit to be shown.
    pub fn masked_changes(&self, session: &Session<'_>, changes: &[Change]) -> Vec<Change> {
        if changes.is_empty() {
            return Vec::new();
        }
        self.with_redactor(session, |redactor| {
            let paths = changes.iter().map(|it| it.place_in_live().file.as_str());
            for path in BTreeSet::from_iter(paths) {
                self.learn_secrets(&session.store.ledger, redactor, path);
            }
            redactor.changes(&Vec::from_iter(
                changes.iter().map(|it| self.with_suggestion(it)),
            ))
        })
    }

    /// A text for the live file at `path`, fit to be shown.
    pub fn masked_file(&self, session: &Session<'_>, path: &str, text: &str) -> String {
        let ledger = &session.store.ledger;
        let shipped = [Side::Target, Side::Installed].map(|side| self.text(ledger, side, path));
        let shipped = Vec::from_iter(shipped.iter().flatten().map(String::as_str));
        self.with_redactor(session, |redactor| redactor.file(path, text, &shipped))
    }

    fn with_redactor<T>(&self, session: &Session<'_>, mask: impl FnOnce(&mut Redactor) -> T) -> T {
        let (ledger, slug) = (&session.store.ledger, &self.record.slug);
        // This ledger has just been read for the agent's rules, where a failure ends the command.
        let notes = ledger.secret_notes(slug, SecretNote::Value);
        let notes = notes.unwrap_or_default();
        let mut redactor = session.settings.redactor(&self.options);
        redactor.remembered = notes.iter().cloned().flat_map(Digest::try_from).collect();
        let masked = mask(&mut redactor);
        let mut new = Vec::from_iter(redactor.remembered.iter().map(Digest::to_string));
        new.retain(|digest| !notes.contains(digest));
        ledger.note_secrets(slug, SecretNote::Value, &new);
        masked
    }

    /// Finds the secrets of an edited file that its changes may not give away as such: those in a file that is only
    /// summed up, and those that a YAML alias makes one.
    fn learn_secrets(&self, ledger: &Ledger, redactor: &mut Redactor, path: &str) {
        let is_marked = is_env_file(path) || self.options.policy.for_file(path).has_secrets();
        let is_yaml = FileFormat::of(path) == Some(FileFormat::Yaml);
        if (is_marked || is_yaml)
            && self.live.files.get(path) != self.installed().get(path)
            && let Some(live) = self.text(ledger, Side::Live, path)
            && (is_marked || (live.contains(" &") && live.contains(" *")))
        {
            let shipped = self.text(ledger, Side::Installed, path).unwrap_or_default();
            redactor.file(path, &live, &[&shipped]);
        }
    }

    /// One side's text of a file, if it has one that is small enough to parse.
    pub fn text(&self, ledger: &Ledger, side: Side, path: &str) -> Option<String> {
        let limit = self.options.limits.parsed_bytes;
        let listing = match side {
            Side::Installed => self.installed(),
            Side::Live => &self.live.files,
            Side::Target => &self.target.listing,
        };
        let state = listing.get(path).filter(|state| state.size <= limit)?;
        let loaded = self.contents(ledger).load(side, path, &state);
        // Once the plan has been applied, a live file that it replaced is in the ledger.
        let bytes = loaded.or_else(|_| ledger.content(state.digest)).ok()?;
        let text = DecodedText::decode(&bytes).filter(|_| !is_too_dense(&bytes, limit))?;
        Some(text.body.into_owned())
    }
}
