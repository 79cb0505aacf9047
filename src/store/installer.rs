//! The other programs that install skills and plugins.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A program that installs skills or plugins.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Installer {
    Skills,
    GhSkill,
    ClaudeCode,
    Apm,
    Codex,
    Copilot,
    Gemini,
}

impl fmt::Display for Installer {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Installer::Skills => "npx skills",
            Installer::GhSkill => "gh skill",
            Installer::ClaudeCode => "Claude Code",
            Installer::Apm => "APM",
            Installer::Codex => "Codex",
            Installer::Copilot => "Copilot",
            Installer::Gemini => "Gemini CLI",
        })
    }
}
