//! What a plugin's manifest says, whichever tool it was written for, and the manifest that another tool needs.

use std::path::Path;

use serde_json::{Map, Value};

use super::files::read_if_file;
use super::plugin::{CURSOR_MANIFEST, GEMINI_MANIFEST, MANIFEST};
use crate::document::DataValue;
use crate::error::Result;
use crate::limits::Limits;
use crate::merge::edit;
use crate::tree::Listing;

/// The manifests that we write for a plugin whose tool finds none of its own.
pub const ADDED_MANIFESTS: [&str; 3] = [MANIFEST, GEMINI_MANIFEST, CURSOR_MANIFEST];

/// The fields that every manifest which we write takes from the plugin's own.
const LABELS: [&str; 3] = ["name", "version", "description"];

/// A plugin's manifest as data. The default is that of a plugin with none.
#[derive(Clone, Default)]
pub struct PluginManifest(pub Value);

/// Another plugin that a plugin cannot run without.
#[derive(Clone)]
pub struct PluginDependency {
    pub name: String,
    /// Set if only that marketplace's plugin will do.
    pub marketplace: Option<String>,
    /// In npm's syntax.
    pub range: Option<String>,
}

/// Something that a plugin gives its tool.
#[derive(Clone, Copy, PartialEq)]
pub enum PluginPart {
    Skills,
    Subagents,
    Commands,
    Hooks,
    /// MCP servers in `.mcp.json`, where several tools look.
    SharedServers,
    OtherServers,
    Rules,
    /// Code that runs inside one tool, such as a canvas of Copilot's app.
    Extensions,
}

impl PluginPart {
    pub fn name(self) -> &'static str {
        match self {
            PluginPart::Skills => "skills",
            PluginPart::Subagents => "subagents",
            PluginPart::Commands => "commands",
            PluginPart::Hooks => "hooks",
            PluginPart::SharedServers => "MCP servers",
            PluginPart::OtherServers => "servers",
            PluginPart::Rules => "rules",
            PluginPart::Extensions => "extensions",
        }
    }
}

/// Each part, with the paths and the manifest's fields that show it.
const SIGNS: [(PluginPart, &[&str], &[&str]); 8] = [
    (PluginPart::Skills, &["skills", "SKILL.md"], &["skills"]),
    (PluginPart::Subagents, &["agents"], &["agents"]),
    (PluginPart::Commands, &["commands"], &["commands"]),
    (
        PluginPart::Hooks,
        &["hooks/hooks.json", "hooks.json"],
        &["hooks"],
    ),
    (PluginPart::SharedServers, &[".mcp.json"], &[]),
    (
        PluginPart::OtherServers,
        &["mcp.json", ".lsp.json"],
        &["mcpServers", "lspServers"],
    ),
    (PluginPart::Rules, &["rules"], &["rules", "contextFileName"]),
    (PluginPart::Extensions, &["extensions"], &[]),
];

impl PluginManifest {
    pub fn parse(path: &str, bytes: &[u8], limits: &Limits) -> Result<PluginManifest> {
        edit::with_document(path, bytes, limits.nesting, |_, document| {
            Ok(PluginManifest(DataValue::from(document.data()).to_value()))
        })
    }

    /// Reads the first of `names` that `folder` has.
    pub fn read(folder: &Path, names: &[&str], limits: &Limits) -> Result<Option<PluginManifest>> {
        for name in names {
            if let Some(bytes) = read_if_file(&folder.join(name), limits.parsed_bytes)? {
                return PluginManifest::parse(name, &bytes, limits).map(Some);
            }
        }
        Ok(None)
    }

    pub fn text(&self, field: &str) -> Option<&str> {
        self.0[field].as_str()
    }

    /// Whether it says no more than one that we write for Gemini CLI.
    pub fn has_only_labels(&self) -> bool {
        let mut fields = self.0.as_object().into_iter().flatten();
        fields.all(|(field, _)| LABELS.contains(&field.as_str()))
    }

    /// Whether it is off until the user turns it on.
    pub fn is_opt_in(&self) -> bool {
        self.0["defaultEnabled"] == false
    }

    pub fn dependencies(&self) -> Vec<PluginDependency> {
        let dependency = |written: &Value| {
            let id = written.as_str().or(written["name"].as_str())?;
            let (name, marketplace) = match id.split_once('@') {
                Some((name, marketplace)) => (name, Some(marketplace)),
                None => (id, written["marketplace"].as_str()),
            };
            Some(PluginDependency {
                name: name.to_owned(),
                marketplace: marketplace.map(str::to_owned),
                range: written["version"].as_str().map(str::to_owned),
            })
        };
        items_of(&self.0["dependencies"])
            .iter()
            .filter_map(dependency)
            .collect()
    }

    /// The parts that the plugin in `folder` has. A field counts unless it only names paths that are not there.
    pub fn parts(&self, folder: &Path) -> Vec<PluginPart> {
        let is_there = |path: &str| folder.join(path).exists();
        let is_part = |item: &Value| {
            item.as_str()
                .is_none_or(|it| is_there(it) && !it.ends_with(".mcp.json"))
        };
        let names_any = |field: &&str| items_of(&self.0[*field]).iter().any(is_part);
        let shown = SIGNS.iter().filter(|(_, paths, fields)| {
            paths.iter().any(|it| is_there(it)) || fields.iter().any(names_any)
        });
        shown.map(|(part, ..)| *part).collect()
    }

    /// The text of `path`, one of [`ADDED_MANIFESTS`], for the plugin with this manifest and these files.
    ///
    /// Hooks and servers are not carried over, since each tool has its own events and variables.
    pub fn translated(&self, path: &str, files: &Listing) -> String {
        let mut fields = Map::new();
        for field in LABELS {
            fields.extend(self.text(field).map(|it| (field.to_owned(), it.into())));
        }
        if path == GEMINI_MANIFEST {
            // Gemini CLI insists on a version and a plain name, and takes no paths.
            if let Some(Value::String(name)) = fields.get_mut("name") {
                *name = name.replace(|it: char| !it.is_ascii_alphanumeric(), "-");
            }
            fields.entry("version").or_insert("0.0.0".into());
            return format!("{:#}\n", Value::Object(fields));
        }
        for field in ["skills", "commands", "agents"] {
            let written = items_of(&self.0[field]).iter().filter_map(Value::as_str);
            let paths = Vec::from_iter(written.flat_map(|it| part_paths(field, it, files)));
            if !paths.is_empty() {
                fields.insert(field.to_owned(), paths.into());
            }
        }
        format!("{:#}\n", Value::Object(fields))
    }
}

/// A path of a manifest's `field` as Claude Code takes it: from `./`, and for subagents file by file.
/// There is none if `files` has nothing there.
pub fn part_paths(field: &str, written: &str, files: &Listing) -> Vec<String> {
    let path = written.trim_start_matches("./").trim_end_matches('/');
    let below = files.under(path).iter().map(|(file, _)| file.as_str());
    match field {
        _ if !files.has(path) => Vec::new(),
        "agents" if files.get(path).is_none() => {
            let subagents = below.filter(|file| file.ends_with(".md"));
            subagents.map(|file| format!("./{file}")).collect()
        }
        _ => vec![format!("./{path}")],
    }
}

/// A field that may be a list, one value or absent, as a list.
pub fn items_of(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        Value::Null => &[],
        one => std::slice::from_ref(one),
    }
}
