//! The hand-off to Amplifier: its settings lead to our modules and includes, and nothing else in them changes.

use serde_json::{Value, json};

use crate::support::World;

const SETTINGS: &str = "user/.amplifier/settings.yaml";
const THEIRS: &str = "# mine\nconfig:\n  theme: dark  # keep\n";

fn with_settings(settings: &str) -> World {
    let world = World::new();
    world.write(SETTINGS, settings);
    world.publish_module("tool", "one");
    world
}

fn declare(world: &World, slug: &str, repository: &str) {
    world.declare(slug, &[], &[("tool", &world.address(repository, "@main"))]);
}

fn install(world: &World, slug: &str) {
    declare(world, slug, "tool");
    world.ok(&format!("install bundles/{slug} --for amplifier"));
}

fn sources(world: &World) -> Value {
    serde_yaml::from_str::<Value>(&world.read(SETTINGS)).unwrap()["sources"].take()
}

/// The code that Amplifier would load for a module.
fn running(world: &World, module: &str) -> String {
    let sources = sources(world);
    world.read(&format!(
        "{}/code.py",
        sources["modules"][module].as_str().unwrap()
    ))
}

/// The code in what Amplifier would take for an include: that of the first key which is part of its address.
fn included(world: &World, address: &str) -> String {
    let sources = sources(world);
    let mut entries = sources["bundles"].as_object().unwrap().iter();
    let (_, value) = entries.find(|(key, _)| address.contains(*key)).unwrap();
    let folder = value.as_str().unwrap().strip_prefix("file://").unwrap();
    world.read(&format!("{folder}/code.py"))
}

#[test]
fn it_follows_upgrades_and_rollbacks_and_leaves_the_settings_as_it_found_them() {
    let world = with_settings(THEIRS);
    install(&world, "t");
    let settings = world.read(SETTINGS);
    assert!(settings.starts_with(THEIRS));
    world.publish_module("tool", "two");
    world.ok("upgrade --all");
    assert_eq!(running(&world, "tool"), "two");
    world.ok("rollback t");
    assert_eq!(
        [running(&world, "tool"), world.read(SETTINGS)],
        ["one", &settings]
    );
    world.ok("uninstall t --keep-files");
    assert_eq!(world.read(SETTINGS), THEIRS);
}

#[test]
fn a_lost_entry_is_behind_and_is_put_back_however_the_file_was_left() {
    let world = with_settings(THEIRS);
    install(&world, "t");
    for left in [
        THEIRS,
        "",
        "# only a comment",
        "{}\n",
        "sources:\n",
        "sources: {modules: {}}\n",
        "\u{feff}sources:\r\n  modules:\r\n    other: /x\r\n",
    ] {
        world.write(SETTINGS, left);
        assert_eq!(world.drift("t"), "behind", "{left:?}");
        world.ok("upgrade t");
        world.write(
            SETTINGS,
            world.read(SETTINGS).trim_start_matches('\u{feff}'),
        );
        assert_eq!([running(&world, "tool"), world.drift("t")], ["one", "none"]);
    }
    world.remove("user/.amplifier");
    world.ok("upgrade t");
    let link = world.path("home/modules/t/tool");
    assert_eq!(
        world.read(SETTINGS),
        format!("sources:\n  modules:\n    tool: {}\n", link.display())
    );
}

#[test]
fn an_entry_that_leads_elsewhere_is_reported_and_never_overwritten() {
    let world = with_settings(THEIRS);
    install(&world, "t");
    let ours = world.read(SETTINGS);
    for theirs in [
        "sources:\n  modules:\n    tool: /srv/fork\n".to_owned(),
        ours.replace(
            "config:\n",
            "config:\n  providers: [{module: tool, source: /srv/fork}]\n",
        ),
        format!("{ours}overrides:\n  tool: {{source: /srv/fork}}\n"),
    ] {
        world.write(SETTINGS, &theirs);
        world.run("upgrade t").says("leads to /srv/fork");
        assert_eq!(
            [world.drift("t"), world.read(SETTINGS)],
            ["unknown", &theirs]
        );
    }
}

#[test]
fn settings_that_do_not_parse_are_named_and_left() {
    let world = with_settings(THEIRS);
    install(&world, "t");
    world.write(SETTINGS, "sources: [\n");
    world
        .run("upgrade t")
        .exits(1)
        .says(".amplifier/settings.yaml");
    assert_eq!(
        [world.drift("t"), world.read(SETTINGS)],
        ["unknown", "sources: [\n"]
    );
}

#[test]
fn a_module_is_redirected_by_its_name_and_its_entry_goes_with_it() {
    let world = with_settings(THEIRS);
    let source = world.address("tool", "@main");
    let manifest = format!(
        "bundle: {{name: t}}\ntools: [{{id: second, module: tool-x, source: '{source}'}}]\n"
    );
    world.write("bundles/t/bundle.yaml", manifest);
    world.ok("install bundles/t --for amplifier");
    assert_eq!(running(&world, "tool-x"), "one");
    world.declare("t", &[], &[]);
    world.ok("upgrade t");
    assert_eq!(world.read(SETTINGS), THEIRS);
}

