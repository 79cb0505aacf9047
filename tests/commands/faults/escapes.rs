//! A bundle cannot read or write outside itself, and brings nothing but plain files and links.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::json;
use tar::EntryType;

use super::archives::{assert_refused, capped, entry, file, git_tree, link, repository, tar, zip};
use crate::support::{Run, World, manifest, tree};

/// A world with a folder that no bundle may reach.
fn guarded() -> World {
    let world = World::new();
    world.write("outside/secret", "classified");
    world
}

#[track_caller]
fn assert_contained(world: &World, source: &str, words: &str) {
    assert_refused(world, source, words);
    assert_eq!(
        tree(&world.path("outside")),
        [("secret".to_owned(), "classified".to_owned())].into()
    );
    let files = tree(&world.path("home"));
    assert!(
        !files
            .iter()
            .any(|(path, text)| path.ends_with("planted") || text.contains("classified")),
        "{files:?}"
    );
}

#[test]
fn a_tar_entry_cannot_leave_the_bundle() {
    let world = guarded();
    let outside = world.path("outside").display().to_string();
    let hard = |to: &str| entry(EntryType::Link, "copy", to, 0o644, &[]);
    let cases = [
        (
            vec![file("../../../../../../../outside/planted", "")],
            "leads outside",
        ),
        (vec![file("a/../../planted", "")], "leads outside"),
        (
            vec![file(&format!("{outside}/planted"), "")],
            "leads outside",
        ),
        (vec![link("door", &outside)], "leads outside"),
        (vec![link("door", "..")], "leads outside"),
        (
            vec![link("a/up", ".."), link("door", "a/up/..")],
            "leads outside",
        ),
        (
            vec![link("door", &outside), file("door/planted", "")],
            "written through",
        ),
        (
            vec![link("door", "."), link("door/further", "..")],
            "written through",
        ),
        (vec![hard(&format!("{outside}/secret"))], "leads outside"),
        (
            vec![link("door", &outside), hard("door/secret")],
            "hard link",
        ),
    ];
    for (entries, words) in cases {
        world.write("t.tar", tar(&entries));
        assert_contained(&world, "./t.tar", words);
    }
}

#[test]
fn a_zip_entry_cannot_leave_the_bundle() {
    let world = guarded();
    let outside = world.path("outside").display().to_string();
    let (door, absolute) = (
        ("door", 0o120_777, outside.as_bytes()),
        format!("{outside}/planted"),
    );
    let planted = |name| (name, 0o100_644, &b""[..]);
    let cases = [
        (vec![planted("../planted")], "leads outside"),
        (vec![planted("..\\planted")], "leads outside"),
        (vec![planted(&absolute)], "leads outside"),
        (vec![door], "leads outside"),
        (vec![door, planted("door/planted")], "written through"),
    ];
    for (entries, words) in cases {
        world.write("t.zip", zip(&entries));
        assert_contained(&world, "./t.zip", words);
    }
}

#[test]
fn a_git_entry_cannot_leave_the_bundle() {
    let world = guarded();
    let climbing = repository(&world, |blob| {
        format!(
            "040000 tree {}\t..",
            git_tree(&world, &[format!("100644 blob {blob}\tplanted")])
        )
    });
    assert_contained(&world, &climbing, "leads outside");
    world.write("destination", world.path("outside").display().to_string());
    let linking = repository(&world, |_| {
        format!(
            "120000 blob {}\tdoor",
            world.git("repository", "hash-object -w ../destination")
        )
    });
    assert_contained(&world, &linking, "leads outside");
}

#[test]
fn a_link_cannot_leave_the_archive_that_holds_the_bundle() {
    let world = guarded();
    let inner = [
        file("t/manifest.json", &manifest("t", json!({}))),
        link("t/door", "../../manifest.json"),
    ];
    world.write("t.tar", tar(&inner));
    assert_contained(&world, "./t.tar#subdirectory=t", "leads outside");
    assert_contained(&world, "./t.tar#subdirectory=../..", "leads outside");
}

