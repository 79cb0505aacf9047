//! The list of commands in `agent --help`, grouped by job. clap itself has one heading for them all.

use clap::Command;

/// A command that is in no group is listed last, under [`OTHERS`].
const GROUPS: [(&str, &[&str]); 6] = [
    (
        "Get agents",
        &["install", "adopt", "inspect", "registry", "uninstall"],
    ),
    (
        "See what has changed",
        &["status", "diff", "list", "modules", "history"],
    ),
    (
        "Upgrade",
        &[
            "upgrade",
            "apply",
            "rebase",
            "conflicts",
            "resolve",
            "rollback",
            "pin",
            "unpin",
        ],
    ),
    ("Edit an agent", &["get", "set", "reset", "restore"]),
    (
        "Share agents and bundles",
        &["init", "sync", "validate", "merge"],
    ),
    ("Look after this machine", &["doctor", "cache", "paths"]),
];
const OTHERS: &str = "Shells and editors";

/// The program's command, with a help text that lists its subcommands in groups.
pub fn with_groups(program: Command) -> Command {
    let mut listing = String::new();
    for (title, names) in GROUPS {
        let members = names
            .iter()
            .filter_map(|name| program.find_subcommand(name));
        listing += &group(&program, title, members);
    }
    let others = program
        .get_subcommands()
        .filter(|command| !is_grouped(command));
    listing += &group(&program, OTHERS, others);
    let heading = program.get_styles().get_header();
    let template = format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{listing}{heading}Options:{heading:#}\n{{options}}{{after-help}}"
    );
    program.help_template(template)
}

fn is_grouped(command: &Command) -> bool {
    GROUPS
        .iter()
        .any(|(_, names)| names.contains(&command.get_name()))
}

fn group<'c>(program: &Command, title: &str, members: impl Iterator<Item = &'c Command>) -> String {
    let heading = program.get_styles().get_header();
    let literal = program.get_styles().get_literal();
    let mut out = format!("{heading}{title}:{heading:#}\n");
    for command in members {
        let about = command
            .get_about()
            .map(ToString::to_string)
            .unwrap_or_default();
        out += &format!("  {literal}{:12}{literal:#} {about}", command.get_name());
        let aliases: Vec<&str> = command.get_visible_aliases().collect();
        if !aliases.is_empty() {
            out += &format!(" [alias: {}]", aliases.join(", "));
        }
        out.push('\n');
    }
    out + "\n"
}
