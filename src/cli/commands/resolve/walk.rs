//! `resolve` at a terminal: a walk through the conflicts, with a question for each.

use super::editor;
use crate::catalog::{Session, lookup};
use crate::cli::terminal::prompts::{ask, show};
use crate::cli::terminal::say_error;
use crate::cli::text::changes::{self, ChangeDetail};
use crate::cli::text::style::{DIM, paint};
use crate::document::DataValue;
use crate::error::Result;
use crate::merge::{Address, Change, Reason, UserVerdict};
use crate::operations::Outcome;
use crate::operations::edit::resolve::{self, Resolution, ReviewTime};
use crate::plan::conflicts::OpenConflicts;
use crate::tree::Side;

enum ConflictAnswer {
    Decided(UserVerdict),
    Edit,
    Skip,
    Quit,
}

/// Asks about each conflict. Answers are carried out together, as one operation, at the end or
/// before an edit. Returns the last outcome, if anything was decided.
pub fn walk(
    session: &Session<'_>,
    open: OpenConflicts,
    addresses: &[Address],
    has_quit: &mut bool,
) -> Result<Option<Outcome>> {
    let mut walk = ConflictWalk {
        session,
        open,
        answers: Vec::new(),
        last: None,
    };
    'conflicts: for (index, address) in addresses.iter().enumerate() {
        let title = format!(
            "Conflict {} of {} in {}",
            index + 1,
            addresses.len(),
            walk.open.slug()
        );
        // An edit that fails leaves the conflict open, and the question is asked again.
        let mut title = Some(title);
        while let Some(change) = walk.conflict_at(address) {
            match ask_about(change, title.take()) {
                ConflictAnswer::Decided(verdict) => {
                    walk.answers.push((address.clone(), verdict));
                    break;
                }
                ConflictAnswer::Edit => walk.edit(address)?,
                ConflictAnswer::Skip => break,
                ConflictAnswer::Quit => {
                    *has_quit = true;
                    break 'conflicts;
                }
            }
        }
    }
    walk.carry_out_answers()?;
    Ok(walk.last)
}

struct ConflictWalk<'a> {
    session: &'a Session<'a>,
    open: OpenConflicts,
    answers: Vec<(Address, UserVerdict)>,
    last: Option<Outcome>,
}

impl ConflictWalk<'_> {
    fn conflict_at(&self, address: &Address) -> Option<&Change> {
        self.open
            .conflicts
            .iter()
            .find(|change| change.address == *address)
    }

    fn carry_out_answers(&mut self) -> Result<()> {
        show("\n");
        if self.answers.is_empty() {
            return Ok(());
        }
        let resolution = Resolution {
            verdicts: self.answers.drain(..).collect(),
            seen: ReviewTime::JustNow,
            ..Resolution::default()
        };
        self.last = Some(resolve::resolve(self.session, &self.open, resolution)?);
        Ok(())
    }

    fn edit(&mut self, address: &Address) -> Result<()> {
        self.carry_out_answers()?;
        self.look_again()?;
        match editor::resolve(self.session, &self.open, std::slice::from_ref(address)) {
            Ok(outcome) => self.last = Some(outcome),
            Err(error) => say_error(&error.to_string(), error.hint()),
        }
        self.look_again()
    }

    fn look_again(&mut self) -> Result<()> {
        let agent = lookup::agent(self.session, self.open.slug(), None)?;
        self.open = OpenConflicts::find(self.session, &agent.record)?;
        Ok(())
    }
}

/// Asks about each passage of a conflict, or about all of it.
/// An answer other than keep or take applies to the whole conflict.
fn ask_about(change: &Change, title: Option<String>) -> ConflictAnswer {
    let display = |change: &Change, title: &str| {
        let detail = ChangeDetail::full_if(change.suggested_by.is_some());
        show(&format!(
            "\n{}\n{}",
            paint(DIM, title),
            changes::one(change, detail)
        ));
    };
    let passages = change.each_passage();
    if passages.is_empty() || change.suggestion.is_some() {
        title.inspect(|title| display(change, title));
        return choose(change);
    }
    let title = title.unwrap_or_else(|| "Again".to_owned());
    let mut sides = Vec::new();
    for (index, passage) in passages.iter().enumerate() {
        display(
            passage,
            &format!("{title}, passage {} of {}", index + 1, passages.len()),
        );
        match choose(passage) {
            ConflictAnswer::Decided(UserVerdict::KeepLocal) => sides.push(Side::Live),
            ConflictAnswer::Decided(UserVerdict::TakeTarget) => sides.push(Side::Target),
            other => return other,
        }
    }
    ConflictAnswer::Decided(UserVerdict::Pick(sides))
}

fn choose(change: &Change) -> ConflictAnswer {
    let takes_value = !change.address.is_file()
        && change.reason != Reason::BothReordered
        && change.passages.is_none_or(|count| count == 1);
    let value = if takes_value { "[v]alue, " } else { "" };
    let has_suggestion = change.suggestion.is_some();
    let accept = if has_suggestion {
        "[a]ccept suggestion, "
    } else {
        ""
    };
    let question =
        format!("[k]eep local, [t]ake target, {accept}{value}[e]dit, [m]ore, [s]kip, [q]uit?");
    while let Some(answer) = ask(&question) {
        match answer.to_lowercase().as_str() {
            "k" | "keep" => return ConflictAnswer::Decided(UserVerdict::KeepLocal),
            "t" | "take" => return ConflictAnswer::Decided(UserVerdict::TakeTarget),
            "a" | "accept" if has_suggestion => {
                return ConflictAnswer::Decided(UserVerdict::Suggested);
            }
            "v" | "value" if takes_value => {
                let value =
                    ask("Value (JSON, else a string; empty to go back):").unwrap_or_default();
                if !value.is_empty() {
                    return ConflictAnswer::Decided(UserVerdict::Value(DataValue::from_argument(
                        &value,
                    )));
                }
            }
            "e" | "edit" => return ConflictAnswer::Edit,
            "m" | "more" => {
                let everything = ChangeDetail {
                    full: true,
                    explain: true,
                    plain: false,
                };
                show(&changes::one(change, everything));
            }
            "s" | "skip" => return ConflictAnswer::Skip,
            "q" | "quit" => break,
            _ => {}
        }
    }
    ConflictAnswer::Quit
}
