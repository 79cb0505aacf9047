//! Everything that depends on the operating system. Other modules use only portable calls and this file.

#[cfg(not(unix))]
compile_error!("agent-bundles runs on Unix-like systems; a port needs its own `platform.rs`");

use std::ffi::{CStr, OsString};
use std::fs::{self, File};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use rustix::fs::{AtFlags, FileType, Mode, OFlags};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nature {
    File,
    Folder,
    Link,
    /// A device, FIFO or socket.
    Special,
}

impl From<FileType> for Nature {
    fn from(file_type: FileType) -> Nature {
        match file_type {
            FileType::RegularFile => Nature::File,
            FileType::Directory => Nature::Folder,
            FileType::Symlink => Nature::Link,
            _ => Nature::Special,
        }
    }
}

/// What the file system says of a file without reading it. Times are in nanoseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Stamp {
    pub size: u64,
    pub modified: i64,
    pub changed: i64,
    pub inode: u64,
    pub device: u64,
    pub mode: u64,
}

impl Stamp {
    /// Follows links.
    pub fn of(path: &Path) -> io::Result<Stamp> {
        Ok(rustix::fs::stat(path)?.into())
    }

    pub fn of_file(file: &File) -> io::Result<Stamp> {
        Ok(rustix::fs::fstat(file)?.into())
    }

    pub fn nature(&self) -> Nature {
        FileType::from_raw_mode(self.mode as _).into()
    }

    pub fn is_private(&self) -> bool {
        self.mode & 0o004 == 0
    }

    pub fn is_executable(&self) -> bool {
        self.mode & 0o100 != 0
    }
}

impl From<rustix::fs::Stat> for Stamp {
    // The widths of these fields differ between systems.
    #[allow(clippy::unnecessary_cast)]
    fn from(stat: rustix::fs::Stat) -> Stamp {
        let nanoseconds =
            |seconds: i64, part: i64| seconds.saturating_mul(1_000_000_000).saturating_add(part);
        Stamp {
            size: stat.st_size as u64,
            modified: nanoseconds(stat.st_mtime as i64, stat.st_mtime_nsec as i64),
            changed: nanoseconds(stat.st_ctime as i64, stat.st_ctime_nsec as i64),
            inode: stat.st_ino as u64,
            device: stat.st_dev as u64,
            mode: stat.st_mode as u64,
        }
    }
}

/// An open directory. Looking up a name in one is much cheaper than resolving a whole path, and follows no link.
pub struct Folder(OwnedFd);

const READ: OFlags = OFlags::RDONLY.union(OFlags::CLOEXEC);

impl Folder {
    pub fn open(path: &Path) -> io::Result<Folder> {
        Ok(Folder(rustix::fs::open(
            path,
            READ | OFlags::DIRECTORY,
            Mode::empty(),
        )?))
    }

    pub fn child(&self, name: &str) -> io::Result<Folder> {
        Ok(Folder(rustix::fs::openat(
            &self.0,
            name,
            READ | OFlags::DIRECTORY | OFlags::NOFOLLOW,
            Mode::empty(),
        )?))
    }

    pub fn stamp(&self, name: &str, follow: bool) -> io::Result<Stamp> {
        Ok(rustix::fs::statat(
            &self.0,
            name,
            if follow {
                AtFlags::empty()
            } else {
                AtFlags::SYMLINK_NOFOLLOW
            },
        )?
        .into())
    }

    pub fn read_link(&self, name: &str) -> io::Result<Vec<u8>> {
        Ok(rustix::fs::readlinkat(&self.0, name, Vec::new())?.into_bytes())
    }

    /// Never blocks, even if a FIFO has taken the file's place.
    pub fn open_file(&self, name: &str) -> io::Result<File> {
        Ok(rustix::fs::openat(&self.0, name, READ | OFlags::NONBLOCK, Mode::empty())?.into())
    }

    /// Gives `each` every name, as bytes, with what it is.
    pub fn list(self, mut each: impl FnMut(&[u8], Nature)) -> io::Result<()> {
        let mut visit = |name: &CStr, file_type: FileType| -> io::Result<()> {
            let file_type = match file_type {
                _ if matches!(name.to_bytes(), b"." | b"..") => return Ok(()),
                FileType::Unknown => FileType::from_raw_mode(
                    rustix::fs::statat(&self.0, name, AtFlags::SYMLINK_NOFOLLOW)?.st_mode,
                ),
                known => known,
            };
            each(name.to_bytes(), file_type.into());
            Ok(())
        };
        // Unlike the portable reader, this one does not allocate for each name.
        #[cfg(target_os = "linux")]
        {
            let mut buffer = Vec::with_capacity(1 << 16);
            let mut entries = rustix::fs::RawDir::new(&self.0, buffer.spare_capacity_mut());
            while let Some(entry) = entries.next().transpose()? {
                visit(entry.file_name(), entry.file_type())?;
            }
            Ok(())
        }
        #[cfg(not(target_os = "linux"))]
        rustix::fs::Dir::read_from(&self.0)?.try_for_each(|entry| {
            let entry = entry?;
            visit(entry.file_name(), entry.file_type())
        })
    }
}

/// Opens a file to read; never blocks, even if it is a FIFO.
pub fn open_file(path: &Path) -> io::Result<File> {
    Ok(rustix::fs::open(path, READ | OFlags::NONBLOCK, Mode::empty())?.into())
}

