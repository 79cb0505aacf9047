//! The rule for whole files: renames, links, permissions, and things in the way.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::json;

use crate::support::{World, addresses, tree};

fn installed(files: &[(&str, &str)]) -> World {
    let w = World::new();
    w.ship(json!({}));
    files
        .iter()
        .for_each(|(path, text)| w.write(&format!("bundles/t/{path}"), text));
    w.ok("install bundles/t");
    w
}

fn rules() -> String {
    (0..12).map(|n| format!("Rule {n}.\n")).collect()
}

fn rename(w: &World, old: &str, new: &str, text: &str) {
    fs::remove_file(w.path("bundles/t").join(old)).unwrap();
    w.write(&format!("bundles/t/{new}"), text);
}

fn mode(w: &World, path: &str) -> u32 {
    w.path(path).metadata().unwrap().permissions().mode() & 0o7777
}

fn chmod(w: &World, path: &str, mode: u32) {
    fs::set_permissions(w.path(path), PermissionsExt::from_mode(mode)).unwrap();
}

fn names(w: &World) -> Vec<String> {
    tree(&w.live("t"))
        .into_keys()
        .filter(|name| name != "manifest.json")
        .collect()
}

#[test]
fn an_edit_and_its_permissions_follow_a_rename_and_come_back() {
    let w = installed(&[("old.txt", &rules())]);
    let edited = rules().replace("Rule 1.", "Ours.");
    w.write("home/agents/t/old.txt", &edited);
    chmod(&w, "home/agents/t/old.txt", 0o600);
    rename(
        &w,
        "old.txt",
        "deep/new.txt",
        &rules().replace("Rule 9.", "Theirs."),
    );
    w.ok("upgrade t");
    assert_eq!(names(&w), ["deep/new.txt"]);
    assert_eq!(
        (
            w.read("home/agents/t/deep/new.txt"),
            mode(&w, "home/agents/t/deep/new.txt")
        ),
        (edited.replace("Rule 9.", "Theirs."), 0o600)
    );
    w.ok("rollback t");
    assert!(!w.live("t").join("deep").exists());
    assert_eq!(
        (
            w.read("home/agents/t/old.txt"),
            mode(&w, "home/agents/t/old.txt")
        ),
        (edited, 0o600)
    );
}

#[test]
fn a_deletion_follows_a_rename() {
    let w = installed(&[("old.txt", &rules())]);
    fs::remove_file(w.path("home/agents/t/old.txt")).unwrap();
    rename(&w, "old.txt", "new.txt", &rules());
    w.ok("upgrade t");
    assert_eq!((names(&w), w.drift("t")), (vec![], "local".to_owned()));
}

#[test]
fn an_open_conflict_follows_a_rename() {
    let fields = |k: u32| format!("k: {k}\na: one\nb: two\nc: three\n");
    let w = installed(&[("old.yaml", &fields(1))]);
    w.write("home/agents/t/old.yaml", fields(2));
    w.write("bundles/t/old.yaml", fields(3));
    w.run("upgrade t").exits(3);
    rename(&w, "old.yaml", "new.yaml", &fields(3));
    for _ in 0..2 {
        assert_eq!(
            addresses(&w.agent("upgrade t", 3), "conflict"),
            ["new.yaml:k"]
        );
    }
    w.ok("resolve t new.yaml:k --take-target");
    assert_eq!(tree(&w.live("t")), tree(&w.path("bundles/t")));
}

#[test]
fn an_unclear_or_occupied_rename_is_a_conflict() {
    for (also_shipped, occupant) in [(Some("twin.txt"), None), (None, Some("mine\n"))] {
        let w = installed(&[("old.txt", &rules())]);
        w.write("home/agents/t/old.txt", rules() + "Ours.\n");
        rename(&w, "old.txt", "new.txt", &rules());
        also_shipped
            .iter()
            .for_each(|twin| w.write(&format!("bundles/t/{twin}"), rules()));
        occupant
            .iter()
            .for_each(|text| w.write("home/agents/t/new.txt", text));
        assert!(addresses(&w.agent("upgrade t", 3), "conflict").contains(&"old.txt".to_owned()));
        assert_eq!(w.read("home/agents/t/old.txt"), rules() + "Ours.\n");
        assert_eq!(
            w.read("home/agents/t/new.txt"),
            occupant.map_or_else(rules, str::to_owned)
        );
    }
}

