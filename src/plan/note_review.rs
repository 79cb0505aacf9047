//! Sets an agent's notes against live, and decides for each loss whether it is put back, reported or let go.
//!
//! Only an installer's record proves that a program took an override away. Without that, the operator may
//! have done it, so the loss is reported and nothing is written.

use std::sync::OnceLock;

use super::comparison::Comparison;
use super::explain::overlaps;
use super::overrides::{NOTE_ROOM, OperatorFiles};
use super::vanished::{LostOverrides, on_later_base};
use crate::bundle::{self, WantedPath};
use crate::catalog::Session;
use crate::catalog::registry::installers;
use crate::error::Result;
use crate::merge::Address;
use crate::store::{NoteState, OverrideNote, Record};
use crate::tree::{FileState, Obstacle};
use crate::wording::{PROGRAM, listed};

/// Which vanished overrides are put back.
#[derive(Clone, Copy, PartialEq)]
pub enum RestoreScope {
    /// Those that an installer took when it replaced or moved the folder.
    TakenByInstaller,
    /// All that are reported as lost.
    Reported,
    /// Also those that a later edit seemed to have replaced.
    All,
}

/// A note, and what has become of its overrides.
pub struct ReviewedNote {
    pub note: OverrideNote,
    /// What the note will be once the restoration is written. `None` if live then has all of it.
    pub state: Option<NoteState>,
    pub is_put_back: bool,
}

/// An agent's notes, set against live.
#[derive(Default)]
pub struct NoteReview {
    pub notes: Vec<ReviewedNote>,
    pub own: OperatorFiles,
    /// The tool now loads another folder, which the comparison is of.
    pub has_moved: bool,
    /// The overrides and own files that the comparison's merge puts back.
    pub restored: Vec<Address>,
    /// Those that are gone, and stay so until a person decides.
    pub lost: Vec<Address>,
    /// Those that the operator seems to have replaced with a later edit.
    dismissed: Vec<Address>,
    mark: OnceLock<String>,
}

impl NoteReview {
    /// Reviews the notes, and adds what is put back to `comparison`. `before_move` is the agent in its old folder.
    pub fn of(
        session: &Session<'_>,
        comparison: &mut Comparison,
        before_move: Option<&Record>,
        scope: RestoreScope,
    ) -> Result<NoteReview> {
        let mut review = NoteReview {
            has_moved: before_move.is_some(),
            ..NoteReview::default()
        };
        if session.store.homes.project().is_some() {
            // There git keeps the overrides, and takes them away with every change of branch.
            return Ok(review);
        }
        review.own = OperatorFiles::own(session, comparison, NOTE_ROOM)?;
        let mut stored = session
            .store
            .ledger
            .override_notes(&comparison.record.slug)?;
        let left_behind = match before_move {
            Some(record) => left_behind(session, record, &mut stored)?,
            None => None,
        };
        // An old folder that is still there says best what was left in it.
        let is_taken = before_move.map(|_| left_behind.is_none());
        for note in left_behind.into_iter().flatten() {
            review.add(session, comparison, note, Some(true), scope)?;
        }
        for note in stored {
            review.add(session, comparison, note, is_taken, scope)?;
        }
        if !review.restored.is_empty() {
            comparison.overlay_restoration();
        }
        for addresses in [&mut review.restored, &mut review.lost] {
            addresses.sort();
            addresses.dedup();
        }
        Ok(review)
    }

