//! Secrets reach the origin that they are for, and no other server, output or file.

use std::path::PathBuf;

use base64::Engine;
use serde_json::json;

use super::fixtures::{amplifier, packed, tar_gz};
use super::server::{Reply, Request, Server};
use crate::support::{Run, World, tree};

const SECRET: &str = "hunter2-hunter2-hunter2";

fn basic(login: &str) -> String {
    format!(
        "Basic {}",
        base64::engine::general_purpose::STANDARD.encode(login)
    )
}

/// Serves the files below `root` to those who send `authorization`.
fn guarded(root: PathBuf, authorization: String) -> impl Fn(&Request) -> Reply {
    move |request| match request.header("authorization") == Some(&authorization) {
        true => Reply::file(root.clone(), request),
        false => Reply::status(401).with("WWW-Authenticate", "Basic realm=\"private\""),
    }
}

/// A world with a release as `t.tar.gz` and as `repo/.git`, and a server of it that wants `authorization`.
fn private(authorization: String) -> (World, Server) {
    let world = World::new();
    world.write("t.tar.gz", packed("one"));
    world.publish("one");
    world.git("repo", "update-server-info");
    let server = Server::start(guarded(world.root.clone(), authorization));
    (world, server)
}

/// Runs with the secret in `TOKEN`, and checks that it is not printed.
#[track_caller]
fn run(world: &World, line: &str) -> Run {
    let trace = world.path("home/trace").display().to_string();
    let run = world.run_with(
        &[
            ("TOKEN", SECRET),
            ("GIT_ALLOW_PROTOCOL", "http"),
            ("AGENT_BUNDLES_TRACE", &trace),
        ],
        line,
    );
    assert!(
        !run.stdout.contains(SECRET) && !run.stderr.contains(SECRET),
        "{run:?}"
    );
    run
}

/// The trace has the arguments of every program that was run, which other users of a machine can see.
#[track_caller]
fn assert_not_stored(world: &World) {
    let files = ["home", "user"]
        .into_iter()
        .flat_map(|folder| tree(&world.path(folder)));
    for (path, content) in files.filter(|(path, _)| !path.starts_with("registry.d")) {
        assert!(
            !path.contains(SECRET) && !content.contains(SECRET),
            "{path} has the secret"
        );
    }
}

#[track_caller]
fn assert_asked_without_secret(server: &Server) {
    let requests = server.requests();
    assert!(
        !requests.is_empty()
            && requests
                .iter()
                .all(|asked| asked.header("authorization").is_none()),
        "{requests:?}"
    );
}

#[test]
fn a_token_opens_a_private_archive_and_is_not_kept() {
    let (world, server) = private(format!("Bearer {SECRET}"));
    run(
        &world,
        &format!("install {} --token-env TOKEN", server.url("t.tar.gz")),
    )
    .exits(0);
    run(&world, "upgrade t")
        .exits(1)
        .says("401")
        .says("--token-env");
    run(&world, &format!("upgrade t --token {SECRET}")).exits(0);
    assert_not_stored(&world);
}

#[test]
fn a_token_opens_a_private_repository_and_no_credential_helper_stores_it() {
    let (world, server) = private(basic(&format!("x-access-token:{SECRET}")));
    world.write("user/.gitconfig", "[credential]\nhelper = store\n");
    let install = format!("install git+{}", server.url("repo/.git"));
    run(&world, &install).exits(1).says("needs a login");
    run(&world, &format!("{install} --token-env TOKEN")).exits(0);
    assert_eq!(world.model(), "one");
    assert_not_stored(&world);
}

#[test]
fn a_user_name_in_an_address_leaves_the_password_to_gits_own_helper() {
    let (world, server) = private(basic("me:stored"));
    world.write("user/.gitconfig", "[credential]\nhelper = store\n");
    world.write(
        "user/.git-credentials",
        format!("http://me:stored@{}\n", server.address),
    );
    run(
        &world,
        &format!("install git+http://me@{}/repo/.git", server.address),
    )
    .exits(0);
}

#[test]
fn a_token_does_not_follow_a_redirect_to_another_origin() {
    let (world, front) = private(String::new());
    let back = Server::of_folder(world.root.clone());
    let location = back.url("t.tar.gz");
    front.answer(
        move |request| match (request.header("authorization"), request.path.as_str()) {
            (None, _) => Reply::status(401),
            (_, "/latest") => Reply::status(302).with("Location", "/same-origin"),
            _ => Reply::status(302).with("Location", &location),
        },
    );
    run(
        &world,
        &format!("install {} --token-env TOKEN", front.url("latest")),
    )
    .exits(0);
    run(
        &world,
        &format!(
            "install http://me:{SECRET}@{}/latest --slug other",
            front.address
        ),
    )
    .exits(0);
    assert_asked_without_secret(&back);
}

