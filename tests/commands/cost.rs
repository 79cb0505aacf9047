//! Guards speed by counting what a run does: files read, parses, flushes and processes started.

#![cfg(debug_assertions)]

use std::fs;

use serde_json::json;

use crate::support::{Run, World, manifest};

const FILES: usize = 300;

struct Trace(Vec<String>);

impl Trace {
    fn of(w: &World, line: &str) -> Trace {
        w.write("trace", "");
        Run::of(w.command(line).env("AGENT_BUNDLES_TRACE", w.path("trace"))).exits(0);
        Trace(w.read("trace").lines().map(str::to_owned).collect())
    }

    fn count(&self, event: &str) -> usize {
        self.0
            .iter()
            .filter(|line| line.split('\t').next() == Some(event))
            .count()
    }
}

/// A stamp is trusted only once the file system's clock has moved past it.
fn let_the_clock_tick(w: &World) {
    let written = || {
        w.write("tick", "x");
        w.path("tick").metadata().unwrap().modified().unwrap()
    };
    let start = written();
    while written()
        .duration_since(start)
        .unwrap_or_default()
        .as_millis()
        < 20
    {
        std::thread::yield_now();
    }
}

/// A large agent, `big`, and a small one, `t`, with warm stamps.
fn catalogue() -> World {
    let w = World::new();
    w.write("bundles/big/manifest.json", manifest("big", json!({})));
    (0..FILES).for_each(|n| {
        w.write(
            &format!("bundles/big/d{}/f{n}.yaml", n % 5),
            format!("n: {n}\n"),
        )
    });
    w.ship(json!({"k": 1}));
    w.ok("registry add bundles");
    w.ok("install --all");
    let_the_clock_tick(&w);
    w.ok("status");
    w
}

#[test]
fn with_nothing_changed_no_file_is_read_parsed_or_flushed() {
    let w = catalogue();
    for line in ["status --exit-code", "upgrade --all"] {
        assert_eq!(Trace::of(&w, line).0, [""; 0], "{line}");
    }
    fs::remove_dir_all(w.path("home/cache")).unwrap();
    assert!(Trace::of(&w, "status").count("read") >= 2 * FILES);
}

#[test]
fn an_install_reads_each_file_twice_at_most() {
    let w = catalogue();
    fs::remove_dir_all(w.path("home")).unwrap();
    let trace = Trace::of(&w, "install bundles/big");
    let reads = trace
        .0
        .iter()
        .filter(|line| line.starts_with("read") && line.ends_with("f7.yaml"));
    assert_eq!(reads.count(), 2);
}

#[test]
fn an_own_file_is_found_through_warm_stamps_and_then_costs_no_read_or_listing() {
    let w = catalogue();
    w.write("home/agents/big/d3/own.txt", "mine\n");
    let_the_clock_tick(&w);
    assert_ne!(Trace::of(&w, "status").count("list"), 0);
    assert_eq!(Trace::of(&w, "status").0, [""; 0]);
    fs::remove_file(w.path("home/agents/big/d3/own.txt")).unwrap();
    assert_eq!(w.agent("status big", 0)["lost"], json!(["d3/own.txt"]));
}

#[test]
fn the_status_of_one_agent_reads_no_other_agents_files() {
    let w = catalogue();
    (0..FILES).for_each(|n| {
        w.write(
            &format!("home/agents/big/d{}/f{n}.yaml", n % 5),
            "edited: true\n",
        )
    });
    w.edit(json!({"k": 2}));
    let trace = Trace::of(&w, "status t");
    assert!(
        trace.count("read") > 0 && trace.0.iter().all(|line| !line.contains("big")),
        "{:?}",
        trace.0
    );
}

#[test]
fn one_changed_field_costs_one_files_work() {
    let w = catalogue();
    w.write("bundles/big/d0/f0.yaml", "n: changed\n");
    let trace = Trace::of(&w, "upgrade --all");
    assert!(
        trace
            .0
            .iter()
            .filter(|line| line.starts_with("read"))
            .all(|line| line.ends_with("f0.yaml")),
        "{:?}",
        trace.0
    );
    assert_eq!(
        ["parse", "create", "rename", "spawn", "flush-all"].map(|event| trace.count(event)),
        [2, 1, 1, 0, 0]
    );
}

#[test]
#[cfg(target_os = "linux")]
fn an_install_flushes_in_one_batch_and_parses_only_the_manifest() {
    let w = catalogue();
    let trace = Trace::of(&w, "install bundles/big --slug again");
    assert_eq!(
        [
            "create",
            "rename",
            "flush-all",
            "flush",
            "ledger-pack",
            "parse"
        ]
        .map(|event| trace.count(event)),
        [FILES + 1, 1, 1, 1, 0, 1]
    );
}

#[test]
fn an_edit_that_keeps_size_and_time_is_seen_through_warm_stamps() {
    let w = catalogue();
    for (path, drift) in [
        ("home/agents/big/d0/f0.yaml", "local"),
        ("bundles/big/d1/f1.yaml", "behind"),
    ] {
        let modified = w.path(path).metadata().unwrap().modified().unwrap();
        w.write(path, "n: 7\n");
        fs::File::open(w.path(path))
            .unwrap()
            .set_modified(modified)
            .unwrap();
        assert_eq!(w.drift("big"), drift);
    }
}

