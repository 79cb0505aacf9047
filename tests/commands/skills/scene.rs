//! Skills, and repositories that git reaches under GitHub's addresses.

use std::os::unix::fs::symlink;

use crate::support::{World, tree};

/// A `SKILL.md` with this name and body.
pub fn skill(name: &str, body: &str) -> String {
    format!("---\nname: {name}\ndescription: Does things.\n---\n{body}")
}

/// A `SKILL.md` with two sections: one for its author to change, and one for the operator.
pub fn sections(name: &str, way: &str, limit: &str) -> String {
    skill(
        name,
        &format!("## Use\n\nThe {way} way.\n\n## Limit\n\n{limit}.\n"),
    )
}

/// Commits to the repository that git reaches as `https://github.com/NAME`. Returns the commit.
pub fn publish(w: &World, name: &str, files: &[(&str, &str)]) -> String {
    let hub = w.path("hub");
    let rewrite = format!(
        "[url \"file://{}/\"]\ninsteadOf = https://github.com/\n",
        hub.display()
    );
    w.write("user/.gitconfig", rewrite);
    let commit = w.commit(&format!("hub/{name}"), files);
    let alias = hub.join(format!("{name}.git"));
    if !alias.exists() {
        symlink(hub.join(name), alias).unwrap();
    }
    commit
}

/// The slugs of the installed agents.
pub fn installed(w: &World) -> Vec<String> {
    let listed = w.ok("list --format json").json();
    let agents = listed["agents"].as_array().unwrap().iter();
    agents
        .map(|agent| agent["slug"].as_str().unwrap().to_owned())
        .collect()
}

/// The paths of an agent's live files.
pub fn files(w: &World, slug: &str) -> Vec<String> {
    tree(&w.live(slug)).into_keys().collect()
}
