"""Stands in for `wp eval-file -` and our helper, to test what lies on our side of them.

It keeps each agent in `site/SLUG/`, logs the verbs of each call to `calls`, and each push's changes to `pushes`. Like
the helper, it writes only the files that the changes name, and its pull resets what Data Machine does not keep.
"""

import base64
import hashlib
import json
import re
import runpy
import shutil
import sys
from pathlib import Path
from typing import Any

KEPT = re.compile(r"manifest\.json$|memory/agent/|flows/|prompts/")


def files_in(folder: Path) -> dict[str, bytes]:
    files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    if "manifest.json" in files:
        manifest = json.loads(files["manifest.json"])
        manifest |= {"bundle_slug": "reset", "bundle_version": "0", "included": {"handler_auth": "full"}}
        manifest["agent"]["description"] = ""
        files["manifest.json"] = json.dumps(manifest, sort_keys=True).encode()
    return files


def pull(folder: Path) -> dict[str, Any]:
    displaced = Path("displaced").read_text().split() if Path("displaced").exists() else []
    files = {path: base64.b64encode(content).decode() for path, content in files_in(folder).items()}
    return {"files": files, "is_off": folder.with_suffix(".off").exists(), "displaced": displaced}


def push(folder: Path, request: dict[str, Any]) -> dict[str, Any]:
    if Path("before_push.py").exists():
        runpy.run_path("before_push.py")
    changed = sorted({change["file"] for change in request["changes"]})
    present = {path: hashlib.sha256(content).hexdigest() for path, content in files_in(folder).items()}
    if any(present.get(path) != request["expected"].get(path) for path in changed):
        return {"is_stale": True} | pull(folder)
    with open("pushes", "a") as log:
        print(json.dumps(request["changes"]), file=log)
    folder.with_suffix(".off").unlink(missing_ok=True)
    refused = []
    for path in changed:
        if not KEPT.match(path):
            refused.append({"file": path, "path": [], "reason": "nothing on the site reads it"})
        elif path in request["files"]:
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(base64.b64decode(request["files"][path]))
        else:
            (folder / path).unlink(missing_ok=True)
    return {"refused": refused if present else [], "written": changed} | pull(folder)


def answer(request: dict[str, Any]) -> dict[str, Any]:
    folder, verb = Path("site", request["slug"]), request["verb"]
    if folder.with_suffix(".fatal").exists():
        print("PHP Fatal error:  the real cause\n" + "#0 a long trace\n" * 200, file=sys.stderr)
        sys.exit(255)
    if verb == "push":
        return push(folder, request)
    if verb == "installed":
        return pull(Path("records", request["slug"]))
    if verb == "inventory":
        return {"inventory": sorted(files_in(folder)), "is_off": folder.with_suffix(".off").exists()}
    if verb == "switch-off":
        folder.with_suffix(".off").touch()
    if verb == "purge" and folder.with_suffix(".off").exists():
        shutil.rmtree(folder)
        folder.with_suffix(".off").unlink()
    return pull(folder)


def main() -> None:
    assert sys.argv[1:] == ["eval-file", "-"]
    call = sys.stdin.read().splitlines()[-1]
    requests = json.loads(base64.b64decode(call.split("'")[1]))
    with open("calls", "a") as log:
        print(*sorted({request["verb"] for request in requests}), file=log)
    # This fails if another call is running.
    Path("running").mkdir()
    try:
        for request in requests:
            given = json.loads(Path("answer").read_text()) if Path("answer").exists() else answer(request)
            print("Notice: a plugin prints this")
            print("agent-bundles-answer:" + base64.b64encode(json.dumps(given).encode()).decode())
    finally:
        Path("running").rmdir()


if __name__ == "__main__":
    main()
