//! Who may use a file stays as it was, and root does nothing for another user that they could not do themselves.

use std::fs;
use std::os::unix::fs::{MetadataExt, lchown, symlink};
use std::os::unix::process::CommandExt;

use super::machine::{set_mode, two_behind, unprivileged};
use crate::support::{Run, World, tree};

const USER: u32 = 65534;
const FILE: &str = "home/agents/t/folder/file";

fn everything_in(w: &World, folder: &str) -> Vec<walkdir::DirEntry> {
    let entries = walkdir::WalkDir::new(w.path(folder)).into_iter();
    entries.map(Result::unwrap).collect()
}

fn give_away(w: &World, folder: &str) {
    for entry in everything_in(w, folder) {
        lchown(entry.path(), Some(USER), Some(USER)).unwrap();
    }
}

/// Runs the copy of the program that [`unprivileged`] has made, and gives nothing away first.
fn run_as_user(w: &World, line: &str) -> Run {
    let mut command = w.program(w.path("agent"));
    Run::of(command.args(line.split_whitespace()).uid(USER).gid(USER))
}

/// An agent in another user's folder, with a release waiting. None unless the tests run as root.
fn site_of_another_user() -> Option<World> {
    if !rustix::process::geteuid().is_root() {
        return None;
    }
    let w = World::new();
    w.write("t/a.yaml", "k: 1\n");
    w.ok("install ./t --slug t --into site/t");
    give_away(&w, "site");
    w.write("t/a.yaml", "k: 2\n");
    Some(w)
}

#[test]
fn root_follows_a_users_link_only_to_what_that_user_owns() {
    for (link, destination) in [("site/t/a.yaml", "private/a.yaml"), ("site/t", "private")] {
        let Some(w) = site_of_another_user() else {
            return;
        };
        w.write("private/a.yaml", "k: 1\nnote: PLANTED\n");
        let before = tree(&w.path("private"));
        fs::rename(w.path(link), w.path("moved")).unwrap();
        symlink(w.path(destination), w.path(link)).unwrap();
        give_away(&w, "site");
        for line in ["status t", "diff t", "get t a.yaml", "upgrade t", "reset t"] {
            let run = w.run(line);
            let said = run.stdout + &run.stderr;
            assert!(!said.contains("PLANTED"), "{line}: {said}");
            assert!(
                line != "diff t" || said.contains("belongs to user"),
                "{said}"
            );
            assert_eq!(tree(&w.path("private")), before, "{line}");
        }
        give_away(&w, "private");
        w.ok("upgrade t");
        assert_eq!(w.read("private/a.yaml"), "k: 2\nnote: PLANTED\n");
    }
}

#[cfg(debug_assertions)]
#[test]
fn a_folder_that_becomes_a_link_during_an_upgrade_leads_no_write_astray() {
    let Some(w) = site_of_another_user() else {
        return;
    };
    w.write("private/a.yaml", "k: 1\n");
    let before = tree(&w.path("private"));
    let paused = super::probe::Paused::at(&w, "upgrade t", "create");
    fs::rename(w.path("site/t"), w.path("moved")).unwrap();
    symlink(w.path("private"), w.path("site/t")).unwrap();
    give_away(&w, "site");
    Run::from(paused.resume()).exits(1).says("belongs to user");
    assert_eq!(tree(&w.path("private")), before);
}

#[test]
fn what_root_creates_gets_its_folders_owner() {
    let Some(w) = site_of_another_user() else {
        return;
    };
    give_away(&w, "home");
    w.write("t/state/deep/memory.md", "# Memory\n");
    symlink("a.yaml", w.path("t/current")).unwrap();
    w.ok("upgrade t");
    w.ok("install ./t --slug second --into site/more/second");
    w.ok("install ./t --slug third");
    assert!(w.path("site/t/current").is_symlink());
    for entry in ["site", "home"].map(|it| everything_in(&w, it)).concat() {
        let metadata = entry.path().symlink_metadata().unwrap();
        assert_eq!((metadata.uid(), metadata.gid()), (USER, USER), "{entry:?}");
    }
}

#[test]
fn a_user_can_still_fetch_after_root_has() {
    if !rustix::process::geteuid().is_root() {
        return;
    }
    let w = World::new();
    w.write("user/.gitconfig", "[safe]\ndirectory = *\n");
    w.commit("repo", &[("t/a.yaml", "k: 1\n")]);
    unprivileged(&w, "list").exits(0);
    w.ok(&format!(
        "install {} --slug t",
        w.address("repo", "#subdirectory=t")
    ));
    w.commit("repo", &[("t/a.yaml", "k: 2\n")]);
    run_as_user(&w, "upgrade t").exits(0);
    assert_eq!(w.read("home/agents/t/a.yaml"), "k: 2\n");
}

#[test]
fn a_file_whose_group_cannot_be_kept_is_not_opened_to_another() {
    if !rustix::process::geteuid().is_root() {
        return;
    }
    let w = two_behind();
    unprivileged(&w, "list").exits(0);
    set_mode(&w, FILE, 0o640);
    lchown(w.path(FILE), None, Some(USER - 1)).unwrap();
    run_as_user(&w, "upgrade t")
        .exits(1)
        .says("which you are not in");
    assert_eq!(w.read(FILE), "1");
    set_mode(&w, FILE, 0o600);
    run_as_user(&w, "upgrade t").exits(0);
}

#[cfg(target_os = "linux")]
mod attributes {
    use super::*;

    const ACL: &str = "system.posix_acl_access";

    /// The owner may write, one other user may read, and the group and the rest may do nothing.
    fn acl() -> Vec<u8> {
        let rows: [(u16, u16, u32); 5] = [
            (1, 6, !0),
            (2, 4, USER),
            (4, 0, !0),
            (16, 4, !0),
            (32, 0, !0),
        ];
        let mut bytes = 2u32.to_le_bytes().to_vec();
        for (tag, rights, user) in rows {
            bytes.extend(tag.to_le_bytes());
            bytes.extend(rights.to_le_bytes());
            bytes.extend(user.to_le_bytes());
        }
        bytes
    }

    #[test]
    fn an_acl_and_attributes_survive_an_upgrade_a_removal_and_its_rollback() {
        let w = two_behind();
        let attributes = [(ACL, acl()), ("user.origin", b"ours".to_vec())];
        for (name, value) in &attributes {
            xattr::set(w.path(FILE), name, value).unwrap();
        }
        for lines in [&["upgrade t"][..], &["uninstall t", "rollback t"]] {
            lines.iter().for_each(|line| drop(w.ok(line)));
            assert_eq!(w.read(FILE), "2");
            for (name, value) in &attributes {
                assert_eq!(
                    xattr::get(w.path(FILE), name).unwrap().as_ref(),
                    Some(value)
                );
            }
        }
    }

    #[test]
    fn a_folders_default_acl_opens_no_file_that_had_none() {
        let w = two_behind();
        set_mode(&w, FILE, 0o640);
        let folder = w.path("home/agents/t/folder");
        xattr::set(folder, "system.posix_acl_default", &acl()).unwrap();
        w.ok("upgrade t");
        assert_eq!(xattr::get(w.path(FILE), ACL).unwrap(), None);
    }
}