#[test]
fn agents_with_one_module_share_its_entry_until_the_last_goes() {
    let world = with_settings(THEIRS);
    install(&world, "a");
    install(&world, "b");
    world.publish_module("tool", "two");
    world.ok("upgrade b");
    assert_eq!([running(&world, "tool"), world.drift("b")], ["two", "none"]);
    world.ok("upgrade --all");
    assert_eq!([world.drift("a"), world.drift("b")], ["none", "none"]);
    world.ok("uninstall b --yes");
    assert_eq!([running(&world, "tool"), world.drift("a")], ["two", "none"]);
    world.ok("rollback a");
    assert_eq!(running(&world, "tool"), "one");
}

#[test]
fn an_agent_that_wants_another_source_does_not_take_the_entry() {
    let world = with_settings(THEIRS);
    install(&world, "a");
    world.publish_module("fork", "fork");
    declare(&world, "b", "fork");
    world
        .run("install bundles/b --for amplifier")
        .says("modules/a/tool");
    assert_eq!(
        [running(&world, "tool"), world.drift("b")],
        ["one", "unknown"]
    );
}

#[test]
fn includes_are_redirected_even_if_one_address_is_part_of_another() {
    let world = with_settings(THEIRS);
    let addresses = ["kit", "kit-extra"].map(|name| {
        let manifest = format!("bundle: {{name: {name}}}\n");
        world.commit(name, &[("bundle.yaml", &manifest), ("code.py", name)]);
        world.address(name, "")
    });
    world.declare("t", &[&addresses[0]], &[]);
    world.ok("install bundles/t --for amplifier");
    let with_path = format!("{}#subdirectory=bundle.yaml", addresses[1]);
    world.declare("t", &[&addresses[0], &with_path], &[]);
    world.commit("kit", &[("code.py", "two")]);
    world.ok("upgrade t");
    assert_eq!(included(&world, &addresses[0]), "two");
    assert_eq!(
        [included(&world, &with_path), world.drift("t")],
        ["kit-extra", "none"]
    );
    world.ok("rollback t");
    assert_eq!(included(&world, &addresses[0]), "kit");
    world.ok("uninstall t --yes");
    assert_eq!(world.read(SETTINGS), THEIRS);
    assert!(!world.path("home/modules/t").exists());
}

#[test]
fn an_installed_agent_is_attached_to_the_settings_that_the_operator_names() {
    let (world, _) = World::with_module();
    world.configure("runtimes: {amplifier: {settings: ~/app/settings.yaml}}");
    world.ok("install bundles/t --for amplifier");
    assert!(
        world
            .read("user/app/settings.yaml")
            .contains("home/modules/t/tool")
    );
    assert!(!world.path(SETTINGS).exists());
}

#[test]
fn the_settings_of_the_current_folder_outrank_the_users() {
    let world = with_settings(THEIRS);
    install(&world, "t");
    for name in ["settings.yaml", "settings.local.yaml"] {
        let file = format!(".amplifier/{name}");
        world.write(&file, "sources: {modules: {tool: /srv/fork}}\n");
        world
            .run("upgrade t")
            .says(&format!("{file} leads to /srv/fork"));
        assert_eq!(world.drift("t"), "unknown");
        world.write(&file, "sources: [\n");
        assert_eq!(world.drift("t"), "none");
    }
}

fn provider_settings(source: &str) -> String {
    format!(
        "config:\n  providers:\n  - module: tool\n    source: {source}\n    config: {{priority: 1}}  # first\n"
    )
}

#[test]
fn a_provider_that_repeats_the_source_is_taken_over_and_given_back() {
    let world = with_settings(THEIRS);
    let theirs = provider_settings(&world.address("tool", "@main"));
    let leading_to = |slug: &str| {
        let link = world.path(&format!("home/modules/{slug}/tool"));
        provider_settings(&link.display().to_string())
    };
    world.write(SETTINGS, &theirs);
    install(&world, "a");
    install(&world, "b");
    assert!(world.read(SETTINGS).starts_with(&leading_to("a")));
    world.ok("uninstall a --yes");
    assert!(world.read(SETTINGS).starts_with(&leading_to("b")));
    assert_eq!(world.drift("b"), "none");

    // Amplifier's provider set-up copies our link into whichever file it writes.
    world.write(".amplifier/settings.yaml", leading_to("b"));
    world.declare("b", &[], &[]);
    world.ok("upgrade b");
    assert_eq!(world.read(SETTINGS), theirs);
    assert_eq!(world.read(".amplifier/settings.yaml"), theirs);
}

