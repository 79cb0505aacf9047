//! `agent schema`.

use schemars::generate::{SchemaGenerator, SchemaSettings};
use schemars::transform::RecursiveTransform;

use crate::bundle::PolicyFile;
use crate::cli::args::SchemaName;
use crate::cli::view::CommandOutput;
use crate::config::Config;
use crate::store::project::LockSchema;

/// A JSON Schema, as text.
pub fn schema(of: SchemaName) -> String {
    let settings = SchemaSettings::draft2020_12();
    let schema = match of {
        SchemaName::Output => settings
            .for_serialize()
            .into_generator()
            .into_root_schema_for::<CommandOutput>(),
        SchemaName::Config => as_lenient_as_settings(settings).into_root_schema_for::<Config>(),
        SchemaName::Lock => settings
            .into_generator()
            .into_root_schema_for::<LockSchema>(),
        SchemaName::Policy => {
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

/// Widens a schema as the reader of settings does: a number may be quoted, and a section that needs no key may be empty.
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
