//! `restore`: merges back the overrides and own files that another program has taken away, or gives them up.

use super::LocalEdit;
use crate::agent::{LockedAgent, override_notes};
use crate::catalog::{Session, fetch, installer, lookup};
use crate::error::{Error, Result};
use crate::live::Commit;
use crate::operations::outcome::{Action, Outcome};
use crate::plan::{Comparison, NoteReview, RestoreScope};
use crate::store::{NoteChange, Operation, Record};
use crate::tree::Slug;
use crate::wording::{PROGRAM, listed};

/// Puts an agent's overrides back as they were last seen, and keeps what else has changed since.
pub fn restore(session: &Session<'_>, slug: &Slug) -> Result<Outcome> {
    let (mut agent, record, mut comparison, review) = review(session, slug)?;
    // The overrides are noted first, so that none is lost with the old folder.
    let merge = comparison.merge(&session.store.ledger)?;
    override_notes::after_looking(session, &comparison, &review, &merge);

    if !review.lost.is_empty() {
        agent.effects.warnings.push(format!(
            "not restored, because what is there now may be a later edit: {}; \
             `{PROGRAM} restore {slug} --forget` gives that up",
            listed(&review.lost)
        ));
    }
    let restoration = std::mem::take(&mut comparison.restoration);
    let edit = LocalEdit::new(session, Comparison::of_live(session, &record)?, restoration)?;
    let summary = match review.restored.as_slice() {
        [] => "nothing, and followed it to its new folder".to_owned(),
        restored => listed(restored),
    };
    let commit = edit.commit(Operation::Restore, &summary);
    super::carry_out(
        &mut agent,
        commit.relinking(review.has_moved),
        Action::Restored,
    )
}

/// [`restore`] as a step of another command, which carries an agent to the folder that its tool has updated it into.
pub(in crate::operations) fn carry_to_new_folder(session: &Session<'_>, slug: &Slug) -> Result<()> {
    for warning in restore(session, slug)?.effects.warnings {
        session.warn(format!("{slug}: {warning}"));
    }
    Ok(())
}

/// Drops the notes on whatever live has lost, because the operator wants it gone.
pub fn forget(session: &Session<'_>, slug: &Slug) -> Result<Outcome> {
    let (mut agent, record, _, review) = review(session, slug)?;
    let gone = review
        .notes
        .into_iter()
        .filter(|it| it.is_put_back || it.state.is_some());
    let changes = Vec::from_iter(gone.map(|it| NoteChange::Forget(it.note.content)));
    session.store.ledger.change_notes(slug, &changes)?;
    if review.has_moved {
        agent.apply(Commit::refresh(record).relinking(true))?;
    }
    let addresses = [review.restored, review.lost].concat();
    agent.effects.summary = Some(listed(&addresses));
    Ok(Outcome::of(
        &mut agent,
        Action::Forgot.if_changed(!addresses.is_empty()),
    ))
}

/// Locks an agent, and compares its notes with the folder that its tool now loads. The returned record names that folder.
fn review<'a>(
    session: &'a Session<'a>,
    slug: &Slug,
) -> Result<(LockedAgent<'a>, Record, Comparison, NoteReview)> {
    if session.store.homes.project().is_some() {
        let error = Error::invalid("a project keeps no notes of overrides; nothing was changed");
        return Err(error
            .with_hint("git has the edits that were committed: see `git diff` and `git restore`"));
    }
    let agent = LockedAgent::pulled(session, slug)?;
    let current = agent.record()?;
    let moved = installer::in_new_folder(session, current)?;
    let before_move = moved.as_ref().and(Some(current));
    let record = moved.unwrap_or_else(|| current.clone());
    let review = |scope| -> Result<_> {
        let own_release = Comparison::of_live(session, &record)?;
        // The other program has most likely written the newest release, which must not pass for an edit.
        let mut comparison = with_newest(session, &record).unwrap_or(own_release);
        let review = NoteReview::of(session, &mut comparison, before_move, scope)?;
        Ok((comparison, review))
    };
    let (comparison, review) = match review(RestoreScope::Reported)? {
        (_, first) if first.restored.is_empty() && first.lost.is_empty() => {
            review(RestoreScope::All)?
        }
        first => first,
    };
    Ok((agent, record, comparison, review))
}

/// Compares the agent with its newest release. A bundle that cannot be fetched gives `None`, and does not stop a restore.
pub(in crate::operations) fn with_newest(
    session: &Session<'_>,
    record: &Record,
) -> Option<Comparison> {
    let request = lookup::usual_request(session, record).ok()?;
    let target = fetch::target(session, &request, record).ok()?;
    Comparison::with_target(session, record, target).ok()
}
