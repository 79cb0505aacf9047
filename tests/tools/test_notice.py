"""After `setup`, the real assistants run the hook and know our skill."""

import pytest
from conftest import World
from real_programs import offline, publish, sent_by, set_up_assistants


def skill(way: str) -> dict[str, str]:
    return {"pdf/SKILL.md": f"---\nname: pdf\ndescription: Reads PDF files.\n---\nThe {way} way.\n"}


def with_update(world: World) -> None:
    set_up_assistants(world)
    for folder in (".claude", ".copilot"):
        (world.root / "user" / folder).mkdir()
    world.agent("setup --yes")
    publish(world, skill("old"))
    world.agent("install acme/skills/pdf")
    publish(world, skill("new"))
    world.agent("status --refresh")


@pytest.mark.parametrize("assistant", ["claude", "gemini", "copilot"])
def test_the_notice_and_the_skill_reach_the_model_until_they_are_undone(world: World, assistant: str) -> None:
    with_update(world)
    sent = sent_by(world, assistant)
    assert "Updates wait for pdf" in sent
    assert "without losing their edits" in sent

    world.agent("setup --undo --yes")
    sent = sent_by(world, assistant)
    assert "Reads PDF files" in sent
    assert "Updates wait" not in sent
    assert "without losing their edits" not in sent


def test_codex_takes_the_notice_once_the_hook_is_trusted(world: World) -> None:
    with_update(world)
    offline(world, "codex exec --ephemeral --skip-git-repo-check --dangerously-bypass-hook-trust Hello.")
    assert "Updates wait for pdf" in (world.root / "sent.log").read_text()
