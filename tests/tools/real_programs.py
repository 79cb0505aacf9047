"""The real assistants and installers, each run in a network namespace that has only a stand-in model server."""

import json
import os
import subprocess
import sys
from pathlib import Path

import stand_in_model
from conftest import BUILT, World
from stand_in_model import URL

INSTALLED = BUILT.parent / "installers"
FOLDERS = [BUILT, INSTALLED / "node/bin", INSTALLED / "node_modules/.bin", INSTALLED / "venv/bin"]
OPENCODE_PROVIDER = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": f"{URL}/v1"}, "models": {"m": {}}}
VARIABLES = {
    "PATH": os.pathsep.join([*map(str, FOLDERS), os.environ["PATH"]]),
    "ANTHROPIC_BASE_URL": URL,
    "ANTHROPIC_API_KEY": "stand-in",
    "GOOGLE_GEMINI_BASE_URL": URL,
    "GEMINI_API_KEY": "stand-in",
    "COPILOT_PROVIDER_BASE_URL": f"{URL}/v1",
    "COPILOT_MODEL": "m",
    "COPILOT_OFFLINE": "true",
    "OPENCODE_CONFIG_CONTENT": json.dumps({"model": "x/m", "provider": {"x": OPENCODE_PROVIDER}}),
    "GIT_SSH_COMMAND": "false",
    "DISABLE_TELEMETRY": "1",
    "DISABLE_AUTOUPDATER": "1",
    "NO_COLOR": "1",
}
# What a user's settings must say for the assistant to use the stand-in.
SETTINGS = {
    ".gemini/settings.json": json.dumps({"security": {"auth": {"selectedType": "gemini-api-key"}}}),
    ".codex/config.toml": f'model_provider = "x"\n[model_providers.x]\nname = "x"\nbase_url = "{URL}/v1"\n',
}
PROMPTS = {
    "claude": "claude -p",
    "codex": "codex exec --ephemeral --skip-git-repo-check",
    "gemini": "gemini -m m --skip-trust -p",
    "copilot": "copilot -s -p",
    "opencode": "opencode run --pure --title t",
}


def offline(world: World, line: str, *words: str) -> subprocess.CompletedProcess[str]:
    """Runs a command line of one of the programs."""
    namespace = ["unshare", "--net", "--map-root-user", sys.executable, stand_in_model.__file__]
    return world.run(*namespace, world.root / "sent.log", *line.split(), *words, **VARIABLES)


def set_up_assistants(world: World) -> None:
    """Gives the user the settings that `sent_by` needs."""
    for name, text in SETTINGS.items():
        (world.root / "user" / name).parent.mkdir(exist_ok=True)
        (world.root / "user" / name).write_text(text)


def sent_by(world: World, assistant: str, prompt: str = "Hello.") -> str:
    """Starts a session, and returns all that the assistant sends to its model."""
    log = world.root / "sent.log"
    log.write_text("")
    offline(world, PROMPTS[assistant], prompt)
    return log.read_text()


def publish(world: World, files: dict[str, str]) -> Path:
    """Commits to the repository that git reaches as https://github.com/acme/skills."""
    repository = world.root / "hub/acme/skills"
    if not repository.exists():
        world.run("git", "init", "--quiet", "--initial-branch=main", repository)
        repository.with_suffix(".git").symlink_to(repository)
        (world.root / "user/.gitconfig").write_text(
            f'[url "file://{world.root}/hub/"]\ninsteadOf = https://github.com/\n'
            "[user]\nname = Test\nemail = test@example.invalid\n"
        )
    for name, text in files.items():
        (repository / name).parent.mkdir(parents=True, exist_ok=True)
        (repository / name).write_text(text)
    world.run("git", "-C", repository, "add", "--all")
    world.run("git", "-C", repository, "commit", "--quiet", "--message=change")
    return repository
