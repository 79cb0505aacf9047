"""Stands in for `wp eval-file -` and our helper, to test what lies on our side of them.

It keeps one agent in `site/`, and logs each push's changes to `pushes`. Like the helper, it writes only the files that
the changes name, and its pull leaves out and resets what Data Machine does not keep.
"""

import base64
import json
import re
import sys
from pathlib import Path
from typing import Any

SITE = Path("site")
KEPT = re.compile(r"manifest\.json$|memory/agent/|flows/")


def pull() -> dict[str, Any]:
    files = {path.relative_to(SITE).as_posix(): path.read_bytes() for path in SITE.rglob("*") if path.is_file()}
    if "manifest.json" in files:
        manifest = json.loads(files["manifest.json"])
        manifest |= {"bundle_slug": "reset", "bundle_version": "0", "included": {"handler_auth": "full"}}
        manifest["agent"]["description"] = ""
        files["manifest.json"] = json.dumps(manifest, sort_keys=True).encode()
    return {"files": {path: base64.b64encode(content).decode() for path, content in files.items()}}


def push(request: dict[str, Any]) -> dict[str, Any]:
    with open("pushes", "a") as log:
        print(json.dumps(request["changes"]), file=log)
    warnings = []
    for path in {change["file"] for change in request["changes"]}:
        if not KEPT.match(path):
            warnings.append(f"no place for {path}")
        elif path in request["files"]:
            (SITE / path).parent.mkdir(parents=True, exist_ok=True)
            (SITE / path).write_bytes(base64.b64decode(request["files"][path]))
        else:
            (SITE / path).unlink(missing_ok=True)
    return {"warnings": warnings}


def main() -> None:
    assert sys.argv[1:] == ["eval-file", "-"]
    call = sys.stdin.read().splitlines()[-1]
    request = json.loads(base64.b64decode(call.split("'")[1]))
    if Path("answer").exists():
        answer = json.loads(Path("answer").read_text())
    else:
        answer = pull() if request["verb"] == "pull" else push(request)
    print("Notice: a plugin prints this")
    print("agent-bundles-answer:" + base64.b64encode(json.dumps(answer).encode()).decode())


if __name__ == "__main__":
    main()
