//! The manual's examples are run, and its lists are held against the program.
//!
//! The `console` blocks of a page run in order, in a fresh home beside a copy of bundles/. `...` in shown output
//! stands for any text, `/demo` for that directory, and a last line `[exit N]` gives an exit code other than 0.
//! `UPDATE_MANUAL=1 cargo test manual` writes the real output over any that differs.

use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{Event, Tag};
use serde_json::Value;

use super::{commands, shell, with_example_bundles};
use crate::support::{PROJECT, World, tree};

/// What a page's examples start from. The page on sources has an agent whose module has moved, in a local repository.
fn world_for(page: &Path) -> World {
    let world = with_example_bundles();
    if page.ends_with("sources.md") {
        let remotes = world.path("remotes/").display().to_string();
        world.write(
            "user/.gitconfig",
            format!("[url \"file://{remotes}\"]\ninsteadOf = https://example.com/\n"),
        );
        let tools =
            "tools: [{module: tool-bash, source: 'git+https://example.com/tool-bash@main'}]";
        world.commit(
            "remotes/base",
            &[("bundle.yaml", &format!("bundle: {{name: base}}\n{tools}\n"))],
        );
        world.commit("remotes/tool-bash", &[("code.py", "one")]);
        world.write(
            "reviewer/bundle.yaml",
            "bundle: {name: reviewer}\nincludes: ['git+https://example.com/base@main']",
        );
        world.ok("install ./reviewer");
        world.commit("remotes/tool-bash", &[("code.py", "two")]);
    }
    world
}

fn pages() -> Vec<(PathBuf, String)> {
    let docs = Path::new(PROJECT).join("docs");
    let readme = (Path::new(PROJECT).join("README.md"), page("README.md"));
    let others = tree(&docs)
        .into_iter()
        .filter(|(name, _)| name.ends_with(".md"));
    others
        .map(|(name, text)| (docs.join(name), text))
        .chain([readme])
        .collect()
}

fn page(name: &str) -> String {
    fs::read_to_string(Path::new(PROJECT).join(name)).unwrap()
}

/// Splits a page at each fenced block of a language: the text before the first, and each block with the text after.
fn blocks<'p>(page: &'p str, language: &str) -> (&'p str, Vec<(&'p str, &'p str)>) {
    let fence = format!("```{language}\n");
    let mut pieces = page.split(&fence);
    let start = pieces.next().unwrap();
    (
        start,
        pieces
            .map(|piece| piece.split_at(piece.find("\n```\n").expect("the block is closed") + 1))
            .collect(),
    )
}

/// Runs of spaces count as one, since a column's width may depend on the length of a temporary path.
fn fits(shown: &str, real: &str) -> bool {
    let squeezed = |text: &str| -> String {
        text.lines()
            .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ") + "\n")
            .collect()
    };
    let (shown, real) = (squeezed(shown), squeezed(real));
    let pieces: Vec<&str> = shown.split("...").collect();
    let [first, middle @ .., last] = &pieces[..] else {
        return shown == real;
    };
    let after = |rest: &'_ str, piece: &&str| rest.find(piece).map(|at| at + piece.len());
    real.strip_prefix(first)
        .and_then(|rest| {
            middle
                .iter()
                .try_fold(rest, |rest, piece| Some(&rest[after(rest, piece)?..]))
        })
        .is_some_and(|rest| rest.ends_with(last))
}

/// The block as it should be: with the real output wherever the shown one does not fit.
fn corrected(world: &World, block: &str) -> String {
    let mut steps: Vec<(&str, String)> = Vec::new();
    for line in block.lines() {
        match line.strip_prefix("$ ") {
            Some(command) => steps.push((command, String::new())),
            None => {
                steps.last_mut().expect("a block starts with a command").1 += &format!("{line}\n")
            }
        }
    }
    let run = |(command, shown): (&str, String)| {
        let run = shell(world, &format!("exec 2>&1; set -o pipefail; {command}"));
        let exit = |code| format!("[exit {code}]\n");
        let ending = Some(run.code.unwrap())
            .filter(|code| *code != 0)
            .map(exit)
            .unwrap_or_default();
        let real = run.stdout.replace(world.root.to_str().unwrap(), "/demo") + &ending;
        let is_right = fits(&shown, &real) && shown.ends_with(&ending);
        format!("$ {command}\n{}", if is_right { shown } else { real })
    };
    steps.into_iter().map(run).collect()
}

#[test]
fn a_wildcard_stands_for_any_text_and_the_rest_must_match() {
    assert!(fits("a  ...\n...d\n", "a b\nc\nd\n"));
    assert!(
        !fits("a ...\nd\n", "a b\nc\n") && !fits("a\n", "a\nb\n") && !fits("a...x...d\n", "abcd\n")
    );
}

