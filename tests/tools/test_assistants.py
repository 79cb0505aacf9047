"""Wherever `status` is green, the real assistant has loaded that copy: its text reaches the model."""

import json
from pathlib import Path

import pytest
from conftest import World
from real_programs import PROMPTS, offline, publish, sent_by, set_up_assistants

MANIFEST = ".claude-plugin/plugin.json"
MARKETPLACE = ".claude-plugin/marketplace.json"


def skill(name: str, way: str) -> str:
    """A model is sent only the description, so the release and the edit each change a line of that."""
    description = f"  Does {name} the {way} way.\n  It reads files.\n  It keeps {name} to ten pages.\n"
    return f"---\nname: {name}\ndescription: |\n{description}---\nUse it.\n"


def edit(path: Path) -> None:
    path.write_text(path.read_text().replace("ten pages", "twenty pages"))


def marketplace(*entries: dict) -> dict[str, str]:
    plugins = [{"source": f"./{entry['name']}"} | entry for entry in entries]
    return {MARKETPLACE: json.dumps({"name": "shop", "owner": {"name": "Test"}, "plugins": plugins})}


def drifts(world: World, code: int = 0) -> dict[str, str]:
    return {agent["slug"]: agent["drift"] for agent in world.json("status", code)["agents"]}


@pytest.mark.parametrize("assistant", PROMPTS)
def test_an_assistant_runs_the_new_release_with_the_edit(world: World, assistant: str) -> None:
    # One plugin was made for Claude Code, and one for Copilot.
    files = {"pdf": "pdf/SKILL.md", "kit": "kit/skills/kit/SKILL.md", "other": "other/skills/other/SKILL.md"}
    manifests = {f"kit/{MANIFEST}": '{"name": "kit"}', "other/plugin.json": '{"name": "other"}'}
    set_up_assistants(world)
    publish(world, manifests | {path: skill(name, "old") for name, path in files.items()})
    world.agent(f"install acme/skills --pick pdf,kit,other --for {','.join(PROMPTS)}")
    for agent in world.json("list")["agents"]:
        edit(Path(agent["path"]) / files[agent["slug"]].partition("/")[2])
    publish(world, {path: skill(name, "new") for name, path in files.items()})
    world.agent("upgrade --all")
    # An assistant may read the others' folders too, and must not pass by those.
    others = ",".join(name for name in PROMPTS if name != assistant)
    world.agent(f"uninstall pdf kit other --for {others}")

    assert drifts(world) == dict.fromkeys(files, "local")
    # Codex sends only the skills that a prompt names.
    sent = sent_by(world, assistant, "Use $pdf and $kit:kit and $other:other")
    for name in files:
        assert f"Does {name} the new way" in sent
        assert f"keeps {name} to twenty pages" in sent


@pytest.mark.parametrize("assistant", ["codex", "copilot"])
def test_a_plugin_loads_whole(world: World, assistant: str) -> None:
    started = world.root / "server-started"
    servers = {"mcpServers": {"kit": {"command": "touch", "args": [str(started)]}}}
    set_up_assistants(world)
    publish(world, {MANIFEST: '{"name": "kit"}', ".mcp.json": json.dumps(servers)})
    world.agent(f"install acme/skills --for {assistant}")
    sent_by(world, assistant)
    assert started.exists()


def test_claude_code_agrees_on_entries_dependencies_and_what_is_off(world: World) -> None:
    hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": "echo from-the-entry"}]}]}
    files = marketplace(
        {"name": "top", "hooks": hooks, "commands": ["./more/go.md"], "dependencies": ["base"]},
        {"name": "base"},
        {"name": "off", "defaultEnabled": False},
    )
    for name in ("top", "base", "off"):
        files[f"{name}/{MANIFEST}"] = json.dumps({"name": name})
        files[f"{name}/skills/{name}/SKILL.md"] = skill(name, "old")
    files["top/commands/usual.md"] = "---\ndescription: The usual command.\n---\nGo.\n"
    files["top/more/go.md"] = "---\ndescription: The added command.\n---\nGo.\n"
    publish(world, files)
    world.agent("install acme/skills --pick top,off --for claude")

    assert drifts(world, code=1) == {"top": "none", "base": "none", "off": "unknown"}
    sent = sent_by(world, "claude")
    for text in ("Does top", "Does base", "from-the-entry", "The usual command", "The added command"):
        assert text in sent
    assert "Does off" not in sent


def test_a_plugin_that_was_taken_over_outlasts_claude_codes_update(world: World) -> None:
    count = (
        'echo >> "$CLAUDE_PLUGIN_DATA/n"; echo "run $(wc -l < "$CLAUDE_PLUGIN_DATA/n") of $CLAUDE_PLUGIN_OPTION_WHO"'
    )
    hooks = {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": count}]}]}}
    manifest = {"name": "kit", "userConfig": {"who": {"type": "string", "title": "Who", "description": "Who"}}}
    path = "kit/skills/kit/SKILL.md"
    files = {f"kit/{MANIFEST}": json.dumps(manifest), "kit/hooks/hooks.json": json.dumps(hooks)}
    publish(world, files | marketplace({"name": "kit"}) | {path: skill("kit", "old")})
    offline(world, "claude plugin marketplace add https://github.com/acme/skills.git")
    offline(world, "claude plugin install kit@shop --config who=me")
    assert "run 1 of me" in sent_by(world, "claude")
    edit(Path(world.json("adopt --all")["agents"][0]["path"]) / "skills/kit/SKILL.md")
    settings = world.root / "user/.claude/settings.json"
    before = settings.read_bytes()

    world.agent("install kit --for claude")
    world.agent("rollback kit")
    assert settings.read_bytes() == before
    sent = sent_by(world, "claude")
    assert "run 2 of me" in sent and "twenty pages" in sent

    world.agent("install kit --for claude")
    publish(world, {path: skill("kit", "new")})
    offline(world, "claude plugin marketplace update shop")
    assert "updated from" in offline(world, "claude plugin update kit@shop").stdout
    world.agent("adopt --all")
    world.agent("upgrade --all")
    assert drifts(world) == {"kit": "local"}
    sent = sent_by(world, "claude")
    assert "run 3 of me" in sent and "the new way" in sent and "twenty pages" in sent


def test_copilots_own_copy_of_a_plugin_runs_in_place_of_ours_until_it_is_off(world: World) -> None:
    path = "skills/kit/SKILL.md"
    files = {f"kit/{MANIFEST}": '{"name": "kit"}', f"kit/{path}": skill("kit", "old")}
    publish(world, files | marketplace({"name": "kit"}))
    offline(world, "copilot plugin marketplace add https://github.com/acme/skills.git")
    offline(world, "copilot plugin install kit@shop")
    world.agent("install acme/skills --pick kit --for copilot", code=1)

    offline(world, "copilot plugin disable kit@shop")
    world.agent("install acme/skills --pick kit --for copilot")
    edit(Path(world.json("list")["agents"][0]["path"]) / path)
    assert drifts(world) == {"kit": "local"}
    assert "twenty pages" in sent_by(world, "copilot")

    offline(world, "copilot plugin enable kit@shop")
    assert drifts(world, code=1) == {"kit": "unknown"}