#[test]
fn a_comment_saves_a_file_from_deletion_and_line_ends_do_not() {
    let w = installed(&[("a.yaml", "k: 1\n"), ("b.yaml", "j: 1\n")]);
    w.write("home/agents/t/a.yaml", "k: 1 # why\n");
    w.write("home/agents/t/b.yaml", "j: 1\r\n");
    ["a.yaml", "b.yaml"]
        .iter()
        .for_each(|name| fs::remove_file(w.path("bundles/t").join(name)).unwrap());
    assert_eq!(addresses(&w.agent("upgrade t", 3), "conflict"), ["a.yaml"]);
    assert_eq!(names(&w), ["a.yaml"]);
    w.ok("resolve t a.yaml --keep-local");
    assert_eq!(
        (names(&w), w.drift("t")),
        (vec!["a.yaml".to_owned()], "none".to_owned())
    );
}

#[test]
fn a_file_becomes_a_folder_and_back() {
    let w = installed(&[("a", "file\n")]);
    rename(&w, "a", "a/b/c", "inner\n");
    w.ok("upgrade t");
    assert_eq!(names(&w), ["a/b/c"]);
    fs::remove_dir_all(w.path("bundles/t/a")).unwrap();
    w.write("bundles/t/a", "file again\n");
    w.write("home/agents/t/a/mine", "x");
    assert_eq!(addresses(&w.agent("upgrade t", 3), "conflict"), ["a"]);
    w.run("resolve t a --take-target")
        .exits(1)
        .says("is a folder with files");
    fs::remove_file(w.path("home/agents/t/a/mine")).unwrap();
    w.ok("upgrade t");
    assert_eq!(tree(&w.live("t")), tree(&w.path("bundles/t")));
}

#[test]
fn an_edited_file_that_becomes_a_folder_is_kept_until_resolved() {
    let w = installed(&[("a", "file\n")]);
    w.write("home/agents/t/a", "ours\n");
    rename(&w, "a", "a/b", "inner\n");
    for _ in 0..2 {
        assert_eq!(
            addresses(&w.agent("upgrade t", 3), "conflict"),
            ["a", "a/b"]
        );
        assert_eq!(w.read("home/agents/t/a"), "ours\n");
    }
    w.ok("resolve t --all --take-target");
    assert_eq!(
        (tree(&w.live("t")), w.drift("t")),
        (tree(&w.path("bundles/t")), "none".to_owned())
    );
}

#[test]
fn the_executable_bit_merges_apart_from_the_content() {
    let w = installed(&[("up.sh", "1\n"), ("ours.sh", "1\n")]);
    w.write("home/agents/t/up.sh", "edited\n");
    chmod(&w, "home/agents/t/up.sh", 0o640);
    chmod(&w, "home/agents/t/ours.sh", 0o700);
    chmod(&w, "bundles/t/up.sh", 0o755);
    w.write("bundles/t/ours.sh", "2\n");
    w.ok("upgrade t");
    assert_eq!(
        (
            w.read("home/agents/t/up.sh"),
            mode(&w, "home/agents/t/up.sh")
        ),
        ("edited\n".to_owned(), 0o750)
    );
    assert_eq!(
        (
            w.read("home/agents/t/ours.sh"),
            mode(&w, "home/agents/t/ours.sh")
        ),
        ("2\n".to_owned(), 0o700)
    );
    assert_eq!(w.agent("upgrade t", 0)["changed"], false);
}

#[test]
fn the_operators_link_is_written_through_and_stays_a_link() {
    let w = installed(&[("a.yaml", "a: 1\nb: 1\n")]);
    w.write("dotfiles/a.yaml", "a: 2\nb: 1\n");
    fs::remove_file(w.path("home/agents/t/a.yaml")).unwrap();
    symlink(w.path("dotfiles/a.yaml"), w.path("home/agents/t/a.yaml")).unwrap();
    w.write("bundles/t/a.yaml", "a: 1\nb: 2\n");
    w.ok("upgrade t");
    assert!(w.path("home/agents/t/a.yaml").is_symlink());
    assert_eq!(
        tree(&w.path("dotfiles")),
        [("a.yaml".to_owned(), "a: 2\nb: 2\n".to_owned())].into()
    );
}

#[test]
fn a_shipped_link_is_repointed_and_replaced_and_never_written_through() {
    let w = installed(&[("one", "1\n"), ("two", "2\n")]);
    for destination in ["one", "two"] {
        let _ = fs::remove_file(w.path("bundles/t/current"));
        symlink(destination, w.path("bundles/t/current")).unwrap();
        w.ok("upgrade t");
        assert_eq!(tree(&w.live("t")), tree(&w.path("bundles/t")));
    }
    rename(&w, "current", "current", "a file now\n");
    w.ok("upgrade t");
    assert_eq!(tree(&w.live("t")), tree(&w.path("bundles/t")));
}