#[test]
fn shown_output_is_real() {
    let (mut stale, updates) = (String::new(), std::env::var_os("UPDATE_MANUAL").is_some());
    assert!(!blocks(&page("README.md"), "console").1.is_empty());
    for (path, page) in pages() {
        let (world, (start, blocks)) = (world_for(&path), blocks(&page, "console"));
        let mut rewritten = start.to_owned();
        for (block, after) in blocks {
            let real = corrected(&world, block);
            if real != block && !updates {
                stale += &format!(
                    "\n{} shows:\n{block}\nand should show:\n{real}",
                    path.display()
                );
            }
            rewritten += &format!("```console\n{real}{after}");
        }
        if updates && rewritten != page {
            fs::write(path, rewritten).unwrap();
        }
    }
    assert!(
        stale.is_empty(),
        "{stale}\n`UPDATE_MANUAL=1 cargo test manual` rewrites these; then read the diff"
    );
}

/// A block says which file it is in a first line of comment.
#[test]
fn shown_settings_load() {
    let pages = pages();
    let shown: Vec<&str> = pages
        .iter()
        .flat_map(|(_, page)| blocks(page, "yaml").1)
        .map(|(block, _)| block)
        .collect();
    for (name, folder, check) in [
        ("config.yaml", "home", "list"),
        (
            "agent-policy.yaml",
            "bundles/support-desk",
            "validate bundles/support-desk",
        ),
        ("registry.d/shop.yaml", "home", "registry list"),
    ] {
        let files: Vec<_> = shown
            .iter()
            .filter(|block| block.starts_with(&format!("# {name}\n")))
            .collect();
        assert!(!files.is_empty(), "no example of {name}");
        for file in files {
            let world = with_example_bundles();
            world.write(&format!("{folder}/{name}"), file);
            world.ok(check);
        }
    }
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let anchors = |page: &str| -> Vec<String> {
        let headings = page
            .lines()
            .filter(|line| line.starts_with('#'))
            .filter_map(|line| line.split_once("# "));
        let is_kept = |letter: char| letter.is_alphanumeric() || " -_".contains(letter);
        headings
            .map(|(_, title)| {
                title
                    .to_lowercase()
                    .replace(|letter| !is_kept(letter), "")
                    .replace(' ', "-")
            })
            .collect()
    };
    for (path, page) in pages() {
        let links = pulldown_cmark::Parser::new(&page).filter_map(|event| match event {
            Event::Start(Tag::Link { dest_url, .. }) => Some(dest_url),
            _ => None,
        });
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((&link, ""));
            let linked = if file.is_empty() {
                path.clone()
            } else {
                path.with_file_name(file)
            };
            let has_anchor = || {
                anchors(&fs::read_to_string(&linked).unwrap())
                    .iter()
                    .any(|found| found == anchor)
            };
            assert!(
                linked.exists() && (anchor.is_empty() || has_anchor()),
                "{}: {link}",
                path.display()
            );
        }
    }
}

#[test]
fn every_command_is_in_the_manual() {
    let (page, mut missing) = (page("docs/commands.md"), commands(&World::new()));
    missing.retain(|command| !page.contains(&format!("| `{command}")));
    assert_eq!(missing, [""; 0]);
}

#[test]
fn every_metric_is_in_the_manual() {
    let (page, figures) = (
        page("docs/deploying.md"),
        World::new().ok("status --format prometheus").stdout,
    );
    let names = figures.lines().filter_map(|line| {
        line.strip_prefix("# TYPE agent_bundles_")?
            .split(' ')
            .next()
    });
    let (listed, missing): (Vec<&str>, Vec<&str>) =
        names.partition(|name| page.contains(&format!("| `{name}`")));
    assert!(!listed.is_empty() && missing.is_empty(), "{missing:?}");
}

#[test]
fn every_config_key_is_in_the_manual() {
    fn keys(schema: &Value, node: &Value, path: &str) -> Vec<String> {
        let reference = node["$ref"].as_str().or(node["anyOf"][0]["$ref"].as_str());
        let node = reference.map_or(node, |reference| schema.pointer(&reference[1..]).unwrap());
        match node["properties"].as_object() {
            Some(inner) => inner
                .iter()
                .flat_map(|(key, node)| keys(schema, node, &format!("{path}.{key}")))
                .collect(),
            None => vec![path[1..].to_owned()],
        }
    }
    let (page, schema) = (
        page("docs/configuration.md"),
        World::new().ok("schema config").json(),
    );
    let mut missing = keys(&schema, &schema, "");
    assert!(
        missing.iter().any(|key| key == "reload.timeout"),
        "{missing:?}"
    );
    missing.retain(|key| !page.contains(&format!("| `{key}`")));
    assert_eq!(missing, [""; 0]);
}
