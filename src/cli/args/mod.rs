//! The command line. Commands and flags are a released interface: only add to it.

mod command;
pub mod completion;
mod help;
pub mod name;
mod options;

use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgAction, Args, CommandFactory, FromArgMatches, Parser, ValueEnum, ValueHint};

use crate::config::parse_duration;

pub use command::{CacheCommand, CliCommand, RegistryCommand};
pub use options::*;

const AFTER_HELP: &str = "Examples:
  agent setup                                    Take over the skills that you have
  agent install anthropics/skills --pick pdf     Get another
  agent status                                   See which have updates
  agent upgrade --all                            Merge those in, and keep your edits

A bundle is what an author ships: a skill, a plugin or a whole AI agent. Your copy is an agent.

Exit codes:
  0  Done
  1  Failed, or something could not be checked
  2  Wrong usage
  3  Something needs a person";

/// Update skills, plugins and AI agents, and keep your edits to them
#[derive(Parser)]
#[command(name = "agent", version, after_help = AFTER_HELP, max_term_width = 100, arg_required_else_help = true)]
pub struct CliArgs {
    #[command(subcommand)]
    pub command: CliCommand,
    /// Output format; `status` also has prometheus and notice, and `diff` markdown and patch
    #[arg(
        long,
        global = true,
        value_enum,
        default_value_t,
        help_heading = "Output"
    )]
    pub format: OutputFormat,
    /// Do not mask tokens, keys and passwords
    #[arg(long, global = true, help_heading = "Output")]
    pub show_secrets: bool,
    /// Do not ask before writing
    #[arg(long, short, global = true, help_heading = "Output")]
    pub yes: bool,
    /// Log what is being done to standard error; twice for more
    #[arg(long, short, global = true, action = ArgAction::Count, help_heading = "Output")]
    pub verbose: u8,
    /// Act on the home's agents, even inside a project
    #[arg(long, short, global = true, help_heading = "Projects")]
    pub global: bool,
    /// Run as if started in this folder
    #[arg(short = 'C', global = true, value_name = "DIR", value_hint = ValueHint::DirPath, help_heading = "Projects")]
    pub folders: Vec<PathBuf>,
    #[command(flatten)]
    pub remote: RemoteFlags,
}

impl CliArgs {
    /// The definition of the command line, with the name by which the program was called.
    pub fn as_called() -> clap::Command {
        match name::called_name() {
            usual if usual == "agent" => CliArgs::command(),
            name => help::with_name(CliArgs::command(), &name)
                .display_name(&name)
                .bin_name(name),
        }
    }

    /// Reads the program's arguments. A request for help or the version is an error too.
    pub fn from_command_line() -> Result<CliArgs, clap::Error> {
        let matches = help::with_groups(CliArgs::as_called()).try_get_matches()?;
        CliArgs::from_arg_matches(&matches)
    }
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum OutputFormat {
    #[default]
    Table,
    Json,
    Prometheus,
    Markdown,
    Notice,
    Patch,
}

#[derive(Args)]
#[command(next_help_heading = "Remotes")]
pub struct RemoteFlags {
    /// Never ask a remote; use what it last said
    #[arg(long, global = true, conflicts_with = "refresh")]
    pub offline: bool,
    /// Ask every remote now, and fail if one does not answer
    #[arg(long, global = true)]
    pub refresh: bool,
    /// Trust a remote's last answer for this long [default: 1h for a plain status, else 0]
    #[arg(long, global = true, value_name = "TIME", value_parser = parse_duration, conflicts_with = "refresh")]
    pub max_age: Option<Duration>,
    /// Leave modules out of this run
    #[arg(long, global = true)]
    pub no_modules: bool,
    /// The environment variable that holds a private source's token
    #[arg(long, global = true, value_name = "NAME", conflicts_with = "token")]
    pub token_env: Option<String>,
    /// A private source's token; other users of the machine can see it, so prefer --token-env
    #[arg(long, global = true)]
    pub token: Option<String>,
}
