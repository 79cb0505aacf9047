//! The calls that are particular to Unix, Linux or macOS. Other modules use only portable calls and
//! this file.

#[cfg(not(unix))]
compile_error!("agent-bundles runs on Unix-like systems; a port needs its own `platform.rs`");

use std::ffi::{CStr, OsString};
use std::fs::{self, File};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use rustix::fs::{AtFlags, FileType, Mode, OFlags};

/// What a name in a folder stands for.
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

    /// Whether others may not read it.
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

fn nanoseconds(seconds: i64, part: i64) -> i64 {
    seconds.saturating_mul(1_000_000_000).saturating_add(part)
}

/// An open directory. Looking up a name in one is much cheaper than resolving a whole path, and follows no link.
pub struct Folder(OwnedFd);

const READ: OFlags = OFlags::RDONLY.union(OFlags::CLOEXEC);

impl Folder {
    pub fn open(path: &Path) -> io::Result<Folder> {
        let flags = READ | OFlags::DIRECTORY;
        Ok(Folder(rustix::fs::open(path, flags, Mode::empty())?))
    }

    /// Opens a folder in this one, unless it is a link.
    pub fn child(&self, name: &str) -> io::Result<Folder> {
        let flags = READ | OFlags::DIRECTORY | OFlags::NOFOLLOW;
        let child = rustix::fs::openat(&self.0, name, flags, Mode::empty())?;
        Ok(Folder(child))
    }

    /// Of a link, its own stamp.
    pub fn stamp(&self, name: &str) -> io::Result<Stamp> {
        Ok(rustix::fs::statat(&self.0, name, AtFlags::SYMLINK_NOFOLLOW)?.into())
    }

    /// Of a link, the stamp of what it leads to.
    pub fn followed_stamp(&self, name: &str) -> io::Result<Stamp> {
        Ok(rustix::fs::statat(&self.0, name, AtFlags::empty())?.into())
    }

    pub fn own_stamp(&self) -> io::Result<Stamp> {
        Ok(rustix::fs::fstat(&self.0)?.into())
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
        // Unlike the portable reader, this one does not allocate for each name.
        #[cfg(target_os = "linux")]
        let mut buffer = Vec::with_capacity(1 << 16);
        #[cfg(target_os = "linux")]
        let mut entries = rustix::fs::RawDir::new(&self.0, buffer.spare_capacity_mut());
        #[cfg(not(target_os = "linux"))]
        let mut entries = rustix::fs::Dir::read_from(&self.0)?;

        while let Some(entry) = entries.next().transpose()? {
            let name = entry.file_name();
            if !matches!(name.to_bytes(), b"." | b"..") {
                each(name.to_bytes(), self.nature(name, entry.file_type())?);
            }
        }
        Ok(())
    }

