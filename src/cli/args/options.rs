//! The arguments of single commands, and the groups of them that several commands share.

use std::path::PathBuf;

use clap::builder::{PathBufValueParser, TypedValueParser};
use clap::{ArgGroup, Args, ValueEnum, ValueHint};
use clap_complete::engine::ArgValueCompleter;

use super::completion::{complete_agent, complete_bundle};
use crate::config::{RuntimeName, below_user_home};

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum PolicyName {
    /// Merge field by field
    #[default]
    ThreeWay,
    /// Make any file that both sides changed one conflict
    Conservative,
}

#[derive(Args, Clone, Copy, Default)]
pub struct MergeFlags {
    /// How a file that both sides changed is merged
    #[arg(long, value_enum, default_value_t)]
    pub policy: PolicyName,
    /// Reset the fields that the runtime owns, such as queues and schedules, to the target
    #[arg(long)]
    pub reconcile_runtime: bool,
}

#[derive(Args)]
pub struct RuntimeFlag {
    /// Where it runs: claude, codex, cursor, gemini, copilot, opencode, windsurf, cline, amp, goose, kiro, openclaw, hermes, aware, amplifier, data-machine, or one of config.yaml. An installed agent gains them
    #[arg(long = "for", value_name = "RUNTIME", value_delimiter = ',')]
    pub names: Vec<RuntimeName>,
}

/// One agent.
#[derive(Args)]
pub struct AgentName {
    /// An agent's slug, or its bundle's slug, path or URL
    #[arg(value_name = "SLUG", add = ArgValueCompleter::new(complete_agent))]
    pub name: String,
}

/// One agent or several.
#[derive(Args)]
pub struct AgentNames {
    /// An agent's slug, or its bundle's slug, path or URL
    #[arg(value_name = "SLUG", required = true, add = ArgValueCompleter::new(complete_agent))]
    pub names: Vec<String>,
}

/// Some agents, or all.
#[derive(Args)]
pub struct AgentFilter {
    /// An agent's slug, or its bundle's slug, path or URL [default: all]
    #[arg(value_name = "SLUG", add = ArgValueCompleter::new(complete_agent))]
    pub names: Vec<String>,
    /// Every agent, which is also the default
    #[arg(long, hide = true, conflicts_with = "names")]
    pub all: bool,
}

/// The agents that `diff` and `upgrade` work on.
#[derive(Args)]
#[command(group(one_or_all("name")))]
pub struct AgentSelection {
    /// An agent's slug, or the slug, path or URL of the bundle to bring in
    #[arg(value_name = "SLUG-OR-PATH", add = ArgValueCompleter::new(complete_agent))]
    pub name: Option<String>,
    /// Every agent; a pinned one is listed, but is left out of the plan and the exit code
    #[arg(long, conflicts_with_all = ["name", "slug"])]
    pub all: bool,
    /// Which agent, for a bundle that is installed more than once
    #[arg(long)]
    pub slug: Option<String>,
    #[command(flatten)]
    pub merging: MergeFlags,
}

#[derive(Args)]
#[command(group(one_or_all("sources")))]
pub struct InstallArgs {
    /// A bundle's slug, path or URL, or GitHub's owner/repo; from an index also slug@version, NAME@MARKET, or a group
    #[arg(value_name = "SOURCE", add = ArgValueCompleter::new(complete_bundle))]
    pub sources: Vec<String>,
    /// Every registered bundle that is not installed yet
    #[arg(long, conflicts_with_all = ["sources", "slug", "into"])]
    pub all: bool,
    /// The bundles to take from a collection, by name or path; '*' for all
    #[arg(
        long,
        value_name = "NAME",
        value_delimiter = ',',
        conflicts_with = "all"
    )]
    pub pick: Vec<String>,
    /// The agent's slug, in place of the bundle's
    #[arg(long)]
    pub slug: Option<String>,
    /// The live directory or file, in place of the one in the home
    #[arg(long, value_name = "PATH", value_hint = ValueHint::AnyPath, value_parser = folder())]
    pub into: Option<PathBuf>,
    #[command(flatten)]
    pub runtimes: RuntimeFlag,
    /// Show what would be installed, and write nothing
    #[arg(long)]
    pub dry_run: bool,
}

#[derive(Args)]
pub struct UpgradeArgs {
    #[command(flatten)]
    pub selection: AgentSelection,
    /// More agents or bundles
    #[arg(value_name = "MORE", conflicts_with_all = ["slug", "into"], add = ArgValueCompleter::new(complete_agent))]
    pub more: Vec<String>,
    /// Also install what is not installed yet, and the skills that these agents call
    #[arg(long)]
    pub install: bool,
    /// With --install: the live directory of a new agent
    #[arg(long, value_name = "DIR", requires = "install", conflicts_with = "all", value_hint = ValueHint::DirPath, value_parser = folder())]
    pub into: Option<PathBuf>,
    /// With --install: where the agents run; one that is installed gains these runtimes
    #[arg(
        long = "for",
        value_name = "RUNTIME",
        value_delimiter = ',',
        requires = "install"
    )]
    pub runtimes: Vec<RuntimeName>,
    /// Show what would be done, and write nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Leave an agent with risky changes as it is, until a person approves
    #[arg(long)]
    pub hold_risky: bool,
    /// Take a release that was rejected, waits for a skill, or seems not to load
    #[arg(long)]
    pub retry: bool,
}

