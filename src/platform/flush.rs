//! Makes writes survive a loss of power.

use std::fs::File;
use std::io;
use std::path::Path;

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
        if !devices.insert(super::FileStamp::of(path.as_ref())?.device) {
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
    return std::fs::metadata(folder).map(|_| false);
}
