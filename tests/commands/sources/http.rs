//! Downloads: revalidation, every way in which a server can fail, and proxies.

use super::fixtures::{packed, tar_gz};
use super::server::{Ending, Reply, Request, Server};
use crate::support::{World, tree};

const MONDAY: &str = "Mon, 05 Jan 2026 00:00:00 GMT";
const TUESDAY: &str = "Tue, 06 Jan 2026 00:00:00 GMT";

fn installed(handler: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> (World, Server) {
    let (world, server) = (World::new(), Server::start(handler));
    world.ok(&format!("install {}", server.url("main.tar.gz")));
    server.requests();
    (world, server)
}

/// Serves a release with its model as the ETag, which a 304 does not repeat.
fn tagged(model: &'static str) -> impl Fn(&Request) -> Reply {
    move |request| match request.header("if-none-match") == Some(model) {
        true => Reply::status(304),
        false => Reply::ok(packed(model)).with("ETag", model),
    }
}

/// Serves a release from `time`, and like a real server answers 304 unless that is later than the client's copy.
fn dated(model: &'static str, time: &'static str) -> impl Fn(&Request) -> Reply {
    move |request| match request.header("if-modified-since") {
        Some(since) if since == time || since == TUESDAY => {
            Reply::status(304).with("Last-Modified", time)
        }
        _ => Reply::ok(packed(model)).with("Last-Modified", time),
    }
}

#[test]
fn an_etag_outlasts_a_304_that_does_not_repeat_it() {
    let (world, server) = installed(tagged("one"));
    world.ok("upgrade t");
    world.ok("upgrade t");
    server.answer(tagged("two"));
    world.ok("upgrade t");
    assert_eq!(
        (server.statuses(), world.model()),
        (vec![304, 304, 200], "two".into())
    );
}

#[test]
fn last_modified_serves_where_there_is_no_etag() {
    let (world, server) = installed(dated("one", MONDAY));
    world.ok("upgrade t");
    server.answer(dated("two", TUESDAY));
    world.ok("upgrade t");
    assert_eq!(
        (server.statuses(), world.model()),
        (vec![304, 200], "two".into())
    );
}

#[test]
fn an_older_file_that_is_put_back_is_noticed() {
    let (world, server) = installed(dated("two", TUESDAY));
    server.answer(dated("one", MONDAY));
    world.ok("upgrade t");
    assert_eq!(world.model(), "one");
}

#[test]
fn a_validator_is_not_used_for_another_file_behind_the_same_redirect() {
    let latest = |model: &'static str| {
        move |request: &Request| match (request.path.as_str(), request.header("if-none-match")) {
            ("/main.tar.gz", _) => Reply::status(302).with("Location", &format!("/{model}")),
            (_, Some(_)) => Reply::status(304),
            (_, None) => Reply::ok(packed(model)).with("ETag", "1"),
        }
    };
    let (world, server) = installed(latest("one"));
    world.ok("upgrade t");
    server.answer(latest("two"));
    world.ok("upgrade t");
    assert_eq!(
        (server.statuses(), world.model()),
        (vec![302, 304, 302, 200], "two".into())
    );
}

#[test]
fn with_no_validators_content_decides() {
    let (world, server) = installed(|_| Reply::ok(packed("one")));
    world.ok("upgrade t").prints("up to date");
    server.always(Reply::ok(packed("two")));
    world.ok("upgrade t");
    assert_eq!(world.model(), "two");
}

#[test]
fn a_copy_that_the_cache_has_lost_is_downloaded_and_not_revalidated() {
    let (world, server) = installed(tagged("one"));
    world.remove("home/cache/agent-bundles-v1/archives");
    world.ok("upgrade t").prints("up to date");
    assert_eq!(server.statuses(), [200]);
}

#[test]
fn a_404_is_an_error_for_its_agent_alone() {
    let (world, server) = installed(tagged("one"));
    world.declare("other", &[], &[]);
    world.ok("install bundles/other");
    world.write("bundles/other/new.md", "new");
    server.always(Reply::status(404));
    let agents = world
        .run("upgrade --all --format json")
        .exits(1)
        .says("404")
        .json()["agents"]
        .take();
    assert_eq!(
        super::fixtures::column(&agents, "drift"),
        ["none", "unknown"]
    );
    assert_eq!(world.read("home/agents/other/new.md"), "new");
}

