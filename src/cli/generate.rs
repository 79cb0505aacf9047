//! What is generated from the command line and the types: completions, man pages and schemas.

use std::ffi::OsStr;
use std::path::Path;

use clap::CommandFactory;
use clap_complete::engine::{CompletionCandidate, PathCompleter, ValueCompleter};
use clap_complete::env::{Bash, CompleteEnv, EnvCompleter, Fish, Zsh};
use schemars::generate::SchemaSettings;

use super::args::{Cli, Schema, Shell};
use super::output::Output;
use super::style::safe;
use crate::bundle::PolicyFile;
use crate::engine::{Engine, Settings, Store};
use crate::error::{IoContext, Result};
use crate::progress::Silent;
use crate::store::{Config, Homes};

/// The scripts call the program again with this set, which is how they know today's slugs.
const VARIABLE: &str = "AGENT_BUNDLES_COMPLETE";

pub fn complete_if_asked() {
    CompleteEnv::with_factory(Cli::command)
        .var(VARIABLE)
        .complete();
}

fn complete(
    typed: &OsStr,
    slugs: fn(&Engine<'_>) -> Result<Vec<String>>,
) -> Vec<CompletionCandidate> {
    let text = typed.to_string_lossy();
    if text.contains('/') || text.starts_with(['.', '~']) {
        return PathCompleter::any().complete(typed);
    }
    let known = Homes::from_environment().and_then(|homes| {
        slugs(&Engine::new(
            &Store::open(homes, false)?,
            Settings::default(),
            &Silent,
        )?)
    });
    known
        .unwrap_or_default()
        .into_iter()
        .filter(|slug| slug.starts_with(&*text))
        .map(CompletionCandidate::new)
        .collect()
}

pub fn complete_agent(typed: &OsStr) -> Vec<CompletionCandidate> {
    complete(typed, |engine| {
        Ok(engine.list()?.into_iter().map(|agent| agent.slug).collect())
    })
}

pub fn complete_bundle(typed: &OsStr) -> Vec<CompletionCandidate> {
    complete(typed, |engine| Ok(engine.known_slugs()))
}

pub fn completions(shell: Shell) -> Result<String> {
    let completer: &dyn EnvCompleter = match shell {
        Shell::Bash => &Bash,
        Shell::Zsh => &Zsh,
        Shell::Fish => &Fish,
    };
    let mut script = Vec::new();
    completer
        .write_registration(VARIABLE, "agent", "agent", "agent", &mut script)
        .at("write", Path::new("the script"))?;
    Ok(String::from_utf8_lossy(&script).into_owned())
}

pub fn man(folder: &Path) -> Result<String> {
    let mut command = Cli::command().disable_help_subcommand(true);
    command.build();
    std::fs::create_dir_all(folder)
        .and_then(|()| write_man_pages(&command, folder))
        .at("write in", folder)?;
    Ok(format!(
        "Wrote the man pages to {}.\n",
        safe(folder.display())
    ))
}

fn write_man_pages(command: &clap::Command, folder: &Path) -> std::io::Result<()> {
    let man =
        clap_mangen::Man::new(command.clone()).source(concat!("agent ", env!("CARGO_PKG_VERSION")));
    let mut page = Vec::new();
    man.render(&mut page)?;
    // EXTRA is clap_mangen's heading for the text after the help, which here starts with the examples.
    let page = String::from_utf8_lossy(&page).replace(".SH EXTRA\n", ".SH EXAMPLES\n");
    let titles = [
        ("\nExamples:\n", "\n"),
        ("\nExample:\n", "\n"),
        ("\nExit codes:\n", "\n.SH \"EXIT STATUS\"\n"),
    ];
    let page = titles.into_iter().fold(page, |page, (in_help, in_page)| {
        page.replace(in_help, in_page)
    });
    std::fs::write(folder.join(man.get_filename()), page)?;
    command
        .get_subcommands()
        .try_for_each(|below| write_man_pages(below, folder))
}

pub fn schema(of: Schema) -> String {
    let settings = SchemaSettings::draft2020_12();
    let schema = match of {
        Schema::Output => settings
            .for_serialize()
            .into_generator()
            .into_root_schema_for::<Output>(),
        Schema::Config => settings.into_generator().into_root_schema_for::<Config>(),
        Schema::Policy => {
            let mut schema = settings
                .into_generator()
                .into_root_schema_for::<PolicyFile>();
            // Rules are one type in both files, but only the operator may write this behaviour.
            if let Some(behaviour) = schema.pointer_mut("/$defs/Written") {
                behaviour["not"] = serde_json::json!({"const": "take-target"});
            }
            schema
        }
    };
    serde_json::to_string_pretty(&schema).unwrap_or_default() + "\n"
}
