//! The operator's `check` command, which sees a copy of the agent as a plan would leave it, and can refuse it.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use walkdir::WalkDir;

use crate::bundle::link_stays_inside;
use crate::error::{Error, IoContext, Result};
use crate::plan::{Context, Plan};
use crate::platform::{self, Purpose};
use crate::runtime::command::Invocation;
use crate::tree::{BundlePath, FileKind};

/// What the check command said.
pub(super) enum Checked {
    /// It passed, or there is none.
    Passed,
    Refused(Error),
}

/// Runs the agent's check command. An error means that the copy could not be made.
pub(super) fn check(context: &Context<'_>, plan: &Plan) -> Result<Checked> {
    let slug = plan.slug();
    let Some(setting) = context.store.config.check_for(slug) else {
        return Ok(Checked::Passed);
    };
    context.progress.working_on(&format!("checking {slug}"));
    let temporary = platform::private_temporary_folder().at("write in", &std::env::temp_dir())?;
    // Some loaders want the folder to have the agent's name.
    let copy = temporary
        .path()
        .join(plan.comparison.root.file_name().unwrap_or_default());
    fs::create_dir_all(&copy).at("create", &copy)?;
    copy_untouched(plan, &copy)?;
    write_planned(context, plan, &copy)?;

    let dir = copy.to_string_lossy();
    let path = plan.comparison.root.to_string_lossy();
    let values = [("dir", &*dir), ("path", &*path), ("slug", slug)];
    let result = Invocation::new("the check command", &setting.command, setting.timeout.0)
        .values(&values)
        .env(&setting.env)
        .without(&context.token_variables())
        .run();
    Ok(match result {
        Ok(()) => Checked::Passed,
        Err(error) => Checked::Refused(
            error
                .leaving("nothing was changed")
                .with_hint("correct the bundle, or `check` in config.yaml"),
        ),
    })
}

/// Copies every live file that the plan leaves alone, the operator's own too.
///
/// A link that leads out of the agent is copied as what it leads to, so that nothing can be written through it.
fn copy_untouched(plan: &Plan, copy: &Path) -> Result<()> {
    let root = &plan.comparison.root;
    let mut entries = WalkDir::new(root)
        .min_depth(1)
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
        let inner_link = link.filter(|destination| link_stays_inside(&name, destination));
        let is_replaced =
            plan.merge.writes.contains_key(&*name) && (!is_folder || entry.path_is_symlink());
        let is_left_out = is_replaced || is_no_part(&entry.file_name().to_string_lossy());
        if is_folder && (is_left_out || inner_link.is_some()) {
            entries.skip_current_dir();
        }
        let to = copy.join(relative);
        match inner_link {
            _ if is_left_out => {}
            Some(destination) => create_file(&to, FileKind::Link, &destination).at("write", &to)?,
            None if entry.file_type().is_file() => {
                copy_file(entry.path(), &to).at("copy", entry.path())?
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

fn is_no_part(name: &str) -> bool {
    BundlePath::existing(name).is_err()
}

fn write_planned(context: &Context<'_>, plan: &Plan, copy: &Path) -> Result<()> {
    for (path, write) in &plan.merge.writes {
        let content = plan
            .comparison
            .result(&context.store.ledger, &plan.merge, path)?;
        if let (Some(state), Some(content)) = (write.after, content) {
            let to = copy.join(path);
            create_file(&to, state.kind, &content).at("write", &to)?;
        }
    }
    Ok(())
}

fn copy_file(from: &Path, to: &Path) -> io::Result<()> {
    create_parent(to)?;
    fs::copy(from, to)?;
    Ok(())
}

fn create_file(path: &Path, kind: FileKind, content: &[u8]) -> io::Result<()> {
    create_parent(path)?;
    match kind {
        FileKind::Link => platform::create_link(content, path),
        FileKind::Plain => platform::create_file(path, Purpose::Data, None)?.write_all(content),
        FileKind::Executable => {
            platform::create_file(path, Purpose::Program, None)?.write_all(content)
        }
    }
}

/// Folders are made only for the files in them, so that one which the plan empties can give way to a file.
fn create_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)
}
