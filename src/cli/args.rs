//! The command line. Commands and flags are a released interface: only add to it.

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{PathBufValueParser, TypedValueParser};
use clap::{
    ArgGroup, Args, CommandFactory, FromArgMatches, Parser, Subcommand, ValueEnum, ValueHint,
};
use clap_complete::engine::ArgValueCompleter;

use super::completion::{complete_agent, complete_bundle};
use super::help;
use crate::store::RuntimeName;
use crate::store::config::{below_user_home, parse_duration};

const EXIT_CODES: &str = "Examples:
  agent registry add ./plugins     Say where bundles are
  agent install --all              Install them
  agent status                     See what has drifted
  agent upgrade --all              Apply what is clean, keep your edits

Exit codes:
  0  Done
  1  Failed, or something could not be checked
  2  Wrong usage
  3  Something needs a person";

/// Upgrade installed agents field by field, and keep the operator's edits
#[derive(Parser)]
#[command(name = "agent", version, after_help = EXIT_CODES, max_term_width = 100, arg_required_else_help = true)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Output format; `status` also has prometheus, and `diff` markdown
    #[arg(
        long,
        global = true,
        value_enum,
        default_value_t,
        help_heading = "Output"
    )]
    pub format: Format,
    /// Do not mask tokens, keys and passwords
    #[arg(long, global = true, help_heading = "Output")]
    pub show_secrets: bool,
    /// Do not ask before writing
    #[arg(long, short, global = true, help_heading = "Output")]
    pub yes: bool,
    /// Act on the home's agents, even inside a project
    #[arg(long, short, global = true, help_heading = "Projects")]
    pub global: bool,
    #[command(flatten)]
    pub remote: Remote,
}

impl Cli {
    /// Reads the program's arguments. A request for help or the version is an error too.
    pub fn from_command_line() -> Result<Cli, clap::Error> {
        let matches = help::with_groups(Cli::command()).try_get_matches()?;
        Cli::from_arg_matches(&matches)
    }
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum Format {
    #[default]
    Table,
    Json,
    Prometheus,
    Markdown,
}

#[derive(Args)]
#[command(next_help_heading = "Remotes")]
pub struct Remote {
    /// Never ask a remote; use what it last said
    #[arg(long, global = true, conflicts_with = "refresh")]
    pub offline: bool,
    /// Ask every remote now, and fail if one does not answer
    #[arg(long, global = true)]
    pub refresh: bool,
    /// Trust a remote's last answer for this long [default: 1h for status, else 0]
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

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum Policy {
    /// Merge field by field
    #[default]
    #[value(aliases = ["burn-in-safe", "default"])]
    ThreeWay,
    /// Make any file that both sides changed one conflict
    Conservative,
}

#[derive(Args, Clone, Copy, Default)]
pub struct Merging {
    /// How a file that both sides changed is merged
    #[arg(long, value_enum, default_value_t)]
    pub policy: Policy,
    /// Reset the fields that the runtime owns, such as queues and schedules, to the target
    #[arg(long)]
    pub reconcile_runtime: bool,
    /// Accepted for compatibility; local edits are always rebased
    #[arg(long, hide = true)]
    pub rebase_local: bool,
}

#[derive(Args)]
pub struct Runtimes {
    /// Where it runs: claude, codex, cursor, gemini, copilot, aware, amplifier, data-machine, or one of config.yaml. An installed agent gains them
    #[arg(long = "for", value_name = "RUNTIME", value_delimiter = ',')]
    pub names: Vec<RuntimeName>,
}

/// One agent.
#[derive(Args)]
pub struct Agent {
    /// An agent's slug, or its bundle's slug, path or URL
    #[arg(value_name = "SLUG", add = ArgValueCompleter::new(complete_agent))]
    pub name: String,
}

/// One agent or several.
#[derive(Args)]
pub struct NamedAgents {
    /// An agent's slug, or its bundle's slug, path or URL
    #[arg(value_name = "SLUG", required = true, add = ArgValueCompleter::new(complete_agent))]
    pub names: Vec<String>,
}

/// Some agents, or all.
#[derive(Args)]
pub struct Agents {
    /// An agent's slug, or its bundle's slug, path or URL [default: all]
    #[arg(value_name = "SLUG", add = ArgValueCompleter::new(complete_agent))]
    pub names: Vec<String>,
    /// Every agent, which is also the default
    #[arg(long, hide = true, conflicts_with = "names")]
    pub all: bool,
}

/// What `diff` and `upgrade` work on.
#[derive(Args)]
#[command(group(one_or_all("name")))]
pub struct Selection {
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
    pub merging: Merging,
}

#[derive(Args)]
#[command(group(one_or_all("sources")))]
pub struct Install {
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
    /// The live directory, in place of the one in the home
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath, value_parser = folder())]
    pub into: Option<PathBuf>,
    #[command(flatten)]
    pub runtimes: Runtimes,
    /// Show what would be installed, and write nothing
    #[arg(long)]
    pub dry_run: bool,
}

