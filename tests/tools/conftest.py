"""A temporary directory with a copy of the example bundles, and ways to run programs in it."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

PROJECT = Path(__file__).resolve().parents[2]
BUILT = Path(os.environ.get("CARGO_TARGET_DIR", PROJECT / "target")).resolve() / "debug"
SETTINGS = "manifest.json:agent.agent_config."


class World:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.home = root / "home"
        self.bundles = root / "bundles"
        shutil.copytree(PROJECT / "bundles", self.bundles)
        (root / "user").mkdir()

    def run(self, *words, code=0, **variables) -> subprocess.CompletedProcess[str]:
        """Runs a program with nothing of the machine's environment but PATH. git may use file URLs only."""
        environment = {
            "PATH": f"{BUILT}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(self.root / "user"),
            "LC_ALL": "C.UTF-8",
            "AGENT_BUNDLES_HOME": str(self.home),
            "GIT_ALLOW_PROTOCOL": "file",
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        done = subprocess.run(
            words,
            cwd=self.root,
            env=environment | variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=600,
            check=False,
        )
        assert done.returncode == code, f"{words}\n{done.stdout}\n{done.stderr}"
        return done

    def agent(self, line: str, code: int = 0) -> str:
        return self.run(BUILT / "agent", *line.split(), code=code).stdout

    def json(self, line: str, code: int = 0):
        return json.loads(self.agent(f"{line} --format json", code))

    def ship(self, old: str, new: str) -> None:
        """Changes the manifest that support-desk ships."""
        manifest = self.bundles / "support-desk/manifest.json"
        assert old in manifest.read_text()
        manifest.write_text(manifest.read_text().replace(old, new))

    def disagree(self) -> None:
        """Changes max_turns of support-desk on both sides."""
        self.agent(f"set support-desk {SETTINGS}max_turns 30")
        self.ship('"max_turns": 12', '"max_turns": 16')


@pytest.fixture
def world(tmp_path: Path) -> World:
    return World(tmp_path)
