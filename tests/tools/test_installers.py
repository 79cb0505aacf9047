"""Copies that the real `skills`, APM and Claude Code make, and a plugin of ours in Claude Code.

Their sources are local. git may use only file URLs, `fetch` always fails, and `ssh` is `false`.
"""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import BUILT, World

INSTALLERS = BUILT.parent / "installers"
PROGRAMS = {
    "skills": INSTALLERS / "node_modules/.bin/skills",
    "claude": INSTALLERS / "node_modules/.bin/claude",
    "apm": INSTALLERS / "venv/bin/apm",
}
NO_FETCH = 'globalThis.fetch = async () => { throw new Error("no network"); };\n'
# Whatever still wants the network is sent to a closed port of this machine.
NOWHERE = "http://127.0.0.1:1"
SKILL = "skills/pdf/SKILL.md"


def skill(way: str, limit: str) -> str:
    front = "---\nname: pdf\ndescription: Reads PDFs.\n---\n"
    return f"{front}## Use\n\nThe {way} way.\n\n## Limit\n\n{limit}.\n"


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


def installer(world: World, name: str, line: str) -> subprocess.CompletedProcess[str]:
    preload = world.root / "no-fetch.cjs"
    preload.write_text(NO_FETCH)
    return world.run(
        PROGRAMS[name],
        *line.split(),
        NODE_OPTIONS=f"--require {preload}",
        GIT_SSH_COMMAND="false",
        HTTPS_PROXY=NOWHERE,
        HTTP_PROXY=NOWHERE,
        DISABLE_TELEMETRY="1",
        DISABLE_AUTOUPDATER="1",
        CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC="1",
        NO_COLOR="1",
    )


def assert_edit_survives(world: World, live: Path) -> None:
    """The second release has the edit and the third takes it back, so only the true base keeps it."""
    live.write_text(skill("old", "Twenty"))
    # Not exactly the copy, since files that are exactly a release count for more than the record.
    publish(world, {SKILL: skill("old", "Twenty") + "\n"})
    publish(world, {SKILL: skill("new", "Ten")})
    world.agent("adopt --all")
    world.agent("upgrade --all")
    assert live.read_text() == skill("new", "Twenty")


@pytest.mark.parametrize(("scope", "folder"), [("--global", "user"), ("", ".")])
def test_a_copy_of_npx_skills_is_adopted_and_restored(world: World, scope: str, folder: str) -> None:
    # The content hash orders these names as no plain sort does.
    others = dict.fromkeys(["skills/pdf/a_b.md", "skills/pdf/a-b.md", "skills/pdf/scripts/a.py"], "x\n")
    publish(world, {SKILL: skill("old", "Ten"), **others})
    add = f"add acme/skills --skill pdf --yes {scope} --agent claude-code codex"
    installer(world, "skills", add)
    live = world.root / folder / ".claude" / SKILL
    assert_edit_survives(world, live)

    installer(world, "skills", add)
    assert live.read_text() == skill("new", "Ten")
    world.agent("restore pdf")
    assert live.read_text() == skill("new", "Twenty")


@pytest.mark.parametrize(("scope", "folder"), [("--global", "user"), ("--project", ".")])
def test_an_upgrade_puts_back_what_npx_skills_update_took(world: World, scope: str, folder: str) -> None:
    publish(world, {SKILL: skill("old", "Ten")})
    source = "https://github.com/acme/skills.git"
    add = f"add {source} --skill pdf --yes {scope} --agent claude-code codex"
    installer(world, "skills", add)
    live = world.root / folder / ".claude" / SKILL
    live.write_text(skill("old", "Twenty"))
    live.with_name("own.md").write_text("Ours.\n")
    world.agent("adopt --all")

    publish(world, {SKILL: skill("new", "Ten")})
    # This version asks GitHub's API whether a user's skill has changed, so that one is added again.
    installer(world, "skills", add if scope == "--global" else f"update --yes {scope}")
    assert live.read_text() == skill("new", "Ten")
    assert world.json("status --exit-code", code=3)["agents"][0]["drift"] == "behind"
    world.agent("upgrade --all")
    assert live.read_text() == skill("new", "Twenty")
    assert live.with_name("own.md").read_text() == "Ours.\n"


def test_a_copy_of_apm_is_adopted(world: World) -> None:
    publish(world, {SKILL: skill("old", "Ten")})
    (world.root / ".claude").mkdir()
    dependency = {"git": "https://github.com/acme/skills.git", "path": "skills/pdf"}
    project = {"name": "project", "version": "1.0.0", "dependencies": {"apm": [dependency]}}
    (world.root / "apm.yml").write_text(json.dumps(project))
    installer(world, "apm", "install")
    assert_edit_survives(world, world.root / ".claude" / SKILL)


def marketplace(world: World) -> Path:
    plugins = [{"name": "docs", "source": "./docs"}]
    listing = {"name": "shop", "owner": {"name": "Test"}, "plugins": plugins}
    files = {".claude-plugin/marketplace.json": json.dumps(listing), f"docs/{SKILL}": skill("old", "Ten")}
    return publish(world, files)


def test_claude_code_loads_a_plugin_that_had_no_manifest(world: World) -> None:
    marketplace(world)
    world.agent("install acme/skills --pick docs --for claude")
    listed = json.loads(installer(world, "claude", "plugin list --json").stdout)
    ours = [plugin for plugin in listed if plugin["id"] == "docs@skills-dir"]
    assert [(plugin["enabled"], plugin.get("errors")) for plugin in ours] == [(True, None)]


def test_an_edit_follows_a_plugin_that_claude_code_updates(world: World) -> None:
    marketplace(world)
    installer(world, "claude", "plugin marketplace add https://github.com/acme/skills.git")
    installer(world, "claude", "plugin install docs@shop")
    old = Path(world.json("adopt --all")["agents"][0]["path"])
    (old / SKILL).write_text(skill("old", "Twenty"))
    (old / "own.md").write_text("Ours.\n")
    assert world.json("status")["agents"][0]["drift"] == "local"

    publish(world, {f"docs/{SKILL}": skill("new", "Ten")})
    installer(world, "claude", "plugin marketplace update shop")
    installer(world, "claude", "plugin update docs@shop")
    assert world.json("status --exit-code", code=3)["agents"][0]["drift"] == "behind"
    shutil.rmtree(old)
    new = Path(world.json("upgrade --all")["agents"][0]["path"])
    assert (new / SKILL).read_text() == skill("new", "Twenty")
    assert (new / "own.md").read_text() == "Ours.\n"
    listed = json.loads(installer(world, "claude", "plugin list --json").stdout)
    assert [plugin["installPath"] for plugin in listed if plugin["id"] == "docs@shop"] == [str(new)]
