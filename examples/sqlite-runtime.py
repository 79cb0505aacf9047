#!/usr/bin/env python3
"""A runtime that keeps its agents in SQLite: a pattern for your own `pull` and `push`.

    runtimes:
      crm:
        pull: [python3, sqlite-runtime.py, /srv/crm.sqlite, pull, "{slug}", "{dir}"]
        push: [python3, sqlite-runtime.py, /srv/crm.sqlite, push, "{slug}", "{dir}"]

An agent is a row of `agents`, whose `config` column holds `agent.agent_config` of manifest.json, and one row of
`files` for each of its files. `changes` logs what each push said that it changed.
"""

import argparse
import hashlib
import json
import sqlite3
import sys
from contextlib import closing
from pathlib import Path
from typing import Any

MANIFEST = "manifest.json"
# The exit code that makes `agent` pull, merge and push again.
STALE = 75
SCHEMA = """
create table if not exists agents (slug text primary key, config text);
create table if not exists files (
    slug text not null, path text not null, content blob not null, executable integer not null default 0,
    primary key (slug, path)
);
create table if not exists changes (slug text not null, address text not null);
"""


def encode(value: object) -> bytes:
    return (json.dumps(value, indent=2, ensure_ascii=False) + "\n").encode()


def split_config(manifest: bytes) -> tuple[bytes, str | None]:
    """Takes the settings out of a manifest, if it has any."""
    data = json.loads(manifest)
    if "agent_config" not in data.get("agent", {}):
        return manifest, None
    config = data["agent"].pop("agent_config")
    return encode(data), json.dumps(config)


def join_config(manifest: bytes, config: str) -> bytes:
    data = json.loads(manifest)
    data["agent"]["agent_config"] = json.loads(config)
    return encode(data)


def export(database: sqlite3.Connection, slug: str) -> dict[str, tuple[bytes, bool]]:
    """The content of each of the agent's files, and whether it is executable."""
    rows = database.execute(
        "select path, cast(content as blob), executable, config from files join agents using (slug) where slug = ?",
        (slug,),
    )
    return {
        path: (join_config(content, config) if path == MANIFEST and config is not None else content, bool(executable))
        for path, content, executable, config in rows
    }


def pull(database: sqlite3.Connection, slug: str, folder: Path) -> None:
    """Writes the agent into the folder. Leaving the folder empty says that there is no such agent."""
    for path, (content, executable) in export(database, slug).items():
        file = folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
        if executable:
            file.chmod(0o755)


def store(database: sqlite3.Connection, slug: str, path: str, file: Path) -> None:
    """Stores one file, or its absence."""
    database.execute("delete from files where slug = ? and path = ?", (slug, path))
    content, config = (file.read_bytes() if file.is_file() else None), None
    if content is not None:
        if path == MANIFEST:
            content, config = split_config(content)
        executable = bool(file.stat().st_mode & 0o100)
        database.execute("insert into files values (?, ?, ?, ?)", (slug, path, content, executable))
    if path == MANIFEST:
        database.execute("update agents set config = ? where slug = ?", (config, slug))


def push(database: sqlite3.Connection, slug: str, folder: Path, message: dict[str, Any]) -> None:
    """Stores the files that change, unless one of them was edited since the pull. An empty folder removes the agent."""
    expected: dict[str, str | None] = message["expected"]
    is_removal = not any(folder.iterdir())
    with database:
        # From here to the commit, other writers wait.
        database.execute("begin immediate")
        present = {path: hashlib.sha256(content).hexdigest() for path, (content, _) in export(database, slug).items()}
        touched = expected.keys() | present.keys() if is_removal else expected.keys()
        if any(present.get(path) != expected.get(path) for path in touched):
            sys.exit(STALE)
        database.execute("insert or ignore into agents values (?, null)", (slug,))
        for path in touched:
            store(database, slug, path, folder / path)
        if is_removal:
            database.execute("delete from agents where slug = ?", (slug,))
        addresses = [(slug, change["address"]) for change in message["changes"]]
        database.executemany("insert into changes values (?, ?)", addresses)


def main() -> None:
    parser = argparse.ArgumentParser(description="Pull an agent from a SQLite database, or push one into it.")
    parser.add_argument("database", type=Path)
    parser.add_argument("verb", choices=["pull", "push"])
    parser.add_argument("slug")
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    try:
        with closing(sqlite3.connect(arguments.database)) as database:
            database.executescript(SCHEMA)
            if arguments.verb == "pull":
                pull(database, arguments.slug, arguments.folder)
            else:
                push(database, arguments.slug, arguments.folder, json.load(sys.stdin))
    except (sqlite3.Error, OSError, ValueError) as error:
        sys.exit(f"cannot {arguments.verb} `{arguments.slug}` with {arguments.database}: {error}")


if __name__ == "__main__":
    main()
