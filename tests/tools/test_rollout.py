"""A project rolled out by ref, with ansible-core, to homes that stand for hosts."""

import json
import re
import sys
from pathlib import Path

import pytest
from conftest import PROJECT, SETTINGS, World

HOSTS = ["first", "plain", "edited"]


class Fleet:
    """A team's project with the tags v1 and v2, and three hosts, of which `first` is the canary."""

    def __init__(self, root: Path) -> None:
        self.team = World(root / "team")
        self.hosts = {name: World(root / name) for name in HOSTS}
        self.team.run("git", "init", "-q", "-b", "main")
        self.team.agent("init")
        self.team.agent("install ./bundles/support-desk")
        self.tag("v1")
        self.team.ship("gpt-5.4-nano", "gpt-5.5")
        self.team.agent("upgrade --all")
        self.tag("v2")

    def tag(self, name: str) -> None:
        self.team.run("git", "add", "agents", "bundles", "agent-bundles.lock")
        self.team.run("git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid", "commit", "-m", name)
        self.team.run("git", "tag", name)

    def roll_out(self, ref: str, *flags: str, code: int = 0) -> list[str]:
        """Gives the hosts that changed."""
        hosts = {
            name: {
                "ansible_connection": "local",
                "ansible_python_interpreter": sys.executable,
                "agent_bundles_environment": {"AGENT_BUNDLES_HOME": str(host.home)},
            }
            for name, host in self.hosts.items()
        }
        everyone = {
            "hosts": hosts,
            "children": {"canary": {"hosts": {"first": None}}},
            "vars": {"agent_bundles_project": f"git+file://{self.team.root}"},
        }
        controller = self.hosts["first"]
        (controller.root / "hosts.json").write_text(json.dumps({"all": everyone}))
        printed = controller.run(
            *[sys.executable, "-m", "ansible", "playbook", "-i", "hosts.json", *flags],
            *["-e", f"agent_bundles_ref={ref}", PROJECT / "examples/ansible/rollout.yml"],
            code=code,
            ANSIBLE_PIPELINING="1",
            ANSIBLE_REMOTE_TMP=str(controller.root / "user/remote"),
        ).stdout
        return sorted(re.findall(r"^(\w+) +: ok=\d+ +changed=[1-9]", printed, re.MULTILINE))

    def settings(self, key: str) -> list[object]:
        return [self.hosts[name].json(f"get support-desk {SETTINGS}{key}")["value"] for name in HOSTS]


@pytest.fixture
def fleet(tmp_path: Path) -> Fleet:
    return Fleet(tmp_path)


def test_the_canary_moves_first_then_the_rest_and_a_hosts_own_edit_stays(fleet: Fleet) -> None:
    assert fleet.roll_out("v1") == sorted(HOSTS)
    fleet.hosts["edited"].agent(f"set support-desk {SETTINGS}max_turns 30")

    assert fleet.roll_out("v2", "--limit", "canary") == ["first"]
    assert fleet.settings("default_model") == ["gpt-5.5", "gpt-5.4-nano", "gpt-5.4-nano"]

    assert fleet.roll_out("v2") == ["edited", "plain"]
    assert fleet.settings("default_model") == ["gpt-5.5"] * 3
    assert fleet.settings("max_turns") == [12, 12, 30]


def test_a_canary_that_falls_ill_stops_the_roll_out_each_time(fleet: Fleet) -> None:
    for host in fleet.hosts.values():
        host.agent(f"registry add git+file://{fleet.team.root}@v1")
        host.agent("install --all")
    health = {"command": ["grep", "-q", "gpt-5.4-nano", "{path}/manifest.json"], "timeout": 1}
    (fleet.hosts["first"].home / "config.yaml").write_text(json.dumps({"health": health}))
    for _ in range(2):
        fleet.roll_out("v2", code=2)
        assert fleet.settings("default_model") == ["gpt-5.4-nano"] * 3
