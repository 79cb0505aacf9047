//! The programs that answer a prompt: the operator's own, and the built-in tools with their tools and hooks off.

use std::time::Duration;

use crate::catalog::Session;
use crate::config::EnvVariables;
use crate::error::{Error, IoContext, Result};
use crate::platform;

const BUILT_IN_TIMEOUT: Duration = Duration::from_secs(300);
const MOST_PRINTED_BYTES: u64 = 1 << 20;
/// Stands for `@` on the way to a built-in tool, which would attach the file that follows it to the prompt.
const INERT_AT: &str = "＠";

/// Makes a folder the top of a project, so that a tool looks for no settings in the shared folders above it.
const EMPTY_REPOSITORY: [(&str, &str); 3] = [
    (".git/HEAD", "ref: refs/heads/main\n"),
    (".git/objects/keep", ""),
    (".git/refs/keep", ""),
];

/// A tool that reads a prompt on standard input. It runs in a folder of its own, so that no project's settings apply.
struct BuiltInResolver {
    name: &'static str,
    /// As a shell would split them.
    arguments: &'static str,
    /// The settings that it finds in that folder.
    files: &'static [(&'static str, &'static str)],
}

const BUILT_IN: [BuiltInResolver; 5] = [
    BuiltInResolver {
        name: "claude",
        arguments: "-p --tools '' --safe-mode --strict-mcp-config --no-session-persistence",
        files: &[],
    },
    BuiltInResolver {
        name: "codex",
        arguments: "exec --ephemeral --skip-git-repo-check -s read-only -c web_search=disabled \
            --disable shell_tool --disable unified_exec --disable view_image --disable multi_agent --disable goals \
            --disable sleep_tool --disable hooks --disable plugins --disable apps --disable image_generation \
            --disable browser_use --disable computer_use -c tools.experimental_request_user_input.enabled=false",
        files: &[],
    },
    BuiltInResolver {
        name: "gemini",
        arguments: "-p '' -e none --allowed-mcp-server-names none --policy deny.toml",
        files: &[
            (
                "deny.toml",
                "[[rule]]\ntoolName = \"*\"\ndecision = \"deny\"\npriority = 999\n",
            ),
            (
                ".gemini/settings.json",
                r#"{"hooksConfig": {"enabled": false}}"#,
            ),
        ],
    },
    BuiltInResolver {
        name: "copilot",
        arguments: "-s --trust-folder --available-tools none --no-custom-instructions --disable-builtin-mcps --no-auto-update",
        files: &[(
            ".github/copilot/settings.json",
            r#"{"disableAllHooks": true}"#,
        )],
    },
    BuiltInResolver {
        name: "opencode",
        arguments: "run --pure --title conflict --agent resolver",
        files: &[(
            "opencode.json",
            r#"{"agent": {"resolver": {"mode": "primary", "permission": {"*": "deny"}}}}"#,
        )],
    },
];

/// A program that is asked about conflicts.
pub struct Resolver {
    pub name: String,
    words: Vec<String>,
    env: EnvVariables,
    timeout: Duration,
    built_in: Option<&'static BuiltInResolver>,
}

impl Resolver {
    /// The operator's resolver of this name, or else the built-in one.
    pub fn named(session: &Session<'_>, name: &str) -> Result<Resolver> {
        let configured = &session.store.config.resolvers;
        if let Some(own) = configured.get(name) {
            return Ok(Resolver {
                name: name.to_owned(),
                words: own.command.clone(),
                env: own.env.clone(),
                timeout: own.timeout.0,
                built_in: None,
            });
        }
        let Some(tool) = BUILT_IN.iter().find(|tool| tool.name == name) else {
            let names = BUILT_IN
                .iter()
                .map(|tool| tool.name)
                .chain(configured.keys().map(String::as_str));
            let hint = format!(
                "there are {}; `resolvers` in config.yaml adds others",
                Vec::from_iter(names).join(", ")
            );
            return Err(Error::usage(format!("there is no resolver `{name}`")).with_hint(hint));
        };
        Ok(Resolver {
            name: name.to_owned(),
            words: shlex::Shlex::new(&format!("{name} {}", tool.arguments)).collect(),
            // Without it, Gemini would pass over the settings in its folder, and run the user's hooks.
            env: [(
                "GEMINI_CLI_TRUST_WORKSPACE".to_owned(),
                Some("true".to_owned()),
            )]
            .into(),
            timeout: BUILT_IN_TIMEOUT,
            built_in: Some(tool),
        })
    }

    /// What it prints for a prompt.
    pub fn ask(&self, session: &Session<'_>, prompt: &str) -> Result<String> {
        let parent = std::env::temp_dir();
        let folder = platform::private_temporary_folder(&parent).at("write in", &parent)?;
        let run = |words: &[String], input: &str| {
            let command = session.runner.command("the resolver", words, self.timeout);
            let mut command = command.env(&self.env).input(input.as_bytes());
            if self.built_in.is_some() {
                command = command.in_folder(folder.path());
            }
            let printed = command.output(MOST_PRINTED_BYTES)?;
            String::from_utf8(printed)
                .map_err(|_| Error::new("what the resolver printed is not text"))
        };
        let Some(tool) = self.built_in else {
            return run(&self.words, prompt);
        };
        for (name, content) in tool.files.iter().chain(&EMPTY_REPOSITORY) {
            let path = folder.path().join(name);
            let made = path.parent().map_or(Ok(()), std::fs::create_dir_all);
            made.and_then(|()| std::fs::write(&path, content))
                .at("write", &path)?;
        }
        let mut words = self.words.clone();
        if tool.name == "codex" {
            let listed = run(&["codex", "mcp", "list", "--json"].map(str::to_owned), "")?;
            words.extend(without_servers(&listed)?);
        }
        Ok(run(&words, &prompt.replace('@', INERT_AT))?.replace(INERT_AT, "@"))
    }
}

/// The arguments that turn off each MCP server of Codex's list. It has no switch for them all.
fn without_servers(listed: &str) -> Result<Vec<String>> {
    #[derive(serde::Deserialize)]
    struct ListedServer {
        name: String,
    }
    let servers: Vec<ListedServer> = serde_json::from_str(listed).map_err(|_| {
        Error::new("Codex's list of MCP servers cannot be read, so they cannot be turned off")
    })?;
    let settings = servers
        .iter()
        .map(|server| format!("-cmcp_servers.{}.enabled=false", server.name));
    Ok(settings.collect())
}
