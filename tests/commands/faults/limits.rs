//! Bombs and deep nesting get a quick, clear refusal, under a cap on memory and time.

use serde_json::json;
use tar::EntryType;

use super::archives::{
    ZIP_SIZE, assert_refused, capped, entry, file, git_tree, gzip, link, repository, set_zip_field,
    tar, zip,
};
use crate::support::{World, manifest};

fn with_limits(limits: &str) -> World {
    let world = World::new();
    world.write("home/config.yaml", format!("limits: {{{limits}}}\n"));
    world
}

#[test]
fn ordinary_work_on_many_agents_fits_under_the_cap() {
    let world = World::new();
    world.commit("module", &[("code", "")]);
    let source = format!("git+file://{}@main", world.path("module").display());
    let tools: String = (0..12)
        .map(|number| format!("  - module: m{number}\n    source: {source}\n"))
        .collect();
    for slug in 0..12 {
        world.write(
            &format!("bundles/{slug}/bundle.md"),
            format!("---\nbundle:\n  name: a{slug}\ntools:\n{tools}---\n"),
        );
    }
    world.write("bundles/0/large.txt", "a line\n".repeat(3_000_000));
    world.ok("registry add bundles");
    capped(&world, "install --all").exits(0);
    for folder in ["bundles/0", "home/agents/a0"] {
        world.write(
            &format!("{folder}/large.txt"),
            format!("{}\n", folder.repeat(3_000_000)),
        );
    }
    capped(&world, "upgrade --all").exits(3);
}

#[test]
fn an_archive_that_claims_too_much_is_refused_before_it_is_unpacked() {
    let world = World::new();
    let mut header = tar::Header::new_gnu();
    header.set_path("large").unwrap();
    header.set_size(9 << 30);
    header.set_cksum();
    world.write("t.tar", tar(&[header.as_bytes().to_vec()]));
    assert_refused(&world, "./t.tar", "limits.unpacked_bytes");

    let mut bytes = zip(&["a", "b", "c"].map(|name| (name, 0o100_644, &b"small"[..])));
    (1..=3).for_each(|index| set_zip_field(&mut bytes, index, ZIP_SIZE, 3 << 30));
    world.write("t.zip", bytes);
    assert_refused(&world, "./t.zip", "limits.unpacked_bytes");
}

#[test]
fn a_zip_entry_is_cut_off_at_the_size_that_it_claims() {
    let world = with_limits("unpacked_bytes: 1000000");
    let mut bytes = zip(&[("large", 0o100_644, &vec![0; 4 << 20])]);
    set_zip_field(&mut bytes, 1, ZIP_SIZE, 10);
    world.write("t.zip", bytes);
    assert_refused(&world, "./t.zip", "corrupt");
}

#[test]
fn whatever_a_tar_makes_us_unpack_counts_toward_the_limit() {
    let world = with_limits("unpacked_bytes: 5000000");
    let zeros = "\0".repeat(500_000);
    let comment = format!("500016 comment={}\n", "x".repeat(500_000));
    let bombs = [
        file("overwritten", &zeros),
        file(".git/skipped", &zeros),
        entry(EntryType::Directory, "folder/", "", 0o755, zeros.as_bytes()),
        [
            entry(EntryType::XHeader, "header", "", 0, comment.as_bytes()),
            file("empty", ""),
        ]
        .concat(),
    ];
    for bomb in bombs {
        world.write("t.tgz", [gzip(&tar(&[])), gzip(&bomb).repeat(100)].concat());
        assert_refused(&world, "./t.tgz", "limits.unpacked_bytes");
    }
    let copies =
        (0..100).map(|number| entry(EntryType::Link, &number.to_string(), "original", 0o644, &[]));
    world.write(
        "t.tar",
        tar(&[
            file("original", &zeros),
            copies.collect::<Vec<_>>().concat(),
        ]),
    );
    assert_refused(&world, "./t.tar", "limits.unpacked_bytes");
}

#[test]
fn names_cannot_be_used_to_fill_memory() {
    let world = World::new();
    world.write("t.tar", tar(&[link(&"n".repeat(900_000), "manifest.json")]));
    assert_refused(&world, "./t.tar", "name that is too long");
    world.write(
        "t.tar",
        tar(&[entry(
            EntryType::GNULongName,
            "long",
            "",
            0,
            &vec![b'n'; 2 << 20],
        )]),
    );
    assert_refused(&world, "./t.tar", "limit of 1 MiB");

    let world = with_limits("files: 5000");
    let links: Vec<_> = (0..1000)
        .map(|number| link(&number.to_string(), &"d/".repeat(2000)))
        .collect();
    world.write("t.tar", tar(&links));
    assert_refused(&world, "./t.tar", "limits.files");
}

