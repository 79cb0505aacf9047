//! Man pages, one for each command, made from the same definitions as the help.

use std::io;
use std::path::Path;

use anyhow::Context;
use clap::Command;

use crate::cli::args::CliArgs;
use crate::cli::args::name::called_name;
use crate::cli::escape::safe;

/// Replacements that turn our titles into sections; clap_mangen puts all text after the options under EXTRA.
const SECTIONS: [(&str, &str); 4] = [
    (".SH EXTRA\n", ".SH EXAMPLES\n"),
    ("\nExamples:\n", "\n"),
    ("\nExample:\n", "\n"),
    ("\nExit codes:\n", "\n.SH \"EXIT STATUS\"\n"),
];

/// Writes the pages of the program and of every command below it, and returns the line that says so.
pub(super) fn man(folder: &Path) -> anyhow::Result<String> {
    let mut program = CliArgs::as_called().disable_help_subcommand(true);
    program.build();
    let shown = safe(folder.display());
    std::fs::create_dir_all(folder)
        .and_then(|()| write_page_and_below(&program, folder))
        .with_context(|| format!("cannot write the man pages in {shown}"))?;
    Ok(format!("Wrote the man pages to {shown}.\n"))
}

fn write_page_and_below(command: &Command, folder: &Path) -> io::Result<()> {
    let source = format!("{} {}", called_name(), env!("CARGO_PKG_VERSION"));
    let man =
        clap_mangen::Man::new(command.clone().override_usage(synopsis(command))).source(source);
    let mut bytes = Vec::new();
    man.render(&mut bytes)?;
    let mut page = String::from_utf8_lossy(&bytes).into_owned();
    for (rendered, wanted) in SECTIONS {
        page = page.replace(rendered, wanted);
    }
    std::fs::write(folder.join(man.get_filename()), page)?;
    for below in command.get_subcommands() {
        write_page_and_below(below, folder)?;
    }
    Ok(())
}

/// The command with all its options. clap_mangen's own synopsis leaves out their values, so they look like flags.
fn synopsis(command: &Command) -> String {
    let name = command.get_bin_name().unwrap_or(command.get_name());
    let mut words = vec![name.to_owned()];
    for option in command.get_arguments() {
        if !option.is_positional() && !option.is_hide_set() {
            words.push(format!("[{option}]"));
        }
    }
    words.extend(command.get_positionals().map(ToString::to_string));
    if command.has_subcommands() {
        words.push("<COMMAND>".to_owned());
    }
    words.join(" ")
}