#[derive(Args)]
#[command(mut_group("which", |group| group.arg("local").multiple(true)))]
pub struct DiffArgs {
    #[command(flatten)]
    pub selection: AgentSelection,
    /// Only these folders, files or fields; or else more agents
    #[arg(value_name = "ADDRESS", conflicts_with = "out")]
    pub addresses: Vec<String>,
    /// Only your edits and own files
    #[arg(long, conflicts_with_all = ["exit_code", "out"])]
    pub local: bool,
    /// Sum the changes up by folder
    #[arg(long, conflicts_with_all = ["full", "explain"])]
    pub stat: bool,
    /// Exit 3 if an agent is missing, in conflict or behind
    #[arg(long)]
    pub exit_code: bool,
    /// Save the plan, for `agent apply`
    #[arg(long, value_name = "PLAN")]
    pub out: Option<PathBuf>,
    /// Fold nothing, however long
    #[arg(long)]
    pub full: bool,
    /// Say for each change which rule decided it
    #[arg(long)]
    pub explain: bool,
}

#[derive(Args)]
pub struct ResolveArgs {
    /// An agent's slug, or its bundle's slug, path or URL [default: all]
    #[arg(value_name = "SLUG", add = ArgValueCompleter::new(complete_agent))]
    pub name: Option<String>,
    /// A conflict's address, or a file or field that holds conflicts
    #[arg(value_name = "ADDRESS")]
    pub addresses: Vec<String>,
    /// Every open conflict
    #[arg(long, conflicts_with = "addresses")]
    pub all: bool,
    /// Keep your value, until upstream changes that field again
    #[arg(long, group = "way")]
    pub keep_local: bool,
    /// Take the bundle's value
    #[arg(long, group = "way")]
    pub take_target: bool,
    /// Use this value: JSON, else a string
    #[arg(
        long,
        group = "way",
        value_name = "V",
        allow_hyphen_values = true,
        requires = "name"
    )]
    pub value: Option<String>,
    /// Write each conflict's suggestion; those that have none stay open
    #[arg(long, group = "way")]
    pub suggested: bool,
    /// Edit a temporary copy with conflict markers, in $VISUAL or $EDITOR
    #[arg(long, group = "way")]
    pub edit: bool,
    /// Ask a model for suggestions: claude, codex, gemini, copilot, opencode, or a resolver of config.yaml
    #[arg(long, group = "way", value_name = "NAME")]
    pub with: Option<String>,
}

#[derive(Args)]
#[command(group(one_or_all("source")))]
pub struct AdoptArgs {
    /// The bundle that the copy was made from, as it is now
    #[arg(value_name = "SOURCE", add = ArgValueCompleter::new(complete_bundle))]
    pub source: Option<String>,
    /// Every skill and plugin that npx skills, gh skill, APM, Claude Code, Codex, Copilot or Gemini CLI has recorded; with --for, also what those runtimes hold of the registered bundles
    #[arg(long, conflicts_with_all = ["source", "into", "base", "no_base", "slug"])]
    pub all: bool,
    /// With --all: show what would be adopted, and record nothing
    #[arg(long, conflicts_with = "source")]
    pub dry_run: bool,
    /// The copy [default: the agent's directory in the home]
    #[arg(long, value_name = "PATH", value_hint = ValueHint::AnyPath, value_parser = folder())]
    pub into: Option<PathBuf>,
    /// The release that the copy was made from [default: the closest commit in the source's git history]
    #[arg(long, value_name = "SOURCE")]
    pub base: Option<String>,
    /// Do not look for a base: every difference is then yours or a conflict
    #[arg(long, conflicts_with = "base")]
    pub no_base: bool,
    /// SOURCE is an agent of the home: move it into this project, with its edits
    #[arg(long, requires = "source", conflicts_with_all = ["base", "no_base", "slug"])]
    pub from_home: bool,
    #[command(flatten)]
    pub runtimes: RuntimeFlag,
    /// The agent's slug, in place of the bundle's
    #[arg(long)]
    pub slug: Option<String>,
}

#[derive(Args)]
pub struct MergeArgs {
    /// The common ancestor
    pub installed: PathBuf,
    /// The edited copy, whose layout is kept
    pub live: PathBuf,
    /// The new release
    pub target: PathBuf,
    /// Write the result here; it may be LIVE itself [default: print a file, or list a directory's changes]
    #[arg(long, short, value_name = "PATH")]
    pub output: Option<PathBuf>,
    /// The file's real name, which gives its format
    #[arg(long, value_name = "NAME")]
    pub path: Option<String>,
    #[command(flatten)]
    pub merging: MergeFlags,
}

/// One side of a merge, as git names it.
#[derive(Clone, Copy, ValueEnum)]
pub enum GitSide {
    Ours,
    Theirs,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum ShellName {
    Bash,
    Zsh,
    Fish,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum SchemaName {
    Output,
    Config,
    Policy,
    Lock,
}

/// Requires the argument or `--all`, in such a way that the usage names both.
fn one_or_all(argument: &'static str) -> ArgGroup {
    ArgGroup::new("which")
        .args([argument, "all"])
        .required(true)
}

fn folder() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().map(below_user_home)
}
