//! Runs the operator's own commands after a change. They come from config.yaml alone, never from a bundle.

use std::process::Command;
use std::time::Duration;

use super::Engine;
use super::report::{AgentReport, ModuleState};
use crate::error::{Error, Result};
use crate::process;
use crate::store::Record;

/// Fills each `{name}` in one pass, so that a value which holds another name stays as it is.
fn filled(argument: &str, values: &[(&str, &str)]) -> String {
    let mut pieces = argument.split('{');
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |done, piece| {
        let known = piece.split_once('}').and_then(|(name, rest)| {
            Some((values.iter().find(|(known, _)| *known == name)?.1, rest))
        });
        known.map_or_else(
            || format!("{done}{{{piece}"),
            |(value, rest)| format!("{done}{value}{rest}"),
        )
    })
}

fn run(what: &str, words: &[String], values: &[(&str, &str)], limit: Duration) -> Result<()> {
    let mut words = words.iter().map(|word| filled(word, values));
    let program = words.next().unwrap_or_default();
    let mut command = Command::new(&program);
    command.args(words).envs(
        values
            .iter()
            .map(|(name, value)| (format!("AGENT_{}", name.to_uppercase()), value)),
    );
    process::run(&mut command, limit, &[], None).map_err(|failure| {
        let failure = failure.to_string();
        Error::new(format!(
            "{what} (`{program}`) failed: {}",
            crate::merge::redact::mask_text(&failure)
        ))
        .leaving("the files are in place")
    })
}

impl Engine<'_> {
    /// Activates the modules that need it, then reloads if that is due. A failure goes in the report.
    pub(super) fn run_hooks(&self, mut record: Record, report: &mut AgentReport) -> Record {
        let outcome = self
            .activate(&mut record, report)
            .and_then(|()| self.reload(&mut record));
        if let Err(error) = outcome {
            let again = if record.pinned { "--all" } else { &record.slug };
            report.fail(&error.with_hint(format!(
                "correct that, then run `agent upgrade {again}`, which tries it again"
            )));
        }
        report.describe_record(&record);
        record
    }

    fn activate(&self, record: &mut Record, report: &mut AgentReport) -> Result<()> {
        let settings = &self.store.config.modules;
        let mut first_failure = Ok(());
        for index in 0..record.modules.len() {
            let module = &record.modules[index];
            if self.settings.no_modules || self.local_state(record, module) != ModuleState::Inactive
            {
                continue;
            }
            let files = self.files_of(record, module);
            self.progress
                .working_on(&format!("activating {}", module.id));
            let values = [
                ("path", &*files.to_string_lossy()),
                ("id", &module.id),
                ("slug", &record.slug),
            ];
            match run(
                &format!("activating module `{}`", module.id),
                &settings.activate,
                &values,
                settings.timeout.0,
            ) {
                Ok(()) => {
                    record.modules[index].activated = Some(self.activation_key(module, &files));
                    record.reload_due = self.store.config.reload_for(&record.slug).is_some();
                    report.changed = true;
                    self.store.ledger.update(record)?;
                }
                Err(error) => first_failure = first_failure.and(Err(error)),
            }
        }
        first_failure
    }

    fn reload(&self, record: &mut Record) -> Result<()> {
        if !record.reload_due {
            return Ok(());
        }
        if let Some(reload) = self.store.config.reload_for(&record.slug) {
            self.progress
                .working_on(&format!("reloading {}", record.slug));
            let live = record.live(&self.store.homes);
            run(
                "the reload command",
                &reload.command,
                &[("path", &live.to_string_lossy()), ("slug", &record.slug)],
                reload.timeout.0,
            )?;
        }
        record.reload_due = false;
        self.store.ledger.update(record)
    }
}
