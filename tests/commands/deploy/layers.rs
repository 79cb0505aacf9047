//! The shape of the source: imports go one way, and one folder knows the operating system.

use std::collections::BTreeMap;
use std::path::Path;

use crate::support::{PROJECT, tree};

/// Each source file without its comment lines.
fn sources() -> BTreeMap<String, String> {
    let code = |text: String| {
        text.lines()
            .filter(|line| !line.trim_start().starts_with("//"))
            .collect::<Vec<_>>()
            .join("\n")
    };
    tree(&Path::new(PROJECT).join("src"))
        .into_iter()
        .map(|(file, text)| (file, code(text)))
        .collect()
}

fn first_word(text: &str) -> &str {
    text.trim_start()
        .split(|letter: char| !letter.is_alphanumeric() && letter != '_')
        .next()
        .unwrap_or_default()
}

/// The names that follow `root` in paths, with `{a::{b, c}, d}` giving `a` and `d`.
fn names_below<'t>(root: &str, code: &'t str) -> Vec<&'t str> {
    let mut names = Vec::new();
    for path in code.split(root).skip(1) {
        if !path.starts_with('{') {
            names.push(first_word(path));
            continue;
        }
        let mut depth = 0;
        for (at, letter) in path.char_indices() {
            depth += i32::from(letter == '{') - i32::from(letter == '}');
            match (depth, letter) {
                (0, _) => break,
                (1, '{' | ',') => names.push(first_word(&path[at + 1..])),
                _ => {}
            }
        }
    }
    names
}

#[test]
fn grouped_imports_are_seen() {
    assert_eq!(
        names_below("crate::", "use crate::{a::{b, c}, d}; crate::e::f(g, h)"),
        ["a", "d", "e"]
    );
}

#[test]
fn a_module_uses_only_those_declared_after_it() {
    let sources = sources();
    // Blank lines part the layers, so the helpers at the end, which stand together, may use each other.
    let declared = |group: &'_ str| -> Vec<String> {
        group
            .lines()
            .filter_map(|line| {
                Some(
                    line.trim_start_matches("pub ")
                        .strip_prefix("mod ")?
                        .strip_suffix(';')?
                        .to_owned(),
                )
            })
            .collect()
    };
    let layers: Vec<Vec<String>> = sources["lib.rs"].split("\n\n").map(declared).collect();
    let rank = |module: &str| {
        layers
            .iter()
            .position(|layer| layer.iter().any(|name| name == module))
    };
    assert!(rank("cli").unwrap() < rank("merge").unwrap());
    let mut upward = Vec::new();
    for (file, code) in sources
        .iter()
        .filter(|(file, _)| *file != "lib.rs" && !file.starts_with("bin/"))
    {
        let own = rank(first_word(file))
            .unwrap_or_else(|| panic!("lib.rs does not declare the module of {file}"));
        let to_root = "super::".repeat(file.trim_end_matches("/mod.rs").split('/').count());
        // In a file's own tests, `super` is that file.
        let product = code.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let used = [names_below("crate::", code), names_below(&to_root, product)].concat();
        upward.extend(
            used.into_iter()
                .filter(|name| rank(name).is_some_and(|rank| rank < own))
                .map(|name| (file, name)),
        );
    }
    assert_eq!(upward, []);
}

#[test]
fn only_the_platform_module_depends_on_the_operating_system() {
    let is_specific = |code: &str| {
        names_below("std::", code).contains(&"os")
            || [
                "rustix",
                "libc",
                "target_vendor",
                "signal_hook",
                "cfg(unix",
                "cfg(windows",
                "target_os",
            ]
            .iter()
            .any(|word| code.contains(word))
    };
    let files: Vec<String> = sources()
        .into_iter()
        .filter(|(_, code)| is_specific(code))
        .map(|(file, _)| file)
        .collect();
    assert!(!files.is_empty());
    for file in files {
        assert!(file.starts_with("platform/"), "{file}");
    }
}

#[test]
fn no_hint_spells_the_programs_name() {
    let commands = super::commands(&crate::support::World::new());
    let mut spelled = Vec::new();
    for (file, code) in sources() {
        // The help's texts are renamed as a whole.
        let product = code
            .split("#[cfg(test)]")
            .next()
            .filter(|_| !file.starts_with("cli/args/"));
        let lines = product.unwrap_or_default().lines();
        for line in lines.filter(|line| !line.trim_start().starts_with("//")) {
            for (start, command) in ["`", "\"", ": "]
                .iter()
                .flat_map(|start| commands.iter().map(move |it| (start, it)))
            {
                if line.contains(&format!("{start}agent {command}")) {
                    spelled.push(format!("{file}: {line}"));
                }
            }
        }
    }
    assert_eq!(spelled, [""; 0], "write {{PROGRAM}}");
}
