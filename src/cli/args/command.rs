//! The subcommands, with their help texts.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Subcommand, ValueHint};
use clap_complete::engine::ArgValueCompleter;

use super::completion::{complete_agent, complete_bundle};
use super::options::*;
use crate::config::{RuntimeName, parse_duration};

#[derive(Subcommand)]
pub enum CliCommand {
    /// Take over the skills that you have, and let your tools say when updates wait
    #[command(
        after_help = "Examples:\n  agent setup\n  agent setup --undo\n\nIt shows its plan and asks. It adopts what other installers made, sets `for:` in config.yaml, and gives each of your tools a start-up hook and a skill."
    )]
    Setup {
        /// Take the hook and the skill out again
        #[arg(long)]
        undo: bool,
    },
    /// Install skills, plugins or other bundles
    #[command(
        visible_alias = "add",
        after_help = "Examples:\n  agent install ./bundles/support-desk\n  agent install support-desk --slug support-eu\n  agent install anthropics/skills --pick pdf,xlsx\n  agent install --all"
    )]
    Install(InstallArgs),
    /// Show which skills and agents have updates, edits or conflicts
    #[command(
        after_help = "Examples:\n  agent status\n  agent status support-desk --exit-code\n  agent status --format notice\n\nDrift is the first of these that holds: missing (the live directory is gone), conflict, behind (an upgrade would write), unknown (something could not be checked; exit 1), local (your overrides only), none."
    )]
    Status {
        #[command(flatten)]
        agents: AgentFilter,
        /// Exit 3 if an agent is missing, in conflict or behind
        #[arg(long)]
        exit_code: bool,
        /// With --format notice: the tool that reads it, which only codex needs
        #[arg(long = "for", value_name = "TOOL")]
        tool: Option<RuntimeName>,
    },
    /// Show what an upgrade would do, field by field
    #[command(
        after_help = "Examples:\n  agent diff support-desk\n  agent diff support-desk --stat\n  agent diff support-desk flows/ manifest.json\n  agent diff --local\n  agent diff support-desk --local --format patch\n  agent diff --all --format markdown\n  agent diff support-desk --out plan.json"
    )]
    Diff(DiffArgs),
    /// Apply the author's changes, keep your edits, and hold conflicts
    #[command(
        visible_alias = "update",
        after_help = "Examples:\n  agent upgrade support-desk\n  agent upgrade --all --install --yes\n  agent upgrade --all --hold-risky\n\nExits 3 if a conflict is left, an agent is held, or its release is rejected; everything else has been applied then."
    )]
    Upgrade(UpgradeArgs),
    /// Carry out a saved plan, unless live or the bundle has changed since
    #[command(after_help = "Example:\n  agent apply plan.json")]
    Apply {
        /// A file from `agent diff --out`
        plan: PathBuf,
    },
    /// List open conflicts, each with the command that settles it
    #[command(after_help = "Example:\n  agent conflicts support-desk")]
    Conflicts {
        #[command(flatten)]
        agents: AgentFilter,
        /// Fold nothing, however long
        #[arg(long)]
        full: bool,
    },
    /// Settle conflicts; on a terminal, one by one
    #[command(
        after_help = "Examples:\n  agent resolve support-desk\n  agent resolve --with claude\n  agent resolve support-desk --all --keep-local\n  agent resolve support-desk manifest.json:agent.agent_config.max_turns --value 20"
    )]
    Resolve(ResolveArgs),
    /// Preview each file that you edited as the upgrade would leave it
    #[command(after_help = "Example:\n  agent rebase support-desk --artifact manifest.json")]
    Rebase {
        #[command(flatten)]
        agent: AgentName,
        /// Only this file
        #[arg(long, value_name = "FILE")]
        artifact: Option<String>,
        /// Which agent, for a bundle that is installed more than once
        #[arg(long)]
        slug: Option<String>,
        #[command(flatten)]
        merging: MergeFlags,
    },
    /// Print a live field, section or file
    #[command(
        after_help = "Example:\n  agent get support-desk manifest.json:agent.agent_config.default_model"
    )]
    Get {
        #[command(flatten)]
        agent: AgentName,
        /// FILE, FILE:key.key or FILE#heading
        address: String,
    },
    /// Override a live field, keeping every other byte
    #[command(
        after_help = "Example:\n  agent set support-desk manifest.json:agent.agent_config.max_turns 20"
    )]
    Set {
        #[command(flatten)]
        agent: AgentName,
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
        agent: AgentName,
        /// FILE, FILE:key.key or FILE#heading [default: every file but the runtime's; asks first]
        address: Option<String>,
    },
    /// Track a skill that you or another installer copied, without writing to it
    #[command(
        after_help = "Examples:\n  agent adopt --all --dry-run\n  agent adopt ./bundles/support-desk --into /srv/support --base ./releases/1.0"
    )]
    Adopt(AdoptArgs),
    /// Merge back the overrides and files that another program took away
    #[command(after_help = "Examples:\n  agent restore pdf\n  agent restore pdf --forget")]
    Restore {
        #[command(flatten)]
        agents: AgentNames,
        /// Give them up instead, because you removed them yourself
        #[arg(long)]
        forget: bool,
    },
    /// List the author's commits that an upgrade would bring
    #[command(after_help = "Example:\n  agent log pdf")]
    Log(AgentFilter),
    /// List an agent's past operations
    #[command(after_help = "Example:\n  agent history support-desk")]
    History(AgentNames),
    /// Undo the last operation, keeping later edits; repeat to go further back
    #[command(
        after_help = "Examples:\n  agent rollback support-desk\n  agent rollback support-desk --reject"
    )]
    Rollback {
        #[command(flatten)]
        agents: AgentNames,
        /// Undo the last upgrade, and keep its release out until the bundle changes
        #[arg(long)]
        reject: bool,
    },
    /// Keep an agent out of `upgrade --all`
    #[command(after_help = "Example:\n  agent pin support-desk")]
    Pin(AgentNames),
    /// Let `upgrade --all` upgrade an agent again
    #[command(after_help = "Example:\n  agent unpin support-desk")]
    Unpin(AgentNames),
    /// Remove the bundle's unedited files, and list what is left
    #[command(
        visible_alias = "remove",
        after_help = "Example:\n  agent uninstall support-desk"
    )]
    Uninstall {
        /// An agent's slug, or its bundle's slug, path or URL
        #[arg(value_name = "SLUG", required_unless_present = "retired", add = ArgValueCompleter::new(complete_agent))]
        names: Vec<String>,
        /// Each agent whose author has removed its bundle, unless it is pinned
        #[arg(long, conflicts_with = "runtimes")]
        retired: bool,
        /// Remove the whole live directory, the history and what a site keeps; this cannot be rolled back
        #[arg(long)]
        purge: bool,
        /// Only stop tracking it, and leave every file
        #[arg(long, conflicts_with = "purge")]
        keep_files: bool,
        /// Only take it out of these runtimes, and keep it installed
        #[arg(long = "for", value_name = "RUNTIME", value_delimiter = ',', conflicts_with_all = ["purge", "keep_files"])]
        runtimes: Vec<RuntimeName>,
    },
    /// Make this folder a project, whose skills a team shares through git
    #[command(
        after_help = "Example:\n  agent init\n  agent install anthropics/skills --pick pdf --for claude\n\nIt writes agent-bundles.lock. In this folder and below, commands then act on the project's agents."
    )]
    Init,
    /// Restore missing agents, links and modules at their locked commits
    #[command(
        after_help = "Examples:\n  agent sync\n  agent sync --keep theirs\n  agent sync --check\n\nIt takes nothing newer than the lock names, and keeps every edit."
    )]
    Sync {
        /// For git's conflict markers in the lock: the side that wins where an agent's files do not tell
        #[arg(long, value_enum, value_name = "SIDE")]
        keep: Option<GitSide>,
        /// Write nothing, and exit 3 unless the files, the links and the lock agree
        #[arg(long, conflicts_with = "keep")]
        check: bool,
    },
    /// List the installed skills and agents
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
    Merge(MergeArgs),
    /// Say where bundles are found
    #[command(subcommand, after_help = "Example:\n  agent registry add ./plugins")]
    Registry(RegistryCommand),
    /// Show each module's commit, and whether it has moved
    #[command(after_help = "Example:\n  agent modules code-reviewer --refresh")]
    Modules(AgentFilter),
    /// Look after the cache of modules and archives
    #[command(
        subcommand,
        after_help = "Example:\n  agent cache prune --older-than 30d"
    )]
    Cache(CacheCommand),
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
    Completions { shell: ShellName },
    /// Write the man pages into a directory
    #[command(after_help = "Example:\n  agent man ~/.local/share/man/man1")]
    Man {
        #[arg(value_name = "DIR", value_hint = ValueHint::DirPath)]
        folder: PathBuf,
    },
    /// Print the JSON Schema of the output, config.yaml, a policy file or the lock
    #[command(after_help = "Example:\n  agent schema config")]
    Schema { of: SchemaName },
}

