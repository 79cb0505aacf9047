//! The risks that a change may carry. The rules that find them are in `risk/`.

use schemars::JsonSchema;
use serde::{Serialize, Serializer};

/// A reason to read a change before it goes live.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Risk {
    /// It changes code or a command that the agent runs.
    RunsCode,
    /// It gives the agent a tool or a permission.
    WidensAccess,
    /// It brings in a module, include or bundle from somewhere new.
    NewSource,
    /// It adds characters that a model reads and a person does not see.
    HiddenText,
    /// It changes a setting or file that is not known to be harmless, or that could not be read.
    UnknownSetting,
}

impl Risk {
    pub(crate) const ALL: [Risk; 5] = [
        Risk::RunsCode,
        Risk::WidensAccess,
        Risk::NewSource,
        Risk::HiddenText,
        Risk::UnknownSetting,
    ];

    /// The name used in reports, such as `runs-code`.
    pub fn name(self) -> &'static str {
        match self {
            Risk::RunsCode => "runs-code",
            Risk::WidensAccess => "widens-access",
            Risk::NewSource => "new-source",
            Risk::HiddenText => "hidden-text",
            Risk::UnknownSetting => "unknown-setting",
        }
    }
}

/// What makes a change risky, in the order in which a reviewer should read them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Hazard {
    /// The agent's bundle comes from another place.
    Bundle,
    /// Invisible or direction-changing characters.
    Characters,
    /// A hook's event, matcher or command.
    Hook,
    /// An MCP or LSP server.
    Server,
    /// Another setting that names a command to run.
    Command,
    /// A command in a prompt, which runs when the prompt is loaded.
    InlineCommand,
    /// A script in a folder of hooks.
    HookScript,
    /// A tool or permission is granted.
    Grant,
    /// A denial or a limit is lifted.
    LiftedLimit,
    /// A module, include or dependency from another place.
    Dependency,
    /// A module or include is at another commit, ref or folder of a place that was known.
    Module,
    /// A file becomes executable.
    ExecutableBit,
    /// A script or program.
    Script,
    /// A script among the bundle's own tests.
    TestScript,
    /// A file's fields could not be read: it is too large, does not parse, or has an odd encoding.
    Unreadable,
    /// A symbolic link, or the file that one leads to.
    Link,
    /// A field that is not known to be harmless.
    Setting,
    /// A file that is neither prose nor a picture.
    File,
}

impl Hazard {
    /// The risk that it is a case of.
    pub fn risk(self) -> Risk {
        match self {
            Hazard::Characters => Risk::HiddenText,
            Hazard::Grant | Hazard::LiftedLimit => Risk::WidensAccess,
            Hazard::Bundle | Hazard::Dependency => Risk::NewSource,
            Hazard::Hook
            | Hazard::Server
            | Hazard::Command
            | Hazard::InlineCommand
            | Hazard::HookScript
            | Hazard::Module
            | Hazard::ExecutableBit
            | Hazard::Script
            | Hazard::TestScript => Risk::RunsCode,
            Hazard::Unreadable | Hazard::Link | Hazard::Setting | Hazard::File => {
                Risk::UnknownSetting
            }
        }
    }

    /// A word or two for a person.
    pub fn words(self) -> &'static str {
        match self {
            Hazard::Bundle => "bundle",
            Hazard::Characters => "characters",
            Hazard::Hook => "hook",
            Hazard::Server => "server",
            Hazard::Command => "command",
            Hazard::InlineCommand => "inline command",
            Hazard::HookScript => "hook script",
            Hazard::Grant => "grant",
            Hazard::LiftedLimit => "lifted limit",
            Hazard::Dependency => "dependency",
            Hazard::Module => "module",
            Hazard::ExecutableBit => "executable bit",
            Hazard::Script => "script",
            Hazard::TestScript => "test script",
            Hazard::Unreadable => "unreadable",
            Hazard::Link => "link",
            Hazard::Setting => "setting",
            Hazard::File => "file",
        }
    }
}

/// The distinct risks of some hazards, in order.
pub fn risks_of(hazards: &[Hazard]) -> Vec<Risk> {
    let is_present = |risk: &Risk| hazards.iter().any(|hazard| hazard.risk() == *risk);
    Risk::ALL.into_iter().filter(is_present).collect()
}

/// Writes hazards as their distinct risks.
pub fn serialize<S: Serializer>(hazards: &[Hazard], out: S) -> Result<S::Ok, S::Error> {
    risks_of(hazards).serialize(out)
}
