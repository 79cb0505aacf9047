"""Makes the npm packages from a wheel: one with its program, and the launcher that every platform shares."""

import json
import shutil
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from pathlib import Path

NAME = "agent-bundles"
HERE = Path(__file__).resolve().parent
PROJECT = HERE.parent.parent
# Each Rust target with npm's names for its system and processor.
PLATFORMS = {
    "x86_64-unknown-linux-gnu": ("linux", "x64"),
    "aarch64-unknown-linux-gnu": ("linux", "arm64"),
    "aarch64-apple-darwin": ("darwin", "arm64"),
}


def pack(manifest: dict[str, object], program: bytes, out: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "package.json").write_text(json.dumps(manifest, indent=2) + "\n")
        for name in ("README.md", "LICENSE-MIT", "LICENSE-APACHE"):
            shutil.copy(PROJECT / name, folder)
        (folder / "bin").mkdir()
        (folder / "bin" / NAME).write_bytes(program)
        (folder / "bin" / NAME).chmod(0o755)
        subprocess.run(["npm", "pack", "--silent", "--pack-destination", out], cwd=folder, check=True)


def main(wheel: Path, target: str, out: Path) -> None:
    crate = tomllib.loads((PROJECT / "Cargo.toml").read_text())["package"]
    shared = {key: crate[key] for key in ("version", "description", "license", "keywords")}
    with zipfile.ZipFile(wheel) as archive:
        program = archive.read(next(name for name in archive.namelist() if name.endswith(f"/scripts/{NAME}")))

    system, processor = PLATFORMS[target]
    platform = {"name": f"{NAME}-{system}-{processor}", **shared, "os": [system], "cpu": [processor]}
    pack(platform | ({"libc": ["glibc"]} if system == "linux" else {}), program, out)

    programs = {f"{NAME}-{system}-{processor}": crate["version"] for system, processor in PLATFORMS.values()}
    launcher = {"name": NAME, **shared, "bin": {NAME: f"bin/{NAME}"}, "optionalDependencies": programs}
    pack(launcher, (HERE / "launcher.sh").read_bytes(), out)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3]))