#[test]
fn git_does_not_take_a_token_to_another_origin_either() {
    let (world, back) = private(basic(&format!("x-access-token:{SECRET}")));
    let address = back.address;
    let front = Server::start(move |asked| {
        Reply::status(302).with("Location", &format!("http://{address}{}", asked.path))
    });
    run(
        &world,
        &format!("install git+{} --token-env TOKEN", front.url("repo/.git")),
    )
    .exits(1);
    assert_asked_without_secret(&back);
}

#[test]
fn a_bundle_cannot_send_the_token_to_a_host_of_its_own() {
    let (world, server) = private(format!("Bearer {SECRET}"));
    let other = Server::of(Reply::ok(tar_gz(&[("code.py", "one")])));
    let tools = [
        ("near", &*server.url("t.tar.gz")),
        ("far", &other.url("tool.tar.gz")),
    ];
    world.write(
        "b.tar.gz",
        tar_gz(&[("bundle.yaml", &amplifier("b", &[], &tools))]),
    );
    run(
        &world,
        &format!("install {} --token-env TOKEN", server.url("b.tar.gz")),
    )
    .exits(0);
    assert_asked_without_secret(&other);
}

#[test]
fn a_marketplace_cannot_send_the_token_to_a_host_of_its_own() {
    let (world, server) = private(format!("Bearer {SECRET}"));
    let other = Server::of(Reply::ok(tar_gz(&[
        (".claude-plugin/plugin.json", r#"{"name": "kit"}"#),
        (
            "skills/pdf/SKILL.md",
            "---\nname: pdf\ndescription: Reads.\n---\n",
        ),
    ])));
    let source = json!({"source": "archive", "url": other.url("kit.tar.gz")});
    let market = json!({"name": "market", "plugins": [{"name": "kit", "source": source}]});
    world.write("marketplace.json", market.to_string());
    let add = format!("registry add {}", server.url("marketplace.json"));
    for line in [
        &*add,
        "inspect kit",
        "install kit --pick pdf --dry-run",
        "install kit",
        "upgrade kit",
    ] {
        run(&world, &format!("{line} --token-env TOKEN --refresh")).exits(0);
    }
    assert_asked_without_secret(&other);
}

#[test]
fn configured_tokens_cover_origins_that_only_a_bundle_names() {
    let (world, server) = private(format!("Bearer {SECRET}"));
    world.declare("b", &[], &[("tool", &server.url("t.tar.gz"))]);
    run(&world, "install bundles/b --token-env TOKEN")
        .exits(1)
        .says("network.tokens");
    world.configure(&format!(
        "network: {{tokens: {{'{}': TOKEN}}}}",
        server.url("")
    ));
    run(&world, "install bundles/b").exits(0);
    assert_not_stored(&world);
}

#[test]
fn a_password_in_an_address_is_used_and_is_in_no_output_or_file() {
    let (world, server) = private(basic(&format!("me:{SECRET}")));
    let sources = [("http", "t.tar.gz"), ("git+http", "repo/.git")];
    let sources =
        sources.map(|(scheme, path)| format!("{scheme}://me:{SECRET}@{}/{path}", server.address));
    for (slug, source) in ["a", "b"].iter().zip(&sources) {
        run(
            &world,
            &format!("install {source} --slug {slug} --format json"),
        )
        .exits(0);
    }
    for line in [
        "list --format json",
        "status",
        "cache list",
        "history a",
        "doctor",
    ] {
        run(&world, line).exits(0);
    }
    server.always(Reply::status(404));
    let unparsable = format!("http://me:a/{SECRET}@{}/t.tar.gz", server.address);
    for source in sources.iter().chain([&unparsable]) {
        run(&world, &format!("install {source} --format json")).exits(1);
        run(&world, &format!("upgrade {source}")).exits(1);
    }
    assert_not_stored(&world);
}

#[test]
fn two_addresses_on_one_host_each_keep_their_own_login() {
    let world = World::new();
    let server = Server::start(|request| match request.header("authorization") {
        Some(sent) if sent == basic(&format!("me:{}", &request.path[1..])) => {
            Reply::ok(tar_gz(&[("code.py", "")]))
        }
        _ => Reply::status(401),
    });
    let [a, b] = ["a", "b"].map(|name| format!("http://me:{name}@{}/{name}", server.address));
    world.declare("t", &[], &[("a", &a), ("b", &b)]);
    world.ok("install bundles/t").prints("2 modules");
}

#[test]
fn the_login_of_an_index_in_a_drop_in_file_works_and_stays_there() {
    let (world, server) = private(basic(&format!("me:{SECRET}")));
    world.write(
        "index.json",
        json!({"agents": {"t": {"versions": {"1": {"tarball": "t.tar.gz"}}}}}).to_string(),
    );
    world.write(
        "home/registry.d/site.yaml",
        format!("site: http://me:{SECRET}@{}/index.json", server.address),
    );
    for line in ["install t", "upgrade t --refresh", "registry list"] {
        run(&world, line).exits(0);
    }
    assert_not_stored(&world);
}

#[test]
fn the_signature_of_a_signed_address_is_not_printed() {
    let (world, server) = (World::new(), Server::of(Reply::ok(packed("one"))));
    let query =
        format!("X-Amz-Signature={SECRET}&design=plain&sig={SECRET}&token={SECRET}#subdirectory=t");
    run(
        &world,
        &format!("install {}?{query}", server.url("t.tar.gz")),
    )
    .exits(0);
    run(&world, "list --format json")
        .prints("&design=plain&")
        .prints("#subdirectory=t");
    run(&world, "cache list").exits(0);
    server.always(Reply::status(500));
    run(&world, "diff t --format markdown").prints("500");
}

#[test]
fn a_usage_error_does_not_repeat_a_password() {
    for format in ["table", "json"] {
        let line = format!("get a b http://me:{SECRET}@127.0.0.1/x --format {format}");
        run(&World::new(), &line)
            .exits(2)
            .says("unexpected argument");
    }
}

#[test]
fn registering_an_index_says_that_its_login_is_not_kept() {
    let (world, server) = private(basic(&format!("me:{SECRET}")));
    world.write("index.json", r#"{"agents": {}}"#);
    run(
        &world,
        &format!(
            "registry add http://me:{SECRET}@{}/index.json",
            server.address
        ),
    )
    .exits(0)
    .says("registry.d");
    assert_not_stored(&world);
}

#[test]
fn the_user_in_an_address_picks_among_stored_accounts_in_later_runs_too() {
    let (world, server) = private(basic("work:w"));
    let stored = format!("http://home:h@{0}\nhttp://work:w@{0}\n", server.address);
    world.write("user/.gitconfig", "[credential]\nhelper = store\n");
    let install = format!("install git+http://work@{}/repo/.git", server.address);
    for line in [&*install, "upgrade t --refresh"] {
        world.write("user/.git-credentials", &stored);
        run(&world, line).exits(0);
        assert!(world.read("user/.git-credentials").contains("home:h"));
    }
}

#[test]
fn a_token_is_sent_under_the_user_in_the_address() {
    let (world, server) = private(basic(&format!("x-token-auth:{SECRET}")));
    for (slug, scheme, path) in [("a", "http", "t.tar.gz"), ("b", "git+http", "repo/.git")] {
        let address = format!("{scheme}://x-token-auth@{}/{path}", server.address);
        run(
            &world,
            &format!("install {address} --slug {slug} --token-env TOKEN"),
        )
        .exits(0);
    }
    assert_not_stored(&world);
}

#[test]
fn git_gets_a_login_from_the_askpass_program_of_a_ci_system() {
    let (world, server) = private(basic("ci:granted"));
    world.script("ask", "case $1 in User*) echo ci;; *) echo granted;; esac");
    let ask = world.path("ask").display().to_string();
    let variables = [("GIT_ASKPASS", &*ask), ("GIT_ALLOW_PROTOCOL", "http")];
    let install = format!("install git+{}", server.url("repo/.git"));
    world.run_with(&variables, &install).exits(0);
}

#[test]
fn git_gets_no_variable_that_holds_a_token() {
    let world = World::new();
    world.configure("network: {tokens: {'https://example.invalid': LISTED}}\n");
    world.script(
        "ssh",
        &format!("env >{}; exit 1", world.path("seen").display()),
    );
    let ssh = world.path("ssh").display().to_string();
    let variables = [
        ("GIT_ALLOW_PROTOCOL", "ssh"),
        ("GIT_SSH_COMMAND", &ssh),
        ("LISTED", "made-up-one"),
        ("TYPED", "made-up-two"),
        ("COPY", "made-up-two"),
    ];
    let line = "install git+ssh://127.0.0.1/repo --token-env TYPED";
    world.run_with(&variables, line).exits(1);
    let seen = world.read("seen");
    assert!(
        seen.contains("HOME=") && !seen.contains("made-up"),
        "{seen}"
    );
}