#[derive(Args)]
pub struct Upgrade {
    #[command(flatten)]
    pub selection: Selection,
    /// More agents or bundles
    #[arg(value_name = "MORE", conflicts_with_all = ["slug", "into"], add = ArgValueCompleter::new(complete_agent))]
    pub more: Vec<String>,
    /// Also install what is not installed yet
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
    /// Try a rejected release again
    #[arg(long)]
    pub retry: bool,
}

#[derive(Args)]
pub struct Diff {
    #[command(flatten)]
    pub selection: Selection,
    /// Only these folders, files or fields; or else more agents
    #[arg(value_name = "ADDRESS", conflicts_with = "out")]
    pub addresses: Vec<String>,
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
pub struct Resolve {
    #[command(flatten)]
    pub agent: Agent,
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
    #[arg(long, group = "way", value_name = "V", allow_hyphen_values = true)]
    pub value: Option<String>,
    /// Write each conflict's suggestion; those that have none stay open
    #[arg(long, group = "way")]
    pub suggested: bool,
    /// Edit a temporary copy with conflict markers, in $VISUAL or $EDITOR
    #[arg(long, group = "way")]
    pub edit: bool,
}

#[derive(Args)]
#[command(group(one_or_all("source")))]
pub struct Adopt {
    /// The bundle that the copy was made from, as it is now
    #[arg(value_name = "SOURCE", add = ArgValueCompleter::new(complete_bundle))]
    pub source: Option<String>,
    /// Every skill and plugin that npx skills, gh skill, Claude Code or APM has recorded; with --for, also what those runtimes hold of the registered bundles
    #[arg(long, conflicts_with_all = ["source", "into", "base", "no_base", "slug"])]
    pub all: bool,
    /// With --all: show what would be adopted, and record nothing
    #[arg(long, conflicts_with = "source")]
    pub dry_run: bool,
    /// The copy [default: the agent's directory in the home]
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath, value_parser = folder())]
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
    pub runtimes: Runtimes,
    /// The agent's slug, in place of the bundle's
    #[arg(long)]
    pub slug: Option<String>,
}

#[derive(Args)]
pub struct Merge {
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
    pub merging: Merging,
}

