//! Bundles from tar and zip archives, on disk and on the web.

use super::fixtures::{packed, release, tar_gz, zip};
use super::server::{Reply, Server};
use crate::support::{World, tree};

#[test]
fn a_bundle_is_found_at_an_archives_root_or_one_level_down() {
    let world = World::new();
    let server = Server::of_folder(world.root.clone());
    for (ending, pack) in [
        ("tar.gz", tar_gz as fn(&[(&str, &str)]) -> Vec<u8>),
        ("zip", zip),
    ] {
        for top in ["", "t-main/"] {
            let name = format!("a{}.{ending}", top.len());
            let (manifest, notes) = (
                format!("{top}manifest.json"),
                format!("{top}memory/notes.md"),
            );
            world.write(
                &name,
                pack(&[(&manifest, &release("one")), (&notes, "notes")]),
            );
            for source in [format!("./{name}"), server.url(&name)] {
                world.ok(&format!("install {source}"));
                assert_eq!(
                    Vec::from_iter(tree(&world.live("t")).into_keys()),
                    ["manifest.json", "memory/notes.md"]
                );
                world.ok("uninstall t --purge");
            }
        }
    }
}

#[test]
fn what_macos_adds_to_a_zip_does_not_hide_the_bundle() {
    let world = World::new();
    world.write(
        "t.zip",
        zip(&[
            ("t/manifest.json", &release("one")),
            ("__MACOSX/t/._manifest.json", "x"),
        ]),
    );
    world.ok("install ./t.zip");
    assert_eq!(world.model(), "one");
}

#[test]
fn a_replaced_local_archive_is_drift_and_a_corrupt_one_an_error() {
    let world = World::new();
    world.write("t.tgz", packed("one"));
    world.ok("install ./t.tgz");
    world.write("t.tgz", packed("two"));
    assert_eq!(world.drift("t"), "behind");
    world.ok("upgrade t");
    world.write("t.tgz", &packed("three")[..40]);
    world.run("upgrade t").exits(1).says("corrupt");
    assert_eq!(world.model(), "two");
}

#[test]
fn content_and_not_the_address_says_what_kind_of_archive_it_is() {
    let world = World::new();
    let server = Server::of(Reply::ok(zip(&[
        ("a/b/manifest.json", &release("one")),
        ("other", ""),
    ])));
    world.ok(&format!(
        "install zip+{}",
        server.url("download?id=7#subdirectory=a/b")
    ));
    assert_eq!(world.model(), "one");
}

#[test]
fn a_url_may_name_a_bundle_of_one_file() {
    let world = World::new();
    let server = Server::of(Reply::ok("bundle:\n  name: t\nturns: 1\n"));
    world.ok(&format!("install {}", server.url("t.yaml")));
    server.always(Reply::ok("bundle:\n  name: t\nturns: 2\n"));
    world.ok("upgrade t");
    assert_eq!(
        Vec::from_iter(tree(&world.live("t")).into_values()),
        ["bundle:\n  name: t\nturns: 2\n"]
    );
}
