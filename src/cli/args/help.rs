//! What clap cannot put in the help by itself: commands grouped by job, and the name that the program was called by.

use clap::Command;
use clap::builder::{Resettable, StyledStr};

/// Each heading with its commands. A test holds that the help lists every command.
const GROUPS: [(&str, &str); 7] = [
    (
        "Get skills and agents",
        "setup install adopt inspect registry uninstall",
    ),
    (
        "See what has changed",
        "status diff log list modules history",
    ),
    (
        "Upgrade",
        "upgrade apply rebase conflicts resolve rollback pin unpin",
    ),
    ("Edit your copy", "get set reset restore"),
    ("Share with a team, or publish", "init sync validate merge"),
    ("Look after this machine", "doctor cache paths"),
    ("Shells and editors", "completions man schema"),
];

/// The program's command, with a help text that lists its subcommands in groups.
pub fn with_groups(program: Command) -> Command {
    let heading = program.get_styles().get_header();
    let mut listing = String::new();
    for (title, names) in GROUPS {
        let commands = names.split(' ').flat_map(|it| program.find_subcommand(it));
        let lines: String = commands.map(|command| line(&program, command)).collect();
        listing += &format!("{heading}{title}:{heading:#}\n{lines}\n");
    }
    let template = format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{listing}{heading}Options:{heading:#}\n{{options}}{{after-help}}"
    );
    program.help_template(template)
}

/// Puts `name` in the examples and other command lines of a command and all below it.
pub fn with_name(command: Command, name: &str) -> Command {
    let renamed = |text: Option<&StyledStr>| {
        let starts = ["  ", "(", "'", "`"];
        let rename = |text: String, start| {
            text.replace(&format!("{start}agent "), &format!("{start}{name} "))
        };
        let text = text.map(|text| starts.into_iter().fold(text.to_string(), rename));
        Resettable::from(text.map(StyledStr::from))
    };
    let after_help = renamed(command.get_after_help());
    command
        .after_help(after_help)
        .mut_args(|argument| {
            let help = renamed(argument.get_help());
            argument.help(help)
        })
        .mut_subcommands(|below| with_name(below, name))
}

fn line(program: &Command, command: &Command) -> String {
    let literal = program.get_styles().get_literal();
    let about = command.get_about().cloned().unwrap_or_default();
    let mut line = format!("  {literal}{:12}{literal:#} {about}", command.get_name());
    let aliases: Vec<&str> = command.get_visible_aliases().collect();
    if !aliases.is_empty() {
        line += &format!(" [alias: {}]", aliases.join(", "));
    }
    line + "\n"
}
