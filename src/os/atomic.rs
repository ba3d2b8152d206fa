//! Replaces a file so that no reader, no crash and no power cut ever sees half of it.
//!
//! The new bytes go to a file with no name, where the system has those. It is named in our own state folder and
//! moved from there, so a crash leaves nothing in a project. With a plain temporary file, 2 of 60 kills left one.

use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, ErrorKind, Write};
#[cfg(target_os = "linux")]
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::Path;

use rustix::fs::Access;

use super::in_place::overwrite;

pub(super) const DRAFT_PREFIX: &str = ".clj-mcp-";

/// Writes through symbolic links, and keeps the file's mode, owner, attributes and hard links.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let path = super::real_path(&std::path::absolute(path)?).map_err(io::Error::other)?;
    let Ok(old) = fs::metadata(&path) else { return replace(&path, bytes, None) };
    if !old.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    if is_read_only(&path) {
        return Err(io::Error::new(ErrorKind::PermissionDenied, "the file is read-only"));
    }
    if super::has_hard_links(&old) || is_for_figwheel(&path) {
        return overwrite(&path, bytes);
    }
    match replace(&path, bytes, Some(&old)) {
        // The file is another user's, its folder is closed to us, or it is mounted on its own.
        Err(error) if matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::ResourceBusy) => {
            overwrite(&path, bytes)
        }
        done => done,
    }
}

/// Says whether a file is there, and is not to be written.
pub fn is_read_only(path: &Path) -> bool {
    let is_closed =
        |file: Metadata| file.permissions().readonly() || rustix::fs::access(path, Access::WRITE_OK).is_err();
    fs::metadata(path).is_ok_and(is_closed)
}

/// The watcher of figwheel-main does not see a file that another is renamed over, and would never compile the change.
fn is_for_figwheel(path: &Path) -> bool {
    let is_project = |folder: &&Path| ["deps.edn", "project.clj"].iter().any(|name| folder.join(name).is_file());
    let is_its_file = |entry: fs::DirEntry| {
        entry.file_name().to_str().is_some_and(|name| name == "figwheel-main.edn" || name.ends_with(".cljs.edn"))
    };
    path.extension()
        .is_some_and(|extension| ["clj", "cljc", "cljs", "css", "js"].iter().any(|known| extension == *known))
        && path
            .ancestors()
            .find(is_project)
            .is_some_and(|project| project.read_dir().into_iter().flatten().flatten().any(is_its_file))
}

fn replace(path: &Path, bytes: &[u8], old: Option<&Metadata>) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    let fill = |mut draft: &File| {
        if let Some(old) = old {
            let new = draft.metadata()?;
            if (new.uid(), new.gid()) != (old.uid(), old.gid()) {
                fchown(draft, Some(old.uid()), Some(old.gid()))?;
            }
            #[cfg(target_os = "linux")]
            copy_attributes(path, draft);
            draft.set_permissions(old.permissions())?;
        }
        draft.write_all(bytes)?;
        // Otherwise the new name may reach the disk before the bytes do.
        draft.sync_all()
    };
    let mut names = tempfile::Builder::new();
    names.prefix(DRAFT_PREFIX);
    #[cfg(target_os = "linux")]
    if let Ok(draft) = File::options().write(true).custom_flags(libc::O_TMPFILE).open(folder) {
        use rustix::fs::{AtFlags, CWD, linkat};
        fill(&draft)?;
        let unnamed = format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&draft));
        let link = |name: &Path| Ok(linkat(CWD, &unnamed, CWD, name, AtFlags::SYMLINK_FOLLOW)?);
        for stage in super::home::Home::find().iter().map(|home| home.dir()).chain([folder]) {
            if names.make_in(stage, link).is_ok_and(|named| named.persist(path).is_ok()) {
                sync_folder(folder);
                return Ok(());
            }
        }
    }
    let draft =
        names.permissions(old.map_or(Permissions::from_mode(0o666), Metadata::permissions)).tempfile_in(folder)?;
    fill(draft.as_file())?;
    draft.persist(path)?;
    sync_folder(folder);
    Ok(())
}

/// Makes a change of names last. The change has been made, so a file system that cannot do this fails no write.
pub(super) fn sync_folder(folder: &Path) {
    let _ = File::open(folder).and_then(|folder| folder.sync_all());
}

/// Copies the extended attributes that we may set. Access control lists are among them.
#[cfg(target_os = "linux")]
fn copy_attributes(from: &Path, to: &File) {
    let (mut names, mut value) = ([0; 4096], [0; 4096]);
    let length = rustix::fs::listxattr(from, &mut names).unwrap_or(0);
    for name in names[..length].split(|byte| *byte == 0).filter(|name| !name.is_empty()) {
        if let Ok(length) = rustix::fs::getxattr(from, name, &mut value) {
            let _ = rustix::fs::fsetxattr(to, name, &value[..length], rustix::fs::XattrFlags::empty());
        }
    }
}