#[derive(Subcommand)]
pub enum Command {
    /// Install bundles as agents
    #[command(
        visible_alias = "add",
        after_help = "Examples:\n  agent install ./bundles/support-desk\n  agent install support-desk --slug support-eu\n  agent install anthropics/skills --pick pdf,xlsx\n  agent install --all"
    )]
    Install(Install),
    /// Show how each agent has drifted from its bundle
    #[command(
        after_help = "Examples:\n  agent status\n  agent status support-desk --exit-code\n\nDrift is the first of these that holds: missing (the live directory is gone), conflict, behind (an upgrade would write), unknown (something could not be checked; exit 1), local (your overrides only), none."
    )]
    Status {
        #[command(flatten)]
        agents: Agents,
        /// Exit 3 if an agent is missing, in conflict or behind
        #[arg(long)]
        exit_code: bool,
    },
    /// Show what an upgrade would do, field by field
    #[command(
        after_help = "Examples:\n  agent diff support-desk\n  agent diff support-desk --stat\n  agent diff support-desk flows/ manifest.json\n  agent diff --all --format markdown\n  agent diff support-desk --out plan.json"
    )]
    Diff(Diff),
    /// Apply the bundle's changes, keep your edits, and hold conflicts
    #[command(
        visible_alias = "update",
        after_help = "Examples:\n  agent upgrade support-desk\n  agent upgrade --all --install --yes\n  agent upgrade --all --hold-risky\n\nExits 3 if a conflict is left, an agent is held, or its release is rejected; everything else has been applied then."
    )]
    Upgrade(Upgrade),
    /// Carry out a saved plan, unless live or the bundle has changed since
    #[command(after_help = "Example:\n  agent apply plan.json")]
    Apply {
        /// A file from `agent diff --out`
        plan: PathBuf,
    },
    /// List open conflicts, each with the command that settles it
    #[command(after_help = "Example:\n  agent conflicts support-desk")]
    Conflicts(Agents),
    /// Settle conflicts; on a terminal, one by one
    #[command(
        after_help = "Examples:\n  agent resolve support-desk\n  agent resolve support-desk --all --keep-local\n  agent resolve support-desk manifest.json:agent.agent_config.max_turns --value 20"
    )]
    Resolve(Resolve),
    /// Preview each file that you edited as the upgrade would leave it
    #[command(after_help = "Example:\n  agent rebase support-desk --artifact manifest.json")]
    Rebase {
        #[command(flatten)]
        agent: Agent,
        /// Only this file
        #[arg(long, value_name = "FILE")]
        artifact: Option<String>,
        /// Which agent, for a bundle that is installed more than once
        #[arg(long)]
        slug: Option<String>,
        #[command(flatten)]
        merging: Merging,
    },
    /// Print a live field, section or file
    #[command(
        after_help = "Example:\n  agent get support-desk manifest.json:agent.agent_config.default_model"
    )]
    Get {
        #[command(flatten)]
        agent: Agent,
        /// FILE, FILE:key.key or FILE#heading
        address: String,
    },
    /// Override a live field, keeping every other byte
    #[command(
        after_help = "Example:\n  agent set support-desk manifest.json:agent.agent_config.max_turns 20"
    )]
    Set {
        #[command(flatten)]
        agent: Agent,
        /// FILE, FILE:key.key or FILE#heading
        address: String,
        /// JSON, else a string
        #[arg(allow_hyphen_values = true)]
        value: String,
    },
    /// Return a field, a file or a whole agent to the bundle's value
    #[command(
        after_help = "Examples:\n  agent reset support-desk manifest.json:agent.agent_config.max_turns\n  agent reset support-desk --yes"
    )]
    Reset {
        #[command(flatten)]
        agent: Agent,
        /// FILE, FILE:key.key or FILE#heading [default: every file but the runtime's; asks first]
        address: Option<String>,
    },
    /// Track a copy that you or another installer made, without writing to it
    #[command(
        after_help = "Examples:\n  agent adopt --all --dry-run\n  agent adopt ./bundles/support-desk --into /srv/support --base ./releases/1.0"
    )]
    Adopt(Adopt),
    /// Merge back the overrides that another program has overwritten
    #[command(after_help = "Example:\n  agent restore pdf")]
    Restore(NamedAgents),
    /// List an agent's past operations
    #[command(after_help = "Example:\n  agent history support-desk")]
    History(NamedAgents),
    /// Undo the last operation, keeping later edits; repeat to go further back
    #[command(
        after_help = "Examples:\n  agent rollback support-desk\n  agent rollback support-desk --reject"
    )]
    Rollback {
        #[command(flatten)]
        agents: NamedAgents,
        /// Undo the last upgrade, and keep its release out until the bundle changes
        #[arg(long)]
        reject: bool,
    },
    /// Keep an agent out of `upgrade --all`
    #[command(after_help = "Example:\n  agent pin support-desk")]
    Pin(NamedAgents),
    /// Let `upgrade --all` upgrade an agent again
    #[command(after_help = "Example:\n  agent unpin support-desk")]
    Unpin(NamedAgents),
    /// Remove the bundle's unedited files, and list what is left
    #[command(
        visible_alias = "remove",
        after_help = "Example:\n  agent uninstall support-desk"
    )]
    Uninstall {
        #[command(flatten)]
        agents: NamedAgents,
        /// Remove the whole live directory and the history; this cannot be rolled back
        #[arg(long)]
        purge: bool,
        /// Only stop tracking it, and leave every file
        #[arg(long, conflicts_with = "purge")]
        keep_files: bool,
        /// Only take it out of these runtimes, and keep it installed
        #[arg(long = "for", value_name = "RUNTIME", value_delimiter = ',', conflicts_with_all = ["purge", "keep_files"])]
        runtimes: Vec<RuntimeName>,
    },
    /// Make this folder a project, whose agents a team shares through git
    #[command(
        after_help = "Example:\n  agent init\n  agent install anthropics/skills --pick pdf --for claude\n\nIt writes agent-bundles.lock. In this folder and below, commands then act on the project's agents."
    )]
    Init,
    /// Restore missing agents, links and modules at their locked commits
    #[command(
        after_help = "Examples:\n  agent sync\n  agent sync --keep theirs\n\nIt takes nothing newer, and changes no agent whose files are there."
    )]
    Sync {
        /// First settle git's conflict markers in the lock: this side wins where both changed an agent
        #[arg(long, value_enum, value_name = "SIDE")]
        keep: Option<MergeSide>,
    },
    /// List the installed agents
    #[command(
        visible_aliases = ["installed", "ls"],
        after_help = "Example:\n  agent list --format json"
    )]
    List,
    /// Show what a bundle or a collection holds
    #[command(after_help = "Example:\n  agent inspect ./bundles/support-desk")]
    Inspect {
        /// A bundle's slug, path or URL
        #[arg(required = true, value_name = "SOURCE", add = ArgValueCompleter::new(complete_bundle))]
        sources: Vec<String>,
    },
    /// List every fault of a bundle; exit 1 on errors
    #[command(after_help = "Example:\n  agent validate ./bundles/support-desk")]
    Validate {
        /// A bundle's slug, path or URL
        #[arg(required = true, value_name = "SOURCE", add = ArgValueCompleter::new(complete_bundle))]
        sources: Vec<String>,
    },
    /// Merge three files or directories, with no home
    #[command(
        after_help = "Examples:\n  agent merge old.yaml mine.yaml new.yaml -o merged.yaml\n  git config merge.agent.driver 'agent merge %O %A %B --path %P -o %A'\n  git config merge.agent.recursive binary\n\nA field in conflict keeps LIVE's value, no markers are written, and the exit code is 3."
    )]
    Merge(Merge),
    /// Say where bundles are found
    #[command(subcommand, after_help = "Example:\n  agent registry add ./plugins")]
    Registry(Registry),
    /// Show each module's commit, and whether it has moved
    #[command(after_help = "Example:\n  agent modules code-reviewer --refresh")]
    Modules(Agents),
    /// Look after the cache of modules and archives
    #[command(
        subcommand,
        after_help = "Example:\n  agent cache prune --older-than 30d"
    )]
    Cache(Cache),
    /// Check the home, the ledger and the cache; exit 3 on a problem
    #[command(after_help = "Example:\n  agent doctor")]
    Doctor {
        /// Mend what can be mended from live, the bundles and the journal
        #[arg(long)]
        repair: bool,
    },
    /// Show where settings, agents, state and the cache are
    #[command(after_help = "Example:\n  agent paths --format json")]
    Paths,
    /// Print a shell's completion script
    #[command(
        after_help = "Examples:\n  source <(agent completions bash)\n  source <(agent completions zsh)\n  agent completions fish | source"
    )]
    Completions { shell: Shell },
    /// Write the man pages into a directory
    #[command(after_help = "Example:\n  agent man ~/.local/share/man/man1")]
    Man {
        #[arg(value_name = "DIR", value_hint = ValueHint::DirPath)]
        folder: PathBuf,
    },
    /// Print the JSON Schema of the output, config.yaml, a policy file or the lock
    #[command(after_help = "Example:\n  agent schema config")]
    Schema { of: Schema },
}

