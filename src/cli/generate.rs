//! What is generated from the command line and the types: completions, man pages and schemas.

use std::path::Path;

use anyhow::{Context, Result};
use clap::CommandFactory;
use clap_complete::env::{Bash, CompleteEnv, EnvCompleter, Fish, Zsh};
use schemars::generate::{SchemaGenerator, SchemaSettings};
use schemars::transform::RecursiveTransform;

use super::args::{Cli, Schema, Shell};
use super::man;
use super::output::Output;
use super::style::safe;
use crate::bundle::PolicyFile;
use crate::store::Config;
use crate::store::project::LockSchema;

/// The scripts call the program again with this set, which is how they know today's slugs.
const VARIABLE: &str = "AGENT_BUNDLES_COMPLETE";

/// If a shell's script has called, prints the candidates and ends the program.
pub fn complete_if_asked() {
    CompleteEnv::with_factory(Cli::command)
        .var(VARIABLE)
        .complete();
}

/// The script that a shell loads.
pub fn completions(shell: Shell) -> Result<String> {
    let completer: &dyn EnvCompleter = match shell {
        Shell::Bash => &Bash,
        Shell::Zsh => &Zsh,
        Shell::Fish => &Fish,
    };
    let mut script = Vec::new();
    completer
        .write_registration(VARIABLE, "agent", "agent", "agent", &mut script)
        .context("cannot make the completion script")?;
    Ok(String::from_utf8_lossy(&script).into_owned())
}

/// Writes the man pages, and says so.
pub fn man(folder: &Path) -> Result<String> {
    man::write_pages(Cli::command(), folder)
        .with_context(|| format!("cannot write the man pages in {}", folder.display()))?;
    Ok(format!(
        "Wrote the man pages to {}.\n",
        safe(folder.display())
    ))
}

/// A JSON Schema, as text.
pub fn schema(of: Schema) -> String {
    let settings = SchemaSettings::draft2020_12();
    let schema = match of {
        Schema::Output => settings
            .for_serialize()
            .into_generator()
            .into_root_schema_for::<Output>(),
        Schema::Config => as_lenient_as_settings(settings).into_root_schema_for::<Config>(),
        Schema::Lock => settings
            .into_generator()
            .into_root_schema_for::<LockSchema>(),
        Schema::Policy => {
            let mut schema = as_lenient_as_settings(settings).into_root_schema_for::<PolicyFile>();
            // Rules are one type in both files, but only the operator may write this behaviour.
            if let Some(behaviour) = schema.pointer_mut("/$defs/Written") {
                behaviour["not"] = serde_json::json!({"const": "take-target"});
            }
            schema
        }
    };
    serde_json::to_string_pretty(&schema).unwrap_or_default() + "\n"
}

fn as_lenient_as_settings(settings: SchemaSettings) -> SchemaGenerator {
    settings
        .with_transform(RecursiveTransform(allow_quoted_and_empty))
        .into_generator()
}

/// In a file of settings a number may be quoted, and a section that needs no key may be empty.
fn allow_quoted_and_empty(schema: &mut schemars::Schema) {
    let kind = schema.get("type").and_then(serde_json::Value::as_str);
    match kind {
        Some("integer") => {
            schema.insert("type".into(), serde_json::json!(["integer", "string"]));
            schema.insert("pattern".into(), "^[0-9]+$".into());
        }
        Some("object") if schema.get("required").is_none() => {
            schema.insert("type".into(), serde_json::json!(["object", "null"]));
        }
        _ => {}
    }
}