    /// Some file systems do not say in a listing what a name stands for.
    fn nature(&self, name: &CStr, listed: FileType) -> io::Result<Nature> {
        if listed != FileType::Unknown {
            return Ok(listed.into());
        }
        let stat = rustix::fs::statat(&self.0, name, AtFlags::SYMLINK_NOFOLLOW)?;
        Ok(FileType::from_raw_mode(stat.st_mode).into())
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

/// Whether a new file can be run.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Data,
    Program,
}

/// Creates a file that must not exist yet: with `access` if given, else as the umask has it.
pub fn create_file(path: &Path, purpose: Purpose, access: Option<Access>) -> io::Result<File> {
    let first_mode = match (access, purpose) {
        (Some(_), _) => 0o600,
        (None, Purpose::Data) => 0o666,
        (None, Purpose::Program) => 0o777,
    };
    let mut options = File::options();
    let file = options
        .write(true)
        .create_new(true)
        .mode(first_mode)
        .open(path)?;
    let Some(Access { mut mode, owner }) = access else {
        return Ok(file);
    };
    // Only root may give a file away; a member may still keep the group.
    if let Some((user, group)) = owner
        && fchown(&file, Some(user), Some(group)).is_err()
    {
        let _ = fchown(&file, None, Some(group));
    }
    let was_program = mode & 0o100 != 0;
    match purpose {
        // Whoever may read it may now run it.
        Purpose::Program if !was_program => mode |= 0o100 | (mode & 0o044) >> 2,
        Purpose::Data if was_program => mode &= !0o111,
        _ => {}
    }
    file.set_permissions(fs::Permissions::from_mode(mode))?;
    Ok(file)
}

/// Who may enter a new folder.
#[derive(Clone, Copy, PartialEq)]
pub enum Privacy {
    /// Whoever the umask lets.
    Usual,
    OwnerOnly,
}

/// Lets only its owner enter a folder.
pub fn make_private(folder: &Path) -> io::Result<()> {
    if fs::metadata(folder)?.mode() & 0o077 == 0 {
        return Ok(());
    }
    fs::set_permissions(folder, fs::Permissions::from_mode(0o700))
}

pub fn create_folder(path: &Path, privacy: Privacy) -> io::Result<()> {
    let mode = match privacy {
        Privacy::Usual => 0o777,
        Privacy::OwnerOnly => 0o700,
    };
    fs::DirBuilder::new().mode(mode).create(path)
}

/// Fails if this user may not add names to the folder.
pub fn check_writable(folder: &Path) -> io::Result<()> {
    Ok(rustix::fs::access(folder, rustix::fs::Access::WRITE_OK)?)
}

/// Sends a file's content, or a folder's names, to the drive. They are safe after [`flush_drives`].
pub fn flush_to_drive(path: &Path) -> io::Result<()> {
    let file = File::open(path)?;
    Ok(rustix::io::retry_on_intr(|| rustix::fs::fsync(&file))?)
}

/// Has the drives that hold these paths store all that they were sent.
///
/// On macOS `fsync` leaves data in the drive's cache. `F_FULLFSYNC` empties that cache for all
/// files at once and is slow, so it is asked once for each drive.
#[cfg(target_vendor = "apple")]
pub fn flush_drives(paths: &[impl AsRef<Path>]) -> io::Result<()> {
    use rustix::io::Errno;

    let mut devices = std::collections::HashSet::new();
    for path in paths {
        if !devices.insert(Stamp::of(path.as_ref())?.device) {
            continue;
        }
        let file = File::open(path)?;
        match rustix::io::retry_on_intr(|| rustix::fs::fcntl_fullfsync(&file)) {
            // A network or FUSE file system may have nothing beyond `fsync`.
            Ok(()) | Err(Errno::NOTSUP | Errno::NOTTY | Errno::INVAL) => {}
            Err(cause) => return Err(cause.into()),
        }
    }
    Ok(())
}

/// Has the drives that hold these paths store all that they were sent. Here `fsync` already did.
#[cfg(not(target_vendor = "apple"))]
pub fn flush_drives(_paths: &[impl AsRef<Path>]) -> io::Result<()> {
    Ok(())
}

/// Flushes everything on the file system that holds `folder`, where the system can. Returns whether it did.
pub fn flush_file_system(folder: &Path) -> io::Result<bool> {
    #[cfg(target_os = "linux")]
    return Ok(rustix::fs::syncfs(File::open(folder)?).map(|()| true)?);
    #[cfg(not(target_os = "linux"))]
    return fs::metadata(folder).map(|_| false);
}

/// Whether the file system at `folder` is known to move a folder's change time with every name that
/// comes or goes. POSIX asks for that, but some network, FUSE and overlay file systems do not do it.
pub fn keeps_folder_times(folder: &Path) -> bool {
    /// ext2 to ext4, XFS, Btrfs and tmpfs, as Linux numbers them.
    const TRUSTED: [u32; 4] = [0xEF53, 0x5846_5342, 0x9123_683E, 0x0102_1994];
    // The width of the field differs between systems.
    #[allow(clippy::unnecessary_cast)]
    let kind = rustix::fs::statfs(folder).map(|system| system.f_type as u32);
    cfg!(target_os = "linux") && kind.is_ok_and(|kind| TRUSTED.contains(&kind))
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

/// Makes the command lead a process group, so that it can be ended together with all that it starts.
pub fn lead_group(command: &mut Command) {
    command.process_group(0);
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

/// Runs `wind_down` on a thread of its own at the first SIGINT, SIGTERM or SIGHUP, then ends the process by that signal.
pub fn on_termination(wind_down: fn()) -> io::Result<()> {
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
            wind_down();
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

/// A temporary folder that other users cannot enter.
pub fn private_temporary_folder() -> io::Result<tempfile::TempDir> {
    tempfile::Builder::new()
        .prefix("agent-")
        .permissions(fs::Permissions::from_mode(0o700))
        .tempdir()
}

/// The columns of the terminal on standard output, if it is one.
pub fn terminal_width() -> Option<usize> {
    rustix::termios::tcgetwinsize(io::stdout())
        .ok()
        .map(|size| usize::from(size.ws_col))
        .filter(|width| *width > 0)
}
