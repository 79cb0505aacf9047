"""The example role, run by ansible-core on homes that stand for hosts."""

import json
import re
import shutil
import sys

import pytest
from conftest import PROJECT, SETTINGS, World


@pytest.fixture
def fleet(tmp_path) -> dict[str, World]:
    hosts = {name: World(tmp_path / name) for name in ["fresh", "behind", "conflicted"]}
    for host in [hosts["behind"], hosts["conflicted"]]:
        host.agent("registry add bundles")
        host.agent("install --all")
        host.ship("gpt-5.4-nano", "gpt-5.5")
    hosts["behind"].agent(f"set support-desk {SETTINGS}max_turns 30")
    hosts["conflicted"].disagree()
    return hosts


def play(hosts: dict[str, World], *flags, code=0, **variables) -> tuple[dict[str, tuple[int, int]], str]:
    """Gives each host's count of changed and of failed tasks, and all that was printed."""
    inventory = {
        name: {
            "ansible_connection": "local",
            "ansible_python_interpreter": sys.executable,
            "agent_bundles_locations": [f"{host.bundles}/"],
            "agent_bundles_environment": {"AGENT_BUNDLES_HOME": str(host.home)},
        }
        for name, host in hosts.items()
    }
    controller = next(iter(hosts.values()))
    (controller.root / "hosts.json").write_text(json.dumps({"all": {"hosts": inventory, "vars": variables}}))
    printed = controller.run(
        *[sys.executable, "-m", "ansible", "playbook", "-i", "hosts.json", *flags],
        PROJECT / "examples/ansible/playbook.yml",
        code=code,
        ANSIBLE_PIPELINING="1",
        ANSIBLE_REMOTE_TMP=str(controller.root / "user/remote"),
    ).stdout
    recap = re.findall(r"^(\w+) +: ok=\d+ +changed=(\d+) +unreachable=0 +failed=(\d+)", printed, re.MULTILINE)
    return {name: (int(changed), int(failed)) for name, changed, failed in recap}, printed


def settings(host: World) -> tuple[str, int]:
    config = json.loads((host.home / "agents/support-desk/manifest.json").read_text())["agent"]["agent_config"]
    return config["default_model"], config["max_turns"]


def state(host: World):
    files = {path: path.read_bytes() for path in (host.home / "agents").rglob("*") if path.is_file()}
    return files, host.json("registry list"), host.json("history support-desk"), host.json("list")


def test_a_run_upgrades_every_host_and_a_second_changes_nothing(fleet):
    recap, printed = play(fleet)
    assert recap == {"fresh": (2, 0), "behind": (1, 0), "conflicted": (1, 0)}
    assert {name: settings(host) for name, host in fleet.items()} == {
        "fresh": ("gpt-5.4-nano", 12),
        "behind": ("gpt-5.5", 30),
        "conflicted": ("gpt-5.5", 30),
    }
    assert re.findall(r"\[(\w+)\] => \(item=agent resolve support-desk\)", printed) == ["conflicted"]

    recap, printed = play(fleet)
    assert recap == {"fresh": (0, 0), "behind": (0, 0), "conflicted": (0, 0)}
    assert f"{SETTINGS}max_turns" in printed


def test_check_mode_foretells_the_run_and_writes_nothing(fleet):
    before = [state(fleet["behind"]), state(fleet["conflicted"])]
    recap, printed = play(fleet, "--check")
    assert recap == {"fresh": (2, 0), "behind": (1, 0), "conflicted": (1, 0)}
    assert f"{SETTINGS}max_turns" in printed
    assert not fleet["fresh"].home.exists()
    assert [state(fleet["behind"]), state(fleet["conflicted"])] == before