pub fn read_link(path: &Path) -> io::Result<Vec<u8>> {
    Ok(fs::read_link(path)?.into_os_string().into_vec())
}

pub fn create_link(destination: &[u8], path: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(OsString::from_vec(destination.to_vec()), path)
}

/// Who may use a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Access {
    mode: u32,
    /// The user and group.
    owner: Option<(u32, u32)>,
}

impl Access {
    pub const PRIVATE: Access = Access {
        mode: 0o600,
        owner: None,
    };

    /// Follows links. Setuid and setgid bits are left out: they were granted to the old content.
    pub fn of(path: &Path) -> Option<Access> {
        let metadata = fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
        Some(Access {
            mode: metadata.mode() & 0o777,
            owner: Some((metadata.uid(), metadata.gid())),
        })
    }
}

/// Creates a file that must not exist yet: with `access` if given, else as the umask has it.
pub fn create_file(path: &Path, executable: bool, access: Option<Access>) -> io::Result<File> {
    let usual = if executable { 0o777 } else { 0o666 };
    let file = File::options()
        .write(true)
        .create_new(true)
        .mode(access.map_or(usual, |_| 0o600))
        .open(path)?;
    if let Some(Access { mode, owner }) = access {
        if let Some((user, group)) = owner {
            // Only root may give a file away; a member may still keep the group.
            let _ = std::os::unix::fs::fchown(&file, Some(user), Some(group))
                .or_else(|_| std::os::unix::fs::fchown(&file, None, Some(group)));
        }
        let mode = match (executable, mode & 0o100 != 0) {
            (true, false) => mode | 0o100 | (mode & 0o044) >> 2,
            (false, true) => mode & !0o111,
            _ => mode,
        };
        file.set_permissions(fs::Permissions::from_mode(mode))?;
    }
    Ok(file)
}

pub fn create_folder(path: &Path, private: bool) -> io::Result<()> {
    fs::DirBuilder::new()
        .mode(if private { 0o700 } else { 0o777 })
        .create(path)
}

/// Lets only its owner enter a folder.
pub fn make_private(folder: &Path) -> io::Result<()> {
    if fs::metadata(folder)?.mode() & 0o077 == 0 {
        return Ok(());
    }
    fs::set_permissions(folder, fs::Permissions::from_mode(0o700))
}

pub fn check_writable(folder: &Path) -> io::Result<()> {
    Ok(rustix::fs::access(folder, rustix::fs::Access::WRITE_OK)?)
}

/// Flushes everything on the file system that holds `folder`, where the system can. Returns whether it did.
pub fn flush_file_system(folder: &Path) -> io::Result<bool> {
    #[cfg(target_os = "linux")]
    return Ok(rustix::fs::syncfs(File::open(folder)?).map(|()| true)?);
    #[cfg(not(target_os = "linux"))]
    return fs::metadata(folder).map(|_| false);
}

/// The cap on this process's address space, as `ulimit -v` sets it.
pub fn address_space_limit() -> Option<u64> {
    rustix::process::getrlimit(rustix::process::Resource::As).current
}

/// Makes the command lead a process group, so that it can be ended together with all that it starts.
pub fn lead_group(command: &mut Command) {
    command.process_group(0);
}

pub fn kill_group(leader: u32) {
    if let Some(group) = i32::try_from(leader)
        .ok()
        .and_then(rustix::process::Pid::from_raw)
    {
        let _ = rustix::process::kill_process_group(group, rustix::process::Signal::KILL);
    }
}

/// Runs `wind_down` on a thread of its own at the first SIGINT, SIGTERM or SIGHUP, then ends the process by that signal.
pub fn on_termination(wind_down: fn()) -> io::Result<()> {
    use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
    // Under `nohup` a hangup must stay ignored.
    let is_detached = ignored_signals().is_some_and(|ignored| ignored & (1 << (SIGHUP - 1)) != 0);
    let heeded = [SIGINT, SIGTERM, SIGXFSZ]
        .into_iter()
        .chain((!is_detached).then_some(SIGHUP));
    let mut signals = signal_hook::iterator::Signals::new(heeded)?;
    let watch = move || {
        // With SIGXFSZ handled, a write past the file size limit fails like one to a full disk.
        if let Some(signal) = signals.forever().find(|signal| *signal != SIGXFSZ) {
            wind_down();
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    };
    std::thread::Builder::new()
        .stack_size(128 << 10)
        .spawn(watch)
        .map(drop)
}

/// A bit for each signal, where the system tells.
fn ignored_signals() -> Option<u128> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    u128::from_str_radix(
        status
            .lines()
            .find_map(|line| line.strip_prefix("SigIgn:"))?
            .trim(),
        16,
    )
    .ok()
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

/// A temporary folder that other users cannot enter.
pub fn private_temporary_folder() -> io::Result<tempfile::TempDir> {
    tempfile::Builder::new()
        .prefix("agent-")
        .permissions(fs::Permissions::from_mode(0o700))
        .tempdir()
}

pub fn terminal_width() -> Option<usize> {
    rustix::termios::tcgetwinsize(io::stdout())
        .ok()
        .map(|size| usize::from(size.ws_col))
        .filter(|width| *width > 0)
}
