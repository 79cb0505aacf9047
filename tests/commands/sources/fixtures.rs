//! Repositories, archives and bundles for these tests, and ways to see what a run did.

use std::fs;
use std::io::{Cursor, Write};
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::support::{Run, World, manifest};

pub fn tar_gz(files: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(
        Vec::new(),
        flate2::Compression::fast(),
    ));
    for (path, content) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        header.set_mode(0o644);
        archive
            .append_data(&mut header, path, content.as_bytes())
            .unwrap();
    }
    archive.into_inner().unwrap().finish().unwrap()
}

pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    use sha2::Digest;
    let digest = sha2::Sha256::digest(bytes);
    digest.iter().map(|byte| format!("{byte:02x}")).collect()
}

pub fn skill(name: &str, text: &str) -> String {
    format!("---\nname: {name}\ndescription: Does it.\n---\n{text}\n")
}

pub fn zip(files: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (path, content) in files {
        archive
            .start_file(*path, zip::write::SimpleFileOptions::default())
            .unwrap();
        archive.write_all(content.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// The manifest of bundle `t`, with one setting.
pub fn release(model: &str) -> String {
    manifest("t", json!({"default_model": model}))
}

/// An archive of [`release`].
pub fn packed(model: &str) -> Vec<u8> {
    tar_gz(&[("t/manifest.json", &release(model))])
}

/// An Amplifier bundle with these includes, and these tools with their sources.
pub fn amplifier(name: &str, includes: &[&str], tools: &[(&str, &str)]) -> String {
    let mut text = format!("bundle:\n  name: {name}\n");
    text.extend((!includes.is_empty()).then_some("includes:\n"));
    text.extend(
        includes
            .iter()
            .map(|include| format!("  - bundle: {include}\n")),
    );
    text.extend((!tools.is_empty()).then_some("tools:\n"));
    text.extend(
        tools
            .iter()
            .map(|(id, source)| format!("  - module: {id}\n    source: {source}\n")),
    );
    text
}

/// One field of each of an agent's modules, or includes.
pub fn column<'a>(modules: &'a Value, field: &str) -> Vec<&'a str> {
    modules
        .as_array()
        .unwrap()
        .iter()
        .map(|module| module[field].as_str().unwrap_or_default())
        .collect()
}

impl World {
    /// The git address of the repository in `folder`; `rest` is a ref, a subdirectory, or nothing.
    pub fn address(&self, folder: &str, rest: &str) -> String {
        format!("git+file://{}{rest}", self.path(folder).display())
    }

    /// Commits a [`release`] to `repo`.
    pub fn publish(&self, model: &str) -> String {
        self.commit("repo", &[("manifest.json", &release(model))])
    }

    /// The setting of [`release`] that agent `t` has.
    pub fn model(&self) -> Value {
        self.config()["default_model"].take()
    }

    /// Commits a module whose one file holds `code`.
    pub fn publish_module(&self, folder: &str, code: &str) -> String {
        self.commit(folder, &[("code.py", code)])
    }

    /// Ships the [`amplifier`] bundle `bundles/NAME`.
    pub fn declare(&self, name: &str, includes: &[&str], tools: &[(&str, &str)]) {
        self.write(
            &format!("bundles/{name}/bundle.yaml"),
            amplifier(name, includes, tools),
        );
    }

    /// A world with agent `t`, whose module `tool` follows `main` in the repository `tool`. Also gives its commit.
    pub fn with_module() -> (World, String) {
        let world = World::new();
        let commit = world.publish_module("tool", "one");
        world.declare("t", &[], &[("tool", &world.address("tool", "@main"))]);
        world.ok("install bundles/t");
        (world, commit)
    }

    /// What a runtime reads through the link of a module from [`World::publish_module`].
    #[track_caller]
    pub fn code(&self, slug: &str, id: &str) -> String {
        self.read(&format!("home/modules/{slug}/{id}/code.py"))
    }

    pub fn configure(&self, yaml: &str) {
        self.write("home/config.yaml", yaml);
    }

    pub fn remove(&self, relative: &str) {
        let path = self.path(relative);
        fs::remove_file(&path)
            .or_else(|_| fs::remove_dir_all(&path))
            .unwrap();
    }

    pub fn rename(&self, from: &str, to: &str) {
        fs::rename(self.path(from), self.path(to)).unwrap();
    }

    pub fn script(&self, relative: &str, body: &str) {
        self.write(relative, format!("#!/bin/sh\n{body}\n"));
        fs::set_permissions(self.path(relative), fs::Permissions::from_mode(0o755)).unwrap();
    }

    pub fn run_with(&self, variables: &[(&str, &str)], line: &str) -> Run {
        Run::of(self.command(line).envs(variables.iter().copied()))
    }

    /// Runs a command that must succeed, and counts its calls of `git ls-remote` and of `git fetch`.
    #[track_caller]
    pub fn remote_calls(&self, line: &str) -> (usize, usize) {
        self.write("trace", "");
        Run::of(
            self.command(line)
                .env("AGENT_BUNDLES_TRACE", self.path("trace")),
        )
        .exits(0);
        let trace = self.read("trace");
        let count = |word| {
            trace
                .lines()
                .filter(|line| line.starts_with("spawn") && line.contains(word))
                .count()
        };
        (count("\tls-remote\t"), count("\tfetch\t"))
    }
}
