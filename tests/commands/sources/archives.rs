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

#[test]
fn the_subdirectory_holds_while_the_top_folder_changes_with_each_commit() {
    for subdirectory in ["agents/t", "o-r-aaaaaaa/agents/t"] {
        let snapshot = |commit: &str| {
            let path = format!("o-r-{commit}/agents/t/manifest.json");
            Reply::ok(tar_gz(&[(&path, &release(commit))]))
        };
        let (world, server) = (World::new(), Server::of(snapshot("aaaaaaa")));
        let address = server.url(&format!("tarball/main#subdirectory={subdirectory}"));
        world.ok(&format!("install {address}"));
        server.always(snapshot("bbbbbbb"));
        world.ok("upgrade t --refresh");
        assert_eq!(world.model(), "bbbbbbb");
    }
}

#[test]
fn zeros_after_a_gzip_stream_are_padding_and_anything_else_is_damage() {
    let world = World::new();
    world.write("t.tgz", [packed("one"), vec![0; 10_000]].concat());
    world.ok("install ./t.tgz");
    world.write("t.tgz", [packed("two"), vec![0; 10], vec![7; 100]].concat());
    world.run("upgrade t").exits(1).says("corrupt");
}

#[test]
#[cfg(target_os = "linux")]
fn every_format_of_gnu_tar_gives_the_same_files() {
    use std::os::unix::fs::FileExt;

    let world = World::new();
    world.write("t/manifest.json", release("one"));
    let holes = std::fs::File::create(world.path("t/holes.bin")).unwrap();
    holes.set_len(300_000).unwrap();
    holes.write_all_at(b"early", 70_000).unwrap();
    holes.write_all_at(b"late", 200_000).unwrap();
    std::os::unix::fs::symlink("holes.bin", world.path("t/link")).unwrap();
    std::fs::hard_link(world.path("t/link"), world.path("t/twin")).unwrap();
    for flags in [
        "--format=v7",
        "--format=ustar",
        "--format=gnu --sparse",
        "--format=pax --sparse-version=0.0",
        "--format=pax --sparse-version=0.1",
        "--format=pax --sparse-version=1.0",
    ] {
        let mut tar = world.program("tar");
        crate::support::Run::of(tar.args(flags.split(' ')).args(["-cf", "t.tar", "t"])).exits(0);
        world.ok("install ./t.tar");
        assert!(tree(&world.live("t")) == tree(&world.path("t")), "{flags}");
        world.ok("uninstall t --purge");
    }
}

#[test]
fn a_folder_in_a_zip_may_be_marked_by_its_mode_alone() {
    let world = World::new();
    let mut bytes = zip(&[("t", ""), ("t/manifest.json", &release("one"))]);
    let header = bytes
        .windows(4)
        .position(|mark| mark == b"PK\x01\x02")
        .unwrap();
    let attributes = (0o040_755u32 << 16).to_le_bytes();
    bytes[header + 38..header + 42].copy_from_slice(&attributes);
    world.write("t.zip", bytes);
    world.ok("install ./t.zip");
    assert_eq!(world.model(), "one");
}

#[test]
fn a_compression_that_is_not_read_is_named() {
    let world = World::new();
    world.write("t.tar", b"\xfd7zXZ\0");
    world
        .run("install ./t.tar")
        .exits(1)
        .says("compressed with xz");
}

#[test]
fn a_gzip_content_encoding_is_undone() {
    use std::io::Write;

    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder
        .write_all(&zip(&[("manifest.json", &release("one"))]))
        .unwrap();
    let server = Server::of(Reply::ok(encoder.finish().unwrap()).with("Content-Encoding", "gzip"));
    let world = World::new();
    world.ok(&format!("install {}", server.url("t.zip")));
    assert_eq!(world.model(), "one");
}

#[test]
fn only_a_release_asset_is_asked_for_as_bytes() {
    let server = Server::start(|request| {
        let wants_bytes = request.header("accept") == Some("application/octet-stream");
        if wants_bytes == request.path.contains("assets") {
            Reply::ok(packed("one"))
        } else {
            Reply::status(415)
        }
    });
    for path in ["repos/o/r/releases/assets/1", "repos/o/r/tarball/main"] {
        World::new().ok(&format!("install {}", server.url(path)));
    }
}

#[test]
fn a_pax_global_header_is_no_file_whatever_its_name() {
    let world = World::new();
    let mut archive = tar::Builder::new(Vec::new());
    let name = b"/tmp/GlobalHead.1";
    let mut header = tar::Header::new_ustar();
    header.as_old_mut().name[..name.len()].copy_from_slice(name);
    header.set_entry_type(tar::EntryType::XGlobalHeader);
    header.set_size(15);
    header.set_cksum();
    archive.append(&header, &b"15 comment=abc\n"[..]).unwrap();
    world.write("t/manifest.json", release("one"));
    archive.append_dir_all("t", world.path("t")).unwrap();
    world.write("t.tar", archive.into_inner().unwrap());
    world.ok("install ./t.tar");
    let files = Vec::from_iter(tree(&world.live("t")).into_keys());
    assert_eq!(files, ["manifest.json"]);
}
