"""Writes link stubs for the two Apple frameworks that check certificates, so that Linux can link for macOS.

A stub only tells the linker which framework has a symbol. The names come from the crates that declare them.
"""

import json
import re
import subprocess
import sys
from pathlib import Path

FRAMEWORKS = {"core-foundation-sys": "CoreFoundation", "security-framework-sys": "Security"}
DECLARATION = re.compile(r"pub (?:safe )?(?:fn|static(?: mut)?) (\w+)")


def stub(framework: str, symbols: set[str]) -> str:
    return (
        "--- !tapi-tbd\n"
        "tbd-version: 4\n"
        "targets: [ arm64-macos ]\n"
        f"install-name: /System/Library/Frameworks/{framework}.framework/Versions/A/{framework}\n"
        "exports:\n"
        "  - targets: [ arm64-macos ]\n"
        f"    symbols: [ {', '.join('_' + symbol for symbol in sorted(symbols))} ]\n"
        "...\n"
    )


def main(target: str, out: Path) -> None:
    question = ["cargo", "metadata", "--locked", "--format-version", "1", "--filter-platform", target]
    for crate in json.loads(subprocess.check_output(question))["packages"]:
        if framework := FRAMEWORKS.get(crate["name"]):
            sources = Path(crate["manifest_path"]).parent.glob("src/**/*.rs")
            symbols = {symbol for source in sources for symbol in DECLARATION.findall(source.read_text())}
            folder = out / f"{framework}.framework"
            folder.mkdir(parents=True, exist_ok=True)
            (folder / f"{framework}.tbd").write_text(stub(framework, symbols))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
