//! Who may use a file: its mode, owner, ACL and extended attributes, and how a new file gets them.

use std::ffi::{OsStr, OsString};
use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::Path;

use xattr::FileExt;

use super::{FileMode, real_path};

/// Linux keeps a file's ACL in this extended attribute.
const ACL: &str = "system.posix_acl_access";
/// These vouch for a file's content or grant it rights, as the setuid bit does, so new content must not inherit them.
const BOUND_TO_CONTENT: [&str; 3] = ["security.capability", "security.evm", "security.ima"];

/// A file's permissions, owner and extended attributes.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct FileAccess {
    mode: u32,
    /// The user and group.
    owner: Option<(u32, u32)>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    attributes: Vec<(OsString, Vec<u8>)>,
}

impl FileAccess {
    pub const PRIVATE: FileAccess = FileAccess {
        mode: 0o600,
        owner: None,
        attributes: Vec::new(),
    };

    /// Reads a file's access, following links. Setuid and setgid bits are left out: they were granted to the old content.
    pub fn of(path: &Path) -> Option<FileAccess> {
        let path = real_path(path).ok()?;
        let metadata = path.symlink_metadata().ok().filter(|it| it.is_file())?;
        // Some file systems have no attributes to list.
        let names = xattr::list(&path).into_iter().flatten();
        let mut attributes: Vec<_> = names
            .filter(|name| !BOUND_TO_CONTENT.iter().any(|bound| name == bound))
            .filter_map(|name| Some((name.clone(), xattr::get(&path, name).ok()??)))
            .collect();
        // An ACL goes last, because it may take away our right to set the others.
        attributes.sort_by_key(|(name, _)| (is_acl(name), name.clone()));
        Some(FileAccess {
            mode: metadata.mode() & 0o777,
            owner: Some((metadata.uid(), metadata.gid())),
            attributes,
        })
    }

    /// Gives this access to a new, empty file. Fails if that would let others in, or lock its users out.
    pub(super) fn give_to(&self, file: &File, file_mode: FileMode) -> io::Result<()> {
        // Only root may give a file away; a member may still keep the group.
        if let Some((user, group)) = self.owner
            && fchown(file, Some(user), Some(group)).is_err()
            && fchown(file, None, Some(group)).is_err()
            && (self.mode >> 3) & 0o7 != self.mode & 0o7
            && file.metadata()?.gid() != group
        {
            let message = format!(
                "the file that it replaces is shared with group {group}, which you are not in"
            );
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, message));
        }
        // The folder's default ACL may have given the new file one that the old did not have.
        let _ = file.remove_xattr(ACL);
        for (name, value) in &self.attributes {
            match file.set_xattr(name, value) {
                Err(cause) if is_acl(name) => return Err(cause),
                // The system keeps some to itself, such as a security label.
                Err(cause) if cause.kind() != io::ErrorKind::StorageFull => {}
                set => set?,
            }
        }
        file.set_permissions(Permissions::from_mode(self.mode_for(file_mode)))
    }

    fn mode_for(&self, file_mode: FileMode) -> u32 {
        let was_program = self.mode & 0o100 != 0;
        match file_mode {
            // Whoever may read it may now run it.
            FileMode::Program if !was_program => self.mode | 0o100 | (self.mode & 0o044) >> 2,
            FileMode::Data if was_program => self.mode & !0o111,
            _ => self.mode,
        }
    }
}

/// Whether an attribute is an ACL, as POSIX or NFS has them.
fn is_acl(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b"system.")
}