#[test]
fn a_provider_in_a_file_of_lower_rank_is_outranked_and_left() {
    let world = with_settings(THEIRS);
    let theirs = provider_settings(&world.address("tool", "@main"));
    let local = "user/app/settings.local.yaml";
    world.write(SETTINGS, &theirs);
    world.write(local, "theme: dark\n");
    world.configure("runtimes: {amplifier: {settings: ~/app/settings.local.yaml}}");
    install(&world, "t");
    let ours: Value = serde_yaml::from_str(&world.read(local)).unwrap();
    let link = world.path("home/modules/t/tool");
    assert_eq!(
        ours["config"]["providers"],
        json!([{"module": "tool", "source": link}])
    );
    assert_eq!(world.drift("t"), "none");
    world.ok("uninstall t --yes");
    assert_eq!(
        [world.read(SETTINGS), world.read(local)],
        [&theirs, "theme: dark\n"]
    );
}

#[test]
fn an_include_by_name_is_followed_and_the_name_is_given_back() {
    let world = World::new();
    world.commit(
        "base",
        &[
            ("bundle.yaml", "bundle: {name: base}\n"),
            ("code.py", "one"),
        ],
    );
    let address = world.address("base", "@main");
    let theirs = format!("bundle:\n  added:\n    base: {address}\n");
    world.write(SETTINGS, &theirs);
    let registry = "user/.amplifier/registry.json";
    let first_clone = json!({"uri": address, "local_path": world.path("base")});
    world.write(
        registry,
        json!({"bundles": {"base": first_clone}}).to_string(),
    );
    let remembered =
        || serde_json::from_str::<Value>(&world.read(registry)).unwrap()["bundles"]["base"].take();
    world.declare("t", &["base"], &[]);
    world.ok("install bundles/t --for amplifier");

    world.commit("base", &[("code.py", "two")]);
    assert_eq!(world.agent("status t --exit-code", 3)["drift"], "behind");
    let link = world
        .read(SETTINGS)
        .split("file://")
        .nth(1)
        .unwrap()
        .lines()
        .next()
        .unwrap()
        .to_owned();
    let state = json!({"uri": format!("file://{link}"), "local_path": world.path(&link).canonicalize().unwrap()});
    world.write(registry, json!({"bundles": {"base": state}}).to_string());
    assert_eq!(world.agent("upgrade t", 0)["drift"], "none");
    let settings: Value = serde_yaml::from_str(&world.read(SETTINGS)).unwrap();
    let added = settings["bundle"]["added"]["base"].as_str().unwrap();
    let loaded = remembered()["local_path"].as_str().unwrap().to_owned();
    for folder in [added.strip_prefix("file://").unwrap(), &loaded] {
        assert_eq!(world.read(&format!("{folder}/code.py")), "two");
    }
    assert!(settings["sources"]["bundles"].get("base").is_none());
    assert_eq!(world.drift("t"), "none");

    world.ok("uninstall t --yes");
    assert_eq!(world.read(SETTINGS), theirs);
    assert_eq!(remembered(), json!({"uri": address, "local_path": null}));
}

#[test]
fn amplifiers_install_of_an_earlier_commit_is_removed_so_that_it_installs_again() {
    let world = with_settings(THEIRS);
    let project = "[project]\nname = \"my_tool\"\n";
    world.commit("tool", &[("pyproject.toml", project)]);
    install(&world, "t");
    let packages = "venv/lib/python3.11/site-packages";
    let (record, hook) = (
        format!("{packages}/my_tool-1.dist-info"),
        format!("{packages}/_my_tool.pth"),
    );
    let state = json!({"python": world.path("venv/bin/python"), "modules": {}});
    world.write(
        "user/.amplifier/cache/install-state.json",
        state.to_string(),
    );
    let install_from = |folder: &str| {
        let url = format!(
            "file://{}",
            world.path(folder).canonicalize().unwrap().display()
        );
        let direct = json!({"url": url, "dir_info": {"editable": true}});
        world.write(&format!("{record}/direct_url.json"), direct.to_string());
        world.write(
            &format!("{record}/RECORD"),
            "_my_tool.pth,,\n../../../kept.py,,\n",
        );
        world.write(&hook, folder);
    };
    let left = || [&record, &hook, "venv/kept.py"].map(|it| world.path(it).exists());
    world.write("venv/kept.py", "");
    install_from("home/modules/t/tool");
    world.ok("upgrade t");
    assert_eq!(left(), [true; 3]);

    world.commit(
        "tool",
        &[(
            "pyproject.toml",
            &format!("{project}dependencies = [\"x\"]\n"),
        )],
    );
    world.ok("upgrade t");
    assert_eq!(left(), [false, false, true]);

    world.write("user/.amplifier/cache/clone/pyproject.toml", project);
    install_from("user/.amplifier/cache/clone");
    assert_eq!(world.drift("t"), "behind");
    world.ok("upgrade t");
    assert_eq!(left(), [false, false, true]);

    // A developer's checkout stays.
    install_from("tool");
    world.publish_module("tool", "three");
    world.ok("upgrade t");
    assert_eq!(left(), [true; 3]);
}
