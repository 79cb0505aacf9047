"""The real assistants load an agent that is one file, and their own updates of a plugin lose no edit."""

import json
from pathlib import Path

import pytest
from conftest import World
from real_programs import offline, publish, sent_by, set_up_assistants


def text(name: str, way: str) -> str:
    """A model is sent only the description, so the release and the edit each change a line of that."""
    description = f"  Does {name} the {way} way.\n  It reads files.\n  It keeps {name} to ten pages.\n"
    return f"---\nname: {name}\ndescription: |\n{description}---\nUse it.\n"


def edit(path: Path) -> None:
    path.write_text(path.read_text().replace("ten pages", "twenty pages"))


@pytest.mark.parametrize("assistant", ["claude", "gemini", "copilot", "opencode"])
def test_a_subagent_runs_with_the_new_release_and_the_edit(world: World, assistant: str) -> None:
    set_up_assistants(world)
    publish(world, {"agents/critic.md": text("critic", "old")})
    installed = world.json("install acme/skills --pick critic --for claude,gemini,copilot,opencode")
    edit(Path(installed["agents"][0]["path"]))
    publish(world, {"agents/critic.md": text("critic", "new")})
    assert world.json("upgrade --all")["agents"][0]["drift"] == "local"
    sent = sent_by(world, assistant)
    assert "Does critic the new way" in sent and "keeps critic to twenty pages" in sent


@pytest.mark.parametrize(
    ("assistant", "add", "update"),
    [("codex", "add", "marketplace upgrade"), ("copilot", "install", "update kit@shop")],
)
def test_an_edit_comes_back_after_a_tools_own_update(world: World, assistant: str, add: str, update: str) -> None:
    def release(version: str, way: str) -> None:
        market = {"name": "shop", "owner": {"name": "Test"}, "plugins": [{"name": "kit", "source": "./kit"}]}
        files = {
            ".claude-plugin/marketplace.json": json.dumps(market),
            "kit/.claude-plugin/plugin.json": json.dumps({"name": "kit", "version": version}),
            "kit/skills/kit/SKILL.md": text("kit", way),
        }
        publish(world, files)

    set_up_assistants(world)
    release("1.0.0", "old")
    offline(world, f"{assistant} plugin marketplace add acme/skills")
    offline(world, f"{assistant} plugin {add} kit@shop")
    edit(Path(world.json("adopt --all")["agents"][0]["path"]) / "skills/kit/SKILL.md")
    world.agent("status")

    release("1.1.0", "new")
    offline(world, f"{assistant} plugin {update}")
    assert world.json("status --exit-code", code=3)["agents"][0]["drift"] == "behind"
    world.agent("upgrade --all")
    sent = sent_by(world, assistant)
    if assistant == "codex":
        # It lists a plugin's skill by name alone, and sends the text once that is called.
        offline(world, "codex exec --ephemeral --skip-git-repo-check $kit:kit")
        sent = (world.root / "sent.log").read_text()
    assert "Does kit the new way" in sent and "keeps kit to twenty pages" in sent
