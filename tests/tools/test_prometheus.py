"""`status --format prometheus`, read by Prometheus's own Python parser."""

import json
import re

import yaml
from conftest import PROJECT, World
from prometheus_client.parser import text_string_to_metric_families


def samples(world: World, name: str, code: int = 0, **labels: str):
    families = text_string_to_metric_families(world.agent("status --format prometheus", code))
    named = [sample for family in families for sample in family.samples if sample.name == f"agent_bundles_{name}"]
    return [sample for sample in named if labels.items() <= sample.labels.items()]


def by_agent(world: World, name: str, code: int = 0, **labels: str) -> dict[str, float]:
    return {sample.labels["agent"]: sample.value for sample in samples(world, name, code, **labels)}


def test_drift_and_conflicts_are_given_for_each_agent_with_their_age(world):
    world.agent("install bundles/support-desk bundles/release-notes")
    world.disagree()
    since = world.json("upgrade support-desk", code=3)["agents"][0]
    assert by_agent(world, "drift", state="conflict") == {"support-desk": 1, "release-notes": 0}
    assert by_agent(world, "drift", state="none") == {"support-desk": 0, "release-notes": 1}
    assert by_agent(world, "open_conflicts") == {"support-desk": 1, "release-notes": 0}
    assert by_agent(world, "drift_since_timestamp_seconds") == {"support-desk": since["drift_since"]}
    assert by_agent(world, "conflict_since_timestamp_seconds") == {"support-desk": since["conflicts"][0]["since"]}

    world.agent("resolve support-desk --all --keep-local")
    assert by_agent(world, "drift_since_timestamp_seconds") == {}
    assert by_agent(world, "conflict_since_timestamp_seconds") == {}


def test_an_agent_that_cannot_be_checked_is_in_the_figures(world):
    world.agent("install bundles/support-desk bundles/release-notes")
    (world.bundles / "release-notes/SKILL.md").unlink()
    assert by_agent(world, "check_success", code=1) == {"support-desk": 1, "release-notes": 0}


def test_a_version_cannot_forge_a_sample(world):
    world.agent("install bundles/support-desk")
    world.ship('"1.0.0"', json.dumps('2\\"} 1\nagent_bundles_pinned{agent="forged"} 1'))
    [info] = samples(world, "info")
    assert info.labels["target_version"] == '2\\"} 1\\nagent_bundles_pinned{agent="forged"} 1'
    assert by_agent(world, "pinned") == {"support-desk": 0}


def test_the_example_alerts_name_only_metrics_that_exist(world):
    [group] = yaml.safe_load((PROJECT / "examples/prometheus/alerts.yml").read_text())["groups"]
    used = {name for rule in group["rules"] for name in re.findall(r"agent_bundles_\w+", rule["expr"])}
    families = text_string_to_metric_families(world.agent("status --format prometheus"))
    assert used
    assert used <= {family.name for family in families}
