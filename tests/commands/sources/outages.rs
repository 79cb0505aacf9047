//! Refusals against outages, rate limits, retries, and how many logins a host gets at once.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use super::fixtures::packed;
use super::server::{Ending, Reply, Server};
use crate::support::{Run, World};

/// Runs a command with a stand-in for ssh that first runs `prelude`, and then serves `repo`.
fn over_ssh(world: &World, prelude: &str, line: &str) -> Run {
    let root = world.root.display();
    world.script("ssh", &format!("cd {root}\n{prelude}\nexec sh -c \"$2\""));
    let ssh = world.path("ssh").display().to_string();
    let variables = [
        ("GIT_ALLOW_PROTOCOL", "ssh"),
        ("GIT_SSH_COMMAND", &ssh),
        ("GIT_SSH_VARIANT", "simple"),
    ];
    world.run_with(&variables, line)
}

fn installed_over_ssh() -> World {
    let world = World::new();
    world.publish("one");
    over_ssh(&world, "", "install git@host.invalid:repo").exits(0);
    world
}

/// A server that gives `reply` so many times, and then the release.
fn failing_at_first(times: usize, reply: Reply) -> Server {
    let asked = AtomicUsize::new(0);
    Server::start(move |_| {
        if asked.fetch_add(1, SeqCst) < times {
            reply.clone()
        } else {
            Reply::ok(packed("one"))
        }
    })
}

#[test]
fn what_a_forge_refuses_over_ssh_is_an_error_in_its_own_words() {
    let world = installed_over_ssh();
    for said in [
        "ERROR: Repository not found.",
        "remote: \nremote: =====\nremote: The project could not be found or you don't have permission",
        "The requested repository either does not exist or you do not have access.",
        "Host key verification failed.",
    ] {
        world.write("said", said);
        let reason = said.rsplit(": ").next().unwrap();
        over_ssh(&world, "cat said >&2; exit 1", "upgrade t")
            .exits(1)
            .says(reason);
    }
    world.rename("repo", "gone");
    over_ssh(&world, "", "upgrade t")
        .exits(1)
        .says("does not appear to be a git repository");
}

#[test]
fn a_dropped_login_is_tried_three_times_and_a_host_that_is_down_once() {
    let world = installed_over_ssh();
    for (said, attempts) in [
        (
            "kex_exchange_identification: read: Connection reset by peer",
            3,
        ),
        (
            "ssh: connect to host host.invalid port 22: Connection refused",
            1,
        ),
    ] {
        world.write("attempts", "");
        let prelude = format!("echo >> attempts; echo '{said}' >&2; exit 255");
        over_ssh(&world, &prelude, "upgrade t")
            .exits(1)
            .says("last good copy");
        assert_eq!(world.read("attempts").len(), attempts, "{said}");
    }
}

#[test]
fn one_host_gets_at_most_eight_logins_at_once() {
    let world = World::new();
    world.publish_module("tool", "one");
    let names: Vec<String> = (0..14).map(|number| format!("m{number}")).collect();
    let sources: Vec<String> = names
        .iter()
        .map(|name| format!("git@host.invalid:{name}"))
        .collect();
    let tools: Vec<(&str, &str)> = names
        .iter()
        .zip(&sources)
        .map(|(id, source)| (&**id, &**source))
        .collect();
    world.declare("t", &[], &tools);
    world.write("open/.keep", "");
    let prelude = "touch open/$$; ls open | wc -l >> counts; sleep 0.2; rm open/$$\nexec git upload-pack tool";
    over_ssh(&world, prelude, "install bundles/t").exits(0);
    let counts = world.read("counts");
    let most = counts
        .split_whitespace()
        .map(|count| count.parse::<usize>().unwrap())
        .max();
    assert!(matches!(most, Some(2..=8)), "{most:?}");
}

#[test]
fn a_download_is_tried_three_times_while_its_server_stumbles() {
    for reply in [
        Reply::status(503),
        Reply::status(429).with("Retry-After", "0"),
        Reply::status(403).with("Retry-After", "Thu, 01 Jan 1970 00:00:00 GMT"),
        Reply::ok(packed("one")).ending(Ending::CutOff),
    ] {
        for (failures, code) in [(2, 0), (3, 1)] {
            let server = failing_at_first(failures, reply.clone());
            World::new()
                .run(&format!("install {}", server.url("t.tgz")))
                .exits(code);
            assert_eq!(server.requests().len(), 3);
        }
    }
}

#[test]
fn a_rate_limit_is_an_outage_that_is_not_tried_again_and_a_plain_403_is_a_refusal() {
    let (world, server) = (World::new(), Server::of(Reply::ok(packed("one"))));
    world.ok(&format!("install {}", server.url("t.tgz")));
    server.requests();
    for reply in [
        Reply::status(403).with("X-RateLimit-Remaining", "0"),
        Reply::status(403).with("Retry-After", "60"),
    ] {
        server.always(reply);
        world
            .run("upgrade t")
            .exits(1)
            .says("rate limit")
            .says("last good copy");
        assert_eq!(server.requests().len(), 1);
    }
    server.always(Reply::status(403).with("X-RateLimit-Remaining", "59"));
    world.run("upgrade t").exits(1).says("--token-env");
}

#[test]
fn no_gate_passes_on_an_old_answer_or_on_none() {
    let w = World::new();
    w.commit("remote", &[("SKILL.md", "---\nname: t\n---\nOld.\n")]);
    w.ok(&format!(
        "install git+file://{}",
        w.path("remote").display()
    ));
    w.commit("remote", &[("SKILL.md", "---\nname: t\n---\nNew.\n")]);
    w.ok("status --exit-code --max-age 1h");
    w.run("status --exit-code").exits(3);
    w.ok("upgrade t");

    std::fs::rename(w.path("remote"), w.path("away")).unwrap();
    for line in [
        "status --exit-code",
        "diff --all --exit-code",
        "upgrade --all",
        "upgrade t --dry-run",
    ] {
        w.run(line).exits(1);
    }
    w.run("upgrade t").says("--offline accepts");
    for line in ["diff t", "upgrade t --offline", "pin t", "upgrade --all"] {
        w.ok(line);
    }
}
