//! Generated bundles, the same in every run.

use std::fs;
use std::path::Path;

use serde_json::json;

const WORDS: &str = "returns the element model curve with given index creates view when of every surface parameter drawing";

pub fn write(path: &Path, text: &str) {
    path.parent()
        .map(fs::create_dir_all)
        .transpose()
        .and_then(|_| fs::write(path, text))
        .expect("the file is written");
}

pub fn prose(seed: usize, words: usize) -> String {
    let states = std::iter::successors(Some(seed as u64), |state| {
        Some(
            state
                .wrapping_mul(6_364_136_223_846_793_005)
                .wrapping_add(1),
        )
    });
    let known: Vec<&str> = WORDS.split(' ').collect();
    states
        .skip(2)
        .take(words)
        .map(|state| known[(state >> 60) as usize])
        .collect::<Vec<_>>()
        .join(" ")
}

/// About 160 bytes a command.
pub fn manifest(slug: &str, commands: usize) -> String {
    let commands: String = (0..commands)
        .map(|n| {
            format!(
                "  command-{n}:\n    lifecycle: single\n    description: {}\n",
                prose(n, 16)
            )
        })
        .collect();
    format!("agent: {slug}\nversion: 1.0.0\ncommands:\n{commands}")
}

/// Bundles of very unequal sizes, with files of about `words` words.
pub fn generate(source: &Path, bundles: usize, files: usize, words: usize) {
    let weights: usize = (1..=bundles).map(|n| n * n).sum();
    for bundle in 1..=bundles {
        let (folder, count) = (
            source.join(format!("b{bundle}")),
            files * bundle * bundle / weights,
        );
        write(
            &folder.join("manifest.yaml"),
            &manifest(&format!("b{bundle}"), count),
        );
        for file in 0..count {
            write(
                &folder.join(format!("commands/command-{file}.md")),
                &format!(
                    "# Command {file}\n\n{}\n",
                    prose(bundle << 32 | file, words)
                ),
            );
        }
    }
}

/// One release of a collection of skills.
pub fn skills(source: &Path, count: usize, release: usize) {
    for number in 0..count {
        let text = prose(release << 32 | number, 40);
        write(
            &source.join(format!("skills/s{number}/SKILL.md")),
            &format!("---\nname: s{number}\ndescription: A skill.\n---\n\n# Use\n\n{text}\n"),
        );
    }
}

/// A marketplace whose plugins are in its own folders.
pub fn marketplace(source: &Path, count: usize) {
    let mut entries = Vec::new();
    for number in 0..count {
        let name = format!("p{number}");
        let plugin = json!({"name": name, "description": prose(number, 16)});
        write(
            &source.join(format!("{name}/.claude-plugin/plugin.json")),
            &plugin.to_string(),
        );
        entries.push(json!({"name": name, "source": format!("./{name}")}));
    }
    let index = json!({"name": "market", "owner": {"name": "b"}, "plugins": entries});
    write(
        &source.join(".claude-plugin/marketplace.json"),
        &index.to_string(),
    );
}