#[test]
fn a_server_that_fails_leaves_the_agent_as_it_is_and_its_drift_unknown() {
    let (world, server) = installed(tagged("one"));
    let before = tree(&world.live("t"));
    for (reply, words) in [
        (Reply::status(500), "500"),
        (Reply::status(429), "429"),
        (Reply::status(200).ending(Ending::Dropped), "cannot reach"),
        (Reply::ok(packed("two")).ending(Ending::CutOff), "broke off"),
        (Reply::ok(&packed("two")[..60]), "corrupt"),
        (Reply::ok("<html>Sign in</html>"), "not a tar, gzip or zip"),
        (
            Reply::ok(tar_gz(&[("t/README.md", "moved")])),
            "has no manifest.json",
        ),
        (
            Reply::status(302).with("Location", "/again"),
            "redirects too often",
        ),
        (
            Reply::status(302).with("Location", "file:///t.tar.gz"),
            "unsafe address",
        ),
    ] {
        server.always(reply);
        let upgrade = world
            .run("upgrade t --format json")
            .exits(1)
            .says(words)
            .says("going on with the last good copy");
        assert_eq!(upgrade.json()["agents"][0]["drift"], "unknown");
        assert_eq!(world.agent("status t --max-age 0", 1)["drift"], "unknown");
        world.run("upgrade t --refresh").exits(1).says(words);
        assert_eq!(tree(&world.live("t")), before);
    }
    server.answer(tagged("two"));
    world.ok("upgrade t");
    assert_eq!(world.model(), "two");
}

#[test]
fn a_stalled_connection_is_given_up() {
    let (world, server) = installed(tagged("one"));
    world.configure("network: {timeout: 1s}");
    for ending in [Ending::Silent, Ending::Stalled] {
        server.always(Reply::ok(packed("two")).ending(ending));
        world
            .run("upgrade t")
            .exits(1)
            .says("timeout")
            .says("going on with the last good copy");
    }
    assert_eq!(world.model(), "one");
}

#[test]
fn a_first_install_has_nothing_to_fall_back_on() {
    let (world, server) = (World::new(), Server::of(Reply::status(503)));
    world
        .run(&format!("install {}", server.url("t.zip")))
        .exits(1)
        .says("503");
    assert!(!world.live("t").exists());
}

#[test]
fn a_proxy_is_used_for_its_own_scheme_unless_the_host_is_exempt() {
    let (world, server) = installed(tagged("one"));
    let proxy = Server::of(Reply::status(200).ending(Ending::Tunnel(server.address)));
    let (url, wanted) = (proxy.url(""), format!("CONNECT {}", server.address));
    for (variables, is_used) in [
        (&[("http_proxy", &*url)][..], true),
        (&[("ALL_PROXY", &url)], true),
        (&[("https_proxy", &url)], false),
        (
            &[("http_proxy", &url), ("NO_PROXY", "other, 127.0.0.1")],
            false,
        ),
    ] {
        world.run_with(variables, "upgrade t --refresh").exits(0);
        let asked = Vec::from_iter(
            proxy
                .requests()
                .iter()
                .map(|asked| format!("{} {}", asked.method, asked.path)),
        );
        assert_eq!(
            asked,
            Vec::from_iter(is_used.then(|| wanted.clone())),
            "{variables:?}"
        );
    }
    let socks = format!("socks5://{}", proxy.address);
    world
        .run_with(&[("all_proxy", &socks)], "upgrade t")
        .exits(1)
        .says("all_proxy does not name an HTTP");
}

#[test]
fn git_takes_the_same_proxy_as_a_download_in_either_case() {
    let world = World::new();
    let (server, proxy) = (
        Server::of(Reply::status(404)),
        Server::of(Reply::status(404)),
    );
    for name in ["http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"] {
        let variables = [(name, &*proxy.url("")), ("GIT_ALLOW_PROTOCOL", "http")];
        let install = format!("install git+{}", server.url("repo"));
        world.run_with(&variables, &install).exits(1);
        assert_eq!(
            (proxy.requests().len(), server.requests().len()),
            (1, 0),
            "{name}"
        );
    }
}

#[test]
fn a_broken_archive_fails_an_upgrade_unless_its_index_lists_the_installed_version() {
    let serving = |version: &str, archive: Vec<u8>| {
        let versions = serde_json::json!({version: {"tarball": "main.tar.gz", "subdir": "main/t"}});
        let index = serde_json::json!({"version": "1.0", "agents": {"t": {"versions": versions}}});
        move |request: &Request| match request.path.ends_with("index.json") {
            true => Reply::ok(index.to_string()),
            false => Reply::ok(archive.clone()),
        }
    };
    let whole = tar_gz(&[("main/t/manifest.yaml", "agent: t\nversion: 1.0.0\n")]);
    let broken = whole[..40].to_vec();
    let (world, server) = (World::new(), Server::start(serving("1.0.0", whole)));
    world.ok(&format!("registry add {}", server.url("index.json")));
    world.ok("install t");

    server.answer(serving("1.0.0", broken.clone()));
    world.run("upgrade t").exits(0).says("corrupt");
    world.run("status --exit-code").exits(1);

    server.answer(serving("1.1.0", broken));
    world.run("upgrade t").exits(1).says("may be missing");
    server.always(Reply::status(500));
    world.run("upgrade t").exits(1).says("may be missing");
}
