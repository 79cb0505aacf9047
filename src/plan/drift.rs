//! The one word for how an agent stands, and how far it can be relied on.

use schemars::JsonSchema;
use serde::Serialize;

/// How an agent stands to its bundle: the first of these that holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Drift {
    /// The live directory is gone, or its manifest is, or the runtime that held the agent no longer
    /// has it.
    Missing,
    /// Both sides changed some field, and a person must decide.
    Conflict,
    /// An upgrade would write, or would run a step that is still due, such as a reload. Or overrides have vanished.
    Behind,
    /// Something could not be checked, or a tool does not load the agent.
    #[default]
    Unknown,
    /// The operator has overrides, and nothing else differs.
    Local,
    /// Live is what the bundle says.
    None,
}

impl Drift {
    pub(crate) const ALL: [Drift; 6] = [
        Drift::Missing,
        Drift::Conflict,
        Drift::Behind,
        Drift::Unknown,
        Drift::Local,
        Drift::None,
    ];

    /// The name used in reports, such as `behind`.
    pub fn name(self) -> &'static str {
        match self {
            Drift::Missing => "missing",
            Drift::Conflict => "conflict",
            Drift::Behind => "behind",
            Drift::Unknown => "unknown",
            Drift::Local => "local",
            Drift::None => "none",
        }
    }

    pub(crate) fn needs_attention(self) -> bool {
        matches!(self, Drift::Missing | Drift::Conflict | Drift::Behind)
    }
}

/// How much of a comparison can be relied on, from best to worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Certainty {
    #[default]
    Full,
    /// All was compared, but a tool passes the agent over.
    NotLoaded,
    /// The agent's own source answered, but not a module, an include or an archive that it names.
    StalePart,
    /// The agent's own source gave no answer, and its last good copy stood in.
    StaleSource,
    /// Something that is live could not be compared.
    Unchecked,
}
