//! Memory limits, signals, child processes and the terminal.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::{fs, io};

pub fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

/// The cap on this process's address space, as `ulimit -v` sets it.
pub fn address_space_limit() -> Option<u64> {
    rustix::process::getrlimit(rustix::process::Resource::As).current
}

/// The lower of the caps on this process's memory: its address space, and its container's share.
pub fn memory_cap() -> Option<u64> {
    static CAP: LazyLock<Option<u64>> = LazyLock::new(|| {
        // Linux shows a container its own control group here. The word `max` stands for no cap.
        let share = fs::read_to_string("/sys/fs/cgroup/memory.max").unwrap_or_default();
        let caps = [address_space_limit(), share.trim().parse().ok()];
        caps.into_iter().flatten().min()
    });
    *CAP
}

/// Puts the command in the group of `leader`, or in one of its own, so that it can be ended with all that it starts.
pub fn join_group(command: &mut Command, leader: Option<u32>) {
    command.process_group(leader.map_or(0, u32::cast_signed));
}

/// A shell that leads a process group, and ends it when its standard input closes.
pub fn group_keeper() -> Command {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", "read _; kill -s KILL 0"]).env_clear();
    shell.stdin(Stdio::piped()).process_group(0);
    shell.stdout(Stdio::null()).stderr(Stdio::null());
    shell
}

/// Starts a command that outlives this process, in a session of its own: it has no terminal, and holds no pipe open.
pub fn start_detached(command: &mut Command) -> io::Result<()> {
    let (input, output, errors) = (Stdio::null(), Stdio::null(), Stdio::null());
    command.stdin(input).stdout(output).stderr(errors);
    // SAFETY: `setsid` is one system call, which is safe between fork and exec.
    unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
    command.spawn().map(drop)
}

/// Changes the working directory as a shell's `cd` does. No other thread may be at work yet.
pub fn enter_folder(as_typed: &Path) -> io::Result<()> {
    std::env::set_current_dir(as_typed)?;
    // SAFETY: the other threads only wait, so none reads the environment.
    unsafe { std::env::set_var("PWD", as_typed) };
    Ok(())
}

/// Ends a process group. One that is gone already is no error.
pub fn kill_group(leader: u32) {
    if let Some(group) = i32::try_from(leader)
        .ok()
        .and_then(rustix::process::Pid::from_raw)
    {
        let _ = rustix::process::kill_process_group(group, rustix::process::Signal::KILL);
    }
}

/// Runs `clean_up` on a thread of its own at the first SIGINT, SIGTERM or SIGHUP, then ends the process by that signal.
pub fn on_termination(clean_up: fn()) -> io::Result<()> {
    use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
    let mut heeded = vec![SIGINT, SIGTERM, SIGXFSZ];
    // Under `nohup` a hangup must stay ignored.
    if !is_ignored(SIGHUP) {
        heeded.push(SIGHUP);
    }
    let mut signals = signal_hook::iterator::Signals::new(heeded)?;
    let watcher = std::thread::Builder::new().stack_size(128 << 10);
    watcher.spawn(move || {
        // With SIGXFSZ handled, a write past the file size limit fails like one to a full disk.
        if let Some(signal) = signals.forever().find(|signal| *signal != SIGXFSZ) {
            clean_up();
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    })?;
    Ok(())
}

fn is_ignored(signal: libc::c_int) -> bool {
    // SAFETY: all zeros is a valid `sigaction`. With no new action given, the call only fills it in.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut current) == 0
            && current.sa_sigaction == libc::SIG_IGN
    }
}

/// Runs an operator's command line, such as `$EDITOR`, on one file.
pub fn shell_command(line: &str, file: &Path) -> Command {
    let mut command = Command::new("sh");
    command
        .arg("-c")
        .arg(format!("{line} \"$@\""))
        .arg("sh")
        .arg(file);
    command
}

/// The columns of the terminal on standard output, if it is one.
pub fn terminal_width() -> Option<usize> {
    rustix::termios::tcgetwinsize(io::stdout())
        .ok()
        .map(|size| usize::from(size.ws_col))
        .filter(|width| *width > 0)
}