#[test]
fn a_link_in_a_directory_cannot_leave_the_bundle_on_install_or_upgrade() {
    let world = guarded();
    world.ship(json!({"k": 1}));
    let door = world.path("bundles/t/door");
    for destination in [world.path("outside/secret"), "../../outside".into()] {
        symlink(destination, &door).unwrap();
        assert_contained(&world, "bundles/t", "leads outside");
        fs::remove_file(&door).unwrap();
    }
    world.ok("install bundles/t");
    world.ship(json!({"k": 2}));
    symlink("../../outside/secret", &door).unwrap();
    capped(&world, "upgrade t").exits(1).says("leads outside");
    assert_eq!(world.config(), json!({"k": 1}));
}

#[test]
fn a_link_from_one_release_is_not_written_through_by_the_next() {
    let world = World::new();
    world.write(
        "t.tar",
        tar(&[link("door", "private"), link("note", "private/mine")]),
    );
    world.ok("install ./t.tar");
    world.write("home/agents/t/private/mine", "mine");
    world.write(
        "t.tar",
        tar(&[file("door/mine", "theirs"), file("note", "theirs")]),
    );
    world.ok("upgrade t");
    assert_eq!(world.read("home/agents/t/private/mine"), "mine");
    assert_eq!(world.read("home/agents/t/door/mine"), "theirs");
}

#[test]
fn a_live_folder_that_became_a_link_is_not_followed() {
    let world = guarded();
    world.ship(json!({}));
    world.write("bundles/t/folder/secret", "classified");
    world.ok("install bundles/t");
    fs::remove_dir_all(world.path("home/agents/t/folder")).unwrap();
    symlink(world.path("outside"), world.path("home/agents/t/folder")).unwrap();
    world.write("bundles/t/folder/secret", "replaced");
    world.write("bundles/t/folder/planted", "");
    let before = tree(&world.path("outside"));
    assert_ne!(capped(&world, "upgrade t").code, Some(0));
    for line in [
        "resolve t --all --take-target",
        "reset t --yes",
        "rollback t",
        "uninstall t",
        "uninstall t --purge",
    ] {
        capped(&world, line);
        assert_eq!(tree(&world.path("outside")), before, "{line}");
    }
}

#[test]
fn devices_and_fifos_are_refused_and_never_opened() {
    let world = guarded();
    for kind in [EntryType::Char, EntryType::Block, EntryType::Fifo] {
        world.write("t.tar", tar(&[entry(kind, "special", "", 0o644, &[])]));
        assert_contained(&world, "./t.tar", "device, FIFO or socket");
    }
    world.write("t.zip", zip(&[("special", 0o010_644, b"")]));
    assert_contained(&world, "./t.zip", "device, FIFO or socket");
    let mkfifo = |path: &str| drop(Run::of(world.program("mkfifo").arg(path)).exits(0));
    world.ship(json!({}));
    for name in ["bundles/t/agent-policy.yaml", "bundles/t/special"] {
        mkfifo(name);
        assert_contained(&world, "bundles/t", "device, FIFO or socket");
        fs::remove_file(world.path(name)).unwrap();
    }
    mkfifo("pipe.tar");
    assert_contained(&world, "./pipe.tar", "pipe.tar");

    world.ok("install bundles/t");
    fs::remove_file(world.path("home/agents/t/manifest.json")).unwrap();
    mkfifo("home/agents/t/manifest.json");
    world.ship(json!({"k": 1}));
    assert_ne!(capped(&world, "upgrade t").code, Some(0));
    assert!(!world.path("home/agents/t/manifest.json").is_file());
}