#[test]
fn names_that_differ_only_in_case_lose_nothing() {
    let w = installed(&[("skill.md", &rules())]);
    w.write("home/agents/t/Notes/mine.md", "x\n");
    rename(&w, "skill.md", "SKILL.md", &rules());
    w.write("bundles/t/notes/new.md", "y\n");
    w.ok("upgrade t");
    let kept = ["SKILL.md", "Notes/mine.md", "notes/new.md"]
        .map(|path| w.read(&format!("home/agents/t/{path}")));
    assert_eq!(kept, [rules(), "x\n".into(), "y\n".into()]);
    assert_eq!(names(&w).len(), 3);
}

#[test]
fn a_file_over_the_parsing_limit_is_one_value_and_is_stored_whole() {
    let big = |a: u32, b: u32| {
        format!(
            "a: {a}\n{}b: {b}\n",
            "# padding to reach past one pack\n".repeat(70_000)
        )
    };
    let w = World::new();
    w.write("home/config.yaml", "limits: {parsed_bytes: 1000}\n");
    w.ship(json!({}));
    w.write("bundles/t/big.yaml", big(1, 1));
    w.ok("install bundles/t");
    w.write("home/agents/t/big.yaml", big(2, 1));
    w.write("bundles/t/big.yaml", big(1, 2));
    assert_eq!(
        addresses(&w.agent("upgrade t", 3), "conflict"),
        ["big.yaml"]
    );
    w.ok("resolve t --all --take-target");
    assert!(w.read("home/agents/t/big.yaml") == big(1, 2));
    w.ok("rollback t");
    assert!(w.read("home/agents/t/big.yaml") == big(2, 1));
}

#[test]
fn an_address_with_odd_characters_is_accepted_as_it_is_printed() {
    let file = "naïve#1:x.json";
    let w = installed(&[(file, r#"{"a.b": {"ключ": 1}}"#)]);
    w.write(&format!("home/agents/t/{file}"), r#"{"a.b": {"ключ": 2}}"#);
    w.write(&format!("bundles/t/{file}"), r#"{"a.b": {"ключ": 3}}"#);
    let printed = addresses(&w.agent("upgrade t", 3), "conflict");
    assert_eq!(printed, [r#""naïve#1:x.json":"a.b".ключ"#]);
    w.ok(&format!("resolve t {} --value 4", printed[0]));
    assert_eq!(w.ok(&format!("get t {}", printed[0])).stdout, "4\n");
}

#[test]
fn a_rename_keeps_a_file_private_and_drops_no_link() {
    let w = installed(&[("private.txt", &rules()), ("linked.txt", "shared\n")]);
    chmod(&w, "home/agents/t/private.txt", 0o600);
    fs::rename(w.path("home/agents/t/linked.txt"), w.path("outside.txt")).unwrap();
    symlink(w.path("outside.txt"), w.path("home/agents/t/linked.txt")).unwrap();
    rename(&w, "private.txt", "a.txt", &rules());
    rename(&w, "linked.txt", "b.txt", "shared\n");
    for _ in 0..2 {
        assert_eq!(
            addresses(&w.agent("upgrade t", 3), "conflict"),
            ["linked.txt"]
        );
    }
    assert!(
        mode(&w, "home/agents/t/a.txt") == 0o600 && w.path("home/agents/t/linked.txt").is_symlink()
    );
}

#[test]
fn a_bundle_that_adds_a_name_unsafe_on_windows_is_refused_by_that_name() {
    for name in ["docs/NUL", "C:/x", "\\x"] {
        let w = installed(&[]);
        w.write(&format!("bundles/t/{name}"), "new");
        w.run("upgrade t").exits(1).says(name);
        w.run("install bundles/t --slug u").exits(1).says(name);
        w.run("validate bundles/t").exits(1).prints(name);
        assert!(!w.live("t").join(name).exists() && !w.live("u").exists());
    }
}

#[test]
fn a_name_unsafe_on_windows_that_is_there_already_stays_and_is_upgraded() {
    let w = World::new();
    w.ship(json!({}));
    w.write("bundles/t/nul", "one");
    w.write("copy/nul", "one");
    w.write("copy/C:/mine", "mine");
    w.write("copy/manifest.json", w.read("bundles/t/manifest.json"));
    w.ok("adopt bundles/t --into copy");
    w.write("bundles/t/nul", "two");
    w.ok("upgrade t");
    assert_eq!(
        [w.read("copy/nul"), w.read("copy/C:/mine")],
        ["two", "mine"]
    );
}