#[derive(Subcommand)]
pub enum Registry {
    /// Register a bundle, a directory to search on each run, a repository, a marketplace or an index
    #[command(
        after_help = "Examples:\n  agent registry add ./plugins\n  agent registry add https://example.com/registry-index.json"
    )]
    Add {
        #[arg(required = true, value_name = "LOCATION", value_hint = ValueHint::AnyPath)]
        locations: Vec<String>,
    },
    /// Remove a registration; its agents stay
    #[command(after_help = "Example:\n  agent registry remove ./plugins")]
    Remove {
        #[arg(required = true, value_name = "LOCATION", value_hint = ValueHint::AnyPath)]
        locations: Vec<String>,
    },
    /// List the registrations and the bundles that they lead to
    #[command(after_help = "Example:\n  agent registry list")]
    List,
}

#[derive(Subcommand)]
pub enum Cache {
    /// List the cached commits and archives, and who uses each
    #[command(after_help = "Example:\n  agent cache list")]
    List,
    /// Read every entry again; exit 1 if one is damaged
    #[command(after_help = "Example:\n  agent cache verify --repair")]
    Verify {
        /// Remove the damaged entries, for the next upgrade to fetch again
        #[arg(long)]
        repair: bool,
    },
    /// Remove the entries that no agent uses
    #[command(after_help = "Example:\n  agent cache prune --older-than 0s")]
    Prune {
        /// Spare those that were used within this time [default: 7d]
        #[arg(long, value_name = "TIME", value_parser = parse_duration)]
        older_than: Option<Duration>,
        /// Show what would be removed
        #[arg(long)]
        dry_run: bool,
    },
}

