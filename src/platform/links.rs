//! Decides which symbolic links are followed. Files are opened, listed and written through here.
//!
//! Whoever makes a link chooses what we read and write with the operator's rights. So a link is refused if it
//! leads out of its project, since it may have come with a clone, or if another user made it to reach what is not theirs.

use std::fs;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;

/// The file that makes a folder a project.
pub const LOCK_FILE: &str = "agent-bundles.lock";

/// As many links as Linux follows in one path. This ends a circle of them.
const MOST_LINKS: usize = 40;

/// Resolves the links in a path, which need not exist. Fails at a link that may not be followed.
pub fn real_path(path: &Path) -> io::Result<PathBuf> {
    resolve_from(PathBuf::new(), &std::path::absolute(path)?, &mut 0)
}

/// Whether a path is absolute and has no link or `..` in it, where one call can tell. `realpath` makes one for each step.
pub fn is_known_to_be_real(path: &Path) -> bool {
    #[cfg(target_os = "linux")]
    let has_no_link = || {
        use rustix::fs::{CWD, ResolveFlags, openat2};
        let flags = OFlags::PATH | OFlags::CLOEXEC;
        let opened = openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS);
        matches!(opened, Ok(_) | Err(Errno::NOENT))
    };
    #[cfg(not(target_os = "linux"))]
    let has_no_link = || false;
    path.is_absolute()
        && path.components().all(|step| step != Component::ParentDir)
        && has_no_link()
}

/// Lists a folder, unless a link on the way to it may not be followed.
pub fn read_folder(path: &Path) -> io::Result<fs::ReadDir> {
    real_path(path)?;
    fs::read_dir(path)
}

/// Opens a path, unless a link in it may not be followed.
pub(super) fn open_checked(path: &Path, flags: OFlags) -> io::Result<OwnedFd> {
    // Linux can refuse all links itself. That spares most paths the check, and catches a link that is made after it.
    #[cfg(target_os = "linux")]
    {
        use rustix::fs::{CWD, ResolveFlags, openat2};
        let open =
            |path: &Path| openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS);
        match open(path) {
            Err(Errno::LOOP) => return Ok(open(&real_path(path)?)?),
            // An old kernel, or a container that filters the call.
            Err(Errno::NOSYS | Errno::PERM) => {}
            opened => return Ok(opened?),
        }
    }
    let flags = flags | OFlags::NOFOLLOW;
    Ok(rustix::fs::open(real_path(path)?, flags, Mode::empty())?)
}

fn resolve_from(mut real: PathBuf, path: &Path, followed: &mut usize) -> io::Result<PathBuf> {
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir => drop(real.pop()),
            _ => real.push(part),
        }
        let Some(metadata) = real.symlink_metadata().ok().filter(|it| it.is_symlink()) else {
            continue;
        };
        *followed += 1;
        if *followed > MOST_LINKS {
            return Err(Errno::LOOP.into());
        }
        let link = real.clone();
        real.pop();
        real = resolve_from(real, &link.read_link()?, followed)?;
        check_project(&link, &real)?;
        check_owner(&link, metadata.uid(), &real)?;
    }
    Ok(real)
}

fn check_project(link: &Path, destination: &Path) -> io::Result<()> {
    let Some(project) = project_around(link) else {
        return Ok(());
    };
    // git keeps credentials in its folder, and runs the hooks there.
    let is_of_git = |path: &Path| path.iter().any(|name| name.eq_ignore_ascii_case(".git"));
    match destination.strip_prefix(project) {
        Ok(inside) if !is_of_git(inside) => Ok(()),
        _ => Err(io::Error::other(format!(
            "the link {} leads to what is not among the files of its project",
            link.display()
        ))),
    }
}

/// The nearest project above a link. The user's home directory counts as none, even with a lock: their settings
/// and cache are there, and whoever commits to it can name commands already.
fn project_around(link: &Path) -> Option<&Path> {
    let mut folders = link.ancestors().skip(1);
    let project = folders.find(|folder| folder.join(LOCK_FILE).symlink_metadata().is_ok())?;
    let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
    let is_users_own = home.is_some_and(|home| home.starts_with(project) && link.starts_with(home));
    (!is_users_own).then_some(project)
}

/// Root's links are trusted, as the system's own are among them.
fn check_owner(link: &Path, owner: u32, destination: &Path) -> io::Result<()> {
    let is_trusted = owner == 0 || owner == rustix::process::geteuid().as_raw();
    if is_trusted
        || destination
            .symlink_metadata()
            .is_ok_and(|it| it.uid() == owner)
    {
        return Ok(());
    }
    let link = link.display();
    let message = format!("the link {link} belongs to user {owner}, and what it leads to does not");
    Err(io::Error::new(io::ErrorKind::PermissionDenied, message))
}
