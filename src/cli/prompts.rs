//! Questions for a person at a terminal.

use std::io::{IsTerminal, Write};

use super::changes::{self, Detail};
use super::editor;
use super::style::{BOLD, DIM, Severity, paint, say};
use crate::document::Data;
use crate::engine::report::AgentReport;
use crate::engine::{Engine, Open, Resolution};
use crate::error::{Error, Result};
use crate::merge::{Address, Change, Reason, Verdict};

pub fn is_interactive() -> bool {
    std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
}

pub fn show(text: &str) {
    let _ = anstream::stderr().write_all(text.as_bytes());
}

/// None when the input has ended.
fn ask(question: &str) -> Option<String> {
    show(&format!("{} ", paint(BOLD, question)));
    let mut answer = String::new();
    std::io::stdin()
        .read_line(&mut answer)
        .ok()
        .filter(|length| *length > 0)
        .map(|_| answer.trim().to_owned())
}

pub fn confirm(question: &str) -> bool {
    ask(&format!("{question} [y/N]"))
        .is_some_and(|answer| matches!(answer.to_lowercase().as_str(), "y" | "yes"))
}

pub fn require_consent(question: &str) -> Result<()> {
    if confirm(question) {
        Ok(())
    } else {
        Err(Error::new("cancelled; nothing was changed"))
    }
}

enum Choice {
    Decided(Verdict),
    Edit,
    Skip,
    Quit,
}

fn choose(change: &Change) -> Choice {
    let takes_value = !change.address.is_file() && change.reason != Reason::BothReordered;
    let question = format!(
        "[k]eep local, [t]ake target, {}[e]dit, [m]ore, [s]kip, [q]uit?",
        if takes_value { "[v]alue, " } else { "" }
    );
    loop {
        match ask(&question)
            .map(|answer| answer.to_lowercase())
            .as_deref()
        {
            Some("k" | "keep") => return Choice::Decided(Verdict::KeepLocal),
            Some("t" | "take") => return Choice::Decided(Verdict::TakeTarget),
            Some("v" | "value") if takes_value => {
                if let Some(value) = ask("Value (JSON, else a string; empty to go back):")
                    .filter(|value| !value.is_empty())
                {
                    return Choice::Decided(Verdict::Value(Data::from_argument(&value)));
                }
            }
            Some("e" | "edit") => return Choice::Edit,
            Some("m" | "more") => show(&changes::one(
                change,
                Detail {
                    full: true,
                    explain: true,
                    plain: false,
                },
            )),
            Some("s" | "skip") => return Choice::Skip,
            Some("q" | "quit") | None => return Choice::Quit,
            Some(_) => {}
        }
    }
}

/// Walks through conflicts. Answers are carried out together, as one operation, at the end or before an edit.
pub fn walk(
    engine: &Engine<'_>,
    mut open: Open,
    addresses: Vec<Address>,
) -> Result<Option<AgentReport>> {
    let fresh = || Resolution {
        is_shown: true,
        ..Resolution::default()
    };
    let (mut answers, mut last) = (fresh(), None);
    for (index, address) in addresses.iter().enumerate() {
        let Some(change) = open
            .conflicts
            .iter()
            .find(|change| change.address == *address)
        else {
            continue;
        };
        show(&format!(
            "\n{}\n{}",
            paint(
                DIM,
                format!("Conflict {} of {}", index + 1, addresses.len())
            ),
            changes::one(change, Detail::default())
        ));
        while let Some(change) = open
            .conflicts
            .iter()
            .find(|change| change.address == *address)
        {
            match choose(change) {
                Choice::Decided(verdict) => drop(answers.verdicts.insert(address.clone(), verdict)),
                Choice::Skip => {}
                Choice::Quit => return finish(engine, &open, answers, last),
                Choice::Edit => {
                    last = finish(
                        engine,
                        &open,
                        std::mem::replace(&mut answers, fresh()),
                        last,
                    )?;
                    open = engine.reopen(&open)?;
                    match editor::resolve(engine, &open, std::slice::from_ref(address)) {
                        Ok(report) => last = Some(report),
                        Err(error) => {
                            say(Severity::Error, &error.to_string());
                            error
                                .hint()
                                .into_iter()
                                .for_each(|hint| say(Severity::Hint, hint));
                            continue;
                        }
                    }
                    open = engine.reopen(&open)?;
                }
            }
            break;
        }
    }
    finish(engine, &open, answers, last)
}

fn finish(
    engine: &Engine<'_>,
    open: &Open,
    answers: Resolution,
    last: Option<AgentReport>,
) -> Result<Option<AgentReport>> {
    show("\n");
    if answers.verdicts.is_empty() {
        Ok(last)
    } else {
        engine.resolve(open, answers).map(Some)
    }
}