    /// `is_taken` says whether an installer is behind any loss, if that is known without its record.
    fn add(
        &mut self,
        session: &Session<'_>,
        comparison: &mut Comparison,
        note: OverrideNote,
        is_taken: Option<bool>,
        scope: RestoreScope,
    ) -> Result<()> {
        let (live, was) = (self.live_file(comparison, &note)?, note.details.state);
        let is_passed_over = was == NoteState::Dismissed && scope != RestoreScope::All;
        if is_passed_over || live == Ok(note.states.edited) {
            self.notes.push(ReviewedNote {
                note,
                state: is_passed_over.then_some(was),
                is_put_back: false,
            });
            return Ok(());
        }
        let is_taken = is_taken.unwrap_or_else(|| {
            let (then, now) = (
                &note.details.installer_mark,
                self.installer_mark(comparison),
            );
            !now.is_empty() && then.as_ref().is_some_and(|then| then != now)
        });
        let is_wiped = is_taken || was == NoteState::Lost;
        let is_renamed = || {
            self.own
                .files
                .values()
                .any(|it| it.edited == note.states.edited)
        };
        let is_own = !comparison.is_shipped(&note.path);
        let (ledger, mut rebased) = (&session.store.ledger, None);
        let loss = match live {
            // An own file that is still there, under any name, has only been worked on.
            Ok(live) if is_own && !is_wiped && (live.is_some() || is_renamed()) => {
                LostOverrides::default()
            }
            Ok(live) => {
                let loss = LostOverrides::of(ledger, comparison, &note, live)?;
                if !loss.is_empty() {
                    rebased = on_later_base(session, comparison, &note);
                }
                match &rebased {
                    Some(note) => LostOverrides::of(ledger, comparison, note, live)?,
                    None => loss,
                }
            }
            Err(_) => LostOverrides::obstructed(&note.path),
        };
        // The operator is the likely author where a field was edited again, or was in an open conflict.
        let is_operators = |address: &Address| {
            loss.reworked.contains(address) || overlaps(address, comparison.options.held.keys())
        };
        let is_lost = is_wiped || !loss.vanished.iter().all(is_operators);
        let is_put_back = !loss.vanished.is_empty()
            && match scope {
                RestoreScope::TakenByInstaller => is_taken,
                RestoreScope::Reported => is_lost,
                RestoreScope::All => true,
            };
        let listed_in = match (is_put_back, is_lost) {
            (true, _) => &mut self.restored,
            (false, true) => &mut self.lost,
            (false, false) => &mut self.dismissed,
        };
        listed_in.extend_from_slice(&loss.vanished);
        self.lost
            .extend(loss.replaced.iter().filter(|_| is_wiped).cloned());
        let is_whole = loss.replaced.is_empty() && (is_put_back || loss.vanished.is_empty());
        let state = match is_wiped || (is_lost && !is_put_back) {
            true => NoteState::Lost,
            false => NoteState::Dismissed,
        };
        if is_put_back && let Ok(live) = live {
            loss.put_back(comparison, rebased.as_ref().unwrap_or(&note), live);
        }
        self.notes.push(ReviewedNote {
            note,
            state: (!is_whole).then_some(state),
            is_put_back,
        });
        Ok(())
    }

    /// What live has at a note's path, with what has been put back so far.
    fn live_file(
        &self,
        comparison: &Comparison,
        note: &OverrideNote,
    ) -> Result<Result<Option<FileState>, Obstacle>> {
        let path = &note.path;
        Ok(
            if let Some(write) = comparison.restoration.writes.get(path) {
                Ok(write.after)
            } else if let Some(obstacle) = comparison.live.obstacles.get(path) {
                Err(obstacle.clone())
            } else if comparison.is_shipped(path) {
                Ok(comparison.live.files.get(path))
            } else if let Some(own) = self.own.files.get(path) {
                Ok(own.edited)
            } else if self.own.unread.contains(path) {
                Ok(note.states.edited)
            } else {
                bundle::observe_one(
                    &comparison.root,
                    WantedPath {
                        path,
                        is_link: true,
                        has_twin: false,
                    },
                )?
            },
        )
    }

    /// What installers have recorded of the folder. It is read only when a note needs it.
    pub fn installer_mark(&self, comparison: &Comparison) -> &String {
        self.mark
            .get_or_init(|| installers::mark(&comparison.place()))
    }

    /// Whether [`Self::installer_mark`] has been read, and so costs nothing more.
    pub fn knows_installer_mark(&self) -> bool {
        self.mark.get().is_some()
    }

    /// What to tell the operator of the overrides that are not put back.
    pub fn warnings(&self, record: &Record) -> Vec<String> {
        let (slug, mut warnings) = (&record.slug, Vec::new());
        if !self.lost.is_empty() {
            warnings.push(format!(
                "your overrides of {} are gone, and no `{PROGRAM}` command removed them; `{PROGRAM} restore {slug}` \
                 merges them back, and `{PROGRAM} restore {slug} --forget` says that you meant it",
                listed(&self.lost)
            ));
        }
        if !self.dismissed.is_empty() {
            warnings.push(format!(
                "your earlier edit of {} is gone; if that was not you, `{PROGRAM} restore {slug}` merges it back",
                listed(&self.dismissed)
            ));
        }
        warnings
    }
}

/// Notes on what is the operator's in a folder that the tool has left, whatever its size. `None` if the folder is gone.
///
/// A stored note on the same content is taken out of `stored` and used, because it knows its base best.
fn left_behind(
    session: &Session<'_>,
    record: &Record,
    stored: &mut Vec<OverrideNote>,
) -> Result<Option<Vec<OverrideNote>>> {
    let old = Comparison::with_release(session, record)?;
    if old.live.files.files().is_empty() {
        return Ok(None);
    }
    let merge = old.merge(&session.store.ledger)?;
    let found =
        OperatorFiles::own(session, &old, u64::MAX)?.with_overridden(&old, &merge, false, u64::MAX);
    let notes = found.files.into_iter().map(|(path, states)| {
        let is_same = |it: &OverrideNote| {
            it.path == path
                && it.states.edited == states.edited
                && it.details.state != NoteState::Dismissed
        };
        match stored.iter().position(is_same) {
            Some(at) => Ok(stored.remove(at)),
            None => old.note(session, &path, states),
        }
    });
    notes.collect::<Result<_>>().map(Some)
}