#[test]
fn too_many_files_or_folders_are_refused_from_every_kind_of_source() {
    let world = with_limits("files: 20");
    let names: Vec<String> = (0..30).map(|number| number.to_string()).collect();
    world.ship(json!({}));
    names
        .iter()
        .for_each(|name| world.write(&format!("bundles/t/{name}"), ""));
    world.write(
        "t.tar",
        tar(&names.iter().map(|name| file(name, "")).collect::<Vec<_>>()),
    );
    world.write(
        "t.zip",
        zip(&names
            .iter()
            .map(|name| (&**name, 0o100_644, &b""[..]))
            .collect::<Vec<_>>()),
    );
    for source in ["bundles/t", "./t.tar", "./t.zip"] {
        assert_refused(&world, source, "limits.files");
    }
    world.write("t.tar", tar(&[file(&("d/".repeat(100) + "file"), "")]));
    assert_refused(&world, "./t.tar", "limits.files");
    assert_eq!(
        world.ok("cache list --format json").json()["cache"],
        json!([]),
        "it was unpacked to the end"
    );
}

#[test]
fn a_git_tree_that_repeats_itself_a_billion_times_is_refused() {
    let world = with_limits("files: 1000");
    let source = repository(&world, |blob| {
        let mut item = format!("100644 blob {blob}");
        for _ in 0..9 {
            let entries: Vec<String> = (0..10).map(|name| format!("{item}\t{name}")).collect();
            item = format!("040000 tree {}", git_tree(&world, &entries));
        }
        format!("{item}\tbomb")
    });
    assert_refused(&world, &source, "limit");
}

#[test]
fn a_huge_sparse_file_is_refused_without_being_read() {
    let world = World::new();
    world.ship(json!({}));
    std::fs::File::create(world.path("bundles/t/sparse"))
        .unwrap()
        .set_len(1 << 40)
        .unwrap();
    assert_refused(&world, "bundles/t", "limits.unpacked_bytes");
}

#[test]
fn folders_and_includes_that_nest_too_deep_are_refused() {
    let world = World::new();
    let deep = "d/".repeat(200) + "file";
    world.write("t.tar", tar(&[file(&deep, "")]));
    assert_refused(&world, "./t.tar", "nests deeper");
    world.ship(json!({}));
    world.write(&format!("bundles/t/{deep}"), "");
    assert_refused(&world, "bundles/t", "nest deeper");

    world.write(
        "chain/bundle.md",
        "---\nbundle:\n  name: t\nincludes:\n  - bundle: ./0.yaml\n---\n",
    );
    for number in 0..40 {
        world.write(
            &format!("chain/{number}.yaml"),
            format!("includes:\n  - bundle: ./{}.yaml\n", number + 1),
        );
    }
    assert_refused(&world, "./chain", "limits.include_depth");
}

fn alias_bomb() -> String {
    let level = |number: usize| {
        format!(
            "l{number}: &l{number} [{}]\n",
            vec![format!("*l{}", number - 1); 9].join(", ")
        )
    };
    "l0: &l0 [ha]\n".to_owned() + &(1..30).map(level).collect::<String>()
}

#[test]
fn an_alias_bomb_is_merged_without_being_expanded() {
    let world = World::new();
    let bundle = |theirs, mine| {
        format!(
            "---\nbundle:\n  name: t\ntheirs: {theirs}\n{}mine: {mine}\n---\n",
            alias_bomb()
        )
    };
    world.write("bundles/t/bundle.md", bundle(1, 1));
    capped(&world, "install bundles/t").exits(0);
    world.write("bundles/t/bundle.md", bundle(2, 1));
    world.write("home/agents/t/bundle.md", bundle(1, 2));
    for line in [
        "validate bundles/t",
        "inspect bundles/t",
        "diff t --format json",
        "get t bundle.md:l29",
        "upgrade t",
    ] {
        assert!(
            capped(&world, line).exits(0).stdout.len() < 20_000,
            "{line}"
        );
    }
    assert_eq!(world.read("home/agents/t/bundle.md"), bundle(2, 2));
}

#[test]
fn a_policy_file_that_is_a_bomb_is_refused() {
    let world = World::new();
    world.ship(json!({}));
    for policy in [
        alias_bomb(),
        format!("policy: {}", "[".repeat(100_000)),
        "#".repeat(2 << 20),
    ] {
        world.write("bundles/t/agent-policy.yaml", policy);
        assert_refused(&world, "bundles/t", "agent-policy.yaml");
    }
}