#[derive(Subcommand)]
pub enum RegistryCommand {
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
pub enum CacheCommand {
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

impl CliCommand {
    /// Whether the command may change an agent, so that earlier interrupted runs are settled first.
    pub fn changes_agents(&self) -> bool {
        match self {
            CliCommand::Install(InstallArgs { dry_run, .. })
            | CliCommand::Adopt(AdoptArgs { dry_run, .. })
            | CliCommand::Upgrade(UpgradeArgs { dry_run, .. }) => !dry_run,
            CliCommand::Apply { .. }
            | CliCommand::Setup { .. }
            | CliCommand::Resolve(_)
            | CliCommand::Set { .. }
            | CliCommand::Reset { .. }
            | CliCommand::Restore { .. }
            | CliCommand::Rollback { .. }
            | CliCommand::Sync { check: false, .. }
            | CliCommand::Pin(_)
            | CliCommand::Unpin(_)
            | CliCommand::Uninstall { .. } => true,
            _ => false,
        }
    }

    /// Whether the command edits an agent against its own release, for which no remote need be asked.
    pub fn is_local_edit(&self) -> bool {
        matches!(
            self,
            CliCommand::Resolve(_)
                | CliCommand::Set { .. }
                | CliCommand::Reset { .. }
                | CliCommand::Pin(_)
                | CliCommand::Unpin(_)
        )
    }

    /// Whether the command needs the bundle as it is now, and cannot use a cached answer of its remote.
    pub fn needs_fresh_answers(&self) -> bool {
        matches!(
            self,
            CliCommand::Install(_)
                | CliCommand::Status {
                    exit_code: true,
                    ..
                }
                | CliCommand::Diff(_)
                | CliCommand::Log(_)
                | CliCommand::Upgrade(_)
                | CliCommand::Apply { .. }
                | CliCommand::Rebase { .. }
                | CliCommand::Adopt(_)
                | CliCommand::Setup { .. }
                | CliCommand::Restore { .. }
                | CliCommand::Uninstall { retired: true, .. }
                | CliCommand::Inspect { .. }
                | CliCommand::Validate { .. }
                | CliCommand::Registry(_)
        )
    }

    pub fn merging(&self) -> MergeFlags {
        match self {
            CliCommand::Diff(DiffArgs { selection, .. })
            | CliCommand::Upgrade(UpgradeArgs { selection, .. }) => selection.merging,
            CliCommand::Rebase { merging, .. } | CliCommand::Merge(MergeArgs { merging, .. }) => {
                *merging
            }
            _ => MergeFlags::default(),
        }
    }
}