/// One side of a merge, as git names it.
#[derive(Clone, Copy, ValueEnum)]
pub enum MergeSide {
    Ours,
    Theirs,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Shell {
    Bash,
    Zsh,
    Fish,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Schema {
    Output,
    Config,
    Policy,
    Lock,
}

impl Command {
    /// Whether it may change an agent, so that earlier interrupted runs are settled first.
    pub fn changes_agents(&self) -> bool {
        match self {
            Command::Install(Install { dry_run, .. })
            | Command::Adopt(Adopt { dry_run, .. })
            | Command::Upgrade(Upgrade { dry_run, .. }) => !dry_run,
            Command::Apply { .. }
            | Command::Resolve(_)
            | Command::Set { .. }
            | Command::Reset { .. }
            | Command::Restore(_) => true,
            Command::Rollback { .. }
            | Command::Sync { .. }
            | Command::Pin(_)
            | Command::Unpin(_)
            | Command::Uninstall { .. } => true,
            _ => false,
        }
    }

    /// Whether it edits an agent against its own release, for which no remote need be asked.
    pub fn is_local_edit(&self) -> bool {
        matches!(
            self,
            Command::Resolve(_)
                | Command::Set { .. }
                | Command::Reset { .. }
                | Command::Pin(_)
                | Command::Unpin(_)
        )
    }

    /// Whether its answer depends on the bundle as it is right now, and not as it was within the hour.
    pub fn needs_fresh_answers(&self) -> bool {
        matches!(
            self,
            Command::Install(_)
                | Command::Diff(_)
                | Command::Upgrade(_)
                | Command::Apply { .. }
                | Command::Rebase { .. }
                | Command::Adopt(_)
                | Command::Restore(_)
                | Command::Inspect { .. }
                | Command::Validate { .. }
                | Command::Registry(_)
        )
    }

    pub fn merging(&self) -> Merging {
        match self {
            Command::Diff(Diff { selection, .. }) | Command::Upgrade(Upgrade { selection, .. }) => {
                selection.merging
            }
            Command::Rebase { merging, .. } | Command::Merge(Merge { merging, .. }) => *merging,
            _ => Merging::default(),
        }
    }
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