const DEPTH: usize = 50_000;

fn nested(open: &str, middle: &str, close: &str) -> String {
    format!("{}{middle}{}", open.repeat(DEPTH), close.repeat(DEPTH))
}

#[test]
fn a_manifest_that_nests_too_deep_is_refused() {
    let deep = nested("[", "", "]");
    let manifests = [
        (
            "manifest.json",
            manifest("t", json!("DEEP")).replace("\"DEEP\"", &deep),
        ),
        (
            "bundle.md",
            format!("---\nbundle:\n  name: t\ndeep: {deep}\n---\n"),
        ),
        (
            "bundle.yaml",
            format!("bundle:\n  name: t\ndeep:\n  {}x\n", "- ".repeat(DEPTH)),
        ),
    ];
    for (name, text) in manifests {
        let world = World::new();
        world.write(&format!("bundles/t/{name}"), text);
        assert_refused(&world, "bundles/t", "128");
    }
}

#[test]
fn any_other_file_that_nests_too_deep_is_refused_when_it_must_be_merged() {
    type Shape = fn(&str) -> String;
    let shapes: [(&str, Shape); 8] = [
        ("a.json", |value| nested("{\"k\":", value, "}")),
        ("a.yaml", |value| nested("[", value, "]")),
        ("a.yaml", |value| nested("? ", value, "")),
        ("a.toml", |value| format!("k = {}", nested("[", value, "]"))),
        ("a.toml", |value| {
            format!("{} = {value}", nested("k.", "k", ""))
        }),
        ("a.toml", |value| {
            format!("[{}]\nk = {value}", nested("k.", "k", ""))
        }),
        ("a.md", |value| nested("> ", value, "")),
        ("a.md", |value| nested("*[", value, "]*")),
    ];
    for (name, shape) in shapes {
        let (world, shipped, live) = (
            World::new(),
            format!("bundles/t/{name}"),
            format!("home/agents/t/{name}"),
        );
        world.ship(json!({}));
        world.write(&shipped, shape("1"));
        capped(&world, "install bundles/t").exits(0);
        capped(&world, "validate bundles/t");
        world.write(&live, shape("2"));
        world.write(&shipped, shape("3"));
        let run = capped(&world, "upgrade t");
        // Markdown is cut at headings only, so its nesting does not matter.
        let _ = if name == "a.md" {
            run.exits(3)
        } else {
            run.exits(1).says(name).says("nesting")
        };
        assert!(world.read(&live) == shape("2"));
    }
}

#[test]
fn a_file_of_millions_of_tiny_values_is_never_parsed() {
    let world = World::new();
    let wide = |first: u8, last: u8| format!("[{first},{}{last}]", "0,".repeat(5_000_000));
    world.write(
        "bundles/t/manifest.json",
        manifest("t", json!("WIDE")).replace("\"WIDE\"", &wide(1, 1)),
    );
    assert_refused(&world, "bundles/t", "too many values");

    std::fs::remove_file(world.path("bundles/t/manifest.json")).unwrap();
    world.write("bundles/t/bundle.yaml", "bundle: {name: t}\n");
    world.write("bundles/t/wide.json", wide(1, 1));
    capped(&world, "install bundles/t").exits(0);
    world.write("bundles/t/wide.json", wide(2, 1));
    world.write("home/agents/t/wide.json", wide(1, 2));
    for line in [
        "validate bundles/t",
        "inspect bundles/t",
        "diff t",
        "rebase t",
    ] {
        capped(&world, line).exits(0);
    }
    capped(&world, "upgrade t").exits(3).prints("too large");
    assert!(world.read("home/agents/t/wide.json") == wide(1, 2));
}

#[cfg(target_os = "linux")]
#[test]
fn a_file_within_the_limits_that_could_exhaust_a_memory_cap_is_a_conflict_that_says_so() {
    let world = World::new();
    for (side, first, last) in [("installed", 1, 1), ("live", 2, 1), ("target", 1, 2)] {
        let zeros = "0,".repeat(3_000_000);
        let text = format!("{{\"a\":{first},\"l\":[{zeros}0],\"b\":{last}}}");
        world.write(&format!("{side}.json"), text);
    }
    let line = "merge installed.json live.json target.json -o merged.json";
    capped(&world, line)
        .exits(3)
        .says("too large")
        .says("memory");
    assert!(world.read("merged.json") == world.read("live.json"));
}
