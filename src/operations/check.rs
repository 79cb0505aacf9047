//! The operator's `check` command, which sees a copy of the agent as a plan would leave it, and can refuse it.

use std::fs;
use std::io;
use std::path::Path;

use walkdir::WalkDir;

use crate::bundle::{link_stays_inside, write_copy};
use crate::catalog::Session;
use crate::error::{IoContext, Result};
use crate::plan::UpgradePlan;
use crate::platform;
use crate::tree::{BundlePath, FileKind};

/// Runs the agent's check command. The inner error is its refusal; the outer means that the copy could not be made.
pub(super) fn check(session: &Session<'_>, plan: &UpgradePlan) -> Result<Result<()>> {
    let slug = plan.slug();
    let Some(setting) = session.store.config.check_for(slug) else {
        return Ok(Ok(()));
    };

    let temporary = session.store.ledger.temporary_folder()?;
    // Some loaders want the folder to have the agent's name.
    let copy = temporary
        .path()
        .join(plan.comparison.root.file_name().unwrap_or_default());
    fs::create_dir_all(&copy).at("create", &copy)?;
    copy_untouched(plan, &copy)?;
    write_planned(session, plan, &copy)?;

    let dir = copy.to_string_lossy();
    let live = plan.comparison.place();
    let path = live.to_string_lossy();
    let values = [("dir", &*dir), ("path", &*path), ("slug", slug)];
    let command = session
        .runner
        .command("the check command", &setting.command, setting.timeout.0);
    Ok(command
        .values(&values)
        .env(&setting.env)
        .run()
        .map_err(|error| {
            let hint = "correct the bundle, or `check` in config.yaml";
            error.leaving("nothing was changed").with_hint(hint)
        }))
}

/// Copies every live file that the plan leaves alone, the operator's own too.
///
/// A link that leads out of the agent is copied as what it leads to, so that nothing can be written through it.
/// One that may not be followed is left out.
fn copy_untouched(plan: &UpgradePlan, copy: &Path) -> Result<()> {
    let root = &plan.comparison.root;
    let place = plan.comparison.place();
    let mut entries = WalkDir::new(&place)
        .min_depth(usize::from(place == *root))
        .follow_links(true)
        .into_iter();
    while let Some(entry) = entries.next() {
        let entry = match entry {
            Ok(entry) => entry,
            Err(fault) if leads_nowhere(&fault) => continue,
            Err(fault) => return Err(io::Error::from(fault)).at("copy", root),
        };
        let relative = entry.path().strip_prefix(root).unwrap_or(entry.path());
        let name = relative.to_string_lossy();
        let is_folder = entry.file_type().is_dir();
        let link = platform::read_link(entry.path()).ok();
        let inner_link = link.filter(|to| place == *root && link_stays_inside(&name, to));
        let is_replaced =
            plan.merge.writes.contains_key(&*name) && (!is_folder || entry.path_is_symlink());
        let is_refused = entry.path_is_symlink() && platform::real_path(entry.path()).is_err();
        let is_left_out =
            is_replaced || is_refused || !is_bundle_name(&entry.file_name().to_string_lossy());
        if is_folder && (is_left_out || inner_link.is_some()) {
            entries.skip_current_dir();
        }
        let to = copy.join(relative);
        match inner_link {
            _ if is_left_out => {}
            Some(destination) => write_copy(&to, FileKind::Link, &destination)?,
            None if entry.file_type().is_file() => {
                copy_file(entry.path(), &to).at("copy", entry.path())?;
            }
            None => {}
        }
    }
    Ok(())
}

/// A link that dangles or loops, a file that has just gone, or the directory of an agent that is not installed yet.
fn leads_nowhere(fault: &walkdir::Error) -> bool {
    fault
        .io_error()
        .is_none_or(|cause| cause.kind() == io::ErrorKind::NotFound)
}

/// Whether a file of a bundle may have this name.
fn is_bundle_name(name: &str) -> bool {
    BundlePath::existing(name).is_ok()
}

fn write_planned(session: &Session<'_>, plan: &UpgradePlan, copy: &Path) -> Result<()> {
    for (path, write) in &plan.merge.writes {
        let content = plan
            .comparison
            .result(&session.store.ledger, &plan.merge, path)?;
        if let (Some(state), Some(content)) = (write.after, content) {
            write_copy(&copy.join(path), state.kind, &content)?;
        }
    }
    Ok(())
}

/// Folders are made only for the files in them, so that one which the plan empties can give way to a file.
fn copy_file(from: &Path, to: &Path) -> io::Result<u64> {
    to.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::copy(from, to)
}
