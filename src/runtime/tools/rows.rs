//! The table of tools. A new tool is one more row.

use super::one_file::{SubagentNamesakes, SubagentRules, fault_for_gemini, fault_for_opencode};
use super::plugins::{manifest_fault_for_claude, manifest_fault_for_gemini};
use super::row::FrontMatterFault::{
    BlankDescription, ByteOrderMark, HintIsNoText, Invalid, LongDescription, LongName,
    NoDescription, NoName, NullDescription,
};
use super::row::ToolPath::{Home, Own, Project, XdgConfig};
use super::row::{
    FileFolders, FolderVariable, NamesakeRule, PluginForm, PluginLoading, PluginSkillRule,
    SkillLoading, SkillSwitch, SwitchShape, Tool, ToolPath,
};
use super::start_hook::{HookShape, StartHook};
use crate::bundle::PluginPart::{Commands, Hooks, SharedServers, Skills, Subagents};
use crate::bundle::plugin::{CURSOR_MANIFEST, GEMINI_MANIFEST, MANIFEST};

/// The skills folder that most tools share.
pub const SHARED: &str = ".agents/skills";
const OF_CLAUDE: &str = ".claude/skills";

pub(super) const CLAUDE_SETTINGS: &[ToolPath] = &[
    Own("settings.json"),
    Project(".claude/settings.json"),
    Project(".claude/settings.local.json"),
];

/// What a row has unless it says otherwise.
const TOOL: Tool = Tool {
    name: "",
    title: "",
    aliases: &[],
    config: Home(""),
    moved_by: None,
    plugins: None,
    start_hook: None,
    skills: SKILLS,
    subagents: None,
    subagent_rules: SUBAGENTS,
    commands: None,
    rules: None,
};

const SKILLS: SkillLoading = SkillLoading {
    for_user: Own("skills"),
    in_project: SHARED,
    follows_links_in_project: true,
    folders: &[],
    searches_below: false,
    namesakes: NamesakeRule::FirstByName,
    skips: &[],
    switch: None,
};

const SUBAGENTS: SubagentRules = SubagentRules {
    required: &[],
    needs_valid_yaml: false,
    follows_links: true,
    namesakes: SubagentNamesakes::Beside,
    fault: |_| None,
};

const HOOK: StartHook = StartHook {
    file: Own("settings.json"),
    shape: HookShape::Grouped,
    off_switch: None,
    takes_comments: false,
    refuses_other_keys: false,
    approval: None,
};

const fn files(
    for_user: Option<ToolPath>,
    in_project: &'static str,
    suffix: &'static str,
) -> Option<FileFolders> {
    Some(FileFolders {
        for_user,
        in_project,
        suffix,
    })
}

