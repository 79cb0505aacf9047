//! The name by which the program was called. Other programs are called `agent` too, so ours has a second one.

use std::path::{Path, PathBuf};

use crate::cli::escape::safe;
use crate::operations::setup::PROGRAM_COPY;
use crate::wording::shell_word;

/// The name alone, for help, man pages and completion.
pub fn called_name() -> String {
    let called = PathBuf::from(std::env::args_os().next().unwrap_or_default());
    let name = called.file_name().and_then(|name| name.to_str());
    name.map_or("agent".to_owned(), safe)
}

/// What the user must type to run the program again, which is more than its name if that is not on PATH.
pub fn typed_name() -> String {
    let name = shell_word(&called_name());
    let program = std::env::current_exe().unwrap_or_default();
    let is_below = |folder: &str| program.iter().any(|step| step == folder);
    let is_on_path = || {
        let folders = std::env::var_os("PATH").unwrap_or_default();
        std::env::split_paths(&folders).any(|folder| folder.join(&name).is_file())
    };
    // These are the folders of npm's and uv's caches from which they run a package without installing it.
    if is_below("_npx") {
        format!("npx {name}")
    } else if is_below("archive-v0") {
        format!("uvx {name}")
    } else if program.ends_with(Path::new(PROGRAM_COPY)) && !is_on_path() {
        shell_word(&program.to_string_lossy())
    } else {
        name
    }
}
