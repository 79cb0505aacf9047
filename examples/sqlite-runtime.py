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
import json
import sqlite3
import sys
from contextlib import closing
from pathlib import Path
from typing import Any

MANIFEST = "manifest.json"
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


def pull(database: sqlite3.Connection, slug: str, folder: Path) -> None:
    """Writes the agent into the folder. Leaving the folder empty says that there is no such agent."""
    rows = database.execute(
        "select path, cast(content as blob), executable, config from files join agents using (slug) where slug = ?",
        (slug,),
    )
    for path, content, executable, config in rows:
        if path == MANIFEST and config is not None:
            content = join_config(content, config)
        file = folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
        if executable:
            file.chmod(0o755)


def push(database: sqlite3.Connection, slug: str, folder: Path, changes: list[dict[str, Any]]) -> None:
    """Stores the whole agent in one transaction. An empty folder removes it."""
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    config = None
    with database:
        database.execute("delete from agents where slug = ?", (slug,))
        database.execute("delete from files where slug = ?", (slug,))
        for file in files:
            path = file.relative_to(folder).as_posix()
            content = file.read_bytes()
            if path == MANIFEST:
                content, config = split_config(content)
            executable = bool(file.stat().st_mode & 0o100)
            database.execute("insert into files values (?, ?, ?, ?)", (slug, path, content, executable))
        if files:
            database.execute("insert into agents values (?, ?)", (slug, config))
        database.executemany("insert into changes values (?, ?)", [(slug, change["address"]) for change in changes])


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
                push(database, arguments.slug, arguments.folder, json.load(sys.stdin)["changes"])
    except (sqlite3.Error, OSError, ValueError) as error:
        sys.exit(f"cannot {arguments.verb} `{arguments.slug}` with {arguments.database}: {error}")


if __name__ == "__main__":
    main()
