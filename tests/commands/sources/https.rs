//! HTTPS as a forge speaks it: certificates, and git's smart protocol.

// Elsewhere the system's trust store does not read SSL_CERT_FILE.
#![cfg(target_os = "linux")]

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use super::fixtures::packed;
use super::server::{Reply, Request, Server};
use crate::support::{Run, World};

/// Runs a command that trusts no authority but the certificate in `trusted.pem`.
fn run(world: &World, line: &str) -> Run {
    let file = world.path("trusted.pem").display().to_string();
    let variables = [
        ("SSL_CERT_FILE", &*file),
        ("GIT_SSL_CAINFO", &file),
        ("GIT_ALLOW_PROTOCOL", "https"),
    ];
    world.run_with(&variables, line)
}

fn trusted(
    world: &World,
    name: &str,
    handler: impl Fn(&Request) -> Reply + Send + Sync + 'static,
) -> Server {
    let (server, certificate) = Server::secure(name, handler);
    world.write("trusted.pem", certificate);
    server
}

/// Answers for one repository as `git http-backend` would.
fn upload_pack(repository: &Path, request: &Request) -> Reply {
    let is_greeting = request.method == "GET";
    let mut git = Command::new("git");
    git.env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap());
    git.env("GIT_PROTOCOL", request.header("git-protocol").unwrap());
    git.args(["upload-pack", "--stateless-rpc"])
        .args(is_greeting.then_some("--advertise-refs"))
        .arg(repository);
    let mut git = git
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    git.stdin.take().unwrap().write_all(&request.body).unwrap();
    let kind = if is_greeting {
        "advertisement"
    } else {
        "result"
    };
    Reply::ok(git.wait_with_output().unwrap().stdout).with(
        "Content-Type",
        &format!("application/x-git-upload-pack-{kind}"),
    )
}

#[test]
fn an_archive_is_fetched_from_a_trusted_server() {
    let world = World::new();
    let server = trusted(&world, "127.0.0.1", |_| Reply::ok(packed("one")));
    run(&world, &format!("install {}", server.url("main.tar.gz"))).exits(0);
    server.always(Reply::ok(packed("two")));
    run(&world, "upgrade t").exits(0);
    assert_eq!(world.model(), "two");
}

#[test]
fn a_certificate_for_another_name_or_from_another_authority_is_refused() {
    let world = World::new();
    let misnamed = trusted(&world, "elsewhere.invalid", |_| Reply::ok(packed("one")));
    let (unknown, _) = Server::secure("127.0.0.1", |_| Reply::ok(packed("one")));
    for server in [misnamed, unknown] {
        run(
            &world,
            &format!("install {} --token secret", server.url("main.tar.gz")),
        )
        .exits(1)
        .says("certificate");
        run(
            &world,
            &format!("install git+{} --token secret", server.url("repo")),
        )
        .exits(1)
        .says("certificate");
        assert_eq!(server.requests().len(), 0);
    }
}

#[test]
fn a_redirect_from_https_to_http_is_not_followed() {
    let (world, plain) = (World::new(), Server::of(Reply::ok(packed("one"))));
    let location = plain.url("main.tar.gz");
    let server = trusted(&world, "127.0.0.1", move |_| {
        Reply::status(302).with("Location", &location)
    });
    run(&world, &format!("install {}", server.url("main.tar.gz")))
        .exits(1)
        .says("unsafe address");
    assert_eq!(plain.requests().len(), 0);
}

#[test]
fn a_branch_is_followed_over_gits_smart_protocol() {
    let world = World::new();
    let repository = world.path("repo");
    let server = trusted(&world, "127.0.0.1", move |request| {
        upload_pack(&repository, request)
    });
    world.publish("one");
    run(&world, &format!("install git+{}@main", server.url("repo"))).exits(0);
    world.publish("two");
    run(&world, "upgrade t").exits(0);
    assert_eq!(world.model(), "two");

    let asks_for_objects =
        |request: &Request| String::from_utf8_lossy(&request.body).contains("command=fetch");
    assert!(server.requests().iter().any(asks_for_objects));
    run(&world, "upgrade t").exits(0);
    assert!(!server.requests().iter().any(asks_for_objects));
}

#[test]
fn one_failed_fetch_is_tried_again_and_does_not_become_a_fetch_of_everything() {
    let world = World::new();
    let repository = world.path("repo");
    let has_failed = AtomicBool::new(false);
    let server = trusted(&world, "127.0.0.1", move |request| {
        let is_fetch = String::from_utf8_lossy(&request.body).contains("command=fetch");
        if is_fetch && !has_failed.swap(true, SeqCst) {
            return Reply::status(503);
        }
        upload_pack(&repository, request)
    });
    world.publish("one");
    run(&world, &format!("install git+{}@main", server.url("repo"))).exits(0);
    let requests = server.requests();
    let bodies = requests
        .iter()
        .map(|request| String::from_utf8_lossy(&request.body));
    let (fetches, others): (Vec<_>, Vec<_>) =
        bodies.partition(|body| body.contains("command=fetch"));
    assert_eq!(fetches.len(), 2);
    assert!(fetches.iter().all(|body| body.contains("deepen 1")));
    let mut listings = others
        .iter()
        .filter(|body| body.contains("command=ls-refs"));
    assert!(
        listings.all(|body| body.contains("ref-prefix")),
        "{others:?}"
    );
}

#[test]
fn an_authoritys_certificate_on_a_server_gets_advice_that_works() {
    let world = World::new();
    let mut parameters = rcgen::CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
    for (is_authority, code) in [
        (rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained), 1),
        (rcgen::IsCa::ExplicitNoCa, 0),
    ] {
        parameters.is_ca = is_authority;
        let (server, certificate) = Server::signed(&parameters, |_| Reply::ok(packed("one")));
        world.write("trusted.pem", certificate);
        let install = run(&world, &format!("install {}", server.url("t.tgz"))).exits(code);
        assert_eq!(
            install.stderr.contains("CA:FALSE"),
            code == 1,
            "{install:?}"
        );
    }
}

#[test]
fn a_server_that_is_quiet_while_it_packs_is_not_taken_for_a_stalled_one() {
    let world = World::new();
    let repository = world.path("repo");
    let server = trusted(&world, "127.0.0.1", move |request| {
        if String::from_utf8_lossy(&request.body).contains("command=fetch") {
            std::thread::sleep(std::time::Duration::from_secs(9));
        }
        upload_pack(&repository, request)
    });
    world.publish("one");
    world.configure("network: {timeout: 3s}");
    run(&world, &format!("install git+{}", server.url("repo"))).exits(0);
}
