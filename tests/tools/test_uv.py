"""Modules in a real virtual environment, installed by real uv with no network."""

import json
import sys
from pathlib import Path

import pytest
from conftest import World

UV = Path(sys.executable).with_name("uv")


class Host:
    """A world with one environment, which `modules.activate` installs into."""

    def __init__(self, world: World) -> None:
        self.world = world
        self.environment = world.root / "venv"
        options = ["--offline", "--no-config", "--no-python-downloads"]
        world.run(UV, "venv", *options, "--python", sys.executable, self.environment)
        options += ["--python", "{environment}"]
        modules = {
            "environment": str(self.environment),
            "activate": [str(UV), "pip", "install", *options, "-e", "{path}"],
            "deactivate": [str(UV), "pip", "uninstall", *options, "{distribution}"],
        }
        world.home.mkdir()
        (world.home / "config.yaml").write_text(json.dumps({"modules": modules}))

    def publish(self, repository: str, says: str) -> None:
        """Commits a release of the distribution `acme-tool`. uv has its build backend, so nothing is fetched."""
        folder = self.world.root / repository
        (folder / "src/acme_tool").mkdir(parents=True, exist_ok=True)
        (folder / "src/acme_tool/__init__.py").write_text(f"SAYS = {says!r}\n")
        (folder / "pyproject.toml").write_text(
            '[project]\nname = "acme-tool"\nversion = "1.0"\n'
            '[build-system]\nrequires = ["uv_build"]\nbuild-backend = "uv_build"\n'
        )
        git = ["git", "-C", folder, "-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        self.world.run(*git, "init", "-b", "main")
        self.world.run(*git, "add", "-A")
        self.world.run(*git, "commit", "-m", says)

    def declare(self, slug: str, repository: str) -> None:
        tool = {"module": "tool", "source": f"git+file://{self.world.root / repository}@main"}
        (self.world.bundles / slug).mkdir(exist_ok=True)
        (self.world.bundles / slug / "bundle.yaml").write_text(json.dumps({"bundle": {"name": slug}, "tools": [tool]}))

    def imported(self, code: int = 0) -> str:
        program = "import acme_tool; print(acme_tool.SAYS)"
        return self.world.run(self.environment / "bin/python", "-B", "-c", program, code=code).stdout.strip()

    def drift(self, slug: str) -> str:
        return self.world.json(f"status {slug}")["agents"][0]["drift"]


@pytest.fixture
def host(world: World) -> Host:
    host = Host(world)
    host.publish("tool", "upstream")
    host.publish("fork", "fork")
    host.declare("t", "tool")
    world.agent("install bundles/t")
    assert host.imported() == "upstream"
    return host


def test_a_repointed_module_is_the_one_imported_until_a_rollback(host: Host) -> None:
    host.declare("t", "fork")
    host.world.agent("upgrade --all")
    assert (host.imported(), host.drift("t")) == ("fork", "none")
    host.world.agent("rollback t")
    assert host.imported() == "upstream"


def test_a_deleted_cache_is_fetched_and_installed_again(host: Host) -> None:
    host.world.run("rm", "-r", host.world.home / "cache")
    host.imported(code=1)
    assert host.drift("t") == "behind"
    host.world.agent("upgrade --all")
    assert (host.imported(), host.drift("t")) == ("upstream", "none")


def test_an_install_by_hand_from_elsewhere_is_drift(host: Host) -> None:
    host.world.run(UV, "pip", "install", "--offline", "--python", host.environment, "-e", "fork")
    assert (host.imported(), host.drift("t")) == ("fork", "behind")
    host.world.agent("upgrade --all")
    assert host.imported() == "upstream"


def test_the_agent_that_stays_keeps_its_module_and_the_last_removes_it(host: Host) -> None:
    host.declare("other", "fork")
    host.world.agent("install bundles/other")
    assert (host.imported(), host.drift("t")) == ("fork", "behind")
    host.world.agent("uninstall other --yes")
    host.world.agent("cache prune --older-than 0")
    assert (host.imported(), host.drift("t")) == ("upstream", "none")
    host.world.agent("uninstall t --yes")
    host.imported(code=1)