#[test]
fn setuid_and_setgid_bits_never_arrive() {
    let world = World::new();
    world.ship(json!({}));
    world.write("bundles/t/run", "#!/bin/sh\n");
    fs::set_permissions(
        world.path("bundles/t/run"),
        fs::Permissions::from_mode(0o6755),
    )
    .unwrap();
    world.write(
        "t.tar",
        tar(&[entry(EntryType::Regular, "run", "", 0o7777, b"tar")]),
    );
    world.write("t.zip", zip(&[("run", 0o107_777, b"zip")]));
    for (slug, source) in [("a", "bundles/t"), ("b", "./t.tar"), ("c", "./t.zip")] {
        capped(&world, &format!("install {source} --slug {slug}")).exits(0);
    }
    let files = walkdir::WalkDir::new(world.path("home"))
        .into_iter()
        .flatten()
        .filter(|file| file.file_name() == "run");
    let modes: Vec<u32> = files
        .map(|file| file.path().metadata().unwrap().permissions().mode() & 0o7100)
        .collect();
    assert_eq!(modes, [0o100; 5], "three live files and two in the cache");
}

#[test]
fn a_bundle_cannot_pass_its_files_off_as_staged_ones_or_as_a_repository() {
    let world = guarded();
    world.write(
        "t.tar",
        tar(&[
            file(".git/hooks/post-checkout", ""),
            file("folder/.GIT/config", ""),
        ]),
    );
    capped(&world, "install ./t.tar").exits(0);
    assert_eq!(tree(&world.live("t")).len(), 1);
    world.write("t.tar", tar(&[file(".agent-bundles-0", "")]));
    capped(&world, "upgrade t").exits(1).says("reserved");
}

#[test]
fn a_slug_cannot_name_a_path() {
    let world = guarded();
    for (slug, words) in [
        ("../../outside", "is a path"),
        ("..", "cannot be made a slug"),
        ("/", "cannot be made a slug"),
    ] {
        world.write("bundles/t/manifest.json", manifest(slug, json!({})));
        assert_contained(&world, "bundles/t", words);
    }
    world.ship(json!({}));
    capped(&world, "install bundles/t --slug ../../outside").exits(0);
    assert!(world.live("outside").is_dir());
    assert_eq!(tree(&world.path("outside")).len(), 1);
}

fn with_tool(id: &str, source: &str) -> String {
    format!(
        "---\nbundle:\n  name: t\ntools:\n  - module: {}\n    source: {}\n---\n",
        json!(id),
        json!(source)
    )
}

#[test]
fn a_module_id_cannot_name_a_path() {
    let world = guarded();
    world.write("bundles/t/module/code", "");
    for id in [
        "../x",
        "../../../outside/planted",
        "/x",
        "..",
        "a/b",
        ".agent-bundles-link",
        "a\0b",
    ] {
        world.write("bundles/t/bundle.md", with_tool(id, "./module"));
        assert_contained(&world, "bundles/t", "cannot be a module id");
    }
}

/// Serves `body` on a loopback port for as long as the tests run. Returns its URL.
fn serve(body: Vec<u8>) -> String {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/t.tar", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            BufReader::new(&stream)
                .lines()
                .map_while(Result::ok)
                .find(String::is_empty);
            let head = format!(
                "HTTP/1.1 200 OK\r\nContent-Length: {}\r\nConnection: close\r\n\r\n",
                body.len()
            );
            let _ = stream.write_all(&[head.as_bytes(), &body].concat());
        }
    });
    url
}

#[test]
fn a_remote_bundle_cannot_name_a_local_path() {
    let world = guarded();
    world.commit("private", &[("bundle.md", "classified")]);
    let path = world.path("private").display().to_string();
    let climbing = "../../../../../../private".to_owned();
    for source in [
        format!("file://{path}"),
        format!("git+file://{path}@main"),
        climbing,
        path,
    ] {
        let including = format!("---\nbundle:\n  name: t\nincludes:\n  - bundle: {source}\n---\n");
        for manifest in [with_tool("m", &source), including] {
            assert_contained(
                &world,
                &serve(file("bundle.md", &manifest)),
                "local path outside the bundle",
            );
        }
    }
}
