"""Copies that the real `skills`, APM and Claude Code make."""

import json
import shutil
from pathlib import Path

import pytest
from conftest import World
from real_programs import offline, publish

SKILL = "skills/pdf/SKILL.md"


def skill(way: str, limit: str) -> str:
    front = "---\nname: pdf\ndescription: Reads PDFs.\n---\n"
    return f"{front}## Use\n\nThe {way} way.\n\n## Limit\n\n{limit}.\n"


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
    add = f"skills add acme/skills --skill pdf --yes {scope} --agent claude-code codex"
    offline(world, add)
    live = world.root / folder / ".claude" / SKILL
    assert_edit_survives(world, live)

    offline(world, add)
    assert live.read_text() == skill("new", "Ten")
    world.agent("restore pdf")
    assert live.read_text() == skill("new", "Twenty")


@pytest.mark.parametrize(("scope", "folder"), [("--global", "user"), ("--project", ".")])
def test_an_upgrade_puts_back_what_npx_skills_update_took(world: World, scope: str, folder: str) -> None:
    publish(world, {SKILL: skill("old", "Ten")})
    source = "https://github.com/acme/skills.git"
    add = f"skills add {source} --skill pdf --yes {scope} --agent claude-code codex"
    offline(world, add)
    live = world.root / folder / ".claude" / SKILL
    live.write_text(skill("old", "Twenty"))
    live.with_name("own.md").write_text("Ours.\n")
    world.agent("adopt --all")

    publish(world, {SKILL: skill("new", "Ten")})
    # This version asks GitHub's API whether a user's skill has changed, so that one is added again.
    offline(world, add if scope == "--global" else f"skills update --yes {scope}")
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
    offline(world, "apm install")
    assert_edit_survives(world, world.root / ".claude" / SKILL)


def marketplace(world: World) -> Path:
    plugins = [{"name": "docs", "source": "./docs"}]
    listing = {"name": "shop", "owner": {"name": "Test"}, "plugins": plugins}
    files = {".claude-plugin/marketplace.json": json.dumps(listing), f"docs/{SKILL}": skill("old", "Ten")}
    return publish(world, files)


def test_claude_code_loads_a_plugin_that_had_no_manifest(world: World) -> None:
    marketplace(world)
    world.agent("install acme/skills --pick docs --for claude")
    listed = json.loads(offline(world, "claude plugin list --json").stdout)
    ours = [plugin for plugin in listed if plugin["id"] == "docs@skills-dir"]
    assert [(plugin["enabled"], plugin.get("errors")) for plugin in ours] == [(True, None)]


def test_an_edit_follows_a_plugin_that_claude_code_updates(world: World) -> None:
    marketplace(world)
    offline(world, "claude plugin marketplace add https://github.com/acme/skills.git")
    offline(world, "claude plugin install docs@shop")
    old = Path(world.json("adopt --all")["agents"][0]["path"])
    (old / SKILL).write_text(skill("old", "Twenty"))
    (old / "own.md").write_text("Ours.\n")
    assert world.json("status")["agents"][0]["drift"] == "local"

    publish(world, {f"docs/{SKILL}": skill("new", "Ten")})
    offline(world, "claude plugin marketplace update shop")
    offline(world, "claude plugin update docs@shop")
    assert world.json("status --exit-code", code=3)["agents"][0]["drift"] == "behind"
    shutil.rmtree(old)
    new = Path(world.json("upgrade --all")["agents"][0]["path"])
    assert (new / SKILL).read_text() == skill("new", "Twenty")
    assert (new / "own.md").read_text() == "Ours.\n"
    listed = json.loads(offline(world, "claude plugin list --json").stdout)
    assert [plugin["installPath"] for plugin in listed if plugin["id"] == "docs@shop"] == [str(new)]
