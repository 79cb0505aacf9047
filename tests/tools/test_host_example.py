"""examples/host.rs, as `cargo test` builds it."""

from conftest import BUILT, SETTINGS


def test_the_host_applies_a_clean_plan_and_holds_one_with_a_conflict(world):
    def host(*bundles):
        return world.run(BUILT / "examples/host", "home", *bundles).stdout.splitlines()

    assert host("bundles/support-desk") == ["support-desk: installed", "support-desk: none"]
    world.ship("gpt-5.4-nano", "gpt-5.5")
    assert host() == [
        "support-desk: behind",
        f"  clean-apply {SETTINGS}default_model",
        "support-desk: upgraded, now none",
    ]
    world.ship("gpt-5.5", "gpt-6")
    world.disagree()
    assert host()[0] == "support-desk: conflict"
    assert world.agent(f"get support-desk {SETTINGS}default_model") == "gpt-5.5\n"
