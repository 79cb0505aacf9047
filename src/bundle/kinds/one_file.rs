//! The bundles that are one file: a subagent, a command, a rule, or instructions such as `AGENTS.md`.
//!
//! Such a file has no manifest. Its name, its folder at the source or its front matter tells what it is.

use super::traits::KindTraits;
use super::{BundleKind, manifest_names};
use crate::document::FileFormat;
use crate::limits::Limits;
use crate::merge::edit::with_document;

pub static SUBAGENT: KindTraits = named("subagent");
pub static COMMAND: KindTraits = named("command");
pub static RULE: KindTraits = named("rule");
pub static FILE: KindTraits = named("file");

const fn named(name: &'static str) -> KindTraits {
    KindTraits {
        name,
        ..KindTraits::PLAIN
    }
}

/// The files that a tool reads under this very name, wherever they were kept at their source.
const INSTRUCTIONS: [&str; 8] = [
    "AGENTS.md",
    "CLAUDE.md",
    "GEMINI.md",
    "copilot-instructions.md",
    ".cursorrules",
    ".windsurfrules",
    ".clinerules",
    ".goosehints",
];

/// What gives away one kind of file.
struct KindSigns {
    kind: BundleKind,
    endings: &'static [&'static str],
    folders: &'static [&'static str],
    /// Keys of the front matter.
    keys: &'static [&'static str],
}

/// A rule or a command may have a `name` too, so subagents come last.
const SIGNS: [KindSigns; 3] = [
    KindSigns {
        kind: BundleKind::Rule,
        endings: &[".instructions.md", ".mdc"],
        folders: &["rules", "instructions", "steering", ".clinerules"],
        keys: &["paths", "globs", "alwaysApply", "applyTo"],
    },
    KindSigns {
        kind: BundleKind::Command,
        endings: &[".prompt.md"],
        folders: &["commands", "command", "prompts", "workflows"],
        keys: &["argument-hint", "allowed-tools", "prompt"],
    },
    KindSigns {
        kind: BundleKind::Subagent,
        endings: &[".agent.md"],
        folders: &["agents", "agent", "subagents"],
        keys: &["name"],
    },
];

/// Splits a file's name into what it is called and its ending, as in `review` and `.prompt.md`.
pub fn split_ending(name: &str) -> (&str, &str) {
    let mut endings = SIGNS.iter().flat_map(|signs| signs.endings);
    let stem = endings.find_map(|ending| name.strip_suffix(ending));
    let at = stem.map(str::len).or(name.rfind('.')).filter(|at| *at > 0);
    name.split_at(at.unwrap_or(name.len()))
}

/// What a file is as a bundle of its own, if it can be one. `address` is its path or URL at its source.
pub fn kind_of(name: &str, address: &str, bytes: &[u8], limits: &Limits) -> Option<BundleKind> {
    if INSTRUCTIONS.contains(&name) || name.eq_ignore_ascii_case("README.md") {
        return Some(BundleKind::File);
    }
    let format = FileFormat::of(name)?;
    // One with a `bundle` key is Amplifier's, and so is its fault.
    let mut lines = bytes.split(|byte| *byte == b'\n');
    if !matches!(format, FileFormat::Markdown | FileFormat::Toml)
        || manifest_names().any(|manifest| manifest == name)
        || lines.any(|line| line.starts_with(b"bundle:"))
    {
        return None;
    }
    let (_, ending) = split_ending(name);
    let by_ending = SIGNS.iter().find(|it| it.endings.contains(&ending));
    // Authors sort them into one more level of folders. In a URL, the path follows `subdirectory=`.
    let mut folders = address.rsplit(['/', '=']).skip(1).take(2);
    let by_folder = folders.find_map(|name| SIGNS.iter().find(|it| it.folders.contains(&name)));
    let by_keys = || {
        let found = with_document(name, bytes, limits.nesting, |_, document| {
            let has = |key: &&str| document.data().get(key).is_some();
            // An issue's template has a `name` too.
            let is_described =
                |it: &&KindSigns| it.kind != BundleKind::Subagent || has(&"description");
            Ok(SIGNS
                .iter()
                .find(|it| it.keys.iter().any(has))
                .filter(is_described))
        });
        found.ok()?
    };
    match by_ending.or(by_folder).or_else(by_keys) {
        Some(signs) => Some(signs.kind),
        None => (format == FileFormat::Markdown).then_some(BundleKind::File),
    }
}

#[cfg(test)]
mod tests {
    use super::BundleKind::{Command, File, Rule, Subagent};
    use super::*;

    #[test]
    fn a_file_is_known_by_its_name_then_its_folder_then_its_front_matter() {
        let named = "---\nname: x\ndescription: Use it: always.\n---\n";
        for (address, text, kind) in [
            ("/r/agents/AGENTS.md", named, Some(File)),
            ("/r/agents/go.mdc", named, Some(Rule)),
            ("/r/x.prompt.md", "", Some(Command)),
            (
                "git+https://h/r#subdirectory=commands/git/x.md",
                named,
                Some(Command),
            ),
            ("git+https://h/rules#subdirectory=x.md", "", Some(File)),
            ("/agents/a/b/x.md", "", Some(File)),
            ("/r/x.md", named, Some(Subagent)),
            (
                "/r/x.md",
                "\u{feff}---\r\nname: x\r\npaths: [a]\r\n---\r\n",
                Some(Rule),
            ),
            ("/r/x.toml", "prompt = 'Go.'\n", Some(Command)),
            ("/r/Cargo.toml", "[package]\n", None),
            ("/r/agents/SKILL.md", named, None),
            ("/r/agents/x.md", "---\nbundle:\n  name: [\n---\n", None),
            ("/r/agents/x.json", "{}", None),
        ] {
            let name = address.rsplit(['/', '=']).next().unwrap();
            let found = kind_of(name, address, text.as_bytes(), &Limits::default());
            assert_eq!(found, kind, "{address}");
        }
    }
}
