"""The generated schemas, held against real output and against what the program accepts."""

import json
import re

import pytest
import yaml
from conftest import PROJECT, SETTINGS, World
from jsonschema import Draft202012Validator

EVERY_COMMAND_BEFORE_A_RELEASE = [
    "paths",
    "registry add bundles",
    "registry list",
    "inspect code-reviewer",
    "validate bundles/support-desk bundles/code-reviewer",
    "install --all --dry-run",
    "install --all",
    "list",
    "modules",
    "cache list",
    "cache verify",
    "cache prune",
    f"set support-desk {SETTINGS}max_turns 30",
    f"get support-desk {SETTINGS}escalation",
    "completions bash",
    "man pages",
    "schema config",
]
EVERY_COMMAND_AFTER_IT = [
    ("status", 0),
    ("diff --all --out plan.json", 0),
    ("diff support-desk manifest.json --stat", 0),
    ("rebase support-desk", 0),
    ("apply plan.json", 3),
    ("upgrade --all", 3),
    ("log release-notes", 0),
    ("conflicts", 0),
    ("resolve support-desk --all --keep-local", 0),
    (f"reset support-desk {SETTINGS}max_turns", 0),
    ("rollback support-desk", 0),
    ("restore support-desk", 0),
    ("history support-desk", 0),
    ("pin support-desk", 0),
    ("unpin support-desk", 0),
    ("merge bundles/support-desk home/agents/support-desk bundles/support-desk", 0),
    ("uninstall release-notes --keep-files", 0),
    ("adopt bundles/release-notes --no-base", 0),
    ("registry remove bundles", 0),
    ("doctor", 0),
    ("install ./nowhere", 1),
    ("status nobody", 1),
    ("status --no-such-flag", 2),
    ("setup --yes", 0),
    ("init", 0),
    ("sync", 0),
    ("sync --check", 0),
]


def validator(world: World, name: str) -> Draft202012Validator:
    schema = json.loads(world.agent(f"schema {name}"))
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


def commands(world: World, parent: str = "") -> set[str]:
    listing = re.split(r"^(?:Arguments|Options):$", world.agent(f"{parent} --help"), flags=re.MULTILINE)[0]
    names = set(re.findall(r"^  (\w+)", listing, re.MULTILINE)) - {"help"}
    if not names:
        return {parent.strip()}
    return {command for name in names for command in commands(world, f"{parent} {name}")}


def test_the_frozen_lock_fits_its_schema_and_a_key_of_another_format_does_not(world):
    schema = validator(world, "lock")
    lock = yaml.safe_load((PROJECT / "fixtures/locks/v2.lock").read_text())
    schema.validate(lock)
    assert not schema.is_valid(lock | {"version": 3})
    lock["agents"]["pdf"]["reload"] = ["true"]
    assert not schema.is_valid(lock)


def commit_module(world: World) -> None:
    world.run("git", "init", "-q", "-b", "main", "module")
    with (world.root / "module/tool.txt").open("a") as file:
        file.write("more\n")
    world.run("git", "-C", "module", "add", "-A")
    world.run("git", "-C", "module", "-c", "user.name=Test", "-c", "user.email=test@example.invalid", "commit", "-m.")


def test_the_output_of_every_command_fits_the_schema(world):
    output = validator(world, "output")
    commit_module(world)
    module = {"module": "tool", "source": f"git+file://{world.root}/module@main"}
    world.ship('"included"', f'"modules": [{json.dumps(module)}], "included"')
    for line in EVERY_COMMAND_BEFORE_A_RELEASE:
        output.validate(world.json(line))
    commit_module(world)
    world.ship('"max_turns": 12', '"max_turns": 16')
    world.ship("gpt-5.4-nano", "gpt-5.5")
    for line, code in EVERY_COMMAND_AFTER_IT:
        output.validate(world.json(line, code))

    lines = EVERY_COMMAND_BEFORE_A_RELEASE + [line for line, _ in EVERY_COMMAND_AFTER_IT]
    assert [name for name in commands(world) if not any(f"{line} ".startswith(f"{name} ") for line in lines)] == []


@pytest.mark.parametrize(("key", "value"), [("drift", "fine"), ("changed", "no"), ("counts", {})])
def test_the_output_schema_refuses_a_wrong_report(world, key, value):
    output = world.json("install bundles/support-desk")
    output["agents"][0][key] = value
    assert not validator(world, "output").is_valid(output)


@pytest.mark.parametrize(
    ("text", "is_valid"),
    [
        ("{}", True),
        ("policy: {a.json: take-target, 'b.json:list': [atomic, secret], c.json: {key: id}}", True),
        ("reload: {command: [touch, '{path}/reload'], timeout: 1m 30s}", True),
        ("agents: {desk: {reload: {command: [], timeout: 5}, sources: {modules: {tool: ./tool}}}}", True),
        ("{limits: {nesting: 500}, history: {keep: 3}, cache: {grace: 30d}}", True),
        ("{history: {keep: '3'}, network: null, policy: null, agents: {desk: null}}", True),
        ("history: {keep: many}", False),
        ("relaod: {command: [a]}", False),
        ("reload: {command: systemctl reload agent}", False),
        ("reload: {timeout: 5}", False),
        ("reload: {command: [a], timeout: soon}", False),
        ("agents: {desk: {history: {keep: 3}}}", False),
        ("policy: {a.json: keep}", False),
        ("history: {keep: -1}", False),
        ("limits: {nesting: 501}", False),
    ],
)
def test_the_config_schema_agrees_with_the_program(world, text, is_valid):
    world.home.mkdir()
    (world.home / "config.yaml").write_text(text)
    world.agent("list", code=0 if is_valid else 1)
    assert validator(world, "config").is_valid(yaml.safe_load(text)) == is_valid


@pytest.mark.parametrize(
    ("text", "is_valid"),
    [
        ((PROJECT / "bundles/code-reviewer/agent-policy.yaml").read_text(), True),
        ("policy: {notes: seed, 'a.json:list': [{key: id}, secret], b.json: 'key: id'}", True),
        ("policy: {a.json: take-target}", False),
        ("policy: {a.json: [secret, take-target]}", False),
        ("policy: {a.json: keep}", False),
        ("reload: {command: [a]}", False),
    ],
)
def test_the_policy_schema_agrees_with_the_program(world, text, is_valid):
    (world.bundles / "release-notes/agent-policy.yaml").write_text(text)
    world.agent("validate bundles/release-notes", code=0 if is_valid else 1)
    assert validator(world, "policy").is_valid(yaml.safe_load(text)) == is_valid