#[test]
fn a_file_that_is_added_or_removed_upstream_is_seen_through_warm_stamps() {
    let w = catalogue();
    w.write("bundles/big/d3/new.yaml", "n: 1\n");
    fs::remove_file(w.path("bundles/big/d4/f4.yaml")).unwrap();
    assert_eq!(
        w.agent("status big", 0)["files"],
        json!({"written": 1, "removed": 1})
    );
}

#[test]
fn damaged_stamps_cost_only_time() {
    let w = catalogue();
    for file in fs::read_dir(w.path("home/cache/agent-bundles-v1/stamps"))
        .unwrap()
        .flatten()
    {
        let mut bytes = fs::read(file.path()).unwrap();
        let in_a_digest = bytes.len() - 40;
        bytes[in_a_digest] ^= 1;
        fs::write(file.path(), bytes).unwrap();
    }
    assert_eq!([w.drift("big"), w.drift("t")], ["none", "none"]);
}

#[test]
fn a_local_edit_asks_no_remote() {
    let w = World::new();
    w.commit(
        "remote",
        &[("manifest.json", &manifest("t", json!({"a": 1, "b": 1})))],
    );
    w.ok(&format!("install git+file://{}/remote", w.root.display()));
    w.edit(json!({"a": 2, "b": 1}));
    w.commit(
        "remote",
        &[("manifest.json", &manifest("t", json!({"a": 3, "b": 1})))],
    );
    w.run("upgrade t").exits(3);
    // Not even a remembered answer is left to stand in for the remote.
    fs::remove_dir_all(w.path("home/cache")).unwrap();
    for line in [
        "set t manifest.json:agent.agent_config.b 2",
        "resolve t --all --keep-local",
        "reset t manifest.json",
        "pin t",
    ] {
        assert_eq!(Trace::of(&w, line).count("spawn"), 0, "{line}");
    }
    assert_ne!(Trace::of(&w, "status t").count("spawn"), 0);
}

#[test]
fn any_change_of_names_upstream_is_seen_through_warm_folder_stamps() {
    let w = catalogue();
    let changes: [(&dyn Fn(), _); 4] = [
        (
            &|| w.write("bundles/big/d1/deep/er/new.yaml", "n: 1\n"),
            [1, 0],
        ),
        (
            &|| w.write("bundles/big/d1/deep/er/other.yaml", "n: 2\n"),
            [1, 0],
        ),
        (
            &|| {
                fs::rename(
                    w.path("bundles/big/d1/deep/er"),
                    w.path("bundles/big/d1/deep/est"),
                )
                .unwrap()
            },
            [2, 2],
        ),
        (
            &|| fs::remove_dir_all(w.path("bundles/big/d1/deep")).unwrap(),
            [0, 2],
        ),
    ];
    for (change, [written, removed]) in changes {
        // Putting the folder's time back, as `rsync -a` and `tar` do, hides nothing.
        let folder = fs::File::open(w.path("bundles/big/d1")).unwrap();
        let modified = folder.metadata().unwrap().modified().unwrap();
        change();
        folder.set_modified(modified).unwrap();
        assert_eq!(
            w.agent("upgrade big", 0)["files"],
            json!({"written": written, "removed": removed})
        );
        let_the_clock_tick(&w);
        w.ok("status");
    }
}

#[test]
fn a_marketplace_is_read_as_often_for_thousands_of_entries_as_for_three() {
    let reads = [3, 3000].map(|count| {
        let w = World::new();
        let source = json!({"source": "github", "repo": "a/b"});
        let entries = (0..count).map(|n| json!({"name": format!("p{n}"), "source": source}));
        let market = json!({"name": "shop", "plugins": Vec::from_iter(entries)});
        w.write("m/.claude-plugin/marketplace.json", market.to_string());
        w.ok("registry add ./m")
            .prints(&format!("{count} in other repositories"));
        Trace::of(&w, "registry list").count("read")
    });
    assert_eq!(reads[0], reads[1]);
}

#[test]
fn adopting_many_skills_of_one_repository_starts_git_no_more_often_than_a_few() {
    let spawned = [4, 12].map(|count| {
        let w = World::new();
        let mut locked = serde_json::Map::new();
        for n in 0..count {
            let path = format!("skills/s{n}/SKILL.md");
            let text =
                |way| format!("---\nname: s{n}\ndescription: Works.\n---\nDo it the {way} way.\n");
            w.commit("repo", &[(&path, &text("old"))]);
            let tree = w.git("repo", &format!("rev-parse HEAD:skills/s{n}"));
            w.commit("repo", &[(&path, &text("new"))]);
            // Half have a recorded base, and half of each kind an edit.
            let edit = if n % 2 == 0 { "Mine.\n" } else { "" };
            w.write(&format!("user/.agents/{path}"), text("old") + edit);
            let entry = json!({
                "sourceUrl": format!("file://{}", w.path("repo").display()),
                "skillPath": path,
                "skillFolderHash": if n % 4 < 2 { tree.as_str() } else { "" },
            });
            locked.insert(format!("s{n}"), entry);
        }
        w.git("repo", "config uploadpack.allowFilter true");
        w.write(
            "user/.agents/.skill-lock.json",
            json!({"skills": locked}).to_string(),
        );
        let spawned = Trace::of(&w, "adopt --all").count("spawn");
        w.ok("upgrade --all");
        for n in 0..count {
            assert_eq!(w.drift(&format!("s{n}")), ["local", "none"][n % 2]);
        }
        spawned
    });
    assert_eq!(spawned[0], spawned[1]);
}