pub static TOOLS: [Tool; 13] = [
    Tool {
        name: "claude",
        title: "Claude Code",
        aliases: &["claude-code"],
        config: Home(".claude"),
        moved_by: Some(FolderVariable::Own("CLAUDE_CONFIG_DIR")),
        plugins: Some(PluginLoading {
            form: PluginForm::AmongSkills,
            folder: Own("skills"),
            own_manifests: &[MANIFEST],
            added_manifest: MANIFEST,
            parts_of_others: &[Skills, Subagents, Commands, SharedServers],
            manifest_fault: manifest_fault_for_claude,
            skills: PluginSkillRule::Exempt,
        }),
        start_hook: Some(StartHook {
            off_switch: Some((&["disableAllHooks"], true)),
            ..HOOK
        }),
        skills: SkillLoading {
            in_project: OF_CLAUDE,
            folders: &[Own("skills"), Project(OF_CLAUDE)],
            namesakes: NamesakeRule::FirstByFolder,
            switch: Some(SkillSwitch {
                files: CLAUDE_SETTINGS,
                keys: &["skillOverrides"],
                shape: SwitchShape::MapByName,
            }),
            ..SKILLS
        },
        subagents: files(Some(Own("agents")), ".claude/agents", ".md"),
        subagent_rules: SubagentRules {
            required: &["name", "description"],
            namesakes: SubagentNamesakes::BesideOrBelow,
            ..SUBAGENTS
        },
        commands: files(Some(Own("commands")), ".claude/commands", ".md"),
        rules: files(Some(Own("rules")), ".claude/rules", ".md"),
    },
    Tool {
        name: "codex",
        title: "Codex",
        config: Home(".codex"),
        moved_by: Some(FolderVariable::Own("CODEX_HOME")),
        plugins: Some(PluginLoading {
            form: PluginForm::CodexCache,
            folder: Own("agent-bundles"),
            own_manifests: &[".codex-plugin/plugin.json"],
            added_manifest: MANIFEST,
            parts_of_others: &[Skills, Hooks, SharedServers],
            manifest_fault: |_| None,
            skills: PluginSkillRule::Prefixed,
        }),
        start_hook: Some(StartHook {
            file: Own("hooks.json"),
            refuses_other_keys: true,
            approval: Some("Codex runs a new hook only once you trust it: type /hooks there"),
            ..HOOK
        }),
        skills: SkillLoading {
            for_user: Home(SHARED),
            folders: &[
                Project(SHARED),
                Project(".codex/skills"),
                Home(SHARED),
                Own("skills"),
            ],
            namesakes: NamesakeRule::Both,
            skips: &[
                ByteOrderMark,
                NoDescription,
                NullDescription,
                BlankDescription,
                LongName,
            ],
            switch: Some(SkillSwitch {
                files: &[Own("config.toml")],
                keys: &["skills", "config"],
                shape: SwitchShape::ListOfEntries,
            }),
            searches_below: true,
            ..SKILLS
        },
        subagents: files(Some(Own("agents")), ".codex/agents", ".toml"),
        subagent_rules: SubagentRules {
            required: &["name", "description", "developer_instructions"],
            ..SUBAGENTS
        },
        ..TOOL
    },
    Tool {
        name: "cursor",
        title: "Cursor",
        config: Home(".cursor"),
        plugins: Some(PluginLoading {
            form: PluginForm::RealFolder,
            folder: Own("plugins/local"),
            own_manifests: &[CURSOR_MANIFEST, "plugin.json"],
            added_manifest: CURSOR_MANIFEST,
            parts_of_others: &[Skills, Subagents, Commands],
            manifest_fault: |_| None,
            skills: PluginSkillRule::Exempt,
        }),
        start_hook: Some(StartHook {
            file: Own("hooks.json"),
            shape: HookShape::Flat("command"),
            ..HOOK
        }),
        skills: SkillLoading {
            folders: &[
                Project(SHARED),
                Project(".cursor/skills"),
                Project(OF_CLAUDE),
                Project(".codex/skills"),
                Own("skills"),
                Home(SHARED),
                Home(OF_CLAUDE),
                Home(".codex/skills"),
            ],
            namesakes: NamesakeRule::Both,
            searches_below: true,
            ..SKILLS
        },
        subagents: files(Some(Own("agents")), ".cursor/agents", ".md"),
        commands: files(Some(Own("commands")), ".cursor/commands", ".md"),
        rules: files(None, ".cursor/rules", ".mdc"),
        ..TOOL
    },
    Tool {
        name: "gemini",
        title: "Gemini CLI",
        aliases: &["gemini-cli"],
        config: Home(".gemini"),
        moved_by: Some(FolderVariable::Home("GEMINI_CLI_HOME")),
        plugins: Some(PluginLoading {
            form: PluginForm::GeminiExtension,
            folder: Own("extensions"),
            own_manifests: &[GEMINI_MANIFEST],
            added_manifest: GEMINI_MANIFEST,
            parts_of_others: &[Skills],
            manifest_fault: manifest_fault_for_gemini,
            skills: PluginSkillRule::Pooled,
        }),
        start_hook: Some(StartHook {
            off_switch: Some((&["hooksConfig", "enabled"], false)),
            takes_comments: true,
            ..HOOK
        }),
        skills: SkillLoading {
            for_user: Home(SHARED),
            folders: &[
                Project(SHARED),
                Project(".gemini/skills"),
                Home(SHARED),
                Own("skills"),
            ],
            skips: &[NoName, NoDescription],
            switch: Some(SkillSwitch {
                files: &[Own("settings.json"), Project(".gemini/settings.json")],
                keys: &["skills", "disabled"],
                shape: SwitchShape::ListOfNamesInAnyCase,
            }),
            ..SKILLS
        },
        subagents: files(Some(Own("agents")), ".gemini/agents", ".md"),
        subagent_rules: SubagentRules {
            required: &["name", "description"],
            needs_valid_yaml: true,
            follows_links: false,
            fault: fault_for_gemini,
            ..SUBAGENTS
        },
        commands: files(Some(Own("commands")), ".gemini/commands", ".toml"),
        ..TOOL
    },
    Tool {
        name: "copilot",
        title: "Copilot",
        aliases: &["github-copilot", "copilot-cli"],
        config: Home(".copilot"),
        moved_by: Some(FolderVariable::OwnAlone("COPILOT_HOME")),
        plugins: Some(PluginLoading {
            form: PluginForm::CopilotMarketplace,
            folder: Own("agent-bundles"),
            own_manifests: &["plugin.json", ".github/plugin/plugin.json"],
            added_manifest: MANIFEST,
            parts_of_others: &[Skills, Subagents, Commands, Hooks, SharedServers],
            manifest_fault: |_| None,
            skills: PluginSkillRule::BehindLoneSkills,
        }),
        start_hook: Some(StartHook {
            file: Own("hooks/agent-bundles.json"),
            shape: HookShape::Flat("bash"),
            ..HOOK
        }),
        skills: SkillLoading {
            folders: &[
                Project(".github/skills"),
                Project(SHARED),
                Project(OF_CLAUDE),
                Own("skills"),
                Home(SHARED),
            ],
            namesakes: NamesakeRule::FirstByNameAndPath,
            skips: &[
                Invalid,
                NullDescription,
                LongDescription,
                LongName,
                HintIsNoText,
            ],
            switch: Some(SkillSwitch {
                files: &[Own("settings.json")],
                keys: &["disabledSkills"],
                shape: SwitchShape::ListOfNames,
            }),
            searches_below: true,
            ..SKILLS
        },
        subagents: files(Some(Own("agents")), ".github/agents", ".agent.md"),
        subagent_rules: SubagentRules {
            required: &["description"],
            namesakes: SubagentNamesakes::UsersFile,
            needs_valid_yaml: true,
            ..SUBAGENTS
        },
        commands: files(None, ".github/prompts", ".prompt.md"),
        rules: files(
            Some(Own("instructions")),
            ".github/instructions",
            ".instructions.md",
        ),
    },
    Tool {
        name: "opencode",
        title: "OpenCode",
        config: XdgConfig("opencode"),
        skills: SkillLoading {
            folders: &[
                Project(".opencode/skills"),
                Project(SHARED),
                Project(OF_CLAUDE),
                Own("skills"),
                Home(SHARED),
                Home(OF_CLAUDE),
            ],
            namesakes: NamesakeRule::AnyByName,
            skips: &[NoName, NoDescription, NullDescription],
            switch: Some(SkillSwitch {
                files: &[
                    Own("opencode.json"),
                    Own("opencode.jsonc"),
                    Project("opencode.json"),
                    Project("opencode.jsonc"),
                ],
                keys: &["permission", "skill"],
                shape: SwitchShape::Permissions,
            }),
            searches_below: true,
            ..SKILLS
        },
        subagents: files(Some(Own("agents")), ".opencode/agents", ".md"),
        subagent_rules: SubagentRules {
            fault: fault_for_opencode,
            ..SUBAGENTS
        },
        commands: files(Some(Own("commands")), ".opencode/commands", ".md"),
        ..TOOL
    },
    Tool {
        name: "windsurf",
        title: "Windsurf",
        config: Home(".codeium/windsurf"),
        skills: SkillLoading {
            in_project: ".windsurf/skills",
            folders: &[Project(".windsurf/skills"), Own("skills")],
            namesakes: NamesakeRule::Both,
            ..SKILLS
        },
        commands: files(Some(Own("global_workflows")), ".windsurf/workflows", ".md"),
        rules: files(None, ".windsurf/rules", ".md"),
        ..TOOL
    },
    Tool {
        name: "cline",
        title: "Cline",
        config: Home(".cline"),
        skills: SkillLoading {
            folders: &[
                Own("skills"),
                Home(SHARED),
                Project(SHARED),
                Project(".cline/skills"),
                Project(OF_CLAUDE),
            ],
            ..SKILLS
        },
        commands: files(
            Some(Home("Documents/Cline/Workflows")),
            ".clinerules/workflows",
            ".md",
        ),
        rules: files(Some(Home("Documents/Cline/Rules")), ".clinerules", ".md"),
        ..TOOL
    },
    Tool {
        name: "amp",
        title: "Amp",
        config: XdgConfig("amp"),
        skills: SkillLoading {
            for_user: XdgConfig("agents/skills"),
            folders: &[
                XdgConfig("agents/skills"),
                Home(SHARED),
                Own("skills"),
                Project(SHARED),
                Project(OF_CLAUDE),
                Home(OF_CLAUDE),
            ],
            ..SKILLS
        },
        ..TOOL
    },
    Tool {
        name: "goose",
        title: "Goose",
        config: XdgConfig("goose"),
        skills: SkillLoading {
            folders: &[
                Project(SHARED),
                Project(".goose/skills"),
                Project(OF_CLAUDE),
                Home(SHARED),
                Own("skills"),
                XdgConfig("agents/skills"),
                Home(OF_CLAUDE),
            ],
            ..SKILLS
        },
        ..TOOL
    },
    Tool {
        name: "kiro",
        title: "Kiro",
        aliases: &["kiro-cli"],
        config: Home(".kiro"),
        moved_by: Some(FolderVariable::Own("KIRO_HOME")),
        skills: SkillLoading {
            in_project: ".kiro/skills",
            folders: &[Project(".kiro/skills"), Own("skills")],
            ..SKILLS
        },
        subagents: files(Some(Own("agents")), ".kiro/agents", ".md"),
        commands: files(Some(Own("prompts")), ".kiro/prompts", ".md"),
        rules: files(Some(Own("steering")), ".kiro/steering", ".md"),
        ..TOOL
    },
    Tool {
        name: "openclaw",
        title: "OpenClaw",
        config: Home(".openclaw"),
        moved_by: Some(FolderVariable::OwnAlone("OPENCLAW_STATE_DIR")),
        skills: SkillLoading {
            follows_links_in_project: false,
            folders: &[
                Project("skills"),
                Project(SHARED),
                Home(SHARED),
                Own("skills"),
            ],
            switch: Some(SkillSwitch {
                files: &[Own("openclaw.json")],
                keys: &["skills", "entries"],
                shape: SwitchShape::MapByName,
            }),
            searches_below: true,
            ..SKILLS
        },
        ..TOOL
    },
    Tool {
        name: "hermes",
        title: "Hermes",
        aliases: &["hermes-agent"],
        config: Home(".hermes"),
        moved_by: Some(FolderVariable::Own("HERMES_HOME")),
        skills: SkillLoading {
            folders: &[Project(".hermes/skills"), Project(SHARED), Own("skills")],
            in_project: ".hermes/skills",
            searches_below: true,
            ..SKILLS
        },
        ..TOOL
    },
];