def test_a_broken_bundle_fails_its_host_and_a_conflict_does_if_asked(fleet):
    (fleet["behind"].bundles / "code-reviewer/bundle.md").unlink()
    recap, printed = play(fleet, code=2, agent_bundles_fail_on_conflict=True)
    assert recap == {"fresh": (2, 0), "behind": (1, 1), "conflicted": (1, 1)}
    assert re.search(r"fatal: \[behind\].*code-reviewer", printed)
    assert re.search(r"fatal: \[conflicted\].*Conflicts wait for a person in: support-desk", printed)
    assert settings(fleet["behind"]) == settings(fleet["conflicted"]) == ("gpt-5.5", 30)


def test_a_broken_drop_in_fails_the_host_only_after_its_agents_are_upgraded(world):
    world.agent("install bundles/support-desk")
    world.ship("gpt-5.4-nano", "gpt-5.5")
    (world.home / "registry.d").mkdir()
    (world.home / "registry.d/shop.json").write_text("{")
    recap, printed = play({"host": world}, code=2)
    assert recap == {"host": (2, 1)}
    assert "shop.json" in printed
    assert settings(world) == ("gpt-5.5", 12)


def test_a_location_that_does_not_exist_fails_the_host(world):
    shutil.rmtree(world.bundles)
    recap, printed = play({"host": world}, code=2)
    assert recap == {"host": (0, 1)}
    assert "does not exist; nothing was registered" in printed
    assert play({"host": world}, "--check", code=2)[0] == {"host": (0, 1)}


def test_the_conflict_of_a_pinned_agent_fails_the_host_if_asked(fleet):
    fleet["conflicted"].agent("pin support-desk")
    _, printed = play({"host": fleet["conflicted"]}, code=2, agent_bundles_fail_on_conflict=True)
    assert "Conflicts wait for a person in: support-desk" in printed


def test_text_from_a_bundle_is_never_a_template(world):
    world.agent("registry add bundles")
    world.agent("install support-desk")
    world.agent(f"set support-desk {SETTINGS}default_model mine")
    world.ship("gpt-5.4-nano", "{{ 6 * 7 }}")
    _, printed = play({"host": world})
    assert '"target": "{{ 6 * 7 }}"' in printed


def test_a_token_reaches_the_program_from_its_file_and_is_in_no_command_line(world):
    (world.root / "tokens").write_text("SITE_TOKEN=made-up-secret\n")
    # It stands in for `agent`, notes what it was given, and then runs it.
    program = world.root / "watched"
    program.write_text(f'#!/bin/sh\necho "$SITE_TOKEN" >> {world.root}/given\nexec agent "$@"\n')
    program.chmod(0o755)
    variables = {"agent_bundles_token_file": str(world.root / "tokens"), "agent_bundles_program": str(program)}
    recap, printed = play({"host": world}, "-vvv", code=0, **variables)
    assert recap == {"host": (2, 0)}
    assert set((world.root / "given").read_text().splitlines()) == {"made-up-secret"}
    assert "EXEC" in printed
    assert "made-up-secret" not in printed


def test_held_and_rejected_agents_are_shown_and_fail_the_host_if_asked(fleet):
    hosts = {"held": fleet["behind"], "rejected": fleet["fresh"]}
    (hosts["held"].bundles / "support-desk/setup.sh").write_text("true\n")
    hosts["rejected"].agent("registry add bundles")
    hosts["rejected"].agent("install --all")
    hosts["rejected"].ship("gpt-5.4-nano", "gpt-5.5")
    hosts["rejected"].agent("upgrade support-desk")
    hosts["rejected"].agent("rollback support-desk --reject")

    recap, printed = play(hosts, agent_bundles_hold_risky=True)
    assert recap == {"held": (0, 0), "rejected": (0, 0)}
    assert re.findall(r"\[(\w+)\] => \(item=agent diff support-desk --out plan.json\)", printed) == ["held"]
    assert "setup.sh" in printed
    assert "agent upgrade support-desk --retry" in printed

    recap, printed = play(hosts, code=2, agent_bundles_hold_risky=True, agent_bundles_fail_on_gate=True)
    assert recap == {"held": (0, 1), "rejected": (0, 1)}
    assert "Held or rejected: support-desk" in printed
